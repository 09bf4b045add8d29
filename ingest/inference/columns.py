"""Decides what each staged column becomes: values, intervals, or nothing."""

from fractions import Fraction
from shlex import quote

import numpy as np

from ...errors import UsageError
from ...jit import Array
from ...model.column import DATES, FLOATS, INTEGERS, Column
from ...model.names import folded, listing
from ...model.numbers import NOT_AVAILABLE, number_of, with_point
from ...options.input import DEFAULT_BINS, Method
from ..account import Account
from ..cells import Words
from ..dates import YEAR_FIRST, date_orders
from ..encode.chunks import Stage
from ..encode.coder import Coder
from ..limits import check_dictionary
from ..numbers import ordered
from ..texts import Dictionary
from . import discretize
from .amounts import are_labels, counts_rows
from .histogram import Numbers
from .profile import MAX_STRAYS, strays
from .study import MANY_ROWS, Study

MAX_UNCUT = 20  # distinct numbers
MAX_CLASSES = 1000  # whole numbers in a target that are still taken as classes

_EQUAL_FREQUENCIES = Method(None, "frequency", (DEFAULT_BINS,))


class Planner:
    def __init__(
        self,
        stage: Stage,
        markers: tuple[str, ...],
        memory: int,
        min_support: Fraction | None,
        account: Account,
        raw: bool,
    ) -> None:
        self._raw = raw
        self._stage = stage
        self._memory = memory
        self._min_support = min_support
        self._account = account
        self._missing = Words(markers)
        self._not_numbers = Words([*markers, *NOT_AVAILABLE])
        self._target: tuple[int, Column, Coder] | None = None
        self._quantitative = 1  # how many columns are cut
        self._values_held = self._bytes_held = 0

    def plan(self, studies: list[Study], has_class: bool) -> dict[int, Column]:
        """The columns to keep, by staged index. The class is the last study."""
        features = studies[: len(studies) - has_class]
        dates = {study.index: self._dates(study) for study in features if self._raw}
        features = [s for s in features if dates.get(s.index) or self._can_give_a_condition(s)]
        methods = [self._method(study, has_class) for study in features]
        self._quantitative = max(1, sum(method is not None for method in methods))
        if has_class:
            target = self._class(studies[-1])
            self._target = studies[-1].index, target, Coder(target, self._missing)
        columns = {}
        for done, (study, method) in enumerate(zip(features, methods, strict=True)):
            self._account.progress("studying columns", done, len(features))
            if method is None:
                columns[study.index] = dates.get(study.index) or self._uncut(study)
            elif column := self._intervals(study, method):
                columns[study.index] = column
            elif method.name == "mdlp":
                remedy = "--discretize " + quote(f"{study.name}=frequency:{DEFAULT_BINS}")
                reason = "MDLP finds no cut that tells the classes apart"
                self._account.leave_out(study.name, reason, remedy)
            else:
                remedy = "--discretize " + quote(f"{study.name}=none")
                self._account.leave_out(study.name, f"{method.name} finds no cut", remedy)
        return columns | {self._target[0]: self._target[1]} if self._target else columns

    def _can_give_a_condition(self, study: Study) -> bool:
        if not study.profile.present:
            self._account.leave_out(study.name, "it has no values")
            return False
        as_numbers = "--discretize " + quote(f"{study.name}=none")
        if self._counts_rows(study):
            self._account.leave_out(study.name, "it only numbers the rows", as_numbers)
            return False
        if not self._is_identifier(study):
            return True
        if words := self._stray_words(study):
            reason = f"it has {listing(words)} among its numbers"
            self._account.leave_out(study.name, reason, _as_missing(words))
        else:
            reason = "it differs in nearly every row"
            remedy = as_numbers if self._is_raw(study) else f"--categorical {quote(study.name)}"
            self._account.leave_out(study.name, reason, remedy)
        return False

    def _is_raw(self, study: Study) -> bool:
        return self._raw and study.numeric and not (study.kept or study.declared)

    def _counts_rows(self, study: Study) -> bool:
        asked_for = study.own_method or (study.method and study.method.name == "none")
        if asked_for or not self._is_raw(study) or self._stage.rows < MANY_ROWS:
            return False
        return counts_rows(self._numbers(study).by_row(), study.is_first)

    def _dates(self, study: Study) -> Column | None:
        if study.kept or study.declared or study.numeric or not study.profile.present:
            return None
        groups = (values for values, _ in self._stage.groups(study.index))
        present = (values.where(~self._not_numbers.among(values)) for values in groups)
        orders = [YEAR_FIRST] if study.parsed else date_orders(present)
        if len(orders) > 1:
            self._account.notes.append(
                f"{study.name!r} is read as text, as its dates do not show which part is the day "
                "and which the month; write them like 2024-03-01."
            )
        return (
            Column(study.name, (), dtype=DATES, date_order=orders[0]) if len(orders) == 1 else None
        )

    def _uncut(self, study: Study) -> Column:
        if not self._is_raw(study):
            return self._values(study)
        exact = self._numbers(study).dtype is np.int64
        return Column(study.name, (), True, decimal=study.mark, dtype=INTEGERS if exact else FLOATS)

    def _is_identifier(self, study: Study) -> bool:
        uncut = study.numeric and study.method is not None and study.method.name == "none"
        if study.kept or study.own_method or uncut or not study.nearly_unique:
            return False
        if study.declared or not study.numeric:
            return True
        # Measurements differ in every row too, so a number needs the name of an identifier.
        return study.named_like_an_id and self._is_whole(study)

    def _method(self, study: Study, has_class: bool) -> Method | None:
        method = study.method
        if method and method.name == "none":
            return None
        if study.own_method:
            self._require_numbers(study)
            return method
        if study.kept or study.declared or not study.numeric:
            return None
        if method:
            fewest = 2 if method.name == "midpoints" else 3
            return method if study.profile.numbers >= fewest else None
        if self._raw or study.profile.numbers <= MAX_UNCUT:
            return None
        return Method(None, "mdlp") if has_class else _EQUAL_FREQUENCIES

    def _class(self, study: Study) -> Column:
        method = self._method(study, has_class=False)
        if method and study.own_method:
            if method.name in ("mdlp", "entropy"):
                raise UsageError(
                    f"The target {study.name!r} cannot be cut by its own classes; "
                    "use width:N, frequency:N or cuts:A,B."
                )
            return self._intervals(study, method) or self._values(study)
        is_amount = (method or self._is_raw(study)) and self._is_amount(study)
        if is_amount and self._raw:
            return self._uncut(study)
        if is_amount and (cut := self._intervals(study, _EQUAL_FREQUENCIES)):
            self._account.notes.append(
                f"The target {study.name!r} is an amount, so it was cut into equal frequencies; "
                f"--categorical {quote(study.name)} keeps its values, and --target chooses "
                "another column."
            )
            return cut
        if study.nearly_unique:
            self._account.notes.append(
                f"The target {study.name!r} differs in nearly every row; --target chooses another."
            )
        return self._values(study)

    def _is_amount(self, study: Study) -> bool:
        if study.profile.numbers <= MAX_UNCUT:
            return False
        if study.nearly_unique or study.profile.numbers > MAX_CLASSES or not self._is_whole(study):
            return True
        numbers, _, counts = self._numbers(study).histogram()
        return not are_labels(study.name, numbers, counts[:, 0])

    def _is_whole(self, study: Study) -> bool:
        numbers = self._numbers(study).sample()
        return bool((numbers == np.floor(numbers)).all())

    def _values(self, study: Study) -> Column:
        known, present = Dictionary(), 0
        missing = self._not_numbers if study.numeric else self._missing
        self._check_room(study, study.profile.distinct, 0)
        for values, counts in self._stage.groups(study.index):
            wanted = ~missing.among(values)
            known.add(values.where(wanted))
            present += int(counts[wanted].sum())
            self._check_room(study, known.size, known.text_bytes)
        self._values_held += known.size
        self._bytes_held += known.text_bytes
        mark = study.mark if study.numeric else "."
        texts = ordered([with_point(text, mark) for text in known.values().to_list()])
        self._note_slips(study, texts)
        gaps = self._stage.total - present
        return Column(study.name, tuple(texts), study.numeric, missing=gaps, decimal=mark)

    def _check_room(self, study: Study, values: int, text_bytes: int) -> None:
        remedy = f"leave out the column {study.name!r} with --ignore"
        held = self._values_held + values, self._bytes_held + text_bytes
        check_dictionary(*held, self._memory, remedy)

    def _note_slips(self, study: Study, texts: list[str]) -> None:
        subject = f"Values of {study.name!r} that"
        if not study.numeric:
            subject += " differ only in letter case or spacing"
            self._account.note_twins(subject, texts, folded)
        elif study.profile.punctuation:
            self._account.note_twins(f"{subject} spell one number in two ways", texts, number_of)
        if words := self._stray_words(study):
            self._account.notes.append(
                f"{study.name!r} is read as text because of {listing(words)}; if that means "
                f"missing, give {_as_missing(words)}."
            )

    def _stray_words(self, study: Study) -> list[str]:
        """The few words that keep a column of many numbers from being cut."""
        if study.profile.marks or study.kept or study.declared:
            return []
        if study.profile.distinct <= MAX_UNCUT:
            return []
        words = strays(self._stage.groups(study.index), self._not_numbers)
        return words if len(words) <= MAX_STRAYS else []

    def _intervals(self, study: Study, method: Method) -> Column | None:
        cuts = tuple(self._cuts(study, method))
        if not cuts:
            return None
        gaps = self._stage.total - study.profile.present + study.profile.unavailable_weight
        labels = discretize.labels(cuts)
        return Column(study.name, labels, True, cuts, gaps, method.name, study.mark)

    def _cuts(self, study: Study, method: Method) -> list[float]:
        name, arguments, numbers = method.name, method.arguments, self._numbers(study)
        if name == "cuts":
            return list(arguments)
        if name in ("mdlp", "entropy"):
            if self._target is None:
                raise UsageError(f"--discretize {name} needs classes; name a column with --target.")
            if self._target[1].dtype:
                raise UsageError(
                    f"--discretize {name} needs classes, and {self._target[1].name!r} is an "
                    "amount; use width:N, frequency:N or cuts:A,B."
                )
            self._account.supervised_cuts[study.name] = study.profile.numbers
            histogram = numbers.histogram(len(self._target[1].values), self._classes_in)
            return discretize.mdlp(histogram) if name == "mdlp" else discretize.entropy(histogram)
        histogram = numbers.histogram()
        if not len(histogram.lows):
            return []
        if name == "width":
            return discretize.equal_width(histogram, int(arguments[0]))
        if name == "frequency":
            return discretize.equal_frequency(histogram, int(arguments[0]))
        if name == "midpoints":
            return discretize.midpoints(histogram, int(arguments[0]))
        if not self._min_support:
            raise UsageError(
                "--discretize srikant needs a support; give --min-support or --min-count."
            )
        completeness, max_support = (Fraction(str(argument)) for argument in arguments)
        count = discretize.srikant_intervals(self._quantitative, self._min_support, completeness)
        return discretize.srikant(histogram, count, max_support)

    def _classes_in(self, chunk: int) -> Array:
        assert self._target is not None
        values, codes = self._stage.cells(chunk, self._target[0])
        return self._target[2].places(values).take(codes)

    def _numbers(self, study: Study) -> Numbers:
        huge = study.profile.huge and not study.parsed
        return Numbers(self._stage, study.index, study.mark, self._not_numbers, huge)

    def _require_numbers(self, study: Study) -> None:
        if study.numeric:
            return
        if words := strays(self._stage.groups(study.index), self._not_numbers):
            raise UsageError(
                f"The column {study.name!r} cannot be cut, as it holds text such as {words[0]!r}; "
                "if that means missing, name it with --missing."
            )
        raise UsageError(
            f"The column {study.name!r} cannot be cut, as it holds no numbers, or mixes decimal "
            "marks; mend it, or leave it out with --ignore."
        )


def _as_missing(words: list[str]) -> str:
    return " ".join(f"--missing{'=' if w.startswith('-') else ' '}{quote(w)}" for w in words)
