"""Checks of a penalty's mathematics. Its cvxpy formula is the truth that the rest must match."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import cloudpickle
import cvxpy as cp
import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.extension.registry import registry
from mklbench.fitting.recipe import make_solvers
from mklbench.kernels.kernel import Kernel
from mklbench.kernels.spectra import Spectra
from mklbench.objective.formula import Components, Expression
from mklbench.objective.losses import Loss, Squared
from mklbench.objective.penalty import NonConvex, Penalty
from mklbench.objective.problem import Problem
from mklbench.objective.regulariser import Regulariser
from mklbench.objective.terms import Terms
from mklbench.solvers import driver, entry
from mklbench.solvers.base import Stop
from mklbench.solvers.reference import Reference, penalised, run_clarabel

# Small enough to read a counter-example: four kernels, of which two form a group.
SPECTRA = Spectra(
    np.array([0.7, 0.3, 1.0, 0.9, 0.1, 1.0]), np.array([2, 1, 2, 1]), np.array([0, 0, 1, 2])
)


class Fault(AssertionError):
    """A check failed."""


@dataclass(frozen=True)
class Outcome:
    check: str
    status: Literal["ok", "skipped", "FAILED"]
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.status:8}{self.check}{': ' * bool(self.detail)}{self.detail}"


def _show(x: Array) -> str:
    return "[" + ", ".join(f"{value + 0:.4g}" for value in x) + "]"


def _points(count: int = 12) -> Iterator[Array]:
    """Of several sizes, some with a kernel at zero."""
    rng = np.random.default_rng(0)
    for i in range(count):
        v = np.round(rng.normal(size=len(SPECTRA.mu)) * (3, 1, 0.3)[i % 3], 2)
        yield v * (SPECTRA.owner != i % 7)


class _FormulaOnly(Penalty):
    """Hides everything but the formula from a solver."""

    name = "formula"
    inner: Penalty

    def formula(self, f: Components) -> Expression:
        return self.inner.formula(f)

    def constraints(self, f: Components) -> list[Expression]:
        return self.inner.constraints(f)


class _Checks:
    """Each method is one check. It raises Fault, or UnsupportedError where it does not apply."""

    def __init__(self, penalty: Penalty) -> None:
        self.penalty, self.f = penalty, Components(SPECTRA)

    @property
    def omega(self) -> Regulariser:
        if (omega := self.penalty.regulariser(SPECTRA)) is None:
            raise UnsupportedError("there is no regulariser method, so fits take the slow path")
        return omega

    def _assume_convex(self) -> None:
        if isinstance(self.penalty, NonConvex):
            raise UnsupportedError("the penalty is not convex")

    def _formula_at(self, v: Array) -> float:
        self.f.v.value = v
        feasible = all(np.max(c.violation()) <= 1e-7 for c in self.penalty.constraints(self.f))
        return float(penalised(self.penalty, self.f, 1.0).value) if feasible else np.inf

    def _true_prox(self, v: Array, step: float) -> Array:
        objective = penalised(self.penalty, self.f, step) + cp.sum_squares(self.f.v - v) / 2
        run_clarabel(cp.Problem(cp.Minimize(objective), self.penalty.constraints(self.f)))
        return np.array(self.f.v.value)

    def convexity(self) -> None:
        self._assume_convex()
        functions: dict[str, Callable[[Array], float]] = {"formula": self._formula_at}
        if omega := self.penalty.regulariser(SPECTRA):
            functions["value"] = omega.value
        for method, function in functions.items():
            if abs(zero := function(np.zeros(len(SPECTRA.mu)))) > 1e-12:
                raise Fault(f"`{method}` is {zero:.4g} at v = 0, and must be 0")
            for a, other in zip(_points(), list(_points())[::-1]):
                for b in (other, 0 * a, 3 * a):
                    middle, ends = function((a + b) / 2), (function(a) + function(b)) / 2
                    if not -1e-12 <= middle <= ends * (1 + 1e-9) + 1e-12:
                        raise Fault(
                            f"`{method}` is not convex, or is negative: it is {middle:.6g} midway "
                            f"between {_show(a)} and {_show(b)}, where it averages {ends:.6g}"
                        )
        if not penalised(self.penalty, self.f, 1.0).is_convex():
            raise Fault("cvxpy cannot prove `formula` convex; write it by cvxpy's DCP rules")

    def value(self) -> None:
        for v in _points():
            if not np.isclose(
                got := self.omega.value(v), wanted := self._formula_at(v), rtol=1e-6, atol=1e-12
            ):
                raise Fault(
                    f"the regulariser's `value` at {_show(v)} is {got:.6g}, and `formula` gives "
                    f"{wanted:.6g}"
                )

    def prox(self) -> None:
        for i, v in enumerate(_points()):
            step = (0.1, 0.5, 2.0, 0.02)[i % 4]
            got, wanted = self.omega.prox(v.copy(), step), self._true_prox(v, step)
            if not np.abs(got - wanted).max() <= 1e-3 * np.abs(v).max():
                raise Fault(
                    f"`prox`({_show(v)}, {step}) is {_show(got)}, and cvxpy finds "
                    f"{_show(wanted.round(5))}"
                )

    def conjugate(self) -> None:
        """Fenchel-Young: Omega(x) + conjugate(u) >= u.x, with equality where x = prox(x + u)."""
        for v in _points():
            x = self._true_prox(v, 1.0)
            u, at_x = v - x, self._formula_at(x)
            # For a norm u is on the edge of the domain, so step just inside it.
            got, wanted = self.omega.conjugate(u * (1 - 3e-4)), u @ x - at_x
            if not abs(got - wanted) <= 2e-3 * abs(u @ x) + 1e-6:
                raise Fault(
                    f"`conjugate` at {_show(u)} is {got:.6g}, and Fenchel-Young needs {wanted:.6g}"
                )
            for far in (x, 10 * x, 1e4 * x):
                got, least = self.omega.conjugate(1.02 * u), 1.02 * u @ far - self._formula_at(far)
                if np.abs(x).max() > 1e-3 and not got >= least - 1e-4 * abs(u @ far):
                    raise Fault(
                        f"`conjugate` at u = {_show(1.02 * u)} is {got:.6g}, but u.v - Omega(v) "
                        f"is {least:.6g} at v = {_show(far)}"
                    )

    def derivatives(self) -> None:
        omega = self.omega
        if not isinstance(omega, Terms) or (g := omega.coupling) is None:
            raise UnsupportedError("there is no coupling")
        t, steps = np.array([0.9, 1.2, 1.0, 0.7]), 1e-6 * np.eye(len(SPECTRA))
        diagonal, factor, vector = g.hessian(t)
        pairs: dict[str, tuple[Array, Any]] = {
            "gradient": (g.gradient(t), g.value),
            "hessian": (np.diag(diagonal) + factor * np.outer(vector, vector), g.gradient),
        }
        for method, (got, lower) in pairs.items():
            wanted = np.array([(lower(t + h) - lower(t - h)) / 2e-6 for h in steps])
            if not np.allclose(got, wanted, rtol=1e-4, atol=1e-6 * np.abs(wanted).max() + 1e-8):
                raise Fault(
                    f"the coupling's `{method}` at {_show(t)} is {_show(got.ravel())}, and "
                    f"differences give {_show(wanted.ravel())}"
                )

    def tangent(self) -> None:
        if not isinstance(self.penalty, NonConvex):
            raise UnsupportedError("the penalty is convex")
        lam = SPECTRA.each(0.4)
        for v, other in zip(_points(), list(_points())[::-1]):
            linear = self.omega.scaled(self.penalty.tangent(lam, SPECTRA, v))
            for w in (other, 0.99 * v, 1.01 * v):
                rise = self.penalty.value(lam, SPECTRA, w) - self.penalty.value(lam, SPECTRA, v)
                if rise > linear.value(w) - linear.value(v) + 1e-10:
                    raise Fault(f"`tangent` at {_show(v)} lies below `value` at {_show(w)}")

    def lam_max(self) -> None:
        problem = _problem(Squared())
        null = entry.null_fit(problem)
        if (claimed := self.penalty.lam_max(null)) is None:
            raise UnsupportedError("it is left to the framework")
        for factor in (1.01, 0.98):
            fit = Reference().solve(
                problem, _FormulaOnly(inner=self.penalty), factor * claimed, Stop()
            )
            if (kept := np.count_nonzero(SPECTRA.norms(fit.v))) if factor > 1 else not fit.v.any():
                raise Fault(
                    f"`lam_max` is {claimed:.6g} for u = {_show(null.u)}, but {factor} times that "
                    f"selects {kept} kernels"
                )

    def optimum(self) -> None:
        self._assume_convex()
        plain = _FormulaOnly(inner=self.penalty)
        for name in registry().names("losses"):
            problem = _problem(registry().create("losses", name))
            solver = driver.choose(make_solvers("auto"), problem, self.penalty)
            lam = 0.2 * entry.path_start(plain, entry.null_fit(problem))[0]
            got = driver.solve(solver, problem, self.penalty, lam, Stop())
            wanted = Reference().solve(problem, plain, lam, Stop()).objective
            if got.status != "ok" or not np.isclose(got.objective, wanted, rtol=1e-5, atol=0):
                raise Fault(
                    f"with the {name} loss at lam = {lam:.4g}, the {solver.name} solver ends "
                    f"{got.status} at {got.objective:.8g} with `regulariser`, and cvxpy at "
                    f"{wanted:.8g} with `formula`"
                )

    def pickling(self) -> None:
        """As it travels to a worker."""
        copy = pickle.loads(cloudpickle.dumps(self.penalty))
        if dict(copy).keys() != dict(self.penalty).keys() or repr(copy) != repr(self.penalty):
            raise Fault(f"it comes back from pickling as {copy!r}")


CHECKS = [name for name in vars(_Checks) if not name.startswith("_") and name != "omega"]


def _problem(loss: Loss, n: int = 24) -> Problem:
    rng = np.random.default_rng(1)
    blocks = [np.linalg.qr(rng.normal(size=(n, rank)))[0].T for rank in SPECTRA.ranks]
    factors = np.vstack(blocks) * np.sqrt(n * SPECTRA.mu)[:, None]
    y = factors[0] + factors[2] + 0.7 * rng.normal(size=n)
    y = np.where(y > np.median(y), 1.0, -1.0) if loss.task == "classification" else y
    return Problem(factors, SPECTRA, np.ones((1, n)), y, np.full(n, 1 / n), loss)


def run_checks(penalty: Penalty) -> Iterator[Outcome]:
    """Each check, at every setting that tuning would try."""
    variants = penalty.variants(tuple(Kernel(str(m)) for m in range(len(SPECTRA))))
    for check in CHECKS:
        outcomes = [_run(check, variant) for variant in variants]
        yield min(outcomes, key=lambda outcome: ("FAILED", "ok", "skipped").index(outcome.status))


def _run(check: str, penalty: Penalty) -> Outcome:
    where = f" ({penalty.spec}, with ranks {SPECTRA.ranks.tolist()} and mu {_show(SPECTRA.mu)})"
    try:
        getattr(_Checks(penalty), check)()
    except UnsupportedError as reason:
        return Outcome(check, "skipped", str(reason))
    except Fault as fault:
        return Outcome(check, "FAILED", f"{fault}{where}")
    except Exception as error:
        return Outcome(check, "FAILED", f"{type(error).__name__}: {error}".splitlines()[0] + where)
    return Outcome(check, "ok")


def check_penalty(penalty: Any) -> None:
    """For pytest. Takes a penalty, its class or its name, and raises AssertionError on a fault."""
    outcomes = run_checks(registry().create("penalties", penalty))
    if faults := [str(outcome) for outcome in outcomes if outcome.status == "FAILED"]:
        raise AssertionError("\n".join(faults))
