"""Text into rows of cells, and the two marks that decide how: separator and decimal."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from statistics import median_high
from typing import NamedTuple

from mklbench.core.errors import InputError


class Row(NamedTuple):
    line: int
    cells: list[str]


def split(text: str, path: str, decimal: str | None = None) -> tuple[list[Row], str]:
    """The rows that are not blank, and the separator."""
    separator = _separator(text, path, decimal)
    rows: list[Row] = []
    try:
        rows.extend(_rows(text, separator))
    except csv.Error as error:
        line = rows[-1].line if rows else 0
        raise InputError(f"{path}: {error} after line {line}; is a quote left open?") from None
    if rows and "\n" in rows[-1].cells[-1] and not text.rstrip().endswith('"'):
        line = rows[-1].line - rows[-1].cells[-1].count("\n")
        raise InputError(f"{path}: a quote is left open near line {line}")
    if '"' in text:
        lines, width = text.split("\n"), median_high([len(row.cells) for row in rows] or [0])
        rows = [each for row in rows for each in _unswallowed(row, lines, separator, width, path)]
    return rows, separator


def _unswallowed(row: Row, lines: list[str], separator: str, width: int, path: str) -> list[Row]:
    """Two stray quotes make one cell of all the lines between them. Give those lines back."""
    start = row.line - 1 - "".join(row.cells).count("\n")
    if start == row.line - 1:
        return [row]
    plain = list(_rows("\n".join(lines[start : row.line]), separator, quoted=False))
    whole = sum(len(each.cells) == width for each in plain)
    if whole == len(plain) and width > 2:
        return [Row(start + each.line, each.cells) for each in plain]
    if whole >= 2 and 2 * whole > len(plain):
        raise InputError(
            f"{path}: quotes make one cell of lines {start + 1} to {row.line}, which look like "
            "rows; remove the stray quote"
        )
    return [row]


def _rows(text: str, separator: str, quoted: bool = True) -> Iterator[Row]:
    lines: Iterator[str] = io.StringIO(text)
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    quote = '"' if quoted else None
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)
    for cells in reader:
        if any(cells := list(map(str.strip, cells))):
            yield Row(reader.line_num, cells)


def _separator(text: str, path: str, decimal: str | None) -> str:
    """The first that splits most rows evenly. Commas come late, as numbers and names hold them."""
    head = re.sub(r"(?m)^#.*\n", "", text[:1_000_000]).strip("\n") + "\n"
    head = head if head.strip() else text[:1_000_000]
    if re.fullmatch(r"[^,\n]*(\n-?\d+(,\d+)?)+\s*", head[:2000].rpartition("\n")[0]):
        return ";"  # one named column, perhaps with decimal commas
    for separator in "\t;| ," if decimal == "," else "\t;,| ":
        try:
            widths = [len(row.cells) for row in islice(_rows(head, separator), 40)]
        except csv.Error:
            continue
        # A one-column CSV file may hold labels such as "class 1".
        least = 3 if separator == " " and path.lower().endswith((".csv", ".tsv")) else 2
        even = Counter(width for width in widths if width >= least)
        if even and 2 * max(even.values()) >= len(widths):
            return separator
    return ","


def decimal_mark(rows: list[Row], path: str, separator: str) -> str:
    """The mark that the numbers show. 1,234 alone shows none: it may be over a thousand."""
    text = "\n".join("\n".join(row.cells) for row in rows)
    if "," not in text and separator != ";":
        return "."
    unsure = r"[-+]?[1-9]\d{0,2}[.,]\d{3}$"

    def votes(mark: str, other: str) -> int:
        pattern = rf"^(?!{unsure})\W?[\d{other}' ]*[{mark}]\d+([eE][-+]?\d+)?$"
        return len(list(islice(re.finditer(pattern, text[:1_000_000], re.M), 10_000)))

    points, commas = votes(".", ","), votes(",", ".")
    if points or commas:
        return "." if points >= commas else ","
    for row in rows:
        for cell in row.cells:
            if re.match(unsure, cell) and ("," in cell or separator == ";"):
                raise InputError(
                    f"{path}, line {row.line}: {cell!r} may hold a decimal or a thousands mark; "
                    "give --decimal . or --decimal ,"
                )
    return "."
