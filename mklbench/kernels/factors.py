"""From kernels and training rows to orthogonal factors, and the maps that extend them."""

from bisect import bisect
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.settings import Settings
from mklbench.data.dataset import Samples
from mklbench.data.validity import checked_spectrum, clipped_spectrum
from mklbench.kernels.cholesky import LowRank, Whole, pivoted_cholesky
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.kernel import Kernel
from mklbench.kernels.spectra import Spectra

# A user's own matrix is factored to its rounding, and not approximated.
EXACT = 1e-12
RANK_TOL, FIRST_RANK = 1e-4, 500
CUT = 1e-3  # a rank limit that leaves out more of a kernel's trace may matter


class Factoring(Settings):
    # True centres each kernel and scales it to mean diagonal 1; "scale" does not centre.
    normalize: bool | Literal["scale"] = True
    rank_tol: float = Field(default=RANK_TOL, gt=0, lt=1)
    max_rank: int | None = Field(default=None, ge=1)  # by default it grows as needed

    @property
    def rank(self) -> int:
        """The limit to begin with."""
        return self.max_rank or FIRST_RANK

    def may_stay_sparse(self, kernel: Kernel) -> bool:
        """Sparse inputs are not centred, which only a centred kernel can forgive."""
        takes_sparse = kernel.function is not None and kernel.function.takes_sparse
        return takes_sparse and self.normalize is True and kernel.scaling != "range"


@dataclass(frozen=True, eq=False)
class Embedding:
    """Functions of new rows: projection @ (the kernel at the anchors) - offset."""

    kernel: Kernel
    anchors: Any  # coded rows, dense or sparse, or positions in a Gram matrix
    projection: Array  # (functions, anchors)
    offset: Array  # (functions,)

    def __call__(self, samples: Samples, encoder: Encoder) -> Array:
        """(functions, n)"""
        if self.kernel.function is None:
            assert samples.grams is not None
            values = samples.grams[:, self.anchors, self.kernel.gram]
        elif self.projection.size:
            function, thin = self.kernel.function, sparse.issparse(self.anchors)
            values = samples.derived(
                (self.kernel, self.anchors, encoder),
                lambda: function(_inputs(self.kernel, samples, encoder, thin), self.anchors),
            )
        else:
            values = np.empty((len(samples), self.projection.shape[1]))
        functions: Array = self.projection.dot(values.T)
        functions -= self.offset[:, None]
        if (lacking := _lacking(self.kernel, samples, encoder)) is not None:
            functions[:, lacking] = 0
        return functions

    def combined(self, coefficients: Array) -> "Embedding":
        """The embedding whose functions are these (outputs, functions) combinations."""
        projection, offset = coefficients @ self.projection, coefficients @ self.offset
        return Embedding(self.kernel, self.anchors, projection, offset)


class Part(NamedTuple):
    """One kernel's factor, with the largest eigenvalue first."""

    rows: Array
    mu: Array
    embedding: Embedding
    error: float

    def cut(self, kernel: Kernel) -> "Part":
        kept, old = slice(kernel.leading), self.embedding
        embedding = Embedding(kernel, old.anchors, old.projection[kept], old.offset[kept])
        return Part(self.rows[kept], self.mu[kept], embedding, self.error)

    def padded(self, present: Array) -> "Part":
        """On all rows, given that it was made on those marked in `present`."""
        rows = np.zeros((len(self.rows), len(present)))
        rows[:, present] = self.rows
        return self._replace(rows=rows, mu=self.mu * present.mean())


@dataclass(frozen=True, eq=False)
class Factors:
    matrix: Array  # (R, n)
    spectra: Spectra
    embeddings: tuple[Embedding, ...]
    errors: Array  # (M,) the share of each kernel's trace that its factor leaves out
    cut: Array  # (M,) the kernels that a higher limit on the rank would change

    def part(self, m: int) -> Part:
        block = self.spectra.block(m)
        return Part(self.matrix[block], self.spectra.mu[block], self.embeddings[m], self.errors[m])

    def only(self, kept: Array) -> "Factors":
        """With rank 0 for the kernels not marked in `kept`."""
        rows, spectra = kept[self.spectra.owner], self.spectra.only(kept)
        return Factors(self.matrix[rows], spectra, self.embeddings, self.errors, self.cut)


