"""The look that all figures and the dashboard share."""

import io
import math
import re
import warnings
import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from numpy.typing import ArrayLike, NDArray

from mklbench.core.arrays import Array
from mklbench.output.text import plot_label
from mklbench.records.manifest import MethodInfo

# Paul Tol's colour-blind safe tones, for methods that bring no colour of their own.
SPARE = ("#EE3377", "#004488", "#009988", "#CC3311", "#997700", "#33BBEE", "#994455", "#BBCC33")
DARKEST = (
    0.13  # the least luminance of a line, for a contrast of 3 to 1 on the dashboard's dark page
)
HEX_COLOUR = re.compile(r"#[0-9A-Fa-f]{6}")
COLUMN = 4.0  # inches: 8 pt text stays legible in a paper's column, and on a phone
TEXT = 8  # points; none is smaller
FENCE = 6  # typical deviations from the median, beyond which a value is an outlier
AXIS_MARGIN = 0.07  # at each end of an axis, as a share of the range of its values
MARKERS = "osD^vPX*<>ph"
# Penalties take turns at these, baselines are dashed, and dots are for what theory claims.
DASHES = ("-", (0, (7, 1.5)), (0, (6, 1.2, 1, 1.2)), (0, (5, 1, 1, 1, 1, 1)), (0, (7, 1, 3, 1)))
BASELINE_DASHES = (0, (2.5, 2.5))


def _luminance(rgb: Array) -> float:
    """The relative luminance of a colour, as WCAG defines it."""
    linear = ((rgb + 0.055) / 1.055) ** 2.4
    return float(linear @ (0.2126, 0.7152, 0.0722))


@cache
def _lightened(colour: str) -> str:
    """The colour, mixed with white until its luminance is at least DARKEST."""
    for white in np.linspace(0, 0.5, 26):
        rgb = white + (1 - white) * np.array(to_rgb(colour))
        if _luminance(rgb) >= DARKEST:
            break
    return to_hex(tuple(rgb)).upper()


def colours(methods: dict[str, MethodInfo]) -> dict[str, str]:
    """Each method's own colour, lightened if it would vanish on a dark page.

    A method that has no colour, or whose colour is taken, gets a spare. A hash of its name decides
    which spare is tried first, so that it tends to keep its colour from study to study.
    """
    chosen: dict[str, str] = {}
    for label, method in methods.items():
        first = zlib.crc32(method.name.encode()) % len(SPARE)
        preferred = [method.colour] if HEX_COLOUR.fullmatch(method.colour) else []
        spares = SPARE[first:] + SPARE[:first]
        options = [_lightened(colour) for colour in (*preferred, *spares)]
        free = [colour for colour in options if colour not in chosen.values()]
        chosen[label] = (free or options)[0]
    return chosen


def line_styles(methods: dict[str, MethodInfo]) -> dict[str, dict[str, Any]]:
    """Each method's keywords for `plot`. Markers and dashes tell them apart without colour too."""
    styles = {}
    for position, (label, colour) in enumerate(colours(methods).items()):
        # When the markers run out they are used again, hollow on every other lap.
        lap, marker = divmod(position, len(MARKERS))
        is_baseline = methods[label].role == "baseline"
        styles[label] = {
            "color": colour,
            "marker": MARKERS[marker],
            "markersize": 4.5,
            "fillstyle": "none" if lap % 2 else "full",
            "linewidth": 1.2,
            "linestyle": BASELINE_DASHES if is_baseline else DASHES[position % len(DASHES)],
        }
    return styles


def panels(
    count: int, columns: int = 3, height: float = 2.8, width: float | None = None, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """Make a figure with a grid of panels, in the look of mklbench's reports.

    Parameters
    ----------
    count : int
        The number of panels.
    columns : int, default 3
        The most panels in a row.
    height : float, default 2.8
        The height of a row, in inches.
    width : float, optional
        The width of the figure, in inches. By default it grows with the columns.
    **shared
        Passed to `Figure.subplots`, such as `sharey=True`.

    Returns
    -------
    figure : Figure
    axes : list of Axes
        The panels, row by row.
    """
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    width = width or min(9.5, 3 + 3.2 * columns)
    figure = Figure(figsize=(width, height * rows + 0.5), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in grid[count:]:
        spare.remove()
    for axes in grid[:count]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=TEXT)
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set_fontsize(TEXT + 1)
    return figure, grid[:count]


def plain_log_axis(axis: Any) -> None:
    """Label a log axis with ordinary numbers, and with enough of them when its range is short.

    Parameters
    ----------
    axis : matplotlib.axis.Axis
        Such as `axes.xaxis`, once its limits are set.
    """
    low, high = sorted(axis.get_view_interval())
    if high > 100 * low:
        locator = LogLocator(subs=(1,))
    elif high > 4 * low:
        locator = LogLocator(subs=(1, 2, 5))
    else:
        locator = LogLocator(subs="all")
    axis.set_major_locator(locator)
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())


