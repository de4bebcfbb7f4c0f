"""Checks of a penalty's mathematics. Its cvxpy formula is the truth that the rest must match."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import cycle
from typing import Any

import cvxpy as cp
import numpy as np

from mklbench.authoring import examples
from mklbench.authoring.examples import SPECTRA
from mklbench.authoring.outcomes import Checks, Fault, NotApplicableError, show
from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.data.dataset import Column, Dataset, Samples, Schema
from mklbench.extension.registry import registry
from mklbench.fitting.model_spec import ModelSpec, Options, make_loss, make_solvers
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench.kernels.functions import Linear
from mklbench.kernels.kernel import Kernel
from mklbench.kernels.spectra import Spectra
from mklbench.objective.formula import Components, Expression
from mklbench.objective.losses import Squared
from mklbench.objective.penalty import Adapted, NonConvex, Penalty
from mklbench.objective.regulariser import Regulariser
from mklbench.objective.terms import Coupling, Terms
from mklbench.solvers import driver, entry
from mklbench.solvers.base import Stop
from mklbench.solvers.reference import Reference, penalised, run_clarabel

# The relative errors that are allowed against cvxpy's prox, and against what follows from it.
PROX_TOL, CONJUGATE_TOL = 1e-3, 2e-3
# The multiples of a subgradient that lie just inside and just outside a norm's dual ball.
JUST_INSIDE, JUST_OUTSIDE = 1 - 3e-4, 1.02
ABOVE_LAM_MAX, BELOW_LAM_MAX = 1.01, 0.98  # multiples of it, at which the support is checked
STEP = 1e-6  # of a finite difference
NUDGE = 0.01  # the share by which one kernel is stretched, to test a tangent nearby
NON_CONVEX_ADVICE = (
    "For a concave penalty, subclass `NonConvex` and keep only convex terms in `formula`: see "
    "docs/plugins.md#baselines-and-non-convex-penalties"
)


def _points(count: int = 12) -> list[Array]:
    """Coefficients to test at. They are of several sizes, and some have a kernel at zero."""
    rng = np.random.default_rng(0)
    points = []
    for i in range(count):
        v = np.round(rng.normal(size=len(SPECTRA.mu)) * (3, 1, 0.3)[i % 3], 2)
        v[SPECTRA.owner == i % 7] = 0  # there are 4 kernels, so 3 points in 7 have none at zero
        points.append(v)
    return points


def _pairs() -> Iterator[tuple[Array, Array]]:
    """Pair the first test point with the last, the second with the last but one, and so on."""
    return zip(_points(), reversed(_points()))


class _FormulaOnly(Penalty):
    """Hides everything but the formula from a solver."""

    name = "formula"
    inner: Penalty

    def formula(self, f: Components) -> Expression:
        return self.inner.formula(f)

    def constraints(self, f: Components) -> list[Expression]:
        return self.inner.constraints(f)

    def regulariser(self, spectra: Spectra) -> None:
        return None


class PenaltyChecks(Checks):
    """The checks of one setting of a penalty."""

    original: Penalty
    names = (
        "adapt",
        "convexity",
        "value",
        "prox",
        "conjugate",
        "derivatives",
        "tangent",
        "lam_max",
        "optimum",
        "pickling",
    )

    def __init__(self, penalty: Penalty) -> None:
        self.original = penalty
        self.f = Components(SPECTRA)
        self.setting = f"checking {penalty.spec}"

    @cached_property
    def penalty(self) -> Penalty:
        """The penalty that is fitted, once the original has learnt from some rows."""
        if not self.original.adapts:
            return self.original
        return _adapted(_trainings(self.original)[0], self.original).penalty

    @property
    def omega(self) -> Regulariser:
        """The penalty's regulariser. A check that needs one is skipped if there is none."""
        omega = self.penalty.regulariser(SPECTRA)
        if omega is None:
            raise NotApplicableError("it tests a `regulariser`, and this penalty has none")
        return omega

    @cached_property
    def _has_variables(self) -> bool:
        """Whether the formula has variables of its own, which must be minimised over."""
        trees = self.penalty.formula(self.f), *self.penalty.constraints(self.f)
        return any(x is not self.f.v for tree in trees for x in tree.variables())

    def _unproved_part(self) -> str | None:
        """Name the method that cvxpy cannot prove convex, or return None if it proves both."""
        if not penalised(self.penalty, self.f, 1.0).is_convex():
            return "formula"
        if not all(constraint.is_dcp() for constraint in self.penalty.constraints(self.f)):
            return "constraints"
        return None

    def _skip_unless_convex(self) -> None:
        """Skip a check that has cvxpy solve the formula, if cvxpy would refuse to."""
        if self._unproved_part():
            raise NotApplicableError("convexity must pass first")

    def _formula_at(self, v: Array, lam: float | Array = 1.0) -> float:
        """Evaluate lam Omega(v) from the formula. It is infinite if v breaks a constraint."""
        if self._has_variables:
            self._skip_unless_convex()
            cost = cp.Minimize(penalised(self.penalty, self.f, lam))
            program = cp.Problem(cost, [self.f.v == v, *self.penalty.constraints(self.f)])
            run_clarabel(program, tol_gap_abs=1e-10, tol_gap_rel=1e-10)
            return float(program.value)
        self.f.v.value = v
        feasible = all(np.max(c.violation()) <= 1e-7 for c in self.penalty.constraints(self.f))
        return float(penalised(self.penalty, self.f, lam).value) if feasible else np.inf

    def _true_prox(self, v: Array, step: float) -> Array:
        """Find the prox of the formula, by cvxpy."""
        self._skip_unless_convex()
        objective = penalised(self.penalty, self.f, step) + cp.sum_squares(self.f.v - v) / 2
        run_clarabel(cp.Problem(cp.Minimize(objective), self.penalty.constraints(self.f)))
        return np.array(self.f.v.value)

    def adapt(self) -> str:
        """Check that what `adapt` learns can be fitted, and depends on the rows alone."""
        if not self.original.adapts:
            raise NotApplicableError("it has no `adapt` step that learns from the training rows")
        self._skip_unless_convex()
        solvers = make_solvers("auto")
        for first, again in zip(_trainings(self.original), _trainings(self.original)):
            lam = make_fitter(solvers).lams(first, self.original)[2]  # a little way down the path
            fit, repeated = (
                make_fitter(solvers).fit(rows, self.original, lam) for rows in (first, again)
            )
            if not fit.converged:
                raise Fault(f"after `adapt`, a {first.data.task} fit ends {fit.status}")
            if not np.allclose(fit.v, repeated.v, rtol=1e-6, atol=1e-9):
                raise Fault("`adapt` gives two results on the same rows; seed what is random")
        return "what it learns from the training rows can be fitted, and is the same twice"

    def convexity(self) -> str:
        """Check that `formula` and the regulariser are convex, and least at 0.

        Of a `NonConvex` penalty, they hold only the convex terms that are reweighted.
        """
        # A counter-example says more than cvxpy's refusal, so it is looked for first.
        if not self._has_variables:
            _require_zero_at_zero("formula", self._formula_at)
            _require_convex("formula", self._formula_at)
        unproved = self._unproved_part()
        if unproved:
            raise Fault(
                f"cvxpy cannot prove `{unproved}` convex; write it by the rules at "
                f"https://www.cvxpy.org/tutorial/dcp. {NON_CONVEX_ADVICE}"
            )
        if self._has_variables:
            _require_zero_at_zero("formula", self._formula_at)
        omega = self.penalty.regulariser(SPECTRA)
        if omega:
            _require_zero_at_zero("value", omega.value)
            _require_convex("value", omega.value)
        return "`formula` is convex, and is 0 at f = 0"

    def value(self) -> str:
        """Check the regulariser's `value` against the formula."""
        for v in _points():
            got, wanted = self.omega.value(v), self._formula_at(v)
            if not np.isclose(got, wanted, rtol=1e-6, atol=1e-12):
                raise Fault(
                    f"the regulariser's `value` at {show(v)} is {got:.6g}, and `formula` gives "
                    f"{wanted:.6g}"
                )
        return "the fast solver's form of the penalty (its `regulariser`) equals `formula`"

    def prox(self) -> str:
        """Check the regulariser's `prox` against that of the formula."""
        coupling = self.omega.coupling if isinstance(self.omega, Terms) else None
        if coupling and type(coupling).prox is Coupling.prox:
            raise NotApplicableError("it has no proximal step, which only the solver `admm` needs")
        for v, step in zip(_points(), cycle((0.1, 0.5, 2.0, 0.02))):
            got, wanted = self.omega.prox(v.copy(), step), self._true_prox(v, step)
            if not np.abs(got - wanted).max() <= PROX_TOL * np.abs(v).max():
                raise Fault(
                    f"`prox`({show(v)}, {step}) is {show(got)}, and cvxpy finds "
                    f"{show(wanted.round(5))}"
                )
        return "the regulariser's proximal (shrinking) step agrees with cvxpy's"

    def conjugate(self) -> str:
        """Check that Omega(x) + conjugate(u) >= u.x, with equality where x = prox(x + u)."""
        omega = self.omega
        for v in _points():
            x = self._true_prox(v, 1.0)
            u = v - x
            wanted = u @ x - self._formula_at(x)
            got = omega.conjugate(u * JUST_INSIDE)
            if not abs(got - wanted) <= CONJUGATE_TOL * abs(u @ x) + 1e-6:
                raise Fault(
                    f"`conjugate` at {show(u)} is {got:.6g}, and Fenchel-Young needs {wanted:.6g}"
                )
            if np.abs(x).max() > PROX_TOL:
                self._require_conjugate_above(u, x)
        return "the regulariser's convex conjugate, on which the duality gap rests, is right"

    def _require_conjugate_above(self, u: Array, x: Array) -> None:
        """Check that conjugate(u') >= u'.v - Omega(v), for u' just beyond u and v far along x.

        A norm's conjugate is infinite outside its dual ball, so this catches a ball too large.
        """
        outside = JUST_OUTSIDE * u
        got = self.omega.conjugate(outside)
        for far in (x, 10 * x, 1e4 * x):
            lower_bound = outside @ far - self._formula_at(far)
            if not got >= lower_bound - 1e-4 * abs(u @ far):
                raise Fault(
                    f"`conjugate` at u = {show(outside)} is {got:.6g}, but u.v - Omega(v) "
                    f"is {lower_bound:.6g} at v = {show(far)}"
                )

    def derivatives(self) -> str:
        """Check a coupling's `gradient` and `hessian` against finite differences."""
        coupling = self.omega.coupling if isinstance(self.omega, Terms) else None
        if coupling is None:
            raise NotApplicableError("it has no `Coupling` (a smooth function of all the norms)")
        norms = np.array([0.9, 1.2, 1.0, 0.7])
        diagonal, factor, vector = coupling.hessian(norms)
        hessian = np.diag(diagonal) + factor * np.outer(vector, vector)
        _require_derivative("gradient", coupling.gradient(norms), coupling.value, norms)
        _require_derivative("hessian", hessian, coupling.gradient, norms)
        return "the `Coupling`'s gradient and Hessian match finite differences"

    def tangent(self) -> str:
        """Check that the terms of `formula`, weighted by `tangent`, lie above `value`."""
        penalty = self.penalty
        if not isinstance(penalty, NonConvex):
            raise NotApplicableError(
                "it tests the slopes of a `NonConvex` subclass, and this is not one"
            )
        terms = penalty.formula(self.f)
        if terms.shape != (len(SPECTRA),):
            raise Fault("`formula` must give one term for each kernel, to be reweighted")

        def weighted_terms(v: Array, slopes: Array) -> float:
            if self._has_variables:
                return self._formula_at(v, slopes)
            self.f.v.value = v
            return float(slopes @ terms.value)

        large, small, uneven = np.full(4, 0.4), np.full(4, 0.03), np.array([2.0, 0.1, 0.5, 0.004])
        for lam in large, small, uneven:
            for v, other in _pairs():
                slopes = penalty.tangent(lam, SPECTRA, v)
                if not (slopes >= -1e-12).all():
                    raise Fault(f"`tangent` at {show(v)} is {show(slopes)}, and not at least 0")
                offset = weighted_terms(v, slopes) - penalty.value(lam, SPECTRA, v)
                for w in (other, 0 * v, *_nudged(v)):
                    tangent_at_w = weighted_terms(w, slopes) - offset
                    if not penalty.value(lam, SPECTRA, w) <= tangent_at_w + 1e-9:
                        raise Fault(
                            f"with lam = {show(lam)}, `tangent` at {show(v)} lies below `value` "
                            f"at {show(w)}"
                        )
        return "the slopes by which it is reweighted give lines that lie above `value`"

    def lam_max(self) -> str:
        """Check that nothing is selected just above `lam_max`, and something just below."""
        problem = examples.problems(Squared())[0]
        null = entry.null_fit(problem)
        claimed = self.penalty.lam_max(null)
        if claimed is None:
            raise NotApplicableError(
                "it gives none, so mklbench finds the lam that keeps no kernel"
            )
        self._skip_unless_convex()
        plain = _FormulaOnly(inner=self.penalty)
        for factor, should_select in (ABOVE_LAM_MAX, False), (BELOW_LAM_MAX, True):
            fit = Reference().solve(problem, plain, factor * claimed, Stop())
            kept = np.count_nonzero(SPECTRA.norms(fit.v))
            if bool(kept) != should_select:
                raise Fault(
                    f"`lam_max` is {claimed:.6g} for u = {show(null.u)}, but {factor} times that "
                    f"selects {kept} kernels"
                )
        return "no kernel is kept just above it, and some kernel just below"

    def optimum(self) -> str:
        """Check the default solver's objective against cvxpy's, for every registered loss."""
        self._skip_unless_convex()
        used = {self._optimum_under(loss_name) for loss_name in registry().names("losses")}
        remark = f"fits run on the solver {' or '.join(sorted(used))}"
        if Reference.name in used:
            return f"{remark}, which is slow"
        return f"{remark}, and reach the same optimum as cvxpy"

    def _optimum_under(self, loss_name: str) -> str:
        """Check the optimum under one loss, and return the name of the solver that found it."""
        problem = examples.problems(registry().create("losses", loss_name))[0]
        solver = driver.choose(make_solvers("auto"), problem, self.penalty)
        plain = _FormulaOnly(inner=self.penalty)
        lam = examples.LAM_SHARE * entry.path_start(plain, entry.null_fit(problem))[0]
        where = f"with the {loss_name} loss at lam = {lam:.4g}"
        got = solver.solve(problem, self.penalty, lam, Stop())
        wanted = Reference().solve(problem, plain, lam, Stop()).objective
        if got.status != "ok" or not np.isclose(got.objective, wanted, rtol=1e-5, atol=0):
            raise Fault(
                f"{where}, the {solver.name} solver ends {got.status} at {got.objective:.8g}, and "
                f"cvxpy at {wanted:.8g} with `formula`"
            )
        if isinstance(self.penalty, NonConvex):
            reweighted = driver.solve(solver, problem, self.penalty, lam, Stop())
            if reweighted.status != "stationary":
                raise Fault(f"{where}, reweighting does not settle")
        return solver.name


