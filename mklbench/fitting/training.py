"""One set of training rows: everything learnt from them, and the fits made on them."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np
from scipy.linalg import orth

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Dataset, Samples
from mklbench.fitting.calibration import Calibration
from mklbench.fitting.model import Model, free_rows
from mklbench.fitting.model_spec import ModelSpec
from mklbench.fitting.rescaling import Rescaled
from mklbench.fitting.resources import memory
from mklbench.fitting.resources.clock import off_the_clock
from mklbench.fitting.rows import loss_rows, row_weights
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.factors import Factors, factorise
from mklbench.kernels.kernel import Kernel
from mklbench.objective.adaptation import Adapted
from mklbench.objective.losses import Loss
from mklbench.objective.penalty import NullFit, Penalty
from mklbench.objective.problem import CONVERGED, Problem, Solution, Status
from mklbench.solvers import driver, entry
from mklbench.solvers.base import Solver, Stop
from mklbench.solvers.null import fit_without_kernels

Kernels = tuple[Kernel, ...]
# A fit's cost grows as the cube of the rank, so only `max_rank` takes it higher.
HIGHEST_RANK = 4000
NEARLY_WHOLE = 1.5  # on so few times the rank in rows, a cut saves less than factoring twice costs
RANK_GAIN = 0.01  # the share of the objective that doubling the rank must save


@dataclass(frozen=True, eq=False)
class Space:
    """Factored kernels, with the problem that they pose for each output."""

    kernels: tuple[Kernel, ...]
    factors: Factors
    problems: list[Problem]
    rank: int  # the limit on each computed factor
    unit: float  # the problems hold the target divided by this

    @cached_property
    def nulls(self) -> list[NullFit]:
        return [entry.null_fit(problem) for problem in self.problems]


@dataclass(frozen=True, eq=False)
class Adaptation:
    """What a penalty has made of the training rows."""

    outputs: list[Adapted]
    converged: bool = True  # its pilot fits


@dataclass(frozen=True, eq=False)
class Fit:
    space: Space
    penalty: Penalty
    lam: float | Array
    solver: Solver
    solutions: list[Solution]  # one for each output
    adaptation: Adaptation
    calibration: Calibration | None = None  # of a tuned classifier
    rank_is_enough: bool = False  # a higher rank was tried, and changed little

    @property
    def v(self) -> Array:
        """(outputs, R)"""
        return np.array([self.space.unit * solution.v for solution in self.solutions])

    @property
    def b(self) -> Array:
        """(outputs, k)"""
        return np.array([self.space.unit * solution.b for solution in self.solutions])

    @property
    def objective(self) -> float:
        return float(np.mean([solution.objective for solution in self.solutions]))

    @property
    def interpolates(self) -> bool:
        """Whether the penalty is nearly all of the objective."""
        pairs = zip(self.space.problems, self.solutions)
        return all(p.risk(p.predict(s.v, s.b)) < 0.3 * s.objective for p, s in pairs)

    @property
    def norms(self) -> Array:
        """(outputs, M) |f_m|_n, which means the same under every penalty."""
        return np.array([self.space.factors.spectra.empirical_norms(v) for v in self.v])

    @property
    def sizes(self) -> Array:
        """(M,) The norms' root mean square over the outputs."""
        return np.asarray(np.sqrt(np.mean(self.norms**2, axis=0)))

    @property
    def kernel_weights(self) -> list[Array | None]:
        """For each output, the weights of the equivalent single kernel."""
        spectra, found = self.space.factors.spectra, []
        for adapted, v in zip(self.adaptation.outputs, self.v):
            scales = spectra.each(1.0 if adapted.scales is None else adapted.scales)
            weights = adapted.penalty.kernel_weights(spectra.norms(v) / (scales + (scales == 0)))
            found.append(None if weights is None else weights * scales**2)
        return found

    def by_name(self, norms: Array) -> dict[str, float]:
        """The selected kernels' entries of `norms` (M,). Those of one name are added."""
        named: dict[str, float] = {}
        for m in np.flatnonzero(norms):
            name = self.space.kernels[m].name
            named[name] = named.get(name, 0.0) + float(norms[m])
        return named

    @property
    def components(self) -> dict[str, float]:
        return self.by_name(self.sizes)

    @property
    def gap(self) -> float:
        return max(solution.gap for solution in self.solutions)

    @property
    def status(self) -> Status:
        statuses = [solution.status for solution in self.solutions]
        statuses += [] if self.adaptation.converged else ["unconverged"]
        return next((s for s in statuses if s not in CONVERGED), statuses[0])

    @property
    def converged(self) -> bool:
        return self.status in CONVERGED


