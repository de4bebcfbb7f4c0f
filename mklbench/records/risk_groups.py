"""Observed survival in groups of rows that a model has ranked without seeing them."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.targets.survival import LifeTable
from mklbench.records.frozen import Frozen, Number

NAMES = ("low", "middle", "high")
MOST_STEPS = 200  # that are kept of a curve


class RiskGroup(Frozen):
    """The Kaplan-Meier curve of one group, from time 0 to its last row's."""

    name: str
    rows: int
    events: int
    times: tuple[Number, ...]
    survival: tuple[Number, ...]


def risk_groups(values: Array, places: Array) -> tuple[RiskGroup, ...]:
    """Divide the (n, 2) times and events into thirds by `places`, which rise with the risk.

    Rows of equal place stay together, so there may be fewer groups.
    """
    thirds = (len(NAMES) * shares_below(places)).astype(int)
    return tuple(_group(NAMES[k], values[thirds == k]) for k in np.unique(thirds))


def shares_below(risks: Array) -> Array:
    """(n,) The share of the rows that have a lower risk than each, with ties as half."""
    rising = np.sort(risks)
    ranks = np.searchsorted(rising, risks) + np.searchsorted(rising, risks, side="right")
    return np.asarray(ranks / (2 * len(risks)))


def _group(name: str, values: Array) -> RiskGroup:
    table = LifeTable.of(values)
    kept = np.unique(np.linspace(0, len(table.times) - 1, MOST_STEPS).round().astype(int))
    return RiskGroup(
        name=name,
        rows=len(values),
        events=int(values[:, 1].sum()),
        times=(0.0, *table.times[kept].tolist()),
        survival=(1.0, *table.survival[kept].tolist()),
    )
