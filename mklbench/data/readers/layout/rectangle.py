"""The rectangle of cells that is left without titles, comments, rules and empty margins."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_high

import numpy as np
import pandas as pd

from mklbench.core.errors import InputError
from mklbench.core.wording import count
from mklbench.data.cells import is_number, is_word
from mklbench.data.readers.layout.lines import SAMPLE, FileLine, Lines

# A rule is a line drawn across the table, as in ---,---. Single dashes make one only in a line of
# this many cells or more, whose first is empty.
WIDE_RULE = 4
_COMMENT_OR_RULE = r"^(#|[-=_*]*$)"  # how the first cell of either starts


def rectangle(lines: Lines, path: str, skip_titles: bool = True) -> tuple[Lines, list[str]]:
    """The lines of the table, all equally wide, and a note on those that were skipped."""
    if not lines:
        raise InputError(f"{path} is empty")
    # The last lines are the surest to belong to the table.
    usual_filled = median_high(line.n_filled for line in lines[-SAMPLE:])
    usual_width = median_high(lines.widths[-SAMPLE:].tolist())
    is_skipped = np.array(lines.starting_like(_COMMENT_OR_RULE))
    is_skipped[is_skipped] = [
        _is_comment(line, usual_filled, usual_width) or _is_rule(line)
        for line in lines.where(is_skipped)
    ]
    kept = lines.where(~is_skipped) or lines
    if skip_titles:
        kept = kept[_count_opening_comments(kept, usual_width) :]
        kept = kept[_count_titles(kept, usual_filled) :]
    skipped = len(lines) - len(kept)
    notes = [f"skipped {count(skipped, 'title or comment line')} of {path}"] if skipped else []
    return _without_margins(kept, path), notes


def _without_margins(lines: Lines, path: str) -> Lines:
    """Cut the empty columns on both sides. A line of another width is an error."""
    body = lines[1:]
    usual = pd.Series((body or lines).widths).value_counts(sort=False).idxmax()
    width = int(lines.extents(usual).max())
    lines = Lines.joined([Lines.of([_lined_up(lines[0], width)]), body])
    is_odd = lines.widths < width
    is_long = lines.widths > width
    is_odd[is_long] = lines.where(is_long).extents() > width
    if is_odd.any():
        line = lines[int(is_odd.argmax())]
        raise InputError(
            f"{path}, line {line.number} has {count(len(line.cells), 'cell')} where most lines "
            f"have {usual}; correct it, or give --header LINE if the table starts further down"
        )
    first = lines[0].cells
    left = next(j for j in range(width) if first[j] or any(lines.column(j)))
    return lines.cropped(left, width)


def _lined_up(first: FileLine, width: int) -> FileLine:
    """Undo what NumPy and R do to a header, so that its cells stand over their columns."""
    cells = [first.cells[0].removeprefix("# "), *first.cells[1:]]
    if len(cells) == width - 1:  # R leaves out the name of the row names
        cells = ["", *cells]
    elif cells[0] == "#" and len(cells) == width + 1:  # NumPy's mark, split off at its space
        cells = cells[1:]
    return FileLine(first.number, cells)


def _is_comment(line: FileLine, usual_filled: int, usual_width: int) -> bool:
    """Whether a line starts with #, and has too few or too many cells to be part of the table."""
    if line.cells[0] == "#" and len(line.cells) not in (usual_width, usual_width + 1):
        return True  # it was split at its spaces
    return line.cells[0].startswith("#") and 2 * line.n_filled <= usual_filled


def _is_rule(line: FileLine) -> bool:
    """Whether a line is drawn with dashes or the like."""
    allows_short = not line.cells[0] and len(line.cells) >= WIDE_RULE
    pattern = r"[-=_*]*" if allows_short else r"([-=_*]{3,})?"
    return all(re.fullmatch(pattern, cell) for cell in line.cells)


def _count_opening_comments(lines: Lines, width: int) -> int:
    """Count the comments among the opening lines that start with #.

    The last of those lines is no comment but the header, if it fits the table and data follows it.
    """
    n_marked = next((i for i, line in enumerate(lines) if not line.cells[0].startswith("#")), 0)
    if not n_marked:
        return 0
    last = lines[n_marked - 1].cells
    following = lines[n_marked : n_marked + SAMPLE]
    has_split_mark = last[0] == "#" and len(last) == width + 1
    fits_table = (len(last) == width or has_split_mark) and len(following[0].cells) == width
    if fits_table and _starts_with_data(following, width):
        return n_marked - 1
    return n_marked


def _starts_with_data(lines: Sequence[FileLine], width: int) -> bool:
    """Whether the first line is like those below it, and so no header."""
    first, *body = lines
    columns = [
        [line.cells[j] for line in body if len(line.cells) > j] for j in range(min(width, SAMPLE))
    ]
    # Above numbers, a header has words. Above text, it has words that do not come again.
    over_numbers = [cell for cell, below in zip(first.cells, columns) if any(map(is_number, below))]
    if over_numbers:
        words = list(filter(is_word, over_numbers))
        return 2 * len(words) < len(over_numbers)
    return any(cell in below for cell, below in zip(first.cells, columns))


def _count_titles(lines: Lines, usual_filled: int) -> int:
    """How many opening lines are titles, which are nearly empty or sit above a fuller header."""
    holds_numbers = any(map(is_number, lines[-1].cells[:SAMPLE]))
    for i, (line, below) in enumerate(pairwise(lines[:SAMPLE])):
        if not any(map(is_word, line.cells[:SAMPLE])):
            return i
        below_is_header = holds_numbers and not any(map(is_number, below.cells[:SAMPLE]))
        if below_is_header and line.n_filled < below.n_filled:
            continue
        is_mostly_filled = 2 * line.n_filled > usual_filled
        lacks_only_corner = line.n_filled == usual_filled - 1 and not line.cells[0]
        if is_mostly_filled or lacks_only_corner:
            return i
        # R gives a lone column, beside its row names, a header of one cell.
        if len(line.cells) == 1 and usual_filled == 2 and _are_named_values(lines[i + 1 :]):
            return i
    return 0


def _are_named_values(lines: Lines) -> bool:
    """Whether the `lines`, each a row name and a value, start with data and not with a header.

    They do if the first value is a number, or comes again further down.
    """
    value = lines[0].cells[-1]
    return is_number(value) or any(line.cells[-1] == value for line in lines[1:])
