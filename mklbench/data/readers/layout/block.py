"""Where the table lies among the rows of a text file or a sheet, and whether it has a header."""

import re
from collections import Counter
from itertools import pairwise, takewhile
from statistics import median_high

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count
from mklbench.data.cells import counts_up, is_number, is_word, number, numbers
from mklbench.data.levels import MISSING, fold
from mklbench.data.readers.formats.delimited import Row, decimal_mark
from mklbench.data.readers.joining.keys import is_id_name
from mklbench.data.readers.layout.spanning import with_one_header
from mklbench.data.readers.table import RawTable

SAMPLE = 30  # this many rows and columns show what a table is like


def to_table(
    rows: list[Row], path: str, header: str | None, decimal: str | None, separator: str = ""
) -> RawTable:
    if header not in (None, "none"):
        if header not in (str(row.line) for row in rows):
            raise InputError(
                f"{path} has no header on line {header}; --header takes a line number or `none`"
            )
        rows = [row for row in rows if row.line >= int(header)]
    rows, joined = (rows, []) if header == "none" else with_one_header(rows, path)
    rows, notes = block(rows, path, titles=header in (None, "none"))
    notes += joined
    named = has_header(rows, path) if header is None else header != "none"
    body = rows[1:] if named else rows
    if not body:
        raise InputError(f"{path} has a header but no rows")
    decimal = decimal or decimal_mark(body, path, separator)
    grid = np.array([row.cells for row in body], object)
    if len(body) > 2 and (total := _total(grid, decimal)):
        notes.append(f"skipped the {total!r} row of {path}")
        body, grid = body[:-1], grid[:-1]
    names = [" ".join(name.split()) for name in rows[0].cells] if named else None
    lines = np.array([row.line for row in body])
    return RawTable(path, names, list(grid.T), lines, decimal, notes=tuple(notes))


def block(rows: list[Row], path: str, titles: bool = True) -> tuple[list[Row], list[str]]:
    """The rectangle that is left without titles, comments, rules and empty margins."""
    if not rows:
        raise InputError(f"{path} is empty")
    filled = median_high(map(_filled, rows[-SAMPLE:]))
    typical = median_high(len(row.cells) for row in rows[-SAMPLE:])
    kept = [row for row in rows if not _is_remark(row, filled, typical)] or rows
    if titles:
        kept = kept[_comments(kept, typical) :]
        kept = kept[_start(kept, filled) :]
    skipped = sorted({row.line for row in rows} - {row.line for row in kept})
    notes = [f"skipped {count(len(skipped), 'title or comment line')} of {path}"] if skipped else []

    first, *body = kept
    if first.cells[0].startswith("# "):  # as NumPy writes a header
        first = Row(first.line, [first.cells[0][2:], *first.cells[1:]])
    usual = Counter(len(row.cells) for row in body or kept).most_common(1)[0][0]
    width = max(_extent(row.cells[:usual]) for row in kept)
    if len(first.cells) == width - 1:  # R leaves out the name of the row names
        first = Row(first.line, ["", *first.cells])
    elif first.cells[0] == "#" and len(first.cells) == width + 1:
        first = Row(first.line, first.cells[1:])
    kept = [first, *body]
    for row in kept:
        if len(row.cells) < width or any(row.cells[width:]):
            raise InputError(
                f"{path}, line {row.line} has {count(len(row.cells), 'cell')} where most lines "
                f"have {usual}; correct it, or give --header LINE if the table starts further down"
            )
    left = next(j for j in range(width) if any(row.cells[j] for row in kept))
    return [Row(row.line, row.cells[left:width]) for row in kept], notes


