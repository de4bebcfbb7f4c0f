"""Checks of a loss's mathematics. Its `value` is the truth that the rest must match."""

from collections.abc import Callable
from functools import cached_property

import cvxpy as cp
import numpy as np
from scipy.optimize import minimize

from mklbench.authoring import examples
from mklbench.authoring.examples import SPECTRA
from mklbench.authoring.outcomes import Checks, Fault, NotApplicableError
from mklbench.core.arrays import Array
from mklbench.fitting.model_spec import make_solvers
from mklbench.objective.cox import Cox
from mklbench.objective.formula import Components, Expression
from mklbench.objective.losses import Loss
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Problem
from mklbench.objective.smooth_loss import SmoothLoss
from mklbench.solvers import driver, entry
from mklbench.solvers.base import Stop
from mklbench.solvers.reference import Reference, run_clarabel

STEP = 1e-6  # of a finite difference
SPREADS = (0.3, 1.0, 3.0)  # of the predictions that are tried
LARGEST_ALPHA = 5  # the largest |alpha| that is tried, as a domain may have no end
ROUNDED_TIP = 1e-7  # the width over which a norm is smoothed at zero, for a search without cvxpy


class _SumOfNorms(Penalty):
    """The plainest penalty, with which a loss is fitted."""

    name = "sum-of-norms"

    def formula(self, f: Components) -> Expression:
        return f.rkhs


