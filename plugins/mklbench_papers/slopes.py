"""Measured slopes beside claimed ones."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mklbench import Results, Table, plain_log_axis, slope_interval, verdict
from mklbench_papers.tabulated import converged_rows

# Open markers stay visible where curves coincide.
STYLES = (("#0072B2", "s"), ("#D55E00", "x"), ("#009E73", "o"), ("#CC79A7", "+"))


class Slopes:
    """Collects curves of excess risk, drawing each as it comes."""

    def __init__(self) -> None:
        self.rows: list[tuple[str, str, float, float, float, float]] = []

    def add(
        self, axes: Axes, title: str, label: str, rows: pd.DataFrame, x: str, claim: float
    ) -> None:
        errors = rows.pivot(index="repeat", columns=x, values="excess_risk").dropna()
        sizes, means = errors.columns.to_numpy(float), errors.mean().to_numpy()
        colour, marker = STYLES[sum(row[0] == title for row in self.rows)]
        self.rows.append((title, label, *slope_interval(sizes, errors.to_numpy()), claim))
        axes.loglog(sizes, means, color=colour, marker=marker, fillstyle="none", label=label)
        axes.loglog(sizes, means[0] * (sizes / sizes[0]) ** claim, color=colour, linestyle=":")
        axes.set(xlabel="training rows" if x == "n_train" else "kernels", ylabel="excess risk")
        axes.set_title(title, fontsize=10)
        axes.legend(frameon=False, fontsize=8)
        plain_log_axis(axes.xaxis)
        plain_log_axis(axes.yaxis)

    def add_all(
        self, axes: Axes, title: str, results: Results, dataset: str, labels: dict[str, str]
    ) -> None:
        """Each method's curve in n, with its plugin's claim."""
        for method, label in labels.items():
            rows = converged_rows(results, [dataset], method)
            self.add(axes, title, label, rows, "n_train", rows["exponent"].mean())

    @property
    def frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(
            self.rows, columns=["design", "method", "slope", "low", "high", "claim"]
        )
        return frame.assign(verdict=[verdict(r.low, r.high, r.claim) for r in frame.itertuples()])

    def table(self, caption: str) -> Table:
        frame = self.frame
        cells = frame[["design", "method"]].assign(
            claimed=frame["claim"].map("{:.2f}".format),
            measured=frame["slope"].map("{:.2f}".format),
            **{"95% interval": [f"{r.low:.2f} to {r.high:.2f}" for r in frame.itertuples()]},
            verdict=frame["verdict"],
        )
        return Table("slopes", caption, cells)


def span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{value:.2f}" for value in (np.min(values), np.max(values))))


def tally(frame: pd.DataFrame) -> str:
    return ", ".join(f"{count} {word}" for word, count in frame["verdict"].value_counts().items())