def _require_zero_at_zero(method: str, function: Callable[[Array], float]) -> None:
    at_zero = function(np.zeros(len(SPECTRA.mu)))
    if abs(at_zero) > 1e-7:
        raise Fault(f"`{method}` is {at_zero:.4g} at v = 0, and must be 0")


def _require_convex(method: str, function: Callable[[Array], float]) -> None:
    """Raise a Fault if the function is negative at a midpoint, or above the mean of its ends."""
    for a, other in _pairs():
        segments = {
            "0 and a test function f": 0 * a,
            "a test function f and 3 f": 3 * a,
            f"v = {show(a)} and v = {show(other)}": other,
        }
        for ends, b in segments.items():
            middle = function((a + b) / 2)
            at_a, at_b = function(a), function(b)
            if not middle >= -1e-12:
                raise Fault(f"`{method}` must be at least 0, but is {middle:.6g} between {ends}")
            mean = (at_a + at_b) / 2
            if not middle <= mean * (1 + 1e-9) + 1e-12:
                raise Fault(
                    f"`{method}` is not convex: midway between {ends} it is {middle:.6g}, above "
                    f"its mean of {mean:.6g} at the two. {NON_CONVEX_ADVICE}"
                )


def _require_derivative(method: str, got: Array, of: Callable[[Array], Any], t: Array) -> None:
    """Raise a Fault unless `got` matches the central differences of a function at t."""
    wanted = np.array([(of(t + h) - of(t - h)) / (2 * STEP) for h in STEP * np.eye(len(t))])
    if not np.allclose(got, wanted, rtol=1e-4, atol=1e-6 * np.abs(wanted).max() + 1e-8):
        raise Fault(
            f"the coupling's `{method}` at {show(t)} is {show(got.ravel())}, and "
            f"differences give {show(wanted.ravel())}"
        )


