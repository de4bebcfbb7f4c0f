"""Measured slopes beside those of the claimed bounds."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mklbench import Table, error_curve, rate_of
from mklbench_papers.checks import SEEDS

# Open markers stay visible where curves coincide.
STYLES = (("#0072B2", "s"), ("#D55E00", "x"), ("#009E73", "o"), ("#CC79A7", "+"))
AXES = {"n_train": "training rows", "n_kernels": "kernels", "sparsity": "true kernels"}
BANDS = "Means over both seeds, with 95% bands. Each bound starts at its curve."


class Slopes:
    """Collects curves of excess risk, drawing each as it comes."""

    def __init__(self) -> None:
        self.rows: list[dict[str, object]] = []

    def add(self, axes: Axes, title: str, points: pd.DataFrame, x: str = "n_train") -> None:
        """Draw a panel of points from `checks.curves`, and keep the slope of each curve.

        The panel has each method under each rule for lam, averaged over the seeds.
        """
        drew_bound = False
        for (method, method_points), (colour, marker) in zip(
            points.groupby("penalty", sort=False), STYLES
        ):
            line = {"color": colour, "marker": marker, "fillstyle": "none"}
            for rule, runs in method_points.groupby("lam_rule", sort=False):
                look = {"label": f"{method} ({rule})", "ls": "--" if rule == "holdout" else "-"}
                seeds = runs[runs["run"].isin(SEEDS)]
                drew_bound |= error_curve(axes, seeds, x, "excess_risk", **line, **look)
                for run, curve in runs.groupby("run", sort=False):
                    rate = rate_of(curve, x)
                    if rate:
                        self.rows.append({"design": title, "run": run, **rate._asdict()})
        if drew_bound:
            axes.plot([], [], ":", color="#555555", label="claimed bound")
        axes.set(xlabel=AXES[x], ylabel="excess risk")
        axes.set_title(title, fontsize=10)
        axes.legend(frameon=False, fontsize=7)

    @property
    def frame(self) -> pd.DataFrame:
        """A row for each curve so far: its design, its run, and the fields of its `Rate`."""
        return pd.DataFrame(self.rows)

    def tables(self, caption: str) -> list[Table]:
        """The tables of slopes and of levels, with a column for each run."""
        frame = self.frame.rename(columns={"penalty": "method", "lam_rule": "lam"})
        keys = ["design", "method", "lam"]

        def by_run(words: pd.Series) -> pd.DataFrame:
            cells = frame.assign(words=words)
            return cells.pivot_table(
                "words", index=keys, columns="run", aggfunc="first", fill_value="", sort=False
            )

        def estimates(name: str, decimals: int) -> pd.Series:
            """Write each estimate as "value ± half-width", or alone if it has no interval."""
            number = f"{{:.{decimals}f}}".format
            half = (frame[f"{name}_high"] - frame[name]).map(number)
            return frame[name].map(number) + (" ± " + half).replace(" ± nan", "")

        slopes = by_run(estimates("slope", 2) + ", " + frame["verdict"])
        slopes.insert(0, "bound", frame.groupby(keys)["theory"].first().map("{:.2f}".format))
        levels = by_run(estimates("level", 4))
        return [
            Table("slopes", f"{caption}. Slopes, with 95% intervals", slopes.reset_index()),
            Table("levels", "The excess risk at the curve's last point", levels.reset_index()),
        ]


def span(values: pd.Series) -> str:
    """Write the range as "0.10 to 0.25", or as one number if both ends round to the same."""
    return " to ".join(dict.fromkeys(f"{value:.2f}" for value in (np.min(values), np.max(values))))


def tally(frame: pd.DataFrame) -> str:
    """The verdicts on these slopes, counted."""
    return ", ".join(f"{count} {word}" for word, count in frame["verdict"].value_counts().items())


def against(frame: pd.DataFrame) -> str:
    """The range of these slopes beside that of the bounds', with their verdicts."""
    return f"{span(frame['slope'])}, where the bound has {span(frame['theory'])} ({tally(frame)})"


def by_check(frame: pd.DataFrame) -> str:
    """A line for each rule for lam under both seeds, and one for each change of the constant."""
    rules = {"schedule": "On schedule, under both seeds", "holdout": "Tuned, under both seeds"}
    seeds = frame["run"].isin(SEEDS)
    heads = frame["lam_rule"].map(rules).where(seeds, "On schedule, " + frame["run"])
    return "\n".join(
        f"- {head}: {against(rows)}." for head, rows in frame.groupby(heads, sort=False)
    )
