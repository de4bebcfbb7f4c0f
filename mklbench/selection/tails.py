"""A p-value by simulation, which stops as soon as the answer is clear (Besag and Clifford 1991)."""

import numpy as np

from mklbench.core.arrays import Array

ENOUGH = 40  # draws that reach the observed value, which give p to within about a sixth
CLEAR = 5  # if no draw has reached it, stop once this many would have, were p at the level
FEWEST_DRAWS = 1000
TOP = 50  # the largest draws, from which the tail is continued


class Tail:
    """Counts the draws that reach an `observed` statistic, to tell its p-value from `level`."""

    def __init__(self, observed: float, level: float) -> None:
        self._observed, self._level = observed, level
        self._draws = self._reached = 0
        self._top = np.empty(0)  # the largest draws

    def add(self, draws: Array) -> None:
        """Count more draws of the statistic under the null hypothesis."""
        self._draws += len(draws)
        # A rare class gives few distinct values, and a tie must not be lost to rounding.
        self._reached += int(np.sum(draws >= self._observed - 1e-7 * (1 + abs(self._observed))))
        self._top = np.sort(np.append(self._top, draws))[-TOP:]

    @property
    def is_settled(self) -> bool:
        """Whether more draws could hardly move p to the other side of the level."""
        if self._reached >= ENOUGH:
            return True
        if self._draws < FEWEST_DRAWS:
            return False
        expected_at_level = self._draws * self._level
        return expected_at_level >= (ENOUGH if self._reached else CLEAR)

    @property
    def p(self) -> float:
        """The share of draws that reach the observed value, which counts as one of them.

        If none does, p is well below the level, and is extrapolated only to rank such blocks. The
        root of the statistic is given an exponential tail, which errs towards a larger p.
        """
        counted = (self._reached + 1) / (self._draws + 1)
        roots = np.sqrt(np.maximum(self._top, 0))
        decay = np.mean(roots - roots[0])
        if self._reached or not decay:
            return counted
        beyond = np.sqrt(max(self._observed, 0)) - roots[-1]
        return float(max(counted * np.exp(-beyond / decay), 1e-300))
