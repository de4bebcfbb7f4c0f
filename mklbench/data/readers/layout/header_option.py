"""Which files --header is meant for."""

from typing import Literal

from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data.readers.layout.header import has_header
from mklbench.data.readers.layout.lines import Grid, Lines
from mklbench.data.readers.layout.rectangle import rectangle
from mklbench.data.source import Source

DATA = "data"  # what the option calls the file of --data


def headers(grids: dict[str, Grid], paths: dict[str, str], source: Source) -> dict[str, str]:
    """Read --header as, by view, a line number or `none`. Other files' headers are detected.

    NAME=LINE is for one file. A bare LINE is for the other files, or for those of them that it
    fits.
    """
    items = [item.strip().rpartition("=") for item in (source.header or "").split(",") if item]
    named = {name: line for name, _, line in items if name}
    bare = {line for name, _, line in items if not name}
    unknown_names = named.keys() - {DATA, *source.view, *source.test_view}
    if unknown_names or len(bare) > 1:
        raise InputError(
            f"--header takes one LINE, or NAME=LINE with a NAME among {some([DATA, *source.view])}"
        )
    line_of_view = {view: named[view or DATA] for view in grids if (view or DATA) in named}
    if bare:
        line = bare.pop()
        rest = {view: grid for view, grid in grids.items() if view not in line_of_view}
        line_of_view |= dict.fromkeys(_meant(line, rest, paths), line)
    return line_of_view


def _meant(line: str, grids: dict[str, Grid], paths: dict[str, str]) -> list[str]:
    """The views that a bare LINE is for. It is an error if that cannot be told.

    With one file, it is for that file. With several, `1` or `none` settles the files in doubt and
    spares those that plainly say otherwise. Another number is for the files whose header it may be.
    """
    if len({paths[view] for view in grids}) <= 1:
        return list(grids)
    if line in ("1", "none"):
        openings = {view: _opening(grid.lines, paths[view]) for view, grid in grids.items()}
        opposite = "data" if line == "1" else "header"
        contradicted = [view for view in grids if openings[view] == opposite]
        if "unclear" in openings.values():
            return [view for view in grids if view not in contradicted]
        # With nothing in doubt, the option must be meant to overrule some file, but which?
        if "" in contradicted and len(contradicted) > 1:
            raise _ambiguity(line, grids, paths)
    elif line.isdecimal():
        meant = [view for view in grids if _may_be_header(int(line), grids[view], paths[view])]
        if not meant:
            raise _ambiguity(line, grids, paths)
        return meant
    return list(grids)


def _ambiguity(line: str, grids: dict[str, Grid], paths: dict[str, str]) -> InputError:
    """The error for a bare LINE that may be meant for any of several files."""
    example = next(filter(None, grids))
    return InputError(
        f"--header {line} may be meant for any of {some(paths[view] for view in grids)}; name each "
        f"file that it is for, as in --header {example}={line} or --header {DATA}={line}"
    )


def _opening(lines: Lines, path: str) -> Literal["header", "data", "unclear"]:
    """Whether the table's first line is a header or data, or "unclear" if that cannot be told."""
    try:
        table, _ = rectangle(lines, path)
        return "header" if has_header(table, path) else "data"
    except InputError:
        return "unclear"


def _may_be_header(number: int, grid: Grid, path: str) -> bool:
    """Whether the file has a line `number` that is not plainly a row of data within the table."""
    if number not in grid.lines.numbers:
        return False
    try:
        table, _ = rectangle(grid.lines, path)
    except InputError:
        return True
    from_there = table.where(table.numbers >= number)
    return len(from_there) == len(table) or _opening(from_there, path) != "data"
