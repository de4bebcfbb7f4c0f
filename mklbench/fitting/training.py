"""One set of training rows: everything learnt from them, and the fits made on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.linalg import orth
from sklearn.utils.class_weight import compute_sample_weight
from threadpoolctl import ThreadpoolController

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Dataset, Samples
from mklbench.fitting import memory
from mklbench.fitting.model import Model, free_rows
from mklbench.fitting.recipe import Recipe, class_weights
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.factors import Factors, factorise
from mklbench.kernels.kernel import Kernel
from mklbench.objective.penalty import NullFit, Penalty
from mklbench.objective.problem import CONVERGED, Problem, Solution, Status
from mklbench.solvers import driver
from mklbench.solvers.base import Solver, Stop


@cache
def blas() -> ThreadpoolController:
    """Fits use one thread: their matrices are small, and results then never depend on the count."""
    return ThreadpoolController()


def signed_targets(data: Dataset) -> Array:
    """(outputs, n) The values, or each class against the rest as +1 and -1."""
    if not data.classes:
        return data.target[None].astype(float)
    positives = [1] if len(data.classes) == 2 else range(len(data.classes))
    return np.array([np.where(data.target == c, 1.0, -1.0) for c in positives])


def row_weights(data: Dataset, recipe: Recipe) -> Array:
    """Sample weights times class weights."""
    weights = np.ones(len(data)) if data.weights is None else data.weights
    if data.classes and recipe.options.class_weight == "balanced":
        return np.asarray(weights * compute_sample_weight("balanced", data.target))
    if data.classes and (by_class := class_weights(recipe.options, data.classes)):
        return np.asarray(weights * np.array(by_class)[data.target])
    return weights


@dataclass(frozen=True, eq=False)
class Space:
    """Factored kernels, with the problem that they pose for each output."""

    kernels: tuple[Kernel, ...]
    factors: Factors
    problems: list[Problem]

    @cached_property
    def nulls(self) -> list[NullFit]:
        return [driver.null_fit(problem) for problem in self.problems]


@dataclass(frozen=True, eq=False)
class Fit:
    space: Space
    penalty: Penalty
    lam: float | Array
    solver: Solver
    solutions: list[Solution]  # one for each output

    @property
    def v(self) -> Array:
        """(outputs, R)"""
        return np.array([solution.v for solution in self.solutions])

    @property
    def norms(self) -> Array:
        """(outputs, M) |f_m|_n, which means the same under every penalty."""
        return np.array([self.space.factors.spectra.empirical_norms(v) for v in self.v])

    @property
    def sizes(self) -> Array:
        """(M,) The norms' root mean square over the outputs."""
        return np.asarray(np.sqrt(np.mean(self.norms**2, axis=0)))

    def by_name(self, norms: Array) -> dict[str, float]:
        """The selected kernels' entries of `norms` (M,)."""
        return {self.space.kernels[m].name: float(norms[m]) for m in np.flatnonzero(norms)}

    @property
    def components(self) -> dict[str, float]:
        return self.by_name(self.sizes)

    @property
    def gap(self) -> float:
        return max(solution.gap for solution in self.solutions)

    @property
    def status(self) -> Status:
        statuses = [solution.status for solution in self.solutions]
        return next((s for s in statuses if s not in CONVERGED), statuses[0])

    @property
    def converged(self) -> bool:
        return self.status in CONVERGED


