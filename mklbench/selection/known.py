"""What a test of a block takes as known: the rows that count, their target, and the covariates."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats
from scipy.linalg import orth

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import splits
from mklbench.fitting.training import Training
from mklbench.kernels.fences import fences

WAVES = 20  # the cosines that make up a curve
# A covariate may turn often, as a date does with the seasons. Covariates share this many ripples,
# and have one for so many rows at most.
RIPPLES, ROWS_PER_RIPPLE = 150, 4


@dataclass(frozen=True, eq=False)
class Known:
    """Arrays run over observations. One is a row, or a subject whose rows all share the target."""

    averaging: sparse.csr_array  # (rows, observations)
    subjects: Array  # (observations,) from 0
    y: Array  # (outputs, observations) 0 or 1 for classes, and normal scores for numbers
    plain: Array | None  # (observations,) the numbers themselves, standardised; None for classes
    fixed: Array  # (k, observations) an orthonormal basis of what enters linearly
    covariates: list[Array]  # for each, the (functions, observations) that its effect is made of
    ripples: list[Array]  # more of those, for the covariates that have many values
    incomplete: int  # the rows that are left out, since they lack a covariate

    @property
    def is_classes(self) -> bool:
        """Whether the target is classes, and not numbers."""
        return self.plain is None

    @classmethod
    def of(cls, training: Training) -> "Known":
        data, encoder = training.data, training.encoder
        columns = np.array(data.schema.covariates, dtype=int)
        values = encoder.values(data.samples, columns)
        complete = _complete_rows(values)
        subjects = np.unique(splits.group_labels(data)[complete], return_inverse=True)[1]
        incomplete = len(data) - len(complete)
        if not len(complete):
            raise InputError("no row has every covariate; leave out those that are mostly missing")

        observations = np.arange(len(complete))
        if _is_the_subjects(data.target[complete], subjects):
            observations, subjects = subjects, np.arange(subjects.max() + 1)
        shares = 1 / np.bincount(observations)[observations]
        averaging = sparse.csr_array((shares, (complete, observations)), (len(data), len(subjects)))
        first_rows = complete[np.unique(observations, return_index=True)[1]]
        y = data.loss_targets[:, first_rows]
        plain = None if data.classes else _standardised(fences(y.T).tamed(y.T)[:, 0])
        y = np.asarray(y > 0, dtype=float) if data.classes else normal_scores(y)

        # Who has a view may follow the target, and that is no effect of the view's values.
        linear = [np.ones(len(data)), *data.samples.absent.values()]
        covariates = []
        ripples = []
        count = min(RIPPLES // max(len(columns), 1), len(subjects) // ROWS_PER_RIPPLE)
        for j, own in zip(columns, values.T):
            coded = encoder.encode(data.samples, (j,), "standard").T
            linear.extend(coded)
            covariates.append((coded if encoder.levels[j] else curves(own)) @ averaging)
            if not encoder.levels[j] and len(np.unique(own[complete])) > WAVES:
                ripples.append(_ripples(own, count) @ averaging)
        fixed = orth((np.array(linear, dtype=float) @ averaging).T, 1e-8).T
        return cls(averaging, subjects, y, plain, fixed, covariates, ripples, incomplete)


def normal_scores(values: Array) -> Array:
    """Along the last axis. They depend on the order alone, so no skew or outlier is left."""
    ranks = stats.rankdata(values, axis=-1, nan_policy="omit")
    return np.asarray(stats.norm.ppf(ranks / (np.isfinite(ranks).sum(axis=-1, keepdims=True) + 1)))


def curves(values: Array) -> Array:
    """(WAVES + 1, n) A factor of a kernel whose functions are curves of one number.

    They are the number itself, and cosines of its normal scores, which follow a skewed number as
    well as an even one. Their sizes fall slowly enough for a kink or a step.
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
    """With mean 0 and variance 1, and 0 where a value is missing."""
    known = values[~np.isnan(values)]
    if not len(known):
        return np.zeros(len(values))
    return np.asarray(np.nan_to_num(values - known.mean()) / (known.std() or 1))


def _complete_rows(covariates: Array) -> Array:
    """Where a covariate is missing, any block that goes with it would rightly stand in for it."""
    return np.flatnonzero(~np.isnan(covariates).any(axis=1))


def _is_the_subjects(target: Array, subjects: Array) -> bool:
    """Whether all rows of each subject have one target."""
    first_rows = np.unique(subjects, return_index=True)[1]
    return bool(np.array_equal(target, target[first_rows][subjects]))
