"""g(t) = |t|_p^2, the coupling of the lp penalty."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from mklbench import Coupling


def p_norm(t: np.ndarray, p: float) -> float:
    top = t.max()  # dividing by it keeps large powers from overflowing
    return float(top * ((t / top) ** p).sum() ** (1 / p)) if top > 0 else 0.0


@dataclass(frozen=True)
class SquaredNorm(Coupling):
    p: float

    def value(self, t: np.ndarray) -> float:
        return p_norm(t, self.p) ** 2

    def gradient(self, t: np.ndarray) -> np.ndarray:
        norm = p_norm(t, self.p)
        return np.asarray(2 * norm * (t / (norm or 1)) ** (self.p - 1))

    def hessian(self, t: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        p, share = self.p, t / p_norm(t, self.p)
        return 2 * (p - 1) * share ** (p - 2), 2 * (2 - p), share ** (p - 1)

    def conjugate(self, s: np.ndarray) -> float:
        return p_norm(s, self.p / (self.p - 1) if self.p > 1 else np.inf) ** 2 / 4

    def prox(self, t: np.ndarray, step: float) -> np.ndarray:
        """x solves x + 2 step N (x / N)^(p - 1) = t, where N is the norm of x itself."""
        if not t.any():
            return t
        top = p_norm(t, self.p)
        norm = brentq(
            lambda norm: p_norm(self._shares(t / norm, 2 * step), self.p) - 1,
            top * 1e-3 / (1 + 2 * step * len(t)),
            top * (1 + 1e-12),
            xtol=1e-300,
        )
        return np.asarray(norm * self._shares(t / norm, 2 * step))

    def _shares(self, t: np.ndarray, c: float) -> np.ndarray:
        """The x >= 0 with x + c x^(p - 1) = t."""
        if self.p == 1:
            return np.asarray(np.maximum(t - c, 0))
        # In log x the left side's logarithm is convex, so Newton falls to the root.
        goal, power = np.log(np.maximum(t, 1e-300)), self.p - 1
        log_x = goal.copy()
        for _ in range(100):
            total = np.logaddexp(log_x, np.log(c) + power * log_x)
            share = np.exp(log_x - total)
            log_x -= (total - goal) / (share + (1 - share) * power)
            if (total - goal).max() < 1e-12:
                break
        return np.where(t > 0, np.exp(log_x), 0)
