"""A table with its text forms, and how a mean with its interval is written in a cell."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mklbench.core.arrays import Array
from mklbench.output import text
from mklbench.output.report import latex

MARKED = "The best is bold, and those that are not shown to be behind are underlined."
MARKDOWN_MARKS = {"best": "**{}**", "tied": "<ins>{}</ins>"}
PLAIN_DECIMALS = range(-3, 8)  # numbers that need more or fewer are written with an exponent


@dataclass(frozen=True, eq=False)
class Table:
    """A table for a report, which can write itself as Markdown, LaTeX and CSV.

    Parameters
    ----------
    name : str
        The stem of its files.
    caption : str
        A sentence without its full stop.
    cells : DataFrame
        The text that is shown. The index is not.
    numbers : DataFrame, optional
        What the CSV holds in place of `cells`, at full precision.
    rule : int, optional
        The row above which a line sets the baselines apart.
    keys : int, default 1
        The leading columns that name a row, which each part of a split table repeats.
    marks : DataFrame, optional
        "best" for a bold cell and "tied" for an underlined one, by the index and the columns of
        `cells`.
    shades : DataFrame, optional
        Numbers from 0 to 1, likewise, which make a heat map of the table on a page.
    """

    name: str
    caption: str
    cells: pd.DataFrame
    numbers: pd.DataFrame | None = None
    rule: int | None = None
    keys: int = 1
    marks: pd.DataFrame | None = None
    shades: pd.DataFrame | None = None

    def _by_cell(self, given: pd.DataFrame | None, blank: object) -> Array:
        """The marks or the shades in the shape of the cells, with `blank` where there is none."""
        if given is None:
            return np.full(self.cells.shape, blank)
        return np.asarray(given.reindex_like(self.cells).astype(object).fillna(blank))

    def rows(self) -> list[list[tuple[str, str, float]]]:
        """List the cells row by row.

        Returns
        -------
        list of list of tuple
            Each cell's text, mark and shade.
        """
        marks = self._by_cell(self.marks, "")
        shades = self._by_cell(self.shades, 0.0)
        return [
            list(zip(row_texts, row_marks, row_shades))
            for row_texts, row_marks, row_shades in zip(self.cells.to_numpy(), marks, shades)
        ]

    def markdown(self) -> str:
        """Write the table in Markdown.

        Returns
        -------
        str
            The headings and the marked cells, without the caption.
        """
        headings = [text.markdown(heading) for heading in self.cells.columns]
        lines = [_markdown_row(headings), "|---" * len(headings) + "|"]
        for row in self.rows():
            marked = [
                MARKDOWN_MARKS.get(mark, "{}").format(text.markdown(cell)) for cell, mark, _ in row
            ]
            lines.append(_markdown_row(marked))
        return "\n".join(lines) + "\n"

    def latex(self, width: float = latex.PAGE_WIDTH) -> str:
        """Write the table in LaTeX, split into parts if it would not fit a page.

        Parameters
        ----------
        width : float, default 340
            The room in points. The default suits the class article.

        Returns
        -------
        str
            Source that needs only booktabs, with the caption as a comment.
        """
        rows = [[(cell, mark) for cell, mark, _ in row] for row in self.rows()]
        headings = list(self.cells.columns)
        return latex.table(self.caption, headings, rows, self.keys, self.rule, width)

    def csv(self) -> str:
        """Write the table as CSV.

        Returns
        -------
        str
            Its `numbers` if it has them, and else its `cells`.
        """
        return text.to_csv(self.cells if self.numbers is None else self.numbers)


def _markdown_row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def estimate(
    mean: float,
    half_width: float = np.nan,
    size: float = 1.0,
    within: tuple[float, float] = (-np.inf, np.inf),
) -> str:
    """A mean and its interval as text, with three digits of numbers about as large as `size`.

    An interval that would pass the limits `within` is cut there, and shown by its ends. A mean of
    NaN gives "", and a half-width of NaN gives the mean alone.
    """
    if np.isnan(mean):
        return ""
    decimals = _decimals(size)
    # With z, what rounds to 0 has no sign.
    form = f"z.{max(decimals, 0)}f" if decimals in PLAIN_DECIMALS else "z.2e"
    if np.isnan(half_width):
        return f"{mean:{form}}"
    low, high = mean - half_width, mean + half_width
    if low < within[0] or high > within[1]:
        scale = 10.0 ** (decimals - 1)  # the ends are rounded outwards, to one digit fewer
        low, high = np.clip([np.floor(low * scale) / scale, np.ceil(high * scale) / scale], *within)
        return f"{mean:{form}} [{low:zg},{high:zg}]"
    return f"{mean:{form}} ±{half_width:{form}}"


def _decimals(size: float) -> int:
    """The decimals that show three digits of a number of this size. Negative from 1,000 on."""
    if size == 0 or 0.1 <= abs(size) <= 1:
        return 3
    return 2 - int(np.floor(np.log10(abs(size))))


def typical_size(means: pd.Series) -> float:
    """The median absolute mean, or the largest if that is 0, as the `size` for `estimate`.

    It is the median so that one huge error does not round the others away.
    """
    return float(means.abs().median() or means.abs().max())
