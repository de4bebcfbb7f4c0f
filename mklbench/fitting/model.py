"""Fitted models, which hold all that predicting needs and none of the training machinery.

A model's *outputs* are the functions that it fitted. Its *scores* are what it predicts from them:
a regression's values, or the numbers that decide a class.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from scipy.special import log_expit, softmax

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError, UnsupportedError, WildValueWarning
from mklbench.core.threads import in_parallel, row_blocks
from mklbench.data.dataset import Dataset, Revisited, Samples, Schema
from mklbench.data.exposure import offsets
from mklbench.data.targets import TargetType
from mklbench.data.times import numeric_target
from mklbench.fitting.calibration import Calibration
from mklbench.fitting.intervals import Intervals
from mklbench.fitting.wild import on_wild_cells
from mklbench.kernels.embedding import Embedding
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.kernel import Kernel
from mklbench.objective.losses import Loss
from mklbench.objective.risk_sets import BaselineHazard

LEAST_PROBABILITY = 1e-15  # which keeps log-odds and log losses finite
REVISITED_ROWS = (
    10_000  # so many test rows are not cut, since all methods share their kernel values
)


def free_rows(samples: Samples, schema: Schema, encoder: Encoder) -> Array:
    """(1 + covariates, n) The unpenalised terms: the constant, and the coded covariates."""
    covariates = encoder.encode(samples, schema.fitted_covariates, "standard", mark_gaps=True)
    return np.vstack([np.ones(len(samples)), covariates.T])


def by_blocks(function: Callable[[Samples], Array], samples: Samples) -> Array:
    """The (n, outputs) values of a function of rows, whose memory then does not grow with n."""
    blocks = row_blocks(len(samples))
    is_kept_whole = isinstance(samples, Revisited) and len(samples) <= REVISITED_ROWS
    if len(blocks) == 1 or is_kept_whole:
        return function(samples)
    parts = (samples.take(np.arange(block.start, block.stop)) for block in blocks)
    return np.concatenate(list(in_parallel(function, parts)))


def link_of(loss: Loss) -> Loss | None:
    """The loss itself if predicting needs its `mean`, and None if outputs serve as they are."""
    has_own_mean = type(loss).mean is not Loss.mean
    return loss if has_own_mean and loss.task != "classification" else None


def metric_scores(outputs: Array, link: Loss | None, calibration: Calibration | None) -> Array:
    """(n, outputs) What metrics see of a fit's outputs. Only here is a loss's `mean` applied."""
    if calibration:
        return calibration.ranking_scores(outputs)
    return link.mean(outputs) if link else outputs


def checked_times(times: Any) -> Array:
    """The times at which a user asks for survival, as a vector."""
    values = np.atleast_1d(pd.to_numeric(np.ravel(numeric_target(times)), errors="coerce"))
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError("the times must be numbers of at least 0, in the units of the target")
    return np.asarray(values, dtype=float)


def checked_outputs(outputs: Array, n_rows: int, target_type: TargetType) -> Array:
    """A method's outputs as floats, once they are known to be finite and of the right shape."""
    shape = n_rows, target_type.n_outputs
    if np.shape(outputs) != shape:
        raise InputError(f"its outputs have the shape {np.shape(outputs)}, and not {shape}")
    if not np.isfinite(outputs).all():
        raise InputError("its outputs hold NaN or infinity")
    return np.asarray(outputs, dtype=float)


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """What the estimators, `mklbench predict` and a server predict with."""

    schema: Schema
    target_type: TargetType
    log_odds: bool  # whether the outputs estimate them, and so give probabilities
    intervals: Intervals | None = field(default=None, kw_only=True)  # of a regression, if known
    hazard: BaselineHazard | None = field(default=None, kw_only=True)  # if outputs are log hazards

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes, if the target has any."""
        return self.target_type.classes

    @property
    def kernels(self) -> list[Kernel]:
        """The kernels that it is known to use."""
        return []

    @property
    def columns(self) -> set[int]:
        """The positions of the schema's columns that its predictions may depend on."""
        return set(range(len(self.schema.columns)))

    @property
    def gram_anchors(self) -> list[tuple[int, Array]]:
        """The Gram matrices that it is known to use, each with the columns that it needs."""
        return []

    @property
    def parts(self) -> list["Model"]:
        """The plain models that it is made of, which for most is only itself."""
        return [self]

    @abstractmethod
    def outputs(self, samples: Samples) -> Array:
        """(n, outputs) The fitted functions at these rows."""

    @abstractmethod
    def scores_of(self, samples: Samples, outputs: Array) -> Array:
        """(n, outputs) The scores of rows whose outputs are known."""

    def metric_scores_of(self, samples: Samples, outputs: Array) -> Array:
        """(n, outputs) The scores in the form that metrics need, which predicts the same."""
        return self.scores_of(samples, outputs)

    def probabilities_of(self, outputs: Array) -> Array:
        """(n, classes) The probabilities, from each class's log-odds against the rest."""
        logits = np.hstack([-outputs, outputs]) if outputs.shape[1] == 1 else outputs
        return np.asarray(softmax(log_expit(logits), axis=1))

    @property
    def has_curves(self) -> bool:
        """Whether it gives survival curves."""
        return self.hazard is not None

    def survival(self, samples: Samples, outputs: Array, times: Array) -> Array:
        """(n, len(times)) The chance of outliving each time, for rows whose outputs are known."""
        if self.hazard is None:
            raise UnsupportedError("the model gives no survival curves")
        return self.hazard.survival(outputs[:, 0], times)

    def on_wild_cells(self, samples: Samples) -> str:
        """A sentence on the wild cells, which the model takes as missing, or "" if it has none."""
        return ""

    def outputs_with_warning(self, samples: Samples) -> Array:
        """(n, outputs) The outputs for a user's new rows, with a warning of their wild cells."""
        words = self.on_wild_cells(samples)
        if words:
            warnings.warn(words, WildValueWarning, stacklevel=3)
        return self.outputs(samples)

    def scores(self, samples: Samples) -> Array:
        """(n, outputs) The predicted values of new rows, or what decides their class."""
        return self.scores_of(samples, self.outputs_with_warning(samples))

    def survival_function(self, samples: Samples, times: Any) -> Array:
        """(n, len(times)) The chance that each new row outlives each time."""
        return self.survival(samples, self.outputs_with_warning(samples), checked_times(times))

    def probabilities(self, samples: Samples) -> Array:
        """(n, classes) Each class's probability for new rows. It needs `log_odds`."""
        return self.probabilities_of(self.outputs_with_warning(samples))


