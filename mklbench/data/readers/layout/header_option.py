"""Which files --header is meant for."""

from typing import Literal

from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data.readers.formats.delimited import Row
from mklbench.data.readers.formats.parse import Grid
from mklbench.data.readers.layout.block import block, has_header
from mklbench.data.source import Source

DATA = "data"  # what the option calls the file of --data


def headers(grids: dict[str, Grid], paths: dict[str, str], source: Source) -> dict[str, str]:
    """By view, the header's line or `none`, for the files whose header is not to be detected.

    NAME=LINE is for one file. A bare LINE is for all others, unless it was plainly given for some.
    """
    items = [item.strip().rpartition("=") for item in (source.header or "").split(",") if item]
    named = {name: line for name, _, line in items if name}
    bare = {line for name, _, line in items if not name}
    strangers = named.keys() - {DATA, *source.view, *source.test_view}
    if strangers or len(bare) > 1:
        raise InputError(
            f"--header takes one LINE, or NAME=LINE with a NAME among {some([DATA, *source.view])}"
        )
    found = {view: named[view or DATA] for view in grids if (view or DATA) in named}
    rest = {view: grid for view, grid in grids.items() if view not in found}
    for line in bare:
        meant = _meant(line, rest, paths) if len({paths[view] for view in rest}) > 1 else list(rest)
        found |= dict.fromkeys(meant, line)
    return found


def _meant(line: str, grids: dict[str, Grid], paths: dict[str, str]) -> list[str]:
    """The views among several that a bare LINE is for."""
    if line in ("1", "none"):
        found = {view: _opening(grid.rows, paths[view]) for view, grid in grids.items()}
        opposite = "data" if line == "1" else "header"
        against = [view for view in grids if found[view] == opposite]
        if "unclear" in found.values():
            return [view for view in grids if view not in against]
        # With nothing in doubt, it is there to overrule what some file seems to be.
        is_ambiguous = "" in against and len(against) > 1
        meant = list(grids)
    elif line.isdecimal():
        meant = [v for v, grid in grids.items() if not _cuts(int(line), grid.rows, paths[v])]
        is_ambiguous = not meant
    else:
        return list(grids)
    if is_ambiguous:
        view = next(filter(None, grids))
        raise InputError(
            f"--header {line} may be meant for any of {some(paths[v] for v in grids)}; name each "
            f"file that it is for, as in --header {view}={line} or --header {DATA}={line}"
        )
    return meant


def _opening(rows: list[Row], path: str) -> Literal["header", "data", "unclear"]:
    """What the first row of the table is."""
    try:
        return "header" if has_header(block(rows, path)[0], path) else "data"
    except InputError:
        return "unclear"


def _cuts(line: int, rows: list[Row], path: str) -> bool:
    """Whether the line is no header, but lies within a table or beyond its end."""
    if line not in (row.line for row in rows):
        return True
    try:
        table = block(rows, path)[0]
    except InputError:
        return False
    below = [row for row in table if row.line >= line]
    return len(below) < len(table) and _opening(below, path) == "data"
