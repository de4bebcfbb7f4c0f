"""The dashboard's page: for each dataset a sheet, whose rows run through a line of panels."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import jinja2
import numpy as np
from matplotlib.ticker import MaxNLocator

Shape = Literal["dot", "bar", "curve"]
Standing = Literal["best", "tied", "behind", ""]


@dataclass(frozen=True)
class Mark:
    value: float
    text: str
    low: float = np.nan
    high: float = np.nan
    standing: Standing = ""
    claim: float = np.nan  # a tick of its own, such as a theorem's slope
    curve: tuple[tuple[float, float], ...] = ()  # x on the panel's scale; y from 0 (low) to 1
    hint: str = ""  # under the pointer


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    subtitle: str
    shape: Shape
    marks: dict[tuple[str, int], Mark]  # by row and study
    log: bool = False
    reference: float = np.nan  # a line through all rows
    minor: bool = False  # it is narrower, and where room is short shows only its numbers

    def _scaled(self, values: object) -> np.ndarray:
        numbers = np.asarray(values, float)
        return np.log10(np.maximum(numbers, 1e-16)) if self.log else numbers

    @cached_property
    def _ends(self) -> tuple[float, float]:
        """A dot that is far from all others is left off the scale, lest it flatten them."""
        marks = list(self.marks.values())
        if self.shape == "curve":
            shown = self._scaled([x for mark in marks for x, _ in mark.curve] or [1])
        else:
            shown = self._scaled([(m.value, m.low, m.high, m.claim) for m in marks])
            if self.shape == "dot" and len(marks) > 4 and not self.log:
                low, middle, high = np.percentile(shown[:, 0], [25, 50, 75])
                usual = max(high - low, np.median(np.nan_to_num(shown[:, 2] - shown[:, 1])))
                shown = shown[np.abs(shown[:, 0] - middle) <= (4 * usual or np.inf)]
        shown = np.append(
            shown, [self._scaled(self.reference), 0 if self.shape == "bar" else np.nan]
        )
        low, high = shown[np.isfinite(shown)].min(), shown[np.isfinite(shown)].max()
        pad = 0.04 * (high - low) or 0.05 * abs(high) or 1
        return (0 if self.shape == "bar" else low - pad), high + pad

    def place(self, value: float) -> float:
        """In percent of the panel's width. It may lie outside."""
        low, high = self._ends
        return round(float(100 * (self._scaled(value) - low) / (high - low)), 1)

    @property
    def ticks(self) -> dict[str, float]:
        low, high = self._ends
        steps = MaxNLocator(3, steps=[1, 2, 5, 10], integer=self.log, min_n_ticks=2)
        values = [v for v in steps.tick_values(low, high) if low <= v <= high]
        if self.log:
            whole = [10.0**v for v in values if v == round(v)]
            ends = [
                float(f"{10**end:.2g}") for end in np.interp([0.037, 0.963], [0, 1], self._ends)
            ]
            values = whole if len(whole) > 1 else ends
        return {f"{round(v, 20) + 0.0:.4g}": self.place(v) for v in values}


@dataclass(frozen=True)
class Row:
    name: str
    colour: str
    apart: bool = False  # under the line
    warning: str = ""


@dataclass(frozen=True, eq=False)
class Sheet:
    title: str
    about: str
    rows: list[Row]
    panels: list[Panel]
    key: str  # how to read it
    sentences: list[str] = field(default_factory=list)
    studies: tuple[int, ...] = (0,)  # those that have a mark in each row
    dataset: str = ""


def page(
    studies: list[str], sheets: list[Sheet], links: dict[str, dict[str, str]], notes: list[str]
) -> str:
    """`links` has titles and addresses by dataset, and under "" those of every sheet."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("mklbench.output.dashboard", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.tests["known"] = lambda number: np.isfinite(number)
    return pages.get_template("page.html.jinja").render(
        studies=studies, sheets=sheets, links=links, notes=notes
    )
