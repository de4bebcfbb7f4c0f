"""How well a method predicts new rows, beside a baseline of the covariates alone.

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
from mklbench.extension.registry import registry
from mklbench.fitting.intervals import Forecasts, Intervals, takes_intervals
from mklbench.fitting.methods.all_rows import FullFit, predicting_model
from mklbench.fitting.methods.fitted import Fitted
from mklbench.fitting.metrics import BalancedAccuracy, Metric, Response
from mklbench.fitting.model import LEAST_PROBABILITY, KernelModel, Model, by_blocks, link_of
from mklbench.fitting.model_spec import ModelSpec
from mklbench.fitting.rows import row_weights
from mklbench.fitting.survival_curves import curves_to_score
from mklbench.fitting.tuning.folds import row_losses
from mklbench.kernels.embedding import Embedding
from mklbench.kernels.kernel import Kernel

FOLDS = 3
# No further fold is fitted once so many rows have been scored, and so many of each class.
ENOUGH_ROWS = 1000
ENOUGH_OF_A_CLASS = 100
LEVEL = 0.05  # the chance that an interval misses its gain
CANCELLING = 1.25  # parts cancel if one has this many times the variance of their sum

# From a model, held-out rows and the model's outputs on them, to each row's loss.
RowLosses = Callable[[Model, Dataset, Array], Array]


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
    """What held-out rows show of a method and its blocks, which are views or lone kernels."""

    folds: int
    n_scored: int  # rows
    scores: dict[str, tuple[float, float]]  # by heading: the method's, and the baseline's
    by_target: dict[str, Array]  # by heading, the method's score on each of several targets
    loss_name: str  # the heading of what the gains are in
    gain: Gain  # over the baseline
    kernels_help: bool
    blocks: dict[str, Gain]  # what each is worth to the fits; the intervals hold all at once
    parts_cancel: bool  # then a block may seem worth much only because another undoes it
    converged: bool
    intervals: Intervals | None  # of a regression's errors on the scored rows


@dataclass(frozen=True, eq=False)
class _ScoredFold:
    """What one fold shows. Each array has an entry for each of its held-out rows."""

    scores: dict[str, tuple[float, float]]
    by_target: dict[str, list[float]]
    forecasts: Forecasts
    losses: Array
    baseline_losses: Array
    rise_without_all: Array  # in the loss, when every kernel's component is taken out of the fit
    rises: dict[str, Array]  # the same, when only one block's components are taken out
    largest_part: float  # the greatest variance of a block's part, over that of their sum
    converged: bool


def block_of(kernel: Kernel) -> str:
    """The name of a kernel's block: its view's, or else its own."""
    return kernel.view or kernel.name


def assess(final: FullFit, learn: Callable[[Dataset], FullFit], seed: int) -> Assessment:
    """Run `learn` in each fold, and score it on the held-out rows against the covariates alone.

    `final` is what `learn` made of all rows. Raise InputError if the rows are too few to split.
    """
    data, model_spec = final.lesson.data, final.lesson.training.model_spec
    blocks = list(dict.fromkeys(map(block_of, final.model.kernels)))
    scorer = _Scorer(final, blocks)
    folds: list[_ScoredFold] = []
    rows = np.empty(0, dtype=int)
    for train, held_out in splits.folds(data, FOLDS, seed):
        if data.classes and len(np.unique(data.target[train])) < 2:
            raise InputError("a fold's training rows have only one class")
        with one_thread(), warnings.catch_warnings():
            for remark in EmptyModelWarning, RankWarning, SeparationWarning, WildValueWarning:
                warnings.simplefilter("ignore", remark)  # the final fit has made its own
            folds.append(scorer.score(learn(data.take(train)), data.take(held_out)))
        rows = np.append(rows, held_out)
        if _are_enough(data, rows):
            break
    weights = row_weights(data, model_spec)[rows]
    groups = splits.group_labels(data)[rows]

    def gain(parts: Iterable[Array], level: float = LEVEL) -> Gain:
        return _mean_gain(np.concatenate(list(parts)), weights, groups, level)

    over_baseline = gain(fold.baseline_losses - fold.losses for fold in folds)
    # A calibration alone can beat the covariates' fit, so the kernels must matter to the model too.
    relied_on = gain(fold.rise_without_all for fold in folds)
    # Each block gets an equal part of the level (Bonferroni), so that all intervals hold at once.
    block_gains = {
        block: gain((fold.rises[block] for fold in folds), LEVEL / len(blocks)) for block in blocks
    }
    forecasts = [fold.forecasts for fold in folds]
    link = link_of(model_spec.loss)
    return Assessment(
        folds=len(folds),
        n_scored=len(rows),
        scores=_mean_scores(folds),
        by_target={
            heading: np.ma.masked_invalid([fold.by_target[heading] for fold in folds])
            .mean(axis=0)
            .filled(np.nan)
            for heading in folds[0].by_target
        },
        loss_name=scorer.loss_name,
        gain=over_baseline,
        kernels_help=bool(blocks) and over_baseline.is_shown and relied_on.is_shown,
        blocks=block_gains,
        parts_cancel=bool(np.mean([fold.largest_part for fold in folds]) > CANCELLING),
        converged=all(fold.converged for fold in folds),
        intervals=Intervals.of(forecasts, link) if takes_intervals(data) else None,
    )


def _are_enough(data: Dataset, rows: Array) -> bool:
    """Whether these scored rows make further folds not worth their time."""
    strata = data.strata
    if strata is not None:
        counts = np.bincount(strata[rows], minlength=strata.max() + 1)
        if counts.min() < ENOUGH_OF_A_CLASS:
            return False
    return len(rows) >= ENOUGH_ROWS


class _Scorer:
    """Scores each fold's fit and its baseline in the terms that suit the final fit."""

    def __init__(self, final: FullFit, blocks: Sequence[str]) -> None:
        self.model_spec = final.lesson.training.model_spec
        self.blocks = blocks
        self.metrics = _metrics(self.model_spec, final.lesson.data)
        self.loss_name, self.row_losses = _loss_for(final)

    def score(self, full_fit: FullFit, test: Dataset) -> _ScoredFold:
        """Score a fit on rows that it has not seen."""
        lesson, model = full_fit.lesson, full_fit.model
        training = lesson.training
        baseline = predicting_model(Fitted.from_model(lesson.covariates_only()), lesson)
        outputs = model.outputs(test.samples)
        baseline_outputs = baseline.outputs(test.samples)
        losses = self.row_losses(model, test, outputs)
        baseline_losses = self.row_losses(baseline, test, baseline_outputs)

        model_scores = model.metric_scores_of(test.samples, outputs)
        baseline_scores = baseline.metric_scores_of(test.samples, baseline_outputs)
        responses = (
            Response(outputs, model_scores, curves_to_score(model, training.data, test.samples)),
            Response(
                baseline_outputs,
                baseline_scores,
                curves_to_score(baseline, training.data, test.samples),
            ),
        )
        scores = {
            metric.heading or metric.name: (
                responses[0].score(metric, test),
                responses[1].score(metric, test),
            )
            for metric in self.metrics
        }
        weights = row_weights(test, self.model_spec)
        shares = weights / weights.sum()
        scores[self.loss_name] = shares @ losses, shares @ baseline_losses

        def rise_without(part: Array | float) -> Array:
            return np.asarray(self.row_losses(model, test, outputs - part) - losses)

        parts = _parts_by_block(model, test)
        return _ScoredFold(
            scores,
            _by_target(self.metrics, test, model_scores),
            Forecasts(test, model_scores),
            losses,
            baseline_losses,
            rise_without(sum(parts.values())),
            {block: rise_without(parts.get(block, 0.0)) for block in self.blocks},
            _largest_part(list(parts.values())),
            converged=not full_fit.fitted.shortfall,
        )


