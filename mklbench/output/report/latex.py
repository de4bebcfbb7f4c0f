"""Text and tables for pdflatex, which need booktabs alone and fit the page of an article."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from anyascii import anyascii
from pylatexenc.latexencode import unicode_to_latex

from mklbench.output.text import printable

# Lengths are in points. A page is the text of the class article, less a margin.
PAGE_WIDTH = 340
PAGE_HEIGHT = 500
LINE = 10.5  # the height of a line of a table
EM = 8.5  # the width of an em in the type that tables are set in
PADDING = 3  # on each side of a column
WRAPS = (PAGE_WIDTH, 150, 110, 80)  # the widths to try for a cell, before a table is split
MOST_LINES = 20  # of a cell
MARKS = {"best": r"\textbf{%s}", "tied": r"\underline{\smash{%s}}"}
# What LaTeX's default fonts lack. pylatexenc has macros for more, which need further packages.
FOREIGN = re.compile(
    "[^ -~\xa1-\u017e\u0391-\u03a1\u03a3-\u03a9\u03b1-\u03c9\u2013\u2014\u2018\u2019\u201c\u201d"
    "\u2026\u2074-\u207b\u2080-\u2089\u20ac\u2113\u2190-\u2193\u2212\u221e\u2248\u2264\u2265]"
    "|[«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų]"
)
# A hyphen before a digit, at the start or after one of " ,(}", is a minus.
NUMBER_SIGN = re.compile(r"(?<![^ ,(}])-(?=\d)")
# A cell may break after one of " :_/", or after a hyphen between letters.
CELL_BREAK = re.compile(r"(?<=[ :_/])|(?<=[a-z]-)(?=[a-z])")
# A heading's words end at a space, a colon, or a hyphen after a letter.
HEADING_BREAK = re.compile(r"(?<=[ :])|(?<=[a-z]-)")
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
# Upper bounds on the widths of characters in em, in Computer Modern.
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
OTHER_ASCII_WIDTH = 0.8
OTHER_WIDTH = 1.25
MINUS_OVER_HYPHEN = 0.4  # em by which a minus is wider
BOLD = 1.16  # times as wide


def plain(text: object) -> str:
    """The text with the characters that pdflatex cannot set spelt in Latin letters."""
    composed = unicodedata.normalize("NFC", printable(text))
    return " ".join(FOREIGN.sub(lambda match: anyascii(match[0]), composed).split())


@cache
def _macro(character: str) -> str:
    return SPECIAL.get(character) or unicode_to_latex(character, unknown_char_warning=False)


def escaped(words: str) -> str:
    """The LaTeX source of text that is already `plain`."""
    source = "".join(map(_macro, words))
    source = NUMBER_SIGN.sub("$-$", source)
    return re.sub(r"-(?=-)", "-{}", source)  # or two hyphens would become a dash


@cache
def _width(words: str) -> float:
    """An upper bound on the width of this text, in points."""
    ems = sum(WIDTHS.get(c, OTHER_ASCII_WIDTH if c.isascii() else OTHER_WIDTH) for c in words)
    minuses = len(re.findall(r"-\d", words))
    return EM * (ems + MINUS_OVER_HYPHEN * minuses)


def _wrapped(words: str, room: float) -> list[str]:
    """The text as lines that fit the room.

    It breaks after spaces and punctuation, and within a word only if that is too wide by itself.
    """
    if _width(words) <= room:
        return [words]
    lines = [""]
    for word in CELL_BREAK.split(words):
        pieces = [word] if _width(word.rstrip()) <= room else list(word)
        for piece in pieces:
            if lines[-1] and _width(lines[-1] + piece.rstrip()) > room:
                lines.append("")
            lines[-1] += piece
    lines = [line.strip() for line in lines]
    return lines if len(lines) <= MOST_LINES else [*lines[: MOST_LINES - 1], "…"]


@dataclass(frozen=True)
class WrappedCell:
    """A cell's text broken into lines, and its mark."""

    lines: list[str]
    mark: str = ""

    @property
    def width(self) -> float:
        return max(map(_width, self.lines)) * (BOLD if self.mark == "best" else 1)

    def source(self, side: str) -> str:
        """The cell's LaTeX. `side` aligns several lines by their top ("t") or bottom ("b")."""
        marked = [MARKS.get(self.mark, "%s") % escaped(line) for line in self.lines]
        if len(marked) == 1:
            return marked[0]
        stack = r"\\".join(marked)
        return rf"\begin{{tabular}}[{side}]{{@{{}}l@{{}}}}{stack}\end{{tabular}}"