class Training:
    def __init__(self, data: Dataset, recipe: Recipe) -> None:
        self.data, self.recipe = data, recipe
        self.encoder = Encoder.fit(data.samples.table, data.schema)
        self.weights = row_weights(data, recipe)
        if not self.weights.any():
            raise InputError("every sample weight is zero")
        self.counted = np.flatnonzero(self.weights) if not self.weights.all() else slice(None)
        # Coded covariates may repeat each other or the constant, so fit a basis of their span.
        free = free_rows(data.samples, data.schema, self.encoder)[:, self.counted]
        free[0] *= recipe.options.fit_intercept
        self.free_basis = orth(free, 1e-10).T
        self.free_basis *= np.where(self.free_basis[:, :1] < 0, -1, 1)
        self.free = self.free_basis @ free
        self._spaces: dict[tuple[Kernel, ...], Space] = {}

    def space(self, penalty: Penalty) -> Space:
        return self.factored(penalty.space(self.recipe.kernels, self.data.schema))

    def factored(self, kernels: tuple[Kernel, ...]) -> Space:
        """Factored once, and then shared by every penalty and lam that uses the same kernels."""
        if (space := self._spaces.get(kernels)) is None:
            memory.require(self.data, kernels, len(self.data), self.recipe.options)
            own = self.recipe.kernels
            shared = kernels != own and not set(own).isdisjoint(
                replace(k, leading=None) for k in kernels
            )
            known = self.factored(own).factors if shared else None
            factors = factorise(
                kernels, self.data.samples, self.encoder, self.recipe.options, known
            )
            space = self._spaces[kernels] = self._pose(kernels, factors)
        return space

    def _pose(self, kernels: tuple[Kernel, ...], factors: Factors) -> Space:
        matrix = np.ascontiguousarray(factors.matrix[:, self.counted])
        weights = self.weights[self.counted] / self.weights.sum()
        problems = [
            Problem(matrix, factors.spectra, self.free, y, weights, self.recipe.loss)
            for y in signed_targets(self.data)[:, self.counted]
        ]
        return Space(kernels, factors, problems)

    def refit(self, fit: Fit, kept: Array) -> Fit:
        """The same penalty and lam, with only the kernels marked in `kept`."""
        space = self._pose(fit.space.kernels, fit.space.factors.only(kept))
        stop = self.recipe.options.tuning_stop
        solutions = [
            driver.solve(fit.solver, p, fit.penalty, fit.lam, stop) for p in space.problems
        ]
        return Fit(space, fit.penalty, fit.lam, fit.solver, solutions)

    def lams(self, penalty: Penalty) -> Array:
        nulls = self.space(penalty).nulls
        return driver.lam_grid(penalty, nulls, len(self.data), self.recipe.options.n_lams)

    def path(
        self,
        penalty: Penalty,
        lams: Sequence[float | Array] | Array,
        solvers: Sequence[Solver],
        stop: Stop,
    ) -> Iterator[Fit]:
        """Each fit starts from the one before."""
        space = self.space(penalty)
        solver = driver.choose(solvers, space.problems[0], penalty)
        starts: Sequence[Solution | None] = [None] * len(space.problems)
        for lam in lams:
            starts = solutions = [
                driver.solve(solver, problem, penalty, lam, stop, start)
                for problem, start in zip(space.problems, starts)
            ]
            yield Fit(space, penalty, lam, solver, solutions)

    def fit(self, penalty: Penalty, lam: float | Array, solvers: Sequence[Solver]) -> Fit:
        return next(self.path(penalty, [lam], solvers, self.recipe.options.stop))

    def model(self, *fits: Fit) -> Model:
        """The fits, which share a space, as the consecutive outputs of one model."""
        factors, v = fits[0].space.factors, np.concatenate([fit.v for fit in fits])
        used = np.unique(factors.spectra.owner[v.any(axis=0)])
        components = (factors.embeddings[m].combined(v[:, factors.spectra.block(m)]) for m in used)
        b = np.array([solution.b for fit in fits for solution in fit.solutions])
        return Model(
            self.data.schema,
            self.data.classes,
            self.recipe.loss.spec,
            self.encoder,
            tuple(components),
            b @ self.free_basis,
        )

    def scores(self, fits: Sequence[Fit], samples: Samples) -> list[Array]:
        """Each fit's (n, outputs) scores, evaluating every kernel only once."""
        return list(np.split(self.model(*fits).scores(samples), len(fits), axis=1))
