"""Decides what each staged column becomes: values, intervals, or nothing."""

import re
from fractions import Fraction
from shlex import quote

import numpy as np

from ...errors import UsageError
from ...jit import Array
from ...model.column import DATES, FLOATS, INTEGERS, Column
from ...model.names import listing, typo_key
from ...model.numbers import NOT_AVAILABLE, number_of, with_point
from ...options.input import DEFAULT_BINS, Discretizer
from ..cells import StringSet
from ..dates import YEAR_FIRST, date_orders
from ..encode.coder import Coder
from ..encode.staging import StagingTable
from ..limits import check_dictionary
from ..log import ReadingLog
from ..numbers import parse, sort_values
from ..texts import Dictionary
from . import discretize
from .histogram import NumericColumn
from .id_detection import are_labels, counts_rows
from .profile import MAX_NON_NUMBERS, non_numbers
from .staged_column import MANY_ROWS, StagedColumn

MAX_UNCUT = 20  # distinct numbers
MAX_CLASSES = 1000  # whole numbers in a target that are still taken as classes

_DATE_NAME = re.compile(r"(?i)(\b|_)(date|day|time|when)|(date|time|stamp|_at|_on)$")
_DATE_SERIALS = 20_000, 60_000  # days from 1900, which make 1954 to 2064
_EQUAL_FREQUENCIES = Discretizer(None, "frequency", (DEFAULT_BINS,))