def _by_target(metrics: Sequence[Metric], test: Dataset, scores: Array) -> dict[str, list[float]]:
    """By heading, the score on each target. It is empty unless there are several."""
    if not test.target_names:
        return {}
    return {m.heading or m.name: m.by_target(test.target, scores, test.weights) for m in metrics}


def _parts_by_block(model: Model, test: Dataset) -> dict[str, Array]:
    """Each block's (n, outputs) part in the outputs, if the model is a sum of such parts."""
    parts: dict[str, Array] = {}
    if isinstance(model, KernelModel):
        for component in model.components:
            block = block_of(component.kernel)
            parts[block] = parts.get(block, 0) + _values(component, model, test)
    return parts


def _largest_part(parts: Sequence[Array]) -> float:
    """The greatest variance among the (n, outputs) parts, as a share of that of their sum."""
    whole = np.sum(parts, axis=0).var(axis=0).sum() if parts else 0.0
    return float(max(part.var(axis=0).sum() for part in parts) / whole) if whole else 0.0


def _values(component: Embedding, model: KernelModel, test: Dataset) -> Array:
    """(n, outputs) One of the model's components on the rows."""
    return by_blocks(lambda rows: component(rows, model.encoder).T, test.samples)


def _loss_for(final: FullFit) -> tuple[str, RowLosses]:
    """The heading and the form of a loss that means the same for the method and the baseline."""
    model_spec = final.lesson.training.model_spec
    if final.model.log_odds and model_spec.loss.log_odds:
        return "loss", _log_losses
    if final.fitted.on_loss_scale:
        return "loss", lambda _, test, outputs: row_losses(model_spec, test, outputs)
    if final.model.target_type.is_censored:
        raise InputError("its risks are no log hazards; `mklbench compare` scores it")
    return ("error rate" if final.model.classes else "squared error"), _errors