def _inputs(kernel: Kernel, samples: Samples, encoder: Encoder, keep_sparse: bool) -> Any:
    assert kernel.function is not None
    encode = encoder.encode_sparse if keep_sparse else encoder.encode
    scaling = kernel.scaling or kernel.function.scaling
    return encode(samples, kernel.columns, scaling, kernel.function.takes_gaps)


def _lacking(kernel: Kernel, samples: Samples, encoder: Encoder) -> Array | None:
    """(n,) The rows that lack the kernel's view or matrix. Its component is zero on them."""
    if kernel.function is None:
        return samples.absent.get(kernel.view or kernel.name)
    return encoder.lacking(samples, kernel.columns)


def factorise(
    kernels: tuple[Kernel, ...],
    samples: Samples,
    encoder: Encoder,
    settings: Factoring,
    known: Factors | None = None,
) -> Factors:
    """`known` holds factors on the same rows, which are taken over where they serve."""
    places = {e.kernel: m for m, e in enumerate(known.embeddings)} if known else {}
    grams = cache(lambda: _Grams(samples))
    # It grows in place. Joining the parts at the end would hold every factor twice.
    stacked, parts = bytearray(), []
    for kernel in kernels:
        whole, lacking = replace(kernel, leading=None), _lacking(kernel, samples, encoder)
        if kernel.leading == 0 or (lacking is not None and lacking.all()):
            nothing = LowRank(np.empty((0, len(samples))), np.empty(0, int), np.empty((0, 0)))
            part = _orthogonalise(whole, nothing, settings)
        elif known and whole in places:
            part = known.part(places[whole])
        elif lacking is not None and lacking.any():
            present = replace(samples.take(np.flatnonzero(~lacking)), absent={})
            part = factorise((whole,), present, encoder, settings).part(0).padded(~lacking)
        elif kernel.function is None:
            part = _orthogonalise(whole, grams().factor(kernel), settings)
        else:
            keep_sparse = settings.may_stay_sparse(kernel) and encoder.is_sparse(
                samples, kernel.columns
            )
            x = _inputs(kernel, samples, encoder, keep_sparse)
            low_rank = kernel.function.factor(x, settings.rank_tol, settings.rank)
            part = _orthogonalise(whole, low_rank, settings)
        rows, *rest = part if kernel.leading is None else part.cut(kernel)
        stacked += np.ascontiguousarray(rows, float).data
        parts.append(rest)
    mus, embeddings, errors = zip(*parts)
    spectra = Spectra.of(kernels, mus)
    computed = [kernel.function is not None and kernel.leading is None for kernel in kernels]
    cut = (np.array(errors) > max(CUT, 2 * settings.rank_tol)) & computed
    matrix = np.frombuffer(stacked).reshape(len(spectra.mu), len(samples))
    return Factors(matrix, spectra, embeddings, np.array(errors), cut)


def _orthogonalise(kernel: Kernel, found: LowRank | Whole, settings: Factoring) -> Part:
    centre = settings.normalize is True or bool(kernel.function and kernel.function.centred)
    if isinstance(found, Whole):
        return _from_whole(kernel, found, centre, settings)
    rows, n = found.rows, found.rows.shape[1]
    mean = rows.sum(axis=1) / n if centre else np.zeros(len(rows))
    rows = rows - mean[:, None]
    # Centring a constant leaves rounding noise, which scaling would blow up into a kernel.
    noise = (1e-13 if len(rows) > 1 else 1e-26) * mean.dot(mean)
    tol = EXACT if kernel.function is None or not found.residual else settings.rank_tol
    mu, vectors, trace, error = _leading(rows.dot(rows.T) / n, found.residual, noise, tol)
    scale = trace**-0.5 if settings.normalize and len(mu) else 1.0
    turn = scale * vectors
    embedding = Embedding(kernel, found.anchors, turn.dot(found.projection), turn.dot(mean))
    return Part(turn.dot(rows), scale**2 * mu, embedding, error)


