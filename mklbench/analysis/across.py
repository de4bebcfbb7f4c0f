"""Verdicts across datasets, on which each method has one score.

Scores on different data share no scale, so the test is Wilcoxon's, on relative leads. As on one
dataset, the pairs that are tested together are a family, with a 5% chance of any false verdict.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from mklbench.analysis.statistics import LEVEL
from mklbench.core.arrays import Array

# Errors tie if they differ by this share of their sum. Two solvers of one problem differ by less.
TIE = 1e-4
FAILURE = 2.0  # the lead over a method that failed; every other lead is at most 1
FEWEST_RANKED = 3  # datasets, for a ranking across them


class Duel(NamedTuple):
    """Two methods across datasets. The counts and the verdict are those of `first`."""

    first: str
    second: str
    wins: int
    ties: int
    losses: int
    p: float  # Wilcoxon's signed-rank test
    p_holm: float  # allowing for the other duels of its family
    verdict: str
    error_saved: float  # the median share of the second's error that the first avoids


def relative_leads(errors: pd.DataFrame) -> Array:
    """(datasets, first, second) How far the first method is ahead of the second.

    It is the difference of their errors over the sum of their sizes, which means the same on every
    dataset. It is 0 for a tie or if both failed, and FAILURE if only the second failed.
    """
    values = errors.to_numpy(float)
    first, second = values[:, :, None], values[:, None, :]
    leads = np.nan_to_num((second - first) / np.maximum(abs(second) + abs(first), 1e-300))
    leads = np.where(abs(leads) > TIE, leads, 0.0)
    forfeits = np.where(np.isnan(values), FAILURE, 0.0)
    return np.asarray(leads + forfeits[:, None, :] - forfeits[:, :, None])


def duels(leads: Mapping[tuple[str, str], Array]) -> list[Duel]:
    """Test a family of pairs, each given with the first method's relative lead on each dataset."""
    tests = [_signed_rank(lead[lead != 0]) for lead in leads.values()]
    adjusted = holm([p for p, _ in tests])
    found = []
    for ((first, second), lead), (p, is_ahead), p_holm in zip(leads.items(), tests, adjusted):
        verdict = "ahead" if is_ahead else "behind"
        if p_holm >= LEVEL:
            verdict = "undecided"
        duel = Duel(
            first,
            second,
            wins=int(np.count_nonzero(lead > 0)),
            ties=int(np.count_nonzero(lead == 0)),
            losses=int(np.count_nonzero(lead < 0)),
            p=p,
            p_holm=float(p_holm),
            verdict=verdict,
            error_saved=error_saved(lead),
        )
        found.append(duel)
    return found


def error_saved(leads: Array) -> float:
    """The share of the second method's error that the first avoids, at the median lead."""
    median = min(float(np.median(leads)), 1.0)
    return 2 * median / (1 + median) if median > -1 else -np.inf


def size(duel: Duel) -> str:
    """The size of a duel's difference, as in "3.1% less error"."""
    return in_words(duel.error_saved)


def in_words(saved: float, noun: str = "error") -> str:
    """A share that is saved of something, as in "3.1% less error"."""
    if np.isinf(saved):
        return f"far more {noun}"
    if not saved:
        return f"the same {noun}"
    direction = "less" if saved > 0 else "more"
    size = f"{abs(saved):.1%}" if abs(saved) >= 0.001 else "under 0.1%"
    return f"{size} {direction} {noun}"


def fewest_for_a_verdict(pairs: int) -> int:
    """The fewest datasets on which a method that wins them all is ahead, among so many pairs.

    Winning all of n gives p = 2 / 2^n, and Holm's correction multiplies that by `pairs`.
    """
    return int(np.log2(2 * pairs / LEVEL)) + 1


def _signed_rank(leads: Array) -> tuple[float, bool]:
    """Wilcoxon's two-sided p, and whether the positive leads have the larger sum of ranks.

    It is SciPy's exact test, less the milliseconds that each of a board's thousands would take.
    """
    sizes = np.sort(abs(leads))
    smaller, no_larger = (np.searchsorted(sizes, abs(leads), side) for side in ("left", "right"))
    ranks = (smaller + 1 + no_larger) / 2  # ties share theirs
    ahead, behind = ranks[leads > 0].sum(), ranks[leads < 0].sum()
    # Ties can leave a half, which is rounded against a verdict.
    chance = _chances_of_at_most(len(leads))[math.ceil(min(ahead, behind))]
    return min(2 * float(chance), 1.0), bool(ahead > behind)


@cache
def _chances_of_at_most(n_ranks: int) -> Array:
    """For each sum, the chance that a random subset of the ranks 1 to n adds up to at most that."""
    chances = np.ones(1)
    for rank in range(1, n_ranks + 1):
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return np.cumsum(chances)


def holm(p: list[float]) -> Array:
    """Adjust p-values by Holm's method."""
    # The smallest of m is multiplied by m, the next by m - 1, and so on, and none may then fall.
    scaled = np.sort(p) * np.arange(len(p), 0, -1)
    adjusted = np.empty(len(p))
    adjusted[np.argsort(p)] = np.maximum.accumulate(scaled)
    return np.minimum(adjusted, 1)


@dataclass(frozen=True, eq=False)
class Ranking:
    """The methods' mean ranks over several datasets, and the duels between them."""

    ranks: pd.Series  # best first
    datasets: int
    duels: list[Duel]  # of one family; in each, the first method has the better rank
    tested: int  # the pairs in that family, with those of methods that are not shown

    @property
    def needs(self) -> int:
        """The fewest datasets that could give a verdict."""
        return fewest_for_a_verdict(self.tested)

    @property
    def can_decide(self) -> bool:
        """Whether there are datasets enough for any verdict."""
        return self.datasets >= self.needs


def rank(
    errors: pd.DataFrame, focus: str | None = None, shown: Collection[str] | None = None
) -> Ranking | None:
    """Rank the methods that have every dataset, and test all pairs, or those of the `focus`.

    `errors` has a row for each dataset and a column for each method. With `shown`, only those are
    ranked, though all are tested. None if there is too little.
    """
    errors = errors.dropna(axis=1)
    hidden = [label for label in errors if shown is not None and label not in shown]
    ranks = errors.drop(columns=hidden).rank(axis=1).mean().sort_values(kind="stable")
    if len(errors) < FEWEST_RANKED or len(ranks) < 2:
        return None
    order = [*ranks.index, *hidden]
    leads = relative_leads(errors[order])
    family = {
        (first, second): leads[:, i, j]
        for (i, first), (j, second) in combinations(enumerate(order), 2)
        if focus not in errors or focus in (first, second)
    }
    among_shown = [duel for duel in duels(family) if duel.second not in hidden]
    return Ranking(ranks, len(errors), among_shown, tested=len(family))
