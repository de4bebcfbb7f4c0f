"""Delimited text: its separator, its decimal mark, and the stray quotes that it may have."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice, pairwise
from statistics import median_high

from mklbench.core.errors import InputError
from mklbench.data.cells import UNITS, is_number, is_word
from mklbench.data.readers.formats.splitting import each_line, empty_lines, split
from mklbench.data.readers.layout.lines import FileLine, Grid, Lines
from mklbench.data.readers.table import RawTable

# The marks are judged from the start of the text.
SAMPLE_CHARACTERS = 1_000_000
SAMPLE_LINES = 40
SAMPLE_NUMBERS = 10_000
NO_SEPARATOR = "\0"  # which no text holds
_EITHER_MARK = r"[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 may be over a thousand
_UNIT = re.compile(rf"[^\S\n]?(?:{UNITS})[^\S\n]?")
# Dollars and pounds are written with a point, so $1,234 is no evidence and raises no doubt.
_DOLLAR_THOUSANDS = re.compile(r"^\W?[$£].*,\d{3}\)?$", re.M)


def read_delimited(text: str, path: str, decimal: str | None) -> Grid:
    """Split text into cells, at the separator that it shows."""
    separator = _separator(text, path, decimal)
    lines = split(text, separator, path)
    if '"' in text and lines.holding("\n").any():
        lines = Lines.of(_without_stray_quotes(list(lines), text, separator, path))
    return Grid(lines, separator, empty_lines=empty_lines(text, separator))


def read_lone_text(text: str, path: str, names: Collection[str]) -> RawTable | None:
    """Read a file whose first line is only the name of a text column, or else return None.

    Its spaces and commas belong to the text, and so show no separator.
    """
    name = text[: text.find("\n") + 1 or None].removesuffix("\n").strip(' "')
    if name not in names:
        return None
    rows = split(text, NO_SEPARATOR, path)[1:]
    return RawTable(path, [name], [rows.column(0)], rows.numbers, empty_lines=empty_lines(text, ""))


def decimal_mark(lines: Lines, path: str, separator: str) -> str:
    """The decimal mark, "." or ",", that most numbers have.

    Numbers such as 1,234 can be read both ways. Raise InputError if the choice rests on them alone.
    """
    has_comma = lines.holding(",")
    if not has_comma.any() and separator != ";":
        return "."
    opening = _UNIT.sub("", _DOLLAR_THOUSANDS.sub("", _opening(lines)))

    def votes(mark: str, thousands: str) -> int:
        """Count the cells that are numbers in which `mark` can only be the decimal mark."""
        whole_part = rf"\W?[\d{thousands}' ]*"  # perhaps with a sign or a currency in front
        exponent = r"([eE][-+]?\d+)?"
        pattern = rf"^(?!{_EITHER_MARK}){whole_part}[{mark}]\d+{exponent}$"
        found = re.finditer(pattern, opening, re.M)
        return len(list(islice(found, SAMPLE_NUMBERS)))

    points = votes(".", thousands=",")
    commas = votes(",", thousands=".")
    if points or commas:
        return "." if points >= commas else ","
    for line in lines.where(has_comma | lines.holding(".") if separator == ";" else has_comma):
        for cell in line.cells:
            bare = _UNIT.sub("", _DOLLAR_THOUSANDS.sub("", cell))
            if re.match(_EITHER_MARK, bare) and ("," in cell or separator == ";"):
                raise InputError(
                    f"{path}, line {line.number}: {cell!r} may hold a decimal or a thousands mark; "
                    "give --decimal . or --decimal ,"
                )
    return "."


def _opening(lines: Lines) -> str:
    """The first cells, each on a line of its own."""
    parts, size = [], 0
    for line in lines:
        parts.append("\n".join(line.cells))
        size += len(parts[-1]) + 1
        if size > SAMPLE_CHARACTERS:
            break
    return "\n".join(parts)[:SAMPLE_CHARACTERS]


def _without_stray_quotes(
    lines: list[FileLine], text: str, separator: str, path: str
) -> list[FileLine]:
    """Restore the rows that a pair of stray quotes has joined into one cell.

    Each line with a cell of several lines is split again with its quotes ignored. If one of them
    does not then give mostly rows like the others, such cells are meant, as they are in prose.
    Otherwise the rows replace the line, and it is an error if they are in doubt.
    """
    as_written = text.split("\n")
    width = median_high(len(line.cells) for line in lines)
    numeric = _numeric_columns(lines, width)
    one_line_cells = (cell for line in lines for cell in line.cells if "\n" not in cell)
    if not numeric and any(separator in cell for cell in one_line_cells):
        return lines  # nothing tells a row from prose, and the writer does quote properly

    def is_row(line: FileLine) -> bool:
        return len(line.cells) == width and not any(is_word(line.cells[j]) for j in numeric)

    unquoted = {}
    for line in lines:
        breaks = "".join(line.cells).count("\n")
        if breaks:
            start = line.number - 1 - breaks  # a line is numbered by where it ends
            parts = each_line("\n".join(as_written[start : line.number]), separator, quoted=False)
            rows = [FileLine(start + part.number, part.cells) for part in parts]
            if 2 * sum(map(is_row, rows)) <= len(rows):
                return lines
            unquoted[line.number] = rows
    may_be_chance = width <= 2 and separator != "\t"  # any line of prose may hold one comma
    for rows in unquoted.values():
        if may_be_chance or not all(map(is_row, rows)):
            raise InputError(
                f"{path}: quotes make one cell of lines {rows[0].number} to {rows[-1].number}, "
                "which look like rows; remove the stray quote"
            )
    return [row for line in lines for row in unquoted.get(line.number, [line])]


def _numeric_columns(lines: list[FileLine], width: int) -> list[int]:
    """The positions of the columns that hold mostly numbers in the last of the whole lines."""
    rows = [line.cells for line in lines[1:][-SAMPLE_LINES:] if len(line.cells) == width]
    return [j for j, column in enumerate(zip(*rows)) if 2 * sum(map(is_number, column)) > len(rows)]


def _separator(text: str, path: str, decimal: str | None) -> str:
    """The first separator that splits at least half of the lines into equally many cells."""
    sample = text[:SAMPLE_CHARACTERS]
    without_comments = re.sub(r"(?m)^#.*\n", "", sample).strip("\n") + "\n"
    head = without_comments if without_comments.strip() else sample
    first_lines = head[:2000].rpartition("\n")[0]
    name_above_numbers = r"[^,\n]*(\n-?\d+(,\d+)?)+\s*"
    if re.fullmatch(name_above_numbers, first_lines):
        return ";"  # there is one column, which must not be split at its decimal commas
    # Commas come late, as numbers and names hold them, and last if they are the decimal mark.
    candidates = "\t;| ," if decimal == "," else "\t;,| "
    for separator in candidates:
        try:
            widths = [len(line.cells) for line in islice(each_line(head, separator), SAMPLE_LINES)]
        except csv.Error:
            continue
        # A one-column CSV file may hold labels such as "class 1".
        least = 3 if separator == " " and path.lower().endswith((".csv", ".tsv")) else 2
        lines_by_width = Counter(width for width in widths if width >= least)
        if lines_by_width and 2 * max(lines_by_width.values()) >= len(widths):
            return separator
    for separator in candidates:
        if _splits_triangle(head, separator):
            return separator
    return ","


def _splits_triangle(head: str, separator: str) -> bool:
    """Whether each line below the first has one cell more than the last, or each has one fewer."""
    whole_lines = head.split("\n")[1:-2][:SAMPLE_LINES]  # the last may have been cut
    widths = [len(line.split(separator.strip(" ") or None)) for line in whole_lines if line]
    steps = [below - above for above, below in pairwise(widths)]
    return len(steps) > 1 and set(steps) in ({1}, {-1})