def _from_whole(kernel: Kernel, whole: Whole, centre: bool, settings: Factoring) -> Part:
    n, means = len(whole.gram), centre * whole.gram.mean(axis=0)
    centred = whole.gram - means
    centred -= (means - means.mean())[:, None]
    centred /= n
    mu, vectors, trace, error = _leading(centred, 0.0, 1e-13 * means.mean(), settings.rank_tol)
    scale = trace**-0.5 if settings.normalize and len(mu) else 1.0
    # They are orthogonal to a constant but for rounding, which a wide kernel would amplify.
    vectors = vectors - centre * vectors.mean(axis=1, keepdims=True)
    projection = vectors * (scale / np.sqrt(n * mu))[:, None]
    embedding = Embedding(kernel, whole.anchors, projection, projection.dot(means))
    return Part(projection * (n * mu)[:, None], scale**2 * mu, embedding, error)


def _leading(
    matrix: Array, residual: float, noise: float, tol: float
) -> tuple[Array, Array, float, float]:
    """The eigenvalues that hold all but the share `tol` of the trace, the greatest first; their
    vectors, in rows; the trace with the `residual`; and the share that is left out.
    """
    mu, vectors = np.linalg.eigh(matrix)
    tails = list(accumulate(rising := mu.tolist(), initial=residual))
    trace = tails[-1]
    dropped = max(bisect(rising, max(noise, 1e-14 * trace)), bisect(tails, tol * trace, 1) - 1)
    error = max(tails[dropped] / trace, 0.0) if dropped < len(mu) else 0.0
    return mu[dropped:][::-1], vectors.T[dropped:][::-1], trace, error


class _Grams:
    """The users' matrices on the training rows."""

    def __init__(self, samples: Samples) -> None:
        assert samples.grams is not None and samples.positions is not None
        self.grams, self.positions, self.clip = samples.grams, samples.positions, samples.clip
        n, width, count = self.grams.shape
        # One pass over all matrices. A factor that reproduces K times a random vector shows that
        # K is finite, symmetric and semidefinite, with no eigendecomposition.
        self.probe = np.random.default_rng(0).standard_normal(n)
        products = self.probe @ self.grams.reshape(n, width * count)
        self.products = products.reshape(width, count)[self.positions]
        self.diagonals = self.grams[np.arange(n), self.positions]

    def factor(self, kernel: Kernel) -> LowRank:
        gram, at = self.grams[:, :, kernel.gram], self.positions
        diagonal, product = self.diagonals[:, kernel.gram], self.products[:, kernel.gram]
        if np.isfinite(product).all() and diagonal.min() >= 0:
            low_rank = pivoted_cholesky(
                lambda i, j: gram[i[:, None], at[j]], diagonal, EXACT, len(at)
            )
            miss = product - (low_rank.rows @ self.probe) @ low_rank.rows
            if np.abs(miss).max() <= 1e-9 * diagonal.mean() * np.sqrt(len(at)):
                return low_rank._replace(anchors=at[low_rank.anchors])
        remedy = "symmetrise it and set its negative eigenvalues to zero, if that is what you mean"
        if self.clip:
            values, vectors = clipped_spectrum(gram[:, at])
        else:
            values, vectors = checked_spectrum(gram[:, at], f"Gram matrix {kernel.name}", remedy)
        roots = np.sqrt(values)[:, None]
        residual = max(diagonal.mean() - values.sum() / len(at), 0)
        return LowRank(vectors.T * roots, at, vectors.T / roots, residual)
