"""The dashboard's page: a tab for each dataset, whose rows run through a line of panels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Literal
from urllib.parse import urlencode

import jinja2
import numpy as np
from matplotlib.ticker import MaxNLocator

from mklbench.analysis.findings import Answer
from mklbench.core.arrays import Array

Shape = Literal["dot", "bar", "curve"]
Emphasis = Literal["best", "tied", "behind", ""]  # a star, a filled dot, an open one, a square

LEAST_ON_LOG_SCALE = 1e-16
FEWEST_FOR_OUTLIERS = 5  # dots
FENCE = 4  # usual spreads from the median, beyond which a dot is left off the scale
PADDING = 0.04  # at each end of a scale, as a share of the range of its values
INNER_ENDS = (0.037, 0.963)  # where that range then lies, as shares of the scale


@dataclass(frozen=True)
class Mark:
    """What a panel shows of one method in one study."""

    value: float
    text: str
    low: float = np.nan
    high: float = np.nan
    emphasis: Emphasis = ""
    claim: float = np.nan  # a tick of its own, such as a theorem's slope
    curve: tuple[tuple[float, float], ...] = ()  # x on the panel's scale; y from 0 (low) to 1
    hint: str = ""  # under the pointer


Marks = dict[tuple[str, int], Mark]  # by the name of the row, and the number of the study


@dataclass(frozen=True, eq=False)
class Panel:
    """A column of a tab, with one quantity for all rows on one horizontal scale."""

    title: str
    subtitle: str
    shape: Shape
    marks: Marks
    log: bool = False
    reference: float = np.nan  # a line through all rows
    takes_in: tuple[float, ...] = ()  # values that are on the scale, whatever the marks
    minor: bool = False  # it is narrower, and where room is short shows only its numbers

    def _scaled(self, values: object) -> Array:
        """The values as they lie along the panel: their log10 on a log scale, else themselves."""
        numbers = np.asarray(values, float)
        return np.log10(np.maximum(numbers, LEAST_ON_LOG_SCALE)) if self.log else numbers

    def _covered(self) -> Array:
        """The marks' scaled values that the scale must take in."""
        marks = list(self.marks.values())
        if self.shape == "curve":
            return self._scaled([x for mark in marks for x, _ in mark.curve] or [1])
        values = self._scaled([(mark.value, mark.low, mark.high, mark.claim) for mark in marks])
        plain_dots = self.shape == "dot" and not self.log
        if plain_dots and len(marks) >= FEWEST_FOR_OUTLIERS:
            return _without_outliers(values)
        return values

    @cached_property
    def _ends(self) -> tuple[float, float]:
        """The ends of the scale, in scaled values. Bars start at 0."""
        values = np.append(self._covered(), self._scaled([self.reference, *self.takes_in]))
        if self.shape == "bar":
            values = np.append(values, 0)
        values = values[np.isfinite(values)]
        low, high = values.min(), values.max()
        # A single value has no range, and 0 has no size either.
        padding = PADDING * (high - low) or 0.05 * abs(high) or 1
        start = 0 if self.shape == "bar" else low - padding
        return start, high + padding

    def place(self, value: float) -> float:
        """Where a value lies, in percent of the panel's width. That may be outside it."""
        low, high = self._ends
        return round(float(100 * (self._scaled(value) - low) / (high - low)), 1)

    @property
    def ticks(self) -> dict[str, float]:
        """The place of each tick, by its text."""
        low, high = self._ends
        locator = MaxNLocator(3, steps=[1, 2, 5, 10], integer=self.log, min_n_ticks=2)
        values = [value for value in locator.tick_values(low, high) if low <= value <= high]
        if self.log:
            values = [10.0**value for value in values if value == round(value)]
            if len(values) < 2:  # too few powers of ten, so the ends of the range stand in
                ends = np.interp(INNER_ENDS, [0, 1], self._ends)
                values = [float(f"{10**end:.2g}") for end in ends]
        # Rounding turns a tick such as 1e-25 into 0, and adding 0.0 turns -0 into 0.
        return {f"{round(value, 20) + 0.0:.4g}": self.place(value) for value in values}


def _without_outliers(dots: Array) -> Array:
    """Rows of (value, low, high, ...), less those so far out that they would flatten the rest."""
    values, lows, highs = dots.T[:3]
    first_quartile, median, third_quartile = np.percentile(values, [25, 50, 75])
    usual_spread = max(third_quartile - first_quartile, np.median(np.nan_to_num(highs - lows)))
    reach = FENCE * usual_spread or np.inf  # with no spread, none is an outlier
    return np.asarray(dots[np.abs(values - median) <= reach])


@dataclass(frozen=True)
class RowHeader:
    """The method or block that a row of a tab is about."""

    name: str
    colour: str
    apart: bool = False  # under the line
    warning: str = ""


@dataclass(frozen=True, eq=False)
class Tab:
    """One screen of the dashboard, on one dataset."""

    title: str
    about: str
    rows: list[RowHeader]
    panels: list[Panel]
    key: str  # how to read it
    sentences: list[str] = field(default_factory=list)  # under the panels
    finding: list[str] = field(default_factory=list)  # above them; the first stands alone
    studies: tuple[int, ...] = (0,)  # those that have a mark in each row
    dataset: str = ""
    aliases: tuple[str, ...] = ()  # the names of its data in several studies

    @property
    def anchor(self) -> str:
        """What follows "#" in a link to these data on another page."""
        return urlencode({"data": self.aliases or self.dataset}, doseq=True)


def page(
    studies: list[str],
    tabs: list[Tab],
    links: dict[str, dict[str, str]],
    notes: list[str],
    overall: Sequence[Answer] = (),
) -> str:
    """The page's HTML.

    `links` maps each dataset to its links, as addresses by title. Those under "" are on all tabs.
    `overall` has the findings that belong to no tab.
    """
    return _template().render(studies=studies, tabs=tabs, links=links, notes=notes, overall=overall)


@cache
def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mklbench.output.dashboard", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["known"] = lambda number: np.isfinite(number)
    return templates.get_template("page.html.jinja")
