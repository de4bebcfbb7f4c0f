"""Choosing lam and the other parameters on held-out rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import EmptyModelWarning, InputError
from mklbench.data import splits
from mklbench.data.dataset import Dataset
from mklbench.fitting.model import Model
from mklbench.fitting.recipe import Recipe
from mklbench.fitting.training import Fit, Training, blas, row_weights, signed_targets
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Status
from mklbench.solvers.base import Solver

Fold = tuple[Training, Dataset]


@dataclass(frozen=True, eq=False)
class Tuning:
    variants: Sequence[Penalty]
    lams: Array  # (variants, lams), falling
    costs: Array  # (variants, lams, folds); smaller is better
    errors: Array  # (variants, lams) the standard errors of the mean costs
    unconverged: int

    @property
    def best(self) -> tuple[int, int]:
        """(variant, lam). Of settings that the solver's tolerance cannot tell apart, the one
        with the larger lam wins.
        """
        means = self.costs.mean(axis=2)
        tied = means <= means.min() + 1e-3 * min(np.ptp(means), abs(means.min()))
        position = int(tied.any(axis=0).argmax())
        return int(means[:, position].argmin()), position

    @property
    def penalty(self) -> Penalty:
        return self.variants[self.best[0]]

    @property
    def lam(self) -> float:
        return float(self.lams[self.best])

    @property
    def at_edge(self) -> bool:
        return self.best[1] == len(self.lams[0]) - 1

    @property
    def within_one_error(self) -> int:
        """The position of the largest lam whose cost is within one standard error of the best."""
        means = self.costs[self.best[0]].mean(axis=1)
        return int(np.argmax(means <= means[self.best[1]] + self.errors[self.best]))


def inner_folds(training: Training, seed: int) -> list[Fold]:
    """Each fold learns its own imputation, scaling and factors."""
    data, recipe = training.data, training.recipe
    data = data if training.weights.all() else data.take(np.flatnonzero(training.weights))
    return [
        (Training(data.take(train), recipe), data.take(held_out))
        for train, held_out in splits.folds(data, recipe.options.folds, seed)
    ]


def held_out_cost(recipe: Recipe, held_out: Dataset, scores: Array) -> tuple[float, float]:
    """The cost, and its standard error over the rows where it is a mean loss."""
    if recipe.metric:
        value = recipe.metric(held_out.target, scores)
        return -value if recipe.metric.greater_is_better else value, 0.0
    losses = np.mean(
        [recipe.loss.value(y, f) for y, f in zip(signed_targets(held_out), scores.T)], 0
    )
    weights = row_weights(held_out, recipe)
    weights = weights / weights.sum()
    mean = float(weights @ losses)
    return mean, float(np.linalg.norm(weights * (losses - mean)))


def tune(
    training: Training, folds: Sequence[Fold], penalty: Penalty, solvers: Sequence[Solver]
) -> Tuning:
    variants = penalty.variants(training.recipe.kernels)
    lams = np.array([training.lams(variant) for variant in variants])
    results, unconverged = np.empty((*lams.shape, len(folds), 2)), 0
    for k, (inner, held_out) in enumerate(folds):
        for i, variant in enumerate(variants):
            fits = list(inner.path(variant, lams[i], solvers, training.recipe.options.tuning_stop))
            unconverged += sum(not fit.converged for fit in fits)
            scores = inner.scores(fits, held_out.samples)
            results[i, :, k] = [held_out_cost(inner.recipe, held_out, s) for s in scores]
    costs = results[..., np.isfinite(results[..., 0]).all(axis=(0, 1)), 0]
    if not costs.size:
        raise InputError("the tuning metric is not defined on any fold")
    count = costs.shape[2]
    errors = costs.std(axis=2, ddof=1) / np.sqrt(count) if count > 1 else results[:, :, 0, 1]
    return Tuning(variants, lams, costs, errors, unconverged)


@dataclass(frozen=True, eq=False)
class Learnt:
    fit: Fit
    model: Model
    tuning: Tuning | None

    @property
    def status(self) -> Status:
        return "unconverged" if self.tuning and self.tuning.unconverged else self.fit.status


def learn(
    data: Dataset,
    recipe: Recipe,
    penalty: Penalty,
    lam: float | Array | None,
    solvers: Sequence[Solver],
    seed: int,
) -> Learnt:
    """Fit on all of `data`, after tuning if there is no `lam`."""
    with blas().limit(limits=1):
        training, tuning = Training(data, recipe), None
        if lam is None:
            tuning = tune(training, inner_folds(training, seed), penalty, solvers)
            penalty, lam = tuning.penalty, tuning.lam
        fit = training.fit(penalty, lam, solvers)
        if fit.converged and not fit.norms.any():
            warnings.warn(_advice(training, fit), EmptyModelWarning, stacklevel=3)
        return Learnt(fit, training.model(fit), tuning)


def _advice(training: Training, fit: Fit) -> str:
    stop = training.recipe.options.stop
    path = training.path(fit.penalty, training.lams(fit.penalty), [fit.solver], stop)
    if (useful := next((other for other in path if other.norms.any()), None)) is None:
        return "no kernel was selected, and no lam selects one: the kernels cannot fit this target"
    return (
        f"no kernel was selected: lam={np.max(fit.lam):.3g} is too large, and "
        f"lam={useful.lam:.3g} selects {useful.norms.any(axis=0).sum()}"
    )