WrappedColumn = list[WrappedCell]  # its heading first


def _column(heading: str, cells: Sequence[tuple[str, str]], room: float) -> WrappedColumn:
    """Wrap the cells to this room, and the heading so that it does not widen them."""
    body = [WrappedCell(_wrapped(words, room), mark) for words, mark in cells]
    words = HEADING_BREAK.split(heading)
    needed = max([cell.width for cell in body] + [_width(word) for word in words])
    return [WrappedCell(_wrapped(heading, min(room, needed))), *body]


def _span(columns: Sequence[WrappedColumn]) -> float:
    """The width of these columns side by side."""
    return sum(max(cell.width for cell in column) + 2 * PADDING for column in columns)


def _blocks(columns: list[WrappedColumn], keys: int) -> Iterator[list[WrappedColumn]]:
    """Split the columns into blocks that fit across a page. Each repeats the first `keys`."""
    block = columns[: keys + 1]
    for column in columns[keys + 1 :]:
        if _span([*block, column]) > PAGE_WIDTH:
            yield block
            block = columns[:keys]
        block = [*block, column]
    yield block


def _height(row: Sequence[WrappedCell]) -> float:
    return LINE * max(len(cell.lines) for cell in row)


def _tabulars(block: list[WrappedColumn], rule: int | None) -> Iterator[str]:
    """The source of a block, cut into tabulars that each fit a page and have the headings."""
    head, *body = zip(*block)
    lines: list[str] = []
    used = _height(head)
    for position, row in enumerate(body):
        if lines and used + _height(row) > PAGE_HEIGHT:
            yield _tabular(head, lines)
            lines = []
            used = _height(head)
        used += _height(row)
        if lines and position == rule:
            lines.append(r"\midrule")
        lines.append(" & ".join(cell.source("t") for cell in row) + r" \\")
    yield _tabular(head, lines)


def _tabular(head: Sequence[WrappedCell], lines: list[str]) -> str:
    opening = r"\noindent\begin{tabular}{" + "l" * len(head) + "}"
    headings = " & ".join(cell.source("b") for cell in head) + r" \\"
    closing = r"\bottomrule", r"\end{tabular}"
    return "\n".join([opening, r"\toprule", headings, r"\midrule", *lines, *closing])


def table(
    caption: str,
    headings: Sequence[str],
    rows: Sequence[Sequence[tuple[str, str]]],
    keys: int,
    rule: int | None,
) -> str:
    """The source of a table, wrapped and then split until each part fits a page.

    A cell is its text and its mark. `keys` and `rule` are as in `Table`.
    """
    plain_rows = [[(plain(words), mark) for words, mark in row] for row in rows]
    bodies = [[row[k] for row in plain_rows] for k in range(len(headings))]
    for room in WRAPS:
        columns = [_column(plain(name), body, room) for name, body in zip(headings, bodies)]
        if _span(columns) <= PAGE_WIDTH:
            break
    # The keys are repeated only as far as they leave room for any other column.
    while keys and any(_span([*columns[:keys], other]) > PAGE_WIDTH for other in columns[keys:]):
        keys -= 1
    parts = [part for block in _blocks(columns, keys) for part in _tabulars(block, rule)]

    comments = f"% {plain(caption)}\n% Needs \\usepackage{{booktabs}}\n"
    if len(parts) > 1:
        comments += "% These parts may pass a page; input them outside a float\n"
    size = rf"\fontsize{{8}}{{{LINE}}}\selectfont\setlength{{\tabcolsep}}{{{PADDING}pt}}"
    joined = "\n\\par\\medskip\n".join(parts)
    return f"{comments}{{{size}%\n{joined}}}\n"
