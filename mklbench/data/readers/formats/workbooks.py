"""The sheets of Excel and OpenDocument files."""

import io
from typing import Any

from mklbench.core.errors import InputError
from mklbench.data.levels import label
from mklbench.data.readers.formats.files import File, choose_part, parsing
from mklbench.data.readers.layout.lines import FileLine, Grid, Lines
from mklbench.data.source import Source

# A sheet of notes has fewer lines than this, and several cells in hardly any.
LONG_SHEET = 20
_OTHER_WAY = " with --sheet, or"


def read_sheet(file: File, source: Source) -> Grid:
    """Read the sheet that was asked for, or else the one visible sheet that holds a table."""
    import python_calamine as calamine

    with parsing(file.path, "Excel"):
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.content))
        has_several = len(book.sheet_names) > 1
        asked = file.part
        if not asked and has_several:
            asked = source.sheet or ""
        if asked:
            names = [choose_part(book.sheet_names, asked, file.path, _OTHER_WAY)]
        else:
            visible = calamine.SheetVisibleEnum.Visible
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        sheets = {name: _lines(book, name, source.decimal or ".") for name in names}
    filled = [name for name in sheets if sheets[name]]
    if not filled:
        raise InputError(f"{file.path} is empty")
    with_tables = [name for name in filled if _holds_table(sheets[name])]
    name = choose_part(with_tables or filled, "", file.path, _OTHER_WAY)
    numbers = {line.number for line in sheets[name]}
    empty_lines = tuple(number for number in range(1, max(numbers)) if number not in numbers)
    notes = (f"read sheet {name!r} of {file.path}",) if has_several else ()
    return Grid(Lines.of(sheets[name]), notes=notes, empty_lines=empty_lines)


def _lines(book: Any, name: str, decimal: str) -> list[FileLine]:
    """The rows of a sheet that are not blank, with every cell as text."""
    from python_calamine import CellError

    def text(value: object) -> str:
        if isinstance(value, float):
            return label(value).replace(".", decimal)
        return value.value if isinstance(value, CellError) else str(value).strip()

    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    values = sheet.to_python(False, preserve_errors=True)
    lines = (FileLine(number, list(map(text, row))) for number, row in enumerate(values, 1))
    return [line for line in lines if any(line.cells)]


def _holds_table(lines: list[FileLine]) -> bool:
    """Whether a sheet holds more than notes, which are a few lines with one cell in each."""
    with_several_cells = [line for line in lines if line.n_filled > 1]
    return len(lines) >= LONG_SHEET or len(with_several_cells) > 2
