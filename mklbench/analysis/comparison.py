"""Means, intervals and standings of the methods on each dataset."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mklbench.analysis import statistics
from mklbench.analysis.results import Results, converged

SMALLER_IS_BETTER = ("rmse", "mse", "n_selected")
SETTINGS = ("repeat", "lam", "rank", "n_train", "n_test", "n_kernels", "lam_at_edge")


@dataclass(frozen=True, eq=False)
class Comparison:
    """The methods on one dataset."""

    results: Results
    dataset: str

    @cached_property
    def rows(self) -> pd.DataFrame:
        rows = self.results.comparison
        return converged(rows[rows["dataset"] == self.dataset])

    @property
    def resampling(self) -> str:
        return str(self.results.datasets[self.dataset]["resampling"])

    @property
    def headline(self) -> str:
        """The score that methods are ranked by."""
        if self.results.datasets[self.dataset]["task"] == "classification":
            return "accuracy"
        return "mse" if self.resampling in ("loo", "fixed") else "rmse"

    @cached_property
    def metrics(self) -> list[str]:
        numbers = self.rows.select_dtypes("number").dropna(axis=1, how="all")
        return [name for name in numbers.columns if name not in SETTINGS]

    @cached_property
    def methods(self) -> list[str]:
        present = set(self.rows["penalty"])
        return [label for label in self.results.methods if label in present]

    def scores(self, metric: str) -> pd.DataFrame:
        """Paired observations, with a column for each method."""
        if self.resampling == "fixed" and metric == self.headline:
            details = {label: self.results.details[self.dataset, label] for label in self.methods}
            return pd.DataFrame(
                {label: np.mean(d.test_rows, axis=0) for label, d in details.items()}
            )
        scores = self.rows.pivot(index="repeat", columns="penalty", values=metric)
        scores = scores[self.methods].dropna(axis=1, how="all")
        # Repeats on one fixed test set say nothing of how another test set would score.
        return scores.mean().to_frame().T if self.resampling == "fixed" else scores

    @property
    def overlap(self) -> float:
        if self.resampling in ("draws", "fixed"):
            return 0.0
        return float((self.rows["n_test"] / self.rows["n_train"]).mean())

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Indexed by metric and method: the mean, and the half-width of its 95% interval."""
        found = {
            (metric, label): (
                values.mean(),
                statistics.half_width(values.dropna().to_numpy(), self.overlap),
            )
            for metric in self.metrics
            for label, values in self.scores(metric).items()
        }
        index = pd.MultiIndex.from_tuples(found, names=["metric", "penalty"])
        return pd.DataFrame(list(found.values()), index, ["mean", "half_width"])

    def pairs(self, metric: str) -> pd.DataFrame:
        return statistics.pairwise(self.scores(metric), self.overlap)

    def merits(self, metric: str) -> pd.Series:
        """Means, signed so that more is better."""
        return self.summary["mean"][metric] * (-1 if metric in SMALLER_IS_BETTER else 1)

    def standing(self, metric: str) -> statistics.Standing | None:
        """Among the penalties."""
        if metric not in self.metrics:
            return None
        merits = self.merits(metric)
        penalties = [
            label for label in merits.index if self.results.methods[label]["role"] == "penalty"
        ]
        return (
            statistics.standing(merits[penalties], self.pairs(metric))
            if len(penalties) > 1
            else None
        )

    def kernels(self) -> pd.DataFrame:
        """For each method and kernel: how often it is selected, and its mean norm |f_m|_n."""
        rows = [
            (
                label,
                name,
                details.selected[name] / details.count,
                details.norms[name] / details.count,
            )
            for label in self.methods
            for details in [self.results.details[self.dataset, label]]
            for name in details.selected
        ]
        return pd.DataFrame(rows, columns=["penalty", "kernel", "selected", "norm"])

    def kernels_by_class(self) -> pd.DataFrame:
        rows = [
            (label, class_name, name, total / details.count)
            for label in self.methods
            for details in [self.results.details[self.dataset, label]]
            for (class_name, name), total in details.by_class.items()
        ]
        return pd.DataFrame(rows, columns=["penalty", "class", "kernel", "norm"])

    def views(self) -> pd.DataFrame:
        """For each method and view: the same, and what a refit without the view loses."""
        rows = [
            {"penalty": label, **found}
            for label in self.methods
            for found in self.results.details[self.dataset, label].views
        ]
        columns = ["penalty", "view", "selected", "norm", "score_lost", "loss_added"]
        table = pd.DataFrame(rows, columns=columns).groupby(["penalty", "view"], sort=False)

        def width(values: pd.Series) -> float:
            return statistics.half_width(values.dropna().to_numpy(), self.overlap)

        widths = table["score_lost"].agg(width) if self.resampling != "fixed" else np.nan
        return table.mean().assign(score_lost_half_width=widths).reset_index()


def comparisons(results: Results) -> list[Comparison]:
    each = (Comparison(results, dataset) for dataset in results.datasets)
    return [comparison for comparison in each if len(comparison.rows)]


def ranking(each: list[Comparison]) -> statistics.Ranking | None:
    return statistics.rank_across(pd.DataFrame([c.merits(c.headline) for c in each]))
