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
PADDING = 2.5  # on each side of a column
WRAPS = (150, 110, 80, 60, 45)  # the narrower widths to try for a cell, before a table is split
LONGEST_WORD = 80  # that is never broken
THIN_SPACE = EM / 6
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
# A mean, and after a space its spread: "±0.02", or an interval's ends as in "[0.93,1]".
ESTIMATE = re.compile(r"([-+.\de]+) (±[-+.\de]+\*?|\[[-+.,\de]+\]\*?)")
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
        0.5: "0123456789/*acegz",
        0.56: "bdhknopquvxy",
        0.8: "±",
        0.84: "#%m",
        1.05: "@MW",
        1.35: "…",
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


def _wrapped(words: str, room: float, longest_word: float) -> list[str]:
    """The text as lines that fit the room.

    It breaks after spaces and punctuation, and within a word only if that passes `longest_word`.
    """
    if _width(words) <= room:
        return [words]
    lines = [""]
    for word in CELL_BREAK.split(words):
        pieces = [word] if _width(word.rstrip()) <= max(room, longest_word) else list(word)
        for piece in pieces:
            if lines[-1] and _width(lines[-1] + piece.rstrip()) > room:
                lines.append("")
            lines[-1] += piece
    lines = [line.strip() for line in lines]
    return lines if len(lines) <= MOST_LINES else [*lines[: MOST_LINES - 1], "…"]


@dataclass(frozen=True)
class WrappedCell:
    """A cell's text broken into lines, and its mark. A mean's spread is kept apart, unmarked."""

    lines: list[str]
    mark: str = ""
    spread: str = ""
    stacked: bool = False  # the spread is under the mean, and not beside it

    @property
    def width(self) -> float:
        marked = max(map(_width, self.lines)) * (BOLD if self.mark == "best" else 1)
        if self.stacked:
            return max(marked, _width(self.spread))
        return marked + (THIN_SPACE + _width(self.spread) if self.spread else 0)

    @property
    def height(self) -> float:
        return LINE * (2 if self.stacked else len(self.lines))

    def source(self, side: str) -> str:
        """The cell's LaTeX. `side` aligns several lines by their top ("t") or bottom ("b")."""
        marked = [MARKS.get(self.mark, "%s") % escaped(line) for line in self.lines]
        if self.stacked:
            marked.append(escaped(self.spread))
        elif self.spread:
            marked[-1] += rf"\,{escaped(self.spread)}"
        if len(marked) == 1:
            return marked[0]
        stack = r"\\".join(marked)
        align = "r" if self.stacked else "l"
        return rf"\begin{{tabular}}[{side}]{{@{{}}{align}@{{}}}}{stack}\end{{tabular}}"


WrappedColumn = list[WrappedCell]  # its heading first
Column = tuple[str, list[tuple[str, str]]]  # its heading, and each cell's text and mark


@dataclass(frozen=True)
class Layout:
    """A way to set a table's cells."""

    room: float  # for a line of a cell
    longest_word: float  # that is never broken
    stacked: bool = False  # spreads go under their means

    def cell(self, words: str, mark: str) -> WrappedCell:
        estimate = ESTIMATE.fullmatch(words)
        if estimate:
            return WrappedCell([estimate[1]], mark, estimate[2], self.stacked)
        return WrappedCell(_wrapped(words, self.room, self.longest_word), mark)

    def column(self, heading: str, cells: list[tuple[str, str]]) -> WrappedColumn:
        """Wrap the cells, and the heading so that it does not widen them."""
        body = [self.cell(words, mark) for words, mark in cells]
        words = CELL_BREAK.split(heading)
        needed = max([cell.width for cell in body] + [_width(word.rstrip()) for word in words])
        return [WrappedCell(_wrapped(heading, min(self.room, needed), self.longest_word)), *body]


def _laid_out(columns: list[Column], width: float) -> list[WrappedColumn]:
    """The columns in the plainest layout that makes one tabular, or else in one to be split."""
    longest_word = min(LONGEST_WORD, width / 3)
    rooms = [width, *(room for room in WRAPS if room < width)]
    for stacked in (False, True):
        for room in rooms:
            layout = Layout(room, longest_word, stacked)
            wrapped = [layout.column(*column) for column in columns]
            too_tall = stacked and sum(map(_height, zip(*wrapped))) > PAGE_HEIGHT
            if _span(wrapped) <= width and not too_tall:
                return wrapped
    return [Layout(longest_word, longest_word).column(*column) for column in columns]


def _span(columns: Sequence[WrappedColumn]) -> float:
    """The width of these columns side by side, with no padding at the two ends."""
    gaps = 2 * PADDING * (len(columns) - 1)
    return gaps + sum(max(cell.width for cell in column) for column in columns)


def _blocks(columns: list[WrappedColumn], keys: int, width: float) -> Iterator[list[WrappedColumn]]:
    """Split the columns into blocks that fit across a page. Each repeats the first `keys`."""
    block = columns[: keys + 1]
    for column in columns[keys + 1 :]:
        if _span([*block, column]) > width:
            yield block
            block = columns[:keys]
        block = [*block, column]
    yield block


def _height(row: Sequence[WrappedCell]) -> float:
    return max(cell.height for cell in row)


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
    opening = r"\noindent\begin{tabular}{@{}" + "l" * len(head) + "@{}}"
    headings = " & ".join(cell.source("b") for cell in head) + r" \\"
    closing = r"\bottomrule", r"\end{tabular}"
    return "\n".join([opening, r"\toprule", headings, r"\midrule", *lines, *closing])


def table(
    caption: str,
    headings: Sequence[str],
    rows: Sequence[Sequence[tuple[str, str]]],
    keys: int,
    rule: int | None,
    width: float,
) -> str:
    """The source of a table, wrapped and then split until each part fits a page.

    A cell is its text and its mark. `keys` and `rule` are as in `Table`.
    """
    plain_rows = [[(plain(words), mark) for words, mark in row] for row in rows]
    bodies = [[row[k] for row in plain_rows] for k in range(len(headings))]
    columns = _laid_out(list(zip(map(plain, headings), bodies)), width)
    # The keys are repeated only as far as they leave room for any other column.
    while keys and any(_span([*columns[:keys], other]) > width for other in columns[keys:]):
        keys -= 1
    parts = [part for block in _blocks(columns, keys, width) for part in _tabulars(block, rule)]

    comments = f"% {plain(caption)}\n% Needs \\usepackage{{booktabs}}\n"
    if len(parts) > 1:
        comments += "% These parts may pass a page; input them outside a float\n"
        comments += "% For fewer, see --methods, --drop-columns and --table-width\n"
    size = rf"\fontsize{{8}}{{{LINE}}}\selectfont\setlength{{\tabcolsep}}{{{PADDING}pt}}"
    joined = "\n\\par\\medskip\n".join(parts)
    return f"{comments}{{{size}%\n{joined}}}\n"
