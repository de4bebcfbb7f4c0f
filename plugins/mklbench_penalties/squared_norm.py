"""The coupling of the lp penalty, g(t) = |t|_p^2, where t holds the M RKHS norms."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from mklbench import Coupling

NEWTON_STEPS, NEWTON_TOL = 100, 1e-12
TINY = 1e-300  # stands in for 0 where that has no logarithm, or is not allowed


def p_norm(t: np.ndarray, p: float) -> float:
    """The p-norm of a vector that has no negative entry."""
    top = t.max()  # dividing by it keeps large powers from overflowing
    return float(top * ((t / top) ** p).sum() ** (1 / p)) if top > 0 else 0.0


@dataclass(frozen=True)
class SquaredNorm(Coupling):
    """The square of the p-norm, for p >= 1."""

    p: float

    def value(self, t: np.ndarray) -> float:
        return p_norm(t, self.p) ** 2

    def gradient(self, t: np.ndarray) -> np.ndarray:
        norm = p_norm(t, self.p)
        return np.asarray(2 * norm * (t / (norm or 1)) ** (self.p - 1))

    def hessian(self, t: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        p = self.p
        share = t / p_norm(t, p)
        return 2 * (p - 1) * share ** (p - 2), 2 * (2 - p), share ** (p - 1)

    def conjugate(self, s: np.ndarray) -> float:
        q = self.p / (self.p - 1) if self.p > 1 else np.inf  # 1 / p + 1 / q = 1
        return p_norm(s, q) ** 2 / 4

    def prox(self, t: np.ndarray, step: float) -> np.ndarray:
        """Find the x >= 0 that minimises step |x|_p^2 + |x - t|^2 / 2.

        It solves x + 2 step N (x / N)^(p - 1) = t, where N = |x|_p. Given N, each entry can be
        solved for alone, so N is found by a search for a root.
        """
        if not t.any():
            return t

        def excess(norm: float) -> float:
            """At the true N, the shares x / N have the norm 1."""
            return p_norm(self._shares(t / norm, 2 * step), self.p) - 1

        # N lies between |t| / (1 + 2 step M) and |t|. The bracket leaves room at both ends.
        top = p_norm(t, self.p)
        low = top * 1e-3 / (1 + 2 * step * len(t))
        high = top * (1 + 1e-12)
        norm = brentq(excess, low, high, xtol=TINY)
        return np.asarray(norm * self._shares(t / norm, 2 * step))

    def _shares(self, t: np.ndarray, c: float) -> np.ndarray:
        """The x >= 0 with x + c x^(p - 1) = t."""
        if self.p == 1:
            return np.asarray(np.maximum(t - c, 0))
        # As a function of log x, the logarithm of the left side is convex and increasing. So
        # Newton's steps from x = t, which lies above the root, fall to it without overshooting.
        goal = np.log(np.maximum(t, TINY))
        power = self.p - 1
        log_x = goal.copy()
        for _ in range(NEWTON_STEPS):
            total = np.logaddexp(log_x, np.log(c) + power * log_x)
            share = np.exp(log_x - total)
            log_x -= (total - goal) / (share + (1 - share) * power)
            if (total - goal).max() < NEWTON_TOL:
                break
        return np.where(t > 0, np.exp(log_x), 0)
