"""Text and tables for pdflatex, which need booktabs alone and fit the page of an article."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from anyascii import anyascii
from pylatexenc.latexencode import unicode_to_latex

from mklbench.output.text import printable

# In points: the text of the class article, less a margin, and the type that tables are set in.
PAGE_WIDTH, PAGE_HEIGHT, LINE, EM, PADDING = 340, 500, 10.5, 8.5, 3
WRAPS = (PAGE_WIDTH, 150, 110, 80)  # the widths to try for a cell, before a table is split
MOST_LINES = 20  # of a cell
MARKS = {"best": r"\textbf{%s}", "tied": r"\underline{\smash{%s}}"}
# What LaTeX's default fonts lack. pylatexenc has macros for more, which need further packages.
FOREIGN = re.compile(
    "[^ -~\xa1-\u017e\u0391-\u03a1\u03a3-\u03a9\u03b1-\u03c9\u2013\u2014\u2018\u2019\u201c\u201d"
    "\u2026\u2074-\u207b\u2080-\u2089\u20ac\u2113\u2190-\u2193\u2212\u221e\u2248\u2264\u2265]"
    "|[«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų]"
)
SPECIAL = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "[": "{[}",  # after a row's end these two would be read as options
    "*": "{*}",
    "±": r"$\pm$",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
}
# Upper bounds in em, in Computer Modern. Other ASCII is within 0.8, and the rest within 1.25.
WIDTHS = {
    character: width
    for width, characters in {
        0.28: ".,:;'![]il",
        0.4: " ()-fjrstI",
        0.5: "0123456789/acegoz",
        0.56: "bdhknpquvxy",
        0.8: "±",
        1.05: "%@mMW",
    }.items()
    for character in characters
}
BOLD = 1.16  # times as wide


def plain(text: object) -> str:
    """With the characters that pdflatex cannot set spelt in Latin letters."""
    composed = unicodedata.normalize("NFC", printable(text))
    return " ".join(FOREIGN.sub(lambda found: anyascii(found[0]), composed).split())


@cache
def _macro(character: str) -> str:
    return SPECIAL.get(character) or unicode_to_latex(character, unknown_char_warning=False)


def escaped(words: str) -> str:
    """Of text that is `plain`."""
    source = "".join(map(_macro, words))
    return re.sub(r"-(?=-)", "-{}", re.sub(r"(?<![^ ,(}])-(?=\d)", "$-$", source))


@cache
def _width(words: str) -> float:
    each = (WIDTHS.get(c, 0.8 if c.isascii() else 1.25) for c in words)
    return EM * (sum(each) + 0.4 * len(re.findall(r"-\d", words)))  # a minus is wider than a hyphen


def _wrapped(words: str, room: float) -> list[str]:
    """Broken after spaces and punctuation, and within a word only if it is too wide by itself."""
    if _width(words) <= room:
        return [words]
    lines = [""]
    for word in re.split(r"(?<=[ :_/])|(?<=[a-z]-)(?=[a-z])", words):
        for piece in [word] if _width(word.rstrip()) <= room else word:
            if lines[-1] and _width(lines[-1] + piece.rstrip()) > room:
                lines.append("")
            lines[-1] += piece
    lines = [line.strip() for line in lines]
    return lines if len(lines) <= MOST_LINES else [*lines[: MOST_LINES - 1], "…"]


@dataclass(frozen=True)
class Cell:
    lines: list[str]
    mark: str = ""

    @property
    def width(self) -> float:
        return max(map(_width, self.lines)) * (BOLD if self.mark == "best" else 1)

    def source(self, side: str) -> str:
        first, *more = (MARKS.get(self.mark, "%s") % escaped(line) for line in self.lines)
        stack = r"\\".join([first, *more])
        return rf"\begin{{tabular}}[{side}]{{@{{}}l@{{}}}}{stack}\end{{tabular}}" if more else first


Column = list[Cell]  # its heading first


def _column(heading: str, cells: Sequence[tuple[str, str]], room: float) -> Column:
    """A heading wraps so as not to widen its column."""
    body = [Cell(_wrapped(words, room), mark) for words, mark in cells]
    words = re.split(r"(?<=[ :])|(?<=[a-z]-)", heading)
    needed = max([cell.width for cell in body] + [_width(word) for word in words])
    return [Cell(_wrapped(heading, min(room, needed))), *body]


def _span(columns: Sequence[Column]) -> float:
    return sum(max(cell.width for cell in column) + 2 * PADDING for column in columns)


def _blocks(columns: list[Column], keys: int) -> Iterator[list[Column]]:
    """Of columns that fit side by side, each beginning with the keys."""
    block = columns[: keys + 1]
    for column in columns[keys + 1 :]:
        if _span([*block, column]) > PAGE_WIDTH:
            yield block
            block = columns[:keys]
        block = [*block, column]
    yield block


def _tabulars(block: list[Column], rule: int | None) -> Iterator[str]:
    """Of rows that fit on a page, each beginning with the headings."""
    head, *body = zip(*block)
    heights = [LINE * max(len(cell.lines) for cell in row) for row in (head, *body)]
    pages, used = [list[str]()], heights[0]
    for position, (row, height) in enumerate(zip(body, heights[1:])):
        if pages[-1] and used + height > PAGE_HEIGHT:
            pages.append([])
            used = heights[0]
        used += height
        pages[-1] += [r"\midrule"] * (position == rule and bool(pages[-1]))
        pages[-1].append(" & ".join(cell.source("t") for cell in row) + r" \\")
    for rows in pages:
        opening = r"\noindent\begin{tabular}{" + "l" * len(block) + "}"
        headings = " & ".join(cell.source("b") for cell in head) + r" \\"
        closing = r"\bottomrule", r"\end{tabular}"
        yield "\n".join([opening, r"\toprule", headings, r"\midrule", *rows, *closing])


def table(
    caption: str,
    headings: Sequence[str],
    rows: Sequence[Sequence[tuple[str, str]]],
    keys: int,
    rule: int | None,
) -> str:
    """A cell is its text and its mark. `keys` and `rule` are as in `Table`."""
    bodies = [[(plain(row[k][0]), row[k][1]) for row in rows] for k in range(len(headings))]
    for room in WRAPS:
        columns = [_column(plain(name), body, room) for name, body in zip(headings, bodies)]
        if _span(columns) <= PAGE_WIDTH:
            break
    while keys and any(_span([*columns[:keys], other]) > PAGE_WIDTH for other in columns[keys:]):
        keys -= 1
    parts = [part for block in _blocks(columns, keys) for part in _tabulars(block, rule)]
    size = rf"\fontsize{{8}}{{{LINE}}}\selectfont\setlength{{\tabcolsep}}{{{PADDING}pt}}"
    joined = "\n\\par\\medskip\n".join(parts)
    advice = "% These parts may pass a page; input them outside a float\n" * (len(parts) > 1)
    return f"% {plain(caption)}\n% Needs \\usepackage{{booktabs}}\n{advice}{{{size}%\n{joined}}}\n"