class Training:
    def __init__(self, data: Dataset, model_spec: ModelSpec) -> None:
        self.data, self.model_spec = data, model_spec
        self.encoder = Encoder.fit(data.samples, data.schema)
        self._dictionary = model_spec.kernels  # whose factors serve any part of it
        self._factors: dict[tuple[Kernels, int], Factors] = {}
        self._scales: Array | None = None
        self._weigh(row_weights(data, model_spec))

    def _weigh(self, weights: Array) -> None:
        data, model_spec, self.weights = self.data, self.model_spec, weights
        if not self.weights.any():
            raise InputError("every sample weight is zero")
        # Coded covariates may repeat each other or the constant, so fit a basis of their span.
        free = free_rows(data.samples, data.schema, self.encoder)
        free[0] *= model_spec.options.fit_intercept
        self.free_basis = orth(free[:, self.weights > 0], 1e-10).T
        self.free_basis *= np.where(self.free_basis[:, :1] < 0, -1, 1)
        self.free = self.free_basis @ free
        self.loss_rows = [
            loss_rows(y, self.weights, self.free, bool(data.classes)) for y in data.loss_targets
        ]
        self._spaces: dict[tuple[Kernels, int, float], Space] = {}
        self._adaptations: dict[tuple[int, Space], tuple[Penalty, Adaptation]] = {}
        self._latest: tuple[Problem, Adapted, Rescaled] | None = None

    def under(self, loss: Loss) -> "Training":
        """The same rows and factors, with another loss."""
        other = copy(self)
        other.model_spec, other._spaces = replace(self.model_spec, loss=loss), {}
        return other

    def adaptation(self, penalty: Penalty, space: Space) -> Adaptation:
        """Learnt once for each penalty object, so that every method pays for its own pilots."""
        if not penalty.adapts:
            adapted = Adapted(penalty.in_units_of(space.unit), self._scales)
            return Adaptation([adapted] * len(space.problems))
        if (key := (id(penalty), space)) not in self._adaptations:
            from mklbench.fitting.tuning.pilots import (
                adapt,  # pilots are themselves trained and tuned
            )

            self._adaptations[key] = penalty, adapt(self, space, penalty.in_units_of(space.unit))
        return self._adaptations[key][1]

    def _rescaled(self, problem: Problem, adapted: Adapted) -> Rescaled:
        """It holds a copy of the factors, so only the latest is kept."""
        if not self._latest or self._latest[:2] != (problem, adapted):
            self._latest = problem, adapted, Rescaled(problem, adapted.scales)
        return self._latest[2]

    def on_rows(self, rows: Array) -> "Training":
        """With only these rows in the loss. It shares the factors, which hold no label."""
        part = copy(self)
        part._weigh(self.weights * np.isin(np.arange(len(self.data)), rows))
        return part

    def with_scales(self, scales: Array) -> "Training":
        """Where a penalty is of the components f_m / scales_m, unless it adapts its own scales."""
        other = copy(self)
        other._scales = scales
        return other

    def on_kernels(self, kernels: Kernels) -> "Training":
        """With only these of the dictionary's kernels, which are not factored again."""
        part = copy(self)
        part.model_spec = replace(self.model_spec, kernels=kernels)
        part._factors, part._spaces = dict(self._factors), {}
        return part

    def without_kernels(self) -> Model:
        """The best fit of the intercept and the covariates alone."""
        space = self.factored((replace(self.model_spec.kernels[0], leading=0),))
        free = np.array([fit_without_kernels(problem)[1] for problem in space.problems])
        data, loss = self.data, self.model_spec.loss
        return Model(
            data.schema,
            data.classes,
            loss.spec,
            loss.log_odds,
            self.encoder,
            (),
            free @ self.free_basis,
        )

    def space(self, penalty: Penalty, rank: int | None = None) -> Space:
        kernels = penalty.space(self.model_spec.kernels, self.data.schema)
        return self.factored(kernels, rank, penalty.target_scale)

    def factored(self, kernels: Kernels, rank: int | None = None, unit: float = 1.0) -> Space:
        """Factored once, and then shared by every penalty and lam that uses the same kernels."""
        rank = rank or self.model_spec.options.rank
        if (
            not self.model_spec.options.max_rank
            and rank < len(self.data) <= NEARLY_WHOLE * rank <= HIGHEST_RANK
        ):
            rank *= 2
        key = kernels, rank, unit
        if (space := self._spaces.get(key)) is None:
            space = self._spaces[key] = self._pose(self._factorise(*key[:2]), *key)
        return space

    def _factorise(self, kernels: Kernels, rank: int) -> Factors:
        if (kernels, rank) not in self._factors:
            options, own = self.model_spec.options.but(max_rank=rank), self._dictionary
            shared = kernels != own and not set(own).isdisjoint(
                replace(k, leading=None) for k in kernels
            )
            known = self._factorise(own, rank) if shared else None
            with off_the_clock():
                memory.require(self.data, kernels, len(self.data), options)
                factors = factorise(kernels, self.data.samples, self.encoder, options, known)
            self._factors[kernels, rank] = factors
        return self._factors[kernels, rank]

    def _pose(self, factors: Factors, kernels: Kernels, rank: int, unit: float) -> Space:
        loss, problems = self.model_spec.loss.in_units_of(unit), []
        taken = {np.arange(len(self.data)).tobytes(): (factors.matrix, self.free)}
        for rows, y, weights, _ in self.loss_rows:
            if rows.tobytes() not in taken:
                taken[rows.tobytes()] = factors.matrix.take(rows, 1), self.free.take(rows, 1)
            matrix, free = taken[rows.tobytes()]
            problems.append(Problem(matrix, factors.spectra, free, y / unit, weights, loss))
        return Space(kernels, factors, problems, rank, unit)

    def higher_rank(self, penalty: Penalty, rank: int, copies: int = 1) -> int | None:
        """The next limit to try, if `rank` cuts a kernel and may grow."""
        space, options = self.space(penalty, rank), self.model_spec.options
        if options.max_rank or not space.factors.cut.any() or 2 * rank > HIGHEST_RANK:
            return None
        try:
            higher = options.but(max_rank=2 * rank)
            memory.require(self.data, space.kernels, len(self.data), higher, copies)
        except InputError:
            return None
        return 2 * rank

    def lams(self, penalty: Penalty, solvers: Sequence[Solver]) -> Array:
        space, count = self.space(penalty), self.model_spec.options.n_lams

        def grid(problems: list[Problem], nulls: list[NullFit], own: Penalty) -> Array:
            solver = driver.choose(solvers, problems[0], own)
            return entry.lam_grid(solver, problems, nulls, own, count)

        if not penalty.adapts and self._scales is None:
            return grid(space.problems, space.nulls, penalty.in_units_of(space.unit))
        pairs = zip(space.problems, self.adaptation(penalty, space).outputs)
        posed = ((self._rescaled(p, adapted).problem, adapted.penalty) for p, adapted in pairs)
        return np.asarray(np.max([grid([p], [entry.null_fit(p)], own) for p, own in posed], axis=0))

    def solve(
        self,
        penalty: Penalty,
        lam: float | Array,
        solvers: Sequence[Solver],
        stop: Stop,
        rank: int | None = None,
        start: Fit | None = None,
    ) -> Fit:
        """`start` is a fit on these rows, of the same rank, at another lam or setting."""
        if start and start.penalty is penalty:
            starts = start.solutions
            return self._solve(start.space, penalty, start.adaptation, lam, solvers, stop, starts)
        space = self.space(penalty, rank)
        alike = start and start.space is space and not penalty.adapts
        starts = [solution.bare() for solution in start.solutions] if start and alike else []
        adaptation = self.adaptation(penalty, space)
        return self._solve(space, penalty, adaptation, lam, solvers, stop, starts)

    def _solve(
        self,
        space: Space,
        penalty: Penalty,
        adaptation: Adaptation,
        lam: float | Array,
        solvers: Sequence[Solver],
        stop: Stop,
        starts: Sequence[Solution] = (),
    ) -> Fit:
        solutions = []
        for problem, adapted, near in zip_longest(space.problems, adaptation.outputs, starts):
            posed, own = self._rescaled(problem, adapted), adapted.penalty
            solver = driver.choose(solvers, posed.problem, own)
            solution = driver.solve(solver, posed.problem, own, lam, stop, posed.inward(near))
            solutions.append(posed.outward(solution))
        return Fit(space, penalty, lam, solver, solutions, adaptation)

    def path(
        self,
        penalty: Penalty,
        lams: Sequence[float | Array] | Array,
        solvers: Sequence[Solver],
        stop: Stop,
        rank: int | None = None,
    ) -> Iterator[Fit]:
        """Each fit starts from the one before."""
        fit = None
        for lam in lams:
            fit = self.solve(penalty, lam, solvers, stop, rank, fit)
            yield fit

    def fit(self, penalty: Penalty, lam: float | Array, solvers: Sequence[Solver]) -> Fit:
        """Where a kernel is cut, its rank grows until that hardly lowers the objective."""
        stop = self.model_spec.options.stop
        fit = self.solve(penalty, lam, solvers, stop)
        while fit.converged and (rank := self.higher_rank(penalty, fit.space.rank)):
            before, fit = fit.objective, self.solve(penalty, lam, solvers, stop, rank)
            if fit.objective > (1 - RANK_GAIN) * before:
                return replace(fit, rank_is_enough=True)
        return fit

    def refit(self, fit: Fit, kept: Array) -> Fit:
        """The same penalty and lam, with only the kernels marked in `kept`."""
        old, stop = fit.space, self.model_spec.options.tuning_stop
        space = self._pose(old.factors.only(kept), old.kernels, old.rank, old.unit)
        refitted = self._solve(space, fit.penalty, fit.adaptation, fit.lam, [fit.solver], stop)
        return replace(refitted, calibration=fit.calibration)

    def model(self, *fits: Fit) -> Model:
        """The fits, which share a space, as the consecutive outputs of one model."""
        factors, v = fits[0].space.factors, np.concatenate([fit.v for fit in fits])
        used = np.unique(factors.spectra.owner[v.any(axis=0)])
        components = (factors.embeddings[m].combined(v[:, factors.spectra.block(m)]) for m in used)
        return Model(
            self.data.schema,
            self.data.classes,
            self.model_spec.loss.spec,
            self.model_spec.loss.log_odds,
            self.encoder,
            tuple(components),
            np.concatenate([fit.b for fit in fits]) @ self.free_basis,
            fits[0].calibration if len(fits) == 1 else None,
        )

    def scores(self, fits: Sequence[Fit], samples: Samples) -> list[Array]:
        """Each fit's (n, outputs) scores, evaluating every kernel only once."""
        outputs = np.split(self.model(*fits).outputs(samples), len(fits), axis=1)
        return [
            f.calibration.ranking_scores(x) if f.calibration else x for f, x in zip(fits, outputs)
        ]