def _log_losses(model: Model, test: Dataset, outputs: Array) -> Array:
    """(n,) Minus the log of the probability that the model gives to each row's true class."""
    chances = model.probabilities_of(outputs)[np.arange(len(test)), test.target]
    return np.asarray(-np.log(np.maximum(chances, LEAST_PROBABILITY)))


def _errors(model: Model, test: Dataset, outputs: Array) -> Array:
    """(n,) 1 for a wrong class and 0 for the right one, or a predicted number's squared error."""
    predicted = model.target_type.predicted(model.scores_of(test.samples, outputs))
    if test.classes:
        return np.where(predicted == test.target, 0.0, 1.0)
    return np.asarray((predicted - test.target) ** 2)


def _metrics(model_spec: ModelSpec, data: Dataset) -> list[Metric]:
    """The usual metrics for the task, and the one that was tuned for."""
    kind = data.target_type
    usual: list[Metric] = [registry().create("metrics", name) for name in kind.summary_scores]
    if kind.classes and model_spec.options.class_weight:
        usual[0] = BalancedAccuracy()
    if kind.has_units and model_spec.loss.lacks_mean(data.target.astype(float)):
        usual = []
    return [*usual, model_spec.metric] if model_spec.metric else usual


def _mean_scores(folds: Sequence[_ScoredFold]) -> dict[str, tuple[float, float]]:
    """Each pair of scores, averaged over the folds in which both are defined."""
    means = {}
    for heading in folds[0].scores:
        pairs = np.array([fold.scores[heading] for fold in folds])
        defined = pairs[~np.isnan(pairs).any(axis=1)]
        if len(defined):
            means[heading] = float(defined[:, 0].mean()), float(defined[:, 1].mean())
    return means


def _mean_gain(gains: Array, weights: Array, groups: Array, level: float) -> Gain:
    """The rows' weighted mean gain, with Student's interval, in which each group counts once."""
    shares = weights / weights.sum()
    mean = float(shares @ gains)
    _, group_of_row = np.unique(groups, return_inverse=True)
    # Rows of one group are not independent, so the variance is that of the groups' totals.
    deviations = np.bincount(group_of_row, shares * (gains - mean))
    count = len(deviations)
    if count < 2:
        return Gain(mean, np.inf)
    error = np.sqrt(deviations @ deviations * count / (count - 1))
    return Gain(mean, float(stdtrit(count - 1, 1 - level / 2) * error))
