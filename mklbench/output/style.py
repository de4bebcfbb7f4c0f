"""The look that all figures and the dashboard share."""

import io
import re
import warnings
import zlib
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from mklbench.output.text import plot_label
from mklbench.records.manifest import MethodInfo

# Paul Tol's colour-blind safe tones, for methods that bring no colour of their own.
SPARE = ("#EE3377", "#004488", "#009988", "#CC3311", "#997700", "#33BBEE", "#994455", "#BBCC33")
DARKEST = 0.13  # a contrast of 3 to 1 on the dashboard's dark page
COLUMN = 4.0  # inches: 8 pt text stays legible in a paper's column, and on a phone
MARKERS = "osD^vPX*<>ph"
# Penalties take turns at these, baselines are dashed, and dots are for what theory claims.
DASHES = ("-", (0, (7, 1.5)), (0, (6, 1.2, 1, 1.2)), (0, (5, 1, 1, 1, 1, 1)), (0, (7, 1, 3, 1)))
BASELINE_DASHES = (0, (2.5, 2.5))


def _lightened(colour: str) -> str:
    """Mixed with white until its relative luminance (WCAG) is DARKEST."""
    for white in np.linspace(0, 0.5, 26):
        rgb = white + (1 - white) * np.array(to_rgb(colour))
        if ((rgb + 0.055) / 1.055) ** 2.4 @ (0.2126, 0.7152, 0.0722) >= DARKEST:
            break
    return to_hex(tuple(rgb)).upper()


def colours(methods: dict[str, MethodInfo]) -> dict[str, str]:
    """Each method's own colour, lightened if it would vanish on a dark page. One without, or a
    second of the same name, gets a spare.
    """
    chosen: dict[str, str] = {}
    for label, method in methods.items():
        first = zlib.crc32(method.name.encode()) % len(SPARE)
        own = [method.colour] if re.fullmatch(r"#[0-9A-Fa-f]{6}", method.colour) else []
        options = list(map(_lightened, [*own, *SPARE[first:], *SPARE[:first]]))
        chosen[label] = next((c for c in options if c not in chosen.values()), options[0])
    return chosen


def line_styles(methods: dict[str, MethodInfo]) -> dict[str, dict[str, Any]]:
    """Markers and dashes tell the methods apart without colour too. No two have both alike."""
    return {
        label: {
            "color": colour,
            "marker": MARKERS[position % len(MARKERS)],
            "markersize": 4.5,
            "fillstyle": "none" if position // len(MARKERS) % 2 else "full",
            "linewidth": 1.2,
            "linestyle": BASELINE_DASHES
            if methods[label].role == "baseline"
            else DASHES[position % len(DASHES)],
        }
        for position, (label, colour) in enumerate(colours(methods).items())
    }


def panels(
    count: int, columns: int = 3, height: float = 2.8, width: float | None = None, **shared: Any
) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure(
        figsize=(width or min(9.5, 3 + 3.2 * columns), height * rows + 0.5), layout="constrained"
    )
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in grid[count:]:
        spare.remove()
    for axes in grid[:count]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
    return figure, grid[:count]


def plain_log_axis(axis: Any) -> None:
    """Ticks as ordinary numbers, and enough of them when the range is short."""
    low, high = sorted(axis.get_view_interval())
    axis.set_major_locator(
        LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5) if high > 4 * low else "all")
    )
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    handles = [Line2D([], [], **style) for style in styles.values()]
    labels = [plot_label(label) for label in styles]
    figure.set_figheight(figure.get_figheight() + 0.2 * ((len(labels) - 1) // 5))
    figure.legend(
        handles,
        labels,
        loc="outside lower center",
        ncols=min(len(labels), 5),
        frameon=False,
        handlelength=3.5,
        fontsize=9,
    )


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    caption: str
    figure: Figure

    def render(self, kind: str = "svg") -> bytes:
        """The same bytes each time. In SVG, text stays text."""
        buffer, metadata = (
            io.BytesIO(),
            {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind),
        )
        with (
            matplotlib.rc_context(
                {"svg.fonttype": "none", "svg.hashsalt": "mklbench", "pdf.fonttype": 42}
            ),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings(
                "ignore", "Glyph .* missing"
            )  # the viewer's fonts draw the text
            self.figure.savefig(buffer, format=kind, metadata=metadata, dpi=110)
        return buffer.getvalue()
