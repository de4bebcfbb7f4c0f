"""The factored problem, its solution, and the certificate that every solver answers to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.core.errors import InputError
from mklbench.core.loops import add_rows
from mklbench.kernels.spectra import Spectra
from mklbench.objective.contrasts import PLAIN, Contrasts
from mklbench.objective.losses import Loss
from mklbench.objective.regulariser import Regulariser

Status = Literal["ok", "stationary", "skipped", "unconverged", "failed"]
CONVERGED = ("ok", "stationary")
T = TypeVar("T")

CANCELLED = 1e-14  # the share of a number that rounding leaves when it is subtracted from itself
TARGET_ROUNDING = 1e-13  # an output within this share of its target is a perfect fit
DUAL_ROUNDING = 1e-12  # of the terms that the dual sums
# The rounding of a loss with a link is taken as a multiple of how much it wavers over these steps.
WAVER_STEPS, WAVER_MULTIPLE = np.linspace(0, 1e-11, 20), 4

# What `Problem.kept` holds: by spectra and name, (the factors, the version, the thing made).
_kept: WeakKeyDictionary[Spectra, dict[str, tuple[Array, object, object]]] = WeakKeyDictionary()


class CertificateError(InputError):
    """A lower bound lies above an objective, so a plugin's mathematics is wrong."""


class Derivatives(NamedTuple):
    """The loss's derivatives in f, without the rows' weights."""

    alpha: Array  # minus the first
    second: Array  # in each of the contrasts
    contrasts: Contrasts = PLAIN


def pooled(v: Array) -> Array:
    """What a penalty sees of v or u: itself, or each entry's Euclidean norm over the T targets."""
    return v if v.ndim == 1 else np.sqrt(np.einsum("tj,tj->j", v, v))


