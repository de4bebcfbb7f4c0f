"""From the lines of a text file or a sheet to a table."""

from mklbench.core.errors import InputError
from mklbench.data.readers.formats.delimited import decimal_mark
from mklbench.data.readers.layout.columns import columns_of
from mklbench.data.readers.layout.header import has_header
from mklbench.data.readers.layout.lines import Grid, Lines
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
    total = total_word(body, decimal)
    if total:
        notes.append(f"skipped the {total!r} row of {path}")
        body = body[:-1]

    # An empty line counts as a row only below the titles and the header.
    numbers = grid.lines.numbers
    header_end = numbers[numbers < body.numbers[0]].max(initial=0)
    return RawTable(
        path,
        names,
        columns=columns_of(body, decimal),
        lines=body.numbers,
        decimal=decimal,
        notes=tuple(notes),
        empty_lines=tuple(number for number in grid.empty_lines if number > header_end),
    )


def _table_lines(lines: Lines, path: str, header: str | None) -> tuple[Lines, list[str]]:
    """The table's lines, with any header as one line at the top, and notes on the others."""
    if header == "none":
        return rectangle(lines, path)
    if header is not None:
        if header not in map(str, lines.numbers):
            raise InputError(
                f"{path} has no header on line {header}; --header takes a line number or `none`"
            )
        lines = lines.where(lines.numbers >= int(header))
    lines, header_notes = with_one_header(lines, path)
    lines, notes = rectangle(lines, path, skip_titles=header is None)
    return lines, notes + header_notes