def _nudged(v: Array) -> Iterator[Array]:
    """Yield v with each kernel in turn a little smaller, and a little larger."""
    for m in range(len(SPECTRA)):
        for stretch in (1 - NUDGE, 1 + NUDGE):
            yield np.where(SPECTRA.owner == m, stretch * v, v)


def _trainings(penalty: Penalty, n: int = 40) -> list[Training]:
    """Make training rows with the ranks of SPECTRA, for each task that the penalty takes.

    Raise the penalty's UnsupportedError if it takes neither a regression nor two classes.
    """
    rng = np.random.default_rng(1)
    x = rng.normal(size=(n, len(SPECTRA.mu)))
    y = x[:, 0] + x[:, 2] + rng.normal(size=n)
    schema = Schema(tuple(map(Column, "abcdef")))
    columns = [tuple(np.flatnonzero(SPECTRA.owner == m).tolist()) for m in range(len(SPECTRA))]
    views = "uuvw"  # the first two kernels share one, as they share a group in SPECTRA
    kernels = tuple(Kernel(str(m), Linear(), columns[m], view=view) for m, view in enumerate(views))
    accepted = []
    for target, classes in (y, ()), ((y > 0).astype(int), ("no", "yes")):
        data = Dataset(Samples(x), schema, target, classes)
        training = Training(data, ModelSpec(Options(), kernels, make_loss(None, data.task)))
        try:
            _adapted(training, penalty)
            accepted.append(training)
        except UnsupportedError:
            if classes and not accepted:  # it has refused both
                raise
    return accepted


def _adapted(training: Training, penalty: Penalty) -> Adapted:
    """What the penalty's `adapt` makes of these rows."""
    space = training.factored(training.model_spec.kernels)
    return make_fitter().adaptation(training, penalty, space).outputs[0]
