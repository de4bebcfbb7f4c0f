"""The model of the target without the block under test, and targets drawn from that model."""

from collections.abc import Callable, Sequence

import numpy as np

from mklbench.core.arrays import Array
from mklbench.selection.known import Known
from mklbench.selection.mixed_model import fit_mixed
from mklbench.selection.terms import bends_of_sum, interactions, normalised, not_empty
from mklbench.selection.whitening import Whitening

LEAST_SPREAD = 0.2  # of an observation's noise, as a share of the mean spread

Drawing = Callable[[int, np.random.Generator], Array]


class NullModel:
    """A mixed model of the target on the covariates and some given blocks.

    Its residuals and its draws are whitened: under the model they are uncorrelated.
    """

    def __init__(self, known: Known, given: Sequence[Array]) -> None:
        """`given` has a factor, (rank, observations), for each block that is in the model."""
        self.known = known
        main_terms = not_empty(map(normalised, [*known.covariates, *given]))
        ripples = not_empty(map(normalised, known.ripples))
        shared = [*main_terms, *interactions(main_terms), *ripples]  # by all outputs
        bends = [bends_of_sum(y, known, main_terms) for y in known.y]
        fits = [
            fit_mixed(y, known.fixed, [*shared, *bends_of_y], known.family)
            for y, bends_of_y in zip(known.y, bends)
        ]
        self.outputs = [Whitening(fit, y, known) for fit, y in zip(fits, known.y)]
        self.residuals = np.array([whiten(fit.response) for whiten, fit in zip(self.outputs, fits)])
        self._totals = np.array([fit.total for fit in fits])
        if known.family is None:
            self._spreads = _spreads(self.residuals[0], known.fixed, [*main_terms, *bends[0]])

    @property
    def drawings(self) -> list[Drawing]:
        """The ways to draw residuals. Each covers another's weakness, so a block must pass all.

        `draw` allows for rare classes and for censoring, `flip` for dependence within a subject
        and for unequal exposures, and `shuffle` for a few rows with a rare flag that all end early.
        """
        drawings: list[Drawing] = [self.draw]
        if self.known.is_censored:
            drawings.append(self.shuffle)
        has_subjects = self.known.subjects.max() + 1 < len(self.known.subjects)
        if has_subjects or self.known.has_exposure:
            drawings.append(self.flip)
        return drawings

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """(outputs, count, observations) Residuals of targets that the model could have given.

        Classes and events are drawn with their fitted chances. Numbers exchange their residuals,
        each brought to the spread of the observation that takes it.
        """
        if self.known.family:
            noise = self.known.family.noise(self._totals, self.known.y, count, rng)
        else:
            noise = self._noise_of_numbers(count, rng)
        return self._whitened(noise, rng)

    def _whitened(self, noise: Array, rng: np.random.Generator) -> Array:
        """The residuals that a fit would leave of this noise, with newly drawn effects."""
        draws = np.array([each.with_effects(rows, rng) for each, rows in zip(self.outputs, noise)])
        if not self.known.is_censored:
            return draws
        # The fitted hazards follow the events, so noise that is drawn from them is too small.
        observed = np.linalg.norm(self.outputs[0].to_misses(self.residuals[0]))
        sizes = np.linalg.norm(self.outputs[0].to_misses(draws[0]), axis=1, keepdims=True)
        return np.asarray(draws * observed / np.maximum(sizes, 1e-300))

    def _noise_of_numbers(self, count: int, rng: np.random.Generator) -> Array:
        """(1, count, observations) Shuffled residuals, each rescaled to its new place's spread."""
        standard = np.tile(self.residuals[0] / self._spreads, (count, 1))
        noise = rng.permuted(standard, axis=1) * self._spreads
        # The fit took some of the noise out of the residuals, so bring the variance back to 1.
        noise /= np.maximum(noise.std(axis=1, ddof=1, keepdims=True), 1e-300)
        return np.asarray(noise[None])

    def shuffle(self, count: int, rng: np.random.Generator) -> Array:
        """Draw residuals by exchanging the observations' martingale residuals."""
        (output,) = self.outputs
        misses = rng.permuted(np.tile(output.to_misses(self.residuals[0]), (count, 1)), axis=1)
        return self._whitened(misses[None] / np.sqrt(output.weights), rng)

    def flip(self, count: int, rng: np.random.Generator) -> Array:
        """Draw residuals by giving each subject a random sign. Its rows may depend in any way."""
        subjects = self.known.subjects
        signs = rng.choice([-1.0, 1.0], size=(count, subjects.max() + 1))
        flipped = self._refitted(self.residuals[:, None] * signs[:, subjects])
        # The residuals had lost their fixed part already, so undo the shrinkage of a second fit.
        sizes = np.sqrt(np.sum(flipped**2, axis=(0, 2)))[:, None]
        return np.asarray(flipped * np.linalg.norm(self.residuals) / np.maximum(sizes, 1e-300))

    def _refitted(self, draws: Array) -> Array:
        """What a new fit of the fixed effects leaves of each output's draws."""
        return np.array([output.without_fixed(rows) for output, rows in zip(self.outputs, draws)])


def _spreads(residuals: Array, fixed: Array, terms: Sequence[Array]) -> Array:
    """(observations,) How the size of the noise varies with what is in the model."""
    sizes = np.abs(residuals) / (np.abs(residuals).mean() or 1)
    fitted = fit_mixed(sizes, fixed, terms, family=None).mean
    return np.asarray(np.maximum(fitted, LEAST_SPREAD))
