"""The factored problem, its solution, and the certificate that every solver answers to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.core.errors import InputError
from mklbench.core.loops import add_rows
from mklbench.kernels.spectra import Spectra
from mklbench.objective.losses import Loss
from mklbench.objective.regulariser import Regulariser

Status = Literal["ok", "stationary", "skipped", "unconverged", "failed"]
CONVERGED = ("ok", "stationary")
T = TypeVar("T")

_kept: WeakKeyDictionary[Spectra, dict[str, tuple[Array, object, object]]] = WeakKeyDictionary()


class CertificateError(InputError):
    """A lower bound lies above an objective, so a plugin's mathematics is wrong."""


@compiled
def _imbalance(
    alpha: Array, low: Array, high: Array, free: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """alpha within the bounds; its (k,) products with the free rows; and (k, k) how fast those
    fall when it moves along the free rows, each entry in proportion to its size.
    """
    inside, weighted, sized = np.empty_like(alpha), np.empty_like(alpha), np.empty_like(free)
    for i in range(len(alpha)):
        inside[i] = low[i] if alpha[i] < low[i] else high[i] if alpha[i] > high[i] else alpha[i]
        weighted[i] = weights[i] * inside[i]
        for k in range(len(free)):
            sized[k, i] = abs(weighted[i]) * free[k, i]
    return inside, free @ weighted, sized @ free.T


@compiled
def _moved_within(alpha: Array, free: Array, shift: Array, low: Array, high: Array) -> Array:
    """alpha less the shares shift @ free of its size, then shrunk as a whole into the bounds."""
    moved, shares, shrink = np.zeros_like(alpha), add_rows(np.zeros_like(alpha), shift, free), 1.0
    for i in range(len(alpha)):
        new = alpha[i] - abs(alpha[i]) * shares[i]
        if not abs(new) < 1e-14 * abs(alpha[i]):
            moved[i] = new
            if new < low[i] or new > high[i]:
                shrink = min(shrink, (low[i] if new < low[i] else high[i]) / new)
    for i in range(len(alpha)):
        moved[i] = min(max(shrink * moved[i], low[i]), high[i])
    return moved


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise  sum_i weights_i loss(y_i, (v @ factors + b @ free)_i) + lam Omega(v)."""

    factors: Array  # (R, n); within a kernel the rows are orthogonal, with mean squares mu
    spectra: Spectra
    free: Array  # (k, n) independent unpenalised rows: the intercept and any covariates
    y: Array  # (n,)
    weights: Array  # (n,) sum to 1
    loss: Loss

    @cached_property
    def domain(self) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            low, high = np.array(self.loss.domain(self.y), dtype=float)
        encloses_zero = (low <= 0) & (high >= 0)
        if not encloses_zero.all():
            raise InputError(
                f"the {self.loss.name} loss cannot take the target {self.y[~encloses_zero][0]:g}, "
                "at which its `domain` does not enclose 0"
            )
        return low, high

    @cached_property
    def floor(self) -> float:
        """The least mean loss of any f. Risks and bounds are counted from it."""
        return float(self.weights.dot(self.loss.least(self.y)))

    @cached_property
    def has_link(self) -> bool:
        """Whether this is a regression whose f is not on the scale of y."""
        return self.loss.task == "regression" and self.loss.has_link(self.y)

    @cached_property
    def baseline(self) -> Array:
        """(k,) A first guess of b, by least squares."""
        aim = self.y
        if self.has_link:
            # A row's own ideal f may be infinite, so aim at that of the mean.
            mean = np.full(len(self.y), self.weights @ self.y)
            aim = np.nan_to_num(self.loss.ideal(mean), posinf=0, neginf=0)
        root = np.sqrt(self.weights)
        return np.asarray(np.linalg.lstsq((self.free * root).T, aim * root)[0])

    @cached_property
    def scale(self) -> float:
        """The size of a useful f."""
        if self.loss.task == "classification":
            return 1.0
        distances = self.loss.ideal(self.y) - self.baseline @ self.free
        finite = np.isfinite(distances)
        return float(np.sqrt(self.weights[finite] @ distances[finite] ** 2)) or 1.0

    @cached_property
    def rounding(self) -> float:
        """An objective this small is zero, as far as the digits of y and of the loss can tell."""
        if self.loss.task == "classification":
            return 0.0
        if not self.has_link:
            return abs(self.risk(self.y * (1 - 1e-13))) + 1e-14 * abs(self.floor)
        # The loss's terms cancel at the ideal f, so see how much it wavers there. Being a
        # difference, that is small even if a plugin has the ideal f wrong.
        ideal = self.loss.ideal(self.y)
        finite = np.isfinite(ideal)
        y, f = self.y[finite], ideal[finite]
        values = [self.loss.value(y, f + step) for step in np.linspace(0, 1e-11, 20)]
        return 4 * float(self.weights[finite] @ np.ptp(values, axis=0))

    @cached_property
    def has_derivatives(self) -> bool:
        return self.loss.derivatives(self.y[:1], np.zeros(1)) is not None

    def kept(self, name: str, make: Callable[[], T], version: object = None) -> T:
        """`make()`, shared by all problems on these factors until another `version` is asked for.

        It must not hold their spectra, which would then never die.
        """
        known = _kept.setdefault(self.spectra, {})
        factors, old, made = known.get(name, (None, None, None))
        if factors is not self.factors or old != version:
            known[name] = self.factors, version, (made := make())
        return cast(T, made)

    def predict(self, v: Array, b: Array) -> Array:
        if 2 * np.count_nonzero(v) > len(self.factors):
            return np.asarray(v.dot(self.factors) + b.dot(self.free))
        return add_rows(b.dot(self.free), self.spectra.coefficients(v), self.factors)

    def risk(self, f: Array) -> float:
        """The mean loss, above its floor."""
        return float(self.weights.dot(self.loss.value(self.y, f))) - self.floor

    def dual(self, alpha: Array) -> float:
        """The mean of the loss's dual, above the same floor."""
        return float(self.weights.dot(self.loss.dual(self.y, alpha))) - self.floor

    def correlations(self, alpha: Array) -> Array:
        """(R,) u, which is minus the risk's gradient in v when alpha is the loss's."""
        return np.asarray(self.factors.dot(self.weights * alpha))

    def feasible(self, alpha: Array) -> Array:
        """A nearby alpha that is in the loss's domain and orthogonal to the free rows."""
        low, high = self.domain
        # Moving each entry in proportion to its size keeps its sign, unless the move is large.
        alpha, imbalance, matrix = _imbalance(alpha, low, high, self.free, self.weights)
        if len(matrix) == 1:
            shift = imbalance / (matrix[0, 0] or 1)
        else:
            shift = np.linalg.lstsq(matrix, imbalance)[0]
        return _moved_within(alpha, self.free, shift, low, high)

    def lower_bound(self, omega: Regulariser, alpha: Array, u: Array) -> float:
        """No fit has a smaller objective. `alpha` must be feasible, and `u` its correlations."""
        return max(
            self.dual(multiple * alpha) - conjugate
            for multiple, conjugate in omega.feasible_multiples(u)
        )

    def check_bound(self, objective: float, lower_bound: float, alpha: Array, tol: float) -> None:
        """No true bound lies above an objective, beyond the tolerance and rounding."""
        if lower_bound <= objective * (1 + tol):
            return
        # The dual sums terms alpha y, which cancel where the target lies far from zero.
        if lower_bound - objective > self.rounding + 1e-12 * self.weights @ np.abs(alpha * self.y):
            raise CertificateError(
                f"the lower bound {lower_bound:.7g} exceeds the objective {objective:.7g}, so the "
                "penalty's `conjugate` or the loss's `dual` is wrong; `mklbench plugin check` "
                "tests either"
            )

    def gap(self, objective: float, lower_bound: float) -> float:
        if objective <= self.rounding:
            return 0.0
        return max(float(1 - lower_bound / objective), 0.0)  # NaN stays


class Checkpoint(NamedTuple):
    iteration: int
    seconds: float
    gap: float


@dataclass(frozen=True, eq=False)
class Solution:
    v: Array  # (R,) exactly zero on the kernels left out
    b: Array  # (k,)
    alpha: Array  # (n,) the dual point
    objective: float
    gap: float  # relative to the objective
    status: Status
    trace: list[Checkpoint] = field(default_factory=list)

    def bare(self) -> "Solution":
        """As a start for another penalty, without what a solver has kept of this one's path."""
        return Solution(self.v, self.b, self.alpha, self.objective, self.gap, self.status)
