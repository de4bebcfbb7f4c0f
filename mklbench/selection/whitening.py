"""Taking a null model's effects out of residuals, and out of the functions that are tested."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import orth

from mklbench.core.arrays import Array
from mklbench.selection.known import Known
from mklbench.selection.mixed_model import MixedFit
from mklbench.selection.terms import is_small, spectrum

NEGLIGIBLE = 0.01  # the variance of an effect, where that of the noise is 1
# A fitted variance shrinks its term, and a block of the same shape could claim the rest. So the
# whitening takes each small term to have this many times its variance.
GENEROSITY = 10.0


class Whitening:
    """For one output, a linear map that takes the model's effects out of functions of the rows."""

    def __init__(self, fit: MixedFit, y: Array, known: Known) -> None:
        self.weights = fit.weights
        self._roots = np.sqrt(fit.weights)
        self._subjects = known.subjects
        self._members = _members(known.subjects)
        self._own_share = 1.0
        # An event's weight depends on its own time, so it cannot be mixed with its subject's.
        if not known.is_censored:
            self._own_share = self._share_not_in_common((y - fit.mean) * self._roots)
        self._fixed = orth(self._levelled(known.fixed).T, 1e-8).T

        terms = [self.without_fixed(self._levelled(term)) for term in fit.random]
        self._effects = _principal(terms, len(y))
        generous = [np.sqrt(GENEROSITY) * term if is_small(term) else term for term in terms]
        directions = _principal(generous, len(y))
        variances = np.sum(directions**2, axis=1)
        self._directions = directions / np.sqrt(variances)[:, None]
        self._shrinkage = 1 - 1 / np.sqrt(1 + variances)

    def __call__(self, functions: Array) -> Array:
        """Whiten (anything, observations) functions."""
        return self._without_random(self.without_fixed(self._levelled(functions)))

    def with_effects(self, noise: Array, rng: np.random.Generator) -> Array:
        """The whitened sum of (draws, observations) noise and newly drawn random effects.

        Where the classes are nearly separated, the doubt about the effects is all the doubt left.
        """
        effects = rng.standard_normal((len(noise), len(self._effects))) @ self._effects
        return self._without_random(self.without_fixed(noise) + effects)

    def to_misses(self, whitened: Array) -> Array:
        """The targets less their fitted means, for which whitened residuals of rows stand."""
        return np.asarray(self.without_fixed(self._without_random(whitened)) * self._roots)

    def _without_random(self, rows: Array) -> Array:
        """Shrink each direction of the random effects to the variance of the noise."""
        return np.asarray(rows - (rows @ self._directions.T * self._shrinkage) @ self._directions)

    def without_fixed(self, rows: Array) -> Array:
        """What a fit of the fixed effects leaves of these functions."""
        return np.asarray(rows - rows @ self._fixed.T @ self._fixed)

    def _levelled(self, functions: Array) -> Array:
        """Rescale functions so that the noise has one variance, and none is shared in a subject."""
        rows = functions * self._roots
        if self._own_share == 1:
            return np.asarray(rows)
        # A subject's noise has the covariance own I + (1 - own) 11'. Apply its inverse root.
        own = self._own_share
        sizes = np.bincount(self._subjects)
        taken = 1 - np.sqrt(own / (own + sizes * (1 - own)))  # of each subject's mean
        shared = rows @ self._members * (taken / sizes)
        return np.asarray((rows - shared[..., self._subjects]) / np.sqrt(own))

    def _share_not_in_common(self, noise: Array) -> float:
        """The share of an observation's noise that the others of its subject do not have."""
        sizes = np.bincount(self._subjects)
        if sizes.max() == 1 or not noise.any():
            return 1.0
        means = noise @ self._members / sizes
        within = np.sum((noise - means[self._subjects]) ** 2) / (len(noise) - len(sizes))
        return float(np.clip(within / np.mean(noise**2), 1e-3, 1))


def _principal(terms: Sequence[Array], observations: int) -> Array:
    """A factor of the sum of the terms' kernels, with orthogonal rows and none negligible."""
    variances, directions = spectrum(np.vstack([np.empty((0, observations)), *terms]))
    kept = variances > NEGLIGIBLE
    return np.asarray(np.sqrt(variances[kept])[:, None] * directions[kept])


def _members(subjects: Array) -> sparse.csr_array:
    """(observations, subjects) Marks the subject of each observation."""
    return sparse.csr_array((np.ones(len(subjects)), (np.arange(len(subjects)), subjects)))
