"""Scores of predictions for censored times."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.data.targets.survival import LifeTable
from mklbench.fitting.metrics import CurveMetric, Curves, Metric

TIED_RISKS = 1e-8  # risks this close are equal, so that rounding does not rank identical rows


class CIndex(Metric):
    """Harrell's C: among pairs whose order is known, the share in which the riskier ends first"""

    name = "c_index"
    heading = "C index"
    task = "survival"

    def __call__(self, target: Array, scores: Array, weights: Array | None = None) -> float:
        times, events = target.T
        risks = scores[:, 0]
        weights = np.ones(len(times)) if weights is None else weights.astype(float)
        rising = np.sort(risks)
        agreeing, pairs = _count_pairs(
            np.lexsort((events, -times)),
            np.ascontiguousarray(times, dtype=float),
            events > 0,
            weights,
            np.searchsorted(rising, risks),
            np.searchsorted(rising, risks - TIED_RISKS),
            np.searchsorted(rising, risks + TIED_RISKS, side="right"),
        )
        return agreeing / pairs if pairs else np.nan


@compiled
def _count_pairs(
    order: Array,
    times: Array,
    events: Array,
    weights: Array,
    ranks: Array,
    first_tied: Array,
    beyond_tied: Array,
) -> tuple[float, float]:
    """The weight of the pairs that the risks put in the right order, and of all with an order.

    `order` runs from the latest time to the earliest, with the censored rows first among ties. A
    Fenwick tree holds the weight of the rows passed so far, by the rank of their risk.
    """
    tree = np.zeros(len(order) + 1)
    agreeing = pairs = 0.0
    n_passed = 0
    for k in range(len(order)):
        i = order[k]
        if not events[i]:
            continue
        # Events at the same time have no order, so they wait.
        while times[order[n_passed]] > times[i] or not events[order[n_passed]]:
            _add(tree, ranks[order[n_passed]], weights[order[n_passed]])
            n_passed += 1
        lower_and_half_tied = (_below(tree, first_tied[i]) + _below(tree, beyond_tied[i])) / 2
        agreeing += weights[i] * lower_and_half_tied
        pairs += weights[i] * _below(tree, len(order))
    return agreeing, pairs


@compiled
def _add(tree: Array, rank: int, weight: float) -> None:
    node = rank + 1
    while node < len(tree):
        tree[node] += weight
        node += node & -node


@compiled
def _below(tree: Array, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total


class IntegratedBrier(CurveMetric):
    """The squared error of the chance of survival, averaged over time and weighted for censoring"""

    name = "integrated_brier"
    heading = "IBS"
    task = "survival"
    greater_is_better = False

    def of_curves(self, target: Array, curves: Curves, weights: Array) -> float:
        """Graf's score. A known outcome counts by 1 over the chance of being followed so long."""
        times, events = target.T
        table = LifeTable.of(target, weights)
        # After the last row's time, nothing is known of those who were censored.
        is_known = (curves.times < times.max()) | (table.uncensored[-1] > 0)
        grid, chances = curves.times[is_known], curves.chances[:, is_known]
        if len(grid) < 2 or not np.ptp(grid):
            return np.nan

        followed = np.append(1.0, table.uncensored)
        until_event = followed[np.searchsorted(table.times, times)]
        beyond_grid = followed[np.searchsorted(table.times, grid, side="right")]
        has_ended = times[:, None] <= grid
        errors = np.where(
            has_ended,
            (events / until_event)[:, None] * chances**2,
            (1 - chances) ** 2 / beyond_grid,
        )
        by_time = np.average(errors, axis=0, weights=weights)
        return float(np.trapezoid(by_time, grid) / np.ptp(grid))
