"""Checks of a loss's mathematics. Its `value` is the truth that the rest must match."""

from collections.abc import Callable
from functools import cached_property

import cvxpy as cp
import numpy as np

from mklbench.authoring import examples
from mklbench.authoring.examples import SPECTRA
from mklbench.authoring.outcomes import Checks, Fault, NotApplicableError
from mklbench.core.arrays import Array
from mklbench.fitting.model_spec import make_solvers
from mklbench.objective.formula import Components, Expression
from mklbench.objective.losses import Loss
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Problem
from mklbench.solvers import driver, entry
from mklbench.solvers.base import Stop
from mklbench.solvers.reference import Reference, run_clarabel

STEP = 1e-6  # of a finite difference
SPREADS = (0.3, 1.0, 3.0)  # of the predictions that are tried
LARGEST_ALPHA = 5  # the largest |alpha| that is tried, as a domain may have no end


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
        """Check that `formula` is convex, and has the values of `value`."""
        f = cp.Variable(len(self.y))
        f.value = self.f
        formula = self.loss.formula(self.y, f)
        values = self.loss.value(self.y, self.f)
        for method, shape in ("value", np.shape(values)), ("formula", formula.shape):
            if shape != self.y.shape:
                raise Fault(f"`{method}` has the shape {shape} for {len(self.y)} rows")
        self._compare("`formula`", formula.value, "`value` gives", values, f=self.f)
        if not formula.is_convex():
            raise Fault("cvxpy cannot prove `formula` convex; write it by cvxpy's DCP rules")
        return f"on {', '.join(examples.targets(self.loss))}"

    def domain(self) -> None:
        """Check that `domain` holds minus every slope of `value`.

        A domain that is too wide is caught by the check of `dual`.
        """
        nearest = np.clip(self.pulls, *self.loss.domain(self.y))
        slope = "minus the slope of `value` is"
        self._compare("the nearest end of `domain`", nearest, slope, self.pulls, f=self.f)

    def dual(self) -> None:
        """Check that value >= dual - alpha f, with equality where alpha is minus the slope."""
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
                        f"at {got:.8g}, and the optimum of `formula` is {wanted:.8g}"
                    )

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
    """Minimise the loss's `formula` plus lam times the sum of the norms, in plain cvxpy."""
    v, b = cp.Variable(len(problem.factors)), cp.Variable()
    risk = problem.weights @ problem.loss.formula(problem.y, v @ problem.factors + b)
    norms = sum(cp.norm(v[SPECTRA.block(m)]) for m in range(len(SPECTRA)))
    program = cp.Problem(cp.Minimize(risk + lam * norms))
    run_clarabel(program, tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    return float(program.value)
