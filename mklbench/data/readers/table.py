"""One file's columns, whatever its format, with enough context to name any cell."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data import amounts, cells, times
from mklbench.data.dataset import Column, DateOrder, Limits, Time
from mklbench.data.guards.table import TypedColumn
from mklbench.data.levels import MISSING, code, fold, label, labels_of, levels_of
from mklbench.data.option_style import OptionStyle
from mklbench.data.readers.stored import Stored, as_written, plain_numbers, taken
from mklbench.data.summary import date_order_notes, spelling_notes
from mklbench.data.text import strings_in

OPENING = 1000  # rows, in which a measurement shows that it has many values
_COMMA_DECIMAL = re.compile(r"[-+]?\d+,\d+")
_SCIENTIFIC = re.compile(r"-?\d\.\d+[eE][-+]\d+")
_REWRITTEN = re.compile(f"{_COMMA_DECIMAL.pattern}|{_SCIENTIFIC.pattern}")
_SHORT_CODE = re.compile("[A-Z]{2}")


@dataclass(frozen=True, eq=False)
class RawTable:
    """The cells of a file, column by column. It has the members of `guards.table.ViewTable`."""

    path: str
    header: list[str] | None
    columns: Sequence[Stored | None]  # None if it is in `block`
    lines: Array | None = None  # each row's line in a text file
    decimal: str = "."
    block: Any = None  # the sparse columns, as a csc_array
    nominal: frozenset[int] = frozenset()  # the columns that the file declares categorical
    dates: dict[int, DateOrder] = field(default_factory=dict)  # those that it declares dates
    aside: frozenset[int] = frozenset()  # those that its format says are no features
    texts: frozenset[int] = frozenset()  # those that its format says are sequences
    target: int | None = None  # the column that the format makes the target
    n_added: int = 0  # this many of the last columns were split off the file's own
    libsvm: bool = False  # a column that the file never mentions is zero
    has_no_ids: bool = False  # it is a matrix with names for its columns alone
    is_gram: bool = False  # it is a kernel beside other things in its file
    stack: str = ""  # the name of the stack of matrices that it is one of
    missing: tuple[str, ...] = ()  # the user's own codes for a missing value
    date_order: DateOrder | None = None  # the user's word on how dates are written
    limits: Limits = ""  # and on what a value such as <0.5 counts as
    notes: tuple[str, ...] = ()
    empty_lines: tuple[int, ...] = ()  # those below the header whose cells are all empty
    origin: Array | None = None  # each row's position in the file, once rows have been moved

    def __len__(self) -> int:
        first = self.columns[0]
        return int(self.block.shape[0]) if first is None else len(first)

    # The table as a whole

    @property
    def is_array(self) -> bool:
        """Whether its format has room for nothing but values."""
        return not self.header and self.lines is None

    @property
    def may_start_with_ids(self) -> bool:
        """Whether the format leaves the first column free to hold ids."""
        return not (self.is_array or self.has_no_ids) and self.target != 0

    @property
    def first_line(self) -> list[str]:
        """The cells of the first line of the file, be it a header or not."""
        if self.header or self.is_array:
            return self.header or []
        return [self.column(j)[0] for j in range(len(self.columns))]

    # Finding and naming columns

    @cached_property
    def names(self) -> list[str]:
        """A unique name for each column.

        A column with none is called "column 3 of 5". The width in that name lets a later file be
        lined up by position.
        """
        width = len(self.columns)
        seen = Counter[str]()
        names = []
        for j, name in enumerate(self.header or [""] * width):
            name = name or f"column {j + 1} of {width}"
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return names

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    @cached_property
    def _loose_positions(self) -> dict[str, int]:
        folded = list(map(fold, self.names))
        counts = Counter(folded)
        return {name: j for j, name in enumerate(folded) if counts[name] == 1}

    def named(self, name: str) -> int | None:
        """Find a column by its name, or by a spelling that fits no other. None if there is none."""
        if name in self._positions:
            return self._positions[name]
        return self._loose_positions.get(fold(name))

    def find(self, spec: str) -> int | None:
        """Find a column by name, by its number from 1, or as `last`. None if there is none."""
        j = self.named(spec)
        if j is not None:
            return j
        if spec == "last":
            return len(self.columns) - self.n_added - 1
        if spec.isdecimal() and 0 < int(spec) <= len(self.columns):
            return int(spec) - 1
        return None

    def require(self, spec: str, option: str) -> int:
        """Find the column that an option names, or raise an error."""
        j = self.find(spec)
        if j is None:
            raise self.no_such_column(spec, option)
        return j

    def no_such_column(self, spec: str, option: str) -> InputError:
        """The error for an option that names none of the columns."""
        return InputError(
            f"{self.path} has no column {spec!r} for {option}; it has {some(self.names, 8)}. "
            "Give a name, a number from 1 or `last`, and --header if these names are wrong"
        )

    def where(self, i: int, j: int) -> str:
        """Name a cell for a message, by its place in the file."""
        i = i if self.origin is None else self.origin[i]
        row = f"sample {i + 1}" if self.lines is None else f"line {self.lines[i]}"
        return f"{self.path}, {row}, column {self.names[j]!r}"

    # What kind a column is

    def is_sparse(self, j: int) -> bool:
        """Whether the column is stored in `block`."""
        return self.columns[j] is None

    def is_declared(self, j: int) -> bool:
        """Whether the file itself says that the column is categorical."""
        return j in self.nominal

    def is_numeric(self, j: int) -> bool:
        """Whether the column is meant as numbers, even if some cells spoil it."""
        if self.is_declared(j):
            return False
        if self._plain(j) is not None:
            return True
        column = self._blanked(j)
        return cells.are_meant_as_numbers(column[column != ""])

    def has_more_numbers(self, j: int, most: int) -> bool:
        """Whether the first rows show that the column is plain numbers, and over `most` differ.

        It spares a measurement from being turned into labels, only to have them counted.
        """
        plain = self._plain(j)
        if plain is None:
            return False
        values = self._without_codes(plain[:OPENING])
        return len(np.unique(values[~np.isnan(values)])) > most

    def time(self, j: int) -> Time:
        """The kind of time that the column is meant as, or "" if it holds no times."""
        if j in self.dates:
            return "date"
        if self.is_declared(j) or self._plain(j) is not None:
            return ""
        stride = len(self) // times.SAMPLE + 1
        sample = self.column(j)[::stride]
        is_all_numbers = not np.isnan(cells.numbers(sample, self.decimal)).any()
        if is_all_numbers:
            return ""  # the quick answer for the columns of a wide table
        column = self._blanked(j)
        return times.kind_of(column[column != ""])

    # A column's cells

    def column(self, j: int) -> Array:
        """The cells as they are stored, made dense if they are sparse."""
        column = self.columns[j]
        if column is None:
            return np.asarray(self.block[:, [self._block_positions[j]]].toarray()[:, 0])
        return as_written(column)

    def text(self, j: int) -> list[str]:
        """The cells as they are written."""
        column = self.column(j)
        return list(column.tolist()) if column.dtype == object else labels_of(column)

    def labels(self, j: int, declared: bool = False) -> list[str]:
        """The cells as labels, with "" where one is missing.

        `declared` says that the user made the column categorical, whereas `is_declared` is the
        file's word. Marks such as NA and ? are levels if the file declares the column, or if the
        user does and it holds words. NA is also a level beside codes such as EU.
        """
        text = self.text(j)
        distinct = set(text)
        present = distinct - MISSING
        marks_are_levels = self.is_declared(j) or (declared and any(map(cells.is_word, present)))
        if marks_are_levels:
            present = distinct
        elif _has_short_code(present):
            present.add("NA")
        may_change = present if self.missing else filter(_REWRITTEN.fullmatch, present)
        changes = dict.fromkeys(distinct - present, "")
        changes |= {cell: self._label(cell, declared) for cell in may_change}
        return list(map(changes.get, text, text)) if changes else text

    def gaps(self, j: int) -> Array:
        """Mark the rows whose `labels` are empty."""
        plain = self._plain(j)
        if plain is None:
            return np.asarray(np.array(self.labels(j), object) == "")
        return np.asarray(np.isnan(self._without_codes(plain)))

    def strings(self, j: int) -> list[str]:
        """The cells of a text column, which are empty where a value is missing."""
        return strings_in(self._blanked(j))

    def parsed(self, j: int) -> Array:
        """The cells as numbers, with NaN for any that is none."""
        plain = self._plain(j)
        return cells.numbers(self.column(j) if plain is None else plain, self.decimal)

    def unit(self, j: int) -> str:
        """The percent sign or the currency that all of a column's numbers have, or else ""."""
        if self._plain(j) is not None:
            return ""
        return amounts.shared_unit(
            cell for cell in self.column(j) if cell not in self._missing_marks
        )

    def numbers(self, j: int, remedy: str, unit: str | None = None) -> Array:
        """The column as finite numbers, with NaN where a cell is missing.

        They are in the `unit`, which by default is their own. Any other cell is an error, which
        ends in `remedy`.
        """
        unit = self.unit(j) if unit is None else unit
        plain = None if unit else self._plain(j)
        column = self._blanked(j) if plain is None else plain
        if unit and column.dtype != object:
            column = np.array(self.text(j), object)
        if column.dtype != object:
            values = np.asarray(column, float)
            is_faulty = np.isinf(values)
        else:
            if unit or self.limits:
                values = np.array(
                    [amounts.amount(c, unit, self.limits, self.decimal) for c in column]
                )
            else:
                values = cells.numbers(column, self.decimal)
            is_faulty = ~np.isfinite(values) & (column != "")
        if is_faulty.any():
            i = int(is_faulty.argmax())
            fault = "the value is infinite; correct or empty it"
            if np.isnan(values[i]):
                fault = amounts.why_no_number(column[i], unit, self.limits, self.decimal, remedy)
            raise InputError(f"{self.where(i, j)}: {fault}")
        return self._without_codes(values)

    def sparse_numbers(self, columns: Sequence[int]) -> Any:
        """Many sparse columns at once, as a csc_array of finite numbers and NaN."""
        part = self.block[:, self._block_positions[list(columns)]]
        if np.isinf(part.data).any():
            raise InputError(f"{self.path} holds an infinite value; correct it")
        part.data[np.isin(part.data, self._missing_numbers)] = np.nan
        return part

    def days(self, j: int, kind: Time, order: DateOrder = "") -> times.Days:
        """Convert the column to days.

        The order of day and month is the file's, or else that of --date-order, or else `order`. It
        is used only where the values allow several.
        """
        order = self.dates.get(j) or self.date_order or order
        advice = times.Advice("say which with --date-order", "give it to --missing")
        return times.days(self._blanked(j), kind, order, lambda i: self.where(i, j), advice)

    def read(self, j: int, view: str, categorical: bool) -> TypedColumn:
        """Read the column as a feature of `view`: as times, numbers or levels."""
        name = self.names[j]
        time = "" if categorical else self.time(j)
        if time:
            values, order = self.days(j, time)
            column = Column(name, view=view, time=time, date_order=order)
            return TypedColumn(column, values, date_order_notes(column))
        if not categorical and self.is_numeric(j):
            remedy = (
                "correct it; if the column holds codes and not amounts, give it to --categorical"
            )
            column = Column(name, view=view, unit=self.unit(j), limits=self.limits)
            notes = [f"read {name!r} as numbers, in {column.unit}"] if column.unit else []
            return TypedColumn(column, self.numbers(j, remedy, column.unit), notes)
        labels = self.labels(j, categorical)
        declared = categorical or self.is_declared(j)
        levels = levels_of(labels, declared)
        notes = spelling_notes(labels, levels, name, OptionStyle.COMMAND_LINE)
        if "NA" in levels and not self.is_declared(j):
            notes.append(f"took 'NA' in {name!r} as a level (--missing NA empties it)")
        column = Column(name, levels, view, declared)
        return TypedColumn(column, code(labels, levels, declared), notes)

    @cached_property
    def _block_positions(self) -> Array:
        """For each sparse column, its position in `block`."""
        return np.asarray(np.cumsum([column is None for column in self.columns]) - 1)

    def _plain(self, j: int) -> Array | None:
        """The values of a column whose text need not be looked at, or else None."""
        stored = self.columns[j]
        if self.missing and any("," in mark for mark in self.missing):
            stored = self.column(j)  # a code with a decimal comma is matched as it is written
        return self.column(j) if stored is None else plain_numbers(stored)

    def _without_codes(self, values: Array) -> Array:
        """The values, with NaN for the user's codes of a missing value."""
        if not self.missing:
            return values
        return np.where(np.isin(values, self._missing_numbers), np.nan, values)

    def _label(self, cell: str, declared: bool) -> str:
        """One cell as a label: empty for the user's missing codes, and a number in plain form."""
        if self.missing and (
            cell in self.missing or cells.number(cell, self.decimal) in self._missing_numbers
        ):
            return ""
        if self.decimal == "," and _COMMA_DECIMAL.fullmatch(cell):
            return cell.replace(",", ".")
        # NumPy writes the class 1 as 1.000000000000000000e+00.
        if not declared and _SCIENTIFIC.fullmatch(cell):
            return label(float(cell))
        return cell

    @cached_property
    def _missing_numbers(self) -> list[float]:
        return [cells.number(mark) for mark in self.missing if cells.is_number(mark)]

    @cached_property
    def _missing_marks(self) -> frozenset[str]:
        return MISSING.union(self.missing)

    def _blanked(self, j: int) -> Array:
        """The column with every mark of a missing value emptied."""
        column = self.column(j)
        marks = self._missing_marks
        if column.dtype != object or marks.isdisjoint(column):
            return column
        return np.array(["" if cell in marks else cell for cell in column], object)

    # Other tables from this one

    def take(self, rows: Array) -> "RawTable":
        """Select the rows at the positions `rows`, with an empty row for each -1."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        with_gaps = bool((rows < 0).any())
        columns = [None if each is None else taken(each, rows, with_gaps) for each in self.columns]
        block = self.block
        if block is not None:
            empty_row = sparse.csr_array((1, block.shape[1]))
            block = sparse.vstack([block, empty_row], "csr")[rows].tocsc()
        origin = rows if self.origin is None else self.origin[rows]
        return replace(self, columns=columns, block=block, origin=origin)

    def with_empty_rows(self) -> "RawTable":
        """The table with the file's empty lines back in their places."""
        if self.lines is None or not self.empty_lines:
            return self
        order = np.argsort(np.r_[self.lines, self.empty_lines])
        rows = np.where(order < len(self), order, -1)  # the empty lines were listed last
        return replace(self.take(rows), empty_lines=())


Tables = dict[str, RawTable]  # by view; that of the target is ""


def _has_short_code(words: set[str]) -> bool:
    """Whether some word is a code of two capitals, such as EU, so that NA may be such a code too.

    NO does not count, since it is more often an answer.
    """
    return any(word != "NO" for word in filter(_SHORT_CODE.fullmatch, words))
