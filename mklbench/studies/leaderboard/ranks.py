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
RESAMPLES, FEWEST = 4000, 5  # fewer datasets than this give no interval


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
    """`rows` has every method on every split of some datasets, with a column `error`."""

    rows: pd.DataFrame

    @cached_property
    def methods(self) -> list[str]:
        return list(self.rows["penalty"].unique())

    @cached_property
    def datasets(self) -> list[str]:
        return list(self.rows["dataset"].unique())

    def on(self, datasets: Collection[str]) -> "Ranks":
        return Ranks(self.rows[self.rows["dataset"].isin(datasets)])

    def by_dataset(self, values: pd.Series, how: str = "mean") -> pd.DataFrame:
        """(datasets, methods) NaN where any split failed: the others may be the easy ones."""
        keys = [self.rows["dataset"], self.rows["penalty"]]
        whole = self.rows["status"].isin(CONVERGED).groupby(keys).all()
        table = values.astype(float).groupby(keys).agg(how).where(whole).unstack()
        return table.loc[self.datasets, self.methods]

    @cached_property
    def errors(self) -> pd.DataFrame:
        return self.by_dataset(self.rows["error"])

    @cached_property
    def leads(self) -> Array:
        """(datasets, first, second) The difference of the errors over their sum, which means the
        same on every dataset. It is 0 for a tie, and a failure loses by more than any result does.
        """
        errors = self.errors.to_numpy()
        first, second, failed = errors[:, :, None], errors[:, None, :], 2.0 * np.isnan(errors)
        leads = np.nan_to_num((second - first) / np.maximum(second + first, 1e-300))
        return np.asarray(leads * (abs(leads) > TIE) + failed[:, None, :] - failed[:, :, None])

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """Ties share their ranks. Every failure has the last, however many there are."""
        ranks = (len(self.methods) + 1 - np.sign(self.leads).sum(axis=2)) / 2
        table = pd.DataFrame(ranks, self.datasets, self.methods)
        return table.where(self.errors.notna(), len(self.methods))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """By method, the best first."""
        low, high = mean_interval(self.ranks.to_numpy())
        errors, rows = self.errors, self.rows
        avoidable = 1 - errors.rdiv(errors.min(axis=1), axis=0).mask(errors == 0, 1.0)
        time = self.by_dataset(rows["seconds"] / rows["reference_seconds"], "median")
        columns = {
            "mean_rank": self.ranks.mean(),
            "rank_low": low,
            "rank_high": high,
            "datasets": errors.count(),
            "failed": errors.isna().sum(),
            "avoidable_error": avoidable.fillna(1.0).mean(),
            "n_selected": self.by_dataset(rows["n_selected"]).median(),
            "relative_time": np.exp(np.log(time.where(time > 0)).mean()),
        }
        table = pd.DataFrame(columns, self.methods).rename_axis("penalty")
        return table.sort_values("mean_rank", kind="stable")

    @property
    def ranking(self) -> Ranking | None:
        found = statistics.rank_across(-self.ranks)
        return replace(found, ranks=self.summary["mean_rank"]) if found else None

    def duels(self, pairs: Iterable[tuple[str, str]]) -> list[Duel]:
        """Holm's correction holds the chance of any false verdict among them to 5%."""
        pairs, place = list(pairs), self.methods.index
        leads = [self.leads[:, place(first), place(second)] for first, second in pairs]
        tests = [_signed_rank(lead[lead != 0]) for lead in leads]
        duels = []
        for pair, lead, (p, ahead), strict in zip(pairs, leads, tests, holm([p for p, _ in tests])):
            verdict = "undecided" if strict >= LEVEL else "ahead" if ahead else "behind"
            counts = (int(np.sum(np.sign(lead) == sign)) for sign in (1, 0, -1))
            duels.append(Duel._make([*pair, *counts, p, float(strict), verdict]))
        return duels

    def against_all(self, method: str) -> list[Duel]:
        return self.duels((method, rival) for rival in self.summary.index if rival != method)


def fewest_for_a_verdict(rivals: int) -> int:
    """With fewer datasets, even winning them all does not pass Holm's correction."""
    return int(np.log2(2 * rivals / LEVEL)) + 1


def _signed_rank(leads: Array) -> tuple[float, bool]:
    """The two-sided p, and whether the leads weigh more than the lags."""
    if not len(leads):
        return 1.0, False
    ahead = np.sign(leads) @ stats.rankdata(abs(leads)) > 0
    return float(stats.wilcoxon(leads, method="exact").pvalue), bool(ahead)


def holm(p: list[float]) -> Array:
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(np.sort(p) * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def mean_interval(values: Array) -> Array:
    """(2, columns) 95% intervals of the means, from resampling the rows. Plain percentiles are too
    narrow for a few rows, so they are widened as Student's t widens the normal (Hesterberg 2015).
    """
    count = len(values)
    if count < FEWEST:
        return np.full((2, values.shape[1]), np.nan)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    tail = stats.norm.sf(np.sqrt(count / (count - 1)) * stats.t.isf(LEVEL / 2, count - 1))
    return np.asarray(np.quantile(draws @ values / count, [tail, 1 - tail], axis=0))
