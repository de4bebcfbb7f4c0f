"""From data to a model, for the estimators and the `fit` command."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mklbench.core.arrays import Array
from mklbench.data.dataset import Dataset
from mklbench.data.splits import Split
from mklbench.fitting import memory
from mklbench.fitting.folds import inner_folds
from mklbench.fitting.model import Model
from mklbench.fitting.recipe import Recipe
from mklbench.fitting.remarks import remarks
from mklbench.fitting.training import Fit, Training, blas
from mklbench.fitting.tuning import Tuning, tune
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Status
from mklbench.solvers.base import Solver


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
    splits: Iterable[Split] | None = None,
) -> Learnt:
    """Fit on all of `data`, after tuning if there is no `lam`."""
    memory.require(
        data,
        recipe.kernels,
        len(data),
        recipe.options,
        1 if lam is not None else recipe.options.folds,
    )
    with blas().limit(limits=1):
        training, tuning = Training(data, recipe), None
        if lam is None:
            tuning = tune(training, inner_folds(training, seed, splits), penalty, solvers)
            fit = tuning.fit(training, solvers)
        else:
            fit = training.fit(penalty, lam, solvers)
        for remark in remarks(training, fit, tuned=lam is None):
            warnings.warn(remark, stacklevel=3)
        return Learnt(fit, training.model(fit), tuning)
