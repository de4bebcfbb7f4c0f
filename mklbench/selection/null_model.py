"""The model of the target without the block under test, and targets drawn from that model."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import orth

from mklbench.core.arrays import Array
from mklbench.kernels.cholesky import pivoted_cholesky
from mklbench.kernels.functions import Gaussian
from mklbench.selection.known import Known, curves
from mklbench.selection.mixed_model import MixedFit, fit_mixed

NEGLIGIBLE = 0.01  # the variance of an effect, where that of the noise is 1
# A fitted variance shrinks its term, and a block of the same shape could claim the rest. So the
# whitening takes each small term to have this many times its variance.
GENEROSITY = 10.0
ROWS_PER_FUNCTION = 3  # a term with fewer is not small, and could follow the noise
MAIN_SHARE = 0.02  # of a term's variance, that a function must have to be among its main ones
JOINT_INPUTS, JOINT_RANK = 2, 60  # of each term, and in all, for the terms' interactions


class NullModel:
    """Its residuals and its draws are whitened: under the model they are uncorrelated."""

    def __init__(self, known: Known, given: Sequence[Array]) -> None:
        """`given` has a factor, (rank, observations), for each block that is in the model."""
        self.known = known
        own_terms = _not_empty(map(_normalised, [*known.covariates, *given]))
        shared = [*own_terms, *_joint(own_terms), *_not_empty(map(_normalised, known.ripples))]
        bends = [_bends(y, known, own_terms) for y in known.y]
        fits = [
            fit_mixed(y, known.fixed, [*shared, *own], known.is_classes)
            for y, own in zip(known.y, bends)
        ]
        self.outputs = [Whitening(fit, y, known) for fit, y in zip(fits, known.y)]
        self.residuals = np.array([own(fit.response) for own, fit in zip(self.outputs, fits)])
        self._means = np.array([fit.mean for fit in fits])
        if not known.is_classes:
            self._spreads = _spreads(self.residuals[0], known.fixed, [*own_terms, *bends[0]])

    @property
    def has_subjects(self) -> bool:
        """Whether some subject has several observations."""
        return bool(self.known.subjects.max() + 1 < len(self.known.subjects))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """(outputs, count, observations) Residuals of targets that the model could have given.

        Classes are drawn with their fitted chances, and keep their sizes. Numbers exchange their
        residuals, each brought to the spread of the observation that takes it.
        """
        if not self.known.is_classes:
            standard = np.tile(self.residuals[0] / self._spreads, (count, 1))
            noise = rng.permuted(standard, axis=1) * self._spreads
            # The fit took some of the noise out of the residuals, and its variance is 1.
            noise /= np.maximum(noise.std(axis=1, ddof=1, keepdims=True), 1e-300)
            return self.outputs[0].with_effects(noise, rng)[None]
        chances = self._means
        if len(chances) == 1:
            chances = np.vstack([chances, 1 - chances])
        chances = np.clip(chances / chances.sum(axis=0), 1e-12, 1 - 1e-12)
        sizes = self.known.y.sum(axis=1).astype(int)
        drawn, chances = _draw_classes(chances, sizes, count, rng), chances[: len(sizes), None]
        noise = (drawn - chances) / np.sqrt(chances * (1 - chances))
        return np.array([own.with_effects(rows, rng) for own, rows in zip(self.outputs, noise)])

    def flip(self, count: int, rng: np.random.Generator) -> Array:
        """As `draw`, but with a random sign for each subject, whose rows may depend in any way."""
        subjects = self.known.subjects
        signs = rng.choice([-1.0, 1.0], size=(count, subjects.max() + 1))
        flipped = self._refitted(self.residuals[:, None] * signs[:, subjects])
        # The residuals have lost their fixed part once already, so they keep their size.
        sizes = np.sqrt(np.sum(flipped**2, axis=(0, 2)))[:, None]
        return np.asarray(flipped * np.linalg.norm(self.residuals) / np.maximum(sizes, 1e-300))

    def _refitted(self, draws: Array) -> Array:
        return np.array([own.without_fixed(rows) for own, rows in zip(self.outputs, draws)])


class Whitening:
    """For one output, a linear map that takes the model's effects out of functions of the rows."""

    def __init__(self, fit: MixedFit, y: Array, known: Known) -> None:
        self.weights = fit.weights
        self._roots = np.sqrt(fit.weights)
        self._subjects = known.subjects
        self._members = _members(known.subjects)
        self._own = self._own_share((y - fit.mean) * self._roots)
        self._fixed = orth(self._levelled(known.fixed).T, 1e-8).T
        terms = [self.without_fixed(self._levelled(term)) for term in fit.random]
        self._effects = _principal(terms, len(y))
        generous = [np.sqrt(GENEROSITY) * term if _is_small(term) else term for term in terms]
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

    def _without_random(self, rows: Array) -> Array:
        return np.asarray(rows - (rows @ self._directions.T * self._shrinkage) @ self._directions)

    def without_fixed(self, rows: Array) -> Array:
        """What a fit of the fixed effects leaves of them."""
        return np.asarray(rows - rows @ self._fixed.T @ self._fixed)

    def _levelled(self, functions: Array) -> Array:
        """With noise of one variance, and uncorrelated within a subject."""
        rows = functions * self._roots
        if self._own == 1:
            return np.asarray(rows)
        own, sizes = self._own, np.bincount(self._subjects)
        taken = 1 - np.sqrt(own / (own + sizes * (1 - own)))  # of each subject's mean
        shared = rows @ self._members * (taken / sizes)
        return np.asarray((rows - shared[..., self._subjects]) / np.sqrt(own))

    def _own_share(self, noise: Array) -> float:
        """The share of an observation's noise that the others of its subject do not have."""
        sizes = np.bincount(self._subjects)
        if sizes.max() == 1 or not noise.any():
            return 1.0
        means = noise @ self._members / sizes
        within = np.sum((noise - means[self._subjects]) ** 2) / (len(noise) - len(sizes))
        return float(np.clip(within / np.mean(noise**2), 1e-3, 1))


