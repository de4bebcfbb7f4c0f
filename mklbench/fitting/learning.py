"""From data to a model, for the estimators and the `fit` command."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import WildValueWarning
from mklbench.core.threads import one_thread
from mklbench.data.dataset import Dataset
from mklbench.data.splits import Split
from mklbench.fitting import memory
from mklbench.fitting.clock import Stopwatch
from mklbench.fitting.folds import Fold, inner_folds
from mklbench.fitting.model import Model
from mklbench.fitting.recipe import Recipe
from mklbench.fitting.remarks import remarks
from mklbench.fitting.training import Fit, Training
from mklbench.fitting.tuning import Tuning, tune
from mklbench.fitting.wild import on_wild_cells, on_wild_targets, stray_targets
from mklbench.kernels.encoder import compact
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Status
from mklbench.solvers.base import Solver


@dataclass(frozen=True, eq=False)
class Learnt:
    """A penalty's final fit, and how its lam was chosen."""

    training: Training
    fit: Fit
    tuning: Tuning | None = None
    tuning_seconds: float | None = None

    @cached_property
    def model(self) -> Model:
        return self.training.model(self.fit)

    @property
    def shortfall(self) -> str:
        if self.tuning and self.tuning.unconverged:
            return f"{self.tuning.unconverged} tuning fits fell short"
        return "" if self.fit.converged else f"stopped at a gap of {self.fit.gap:.1e}"

    @property
    def status(self) -> Status:
        return "unconverged" if self.shortfall else self.fit.status

    @property
    def remarks(self) -> list[Warning]:
        return list(remarks(self.training, self.fit, tuned=self.tuning is not None))


def tuned(
    training: Training, folds: Sequence[Fold], penalty: Penalty, solvers: Sequence[Solver]
) -> Learnt:
    with Stopwatch() as watch:
        tuning = tune(training, folds, penalty, solvers)
    return Learnt(training, tuning.fit(training, solvers), tuning, watch.seconds)


def learn(
    data: Dataset,
    recipe: Recipe,
    penalty: Penalty,
    lam: float | Array | None,
    solvers: Sequence[Solver],
    seed: int,
    splits: Iterable[Split] | None = None,
) -> Learnt:
    """Fit on all of `data`, after tuning if there is no `lam`."""
    data = replace(data, samples=compact(data.samples))
    said_of_target = ""
    if lam is None:  # a given lam poses an exact problem, on every row
        said_of_target, data = on_wild_targets(data), _without_weight(data, stray_targets(data))
    copies = recipe.options.folds if lam is None else 1
    memory.require(data, recipe.kernels, len(data), recipe.options, copies)
    with one_thread():
        training = Training(data, recipe)
        if lam is None:
            learnt = tuned(training, inner_folds(training, seed, splits), penalty, solvers)
        else:
            learnt = Learnt(training, training.fit(penalty, lam, solvers))
        said_of_cells = on_wild_cells(
            data.samples, data.schema, training.encoder, learnt.fit.space.kernels, data.ids
        )
        wild = [WildValueWarning(words) for words in (said_of_target, said_of_cells) if words]
        for remark in [*wild, *learnt.remarks]:
            warnings.warn(remark, stacklevel=3)
    return learnt


def _without_weight(data: Dataset, rows: Array) -> Dataset:
    """The marked rows keep their places, which the user's own folds refer to."""
    if not rows.any():
        return data
    return replace(data, weights=np.where(rows, 0.0, 1.0 if data.weights is None else data.weights))
