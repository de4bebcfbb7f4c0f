"""The cells of a text file or a sheet, line by line."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mklbench.core.arrays import Array

SAMPLE = 30  # this many lines and columns show what a table is like
CHUNK = 100_000  # cells
_ROWS = pa.list_(pa.string())


class FileLine(NamedTuple):
    """One line of a text file, or one row of a sheet."""

    number: int  # in the file, from 1
    cells: list[str]

    @property
    def n_filled(self) -> int:
        """How many of the cells are not empty."""
        return len(self.cells) - self.cells.count("")


class Lines(Sequence[FileLine]):
    """Lines of one cell or more, which Arrow holds in chunks.

    A cell becomes a Python string only when it is asked for. So a few lines may be looked at one by
    one, while a question about all of them goes through the methods here.
    """

    def __init__(self, numbers: Array, chunks: Iterable[Any]) -> None:
        self.numbers = numbers
        self._rows = pa.chunked_array([chunk for chunk in chunks if len(chunk)], _ROWS)

    @classmethod
    def of(cls, lines: Iterable[FileLine]) -> "Lines":
        """Gather lines, of which only a chunk at a time need exist as Python's strings."""
        numbers, chunks, rows, size = [], [], [], 0
        for number, cells in lines:
            numbers.append(number)
            rows.append(cells)
            size += len(cells)
            if size >= CHUNK:
                chunks.append(pa.array(rows, _ROWS))
                rows, size = [], 0
        return cls(np.array(numbers, int), [*chunks, pa.array(rows, _ROWS)])

    @classmethod
    def joined(cls, parts: Sequence["Lines"]) -> "Lines":
        """Put one part below the other."""
        chunks = (chunk for part in parts for chunk in part._rows.chunks)
        return cls(np.concatenate([part.numbers for part in parts]), chunks)

    def __len__(self) -> int:
        return len(self.numbers)

    @overload
    def __getitem__(self, index: int) -> FileLine: ...

    @overload
    def __getitem__(self, index: slice) -> "Lines": ...

    def __getitem__(self, index: int | slice) -> "FileLine | Lines":
        if isinstance(index, slice):
            start, stop, _ = index.indices(len(self))
            return Lines(self.numbers[index], self._rows.slice(start, max(stop - start, 0)).chunks)
        return FileLine(int(self.numbers[index]), _strings(self._rows[index].values).tolist())

    def __iter__(self) -> Iterator[FileLine]:
        for number, row in zip(self.numbers.tolist(), self._rows):
            yield FileLine(number, _strings(row.values).tolist())

    def where(self, marks: Array) -> "Lines":
        """The lines that are marked."""
        if marks.all():
            return self
        chunks = [
            chunk if marks[rows].all() else chunk.filter(marks[rows])
            for rows, chunk in self._chunks()
        ]
        return Lines(self.numbers[marks], chunks)

    def cropped(self, left: int, right: int) -> "Lines":
        """The cells of each line from position `left`, up to but without `right`."""
        if not left and (self.widths <= right).all():
            return self
        return Lines(self.numbers, pc.list_slice(self._rows, left, right).chunks)

    @cached_property
    def widths(self) -> Array:
        """Each line's number of cells."""
        return np.asarray(pc.list_value_length(self._rows).to_numpy(), int)

    def extents(self, most: int | None = None) -> Array:
        """Each line's number of cells up to the last that is filled, among its first `most`."""
        extents = np.zeros(len(self), int)
        for rows, chunk in self._chunks():
            widths = self.widths[rows]
            starts = np.cumsum(widths) - widths
            places = np.arange(1, widths.sum() + 1) - np.repeat(starts, widths)
            places[pc.binary_length(chunk.flatten()).to_numpy() == 0] = 0
            if most is not None:
                places[places > most] = 0
            extents[rows] = np.maximum.reduceat(places, starts)
        return extents

    def holding(self, mark: str) -> Array:
        """Mark the lines in which some cell holds an ASCII character."""
        holds = np.zeros(len(self), bool)
        for rows, chunk in self._chunks():
            cells = chunk.flatten()
            *_, text = cells.buffers()
            if text is not None and mark.encode() in text.to_pybytes():  # far quicker than by cell
                found = pc.match_substring(cells, mark).to_numpy(zero_copy_only=False)
                starts = np.cumsum(self.widths[rows]) - self.widths[rows]
                holds[rows] = np.logical_or.reduceat(found, starts)
        return holds

    def starting_like(self, pattern: str) -> Array:
        """Mark the lines in whose first cell a regular expression is found."""
        found = pc.match_substring_regex(pc.list_element(self._rows, 0), pattern)
        return np.asarray(found.to_numpy(), bool)

    def column(self, j: int) -> Array:
        """The cell at position j of each line, as a string."""
        return self.columns([j])[0]

    def columns(self, positions: Sequence[int]) -> list[Array]:
        """The cells at these positions of each line, as strings. Each line must have them."""
        cells = np.empty((len(positions), len(self)), object)
        for rows, part in self.parts(positions):
            coded = part.dictionary_encode()  # so that equal cells share their string
            strings = _strings(coded.dictionary)[coded.indices.to_numpy()]
            cells[:, rows] = strings.reshape(-1, len(positions)).T
        return list(cells)

    def parts(self, positions: Sequence[int]) -> Iterator[tuple[slice, Any]]:
        """Chunk by chunk, its rows, and Arrow's array of their cells at these positions."""
        if not len(positions):
            return
        for rows, chunk in self._chunks():
            starts = np.cumsum(self.widths[rows]) - self.widths[rows]
            yield rows, chunk.flatten().take(np.add.outer(starts, np.asarray(positions)).ravel())

    def _chunks(self) -> Iterator[tuple[slice, Any]]:
        start = 0
        for chunk in self._rows.chunks:
            yield slice(start, start + len(chunk)), chunk
            start += len(chunk)


def _strings(cells: Any) -> Array:
    return np.asarray(cells.to_numpy(zero_copy_only=False))


class Grid(NamedTuple):
    """The lines that are not blank, before it is known which of their cells are labels."""

    lines: Lines
    separator: str = ""  # none in a sheet
    notes: tuple[str, ...] = ()
    empty_lines: tuple[int, ...] = ()  # those that have cells, but only empty ones
