"""Ranks and tests across the datasets of a leaderboard."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from mklbench.analysis import statistics
from mklbench.analysis.statistics import LEVEL, Ranking
from mklbench.core.arrays import Array
from mklbench.objective.problem import CONVERGED

# Errors tie if they differ by this share of their sum. Two solvers of one problem differ by less.
TIE = 1e-4
FAILURE = 2.0  # the lead over a method that failed; every other lead is at most 1
RESAMPLES = 4000
FEWEST = 5  # fewer datasets than this give no interval


class Duel(NamedTuple):
    """Two methods across datasets. The counts and the verdict are those of `first`."""

    first: str
    second: str
    wins: int
    ties: int
    losses: int
    p: float  # Wilcoxon's signed-rank test
    p_holm: float  # allowing for the other duels that were asked for with it
    verdict: str


@dataclass(frozen=True, eq=False)
class Ranks:
    """The methods' ranks across datasets, and the tests between them.

    `rows` has a row for every method on every split, as in results.csv, with a column `error`.
    """

    rows: pd.DataFrame

    @cached_property
    def methods(self) -> list[str]:
        return list(self.rows["penalty"].unique())

    @cached_property
    def datasets(self) -> list[str]:
        return list(self.rows["dataset"].unique())

    def on(self, datasets: Collection[str]) -> "Ranks":
        """The ranks on these datasets alone."""
        return Ranks(self.rows[self.rows["dataset"].isin(datasets)])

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
        """(datasets, first, second) How far the first method is ahead of the second.

        It is the difference of their errors over the sum, which means the same on every dataset.
        It is 0 for a tie or if both failed, and FAILURE if only the second failed.
        """
        errors = self.errors.to_numpy()
        first, second = errors[:, :, None], errors[:, None, :]
        leads = np.nan_to_num((second - first) / np.maximum(second + first, 1e-300))
        leads = np.where(abs(leads) > TIE, leads, 0.0)
        forfeits = np.where(np.isnan(errors), FAILURE, 0.0)
        return np.asarray(leads + forfeits[:, None, :] - forfeits[:, :, None])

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

    @property
    def ranking(self) -> Ranking | None:
        """Friedman's test and Nemenyi's critical difference, or None with too little to test."""
        ranking = statistics.rank_across(-self.by_dataset)
        return replace(ranking, ranks=self.summary["mean_rank"]) if ranking else None

    def duels(self, pairs: Iterable[tuple[str, str]]) -> list[Duel]:
        """Test pairs of methods. Holm's correction holds the chance of any false verdict to 5%."""
        pairs = list(pairs)
        position = self.methods.index
        leads = [self.leads[:, position(first), position(second)] for first, second in pairs]
        tests = [_signed_rank(lead[lead != 0]) for lead in leads]
        adjusted = holm([p for p, _ in tests])
        duels = []
        for (first, second), lead, (p, is_ahead), p_holm in zip(pairs, leads, tests, adjusted):
            side = "ahead" if is_ahead else "behind"
            duel = Duel(
                first,
                second,
                wins=int(np.count_nonzero(lead > 0)),
                ties=int(np.count_nonzero(lead == 0)),
                losses=int(np.count_nonzero(lead < 0)),
                p=p,
                p_holm=float(p_holm),
                verdict="undecided" if p_holm >= LEVEL else side,
            )
            duels.append(duel)
        return duels

    def against_all(self, method: str) -> list[Duel]:
        """Test one method against each other one, the best first."""
        return self.duels((method, rival) for rival in self.summary.index if rival != method)


def fewest_for_a_verdict(rivals: int) -> int:
    """The fewest datasets on which a method that wins them all is ahead, among so many rivals.

    Winning all of n gives p = 2 / 2^n, and Holm's correction multiplies that by `rivals`.
    """
    return int(np.log2(2 * rivals / LEVEL)) + 1


def _signed_rank(leads: Array) -> tuple[float, bool]:
    """Wilcoxon's two-sided p, and whether the positive leads have the larger sum of ranks."""
    if not len(leads):
        return 1.0, False
    ahead = np.sign(leads) @ stats.rankdata(abs(leads)) > 0
    return float(stats.wilcoxon(leads, method="exact").pvalue), bool(ahead)


def holm(p: list[float]) -> Array:
    """Adjust p-values by Holm's method."""
    # The smallest of m is multiplied by m, the next by m - 1, and so on, and none may then fall.
    scaled = np.sort(p) * np.arange(len(p), 0, -1)
    adjusted = np.empty(len(p))
    adjusted[np.argsort(p)] = np.maximum.accumulate(scaled)
    return np.minimum(adjusted, 1)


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
