"""A target that is the time to an event, which some rows were not followed long enough to have."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.targets.base import TargetType


@dataclass(frozen=True)
class Survival(TargetType):
    """The values are (n, 2): the time, and 1 if it ended in the event or 0 if it was censored."""

    task = "survival"
    default_loss = "cox"
    main_score = row_score = explained_score = "c_index"
    summary_scores = ("c_index", "integrated_brier")
    brief_scores = ("integrated_brier",)
    has_units = False
    is_censored = True
    output_words = "the log hazard"
    certainty = "that there is no event"

    def strata(self, values: Array) -> Array:
        return values[:, 1].astype(int)

    def loss_targets(self, values: Array) -> Array:
        return values[None]

    def posed(self, by_row: Array, units: Array | float) -> Array:
        return by_row

    def numbers(self, values: Array) -> Array:
        """The martingale residuals: each row's events, less those expected over its time."""
        times, events = values.T
        table = LifeTable.of(values)
        cumulative_hazard = np.cumsum(table.events / table.at_risk)
        return np.asarray(events - cumulative_hazard[np.searchsorted(table.times, times)])[None]

    def sides(self, y: Array) -> Array:
        return np.where(y[:, 1] == 1, 0.0, -1.0)

    def contrary(self, y: Array) -> Array:
        return np.column_stack([y[:, 0], 1 - y[:, 1]])

    def for_scikit_learn(self, values: Array) -> Array:
        y = np.empty(len(values), dtype=[("event", bool), ("time", float)])
        y["time"], y["event"] = values.T
        return y

    def predicted(self, scores: Array) -> Array:
        return scores[:, 0]

    def truth_columns(self, values: Array) -> dict[str, Array]:
        return {"truth": values[:, 0], "event": values[:, 1].astype(int)}


class LifeTable(NamedTuple):
    """The weight of the rows that end at each distinct time, and of those that reach it."""

    times: Array  # rising
    events: Array
    censored: Array
    at_risk: Array

    @classmethod
    def of(cls, values: Array, weights: Array | None = None) -> "LifeTable":
        """Count the (n, 2) values of a `Survival` target, whose weights must be positive."""
        weights = np.ones(len(values)) if weights is None else weights
        times, places = np.unique(values[:, 0], return_inverse=True)
        events = np.bincount(places, weights * values[:, 1])
        censored = np.bincount(places, weights * (1 - values[:, 1]))
        return cls(times, events, censored, np.cumsum((events + censored)[::-1])[::-1])

    @property
    def survival(self) -> Array:
        """Kaplan and Meier's estimate of the chance to outlive each time."""
        return np.cumprod(1 - self.events / self.at_risk)

    @property
    def uncensored(self) -> Array:
        """The same estimate of the chance to be followed beyond each time. Events come first."""
        without_event = np.maximum(self.at_risk - self.events, self.censored)
        shares = np.zeros(len(self.times))
        np.divide(self.censored, without_event, out=shares, where=self.censored > 0)
        return np.cumprod(1 - shares)
