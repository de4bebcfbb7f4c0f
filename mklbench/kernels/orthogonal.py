"""Centres and scales kernels' factors, and rotates them onto their eigenvectors.

Arrays have a first axis over a batch of B kernels, which for most is a single one.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from mklbench.core.arrays import Array
from mklbench.core.settings import Settings
from mklbench.kernels.cholesky import LowRank, LowRanks, Whole
from mklbench.kernels.embedding import Embedding
from mklbench.kernels.grams import EXACT
from mklbench.kernels.kernel import Kernel

RANK_TOL = 1e-4  # the share of a kernel's trace that its factor may leave out, by default
FIRST_RANK = 500  # the limit on a factor's rank, until it has to grow
# Centring a constant leaves rounding noise, which scaling would blow up into a kernel. Eigenvalues
# below these shares of the kernel's mean are that noise: in general, and for a factor of rank 1.
CENTRING_NOISE, RANK_ONE_NOISE = 1e-13, 1e-26
EIGENVALUE_NOISE = 1e-14  # the rounding error of an eigenvalue, as a share of the trace


class Factoring(Settings):
    """The settings that say how kernels are normalised, and how closely they are approximated."""

    # True centres each kernel and scales it to mean diagonal 1; "scale" does not centre.
    normalize: bool | Literal["scale"] = True
    rank_tol: float = Field(default=RANK_TOL, gt=0, lt=1)
    max_rank: int | None = Field(default=None, ge=1)  # by default it grows as needed

    @property
    def rank(self) -> int:
        """The limit on each factor's rank to begin with."""
        return self.max_rank or FIRST_RANK

    def centres(self, kernel: Kernel) -> bool:
        """Tell whether a kernel is centred on the training rows."""
        return self.normalize is True or bool(kernel.function and kernel.function.centred)

    def may_stay_sparse(self, kernel: Kernel) -> bool:
        """Tell whether a kernel can take sparse inputs.

        They are not centred, which only a centred kernel can forgive.
        """
        takes_sparse = kernel.function is not None and kernel.function.takes_sparse
        return takes_sparse and self.normalize is True and kernel.scaling != "range"


class Factored(NamedTuple):
    """The orthogonal factors of B kernels, stacked. Each has its largest eigenvalue first."""

    matrix: Array  # (R, n)
    mu: Array  # (R,) the eigenvalues
    ranks: Array  # (B,)
    embeddings: Sequence[Embedding]
    errors: Array  # (B,) the share of each kernel's trace that its factor leaves out

    def truncated(self, kernels: Sequence[Kernel]) -> "Factored":
        """Keep only each kernel's `leading` first eigenfunctions."""
        if all(kernel.leading is None for kernel in kernels):
            return self
        embeddings = [old.truncated(kernel) for old, kernel in zip(self.embeddings, kernels)]
        ranks = np.array([len(embedding.offset) for embedding in embeddings])
        starts = np.cumsum(self.ranks) - self.ranks
        is_kept = np.arange(len(self.mu)) < np.repeat(starts + ranks, self.ranks)
        return Factored(self.matrix[is_kept], self.mu[is_kept], ranks, embeddings, self.errors)

    def padded(self, present: Array) -> "Factored":
        """Extend factors of the rows marked in `present` to all rows, with zeros."""
        matrix = np.zeros((len(self.matrix), len(present)), self.matrix.dtype)
        matrix[:, present] = self.matrix
        return self._replace(matrix=matrix, mu=self.mu * present.mean())


