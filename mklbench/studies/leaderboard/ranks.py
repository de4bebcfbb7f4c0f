"""Ranks and tests across the datasets of a leaderboard."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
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
AVERAGED = ("accuracy", "c_index", "decoys_kept")  # over the datasets, where there are any


@dataclass(frozen=True, eq=False)
class Ranks:
    """The methods' ranks across datasets, and the tests between them.

    `rows` has a row for every method on every split, as in results.csv, with a column `error`.
    A method need not have run on every dataset: two methods are tested where both have. Datasets
    that share a source are averaged, and count as one in every mean rank and test.
    """

    rows: pd.DataFrame
    sources: Mapping[str, str] = field(default_factory=dict)  # by dataset, if not its own name
    squared: Collection[str] = ()  # the datasets whose error is the root of that column's mean
    tested: "Ranks | None" = None  # if only some methods are shown, all that the tests allow for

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
        return self.n_sources >= self.needs

    @property
    def n_sources(self) -> int:
        """The number of datasets, where those that share a source count once."""
        return len(set(self._source_of_each))

    @cached_property
    def _source_of_each(self) -> list[str]:
        return [self.sources.get(dataset, dataset) for dataset in self.datasets]

    @cached_property
    def methods(self) -> list[str]:
        return list(self.rows["penalty"].unique())

    @cached_property
    def datasets(self) -> list[str]:
        return list(self.rows["dataset"].unique())

    def on(self, datasets: Collection[str]) -> "Ranks":
        """The ranks on these datasets alone."""
        tested = self.tested.on(datasets) if self.tested else None
        return replace(self, rows=self.rows[self.rows["dataset"].isin(datasets)], tested=tested)

    @cached_property
    def halves(self) -> list["Ranks"]:
        """The ranks on each dataset's first splits and on its last, which may be one more."""
        n_splits = self.rows.groupby("dataset")["repeat"].transform("max") + 1
        is_early = self.rows["repeat"] < n_splits // 2
        halves = self.rows[is_early], self.rows[~is_early]
        tested = self.tested.halves if self.tested else (None, None)
        return [replace(self, rows=rows, tested=whole) for rows, whole in zip(halves, tested)]

    def by(self, score: str, more_is_better: bool = False) -> "Ranks":
        """The ranks by another column, of the methods and datasets that have it anywhere.

        A score of which more is better must be at most 1.
        """
        has_score = self.rows[score].notna()
        in_method = has_score.groupby(self.rows["penalty"]).transform("any")
        in_dataset = has_score.groupby(self.rows["dataset"]).transform("any")
        rows = self.rows[in_method & in_dataset]
        errors = 1 - rows[score] if more_is_better else rows[score]
        tested = self.tested.by(score, more_is_better) if self.tested else None
        return Ranks(rows.assign(error=errors), self.sources, tested=tested)

    def showing(self, methods: Collection[str]) -> "Ranks":
        """The ranks among these methods alone, with the tests of all."""
        return replace(self, rows=self.rows[self.rows["penalty"].isin(methods)], tested=self.whole)

    def place(self, method: str) -> int:
        """A method's place by mean rank. Those that tie share the better one."""
        return 1 + int((self.mean_ranks < self.mean_ranks[method]).sum())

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
    def ran(self) -> pd.DataFrame:
        """(datasets, methods) Whether the method was run on the dataset, however that ended."""
        splits = self.rows.groupby(["dataset", "penalty"]).size().unstack()
        return splits.loc[self.datasets, self.methods].notna()

    @cached_property
    def errors(self) -> pd.DataFrame:
        """(datasets, methods) The mean errors."""
        means = self.over_splits(self.rows["error"])
        return means.pow([0.5 if name in self.squared else 1 for name in self.datasets], axis=0)

    @cached_property
    def _leads_by_dataset(self) -> Array:
        """(datasets, first, second) How far the first method is ahead, or NaN unless both ran."""
        ran = self.ran.to_numpy()
        both_ran = ran[:, :, None] & ran[:, None, :]
        return np.where(both_ran, across.relative_leads(self.errors), np.nan)

    @cached_property
    def leads(self) -> Array:
        """(sources, first, second) The mean of those leads over each source's datasets."""
        n_methods = len(self.methods)
        by_pair = pd.DataFrame(self._leads_by_dataset.reshape(len(self.datasets), -1))
        return np.reshape(self._by_source(by_pair).to_numpy(), (-1, n_methods, n_methods))

    def _by_source(self, table: pd.DataFrame) -> pd.DataFrame:
        """The mean of a table's rows, one for each dataset, over each source."""
        return table.groupby(np.array(self._source_of_each), sort=False).mean()

    def lead(self, first: str, second: str) -> Array:
        """How far one method is ahead of another, on each source that both have."""
        at = self.whole.methods.index
        leads = self.whole.leads[:, at(first), at(second)]
        return np.asarray(leads[~np.isnan(leads)])

    def errors_saved(self, rival: str) -> pd.Series:
        """By method, the share of a rival's error that it avoids on the median source."""
        saved = {method: across.error_saved(self.lead(method, rival)) for method in self.methods}
        return pd.Series(saved)

    @cached_property
    def by_dataset(self) -> pd.DataFrame:
        """(datasets, methods) The ranks. Ties share theirs, and every failure has the last.

        Where only some methods ran, their ranks are stretched to run from 1 to the number of all.
        """
        n_methods = len(self.methods)
        wins_less_losses = np.nansum(np.sign(self._leads_by_dataset), axis=2)
        n_rivals = np.maximum(self.ran.to_numpy().sum(axis=1, keepdims=True) - 1, 1)
        # Among m methods, rank = 1 + losses + ties / 2 = (m + 1 - (wins - losses)) / 2.
        ranks = (n_methods + 1 - wins_less_losses * (n_methods - 1) / n_rivals) / 2
        table = pd.DataFrame(ranks, self.datasets, self.methods)
        return table.where(self.errors.notna(), n_methods).where(self.ran)

    @cached_property
    def by_source(self) -> pd.DataFrame:
        """(sources, methods) The mean of those ranks over each source's datasets."""
        return self._by_source(self.by_dataset)

    @cached_property
    def mean_ranks(self) -> pd.Series:
        """Each method's mean rank, the best first."""
        return self.by_source.mean().sort_values(kind="stable")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each method, the best first, with its mean rank and its costs."""
        low, high = mean_interval(self.by_source.to_numpy())
        errors = self.errors
        # Avoidable error is 1 - (the dataset's least error) / (the method's), taking 0 / 0 as 1.
        least_over_own = errors.rdiv(errors.min(axis=1), axis=0).mask(errors == 0, 1.0)
        avoidable = (1 - least_over_own).fillna(1.0).where(self.ran)
        time = self.over_splits(self.rows["seconds"] / self.rows["reference_seconds"], "median")
        columns = {
            "mean_rank": self.mean_ranks,
            "rank_low": low,
            "rank_high": high,
            "datasets": errors.count(),
            "failed": (errors.isna() & self.ran).sum(),
            "avoidable_error": avoidable.mean(),
            "n_selected": self.over_splits(self.rows["n_selected"]).median(),
            "relative_time": np.exp(np.log(time.where(time > 0)).mean()),  # geometric mean
        }
        for name in AVERAGED:
            if name in self.rows and self.rows[name].notna().any():
                columns[name] = self.over_splits(self.rows[name]).mean()
        return pd.DataFrame(columns, self.methods).loc[self.mean_ranks.index].rename_axis("penalty")

    def duels(self, pairs: Iterable[tuple[str, str]]) -> list[Duel]:
        """Test pairs of methods as one family, with a 5% chance of any false verdict.

        Returns the duels between methods that are shown, and have met on some dataset.
        """
        leads = {pair: self.lead(*pair) for pair in pairs}
        family = across.duels({pair: lead for pair, lead in leads.items() if len(lead)})
        return [duel for duel in family if {duel.first, duel.second} <= set(self.methods)]

    def against_all(self, method: str) -> list[Duel]:
        """Test one method against each other one, the best first."""
        return self.duels((method, rival) for rival in self.best_first if rival != method)

    @cached_property
    def best_first(self) -> list[str]:
        """All methods that are tested, by their mean ranks, and those that are not shown last."""
        return list(dict.fromkeys([*self.mean_ranks.index, *self.whole.mean_ranks.index]))


def mean_interval(values: Array) -> Array:
    """(2, columns) 95% intervals of the columns' means, from resampling the rows that each has.

    Plain percentiles are too narrow for a few rows, so they are widened as Student's t widens the
    normal (Hesterberg 2015). A column with fewer than FEWEST rows gets NaN.
    """
    ends = np.full((2, values.shape[1]), np.nan)
    patterns, pattern_of = np.unique(~np.isnan(values.T), axis=0, return_inverse=True)
    for number, has_row in enumerate(patterns):
        count = np.count_nonzero(has_row)
        if count < FEWEST:
            continue
        columns = pattern_of == number
        # (RESAMPLES, rows) How often each row is drawn.
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        resampled_means = draws @ values[np.ix_(has_row, columns)] / count
        widened_quantile = np.sqrt(count / (count - 1)) * stats.t.isf(LEVEL / 2, count - 1)
        tail = stats.norm.sf(widened_quantile)
        ends[:, columns] = np.quantile(resampled_means, [tail, 1 - tail], axis=0)
    return ends
