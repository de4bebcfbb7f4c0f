"""What a test of a block takes as known: the rows that count, their target, and the covariates."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats
from scipy.linalg import orth

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import splits
from mklbench.data.dataset import Dataset
from mklbench.fitting.training import Training
from mklbench.kernels.fences import fences
from mklbench.selection.families import Binomial, Family, Hazards

WAVES = 20  # the cosines that make up a curve
# Ripples are further cosines, for an effect that turns often, as a date's does with the seasons.
RIPPLES = 150  # shared out among the covariates
ROWS_PER_RIPPLE = 4  # a covariate has at most one ripple for this many observations


@dataclass(frozen=True, eq=False)
class Known:
    """The target and the covariates, by observation.

    An observation is a row, or a whole subject if each subject's rows all share their target.
    """

    averaging: sparse.csr_array  # (rows, observations) takes the mean of each observation's rows
    subjects: Array  # (observations,) from 0
    y: Array  # (outputs, observations) 0 or 1 for classes and events, and normal scores for numbers
    plain: Array | None  # (observations,) the numbers themselves, standardised, if it is any
    family: Family | None  # how classes or events vary
    fixed: Array  # (k, observations) an orthonormal basis of what enters linearly
    covariates: list[Array]  # for each, the (functions, observations) that its effect is made of
    ripples: list[Array]  # more of those, for the covariates that have many values
    incomplete: int  # the rows that are left out, since they lack a covariate
    has_exposure: bool  # then the rows' noise differs widely in size and in shape

    @property
    def is_classes(self) -> bool:
        """Whether the target is classes, and not numbers or events."""
        return isinstance(self.family, Binomial)

    @property
    def is_censored(self) -> bool:
        """Whether the target is the events of censored times."""
        return isinstance(self.family, Hazards)

    @classmethod
    def of(cls, training: Training) -> "Known":
        """Gather the target and the covariates from the training rows that lack no covariate."""
        data, encoder = training.data, training.encoder
        columns = np.array(data.schema.covariates, dtype=int)
        values = encoder.values(data.samples, columns)
        complete = _complete_rows(values)
        if not len(complete):
            raise InputError("no row has every covariate; leave out those that are mostly missing")

        observation_of_row, subjects = _observations(data, complete)
        shares = 1 / np.bincount(observation_of_row)[observation_of_row]
        shape = len(data), len(subjects)
        averaging = sparse.csr_array((shares, (complete, observation_of_row)), shape)

        first_rows = complete[np.unique(observation_of_row, return_index=True)[1]]
        y, plain, family = _target(data, first_rows)

        # Who has a view may follow the target, and that is no effect of the view's values.
        linear = [np.ones(len(data)), *data.samples.absent.values()]
        covariates = []
        ripples = []
        n_ripples = min(RIPPLES // max(len(columns), 1), len(subjects) // ROWS_PER_RIPPLE)
        for j, column in zip(columns, values.T):
            coded = encoder.encode(data.samples, (j,), "standard").T
            linear.extend(coded)
            if encoder.levels[j]:
                covariates.append(coded @ averaging)
                continue
            covariates.append(curves(column) @ averaging)
            if len(np.unique(column[complete])) > WAVES:
                ripples.append(_ripples(column, n_ripples) @ averaging)
        fixed = orth((np.array(linear, dtype=float) @ averaging).T, 1e-8).T
        incomplete = len(data) - len(complete)
        exposed = data.schema.exposure is not None
        return cls(
            averaging, subjects, y, plain, family, fixed, covariates, ripples, incomplete, exposed
        )


def _target(data: Dataset, rows: Array) -> tuple[Array, Array | None, Family | None]:
    """The `y`, `plain` and `family` of `Known`, for the observations that these rows stand for."""
    targets = data.loss_targets[:, rows]
    if data.target_type.is_censored:
        return targets[:, :, 1], None, Hazards(targets[0])
    if data.classes:
        return np.asarray(targets > 0, dtype=float), None, Binomial()
    return normal_scores(targets), _standardised(fences(targets.T).tamed(targets.T)[:, 0]), None


def normal_scores(values: Array) -> Array:
    """Turn ranks along the last axis into normal quantiles, so no skew or outlier is left."""
    ranks = stats.rankdata(values, axis=-1, nan_policy="omit")
    count = np.isfinite(ranks).sum(axis=-1, keepdims=True)
    return np.asarray(stats.norm.ppf(ranks / (count + 1)))


def curves(values: Array) -> Array:
    """(WAVES + 1, n) A factor of a kernel whose functions are curves of one number.

    Its rows are the number itself, and cosines of its normal scores, so that skew does not matter.
    The k-th cosine has the size k^-1.5, which falls slowly enough to fit a kink or a step.
    """
    scores = np.nan_to_num(normal_scores(values))
    places = (scores - scores.min()) / (np.ptp(scores) or 1)
    waves = np.arange(1, WAVES + 1)[:, None]
    return np.vstack([_standardised(values), np.cos(np.pi * waves * places) / waves**1.5])


def _ripples(values: Array, count: int) -> Array:
    """(count, n) Cosines of a number's ranks, all of one size, for a curve that turns often."""
    places = np.nan_to_num(stats.rankdata(values, nan_policy="omit")) / np.isfinite(values).sum()
    return np.asarray(np.cos(np.pi * np.arange(1, count + 1)[:, None] * places))


def _standardised(values: Array) -> Array:
    """Bring values to mean 0 and variance 1, with 0 where a value is missing."""
    known = values[~np.isnan(values)]
    if not len(known):
        return np.zeros(len(values))
    return np.asarray(np.nan_to_num(values - known.mean()) / (known.std() or 1))


def _complete_rows(covariates: Array) -> Array:
    """The rows that have every covariate.

    In the other rows, a block could add to the model just by predicting the missing covariate.
    """
    return np.flatnonzero(~np.isnan(covariates).any(axis=1))


def _observations(data: Dataset, rows: Array) -> tuple[Array, Array]:
    """The observation of each of these rows, and the subject of each observation."""
    labels = splits.group_labels(data)[rows]
    _, first_rows, subjects = np.unique(labels, return_index=True, return_inverse=True)
    target = data.target_keys[rows]
    if np.array_equal(target, target[first_rows][subjects]):  # each subject has one target
        return subjects, np.arange(len(first_rows))
    return np.arange(len(rows)), subjects