class SchemaBuilder:
    """Builds the schema's columns, and logs each that it leaves out with the reason."""

    def __init__(
        self,
        staging: StagingTable,
        markers: tuple[str, ...],
        memory: int,
        min_support: Fraction | None,
        log: ReadingLog,
        raw: bool,
    ) -> None:
        self._raw = raw
        self._staging = staging
        self._memory = memory
        self._min_support = min_support
        self._log = log
        self._missing = StringSet(markers)
        self._not_numbers = StringSet([*markers, *NOT_AVAILABLE])
        self._worded_gaps: dict[str, list[str]] = {}  # words such as NA in each column of text
        self._target: tuple[int, Column, Coder] | None = None
        self._quantitative = 1  # how many columns are cut
        self._values_held = self._bytes_held = 0

    def build(self, fields: list[StagedColumn], has_class: bool) -> dict[int, Column]:
        """The columns to keep, by staged index. The class is the last field."""
        features = fields[: len(fields) - has_class]
        dates = {field.index: self._dates(field) for field in features if self._raw}
        features = [s for s in features if dates.get(s.index) or self._can_give_a_condition(s)]
        methods = [self._method(field, has_class) for field in features]
        self._quantitative = max(1, sum(method is not None for method in methods))
        if has_class:
            target = self._class(fields[-1])
            self._target = fields[-1].index, target, Coder(target, self._missing)
        columns = {}
        for done, (field, method) in enumerate(zip(features, methods, strict=True)):
            self._log.progress("examining columns", done, len(features))
            if method is None:
                columns[field.index] = dates.get(field.index) or self._uncut(field)
            elif column := self._intervals(field, method):
                columns[field.index] = column
            elif method.name == "mdlp":
                remedy = "--discretize " + quote(f"{field.name}=frequency:{DEFAULT_BINS}")
                reason = "MDLP finds no cut that tells the classes apart"
                self._log.leave_out(field.name, reason, remedy)
            else:
                remedy = "--discretize " + quote(f"{field.name}=none")
                self._log.leave_out(field.name, f"{method.name} finds no cut", remedy)
        self._note_doubts(fields)
        return columns | {self._target[0]: self._target[1]} if self._target else columns

    def _note_doubts(self, fields: list[StagedColumn]) -> None:
        if words := sorted({word for each in self._worded_gaps.values() for word in each}):
            self._log.notes.append(
                f"{listing(words)} is read as a value in {listing(list(self._worded_gaps))}; if "
                f"it means missing, give {_as_missing(words)}."
            )
        for field in fields:
            if field.numeric and not field.kept and _DATE_NAME.search(field.name):
                values, _ = next(self._staging.groups(field.index))
                numbers = parse(values, field.mark)
                numbers = numbers[~np.isnan(numbers)]
                if len(numbers) and (np.digitize(numbers, _DATE_SERIALS) == 1).all():
                    self._log.notes.append(
                        f"{field.name!r} is read as numbers; if they are a spreadsheet's dates, "
                        "format them as dates and save again."
                    )

    def _can_give_a_condition(self, field: StagedColumn) -> bool:
        if not field.profile.present:
            self._log.leave_out(field.name, "it has no values")
            return False
        as_numbers = "--discretize " + quote(f"{field.name}=none")
        if self._counts_rows(field):
            self._log.leave_out(field.name, "it only numbers the rows", as_numbers)
            return False
        if not self._is_identifier(field):
            return True
        if words := self._stray_words(field):
            reason = f"it has {listing(words)} among its numbers"
            self._log.leave_out(field.name, reason, _as_missing(words))
        else:
            reason = "it differs in nearly every row"
            remedy = as_numbers if self._is_raw(field) else f"--categorical {quote(field.name)}"
            self._log.leave_out(field.name, reason, remedy)
        return False

    def _is_raw(self, field: StagedColumn) -> bool:
        return self._raw and field.numeric and not (field.kept or field.declared)

    def _counts_rows(self, field: StagedColumn) -> bool:
        asked_for = field.own_method or (field.method and field.method.name == "none")
        if asked_for or not self._is_raw(field) or self._staging.rows < MANY_ROWS:
            return False
        return counts_rows(self._numbers(field).by_row(), field.is_first)

    def _dates(self, field: StagedColumn) -> Column | None:
        if field.kept or field.declared or field.numeric or not field.profile.present:
            return None
        groups = (values for values, _ in self._staging.groups(field.index))
        present = (values.where(~self._not_numbers.among(values)) for values in groups)
        orders = [YEAR_FIRST] if field.parsed else date_orders(present)
        if len(orders) > 1:
            self._log.notes.append(
                f"{field.name!r} is read as text, as its dates do not show which part is the day "
                "and which the month; write them like 2024-03-01."
            )
        return (
            Column(field.name, (), dtype=DATES, date_order=orders[0]) if len(orders) == 1 else None
        )

    def _uncut(self, field: StagedColumn) -> Column:
        if not self._is_raw(field):
            return self._values(field)
        exact = self._numbers(field).dtype is np.int64
        return Column(field.name, (), True, decimal=field.mark, dtype=INTEGERS if exact else FLOATS)

    def _is_identifier(self, field: StagedColumn) -> bool:
        uncut = field.numeric and field.method is not None and field.method.name == "none"
        if field.kept or field.own_method or uncut or not field.nearly_unique:
            return False
        if field.declared or not field.numeric:
            return True
        # Measurements differ in every row too, so a number needs the name of an identifier.
        return field.named_like_an_id and self._is_whole(field)

    def _method(self, field: StagedColumn, has_class: bool) -> Discretizer | None:
        method = field.method
        if method and method.name == "none":
            return None
        if field.own_method:
            self._require_numbers(field)
            return method
        if field.kept or field.declared or not field.numeric:
            return None
        if method:
            fewest = 2 if method.name == "midpoints" else 3
            return method if field.profile.numbers >= fewest else None
        if self._raw or field.profile.numbers <= MAX_UNCUT:
            return None
        return Discretizer(None, "mdlp") if has_class else _EQUAL_FREQUENCIES

    def _class(self, field: StagedColumn) -> Column:
        method = self._method(field, has_class=False)
        if method and field.own_method:
            if method.name in ("mdlp", "entropy"):
                raise UsageError(
                    f"The target {field.name!r} cannot be cut by its own classes; "
                    "use width:N, frequency:N or cuts:A,B."
                )
            return self._intervals(field, method) or self._values(field)
        is_amount = (method or self._is_raw(field)) and self._is_amount(field)
        if is_amount and self._raw:
            return self._uncut(field)
        if is_amount and (cut := self._intervals(field, _EQUAL_FREQUENCIES)):
            self._log.notes.append(
                f"The target {field.name!r} is an amount, so it was cut into equal frequencies; "
                f"--categorical {quote(field.name)} keeps its values, and --target chooses "
                "another column."
            )
            return cut
        if field.nearly_unique:
            self._log.notes.append(
                f"The target {field.name!r} differs in nearly every row; --target chooses another."
            )
        return self._values(field)

    def _is_amount(self, field: StagedColumn) -> bool:
        if field.profile.numbers <= MAX_UNCUT:
            return False
        if field.nearly_unique or field.profile.numbers > MAX_CLASSES or not self._is_whole(field):
            return True
        numbers, _, counts = self._numbers(field).histogram()
        return not are_labels(field.name, numbers, counts[:, 0])

    def _is_whole(self, field: StagedColumn) -> bool:
        numbers = self._numbers(field).sample()
        return bool((numbers == np.floor(numbers)).all())

    def _values(self, field: StagedColumn) -> Column:
        known, present = Dictionary(), 0
        missing = self._not_numbers if field.numeric else self._missing
        self._check_room(field, field.profile.distinct, 0)
        for values, counts in self._staging.groups(field.index):
            wanted = ~missing.among(values)
            known.add(values.where(wanted))
            present += int(counts[wanted].sum())
            self._check_room(field, known.size, known.text_bytes)
        self._values_held += known.size
        self._bytes_held += known.text_bytes
        mark = field.mark if field.numeric else "."
        texts = sort_values([with_point(text, mark) for text in known.values().to_list()])
        self._note_likely_typos(field, texts)
        gaps = self._staging.total - present
        return Column(field.name, tuple(texts), field.numeric, missing=gaps, decimal=mark)

    def _check_room(self, field: StagedColumn, values: int, text_bytes: int) -> None:
        remedy = f"leave out the column {field.name!r} with --ignore"
        held = self._values_held + values, self._bytes_held + text_bytes
        check_dictionary(*held, self._memory, remedy)

    def _note_likely_typos(self, field: StagedColumn, texts: list[str]) -> None:
        subject = f"Values of {field.name!r} that"
        if not field.numeric:
            subject += " differ only in a full stop, letter case or spacing"
            self._log.note_near_duplicates(subject, texts, typo_key)
            self._log.note_odd_characters(f"Values of {field.name!r} have", texts)
            if not field.declared and (gaps := set(NOT_AVAILABLE).intersection(texts)):
                self._worded_gaps[field.name] = sorted(gaps)
        elif field.profile.punctuation:
            self._log.note_near_duplicates(
                f"{subject} spell one number in two ways", texts, number_of
            )
        if words := self._stray_words(field):
            self._log.notes.append(
                f"{field.name!r} is read as text because of {listing(words)}; if that means "
                f"missing, give {_as_missing(words)}."
            )

    def _stray_words(self, field: StagedColumn) -> list[str]:
        """The few words that keep a column of many numbers from being cut."""
        if field.profile.marks or field.kept or field.declared:
            return []
        if field.profile.distinct <= MAX_UNCUT:
            return []
        words = non_numbers(self._staging.groups(field.index), self._not_numbers)
        return words if len(words) <= MAX_NON_NUMBERS else []

    def _intervals(self, field: StagedColumn, method: Discretizer) -> Column | None:
        cuts = tuple(self._cuts(field, method))
        if not cuts:
            return None
        gaps = self._staging.total - field.profile.present + field.profile.unavailable_weight
        labels = discretize.labels(cuts)
        return Column(field.name, labels, True, cuts, gaps, method.name, field.mark)

    def _cuts(self, field: StagedColumn, method: Discretizer) -> list[float]:
        name, arguments, numbers = method.name, method.arguments, self._numbers(field)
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
            self._log.supervised_cuts[field.name] = field.profile.numbers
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
        values, codes = self._staging.cells(chunk, self._target[0])
        return self._target[2].places(values).take(codes)

    def _numbers(self, field: StagedColumn) -> NumericColumn:
        huge = field.profile.huge and not field.parsed
        return NumericColumn(self._staging, field.index, field.mark, self._not_numbers, huge)

    def _require_numbers(self, field: StagedColumn) -> None:
        if field.numeric:
            return
        if words := non_numbers(self._staging.groups(field.index), self._not_numbers):
            raise UsageError(
                f"The column {field.name!r} cannot be cut, as it holds text such as {words[0]!r}; "
                "if that means missing, name it with --missing."
            )
        raise UsageError(
            f"The column {field.name!r} cannot be cut, as it holds no numbers, or mixes decimal "
            "marks; mend it, or leave it out with --ignore."
        )


def _as_missing(words: list[str]) -> str:
    return " ".join(f"--missing{'=' if w.startswith('-') else ' '}{quote(w)}" for w in words)
