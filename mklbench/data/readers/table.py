"""One file's columns, whatever its format, with enough context to name any cell."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data import cells, times
from mklbench.data.dataset import DateOrder, Time
from mklbench.data.levels import MISSING, fold, label


@dataclass(frozen=True, eq=False)
class RawTable:
    path: str
    header: list[str] | None
    columns: Sequence[Array | None]  # numbers, strings as written, or None if it is in `block`
    lines: Array | None = None  # each row's line in a text file
    decimal: str = "."
    block: Any = None  # the sparse columns, as a csc_array
    nominal: frozenset[int] = frozenset()  # the columns that the file declares categorical
    dates: dict[int, DateOrder] = field(default_factory=dict)  # those that it declares dates
    aside: frozenset[int] = frozenset()  # those that its format says are no features
    target: int | None = None  # the column that the format makes the target
    libsvm: bool = False  # a column that the file never mentions is zero
    missing: tuple[str, ...] = ()  # the user's own codes
    notes: tuple[str, ...] = ()
    empty_lines: tuple[int, ...] = ()  # those below the header whose cells are all empty
    origin: Array | None = None  # each row's position in the file, once rows have been moved

    def __len__(self) -> int:
        return len(self.column(0))

    @cached_property
    def names(self) -> list[str]:
        """Unique names. A made-up one holds the width, which lets a later file be lined up."""
        width, seen, names = len(self.columns), Counter[str](), []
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
        times = Counter(folded)
        return {name: j for j, name in enumerate(folded) if times[name] == 1}

    def named(self, name: str) -> int | None:
        j = self._positions.get(name)
        return self._loose_positions.get(fold(name)) if j is None else j

    def find(self, spec: str) -> int | None:
        """A column by name, or else by its number from 1, or as `last`."""
        if (j := self.named(spec)) is not None:
            return j
        if spec == "last":
            return len(self.columns) - 1
        return int(spec) - 1 if spec.isdecimal() and 0 < int(spec) <= len(self.columns) else None

    def require(self, spec: str, option: str) -> int:
        if (j := self.find(spec)) is None:
            raise InputError(
                f"{self.path} has no column {spec!r} for {option}; it has {some(self.names, 8)}. "
                "Give a name, a number from 1 or `last`, and --header if these names are wrong"
            )
        return j

    def where(self, i: int, j: int) -> str:
        i = i if self.origin is None else self.origin[i]
        row = f"sample {i + 1}" if self.lines is None else f"line {self.lines[i]}"
        return f"{self.path}, {row}, column {self.names[j]!r}"

    @cached_property
    def _in_block(self) -> Array:
        return np.asarray(np.cumsum([column is None for column in self.columns]) - 1)

    def column(self, j: int) -> Array:
        if (column := self.columns[j]) is None:
            return np.asarray(self.block[:, [self._in_block[j]]].toarray()[:, 0])
        return column

    def sparse_numbers(self, columns: Sequence[int]) -> Any:
        """`numbers`, for many columns of `block` at once."""
        part = self.block[:, self._in_block[list(columns)]]
        if np.isinf(part.data).any():
            raise InputError(f"{self.path} holds an infinite value; correct it")
        part.data[np.isin(part.data, self._missing_numbers)] = np.nan
        return part

    def text(self, j: int) -> list[str]:
        column = self.column(j)
        return list(column if column.dtype == object else map(label, column.tolist()))

    def labels(self, j: int, declared: bool = False) -> list[str]:
        """The cells as labels, with "" where one is missing."""
        text = self.text(j)
        distinct = set(text)
        words = distinct - MISSING
        literal = {"NA"} if _has_short_code(words) else set()
        if j in self.nominal or (declared and any(map(cells.is_word, words))):
            literal = distinct
        read = {cell: self._label(cell, declared) for cell in words | literal}
        return [read.get(cell, "") for cell in text]

    def _label(self, cell: str, declared: bool) -> str:
        if self.missing and (
            cell in self.missing or cells.number(cell, self.decimal) in self._missing_numbers
        ):
            return ""
        if re.fullmatch(r"[-+]?\d+,\d+", cell) and self.decimal == ",":
            return cell.replace(",", ".")
        # NumPy writes the class 1 as 1.000000000000000000e+00.
        exponent = not declared and re.fullmatch(r"-?\d\.\d+[eE][-+]\d+", cell)
        return label(float(cell)) if exponent else cell

    @cached_property
    def _missing_numbers(self) -> list[float]:
        return [cells.number(code) for code in self.missing if cells.is_number(code)]

    @cached_property
    def _blanks(self) -> dict[str, str]:
        return dict.fromkeys([*MISSING, *self.missing], "")

    def _filled(self, j: int) -> Array:
        """The column with every mark of a missing value emptied."""
        column = self.column(j)
        if column.dtype != object or self._blanks.keys().isdisjoint(column):
            return column
        return np.array([self._blanks.get(cell, cell) for cell in column], object)

    def numbers(self, j: int, remedy: str) -> Array:
        """The column as finite numbers, with NaN where a cell is missing."""
        column = self._filled(j)
        values = cells.numbers(column, self.decimal)
        for i in np.flatnonzero(~np.isfinite(values)).tolist():
            cell = column[i]
            if np.isinf(values[i]):
                raise InputError(f"{self.where(i, j)}: the value is infinite; correct or empty it")
            if isinstance(cell, str) and cell:
                if cells.is_number(cell):
                    remedy = f"the decimal mark is {self.decimal!r}, unless --decimal sets it"
                else:
                    remedy = f"give it to --missing if it means no value, or {remedy}"
                raise InputError(f"{self.where(i, j)}: {cell[:40]!r} is not a number; {remedy}")
        if self.missing:
            values[np.isin(values, self._missing_numbers)] = np.nan
        return values

    def is_numeric(self, j: int) -> bool:
        """Whether the column is meant as numbers, even if some cells spoil it."""
        column = self._filled(j)
        if j in self.nominal or column.dtype != object:
            return j not in self.nominal
        sample = column[column != ""]
        if all(map(cells.is_number, sample[:: len(sample) // 5 + 1])):
            return True
        counts = Counter(sample)
        numeric = [cell for cell in counts if cells.is_number(cell)]
        mostly = 2 * sum(counts[cell] for cell in numeric) > len(sample)
        if mostly or len(numeric) >= max(3, len(counts) / 5):
            return True
        # A few such values, like 1st, 2nd and 3rd, are levels. Many are measurements.
        return sum(map(cells.is_decorated_number, counts)) > max(5, len(counts) / 2)

    def time(self, j: int) -> Time:
        """Whether the column is meant as dates or as durations."""
        if j in self.dates:
            return "date"
        if j in self.nominal or self.column(j).dtype != object:
            return ""
        sample = self.column(j)[:: len(self) // times.SAMPLE + 1]
        if not np.isnan(cells.numbers(sample, self.decimal)).any():
            return ""  # the quick answer for the columns of a wide table
        column = self._filled(j)
        return times.kind_of(column[column != ""])

    def days(self, j: int, kind: Time, order: DateOrder | None) -> times.Days:
        """The column in days. `order` holds where neither the file nor the values settle one."""
        order = self.dates.get(j) or order or ""
        advice = times.Advice("say which with --date-order", "give it to --missing")
        return times.days(self._filled(j), kind, order, lambda i: self.where(i, j), advice)

    def take(self, rows: Array) -> "RawTable":
        """These rows, with an empty one for each -1."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        padded, block = (rows < 0).any(), self.block

        def taken(column: Array) -> Array:
            empty = "" if column.dtype == object else np.nan
            return np.asarray((np.append(column, empty) if padded else column)[rows])

        if block is not None:
            block = sparse.vstack([block, sparse.csr_array((1, block.shape[1]))], "csr")[rows]
        return replace(
            self,
            columns=[column if column is None else taken(column) for column in self.columns],
            block=block if block is None else block.tocsc(),
            origin=rows if self.origin is None else self.origin[rows],
        )

    @property
    def is_array(self) -> bool:
        """Whether its format has room for nothing but values."""
        return not self.header and self.lines is None

    @property
    def top(self) -> list[str]:
        """The first line of the file, be it a header or not."""
        if self.header or self.is_array:
            return self.header or []
        return [self.column(j)[0] for j in range(len(self.columns))]

    def transposed(self, names: int | None = 0) -> "RawTable":
        """The first line holds the samples' ids, and the column `names` those of the features."""
        notes = (*self.notes, f"took the columns of {self.path} as samples")
        if self.block is not None:
            return replace(
                self, columns=[None] * len(self), block=self.block.T.tocsc(), notes=notes
            )
        body = [j for j in range(len(self.columns)) if j != names or self.is_array]
        if any(self.column(j).dtype == object for j in body):
            grid = np.array([self.text(j) for j in body], object)
        else:
            grid = np.array([self.column(j) for j in body], float)
        header, columns, top = None, list(grid.T), self.top
        if not self.is_array:
            first = 0 if self.header else 1
            header = ["id", *([""] * len(self) if names is None else self.text(names))[first:]]
            columns = [np.array([top[j] for j in body], object), *columns[first:]]
        return RawTable(
            self.path, header, columns, decimal=self.decimal, missing=self.missing, notes=notes
        )

    def with_empty_rows(self) -> "RawTable":
        if self.lines is None or not self.empty_lines:
            return self
        order = np.argsort([*self.lines, *self.empty_lines])
        return replace(self.take(np.where(order < len(self), order, -1)), empty_lines=())


