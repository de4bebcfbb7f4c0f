"""One set of training rows, posed as the problems that solvers take."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Dataset
from mklbench.data.exposure import offsets
from mklbench.fitting.factor_cache import FactorCache, Lender
from mklbench.fitting.fit import Kernels, Space, output_units
from mklbench.fitting.kernel_learner import KernelLearner
from mklbench.fitting.model import free_rows
from mklbench.fitting.model_spec import ModelSpec, require_suited_loss
from mklbench.fitting.resources import memory
from mklbench.fitting.resources.clock import Shared
from mklbench.fitting.rows import basis_of_span, centred_basis, loss_rows, row_weights
from mklbench.kernels.factors import Factors
from mklbench.kernels.learning import learns
from mklbench.kernels.rank_limits import RankLimits
from mklbench.objective.losses import Loss
from mklbench.objective.penalty import Penalty
from mklbench.objective.posing import pose
from mklbench.objective.problem import Problem


class Training:
    """Training rows with their weights, their unpenalised terms and a problem for any kernels.

    `weights` replace those that the data and the class weights give. `cache` holds the factors of
    the same rows, if another `Training` has them already.
    """

    def __init__(
        self,
        data: Dataset,
        model_spec: ModelSpec,
        weights: Array | None = None,
        cache: FactorCache | None = None,
    ) -> None:
        self.data = data
        self.model_spec = model_spec
        self.weights = row_weights(data, model_spec) if weights is None else weights
        if not self.weights.any():
            raise InputError("every sample weight is zero")
        require_suited_loss(model_spec.loss, data)
        # Once kernels learn, the dictionary's own factors are of no use to draw on.
        drawn_on = replace(model_spec, kernels=()) if model_spec.learns else model_spec
        self._cache = cache or FactorCache(data, drawn_on)
        self.encoder = self._cache.encoder

        # Coded covariates may repeat each other or the constant, so fit a basis of their span.
        unpenalised = free_rows(data.samples, data.schema, self.encoder)
        counts = self.weights > 0
        if data.target_type.is_censored:  # then f is relative to the average row
            self.free_basis = centred_basis(unpenalised[:, counts])
        else:
            if not model_spec.options.fit_intercept:
                unpenalised[0] = 0
            self.free_basis = basis_of_span(unpenalised[:, counts])
        self.free = self.free_basis @ unpenalised
        self.offsets = offsets(data.samples, data.schema)

        self.loss_rows = [
            loss_rows(y, self.weights, self.free, data.target_type) for y in data.loss_targets
        ]
        self.spreads = data.target_type.spreads(data.target[counts]) if model_spec.spreads else ()
        self._spaces: dict[tuple[Kernels, RankLimits, float], Shared[Space]] = {}
        self.learner = KernelLearner(data, self.weights, self.free, self.encoder)

    def learning(self) -> "Training":
        """The same rows, on which kernels learn from the labels. It is this one if none can.

        Its folds learn too, each from its own rows. Without this call, no kernel sees a label.
        """
        if self.model_spec.learns or not any(map(learns, self.model_spec.kernels)):
            return self
        return self._learning

    @cached_property
    def _learning(self) -> "Training":
        return Training(self.data, replace(self.model_spec, learns=True), self.weights)

    def under(self, loss: Loss) -> "Training":
        """The same rows and factors, with another loss."""
        return Training(self.data, replace(self.model_spec, loss=loss), self.weights, self._cache)

    def on_rows(self, rows: Array) -> "Training":
        """A copy with only `rows` in the loss. It shares the factors, which use no target."""
        weights = np.where(np.isin(np.arange(len(self.data)), rows), self.weights, 0.0)
        return Training(self.data, self.model_spec, weights, self._cache)

    def part(self, rows: Array, borrows: bool) -> "Training":
        """Some of the rows, which either borrow their coding and factors or learn their own."""
        data = self.data.take(rows)
        # Tuning adds up several targets' losses in units that no row outside these has shaped.
        model_spec = replace(self.model_spec, spreads=self.spreads)
        if not borrows or model_spec.learns:  # a kernel that has learnt holds labels
            return Training(data, model_spec)
        cache = FactorCache(data, model_spec, Lender(self._cache, rows))
        return Training(data, model_spec, cache=cache)

    def on_kernels(self, kernels: Kernels) -> "Training":
        """The same rows with only some of the kernels, which are not factored again."""
        model_spec = replace(self.model_spec, kernels=kernels)
        return Training(self.data, model_spec, self.weights, self._cache.for_passing_use())

    def space(self, penalty: Penalty, limits: RankLimits | None = None) -> Space:
        """The kernels that a penalty fits, factored up to the limits on their ranks."""
        kernels = penalty.space(self.model_spec.kernels, self.data.schema)
        return self.factored(kernels, limits, penalty.target_scale)

    def factored(
        self, kernels: Kernels, limits: RankLimits | None = None, target_scale: float = 1.0
    ) -> Space:
        """The space of these kernels, which every penalty and lam that uses them shares."""
        key = kernels, self._cache.suited(limits), target_scale
        shared = self._spaces.get(key)
        if shared is None:
            shared = self._spaces[key] = Shared(partial(self._make_space, *key))
        return shared.use()

    def _make_space(self, kernels: Kernels, limits: RankLimits, target_scale: float) -> Space:
        learnt = tuple(map(self.learner, kernels)) if self.model_spec.learns else kernels
        factors = self._cache.factors(learnt, limits)
        problems = self._problems(factors, target_scale)
        return Space(kernels, factors, problems, limits, target_scale, self.spreads)

    def restricted(self, space: Space, kept: Array) -> Space:
        """The space in which only the kernels that are marked in `kept` can be used."""
        factors = space.factors.only(kept)
        return replace(space, factors=factors, problems=self._problems(factors, space.target_scale))

    def richer(self, space: Space) -> Space | None:
        """The same kernels at higher limits of rank, or None unless one is cut and may grow."""
        limits = self.higher_limits(space)
        return self.factored(space.kernels, limits, space.target_scale) if limits else None

    def higher_limits(
        self, space: Space, wanted: Array | None = None, copies: int = 1
    ) -> RankLimits | None:
        """The next limits to try, or None unless a kernel is cut and may grow.

        `wanted` has the positions of those that should, the most urgent first. By default they are
        all that are cut, by how much they lose.
        """
        if wanted is None:
            cut = np.flatnonzero(space.factors.cut)
            wanted = cut[np.argsort(-space.factors.errors[cut], kind="stable")]
        return self._cache.higher_limits(space, wanted, copies)

    def require_double(self, space: Space, user: str) -> None:
        """Refuse a `user` that needs the factors in double precision, if they would not fit."""
        memory.require_double(space.factors.matrix, self.model_spec.options, user)

    def _problems(self, factors: Factors, target_scale: float) -> list[Problem]:
        """Pose the target's problems. Those whose losses have the same rows share matrices."""
        loss = self.model_spec.loss.in_units_of(target_scale)
        all_rows = np.arange(len(self.data))
        by_rows = {all_rows.tobytes(): (factors.matrix, self.free)}  # these need no copy
        problems = []
        for terms in self.loss_rows:
            key = terms.rows.tobytes()
            if key not in by_rows:
                by_rows[key] = factors.matrix.take(terms.rows, 1), self.free.take(terms.rows, 1)
            matrix, free = by_rows[key]
            y = self.data.target_type.posed(terms.y, output_units(target_scale, self.spreads))
            offset = self.offsets[terms.rows] if self.offsets.any() else 0.0
            problems.append(pose(matrix, factors.spectra, free, y, terms.weights, loss, offset))
        return problems
