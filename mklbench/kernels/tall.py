"""Factors a kernel on many rows, in blocks, so that nothing is held beside the factor itself.

The anchors come from a sample of the rows. The factor is then centred and made orthogonal on all.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh

from mklbench.core.arrays import Array
from mklbench.core.threads import in_parallel, row_blocks
from mklbench.kernels.cholesky import LowRank
from mklbench.kernels.embedding import Embedding
from mklbench.kernels.functions import KernelFunction
from mklbench.kernels.kernel import Kernel
from mklbench.kernels.orthogonal import Axes, Factored, Factoring, centring_noise

TALL_ROWS = 4000  # on more rows than these, factors are held in single precision
SINGLE_TOL = 1e-6  # unless `rank_tol` is below this
SINGLE_NOISE = 1e-12  # the rounding error of an eigenvalue there, as a share of the trace
# The anchors of a kernel that the limit cuts are chosen among this many rows for each.
ROWS_PER_ANCHOR = 4
# A kernel that is not cut gets a larger sample. A few unusual rows may hold most of its trace, so
# the rows that are served worst join the sample, for as long as it misses by more than the leeway.
SURE_ROWS, WORST_ROWS, ROUNDS = 40_000, 2000, 4
LEEWAY = 2  # in multiples of `rank_tol`
# A factor that leaves out this share of the diagonal is far rougher than single precision.
ROUGH = 0.01


def precision(n: int, settings: Factoring) -> Any:
    """The type in which factors on n rows are held."""
    return np.float32 if n > TALL_ROWS and settings.rank_tol >= SINGLE_TOL else np.float64


def on_sample(function: KernelFunction, x: Any, tol: float, limit: int) -> LowRank | None:
    """Factor the kernel on a sample of the rows. Returns None if it is as well to take them all."""
    n = x.shape[0]
    if n <= TALL_ROWS:
        return None
    order = np.random.default_rng(0).permutation(n)

    def on(rows: Array) -> LowRank | None:
        """The factor on these rows, unless it is exact, which says nothing of the other rows."""
        if not limit < len(rows) < n:
            return None
        found = function.factor(x[np.sort(rows)], tol, limit)
        return found if isinstance(found, LowRank) and found.residual else None

    small = on(order[: min(ROWS_PER_ANCHOR * limit, TALL_ROWS + limit)])
    if small and len(small.rows) == limit:
        return small
    rows = order[:SURE_ROWS]
    for _ in range(ROUNDS):
        found = on(rows)
        if not found or len(found.rows) == limit:
            return found
        missed = _missed(function, x, found, tol)
        if not len(missed):
            return found
        rows = np.union1d(rows, missed)
    return None


def _missed(function: KernelFunction, x: Any, sample: LowRank, tol: float) -> Array:
    """The rows that a sample's factor serves worst, or none if it is within the tolerance."""

    def measure(block: slice) -> tuple[Array, Array]:
        own = sample.projection @ function(x[block], sample.anchors).T
        return own.sum(axis=1), (own * own).sum(axis=0)

    totals, squares = zip(*in_parallel(measure, row_blocks(x.shape[0])))
    diagonal = function.diagonal(x)
    residuals = diagonal - np.concatenate(squares)
    mean = np.sum(totals, axis=0) / len(diagonal)
    if residuals.mean() <= LEEWAY * tol * (diagonal.mean() - mean @ mean):
        return np.empty(0, dtype=int)
    return np.argsort(-residuals)[:WORST_ROWS]


class _Moments(NamedTuple):
    """Sums over some rows of a factor."""

    total: Array  # (r,)
    products: Array  # (r, r)
    diagonal: float  # of the kernel itself


def factor(
    kernel: Kernel, x: Any, sample: LowRank, settings: Factoring, room: Callable[[int], Array]
) -> Factored:
    """Extend the factor of a sample to all rows `x`, and make it orthogonal on them.

    `room(r)` gives the (r, n) array to write it in.
    """
    function = kernel.function
    assert function is not None
    n, rank = x.shape[0], len(sample.rows)
    explained_in_sample = np.vdot(sample.rows, sample.rows) / sample.rows.shape[1]
    is_rough = sample.residual > ROUGH * explained_in_sample
    matrix = room(rank)
    dtype = matrix.dtype if is_rough else np.dtype(float)
    projection = sample.projection.astype(dtype)
    # A large mean would cost digits, so the sample's goes first.
    is_centred = settings.centres(kernel)
    shift = sample.rows.mean(axis=1) if is_centred else np.zeros(rank)

    def extend(block: slice) -> _Moments:
        values = np.asarray(function(x[block], sample.anchors), dtype)
        own = projection @ values.T
        own -= shift[:, None]
        matrix[:, block] = own
        diagonal = function.diagonal(x[block]).sum()
        return _Moments(own.sum(axis=1, dtype=float), own @ own.T, diagonal)

    mean, covariance, diagonal = np.zeros(rank), np.zeros((rank, rank)), 0.0
    for moments in in_parallel(extend, row_blocks(n)):
        mean += moments.total / n
        covariance += moments.products
        diagonal += moments.diagonal / n
    covariance /= n
    explained = covariance.trace() + shift @ (2 * mean + shift)
    residual = max(diagonal - explained, 0.0)
    if not is_centred:
        mean[:] = 0
    covariance -= np.outer(mean, mean)

    noise = centring_noise((mean + shift)[None])
    if matrix.dtype == np.float32:
        noise += SINGLE_NOISE * covariance.trace()
    mu, vectors = eigh(covariance.astype(dtype), driver="evd", overwrite_a=True)
    tol = np.array([settings.rank_tol])
    eigen = mu[None].astype(float), vectors[None]
    axes = Axes.of(eigen, np.array([residual]), noise, tol, bool(settings.normalize))
    rotation = axes.rotations[axes.is_kept]
    kept = len(rotation)
    short_rotation = rotation.astype(matrix.dtype)

    def rotate(block: slice) -> None:
        centred = matrix[:, block] - mean[:, None].astype(matrix.dtype)
        matrix[:kept, block] = short_rotation @ centred

    list(in_parallel(rotate, row_blocks(n)))
    whole_projection = rotation @ sample.projection  # in double precision, since its terms cancel
    embedding = Embedding(kernel, sample.anchors, whole_projection, rotation @ (mean + shift))
    ranks = np.array([kept])
    return Factored(matrix[:kept], axes.mu[axes.is_kept], ranks, [embedding], axes.errors)