@compiled
def _imbalance(
    alpha: Array, low: Array, high: Array, free: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """Clip alpha to its bounds, and measure how far it then is from orthogonal to the free rows.

    Returns the clipped alpha, its (k,) weighted products with the free rows, and the (k, k) rates
    at which those fall as `_moved_within` shifts it.
    """
    inside, weighted = np.empty_like(alpha), np.empty_like(alpha)
    sized = np.empty_like(free)  # the free rows, times |weights alpha|
    for i in range(len(alpha)):
        if alpha[i] < low[i]:
            inside[i] = low[i]
        elif alpha[i] > high[i]:
            inside[i] = high[i]
        else:
            inside[i] = alpha[i]
        weighted[i] = weights[i] * inside[i]
        for k in range(len(free)):
            sized[k, i] = abs(weighted[i]) * free[k, i]
    return inside, free @ weighted, sized @ free.T


@compiled
def _moved_within(alpha: Array, free: Array, shift: Array, low: Array, high: Array) -> Array:
    """Subtract |alpha| * (shift @ free) from alpha, and shrink it as a whole into its bounds."""
    moved = np.zeros_like(alpha)
    shares = add_rows(np.zeros_like(alpha), shift, free)
    shrink = 1.0
    for i in range(len(alpha)):
        new = alpha[i] - abs(alpha[i]) * shares[i]
        if abs(new) < CANCELLED * abs(alpha[i]):  # only rounding is left, so it becomes zero
            continue
        moved[i] = new
        if new < low[i]:
            shrink = min(shrink, low[i] / new)
        elif new > high[i]:
            shrink = min(shrink, high[i] / new)
    for i in range(len(alpha)):
        moved[i] = min(max(shrink * moved[i], low[i]), high[i])
    return moved


@dataclass(frozen=True, eq=False)
class Problem:
    """The data and the loss of one fit, which a `Solver` is given together with a penalty.

    With the outputs `f = v @ factors + b @ free`, a solver finds the v and b that minimise

        sum_i weights_i loss(y_i, f_i + offset_i) + lam Omega(v)

    It proves that by a lower bound: pass a dual point alpha through `feasible`, and give it and its
    `correlations` to `lower_bound`.

    Attributes
    ----------
    factors : ndarray of shape (R, n)
        The kernels' factors. Those of one kernel are orthogonal, with mean squares `spectra.mu`.
    spectra : Spectra
        How the factors divide among the kernels.
    free : ndarray of shape (k, n)
        The unpenalised functions, which are independent: the intercept and any covariates.
    y : ndarray of shape (n,)
        The targets.
    weights : ndarray of shape (n,)
        The rows' weights, which sum to 1.
    loss : Loss
        The loss of each row.
    offset : ndarray of shape (n,) or float, default=0
        What the loss adds to f, such as the logarithm of a count's exposure.
    """

    kind: ClassVar[str] = "a loss of each row"  # for messages

    factors: Array
    spectra: Spectra
    free: Array
    y: Array
    weights: Array
    loss: Loss
    offset: Array | float = 0.0

    @cached_property
    def domain(self) -> tuple[Array, Array]:
        """The least and the greatest alpha of each row."""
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
    def first_b(self) -> Array:
        """A first guess of the k unpenalised coefficients b, by least squares."""
        aim = self.y
        _ = self.domain  # it refuses a target that the loss cannot take, and every fit begins here
        if self.has_link:
            # A row's own ideal f may be infinite, so aim at that of the mean.
            mean = np.full(len(self.y), self.weights @ self.y)
            aim = np.nan_to_num(self.loss.ideal(mean), posinf=0, neginf=0)
        root = np.sqrt(self.weights)
        return np.asarray(np.linalg.lstsq((self.free * root).T, (aim - self.offset) * root)[0])

    @cached_property
    def scale(self) -> float:
        """The size of a useful f: the root mean square of what the kernels have left to explain."""
        if self.loss.task == "classification":
            return 1.0
        distances = self.loss.ideal(self.y) - self.offset - self.first_b @ self.free
        finite = np.isfinite(distances)
        return float(np.sqrt(self.weights[finite] @ distances[finite] ** 2)) or 1.0

    @cached_property
    def rounding(self) -> float:
        """The objective that counts as zero, as far as the digits of y and of the loss can tell."""
        if self.loss.task == "classification":
            return 0.0
        if not self.has_link:
            # The risk of outputs that differ from the targets only in their last digits.
            nearly = self.y * (1 - TARGET_ROUNDING) - self.offset
            return abs(self.risk(nearly)) + CANCELLED * abs(self.floor)
        # The loss's terms cancel at the ideal f, so see how much it wavers there. Being a
        # difference, that is small even if a plugin has the ideal f wrong.
        ideal = self.loss.ideal(self.y)
        finite = np.isfinite(ideal)
        y, f = self.y[finite], ideal[finite]
        values = [self.loss.value(y, f + step) for step in WAVER_STEPS]
        return WAVER_MULTIPLE * float(self.weights[finite] @ np.ptp(values, axis=0))

    @cached_property
    def has_derivatives(self) -> bool:
        """Whether the loss gives `derivatives`, which Newton's method in f needs."""
        return self.loss.derivatives(self.y[:1], np.zeros(1)) is not None

    @cached_property
    def is_smooth(self) -> bool:
        """Whether the loss has no kink."""
        return self.loss.is_smooth(self.y)

    def kept(self, name: str, make: Callable[[], T], version: object = None) -> T:
        """Make something once, and share it among all problems on these factors.

        Parameters
        ----------
        name : str
            What it is kept under.
        make : callable
            Makes it. The result must not hold `spectra`, which could then never be freed.
        version : object, optional
            It is made again when another version is asked for.

        Returns
        -------
        object
            What `make` returned.
        """
        cache = _kept.setdefault(self.spectra, {})
        factors, kept_version, result = cache.get(name, (None, None, None))
        if factors is not self.factors or kept_version != version:
            result = make()
            cache[name] = self.factors, version, result
        return cast(T, result)

    def predict(self, v: Array, b: Array) -> Array:
        """Compute the outputs f on the training rows.

        Parameters
        ----------
        v : ndarray of shape (R,)
            The kernels' coefficients.
        b : ndarray of shape (k,)
            The unpenalised coefficients.

        Returns
        -------
        ndarray of shape (n,)
        """
        mostly_in_use = 2 * np.count_nonzero(v) > len(self.factors)
        if mostly_in_use:
            return np.asarray(v.dot(self.factors) + b.dot(self.free))
        return add_rows(b.dot(self.free), self.spectra.coefficients(v), self.factors)

    def risk(self, f: Array) -> float:
        """Compute the mean loss, above its `floor`.

        Parameters
        ----------
        f : ndarray of shape (n,)
            The outputs.

        Returns
        -------
        float
        """
        return float(self.weights.dot(self.loss.value(self.y, self._plus_offset(f)))) - self.floor

    def derivatives(self, f: Array) -> Derivatives:
        """Differentiate the loss, if it `has_derivatives`.

        Parameters
        ----------
        f : ndarray of shape (n,)
            The outputs.

        Returns
        -------
        (alpha, second, contrasts)
            Minus the first derivative and the second, each of shape (n,). The contrasts are the
            identity, unless the loss ties rows together.
        """
        derivatives = self.loss.derivatives(self.y, self._plus_offset(f))
        assert derivatives is not None
        alpha, second = derivatives
        zeros = np.zeros(len(f))  # one number may stand for all
        return Derivatives(alpha + zeros, second + zeros)

    def dual(self, alpha: Array) -> float:
        """Compute the mean of the loss's dual, above the same `floor`.

        Parameters
        ----------
        alpha : ndarray of shape (n,)
            A dual point within `domain`.

        Returns
        -------
        float
        """
        duals = self.loss.dual(self.y, alpha) - alpha * self.offset
        return float(self.weights.dot(duals)) - self.floor

    def correlations(self, alpha: Array) -> Array:
        """Compute u, the weighted products of the factors with a dual point.

        Parameters
        ----------
        alpha : ndarray of shape (n,)
            If it is minus the loss's slope, then u is minus the risk's gradient in v.

        Returns
        -------
        ndarray of shape (R,)
        """
        return np.asarray(self.factors.dot(self.weights * alpha))

    def feasible(self, alpha: Array) -> Array:
        """Find a nearby dual point that is within `domain` and orthogonal to `free`.

        Parameters
        ----------
        alpha : ndarray of shape (n,)
            A solver's estimate of the dual point.

        Returns
        -------
        ndarray of shape (n,)
        """
        low, high = self.domain
        # Moving each entry in proportion to its size keeps its sign, unless the move is large.
        alpha, imbalance, matrix = _imbalance(alpha, low, high, self.free, self.weights)
        if len(matrix) == 1:
            shift = imbalance / (matrix[0, 0] or 1)
        else:
            shift = np.linalg.lstsq(matrix, imbalance)[0]
        return _moved_within(alpha, self.free, shift, low, high)

    def lower_bound(self, omega: Regulariser, alpha: Array, u: Array) -> float:
        """Compute a number below which no fit's objective can lie.

        Parameters
        ----------
        omega : Regulariser
            The penalty, already scaled by lam.
        alpha : ndarray of shape (n,)
            A dual point from `feasible`.
        u : ndarray of shape (R,)
            Its `correlations`.

        Returns
        -------
        float
        """
        return max(
            self.dual(multiple * alpha) - conjugate
            for multiple, conjugate in omega.feasible_multiples(pooled(u))
        )

    def check_bound(self, objective: float, lower_bound: float, alpha: Array, tol: float) -> None:
        """Raise CertificateError if the bound passes the objective by more than `tol` allows."""
        if lower_bound <= objective * (1 + tol):
            return
        dual_rounding = DUAL_ROUNDING * self.weights @ np.abs(self._dual_terms(alpha))
        if lower_bound - objective > self.rounding + dual_rounding:
            raise CertificateError(
                f"the lower bound {lower_bound:.7g} exceeds the objective {objective:.7g}, so the "
                "penalty's `conjugate` or the loss's `dual` is wrong; `mklbench plugin check` "
                "tests either"
            )

    def _plus_offset(self, f: Array) -> Array:
        """What the loss is given. Most problems have no offset, and small ones feel the sum."""
        if isinstance(self.offset, float) and not self.offset:
            return f
        return f + self.offset

    def _dual_terms(self, alpha: Array) -> Array:
        """The size of each row's term in the dual. They cancel where y lies far from zero."""
        return np.asarray(alpha * self.y)

    def gap(self, objective: float, lower_bound: float) -> float:
        """The share of the objective by which it may lie above the optimum."""
        if objective <= self.rounding:
            return 0.0
        return max(float(1 - lower_bound / objective), 0.0)  # NaN stays


class Checkpoint(NamedTuple):
    """How far a solver had come after one of its iterations."""

    iteration: int
    seconds: float
    gap: float


@dataclass(frozen=True, eq=False)
class Solution:
    """The result of one solve. A solver gets it from `Progress.solution`.

    Attributes
    ----------
    v : ndarray of shape (R,)
        The kernels' coefficients, which are exactly zero on the kernels left out.
    b : ndarray of shape (k,)
        The unpenalised coefficients.
    alpha : ndarray of shape (n,)
        The dual point.
    objective : float
        The risk plus lam Omega, at v and b.
    gap : float
        The share of the objective by which it may lie above the optimum.
    status : str
        "ok" if the gap meets the tolerance, "stationary" at a stationary point of a non-convex
        penalty, and otherwise "unconverged".
    trace : list of (iteration, seconds, gap)
        How the gap fell.
    shortlist : ndarray of int or None
        Among very many kernels, those that a nearby problem is likeliest to use.
    """

    v: Array
    b: Array
    alpha: Array
    objective: float
    gap: float
    status: Status
    trace: list[Checkpoint] = field(default_factory=list)
    shortlist: Array | None = field(default=None, kw_only=True)

    def bare(self) -> "Solution":
        """Drop what a solver has kept of this penalty's path, to give another penalty a start."""
        fit = self.v, self.b, self.alpha, self.objective, self.gap, self.status
        return Solution(*fit, shortlist=self.shortlist)
