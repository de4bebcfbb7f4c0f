"""The pairs of methods whose order is the same in every run of a regime."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import NamedTuple, Self

import pandas as pd

from mklbench import Contest, Rules

AVERAGE = "on average"


class LastingLead(NamedTuple):
    """Methods that are clearly ahead of some others in every run of a regime."""

    ahead: list[str]
    behind: list[str]
    lead: float  # the least mean difference, over those pairs and all runs


@dataclass(frozen=True, eq=False)
class Scores:
    """Every method's score in one measure, on each draw of the atlas."""

    draws: pd.DataFrame  # by regime, run and repeat, with a column for each method; more is better

    @classmethod
    def of(cls, rows: pd.DataFrame, column: str) -> Self:
        """Gather one column of the units' rows, and add the regimes' average as a regime."""
        wide = rows.pivot_table(column, ["regime", "run", "repeat"], "penalty", sort=False)
        # A method that lacks a regime on some draw must not gain by that.
        mean = wide.groupby(["run", "repeat"], sort=False).mean(skipna=False)
        return cls(pd.concat([pd.concat({AVERAGE: mean}, names=["regime"]), wide]))

    @property
    def regimes(self) -> list[str]:
        return list(self.draws.index.unique("regime"))

    def runs(self, regime: str) -> dict[str, pd.DataFrame]:
        """A regime's draws, by run."""
        return dict(list(self.draws.xs(regime).groupby("run", sort=False)))

    @cached_property
    def leads(self) -> dict[str, pd.DataFrame]:
        """For each regime, a table with a row for each ordered pair and a column for each run.

        A cell is the first method's mean lead over the second, or NaN unless it is clearly ahead.
        """
        pairs = pd.MultiIndex.from_tuples(permutations(self.draws.columns, 2))

        def clear(draws: pd.DataFrame) -> list[float | None]:
            # Each pair is tested alone, since a lead must then recur in every run.
            judged = (Contest(draws[list(pair)], Rules(margin=0)).pair(*pair) for pair in pairs)
            return [pair.difference if pair.verdict == "ahead" else None for pair in judged]

        def table(regime: str) -> pd.DataFrame:
            by_run = {run: clear(draws) for run, draws in self.runs(regime).items()}
            return pd.DataFrame(by_run, pairs, dtype=float)

        return {regime: table(regime) for regime in self.regimes}

    def worst_gaps(self, regime: str) -> pd.Series:
        """How far each method's mean falls short of the best, in the run where that is most."""
        means = self.draws.xs(regime).groupby("run").mean().T
        return (means.max() - means).max(axis=1, skipna=False)

    def claims(self, regime: str) -> list[LastingLead]:
        """The leads that hold in every run, beginning with the one over the most rivals.

        Methods that lead the same rivals share one entry.
        """
        lasting = self.leads[regime].dropna().min(axis=1)
        beaten: dict[str, list[str]] = {}
        for first, second in lasting.index:
            beaten.setdefault(first, []).append(second)
        claims = []
        for behind in dict.fromkeys(map(tuple, beaten.values())):
            ahead = [first for first, others in beaten.items() if tuple(others) == behind]
            lead = min(lasting[first, second] for first in ahead for second in behind)
            claims.append(LastingLead(ahead, list(behind), lead))
        return sorted(claims, key=lambda claim: (len(claim.behind), claim.lead), reverse=True)
