"""Decides what each staged column becomes: values, intervals, or nothing."""

import re
import shlex
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from ..errors import UsageError
from ..jit import Array
from ..options.input import DEFAULT_BINS, Method
from . import discretize
from .account import Account
from .cells import Words
from .chunks import Stage
from .coder import Coder
from .histogram import Numbers
from .limits import check_dictionary
from .numbers import NOT_AVAILABLE, is_number, ordered, with_point
from .profile import Profile
from .schema import Column
from .texts import Dictionary

MAX_UNCUT = 20  # distinct numbers
MAX_CLASSES = 1000  # whole numbers in a target that are still taken as classes
MANY_ROWS = 50
NEARLY_ALL = 0.9

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|key|index|row|no|nr|number)\.?|rownames|rowid|column1|unnamed: 0|#)"
    r"|.*[a-z](Id|ID|No|Number)"
)


@dataclass
class Study:
    """One staged column, and what the user asked for it."""

    index: int
    name: str
    profile: Profile
    method: Method | None
    declared: bool  # the source calls it categorical
    kept: bool  # the user does
    mark: str = "."

    @property
    def numeric(self) -> bool:
        asked = self.method is not None and self.method.column and self.method.name != "none"
        return self.profile.numbers > 0 and bool(asked or not self.profile.coded)

    @property
    def nearly_unique(self) -> bool:
        present = self.profile.present
        return present >= MANY_ROWS and self.profile.distinct >= NEARLY_ALL * present


