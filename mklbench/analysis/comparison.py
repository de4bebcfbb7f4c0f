"""Means, intervals and standings of the methods on each dataset."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from mklbench.analysis import across, statistics
from mklbench.analysis.contest import Contest, Pair, Rules, Standing
from mklbench.analysis.results import Results, Totals, converged, once
from mklbench.records.columns import Recovery, limits
from mklbench.records.details import ViewUse
from mklbench.records.manifest import DatasetInfo

# The default margins of equivalence. For a score that does not end at 1, the first is a share of
# the best mean.
MARGIN = 0.01
RECOVERY_MARGIN = 0.05


@dataclass(frozen=True, eq=False)
class Comparison:
    """The methods on one dataset."""

    results: Results
    dataset: str

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The rows of this dataset's converged units."""
        rows = self.results.comparison
        return converged(rows[rows["dataset"] == self.dataset])

    @property
    def info(self) -> DatasetInfo:
        return self.results.datasets[self.dataset]

    @cached_property
    def metrics(self) -> list[str]:
        """The quantities that any method has."""
        known = [name for name in self.results.quantities if name in self.rows]
        return [name for name in known if self.rows[name].notna().any()]

    @cached_property
    def judged_by(self) -> list[str]:
        """The scores that get a verdict, or the plainest if no method has any of those."""
        asked = [name for name in self.info.judged_by if name in self.metrics]
        return asked or [self.info.target_type.row_score]

    @property
    def headline(self) -> str:
        """The score that methods are ranked by."""
        return self.judged_by[0]

    @cached_property
    def methods(self) -> list[str]:
        """The labels of the methods with a converged unit, in the study's order."""
        present = set(self.rows["penalty"])
        return [label for label in self.results.methods if label in present]

    @cached_property
    def penalties(self) -> list[str]:
        return [label for label in self.methods if self.results.methods[label].role == "penalty"]

    @cached_property
    def totals(self) -> dict[str, Totals]:
        return {label: self.results.totals[self.dataset, label] for label in self.methods}

    def having(self, metric: str) -> list[str]:
        """The methods that have this metric in any repeat."""
        measured = self.rows[metric].notna().to_numpy()
        present = set(self.rows["penalty"].to_numpy()[measured])
        return [label for label in self.methods if label in present]

    @cached_property
    def _by_repeat(self) -> pd.DataFrame:
        names = [name for name in self.results.quantities if name in self.rows]
        return self.rows.pivot(index="repeat", columns="penalty", values=names).astype(float)

    @cached_property
    def scores(self) -> Callable[[str], pd.DataFrame]:
        """A metric's paired observations, with a column for each method that has it."""
        return cache(self._scores)

    def _scores(self, metric: str) -> pd.DataFrame:
        """A metric's table of observations by method. Mostly, each repeat is one observation."""
        # A fixed test set is cut into parts, and each is an observation, averaged over the repeats.
        by_part = {
            label: np.mean(totals.parts[metric], axis=0)
            for label, totals in self.totals.items()
            if metric in totals.parts
        }
        if by_part and not np.isnan([*by_part.values()]).any():
            return pd.DataFrame(by_part)
        scores = self._by_repeat[metric][self.having(metric)]
        if self.info.resampling == "fixed":
            # Repeats on one test set say nothing of how another would score, so they count as one.
            return scores.mean().to_frame().T
        return scores

    @property
    def overlap(self) -> float:
        """Test rows over training rows where the repeats resample one table, and else 0."""
        if self.info.resampling in ("draws", "fixed"):
            return 0.0
        return float((self.rows["n_test"] / self.rows["n_train"]).mean())

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The mean and the half-width of its 95% interval, indexed by metric and method."""
        estimates = {}
        overlap = self.overlap
        for metric in self.metrics:
            scores = self.scores(metric)
            for label, column in zip(scores, scores.to_numpy().T):
                values = column[~np.isnan(column)]
                estimates[metric, label] = values.mean(), statistics.half_width(values, overlap)
        index = pd.MultiIndex.from_tuples(estimates, names=["metric", "penalty"])
        return pd.DataFrame(list(estimates.values()), index, ["mean", "half_width"])

    def mean(self, metric: str, label: str) -> float:
        return float(self.summary.loc[(metric, label), "mean"])

    def interval(self, metric: str, label: str) -> tuple[float, float]:
        """The 95% interval of a method's mean, within the values that the score can take."""
        mean, width = self.summary.loc[(metric, label)]
        low, high = np.clip([mean - width, mean + width], *limits(metric))
        return low, high

    @cached_property
    def contests(self) -> dict[str, Contest]:
        """The paired tests between the methods, for each test score and measure of recovery.

        A metric is left out unless two methods have it, and either more or less of it is better.
        """
        if self.whole is not self:
            parts = {name: each.showing(self.methods) for name, each in self.whole.contests.items()}
            return {name: part for name, part in parts.items() if part.family}
        names = [*self.judged_by, *self.results.metrics, "test_loss", *Recovery.model_fields]
        scores = {name: self.scores(name) for name in dict.fromkeys(names) if name in self.metrics}
        return {
            name: Contest(table, self._rules(name, table), self._family(list(table)))
            for name, table in scores.items()
            if table.shape[1] > 1 and self.results.quantities[name].better
        }

    @cached_property
    def whole(self) -> "Comparison":
        """The comparison of all the study's methods, if only some are shown here."""
        if self.results.whole is self.results:
            return self
        return type(self)(self.results.whole, self.dataset)

    @property
    def focus(self) -> str | None:
        """The method that the study is about."""
        return self.results.focus

    def _family(self, methods: list[str]) -> list[tuple[str, str]]:
        """The pairs to test: those of the focus if it is among these methods, and else all."""
        pairs = list(combinations(methods, 2))
        return [pair for pair in pairs if self.focus in pair] or pairs

    def _rules(self, metric: str, scores: pd.DataFrame) -> Rules:
        """How the differences in this metric are judged."""
        least, most = limits(metric)
        return Rules(
            margin=self._margin(metric, scores),
            sign=self.results.quantities[metric].sign,
            overlap=self.overlap,
            step=self._step(metric, len(scores)),
            span=most - least,
            looks=self.info.looks,
            repeatable=self.info.resampling in ("draws", "random"),
        )

    def _margin(self, metric: str, scores: pd.DataFrame) -> float:
        """The difference that does not matter: the user's own, or else the default."""
        if metric in self.info.margins:
            return self.info.margins[metric]
        if metric in Recovery.model_fields:
            return RECOVERY_MARGIN
        _, most = limits(metric)
        if most == 1:
            return MARGIN
        best = (scores.mean() * self.results.quantities[metric].sign).max()
        return float(MARGIN * abs(best))

    def _step(self, metric: str, observations: int) -> float:
        """The least change in one observation of a score, or 0 if it does not move in steps."""
        if metric in Recovery.model_fields:
            return 1 / (2 * len(self.info.truth) + 1)  # what one false kernel costs a perfect F1
        least, most = limits(metric)
        if most - least != 1:  # only a score from 0 to 1 is taken to be a share of the rows
            return 0.0
        # The step is one test row. A fixed test set's rows are shared out among the observations.
        parts = observations if self.info.resampling == "fixed" else 1
        return float(parts / self.rows["n_test"].mean())

    @cached_property
    def standings(self) -> dict[str, Standing]:
        """The standing in each contest. Sentences, marks and figures only show these."""
        return {metric: contest.standing() for metric, contest in self.contests.items()}

    @property
    def open(self) -> bool:
        """Whether more repeats could settle a verdict in a judged score."""
        return any(self.contests[name].open for name in self.judged_by if name in self.contests)

    def errors(self) -> pd.Series:
        """Each method's shortfall in the main score, over the repeats that all methods have."""
        means = self.scores(self.headline).dropna().mean()
        if self.results.quantities[self.headline].sign < 0:
            return means
        _, most = limits(self.headline)
        return most - means if np.isfinite(most) else -means

    def kernels(self) -> pd.DataFrame:
        """A row for each method and kernel: how often it is selected, and its mean norm."""
        rows = [
            (label, name, count / totals.count, totals.norms[name] / totals.count)
            for label, totals in self.totals.items()
            for name, count in totals.selected.items()
        ]
        table = pd.DataFrame(rows, columns=["penalty", "kernel", "selected", "norm"])
        return table.astype({"selected": float, "norm": float})

    def leading_kernels(self, count: int, methods: list[str]) -> list[str]:
        """The names of the `count` kernels that `methods` rely on most, the largest first.

        A kernel counts by its share of each method's total norm, summed over the methods.
        """
        norms = self.kernels()
        norms = norms[norms["kernel"].isin(self.info.kernels) & norms["penalty"].isin(methods)]
        share = norms["norm"] / norms.groupby("penalty")["norm"].transform("sum")
        total_share = share.groupby(norms["kernel"], sort=False).sum()
        return list(total_share.nlargest(count).index)

    def kernels_by_class(self) -> pd.DataFrame:
        """A row for each method, class and kernel: its mean norm in that class's function."""
        rows = [
            (label, class_name, name, total / totals.count)
            for label, totals in self.totals.items()
            for (class_name, name), total in totals.by_class.items()
        ]
        return pd.DataFrame(rows, columns=["penalty", "class", "kernel", "norm"])

    @property
    def detail_score(self) -> str:
        """The score along the paths, and that in which the cost of dropping a view is measured."""
        named = (totals.first.score_name for totals in self.totals.values())
        return next(filter(None, named), self.info.target_type.row_score)

    def views(self) -> pd.DataFrame:
        """A row for each method and view, with means over the repeats.

        They say how often the view is selected, its norm, and what a refit without it loses.
        """
        rows = [
            {"penalty": label, "view": view, **dict(use)}
            for label, totals in self.totals.items()
            for view, use in totals.views
        ]
        table = pd.DataFrame(rows, columns=["penalty", "view", *ViewUse.model_fields])
        table = table.astype(dict.fromkeys(ViewUse.model_fields, float))
        repeats = table.groupby(["penalty", "view"], sort=False)

        def width(values: pd.Series) -> float:
            return statistics.half_width(values.dropna().to_numpy(), self.overlap)

        widths = repeats["score_lost"].agg(width) if self.info.resampling != "fixed" else np.nan
        return repeats.mean().assign(score_lost_half_width=widths).reset_index()


@once
def comparisons(results: Results) -> list[Comparison]:
    """A comparison for each dataset with a converged unit."""
    every_dataset = (Comparison(results, dataset) for dataset in results.datasets)
    return [comparison for comparison in every_dataset if len(comparison.rows)]


def verdicts(compared: list[Comparison]) -> pd.DataFrame:
    """The rows of verdicts.csv."""
    rows = [
        (comparison.dataset, metric, *pair)
        for comparison in compared
        for metric, contest in comparison.contests.items()
        for pair in contest.pairs()
    ]
    return pd.DataFrame(rows, columns=["dataset", "metric", *Pair._fields])


@once
def ranking(results: Results) -> across.Ranking | None:
    """Rank the methods across datasets, by their errors in each one's main score.

    The variants in a sweep share their random numbers, so they are not the independent datasets
    that the test needs. Return None for a sweep, or if there is too little to rank.
    """
    compared = comparisons(results)
    if not compared or any(comparison.info.setting for comparison in compared):
        return None
    errors = [each.whole.errors() for each in compared]
    table = pd.DataFrame([row for row in errors if row.notna().any()])
    return across.rank(table, results.focus, results.methods)