def _filled(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def _extent(cells: list[str]) -> int:
    return next((j for j in range(len(cells), 0, -1) if cells[j - 1]), 0)


def _is_remark(row: Row, filled: int, width: int) -> bool:
    if row.cells[0] == "#" and len(row.cells) not in (width, width + 1):
        return True  # a comment that was split at its spaces
    if row.cells[0].startswith("#") and 2 * _filled(row) <= filled:
        return True
    rule = r"([-=_*]{3,})?" if row.cells[0] or len(row.cells) < 4 else r"[-=_*]*"
    return all(re.fullmatch(rule, cell) for cell in row.cells)


def _comments(rows: list[Row], width: int) -> int:
    """How many of the opening # lines are comments. The last is the header if no other follows."""
    marked = len(list(takewhile(lambda row: row.cells[0].startswith("#"), rows)))
    if marked in (0, len(rows)):
        return 0
    last, (first, *body) = rows[marked - 1].cells, rows[marked : marked + SAMPLE]
    if len(last) - (last[0] == "#") > width or len(last) < width or len(first.cells) != width:
        return marked
    columns = [[row.cells[j] for row in body if len(row.cells) > j] for j in range(width)[:SAMPLE]]
    numeric = [cell for cell, below in zip(first.cells, columns) if any(map(is_number, below))]
    if numeric:
        return marked - (2 * sum(map(is_word, numeric)) < len(numeric))
    return marked - any(cell in below for cell, below in zip(first.cells, columns))


def _start(rows: list[Row], filled: int) -> int:
    """The first row after the titles, which are nearly empty or sit above a fuller header."""
    for i, (row, below) in enumerate(pairwise(rows[:SAMPLE])):
        if not any(map(is_word, row.cells[:SAMPLE])):
            return i
        above_header = (
            _filled(row) < _filled(below)
            and not any(map(is_number, below.cells[:SAMPLE]))
            and any(map(is_number, rows[-1].cells[:SAMPLE]))
        )
        over_row_names = _filled(row) == filled - 1 and not row.cells[0]
        if not above_header and (2 * _filled(row) > filled or over_row_names):
            return i
        if not above_header and len(row.cells) == 1 and filled == 2 and _names_rows(rows[i + 1 :]):
            return i
    return 0


def _names_rows(rows: list[Row]) -> bool:
    """Whether two-cell rows are row names and values from the first on, with no header."""
    value = rows[0].cells[-1]
    return is_number(value) or any(row.cells[-1] == value for row in rows[1:])


def has_header(rows: list[Row], path: str) -> bool:
    """Whether the first row of a `block` names its columns. It is an error if that is unclear."""
    first, body = rows[0].cells, rows[1:]
    if not body:
        return any(map(is_word, first))
    if is_id_name(first[0]) or (not first[0] and len({r.cells[0] for r in rows}) == len(rows)):
        return True
    edges = [j for j in range(len(first)) if j < SAMPLE or j >= len(first) - SAMPLE]
    numeric, labelled = [], []
    for j in edges:
        sample = [row.cells[j] for row in body[:SAMPLE] if row.cells[j] not in MISSING]
        if 2 * sum(map(is_number, sample)) > len(sample):
            numeric.append(j)
        elif sample:
            labelled.append(j)
    words = [j for j in numeric if is_word(first[j])]
    if words and 2 * len(words) >= len(numeric):
        return True
    counts = {j: Counter(fold(row.cells[j]) for row in body) for j in labelled}
    if not numeric:
        return not any(fold(first[j]) in counts[j] for j in labelled)

    # pandas numbers the columns of each frame, so a label glued on at the end starts again at 0.
    run = next((part for part in (first, first[:-1], first[1:]) if counts_up(part)), [])
    over_fractions = [
        first[j] for j in numeric if all(re.search(r"[.,]", r.cells[j]) for r in body[:SAMPLE])
    ]
    if len(run) >= 5 or (len(run) >= 2 and over_fractions and all(map(str.isdecimal, first))):
        return True
    if len(set(over_fractions)) >= 8 and all(map(str.isdecimal, over_fractions)):
        return True
    strangers = [
        j
        for j in labelled
        if is_word(first[j]) and fold(first[j]) not in counts[j] and min(counts[j].values()) > 1
    ]
    # Wavelengths or times, as names, rise from column to column.
    rising = len(first) >= 8 and [_rises(row) for row in rows[:4]] == [True, False, False, False]
    if len(run) >= 3 or words or strangers or rising:
        raise InputError(
            f"{path}: line {rows[0].line} could be a header or data, given "
            f"{first[(words or strangers or [0])[0]]!r}; "
            f"give --header {rows[0].line} or --header none"
        )
    return False


def _rises(row: Row) -> bool:
    return all(number(a) < number(b) for a, b in pairwise(row.cells[1:-1][:SAMPLE]))


def _total(grid: Array, decimal: str) -> str | None:
    """The word that marks the last row as a spreadsheet's summary, unless it may be a level."""
    last, above = grid[-1, :SAMPLE], grid[:-1, :SAMPLE].T
    for cell, column in zip(last, above):
        summary = re.fullmatch(r"(grand )?totals?:?|sum|mean|average", fold(cell))
        if not summary or fold(cell) in map(fold, column):
            continue
        if len(set(column)) == len(column) or not any(map(is_word, column)):
            return str(cell)
        agree = [_sums_up(c, cells, decimal) for c, cells in zip(last, above) if is_number(c)]
        if 2 * sum(agree) > len(agree):
            return str(cell)
    return None


def _sums_up(cell: str, column: Array, decimal: str) -> bool:
    """Whether a number is the sum or the mean of a column that varies."""
    values = numbers(column, decimal)
    values = values[np.isfinite(values)]
    if len(set(values)) < 2:
        return False
    errors = number(cell, decimal) - np.array([values.sum(), values.mean()])
    return bool(np.abs(errors).min() < values.std() / 100)
