"""How well a way of learning predicts new rows, beside the covariates alone.

The cost that tuning chose by is the least of many, and so too low. Here all the learning, tuning
included, is done again without the rows that score it.
"""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from mklbench.core.arrays import Array
from mklbench.core.errors import (
    EmptyModelWarning,
    InputError,
    RankWarning,
    SeparationWarning,
    WildValueWarning,
)
from mklbench.core.threads import one_thread
from mklbench.data import splits
from mklbench.data.dataset import Dataset
from mklbench.fitting.methods.learning import TunedFit
from mklbench.fitting.metrics import R2, Accuracy, Auc, BalancedAccuracy, Metric, Rmse
from mklbench.fitting.model import Model
from mklbench.fitting.model_spec import ModelSpec
from mklbench.fitting.rows import row_weights
from mklbench.fitting.tuning.folds import row_losses
from mklbench.kernels.kernel import Kernel

FOLDS = 3
# No further fold is fitted once so many rows have been scored, and so many of each class.
ENOUGH_ROWS, ENOUGH_OF_A_CLASS = 1000, 100
LEVEL = 0.05


class Gain(NamedTuple):
    """A fall in the mean held-out loss, with the half-width of its interval."""

    value: float
    half_width: float

    @property
    def is_shown(self) -> bool:
        """Whether the whole interval lies above zero."""
        return self.value > self.half_width


@dataclass(frozen=True)
class Assessment:
    """A block is a view, or a kernel that is in none."""

    folds: int
    rows: int  # that were scored
    scores: dict[str, tuple[float, float]]  # by heading: with the kernels, and without
    gain: Gain  # over the covariates alone
    kernels_help: bool
    blocks: dict[str, Gain]  # what each is worth to the fits; the intervals hold all at once
    converged: bool


@dataclass(frozen=True, eq=False)
class _Scored:
    """One fold. Each loss has an entry for each of its held-out rows."""

    scores: dict[str, tuple[float, float]]
    losses: Array
    baseline_losses: Array
    rise_without_all: Array  # when every kernel's component is taken out of the fit
    rises: dict[str, Array]  # when one block's are
    converged: bool


def block_of(kernel: Kernel) -> str:
    """The name under which a kernel is judged."""
    return kernel.view or kernel.name


def assess(final: TunedFit, learn: Callable[[Dataset], TunedFit], seed: int) -> Assessment:
    """`learn` is what made the `final` fit. Raises InputError if the rows are too few to split."""
    data, model_spec = final.training.data, final.training.model_spec
    blocks = list(dict.fromkeys(block_of(part.kernel) for part in final.model.components))
    folds: list[_Scored] = []
    rows = np.empty(0, dtype=int)
    for train, held_out in splits.folds(data, FOLDS, seed):
        if data.classes and len(np.unique(data.target[train])) < 2:
            raise InputError("a fold's training rows have only one class")
        with one_thread(), warnings.catch_warnings():
            for remark in EmptyModelWarning, RankWarning, SeparationWarning, WildValueWarning:
                warnings.simplefilter("ignore", remark)  # the final fit has made its own
            folds.append(_score(learn(data.take(train)), data, held_out, blocks))
        rows = np.append(rows, held_out)
        if _are_enough(data, rows):
            break
    weights, groups = row_weights(data, model_spec)[rows], splits.group_labels(data)[rows]

    def gain(parts: Iterable[Array], level: float = LEVEL) -> Gain:
        return _mean(np.concatenate(list(parts)), weights, groups, level)

    over_baseline = gain(fold.baseline_losses - fold.losses for fold in folds)
    # A calibration alone can beat the covariates' fit, so the kernels must matter to the model too.
    relied_on = gain(fold.rise_without_all for fold in folds)
    return Assessment(
        folds=len(folds),
        rows=len(rows),
        scores=_mean_scores(folds),
        gain=over_baseline,
        kernels_help=bool(blocks) and over_baseline.is_shown and relied_on.is_shown,
        blocks={b: gain((fold.rises[b] for fold in folds), LEVEL / len(blocks)) for b in blocks},
        converged=all(fold.converged for fold in folds),
    )


