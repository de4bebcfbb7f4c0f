"""A header on two rows, in which a name such as Serum spans the columns named beneath it."""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from mklbench.data.cells import is_number, is_word
from mklbench.data.readers.formats.delimited import Row

SAMPLE = 30  # the header is among this many rows, and as many show what a column holds


def with_one_header(rows: list[Row], path: str) -> tuple[list[Row], list[str]]:
    """The rows with a header's two made into one, and a note if they were."""
    for i, (upper, lower) in enumerate(pairwise(rows[:SAMPLE])):
        if any(map(is_number, upper.cells)):
            break
        names = _names(upper, lower, rows[i + 2 : i + 2 + SAMPLE])
        if names:
            note = f"took lines {upper.line} and {lower.line} of {path} as its header"
            return [*rows[:i], Row(upper.line, names), *rows[i + 2 :]], [note]
        if len(upper.cells) == len(lower.cells) and all(upper.cells[1:]):
            break  # it is no title, so the table has begun
    return rows, []


def _names(upper: Row, lower: Row, body: list[Row]) -> list[str] | None:
    """One name for each cell, if the two rows are a header."""
    width = len(upper.cells)
    body = [row for row in body if len(row.cells) == width]
    if lower.line != upper.line + 1 or len(lower.cells) != width or not body:
        return None
    if upper.cells[0].startswith("#") or sum(map(bool, upper.cells)) < 2:
        return None  # a comment or a title
    used = [j for j in range(width) if any(row.cells[j] for row in (upper, lower, *body))]
    top, bottom = [upper.cells[j] for j in used], [lower.cells[j] for j in used]

    def is_numeric(j: int) -> bool:
        column = [row.cells[used[j]] for row in body]
        return sum(map(is_number, column)) > sum(map(is_word, column))

    merged = _spanning_names(top, bottom, is_numeric) or _names_over_units(top, bottom, is_numeric)
    if not merged:
        return None
    by_column = dict(zip(used, merged))
    return [by_column.get(j, "") for j in range(width)]


def _spanning_names(
    top: list[str], bottom: list[str], is_numeric: Callable[[int], bool]
) -> list[str] | None:
    """A name spans the empty cells after it, as a merged cell does, or is written in each."""
    over = list(top)
    for j in range(1, len(over)):
        over[j] = over[j] or over[j - 1]
    times = Counter(over)
    spanned = [j for j, name in enumerate(over) if name and times[name] > 1]
    if not spanned or not all(bottom[j] for j in spanned):
        return None
    if any(map(is_number, bottom)):
        # Times or doses may be names, but then the row has no id and no other value.
        is_header = not bottom[0] and sum(map(bool, bottom)) == len(spanned)
    else:
        is_header = any(is_word(bottom[j]) and is_numeric(j) for j in spanned)
    if not is_header:
        return None

    repeats, is_complete = Counter(bottom), all(bottom)
    names = []
    for j, (group, own) in enumerate(zip(over, bottom)):
        stands_alone = repeats[own] == 1 and is_word(own) and (is_complete or j in spanned)
        names.append(own if stands_alone else f"{group} {own}".strip())
    is_title = names == bottom and not all(top[1:])
    if is_title or len(set(names)) < len(names) or not all(names[1:]):
        return None
    return names


def _names_over_units(
    top: list[str], bottom: list[str], is_numeric: Callable[[int], bool]
) -> list[str] | None:
    """A row of units has words over numbers, and nothing over the ids or any other column."""
    filled = [j for j, cell in enumerate(bottom) if cell]
    are_units = all(is_word(bottom[j]) and is_numeric(j) for j in filled)
    is_named = all(top) and len(set(top)) == len(top)
    return top if is_named and are_units and not bottom[0] else None
