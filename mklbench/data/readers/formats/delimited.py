"""Splits delimited text into lines of cells, and detects its separator and its decimal mark."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice, pairwise
from statistics import median_high

import numpy as np

from mklbench.core.errors import InputError
from mklbench.data.cells import UNITS, is_number, is_word
from mklbench.data.readers.layout.lines import FileLine, Grid
from mklbench.data.readers.table import RawTable

# The marks are judged from the start of the text.
SAMPLE_CHARACTERS = 1_000_000
SAMPLE_LINES = 40
SAMPLE_NUMBERS = 10_000
LONGEST_CELL = 2**31 - 1  # the most that the csv module takes on every system
NO_SEPARATOR = "\0"  # which no text holds
_EITHER_MARK = r"[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 may be over a thousand
_UNIT = re.compile(rf"[^\S\n]?(?:{UNITS})[^\S\n]?")
# Dollars and pounds are written with a point, so $1,234 is no evidence and raises no doubt.
_DOLLAR_THOUSANDS = re.compile(r"^\W?[$£].*,\d{3}\)?$", re.M)


def read_delimited(text: str, path: str, decimal: str | None) -> Grid:
    """Split text into cells, at the separator that it shows."""
    separator = _separator(text, path, decimal)
    lines = _split(text, separator, path)
    if '"' in text and any("\n" in "".join(line.cells) for line in lines):
        lines = _without_stray_quotes(lines, text, separator, path)
    return Grid(lines, separator, empty_lines=_empty_lines(text, separator))


def read_lone_text(text: str, path: str, names: Collection[str]) -> RawTable | None:
    """Read a file whose first line is only the name of a text column, or else return None.

    Its spaces and commas belong to the text, and so show no separator.
    """
    name = text.partition("\n")[0].strip(' "')
    if name not in names:
        return None
    rows = _split(text, NO_SEPARATOR, path)[1:]
    column = np.array([row.cells[0] for row in rows], object)
    numbers = np.array([row.number for row in rows])
    return RawTable(path, [name], [column], numbers, empty_lines=_empty_lines(text, ""))


def _empty_lines(text: str, separator: str) -> tuple[int, ...]:
    """The lines of nothing but separators and quotes, which are rows whose cells are all empty."""
    empty_row = re.compile(f'["{separator.strip(" ")}]+')
    return tuple(
        number for number, line in enumerate(text.split("\n"), 1) if empty_row.fullmatch(line)
    )


def decimal_mark(lines: list[FileLine], path: str, separator: str) -> str:
    """The decimal mark, "." or ",", that most numbers have.

    Numbers such as 1,234 can be read both ways. Raise InputError if the choice rests on them alone.
    """
    text = "\n".join("\n".join(line.cells) for line in lines)
    if "," not in text and separator != ";":
        return "."
    opening = _UNIT.sub("", _DOLLAR_THOUSANDS.sub("", text[:SAMPLE_CHARACTERS]))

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
    for line in lines:
        for cell in line.cells:
            bare = _UNIT.sub("", _DOLLAR_THOUSANDS.sub("", cell))
            if re.match(_EITHER_MARK, bare) and ("," in cell or separator == ";"):
                raise InputError(
                    f"{path}, line {line.number}: {cell!r} may hold a decimal or a thousands mark; "
                    "give --decimal . or --decimal ,"
                )
    return "."


def _split(text: str, separator: str, path: str) -> list[FileLine]:
    """The lines that are not blank. A quote that is left open is an error."""
    lines: list[FileLine] = []
    try:
        lines.extend(_lines(text, separator))
    except csv.Error as error:
        number = lines[-1].number if lines else 0
        raise InputError(f"{path}: {error} after line {number}; is a quote left open?") from None
    last_cell = lines[-1].cells[-1] if lines else ""
    if "\n" in last_cell and not text.rstrip().endswith('"'):
        number = lines[-1].number - last_cell.count("\n")
        raise InputError(f"{path}: a quote is left open near line {number}")
    return lines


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
            parts = _lines("\n".join(as_written[start : line.number]), separator, quoted=False)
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


def _lines(text: str, separator: str, quoted: bool = True) -> Iterator[FileLine]:
    """Split text with the csv module, and skip the blank lines."""
    stream: Iterator[str] = io.StringIO(text)
    if separator == " ":
        stream = (line.replace("\t", " ").strip(" \n") + "\n" for line in stream)
    csv.field_size_limit(LONGEST_CELL)  # a cell may hold a book or a genome
    quote = '"' if quoted else None
    reader = csv.reader(stream, delimiter=separator, quotechar=quote, skipinitialspace=True)
    for written in reader:
        cells = list(map(str.strip, written))
        if any(cells):
            yield FileLine(reader.line_num, cells)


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
            widths = [len(line.cells) for line in islice(_lines(head, separator), SAMPLE_LINES)]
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