Tables = dict[str, RawTable]  # by view; that of the target is ""
Place = tuple[str, int]  # a view, and a column of its table


def select(tables: Tables, specs: Collection[str], option: str) -> dict[str, set[int]]:
    """The columns that an option means: VIEW:COLUMN in one file, COLUMN in all that have it."""
    chosen: dict[str, set[int]] = {view: set() for view in tables}
    for spec in specs:
        for view, j in matches(tables, spec) or _refuse(tables, spec, option):
            chosen[view].add(j)
    return chosen


def matches(tables: Tables, spec: str, by_number: bool = True) -> list[Place]:
    find = RawTable.find if by_number else RawTable.named
    view, _, column = spec.partition(":")
    if view and view in tables and (j := find(tables[view], column)) is not None:
        return [(view, j)]
    return [(view, j) for view, table in tables.items() if (j := find(table, spec)) is not None]


def _refuse(tables: Tables, spec: str, option: str) -> list[Place]:
    if len(tables) == 1:
        next(iter(tables.values())).require(spec, option)
    paths = ", ".join(table.path for table in tables.values())
    raise InputError(f"none of {paths} has a column {spec!r} for {option}")


def _has_short_code(words: set[str]) -> bool:
    """Beside a code such as EU, NA is one more."""
    return any(re.fullmatch("[A-Z]{2}", word) for word in words - {"NO"})
