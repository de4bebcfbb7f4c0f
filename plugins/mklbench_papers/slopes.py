"""Slopes and ratios of errors, from the points of `bench.under_each_seed`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from mklbench import Table, error_curve, plain_log_axis, rate_of
from mklbench_papers.claims import NOT_HOLDING, Claim, Estimate, jackknife, slope_claim

RISK = "excess_risk"
ROWS = "n_train"
COLOURS = ("#009E73", "#0072B2", "#D55E00", "#CC79A7")
MARKERS = "os^D"
AXES = {
    ROWS: "training rows n",
    "n_kernels": "kernels M",
    "sparsity": "true kernels s",
    "truth_norm": "norm of each true component",
}
LINES = (
    "Means over both seeds with 95% bands, and their fitted slopes. A dotted line has the claimed "
    "slope, and starts at its curve."
)


def where(points: pd.DataFrame, **values: object) -> pd.DataFrame:
    """The points that have these values in these columns."""
    for column, value in values.items():
        points = points[points[column] == value]
    return points


def by_seed(measure: Callable[[pd.DataFrame], Estimate], points: pd.DataFrame) -> list[Estimate]:
    """A measurement on the points of each seed."""
    return [measure(of_seed) for _, of_seed in points.groupby("seed")]


def pooled(points: pd.DataFrame) -> pd.DataFrame:
    """The points with their repeats numbered through all seeds."""
    return points.assign(repeat=points.groupby(["seed", "repeat"]).ngroup())


def slope(curve: pd.DataFrame, axis: str = ROWS, metric: str = RISK) -> Estimate:
    """The log-log slope of one curve's mean error."""
    rate = rate_of(curve, axis, metric)
    if rate is None:
        return Estimate(np.nan, np.nan, np.nan)
    return Estimate(rate.slope, rate.slope_low, rate.slope_high)


def slopes(curve: pd.DataFrame, axis: str = ROWS, metric: str = RISK) -> list[Estimate]:
    """That slope under each seed."""
    return by_seed(lambda points: slope(points, axis, metric), curve)


def exponent(curve: pd.DataFrame) -> float:
    """The power of n that is claimed for a curve."""
    return float(curve["exponent"].mean())


def worst_slopes(curves: pd.DataFrame, axis: str = ROWS, metric: str = RISK) -> list[Estimate]:
    """Under each seed, the slope of the method whose interval reaches highest."""
    by_method = [slopes(curve, axis, metric) for _, curve in curves.groupby("penalty")]
    return [max(each, key=lambda estimate: estimate.high) for each in zip(*by_method)]


def rate_claim(
    statement: str, setting: str, curves: pd.DataFrame, obstacle: str, metric: str = RISK
) -> Claim:
    """The claim that each method's error falls with n as its theorem says."""

    def on(points: pd.DataFrame) -> Claim:
        measured = worst_slopes(points, metric=metric)
        return slope_claim(statement, setting, exponent(curves), measured, obstacle)

    whole = on(curves)
    last_decade = on(curves[curves[ROWS] >= curves[ROWS].max() / 10])
    if whole.verdict == NOT_HOLDING and last_decade.verdict != NOT_HOLDING:
        return replace(whole, obstacle="slower overall, but not shown so over the last decade")
    return whole


def log_slope(values: pd.Series) -> float:
    """The least-squares slope of the values against their index, on log-log axes."""
    return float(np.polyfit(np.log(values.index.to_numpy(float)), np.log(values), 1)[0])


def slope_gap(points: pd.DataFrame, first: str, second: str, axis: str = ROWS) -> Estimate:
    """The first method's slope less the second's, on the same draws."""
    errors = points.pivot(index="repeat", columns=["penalty", axis], values=RISK).dropna()
    return jackknife(lambda means: log_slope(means[first]) - log_slope(means[second]), errors)


def ratio(points: pd.DataFrame, first: str, second: str) -> Estimate:
    """The first method's mean error over the second's, at the largest n, on the same draws."""
    last = points[points[ROWS] == points[ROWS].max()]
    errors = last.pivot(index="repeat", columns="penalty", values=RISK).dropna()
    return jackknife(lambda means: means[first] / means[second], errors)


def draw(
    axes: Axes,
    title: str,
    curves: dict[str, pd.DataFrame],
    axis: str = ROWS,
    claimed: Sequence[float] = (),
) -> None:
    """Draw named curves with their fitted slopes, and the claimed slopes of the first few."""
    for position, (name, points) in enumerate(curves.items()):
        curve = pooled(points).assign(bound=np.nan, exponent=np.nan)  # the claim is drawn below
        colour = COLOURS[position]
        line = {"color": colour, "marker": MARKERS[position], "markersize": 4, "fillstyle": "none"}
        label = f"{name}: {slope(curve, axis).value:.2f}"
        if position < len(claimed):
            label += f" (claimed {claimed[position]:.2f})"
            means = curve.groupby(axis)[RISK].mean()
            x = means.index.to_numpy(float)
            axes.plot(x, means.iloc[0] * (x / x[0]) ** claimed[position], ":", color=colour)
        error_curve(axes, curve, axis, RISK, label=label, **line)
    # The legend gets room of its own, above the curves.
    low, high = axes.get_ylim()
    axes.set_ylim(low, high * (high / low) ** (0.11 * len(curves)))
    plain_log_axis(axes.yaxis)
    if axis == ROWS:  # labels between the decades would touch
        axes.xaxis.set_major_locator(LogLocator())
    axes.set(xlabel=AXES[axis], ylabel="excess risk")
    axes.set_title(title, fontsize=9)
    axes.legend(frameon=False, fontsize=8, loc="upper left", borderaxespad=0, handlelength=1.4)


def runs(caption: str, parts: Iterable[tuple[pd.DataFrame, str]]) -> Table:
    """A row for each curve and seed, from pairs of points and the axis that they run along."""
    rows = []
    for points, axis in parts:
        for (curve, method, seed), run in points.groupby(["curve", "penalty", "seed"], sort=False):
            means = run.groupby(axis)[RISK].mean()
            rows.append(
                {
                    "curve": curve,
                    "method": method,
                    "along": f"{AXES[axis]}, {means.index[0]:g} to {means.index[-1]:g}",
                    "seed": str(seed),
                    "repeats": str(run["repeat"].nunique()),
                    "constants": _constants(run.iloc[0]),
                    "first error": f"{means.iloc[0]:#.3g}",
                    "last error": f"{means.iloc[-1]:#.3g}",
                    "slope": str(slope(run, axis)),
                }
            )
    cells = pd.DataFrame(rows)
    order = cells.groupby(["curve", "method", "along"], sort=False).ngroup()
    return Table("runs", caption, cells.iloc[np.argsort(order, kind="stable")])


def _constants(point: pd.Series) -> str:
    """The constants of a point's schedule, or "tuned"."""
    if pd.isna(point["constant"]):
        return "tuned"
    others = point["other_constants"] if pd.notna(point["other_constants"]) else ""
    return f"lam={point['constant']:g} {others}".strip()
