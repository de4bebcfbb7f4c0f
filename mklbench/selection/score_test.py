"""A test of whether a block's kernels explain what a null model leaves of the target.

It is the score test of a variance component (Lin 1997; Wu et al. 2011). The statistic is r'Kr, for
the null model's residuals r and the block's kernel K, less what its diagonal gives. Its null
distribution is simulated from that model, for each block apart. No formula for the tail would hold
where a class, a level or a flag is rare.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.kernels.orthogonal import FIRST_RANK
from mklbench.selection.blocks import Blocks
from mklbench.selection.known import Known, curves
from mklbench.selection.null_model import Drawing, NullModel
from mklbench.selection.tails import Tail
from mklbench.selection.terms import spectrum

# An eigenvalue mu becomes mu / (mu + FLAT). Otherwise a smooth kernel would see only slopes.
FLAT = 0.02
LEAST_GIVEN_RANK = 30  # the blocks in a null model share FIRST_RANK, but each has this much
FIRST_BATCH = 50  # of draws
BATCH_CELLS = 200_000  # a batch doubles until it holds this many numbers


class Evidence(NamedTuple):
    """The evidence against the null hypothesis that a block adds nothing."""

    p: float
    strength: float  # the statistic over the size of the kernel; about 0 under that hypothesis


class ScoreTest:
    """Tests blocks. Each p-value is simulated for as long as it takes to tell it from `level`."""

    def __init__(self, blocks: Blocks, level: float) -> None:
        self.level = level
        self._blocks = blocks
        self._training = blocks.training
        self.known = Known.of(blocks.training)
        kernels = blocks.training.model_spec.kernels
        self._factors = blocks.training.factored(kernels).factors
        # The block of each row of the factors' matrix.
        self._owners = blocks.owners(kernels)[self._factors.spectra.owner]
        self._block_factors: dict[int, Array] = {}
        self._evidence: dict[tuple[int, frozenset[int]], Evidence] = {}  # by block and those given

    def __call__(self, among: Iterable[int], given: Collection[int] = ()) -> dict[int, Evidence]:
        """Test each block in `among`, beside the covariates and the other `given` blocks."""
        keys = {block: (block, frozenset(given) - {block}) for block in among}
        waiting: dict[frozenset[int], list[int]] = {}  # blocks that can share a null model
        for block, others in keys.values():
            if (block, others) not in self._evidence:
                waiting.setdefault(others, []).append(block)
        for others, tested in waiting.items():
            for block, evidence in zip(tested, self._test(tested, sorted(others))):
                self._evidence[block, others] = evidence
        return {block: self._evidence[key] for block, key in keys.items()}

    def strengths(self, among: list[int], given: list[int]) -> dict[int, float]:
        """The strength of each block in `among`, beside the `given` ones, with no simulation."""
        model = self._model(given)
        return {block: _Statistic(self._factor(block), model).strength for block in among}

    def _model(self, given: list[int]) -> NullModel:
        rank = max(FIRST_RANK // max(len(given), 1), LEAST_GIVEN_RANK)
        return NullModel(self.known, [self._as_given(block, rank) for block in given])

    def _test(self, tested: list[int], given: list[int]) -> list[Evidence]:
        model = self._model(given)
        statistics = [_Statistic(self._factor(block), model) for block in tested]
        p = np.max([self._simulated(statistics, model, draw) for draw in model.drawings], axis=0)
        return [Evidence(float(p[k]), statistic.strength) for k, statistic in enumerate(statistics)]

    def _simulated(self, statistics: list["_Statistic"], model: NullModel, draw: Drawing) -> Array:
        """(statistics,) The p-values. All statistics see the same draws."""
        rng = np.random.default_rng(0)
        count = FIRST_BATCH
        tails = [Tail(statistic.observed, self.level) for statistic in statistics]
        while not all(tail.is_settled for tail in tails):
            draws = draw(count, rng)
            for statistic, tail in zip(statistics, tails):
                if not tail.is_settled:
                    tail.add(statistic(draws))
            count = min(2 * count, max(BATCH_CELLS // model.residuals.size, FIRST_BATCH))
        return np.array([tail.p for tail in tails])

    def _factor(self, block: int) -> Array:
        """(rank, observations) A factor of a block's mean kernel, with flattened eigenvalues."""
        if block not in self._block_factors:
            rows = self._factors.matrix[self._owners == block] @ self.known.averaging
            values, vectors = spectrum(rows)
            values, vectors = values[:FIRST_RANK], vectors[:FIRST_RANK]
            mu = values / (values.sum() or 1)
            flat = mu / (mu + FLAT)
            self._block_factors[block] = np.sqrt(flat / (flat.sum() or 1))[:, None] * vectors
        return self._block_factors[block]

    def _as_given(self, block: int, rank: int) -> Array:
        """The factor by which a block enters a null model.

        A block of one numeric feature also gets general curves of that feature. Otherwise a proxy
        of the feature could be selected for the part of its effect that its kernel misses.
        """
        factor = self._factor(block)[:rank]
        encoder = self._training.encoder
        columns = np.array(self._blocks.columns(block), dtype=int)
        if len(columns) != 1 or encoder.levels[columns[0]]:
            return factor
        values = encoder.values(self._training.data.samples, columns)[:, 0]
        waves = curves(values) @ self.known.averaging
        return np.vstack([factor, waves / np.linalg.norm(waves)])


class _Statistic:
    """A block's statistic, as a function of (outputs, draws, observations) residuals."""

    def __init__(self, factor: Array, model: NullModel) -> None:
        unit = np.sqrt(np.mean([whiten.weights for whiten in model.outputs]))
        self._whitened = np.array([whiten(factor) for whiten in model.outputs]) / unit
        # Of a block that the covariates hold already, only rounding is left.
        self._whitened[np.sum(self._whitened**2, axis=2) < 1e-12] = 0
        self._diagonals = np.sum(self._whitened**2, axis=1)[:, :, None]
        self._model = model
        # A hazard's weight follows its own residual, so the diagonal is taken before weighting.
        self._plain_diagonal = np.sum(factor[self._whitened[0].any(axis=1)] ** 2, axis=0) / unit**2
        self.observed = float(self(model.residuals[:, None])[0])

    @property
    def strength(self) -> float:
        """The observed statistic over the trace of the whitened kernel.

        A flexible null model shrinks every kernel, even an unrelated one, and the statistic with
        it. This ratio can be compared between null models. For one linear feature it is z^2 - 1.
        """
        return self.observed / (float(self._diagonals.sum()) or 1)

    def __call__(self, residuals: Array) -> Array:
        total = np.sum((residuals @ self._whitened.mT) ** 2, axis=(0, 2))
        # Take off the diagonal's part, sum_i K_ii r_i^2. For classes the model gives each r_i a
        # variance of 1, which stands in for r_i^2.
        if self._model.known.is_censored:
            misses = self._model.outputs[0].to_misses(residuals[0])
            return np.asarray(total - misses**2 @ self._plain_diagonal)
        if self._model.known.is_classes:
            return np.asarray(total - self._diagonals.sum())
        return np.asarray(total - np.sum(residuals**2 @ self._diagonals, axis=(0, 2)))