def far_behind(merits: ArrayLike, spread: float = 0.0) -> NDArray[np.bool_]:
    """Mark the values that are so low that an axis which held them would flatten the rest.

    They lie over FENCE typical deviations below the median. The typical deviation is the median
    one, or `spread` if that is larger. If it is 0, none is marked.
    """
    series = pd.Series(merits, dtype=float)
    shortfalls = series.median() - series
    typical = np.fmax(shortfalls.abs().median(), spread)
    return np.asarray(shortfalls > (FENCE * typical or np.inf))


def off_scale(labels: Collection[str]) -> str:
    """The end of a caption, which names the methods that are off the scale if there are any."""
    return f" Off the scale: {', '.join(labels)}." if len(labels) else ""


def limit(set_limits: Callable[[float, float], object], values: ArrayLike) -> None:
    """Make an axis span these values and no more, with a margin."""
    series = pd.Series(np.ravel(values), dtype=float)
    margin = AXIS_MARGIN * (series.max() - series.min())
    if margin > 0:
        set_limits(series.min() - margin, series.max() + margin)


def heat_map(axes: Axes, values: Array, tones: str | Colormap = "Blues", top: float = 1) -> Any:
    """Draw values from 0 to `top` as shades, with the first row uppermost. NaN is left blank."""
    mesh = axes.pcolormesh(values, cmap=tones, vmin=0, vmax=top, edgecolors="white", linewidth=0.5)
    axes.set_ylim(len(values), 0)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return mesh


def write_cells(
    axes: Axes, values: Array, spelt: Callable[[float], str], on_dark: NDArray[np.bool_]
) -> None:
    """Write each value in its cell of a heat map, in white where the cell is dark."""
    for row, column in np.argwhere(~np.isnan(values)):
        axes.text(
            column + 0.5,
            row + 0.55,
            spelt(values[row, column]),
            ha="center",
            va="center",
            color="white" if on_dark[row, column] else "black",
            fontsize=TEXT,
            in_layout=False,
        )


def slanted_names(axes: Axes, names: Sequence[str], angle: float) -> None:
    """Write these names under the columns of a heat map."""
    middles = np.arange(len(names)) + 0.5
    axes.set_xticks(middles, names, rotation=angle, ha="right", va="center", rotation_mode="anchor")


def legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    """Add a legend of these lines under the panels, in as many columns as fit."""
    handles = [Line2D([], [], **style) for style in styles.values()]
    labels = [plot_label(label) for label in styles]
    # In inches: a column has a handle and the longest label, and each further row needs room.
    column_width = 0.5 + 0.062 * max(map(len, labels), default=0)
    columns = max(1, min(len(labels), int(figure.get_figwidth() / column_width)))
    further_rows = (len(labels) - 1) // columns
    figure.set_figheight(figure.get_figheight() + 0.16 * further_rows)
    figure.legend(
        handles,
        labels,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        handlelength=2.8,
        handletextpad=0.4,
        columnspacing=0.8,
        labelspacing=0.3,
        fontsize=TEXT,
    )


@dataclass(frozen=True, eq=False)
class Picture:
    """A figure for a report, with its caption.

    Parameters
    ----------
    name : str
        The stem of its files.
    caption : str
        One or more whole sentences.
    figure : matplotlib.figure.Figure
        Such as one from `panels`.
    """

    name: str
    caption: str
    figure: Figure

    def render(self, kind: str = "svg") -> bytes:
        """Draw the figure as a file, with the same bytes each time.

        Parameters
        ----------
        kind : str, default "svg"
            A format of Matplotlib's. In SVG, text stays text, and a PDF has no Type 3 font.

        Returns
        -------
        bytes
            The content of the file.
        """
        buffer = io.BytesIO()
        metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
        settings = {"svg.fonttype": "none", "svg.hashsalt": "mklbench", "pdf.fonttype": 42}
        with matplotlib.rc_context(cast(Any, settings)), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser has more fonts
            self._lay_out()
            self.figure.savefig(buffer, format=kind, metadata=metadata, dpi=110)
        return buffer.getvalue()

    def _lay_out(self) -> None:
        """Fix the figure's layout once. Otherwise savefig draws it twice for each format."""
        engine = self.figure.get_layout_engine()
        if engine is None:
            return
        for axes in self.figure.axes:
            for axis in (axes.xaxis, axes.yaxis):
                if not axis.get_label_text():  # pin an empty label, to skip placing it
                    axis.set_label_coords(0.5, 0.5)
        engine.execute(self.figure)
        self.figure.set_layout_engine(None)