def spectrum(rows: Array) -> tuple[Array, Array]:
    """The positive eigenvalues of rows'rows, falling, and their eigenvectors as rows."""
    few = len(rows) < rows.shape[1]
    values, vectors = np.linalg.eigh(rows @ rows.T if few else rows.T @ rows)
    kept = np.flatnonzero(values > 1e-10 * values.max(initial=0))[::-1]
    values, vectors = values[kept], vectors[:, kept].T
    if few:
        vectors = vectors @ rows / np.sqrt(values)[:, None]
    return values, vectors


def _draw_classes(chances: Array, sizes: Array, count: int, rng: np.random.Generator) -> Array:
    """(sizes, count, observations) Marks the members of each class that has a size.

    A class takes those of the rest with the least random odds over their own odds. That is Pareto
    sampling (Rosen 1997), and with equal chances it is a permutation.
    """
    drawn = np.zeros((len(sizes), count, chances.shape[1]), dtype=bool)
    taken = np.zeros(drawn.shape[1:], dtype=bool)
    for k in np.flatnonzero(sizes):
        odds = chances[k] / np.maximum(chances[k + 1 :].sum(axis=0), 1e-12)
        lots = rng.random(taken.shape)
        order = lots / ((1 - lots) * odds)
        order[taken] = np.inf
        last = np.partition(order, sizes[k] - 1, axis=1)[:, [sizes[k] - 1]]
        drawn[k] = order <= last
        taken |= drawn[k]
    return drawn


def _bends(y: Array, known: Known, terms: list[Array]) -> list[Array]:
    """Terms for a curve of the sum of the other terms' effects on one output.

    Effects seldom add up on the very scale that is fitted, as with counts or ratings. A block that
    goes with their sum would otherwise be selected for the bend.
    """
    if len(terms) < 2 or not all(map(_is_small, terms)):
        return []
    # A flexible sum would hold each row's own noise, and the curve would follow that.
    main = _not_empty(term[np.mean(term**2, axis=1) > MAIN_SHARE] for term in terms)
    sums = [fit_mixed(y, known.fixed, main, known.is_classes).total]
    # Curved effects take up part of the bend, and blur the sum. So try straight ones too.
    straight = [term[:1] for term in terms]
    for target in [y] if known.plain is None else [y, known.plain]:
        sums.append(fit_mixed(target, known.fixed, straight, known.is_classes).total)
    return _not_empty(_normalised(curves(own)) for own in sums)


def _not_empty(terms: Iterable[Array]) -> list[Array]:
    return [term for term in terms if len(term)]


def _is_small(term: Array) -> bool:
    return bool(ROWS_PER_FUNCTION * len(term) <= term.shape[1])


def _principal(terms: Sequence[Array], observations: int) -> Array:
    """Orthogonal rows that have the terms' summed kernel, but for its negligible directions."""
    variances, directions = spectrum(np.vstack([np.empty((0, observations)), *terms]))
    kept = variances > NEGLIGIBLE
    return np.asarray(np.sqrt(variances[kept])[:, None] * directions[kept])


def _joint(terms: list[Array]) -> list[Array]:
    """A term for smooth interactions among these, if there are two or more."""
    if len(terms) < 2:
        return []
    leading = np.vstack([_normalised(term[:JOINT_INPUTS]) for term in terms]).T
    joint = Gaussian(width=np.sqrt(len(terms)))
    rows = pivoted_cholesky(
        lambda i, j: joint(leading[i], leading[j]), joint.diagonal(leading), 1e-3, JOINT_RANK
    ).rows
    return _not_empty([_normalised(rows)])


def _normalised(factor: Array) -> Array:
    """The factor centred, of mean diagonal 1, and with orthogonal rows, the largest first."""
    values, vectors = spectrum(factor - factor.mean(axis=1, keepdims=True))
    kept = values > 1e-9 * np.sum(factor**2)
    shares = values[kept] / values.sum()
    return np.asarray(np.sqrt(shares * factor.shape[1])[:, None] * vectors[kept])


def _spreads(residuals: Array, fixed: Array, terms: Sequence[Array]) -> Array:
    """(observations,) How the size of the noise varies with what is in the model."""
    sizes = np.abs(residuals) / (np.abs(residuals).mean() or 1)
    fitted = fit_mixed(sizes, fixed, terms, logistic=False).mean
    return np.asarray(np.maximum(fitted, 0.2))


def _members(subjects: Array) -> sparse.csr_array:
    """(observations, subjects)"""
    return sparse.csr_array((np.ones(len(subjects)), (np.arange(len(subjects)), subjects)))
