"""Measured slopes beside those of the claimed bounds."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mklbench import Results, Table, by_rule, error_curve, rate_of

# Open markers stay visible where curves coincide.
STYLES = (("#0072B2", "s"), ("#D55E00", "x"), ("#009E73", "o"), ("#CC79A7", "+"))
AXES = {"n_train": "training rows", "n_kernels": "kernels", "sparsity": "true kernels"}
BANDS = "Means with 95% bands. Each bound starts at its curve."


class Slopes:
    """Collects curves of excess risk, drawing each as it comes."""

    def __init__(self) -> None:
        self.rows: list[dict[str, object]] = []

    def add(
        self,
        axes: Axes,
        title: str,
        results: Results,
        datasets: list[str],
        labels: dict[str, str],
        x: str = "n_train",
    ) -> None:
        """A panel with each of these methods, under each rule for lam."""
        points, bounded = by_rule(results).query("dataset in @datasets"), False
        points = points.assign(sparsity=[len(results.datasets[d].truth) for d in points.dataset])
        for (method, label), (colour, marker) in zip(labels.items(), STYLES):
            line = {"color": colour, "marker": marker, "fillstyle": "none"}
            for rule, curve in points[points["penalty"] == method].groupby("lam_rule", sort=False):
                own = {"label": f"{label} ({rule})", "ls": "--" if rule == "holdout" else "-"}
                bounded |= error_curve(axes, curve, x, "excess_risk", **line, **own)
                if rate := rate_of(curve, x):
                    self.rows.append({"design": title, "method": label, **rate._asdict()})
        if bounded:
            axes.plot([], [], ":", color="#555555", label="claimed bound")
        axes.set(xlabel=AXES[x], ylabel="excess risk")
        axes.set_title(title, fontsize=10)
        axes.legend(frameon=False, fontsize=7)

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)

    def table(self, caption: str) -> Table:
        frame = self.frame
        intervals = [f"{r.slope_low:.2f} to {r.slope_high:.2f}" for r in frame.itertuples()]
        cells = frame[["design", "method"]].assign(
            lam=frame["lam_rule"],
            **{"last level": frame["level"].map("{:#.3g}".format)},
            slope=frame["slope"].map("{:.2f}".format),
            **{"95% interval": intervals},
            bound=frame["theory"].map("{:.2f}".format),
            verdict=frame["verdict"],
        )
        return Table("slopes", caption, cells)


def span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{value:.2f}" for value in (np.min(values), np.max(values))))


def tally(frame: pd.DataFrame) -> str:
    return ", ".join(f"{count} {word}" for word, count in frame["verdict"].value_counts().items())


def against(frame: pd.DataFrame) -> str:
    return f"{span(frame['slope'])}, where the bound has {span(frame['theory'])} ({tally(frame)})"
