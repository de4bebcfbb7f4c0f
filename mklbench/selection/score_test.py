"""A test of whether a block's kernels explain what other blocks leave of the target.

It is the score test of a variance component (Lin 1997; Wu et al. 2011). The given blocks are a
random effect, whose variance is fitted by restricted likelihood. The target and the block's kernel
K are both whitened by that model, and the statistic is w'Kw for the whitened target w. Its null
distribution is that under random signs of each subject's w, which allows unequal variances and any
dependence within a subject. Classes enter as +1 and -1, each against the rest.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats
from scipy.linalg import orth
from scipy.sparse.linalg import LinearOperator, eigsh

from mklbench.core.arrays import Array
from mklbench.data import splits
from mklbench.fitting.rows import signed_targets
from mklbench.kernels.factors import FIRST_RANK
from mklbench.selection.blocks import Blocks

# An eigenvalue mu becomes mu / (mu + FLAT). Otherwise a smooth kernel would see only slopes.
FLAT = 0.02
SIGNAL_TO_NOISE = np.geomspace(1e-3, 1e4, 57)
Transform = Callable[[Array], Array]  # of (anything, rows)


class Evidence(NamedTuple):
    p: float
    excess: float  # of the statistic over its mean under the null


class ScoreTest:
    def __init__(self, blocks: Blocks) -> None:
        training, self._blocks = blocks.training, blocks
        data = training.data
        self._factors = training.factored(training.recipe.kernels).factors
        self._owners = blocks.owners(training.recipe.kernels)[self._factors.spectra.owner]
        y, subjects = signed_targets(data), splits.group_labels(data)
        y = y / (y.std() or 1)
        fixed = orth(training.free.T).T
        self._level, subjects = _levelled(y - y @ fixed.T @ fixed, subjects, bool(data.classes))
        self._members = _members(subjects)
        self._fixed = orth(self._level(fixed).T, 1e-8).T
        self._y = self._residual(y)
        # Projecting out the covariates takes this share of each subject's variance with it.
        leverage = ((self._fixed @ self._members) ** 2).sum(axis=0) / np.bincount(subjects)
        self._inflation = 1 / (1 - np.minimum(leverage, 0.9))
        self._features: dict[int, Array] = {}
        self._nulls: dict[frozenset[int], Transform] = {}

    def __call__(self, block: int, given: Iterable[int] = ()) -> Evidence:
        if (others := frozenset(given) - {block}) not in self._nulls:
            self._nulls[others] = self._whitening(sorted(others))
        whiten = self._nulls[others]
        w, features = whiten(self._y), whiten(self._of(block))
        if not len(features) or w.std() < 1e-9:
            return Evidence(1.0, 0.0)
        scores = np.vstack([(features * own) @ self._members for own in w / w.std()])
        return _under_random_signs(scores, self._inflation)

    def _residual(self, rows: Array) -> Array:
        rows = self._level(rows)
        return np.asarray(rows - rows @ self._fixed.T @ self._fixed)

    def _of(self, block: int) -> Array:
        """(rank, rows) A factor of the mean of its kernels, flattened."""
        if block not in self._features:
            rows = self._factors.matrix[self._owners == block]
            values, vectors = (part[:FIRST_RANK] for part in _spectrum(rows))
            mu = values / (values.sum() or 1)
            flat = mu / (mu + FLAT)
            features = self._residual(np.sqrt(flat / (flat.sum() or 1))[:, None] * vectors)
            # Of a block that the covariates hold already, only rounding is left.
            self._features[block] = features[np.linalg.norm(features, axis=1) > 1e-9]
        return self._features[block]

    def _whitening(self, given: list[int]) -> Transform:
        values, vectors = _spectrum(np.vstack([self._y[:0], *map(self._of, given)]))
        if not len(values):
            return lambda rows: rows
        freedom = self._y.shape[1] - len(self._fixed)
        variances = 1 + SIGNAL_TO_NOISE[:, None] * values * (freedom / values.sum())
        along = ((self._y @ vectors.T) ** 2).sum(axis=0)
        left = max(np.sum(self._y**2) - along.sum(), 1e-12) + (along / variances).sum(axis=1)
        best = np.argmin(np.log(variances).sum(axis=1) + freedom * np.log(left))
        cut = 1 - variances[best] ** -0.5
        return lambda rows: rows - (rows @ vectors.T * cut) @ vectors


def _members(subjects: Array) -> sparse.csr_array:
    """(rows, subjects)"""
    return sparse.csr_array((np.ones(len(subjects)), (np.arange(len(subjects)), subjects)))


def _levelled(y: Array, subjects: Array, classes: bool) -> tuple[Transform, Array]:
    """A map that makes the rows of a subject about uncorrelated, and its rows' subjects."""
    sizes, members = np.bincount(subjects), _members(subjects)
    if sizes.max() == 1:
        return lambda rows: rows, subjects

    def means(rows: Array) -> Array:
        return np.asarray(rows @ members / sizes)

    spread = np.sum((y - means(y)[:, subjects]) ** 2) / (len(subjects) - len(sizes))
    within = min(spread / (np.sum(y**2) / len(subjects) or 1), 1)  # as a share of the variance
    if within < (0.25 if classes else 1e-3):  # the target is the subject's, and not the row's
        return means, np.arange(len(sizes))
    taken = 1 - np.sqrt(within / (within + sizes * (1 - within)))
    return lambda rows: rows - (taken * means(rows))[:, subjects], subjects


def _spectrum(rows: Array) -> tuple[Array, Array]:
    """The positive eigenvalues of rows'rows, falling, and their eigenvectors as rows."""
    few = len(rows) < rows.shape[1]
    values, vectors = np.linalg.eigh(rows @ rows.T if few else rows.T @ rows)
    kept = np.flatnonzero(values > 1e-10 * values.max(initial=0))[::-1]
    values, vectors = values[kept], vectors[:, kept].T
    return values, vectors @ rows / np.sqrt(values)[:, None] if few else vectors


def _under_random_signs(scores: Array, inflation: Array) -> Evidence:
    """For |sum of the columns of `scores`|^2, which is a quadratic form in the signs.

    Its tail is taken from the chi-square with its mean and variance whose terms all weigh as much
    as its largest, which errs towards larger p-values.
    """
    subjects, own = scores.shape[1], (scores**2).sum(axis=0)
    excess = float(np.sum(scores.sum(axis=1) ** 2) - own @ inflation)
    gram = scores @ scores.T if len(scores) < subjects else scores.T @ scores
    if (squares := np.sum(gram**2) - own @ own) <= 1e-12 * (own @ own):
        return Evidence(1.0, 0.0)
    form = LinearOperator((subjects,) * 2, lambda s: scores @ s @ scores - own * s, dtype=float)
    start = np.random.default_rng(0).normal(size=subjects)
    (largest,), _ = eigsh(form, 1, which="LA", v0=start, tol=1e-4)
    freedom = squares / largest**2
    p = float(stats.chi2.sf(freedom + excess / largest, freedom))
    return Evidence(max(p, 0.5 ** (subjects - 1)), excess)  # there are only so many signs
