"""From the lines of a text file or a sheet to a table."""

import numpy as np

from mklbench.core.errors import InputError
from mklbench.data.readers.formats.delimited import decimal_mark
from mklbench.data.readers.layout.header import has_header
from mklbench.data.readers.layout.lines import FileLine, Grid
from mklbench.data.readers.layout.rectangle import rectangle
from mklbench.data.readers.layout.spanning import with_one_header
from mklbench.data.readers.layout.totals import total_word
from mklbench.data.readers.table import RawTable


def to_table(grid: Grid, path: str, header: str | None, decimal: str | None) -> RawTable:
    """Find the table in a grid.

    `header` is a line's number or "none", and `decimal` the decimal mark. Each is detected if it
    is None.
    """
    lines, notes = _table_lines(grid.lines, path, header)
    is_named = has_header(lines, path) if header is None else header != "none"
    names = [" ".join(name.split()) for name in lines[0].cells] if is_named else None
    body = lines[1:] if is_named else lines
    if not body:
        raise InputError(f"{path} has a header but no rows")
    if not decimal:
        decimal = decimal_mark(body, path, grid.separator) if grid.separator else "."
    cells = np.array([line.cells for line in body], object)
    total = total_word(cells, decimal)
    if total:
        notes.append(f"skipped the {total!r} row of {path}")
        body, cells = body[:-1], cells[:-1]

    # An empty line counts as a row only below the titles and the header.
    first_row = body[0].number
    above_body = [line.number for line in grid.lines if line.number < first_row]
    header_end = max(above_body, default=0)
    return RawTable(
        path,
        names,
        columns=list(cells.T),
        lines=np.array([line.number for line in body]),
        decimal=decimal,
        notes=tuple(notes),
        empty_lines=tuple(number for number in grid.empty_lines if number > header_end),
    )


def _table_lines(
    lines: list[FileLine], path: str, header: str | None
) -> tuple[list[FileLine], list[str]]:
    """The table's lines, with any header as one line at the top, and notes on the others."""
    if header == "none":
        return rectangle(lines, path)
    if header is not None:
        if header not in (str(line.number) for line in lines):
            raise InputError(
                f"{path} has no header on line {header}; --header takes a line number or `none`"
            )
        lines = [line for line in lines if line.number >= int(header)]
    lines, header_notes = with_one_header(lines, path)
    lines, notes = rectangle(lines, path, skip_titles=header is None)
    return lines, notes + header_notes
