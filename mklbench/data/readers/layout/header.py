"""Whether the first line of a table names its columns."""

import re
from collections import Counter
from itertools import pairwise

from mklbench.core.errors import InputError
from mklbench.data.cells import counts_up, is_number, is_word, number
from mklbench.data.guards.ids import is_id_name
from mklbench.data.levels import MISSING, fold, labels_of
from mklbench.data.readers.layout.lines import SAMPLE, FileLine, Lines

# A first line that counts 0, 1, 2, ... in this many cells:
SURE_RUN = 5  # is a header
DOUBTFUL_RUN = 3  # may be a header, so the user is asked
RUN_OVER_FRACTIONS = 2  # is a header if there are fractions below it
MANY_CELLS = 8  # too many to rise, or to be integers above fractions, by chance


def has_header(lines: Lines, path: str) -> bool:
    """Whether the first line of a `rectangle` is a header. It is an error if that is unclear."""
    first = lines[0].cells
    body = lines[1:]
    if not body:
        return any(map(is_word, first))
    has_row_names = not first[0] and len(set(lines.column(0))) == len(lines)
    if is_id_name(first[0]) or has_row_names:
        return True

    opening = list(body[:SAMPLE])
    numeric, textual = _kinds_of_column(opening)
    words_over_numbers = [j for j in numeric if is_word(first[j])]
    if words_over_numbers and 2 * len(words_over_numbers) >= len(numeric):
        return True
    levels = {j: Counter(labels_of(body.column(j), fold)) for j in textual}
    unlike_below = [j for j in textual if fold(first[j]) not in levels[j]]
    if not numeric:
        return unlike_below == textual
    if _numbers_are_names(first, opening, numeric):
        return True

    # A word that occurs once, in a column where every other repeats.
    lone_words = [j for j in unlike_below if is_word(first[j]) and min(levels[j].values()) > 1]
    odd_cells = words_over_numbers or lone_words
    if odd_cells or _counting_run(first) >= DOUBTFUL_RUN or _only_first_rises(lines):
        example = first[odd_cells[0]] if odd_cells else first[0]
        raise InputError(
            f"{path}: line {lines[0].number} could be a header or data, given {example!r}; "
            f"give --header {lines[0].number} or --header none"
        )
    return False


def _kinds_of_column(opening: list[FileLine]) -> tuple[list[int], list[int]]:
    """The positions of the columns that mostly hold numbers, and of those that hold text.

    In a wide table, only the first and the last `SAMPLE` columns are looked at.
    """
    width = len(opening[0].cells)
    numeric, textual = [], []
    for j in range(width):
        if SAMPLE <= j < width - SAMPLE:
            continue
        sample = [line.cells[j] for line in opening if line.cells[j] not in MISSING]
        numbers = list(filter(is_number, sample))
        if 2 * len(numbers) > len(sample):
            numeric.append(j)
        elif sample:
            textual.append(j)
    return numeric, textual


def _numbers_are_names(first: list[str], opening: list[FileLine], numeric: list[int]) -> bool:
    """Whether a first line of numbers counts the columns, or has integers above fractions."""
    run = _counting_run(first)
    if run >= SURE_RUN:
        return True
    over_fractions = [
        first[j] for j in numeric if all(re.search(r"[.,]", line.cells[j]) for line in opening)
    ]
    if run >= RUN_OVER_FRACTIONS and over_fractions and all(map(str.isdecimal, first)):
        return True
    return len(set(over_fractions)) >= MANY_CELLS and all(map(str.isdecimal, over_fractions))


def _counting_run(cells: list[str]) -> int:
    """The length of a run 0, 1, 2, ... or 1, 2, 3, ... that fills the line, or 0 if there is none.

    The run may leave out the first cell or the last.
    """
    # pandas numbers the columns of each frame, so a label glued on at the end starts again at 0.
    for part in (cells, cells[:-1], cells[1:]):
        if counts_up(part):
            return len(part)
    return 0


def _only_first_rises(lines: Lines) -> bool:
    """Whether the first line rises, as wavelengths or times do, and the next three do not."""
    if len(lines[0].cells) < MANY_CELLS:
        return False
    return [_rises(line) for line in lines[:4]] == [True, False, False, False]


def _rises(line: FileLine) -> bool:
    """Whether the cells rise, without the first and the last, which may be an id and a target."""
    return all(number(a) < number(b) for a, b in pairwise(line.cells[1:-1][:SAMPLE]))