class LossChecks(Checks):
    """The checks of a loss, on every kind of target that it takes."""

    names = (
        "value",
        "domain",
        "dual",
        "dual_derivatives",
        "derivatives",
        "mean",
        "optimum",
        "pickling",
    )

    def __init__(self, loss: Loss) -> None:
        self.original = self.loss = loss

    @cached_property
    def y(self) -> Array:
        """The targets that are tried: every example, once for each of SPREADS."""
        self._require_rows()
        return np.tile(np.concatenate(list(examples.targets(self.loss).values())), len(SPREADS))

    @cached_property
    def f(self) -> Array:
        """The outputs that are tried, drawn at random so that none falls on a kink."""
        spreads = np.repeat(SPREADS, len(self.y) // len(SPREADS))
        return np.asarray(spreads * np.random.default_rng(0).normal(size=len(self.y)))

    @cached_property
    def pulls(self) -> Array:
        """Minus the slope of `value` at f, which is the alpha that belongs to f."""
        return -_slope(lambda f: self.loss.value(self.y, f), self.f)

    @cached_property
    def inner_alphas(self) -> Array:
        """Dual points that are spread over the domain, and clear of its ends."""
        low, high = np.clip(self.loss.domain(self.y), -LARGEST_ALPHA, LARGEST_ALPHA)
        shares = np.random.default_rng(1).uniform(0.02, 0.98, len(self.y))
        return np.asarray(low + shares * (high - low))

    def value(self) -> str:
        """Check that the loss is convex, and that any `formula` has the values of `value`."""
        f = cp.Variable(len(self.y))
        f.value = self.f
        formula = self.loss.formula(self.y, f)
        values = self.loss.value(self.y, self.f)
        if np.shape(values) != self.y.shape:
            raise Fault(f"`value` has the shape {np.shape(values)} for {len(self.y)} rows")
        if formula is None:
            self._check_chords(values)
        else:
            self._check_formula(formula, values)
        return f"on {', '.join(examples.targets(self.loss))}"

    def _check_chords(self, values: Array) -> None:
        """Check that `value` lies below its chords, which is all that shows convexity here."""
        for width in SPREADS:
            ends = [self.loss.value(self.y, self.f + step) for step in (-width, width)]
            ceiling = np.fmin(values, np.mean(ends, axis=0))
            source = f"convexity between f - {width:g} and f + {width:g} allows at most"
            self._compare("`value`", values, source, ceiling, f=self.f)

    def _check_formula(self, formula: Expression, values: Array) -> None:
        """Check that the formula is convex, and has these values."""
        if formula.shape != self.y.shape:
            raise Fault(f"`formula` has the shape {formula.shape} for {len(self.y)} rows")
        self._compare("`formula`", formula.value, "`value` gives", values, f=self.f)
        if not formula.is_convex():
            raise Fault("cvxpy cannot prove `formula` convex; write it by cvxpy's DCP rules")

    def domain(self) -> None:
        """Check that `domain` holds minus every slope of `value`.

        A domain that is too wide is caught by the check of `dual`.
        """
        self._require_own("domain")
        nearest = np.clip(self.pulls, *self.loss.domain(self.y))
        slope = "minus the slope of `value` is"
        self._compare("the nearest end of `domain`", nearest, slope, self.pulls, f=self.f)

    def dual(self) -> None:
        """Check that value >= dual - alpha f, with equality where alpha is minus the slope."""
        self._require_own("dual")
        y, loss = self.y, self.loss
        alpha = np.clip(self.pulls, *loss.domain(y))
        wanted = loss.value(y, self.f) + alpha * self.f
        self._compare("`dual`", loss.dual(y, alpha), "Fenchel-Young needs", wanted, alpha=alpha)
        for alpha in self.inner_alphas, np.zeros(len(y)):
            dual = loss.dual(y, alpha)
            for f in self.f, -self.f, 100 * self.f, -100 * self.f:
                with np.errstate(all="ignore"):
                    ceiling = loss.value(y, f) + alpha * f
                self._compare(
                    "`dual`",
                    dual,
                    "`value` + alpha f, which it cannot pass anywhere in `domain`, is",
                    np.fmin(dual, ceiling),
                    alpha=alpha,
                    f=f,
                )

    def dual_derivatives(self) -> None:
        """Check `dual_derivatives` against finite differences of `dual`."""
        self._require_own("dual_derivatives")
        y, loss = self.y, self.loss
        alpha = self.inner_alphas
        first, second = loss.dual_derivatives(y, alpha)
        slope = _slope(lambda a: loss.dual(y, a), alpha)
        bend = -_slope(lambda a: loss.dual_derivatives(y, a)[0], alpha)
        for which, got, wanted in ("first", first, slope), ("second", second, bend):
            what = f"the {which} of `dual_derivatives`"
            self._compare(what, got, "differences give", wanted, alpha=alpha)

    def derivatives(self) -> None:
        """Check `derivatives` against finite differences of `value`."""
        claimed = self.loss.derivatives(self.y, self.f)
        if claimed is None:
            raise NotApplicableError("it has none")

        def pull(f: Array) -> Array:
            return np.asarray((self.loss.derivatives(self.y, f) or claimed)[0])

        bend = -_slope(pull, self.f)
        for which, got, wanted in ("first", claimed[0], self.pulls), ("second", claimed[1], bend):
            what = f"the {which} of `derivatives`"
            self._compare(what, got, "differences give", wanted, f=self.f)

    def mean(self) -> None:
        """Check that the loss of y is least where `mean(f)` is y."""
        if self.loss.task == "classification":
            raise NotApplicableError("only regressions use it")
        if self.loss.lacks_mean(self.y):
            raise NotApplicableError(
                "it has none, but seems to need one, as the loss is not least at f = y; until "
                "you define `mean(f)`, predictions and metrics are on the scale of f"
            )
        best_f = self.loss.ideal(self.y)
        attained = np.isfinite(best_f)  # the logarithm of a count of 0 is not
        means = self.loss.mean(np.where(attained, best_f, 0.0))
        if np.shape(means) != self.y.shape:
            raise Fault(f"`mean` has the shape {np.shape(means)} for {len(self.y)} rows")
        means = np.where(attained, means, self.y)
        self._compare("`mean`", means, "the loss is least there, so it must be", self.y, f=best_f)

    def optimum(self) -> None:
        """Check the solvers' fits against a programme that shares nothing with them."""
        self._require_rows()
        penalty = _SumOfNorms()
        for kind, problem in zip(examples.targets(self.loss), examples.problems(self.loss)):
            null = entry.null_fit(problem)
            lam = examples.LAM_SHARE * entry.path_start(penalty, null)[0]
            wanted = _least_objective(problem, lam)
            for solver in driver.choose(make_solvers("auto"), problem, penalty), Reference():
                fit = solver.solve(problem, penalty, lam, Stop())
                losses = self.loss.value(problem.y, problem.predict(fit.v, fit.b))
                got = losses.mean() + lam * SPECTRA.norms(fit.v).sum()
                if fit.status != "ok" or not np.isclose(got, wanted, rtol=1e-5, atol=1e-7):
                    raise Fault(
                        f"on {kind} at lam = {lam:.4g}, the {solver.name} solver ends {fit.status} "
                        f"at {got:.8g}, and a separate search finds {wanted:.8g}"
                    )

    def _require_rows(self) -> None:
        """Skip a check that takes each row's loss alone, if the loss ties the rows together."""
        if isinstance(self.loss, Cox):
            raise NotApplicableError("it is not a sum over rows")

    def _require_own(self, method: str) -> None:
        """Skip the check of a method that the plugin has not written."""
        if getattr(type(self.loss), method) is getattr(SmoothLoss, method):
            raise NotApplicableError("it follows from `value` and `derivatives`")

    def _compare(self, what: str, got: Array, source: str, wanted: Array, **at: Array) -> None:
        """Raise a Fault unless `got` is close to `wanted`, and show the first row that differs.

        `what` and `source` introduce the two in the message, and `at` has the inputs to show.
        """
        got = np.broadcast_to(got, self.y.shape)  # one number may stand for all
        wrong = np.flatnonzero(~np.isclose(got, wanted, rtol=1e-4, atol=1e-5))
        if len(wrong):
            i = wrong[0]
            place = ", ".join(f"{name} = {x[i]:.6g}" for name, x in {"y": self.y, **at}.items())
            raise Fault(f"at {place}, {what} is {got[i]:.6g}, and {source} {wanted[i]:.6g}")


def _slope(function: Callable[[Array], Array], x: Array) -> Array:
    """Differentiate a function of each row, by central differences."""
    return np.asarray((function(x + STEP) - function(x - STEP)) / (2 * STEP))


def _least_objective(problem: Problem, lam: float) -> float:
    """Minimise the risk plus lam times the sum of the norms, in plain cvxpy if it has a formula."""
    v, b = cp.Variable(len(problem.factors)), cp.Variable()
    losses = problem.loss.formula(problem.y, v @ problem.factors + b)
    if losses is None:
        return _least_by_search(problem, lam)
    risk = problem.weights @ losses
    norms = sum(cp.norm(v[SPECTRA.block(m)]) for m in range(len(SPECTRA)))
    program = cp.Problem(cp.Minimize(risk + lam * norms))
    run_clarabel(program, tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    return float(program.value)


def _least_by_search(problem: Problem, lam: float) -> float:
    """Find the same minimum from `value` alone, by BFGS."""

    def objective(x: Array) -> float:
        v, b = x[:-1], x[-1]
        risk = problem.weights @ problem.loss.value(problem.y, v @ problem.factors + b)
        return float(risk + lam * np.hypot(SPECTRA.norms(v), ROUNDED_TIP).sum())

    start = np.zeros(len(problem.factors) + 1)
    with np.errstate(all="ignore"):
        return float(minimize(objective, start, method="BFGS", jac="3-point", tol=1e-10).fun)