@dataclass(frozen=True, eq=False)
class KernelModel(Model):
    """A sum of unpenalised terms and of one component for each selected kernel."""

    loss: str  # as it is spelt; predicting needs no more of it than `link` and `log_odds`
    link: Loss | None  # see `link_of`
    encoder: Encoder
    components: tuple[Embedding, ...]
    free: Array  # (outputs, 1 + covariates) the coefficients of `free_rows`
    calibration: Calibration | None = None  # of a tuned classifier

    @classmethod
    def of(
        cls,
        data: Dataset,
        loss: Loss,
        encoder: Encoder,
        components: Iterable[Embedding],
        free: Array,
        calibration: Calibration | None = None,
    ) -> "KernelModel":
        """The model of a function that was fitted to `data` under `loss`."""
        return cls(
            schema=data.schema,
            target_type=data.target_type,
            log_odds=loss.log_odds,
            loss=loss.spec,
            link=link_of(loss),
            encoder=encoder,
            components=tuple(components),
            free=free,
            calibration=calibration,
        )

    @property
    def kernels(self) -> list[Kernel]:
        return [component.kernel for component in self.components]

    @property
    def columns(self) -> set[int]:
        return set(self.schema.covariates).union(*(kernel.columns for kernel in self.kernels))

    @property
    def gram_anchors(self) -> list[tuple[int, Array]]:
        return [(m, part.anchors) for part in self.components for m in part.kernel.matrices]

    def outputs(self, samples: Samples) -> Array:
        return by_blocks(self._outputs, samples)

    def _outputs(self, samples: Samples) -> Array:
        total = self.free @ free_rows(samples, self.schema, self.encoder)
        total += offsets(samples, self.schema)
        for component in self.components:
            total += component(samples, self.encoder)
        return np.asarray(total.T)

    def scores_of(self, samples: Samples, outputs: Array) -> Array:
        if self.calibration:
            return self.calibration.scores(outputs)
        return self.metric_scores_of(samples, outputs)

    def metric_scores_of(self, samples: Samples, outputs: Array) -> Array:
        return metric_scores(outputs, self.link, self.calibration)

    def probabilities_of(self, outputs: Array) -> Array:
        if not self.calibration:
            return super().probabilities_of(outputs)
        scores = self.calibration.scores(outputs)
        return np.asarray(np.exp(self.calibration.log_probabilities(scores)))

    def on_wild_cells(self, samples: Samples) -> str:
        return on_wild_cells(samples, self.schema, self.encoder, self.kernels)


@dataclass(frozen=True, eq=False)
class FunctionModel(Model):
    """The model of a method that gave only functions. It can be pickled, but not saved."""

    output_function: Callable[[Samples], Array]
    score_function: Callable[[Samples, Array], Array]

    def outputs(self, samples: Samples) -> Array:
        return checked_outputs(self.output_function(samples), len(samples), self.target_type)

    def scores_of(self, samples: Samples, outputs: Array) -> Array:
        return self.score_function(samples, outputs)

    def __getstate__(self) -> bytes:
        # The functions are usually lambdas, which plain pickle refuses.
        return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))
