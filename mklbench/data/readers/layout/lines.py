"""The cells of a text file or a sheet, line by line."""

from typing import NamedTuple

SAMPLE = 30  # this many lines and columns show what a table is like


class FileLine(NamedTuple):
    """One line of a text file, or one row of a sheet."""

    number: int  # in the file, from 1
    cells: list[str]

    @property
    def n_filled(self) -> int:
        """How many of the cells are not empty."""
        return len(self.cells) - self.cells.count("")


class Grid(NamedTuple):
    """The lines that are not blank, before it is known which of their cells are labels."""

    lines: list[FileLine]
    separator: str = ""  # none in a sheet
    notes: tuple[str, ...] = ()
    empty_lines: tuple[int, ...] = ()  # those that have cells, but only empty ones
