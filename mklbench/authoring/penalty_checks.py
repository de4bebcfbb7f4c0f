"""Checks of a penalty's mathematics. Its cvxpy formula is the truth that the rest must match."""

from collections.abc import Callable, Iterator
from functools import cached_property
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

    def regulariser(self, spectra: Spectra) -> None:
        return None


class PenaltyChecks(Checks):
    """Of one setting of a penalty."""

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
        self.original, self.f = penalty, Components(SPECTRA)
        self.setting = (
            f"{penalty.spec}, with ranks {SPECTRA.ranks.tolist()} and mu {show(SPECTRA.mu)}"
        )

    @cached_property
    def penalty(self) -> Penalty:
        """What is fitted, once it has learnt from some rows."""
        if not self.original.adapts:
            return self.original
        return _adapted(_trainings(self.original)[0], self.original).penalty

    @property
    def omega(self) -> Regulariser:
        if (omega := self.penalty.regulariser(SPECTRA)) is None:
            raise NotApplicableError("the formula is all there is")
        return omega

    @cached_property
    def _has_variables(self) -> bool:
        parts = self.penalty.formula(self.f), *self.penalty.constraints(self.f)
        return any(x is not self.f.v for part in parts for x in part.variables())

    def _formula_at(self, v: Array, lam: float | Array = 1.0) -> float:
        if self._has_variables:
            cost = cp.Minimize(penalised(self.penalty, self.f, lam))
            program = cp.Problem(cost, [self.f.v == v, *self.penalty.constraints(self.f)])
            run_clarabel(program, tol_gap_abs=1e-10, tol_gap_rel=1e-10)
            return float(program.value)
        self.f.v.value = v
        feasible = all(np.max(c.violation()) <= 1e-7 for c in self.penalty.constraints(self.f))
        return float(penalised(self.penalty, self.f, lam).value) if feasible else np.inf

    def _true_prox(self, v: Array, step: float) -> Array:
        objective = penalised(self.penalty, self.f, step) + cp.sum_squares(self.f.v - v) / 2
        run_clarabel(cp.Problem(cp.Minimize(objective), self.penalty.constraints(self.f)))
        return np.array(self.f.v.value)

    def adapt(self) -> None:
        """For each task that it takes: what it learns is usable, and depends on the rows alone."""
        if not self.original.adapts:
            raise NotApplicableError("it learns nothing before it is fitted")
        solvers = make_solvers("auto")
        for first, again in zip(_trainings(self.original), _trainings(self.original)):
            lam = make_fitter(solvers).lams(first, self.original)[2]
            fit, repeated = (
                make_fitter(solvers).fit(rows, self.original, lam) for rows in (first, again)
            )
            if not fit.converged:
                raise Fault(f"after `adapt`, a {first.data.task} fit ends {fit.status}")
            if not np.allclose(fit.v, repeated.v, rtol=1e-6, atol=1e-9):
                raise Fault("`adapt` gives two results on the same rows; seed what is random")

    def convexity(self) -> None:
        """Of a non-convex penalty, that of the terms that are reweighted."""
        functions: dict[str, Callable[[Array], float]] = {"formula": self._formula_at}
        if omega := self.penalty.regulariser(SPECTRA):
            functions["value"] = omega.value
        for method, function in functions.items():
            if abs(zero := function(np.zeros(len(SPECTRA.mu)))) > 1e-7:
                raise Fault(f"`{method}` is {zero:.4g} at v = 0, and must be 0")
            if method == "formula" and self._has_variables:
                continue  # cvxpy has just solved it, so it is convex by its rules
            for a, other in zip(_points(), list(_points())[::-1]):
                for b in (other, 0 * a, 3 * a):
                    middle, ends = function((a + b) / 2), (function(a) + function(b)) / 2
                    if not -1e-12 <= middle <= ends * (1 + 1e-9) + 1e-12:
                        raise Fault(
                            f"`{method}` is not convex, or is negative: it is {middle:.6g} midway "
                            f"between {show(a)} and {show(b)}, where it averages {ends:.6g}"
                        )
        if not penalised(self.penalty, self.f, 1.0).is_convex():
            raise Fault("cvxpy cannot prove `formula` convex; write it by cvxpy's DCP rules")
        if not all(constraint.is_dcp() for constraint in self.penalty.constraints(self.f)):
            raise Fault("cvxpy cannot prove `constraints` convex; write them by cvxpy's DCP rules")

    def value(self) -> None:
        for v in _points():
            if not np.isclose(
                got := self.omega.value(v), wanted := self._formula_at(v), rtol=1e-6, atol=1e-12
            ):
                raise Fault(
                    f"the regulariser's `value` at {show(v)} is {got:.6g}, and `formula` gives "
                    f"{wanted:.6g}"
                )

    def prox(self) -> None:
        coupling = self.omega.coupling if isinstance(self.omega, Terms) else None
        if coupling and type(coupling).prox is Coupling.prox:
            raise NotApplicableError("the coupling has none, and only `admm` would need it")
        for i, v in enumerate(_points()):
            step = (0.1, 0.5, 2.0, 0.02)[i % 4]
            got, wanted = self.omega.prox(v.copy(), step), self._true_prox(v, step)
            if not np.abs(got - wanted).max() <= 1e-3 * np.abs(v).max():
                raise Fault(
                    f"`prox`({show(v)}, {step}) is {show(got)}, and cvxpy finds "
                    f"{show(wanted.round(5))}"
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
                    f"`conjugate` at {show(u)} is {got:.6g}, and Fenchel-Young needs {wanted:.6g}"
                )
            for far in (x, 10 * x, 1e4 * x):
                got, least = self.omega.conjugate(1.02 * u), 1.02 * u @ far - self._formula_at(far)
                if np.abs(x).max() > 1e-3 and not got >= least - 1e-4 * abs(u @ far):
                    raise Fault(
                        f"`conjugate` at u = {show(1.02 * u)} is {got:.6g}, but u.v - Omega(v) "
                        f"is {least:.6g} at v = {show(far)}"
                    )

    def derivatives(self) -> None:
        omega = self.omega
        if not isinstance(omega, Terms) or (g := omega.coupling) is None:
            raise NotApplicableError("there is no coupling")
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
                    f"the coupling's `{method}` at {show(t)} is {show(got.ravel())}, and "
                    f"differences give {show(wanted.ravel())}"
                )

    def tangent(self) -> None:
        if not isinstance(penalty := self.penalty, NonConvex):
            raise NotApplicableError("the penalty is convex")
        if (terms := penalty.formula(self.f)).shape != (len(SPECTRA),):
            raise Fault("`formula` must give one term for each kernel, to be reweighted")

        def line(v: Array, slopes: Array) -> float:
            self.f.v.value = v
            return (
                self._formula_at(v, slopes) if self._has_variables else float(slopes @ terms.value)
            )

        for lam in np.array([[0.4] * 4, [0.03] * 4, [2.0, 0.1, 0.5, 0.004]]):
            for v, other in zip(_points(), list(_points())[::-1]):
                if not ((slopes := penalty.tangent(lam, SPECTRA, v)) >= -1e-12).all():
                    raise Fault(f"`tangent` at {show(v)} is {show(slopes)}, and not at least 0")
                at_v = line(v, slopes) - penalty.value(lam, SPECTRA, v)
                steps = (
                    v * (1 + h * (SPECTRA.owner == m)) for m in range(4) for h in (-0.01, 0.01)
                )
                for w in (other, 0 * v, *steps):
                    if not penalty.value(lam, SPECTRA, w) <= line(w, slopes) - at_v + 1e-9:
                        raise Fault(
                            f"with lam = {show(lam)}, `tangent` at {show(v)} lies below `value` "
                            f"at {show(w)}"
                        )

    def lam_max(self) -> None:
        problem = examples.problems(Squared())[0]
        null = entry.null_fit(problem)
        if (claimed := self.penalty.lam_max(null)) is None:
            raise NotApplicableError("it is left to the framework")
        for factor in (1.01, 0.98):
            fit = Reference().solve(
                problem, _FormulaOnly(inner=self.penalty), factor * claimed, Stop()
            )
            if (kept := np.count_nonzero(SPECTRA.norms(fit.v))) if factor > 1 else not fit.v.any():
                raise Fault(
                    f"`lam_max` is {claimed:.6g} for u = {show(null.u)}, but {factor} times that "
                    f"selects {kept} kernels"
                )

    def optimum(self) -> str:
        plain, used = _FormulaOnly(inner=self.penalty), set()
        for name in registry().names("losses"):
            problem = examples.problems(registry().create("losses", name))[0]
            solver = driver.choose(make_solvers("auto"), problem, self.penalty)
            used.add(solver.name)
            lam = 0.2 * entry.path_start(plain, entry.null_fit(problem))[0]
            got = solver.solve(problem, self.penalty, lam, Stop())
            wanted = Reference().solve(problem, plain, lam, Stop()).objective
            if got.status != "ok" or not np.isclose(got.objective, wanted, rtol=1e-5, atol=0):
                raise Fault(
                    f"with the {name} loss at lam = {lam:.4g}, the {solver.name} solver ends "
                    f"{got.status} at {got.objective:.8g}, and cvxpy at {wanted:.8g} with `formula`"
                )
            if isinstance(self.penalty, NonConvex) and (
                driver.solve(solver, problem, self.penalty, lam, Stop()).status != "stationary"
            ):
                raise Fault(f"with the {name} loss at lam = {lam:.4g}, reweighting does not settle")
        slow = ", which is slow" * (Reference.name in used)
        return f"fits run on the solver {' or '.join(sorted(used))}{slow}"


def _trainings(penalty: Penalty, n: int = 40) -> list[Training]:
    """For each task that the penalty takes, rows whose kernels have the ranks of SPECTRA."""
    rng, found = np.random.default_rng(1), []
    x = rng.normal(size=(n, len(SPECTRA.mu)))
    y, schema = x[:, 0] + x[:, 2] + rng.normal(size=n), Schema(tuple(map(Column, "abcdef")))
    kernels = tuple(
        Kernel(str(m), Linear(), tuple(np.flatnonzero(SPECTRA.owner == m).tolist()), view=view)
        for m, view in enumerate("uuvw")
    )
    for target, classes in (y, ()), ((y > 0).astype(int), ("no", "yes")):
        data = Dataset(Samples(x), schema, target, classes)
        training = Training(data, ModelSpec(Options(), kernels, make_loss(None, data.task)))
        try:
            _adapted(training, penalty)
            found.append(training)
        except UnsupportedError:
            if classes and not found:
                raise
    return found


def _adapted(training: Training, penalty: Penalty) -> Adapted:
    return (
        make_fitter()
        .adaptation(training, penalty, training.factored(training.model_spec.kernels))
        .outputs[0]
    )
