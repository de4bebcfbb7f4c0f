"""A header on two lines, in which a name such as Serum spans the columns named beneath it."""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from mklbench.data.cells import is_number, is_word
from mklbench.data.readers.layout.lines import SAMPLE, FileLine, Lines


def with_one_header(lines: Lines, path: str) -> tuple[Lines, list[str]]:
    """Merge a header's two lines into one, with a note if there were two."""
    for i, (upper, lower) in enumerate(pairwise(lines[:SAMPLE])):
        if any(map(is_number, upper.cells)):
            break
        body_start = i + 2
        names = _merged_names(upper, lower, list(lines[body_start : body_start + SAMPLE]))
        if names:
            note = f"took lines {upper.number} and {lower.number} of {path} as its header"
            header = Lines.of([FileLine(upper.number, names)])
            return Lines.joined([lines[:i], header, lines[body_start:]]), [note]
        if len(upper.cells) == len(lower.cells) and all(upper.cells[1:]):
            break  # it is no title, so the table has begun
    return lines, []


def _merged_names(upper: FileLine, lower: FileLine, body: list[FileLine]) -> list[str] | None:
    """One name for each column if the two lines make a header together, and otherwise None."""
    width = len(upper.cells)
    body = [line for line in body if len(line.cells) == width]
    if lower.number != upper.number + 1 or len(lower.cells) != width or not body:
        return None
    if upper.cells[0].startswith("#") or upper.n_filled < 2:
        return None  # a comment or a title
    used = [j for j in range(width) if any(line.cells[j] for line in (upper, lower, *body))]
    top = [upper.cells[j] for j in used]
    bottom = [lower.cells[j] for j in used]

    def is_word_over_numbers(j: int) -> bool:
        below = [line.cells[used[j]] for line in body]
        numbers = list(filter(is_number, below))
        words = list(filter(is_word, below))
        return is_word(bottom[j]) and len(numbers) > len(words)

    names = _spanning_names(top, bottom, is_word_over_numbers)
    if not names and _is_line_of_units(top, bottom, is_word_over_numbers):
        names = top
    if not names:
        return None
    by_column = dict(zip(used, names))
    return [by_column.get(j, "") for j in range(width)]


def _spanning_names(
    top: list[str], bottom: list[str], is_word_over_numbers: Callable[[int], bool]
) -> list[str] | None:
    """The columns' names if some name in `top` spans several in `bottom`, and otherwise None.

    A name spans the empty cells after it, as a merged cell does, or is written in each. A lower
    name that cannot stand alone gets the upper one in front, as in "Serum Na".
    """
    spans = list(top)
    for j in range(1, len(spans)):
        spans[j] = spans[j] or spans[j - 1]
    span_widths = Counter(spans)
    spanned = [j for j, name in enumerate(spans) if name and span_widths[name] > 1]
    if not spanned or not all(bottom[j] for j in spanned):
        return None
    if any(map(is_number, bottom)):
        # Times or doses may be names, but then the line has no id and no other value.
        is_header = not bottom[0] and len(list(filter(None, bottom))) == len(spanned)
    else:
        is_header = any(map(is_word_over_numbers, spanned))
    if not is_header:
        return None

    repeats = Counter(bottom)
    is_complete = all(bottom)
    names = []
    for j, (span, lower_name) in enumerate(zip(spans, bottom)):
        stands_alone = (
            repeats[lower_name] == 1 and is_word(lower_name) and (is_complete or j in spanned)
        )
        names.append(lower_name if stands_alone else f"{span} {lower_name}".strip())
    is_title = names == bottom and not all(top[1:])
    has_repeats = len(set(names)) < len(names)
    has_unnamed = not all(names[1:])  # the first column may hold row names
    if is_title or has_repeats or has_unnamed:
        return None
    return names


def _is_line_of_units(
    top: list[str], bottom: list[str], is_word_over_numbers: Callable[[int], bool]
) -> bool:
    """Whether `top` is a whole header, and `bottom` has only words, such as mg, over numbers."""
    is_whole_header = all(top) and len(set(top)) == len(top)
    filled = [j for j, cell in enumerate(bottom) if cell]
    return is_whole_header and not bottom[0] and all(map(is_word_over_numbers, filled))