def _are_enough(data: Dataset, rows: Array) -> bool:
    if data.classes:
        counts = np.bincount(data.target[rows], minlength=len(data.classes))
        if counts.min() < ENOUGH_OF_A_CLASS:
            return False
    return len(rows) >= ENOUGH_ROWS


def _score(tuned_fit: TunedFit, data: Dataset, rows: Array, blocks: Sequence[str]) -> _Scored:
    test, model_spec = data.take(rows), tuned_fit.training.model_spec
    model, baseline = tuned_fit.model, tuned_fit.training.without_kernels()
    outputs, baseline_outputs = model.outputs(test.samples), baseline.outputs(test.samples)
    losses = _losses(model_spec, model, test, outputs)
    baseline_losses = _losses(model_spec, baseline, test, baseline_outputs)

    parts: dict[str, Array] = {}
    for component in model.components:
        block = block_of(component.kernel)
        parts[block] = parts.get(block, 0) + component(test.samples, model.encoder).T

    def rise_without(part: Array | float) -> Array:
        return np.asarray(_losses(model_spec, model, test, outputs - part) - losses)

    ranked = model.calibration.ranking_scores(outputs) if model.calibration else outputs
    scores = {
        metric.heading or metric.name: (
            metric.weighted(test.target, ranked, test.weights),
            metric.weighted(test.target, baseline_outputs, test.weights),
        )
        for metric in _metrics(model_spec, data)
    }
    shares = row_weights(test, model_spec) / row_weights(test, model_spec).sum()
    scores["loss"] = shares @ losses, shares @ baseline_losses
    return _Scored(
        scores,
        losses,
        baseline_losses,
        rise_without(sum(parts.values())),
        {block: rise_without(parts.get(block, 0.0)) for block in blocks},
        tuned_fit.status != "unconverged",
    )


def _losses(model_spec: ModelSpec, model: Model, test: Dataset, outputs: Array) -> Array:
    """(n,) The log loss of a model that gives probabilities, and else its own loss."""
    if not (test.classes and model.log_odds):
        return row_losses(model_spec, test, outputs)
    scores = model.calibration.scores(outputs) if model.calibration else outputs
    chances = model.probabilities(scores)[np.arange(len(test)), test.target]
    return np.asarray(-np.log(np.maximum(chances, 1e-15)))


def _metrics(model_spec: ModelSpec, data: Dataset) -> list[Metric]:
    """The usual ones for the task, and the one that was tuned for."""
    usual: list[Metric] = []
    if data.classes:
        usual = [BalancedAccuracy() if model_spec.options.class_weight else Accuracy(), Auc()]
    elif not model_spec.loss.has_link(data.target.astype(float)):
        usual = [R2(), Rmse()]
    return [*usual, model_spec.metric] if model_spec.metric else usual


def _mean_scores(folds: Sequence[_Scored]) -> dict[str, tuple[float, float]]:
    """Over the folds in which each is defined."""
    means = {}
    for heading in folds[0].scores:
        pairs = np.array([fold.scores[heading] for fold in folds])
        defined = pairs[~np.isnan(pairs).any(axis=1)]
        if len(defined):
            means[heading] = float(defined[:, 0].mean()), float(defined[:, 1].mean())
    return means


def _mean(values: Array, weights: Array, groups: Array, level: float) -> Gain:
    """With Student's interval, for which each group of rows counts once."""
    shares = weights / weights.sum()
    mean = float(shares @ values)
    members = np.unique(groups, return_inverse=True)[1]
    parts = np.bincount(members, shares * (values - mean))
    count = len(parts)
    if count < 2:
        return Gain(mean, np.inf)
    error = np.sqrt(parts @ parts * count / (count - 1))
    return Gain(mean, float(stdtrit(count - 1, 1 - level / 2) * error))