@dataclass
class Planner:
    stage: Stage
    markers: tuple[str, ...]
    memory: int
    min_support: Fraction | None
    account: Account
    _target: tuple[int, Column, Coder] | None = None
    _held: list[int] = field(default_factory=lambda: [0, 0])  # values kept so far, and their bytes

    def plan(self, studies: list[Study], has_class: bool) -> dict[int, Column]:
        """The columns to keep, by staged index. The class is the last study."""
        self._missing = Words(self.markers)
        self._not_numbers = Words([*self.markers, *NOT_AVAILABLE])
        features = studies[: len(studies) - has_class]
        methods = [self._method(study, has_class) for study in features]
        self._quantitative = max(1, sum(method is not None for method in methods))
        if has_class:
            target = self._class(studies[-1])
            self._target = studies[-1].index, target, Coder(target, self._missing)
        columns = {}
        for done, (study, method) in enumerate(zip(features, methods, strict=True)):
            self.account.progress("studying columns", done, len(features))
            if column := self._feature(study, method):
                columns[study.index] = column
        return columns | {self._target[0]: self._target[1]} if self._target else columns

    def _method(self, study: Study, has_class: bool) -> Method | None:
        method = study.method
        if method and method.name == "none":
            return None
        if method and method.column:
            self._require_numbers(study)
            return method
        if study.kept or study.declared or not study.numeric:
            return None
        if method:
            return method if study.profile.numbers > 2 else None
        if study.profile.numbers <= MAX_UNCUT:
            return None
        return Method(None, "mdlp") if has_class else Method(None, "frequency", (DEFAULT_BINS,))

    def _class(self, study: Study) -> Column:
        method = study.method if study.method and study.method.column else None
        if method and method.name in ("mdlp", "entropy"):
            raise UsageError(
                f"The target {study.name!r} cannot be cut by its own classes; "
                "use width:N, frequency:N or cuts:A,B."
            )
        if method:
            method = self._method(study, False)
        elif self._method(study, False) and self._is_amount(study):
            method = Method(None, "frequency", (DEFAULT_BINS,))
            self.account.notes.append(
                f"The target {study.name!r} is an amount, so it was cut into equal frequencies; "
                f"--categorical {shlex.quote(study.name)} keeps its values, and --target chooses "
                "another column."
            )
        elif study.nearly_unique:
            self.account.notes.append(
                f"The target {study.name!r} differs in nearly every row; --target chooses another."
            )
        return (method and self._intervals(study, method)) or self._values(study)

    def _is_amount(self, study: Study) -> bool:
        if study.profile.numbers <= MAX_UNCUT:
            return False
        many = study.nearly_unique or study.profile.numbers > MAX_CLASSES
        return many or not _are_whole(self._numbers(study).sample())

    def _feature(self, study: Study, method: Method | None) -> Column | None:
        keep = f"--categorical {shlex.quote(study.name)}"
        if not study.profile.present:
            self.account.leave_out(study.name, "it has no values")
            return None
        if self._is_identifier(study):
            self.account.leave_out(study.name, "it differs in nearly every row", keep)
            return None
        if method is None:
            return self._values(study)
        column = self._intervals(study, method)
        if column is None and method.name == "mdlp":
            remedy = "--discretize " + shlex.quote(f"{study.name}=frequency:{DEFAULT_BINS}")
            self.account.leave_out(
                study.name, "MDLP finds no cut that tells the classes apart", remedy
            )
        elif column is None:
            self.account.leave_out(study.name, f"{method.name} finds no cut", keep)
        return column

    def _is_identifier(self, study: Study) -> bool:
        method = study.method
        asked = method and (method.column or (method.name == "none" and study.numeric))
        if study.kept or asked or not study.nearly_unique:
            return False
        if study.declared or not study.numeric:
            return True
        # Measurements differ in every row too, so a number needs the name of an identifier.
        if study.profile.distinct < 0.98 * study.profile.present or not _ID_NAME.fullmatch(
            study.name
        ):
            return False
        return _are_whole(self._numbers(study).sample())

    def _values(self, study: Study) -> Column:
        known, present = Dictionary(), 0
        missing = self._not_numbers if study.numeric else self._missing
        remedy = f"leave out the column {study.name!r} with --ignore"
        check_dictionary(self._held[0] + study.profile.distinct, self._held[1], self.memory, remedy)
        for values, counts in self.stage.groups(study.index):
            wanted = ~missing.among(values)
            known.add(values.where(wanted))
            present += int(counts[wanted].sum())
            held = [self._held[0] + known.size, self._held[1] + known.text_bytes]
            check_dictionary(held[0], held[1], self.memory, remedy)
        self._held = held
        texts = known.values().to_list()
        if study.numeric:
            texts = [with_point(text, study.mark) for text in texts]
        else:
            self.account.note_case_twins(f"Values of {study.name!r}", sorted(texts))
            self._note_stray_text(study, texts)
        gaps = self.stage.total - present
        return Column(
            study.name, tuple(ordered(texts)), study.numeric, None, gaps, None, study.mark
        )

    def _note_stray_text(self, study: Study, texts: list[str]) -> None:
        if study.kept or study.declared or len(texts) <= MAX_UNCUT:
            return
        others = sorted(text for text in texts[:1000] if not is_number(text))
        if 0 < len(others) <= 3:
            self.account.notes.append(
                f"{study.name!r} is read as text because of {', '.join(map(repr, others))}; if that "
                f"means missing, give --missing {' '.join(map(shlex.quote, others))}."
            )

    def _intervals(self, study: Study, method: Method) -> Column | None:
        cuts = tuple(self._cuts(study, method))
        if not cuts:
            return None
        gaps = self.stage.total - study.profile.present + study.profile.unavailable_weight
        return Column(
            study.name, discretize.labels(cuts), True, cuts, gaps, method.name, study.mark
        )

    def _cuts(self, study: Study, method: Method) -> list[float]:
        name, arguments, numbers = method.name, method.arguments, self._numbers(study)
        if name == "cuts":
            return list(arguments)
        if name in ("mdlp", "entropy"):
            if self._target is None:
                raise UsageError(f"--discretize {name} needs classes; name a column with --target.")
            histogram = numbers.histogram(len(self._target[1].values), self._classes_in)
            return discretize.mdlp(histogram) if name == "mdlp" else discretize.entropy(histogram)
        histogram = numbers.histogram()
        if not len(histogram.lows):
            return []
        if name == "width":
            return discretize.equal_width(histogram, int(arguments[0]))
        if name == "frequency":
            return discretize.equal_frequency(histogram, int(arguments[0]))
        if not self.min_support:
            raise UsageError(
                "--discretize srikant needs a support; give --min-support or --min-count."
            )
        completeness, max_support = (Fraction(str(argument)) for argument in arguments)
        intervals = discretize.srikant_intervals(self._quantitative, self.min_support, completeness)
        return discretize.srikant(histogram, intervals, max_support)

    def _classes_in(self, chunk: int) -> Array:
        assert self._target is not None
        values, codes = self.stage.cells(chunk, self._target[0])
        classes: Array = self._target[2].places(values)[codes]
        return classes

    def _numbers(self, study: Study) -> Numbers:
        return Numbers(self.stage, study.index, study.mark, self._not_numbers)

    def _require_numbers(self, study: Study) -> None:
        if study.numeric or not study.profile.present:
            return
        groups = (values for values, _ in self.stage.groups(study.index))
        texts = (
            t for values in groups for t in values.where(~self._not_numbers.among(values)).to_list()
        )
        example = next(
            (f"such as {t!r}" for t in texts if not is_number(t)), "or mixed decimal marks"
        )
        raise UsageError(
            f"The column {study.name!r} cannot be cut, as it holds text {example}; "
            "if that means missing, name it with --missing."
        )


def _are_whole(numbers: Array) -> bool:
    return bool((numbers == np.floor(numbers)).all())