class Axes(NamedTuple):
    """The eigenvalues and eigenvectors of B kernels, the greatest first, once they are scaled."""

    mu: Array  # (B, r)
    rotations: Array  # (B, r, r) the eigenvectors in rows, times the root of the kernel's scale
    is_kept: Array  # (B, r)
    errors: Array  # (B,) the share of the trace that those leave out

    @classmethod
    def of(
        cls, eigen: tuple[Array, Array], residuals: Array, noise: Array, tol: Array, scale: bool
    ) -> "Axes":
        """Keep the eigenvalues above `noise` that hold all but the share `tol` of the trace.

        `eigen` is what `eigh` returns. The trace includes the `residuals`, and with `scale` it
        becomes 1. All three are (B,).
        """
        rising, vectors = eigen
        # Dropping the k smallest leaves out tails[:, k].
        tails = np.cumsum(np.column_stack([residuals, rising]), axis=1)
        traces = tails[:, -1]
        is_dropped = rising <= np.maximum(noise, EIGENVALUE_NOISE * traces)[:, None]
        is_dropped |= tails[:, 1:] <= (tol * traces)[:, None]
        dropped = is_dropped.sum(axis=1)
        is_empty = dropped == rising.shape[1]
        traces = np.where(is_empty, 1.0, traces)
        left_out = np.where(is_empty, 0.0, tails[np.arange(len(tails)), dropped])
        scales = 1 / traces if scale else np.ones(len(traces))
        rotations = np.sqrt(scales)[:, None, None] * vectors.mT[:, ::-1]
        mu = scales[:, None] * rising[:, ::-1]
        return cls(mu, rotations, ~is_dropped[:, ::-1], np.maximum(left_out / traces, 0))


def orthogonalise(kernel: Kernel, found: LowRank | Whole, settings: Factoring) -> Factored:
    """Make one kernel's orthogonal factor."""
    if isinstance(found, Whole):
        return _from_whole(kernel, found, settings)
    return orthogonalise_all([kernel], LowRanks.of([found]), settings)


def orthogonalise_all(kernels: Sequence[Kernel], found: LowRanks, settings: Factoring) -> Factored:
    """Make the orthogonal factors of a batch, whose kernels have the same function."""
    count, rank, n = found.rows.shape
    is_centred = settings.centres(kernels[0])
    means = found.rows.sum(axis=2) / n if is_centred else np.zeros((count, rank))
    centred = found.rows - means[:, :, None]
    eigen = np.linalg.eigh(centred @ centred.mT / n)
    is_exact = (found.residuals == 0) | (kernels[0].function is None)
    tol = np.where(is_exact, EXACT, settings.rank_tol)
    axes = Axes.of(eigen, found.residuals, centring_noise(means), tol, bool(settings.normalize))

    ranks = axes.is_kept.sum(axis=1)
    rotations = axes.rotations[:, : ranks.max()]
    projections = rotations @ found.projections
    offsets = (rotations @ means[:, :, None])[:, :, 0]
    embeddings = [
        Embedding(kernel, anchors, projection[:r, :width], offset[:r])
        for kernel, anchors, projection, offset, r, width in zip(
            kernels, found.anchors, projections, offsets, ranks.tolist(), found.widths
        )
    ]
    matrix = (rotations @ centred).reshape(-1, n)
    if ranks.min() < ranks.max():
        matrix = matrix[axes.is_kept[:, : ranks.max()].ravel()]
    return Factored(matrix, axes.mu[axes.is_kept], ranks, embeddings, axes.errors)


def centring_noise(means: Array) -> Array:
    """(B,) The eigenvalues that rounding may leave, once factors lose these (B, r) means."""
    share = CENTRING_NOISE if means.shape[1] > 1 else RANK_ONE_NOISE
    return np.asarray(share * (means * means).sum(axis=1))


def _from_whole(kernel: Kernel, whole: Whole, settings: Factoring) -> Factored:
    """Make the orthogonal factor from the eigenvectors of a whole Gram matrix."""
    n = len(whole.gram)
    is_centred = settings.centres(kernel)
    means = whole.gram.mean(axis=0) if is_centred else np.zeros(n)
    centred = whole.gram - means
    centred -= (means - means.mean())[:, None]
    centred /= n
    noise, tol = np.array([[CENTRING_NOISE * means.mean()], [settings.rank_tol]])
    eigen = np.linalg.eigh(centred[None])
    axes = Axes.of(eigen, np.zeros(1), noise, tol, bool(settings.normalize))

    mu, vectors = axes.mu[axes.is_kept], axes.rotations[axes.is_kept]
    if is_centred:
        # They are orthogonal to a constant but for rounding, which a wide kernel would amplify.
        vectors -= vectors.mean(axis=1, keepdims=True)
    unscaled = n * eigen.eigenvalues[0, ::-1][: len(mu), None]
    projection = vectors / np.sqrt(unscaled)
    embedding = Embedding(kernel, whole.anchors, projection, projection.dot(means))
    return Factored(projection * unscaled, mu, np.array([len(mu)]), [embedding], axes.errors)
