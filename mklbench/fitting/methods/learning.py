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
from mklbench.fitting.fit import Fit
from mklbench.fitting.model import Model
from mklbench.fitting.model_spec import ModelSpec
from mklbench.fitting.remarks import remarks
from mklbench.fitting.resources import memory
from mklbench.fitting.resources.clock import Stopwatch
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.folds import Fold, inner_folds
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench.fitting.tuning.tuner import Tuning, tune
from mklbench.fitting.wild import on_wild_cells, on_wild_targets, stray_targets
from mklbench.kernels.encoder import compact
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Status
from mklbench.solvers.base import Solver


@dataclass(frozen=True, eq=False)
class TunedFit:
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
) -> TunedFit:
    fitter = make_fitter(solvers)
    with Stopwatch() as watch:
        tuning = tune(training, folds, penalty, fitter)
    return TunedFit(training, tuning.fit(training, fitter), tuning, watch.seconds)


def learn(
    data: Dataset,
    model_spec: ModelSpec,
    penalty: Penalty,
    lam: float | Array | None,
    solvers: Sequence[Solver],
    seed: int,
    splits: Iterable[Split] | None = None,
) -> TunedFit:
    """Fit on all of `data`, after tuning if there is no `lam`."""
    data = replace(data, samples=compact(data.samples))
    said_of_target = ""
    if lam is None:  # a given lam poses an exact problem, on every row
        said_of_target, data = on_wild_targets(data), _without_weight(data, stray_targets(data))
    copies = model_spec.options.folds if lam is None else 1
    memory.require(data, model_spec.kernels, len(data), model_spec.options, copies)
    with one_thread():
        training = Training(data, model_spec)
        if lam is None:
            tuned_fit = tuned(training, inner_folds(training, seed, splits), penalty, solvers)
        else:
            tuned_fit = TunedFit(training, make_fitter(solvers).fit(training, penalty, lam))
        said_of_cells = on_wild_cells(
            data.samples, data.schema, training.encoder, tuned_fit.fit.space.kernels, data.ids
        )
        wild = [WildValueWarning(words) for words in (said_of_target, said_of_cells) if words]
        for remark in [*wild, *tuned_fit.remarks]:
            warnings.warn(remark, stacklevel=3)
    return tuned_fit


def _without_weight(data: Dataset, rows: Array) -> Dataset:
    """The marked rows keep their places, which the user's own folds refer to."""
    if not rows.any():
        return data
    return replace(data, weights=np.where(rows, 0.0, 1.0 if data.weights is None else data.weights))
