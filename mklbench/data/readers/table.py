"""One file's columns, whatever its format, with enough context to name any cell."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.readers import cells
from mklbench.data.readers.wording import some


@dataclass(eq=False)
class Table:
    path: str
    header: list[str] | None
    columns: list[Array]  # numbers, or objects that are strings with "" for missing
    lines: list[int] | None = None  # each row's line in the file
    decimal: str = "."
    nominal: frozenset[int] = frozenset()  # the columns that the file declares categorical
    target: int | None = None  # the column that the format makes the target
    sparse: bool = False  # a column that the file never mentions is zero
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.columns[0])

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
        exact = {name: j for j, name in enumerate(self.names)}
        folded = Counter(map(cells.fold, exact))
        loose = {cells.fold(name): j for name, j in exact.items() if folded[cells.fold(name)] == 1}
        return loose | exact

    def named(self, name: str) -> int | None:
        return self._positions.get(name, self._positions.get(cells.fold(name)))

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
        row = f"line {self.lines[i]}" if self.lines else f"row {i + 1}"
        return f"{self.path}, {row}, column {self.names[j]!r}"

    def text(self, j: int) -> list[str]:
        column = self.columns[j]
        return list(column if column.dtype == object else map(cells.spell, column.tolist()))

    def labels(self, j: int) -> list[str]:
        """The cells as labels, with one spelling for each number."""
        text = self.text(j)
        if self.columns[j].dtype != object:
            return text
        values = {cell: cells.number(cell, self.decimal) for cell in set(text)}
        return [cells.spell(values[c]) if abs(values[c]) < 2**53 else c for c in text]

    def numbers(self, j: int, remedy: str) -> Array:
        """The column as finite numbers, with NaN where a cell is missing."""
        values = cells.numbers(self.columns[j], self.decimal)
        for i in np.flatnonzero(~np.isfinite(values)).tolist():
            cell = self.columns[j][i]
            if np.isinf(values[i]):
                raise InputError(f"{self.where(i, j)}: the value is infinite; correct or empty it")
            if isinstance(cell, str) and cell:
                if cells.is_number(cell):
                    remedy = f"the decimal mark is {self.decimal!r}, unless --decimal sets it"
                raise InputError(f"{self.where(i, j)}: {cell[:40]!r} is not a number; {remedy}")
        return values

    def is_numeric(self, j: int) -> bool:
        """Whether the column is meant as numbers, even if some cells spoil it."""
        column = self.columns[j]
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
