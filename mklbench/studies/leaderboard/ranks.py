"""Ranks and tests across the datasets of a leaderboard."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from mklbench.analysis import across
from mklbench.analysis.across import Duel, fewest_for_a_verdict
from mklbench.analysis.statistics import LEVEL
from mklbench.core.arrays import Array
from mklbench.objective.problem import CONVERGED

RESAMPLES = 4000
FEWEST = 5  # fewer datasets than this give no interval


@dataclass(frozen=True, eq=False)
class Ranks:
    """The methods' ranks across datasets, and the tests between them.

    `rows` has a row for every method on every split, as in results.csv, with a column `error`.
    If only some methods are shown, `tested` has the ranks of all, and the tests allow for those.
    """

    rows: pd.DataFrame
    tested: "Ranks | None" = None

    @property
    def whole(self) -> "Ranks":
        """The ranks of all methods, shown or not."""
        return self.tested or self

    @property
    def needs(self) -> int:
        """The fewest datasets that could give a verdict between a method and all its rivals."""
        return fewest_for_a_verdict(max(len(self.whole.methods) - 1, 1))

    @property
    def can_decide(self) -> bool:
        """Whether there are datasets enough for such a verdict."""
        return len(self.datasets) >= self.needs

    @cached_property
    def methods(self) -> list[str]:
        return list(self.rows["penalty"].unique())

    @cached_property
    def datasets(self) -> list[str]:
        return list(self.rows["dataset"].unique())

    def on(self, datasets: Collection[str]) -> "Ranks":
        """The ranks on these datasets alone."""
        tested = self.tested.on(datasets) if self.tested else None
        return Ranks(self.rows[self.rows["dataset"].isin(datasets)], tested)

    def showing(self, methods: Collection[str]) -> "Ranks":
        """The ranks among these methods alone, with the tests of all."""
        return Ranks(self.rows[self.rows["penalty"].isin(methods)], self.whole)

    def place(self, method: str) -> int:
        """A method's place by mean rank. Those that tie share the better one."""
        mean_ranks = self.summary["mean_rank"]
        return 1 + int((mean_ranks < mean_ranks[method]).sum())

    def over_splits(self, values: pd.Series, how: str = "mean") -> pd.DataFrame:
        """(datasets, methods) Aggregate `values`, one for each of `rows`, over the splits.

        A cell is NaN if any of its splits failed, since the others may be the easy ones.
        """
        keys = [self.rows["dataset"], self.rows["penalty"]]
        all_converged = self.rows["status"].isin(CONVERGED).groupby(keys).all()
        aggregated = values.astype(float).groupby(keys).agg(how)
        table = aggregated.where(all_converged).unstack()
        return table.loc[self.datasets, self.methods]

    @cached_property
    def errors(self) -> pd.DataFrame:
        """(datasets, methods) The mean errors."""
        return self.over_splits(self.rows["error"])

    @cached_property
    def leads(self) -> Array:
        """(datasets, first, second) How far the first method is ahead of the second."""
        return across.relative_leads(self.errors)

    @cached_property
    def by_dataset(self) -> pd.DataFrame:
        """(datasets, methods) The ranks. Ties share theirs, and every failure has the last."""
        # Among m methods, rank = 1 + losses + ties / 2 = (m + 1 - (wins - losses)) / 2.
        wins_less_losses = np.sign(self.leads).sum(axis=2)
        ranks = (len(self.methods) + 1 - wins_less_losses) / 2
        table = pd.DataFrame(ranks, self.datasets, self.methods)
        return table.where(self.errors.notna(), len(self.methods))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each method, the best first, with its mean rank and its costs."""
        low, high = mean_interval(self.by_dataset.to_numpy())
        errors = self.errors
        # Avoidable error is 1 - (the dataset's least error) / (the method's), taking 0 / 0 as 1.
        least_over_own = errors.rdiv(errors.min(axis=1), axis=0).mask(errors == 0, 1.0)
        avoidable = 1 - least_over_own
        time = self.over_splits(self.rows["seconds"] / self.rows["reference_seconds"], "median")
        columns = {
            "mean_rank": self.by_dataset.mean(),
            "rank_low": low,
            "rank_high": high,
            "datasets": errors.count(),
            "failed": errors.isna().sum(),
            "avoidable_error": avoidable.fillna(1.0).mean(),
            "n_selected": self.over_splits(self.rows["n_selected"]).median(),
            "relative_time": np.exp(np.log(time.where(time > 0)).mean()),  # geometric mean
        }
        table = pd.DataFrame(columns, self.methods).rename_axis("penalty")
        return table.sort_values("mean_rank", kind="stable")

    def duels(self, pairs: Iterable[tuple[str, str]]) -> list[Duel]:
        """Test pairs of methods as one family, with a 5% chance of any false verdict.

        Returns the duels between methods that are shown.
        """
        at, leads = self.whole.methods.index, self.whole.leads
        family = across.duels({pair: leads[:, at(pair[0]), at(pair[1])] for pair in pairs})
        return [duel for duel in family if {duel.first, duel.second} <= set(self.methods)]

    def against_all(self, method: str) -> list[Duel]:
        """Test one method against each other one, the best first."""
        return self.duels((method, rival) for rival in self.best_first if rival != method)

    @property
    def best_first(self) -> list[str]:
        """All methods that are tested, by their mean ranks, and those that are not shown last."""
        return list(dict.fromkeys([*self.summary.index, *self.whole.summary.index]))


def mean_interval(values: Array) -> Array:
    """(2, columns) 95% intervals of the columns' means, from resampling the rows.

    Plain percentiles are too narrow for a few rows, so they are widened as Student's t widens the
    normal (Hesterberg 2015). With fewer than FEWEST rows, the intervals are NaN.
    """
    count = len(values)
    if count < FEWEST:
        return np.full((2, values.shape[1]), np.nan)
    # (RESAMPLES, rows) How often each row is drawn.
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    resampled_means = draws @ values / count
    widened_quantile = np.sqrt(count / (count - 1)) * stats.t.isf(LEVEL / 2, count - 1)
    tail = stats.norm.sf(widened_quantile)
    return np.asarray(np.quantile(resampled_means, [tail, 1 - tail], axis=0))
