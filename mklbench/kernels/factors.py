"""From kernels and training rows to orthogonal factors, and the maps that extend them."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.settings import Settings
from mklbench.data.dataset import Samples
from mklbench.kernels import batches, matrices
from mklbench.kernels.cholesky import LowRank, Whole
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.grams import EXACT, Grams, clipped_factor
from mklbench.kernels.kernel import Kernel, uncut
from mklbench.kernels.spectra import Spectra

RANK_TOL = 1e-4  # the share of a kernel's trace that its factor may leave out, by default
FIRST_RANK = 500  # the limit on a factor's rank, until it has to grow
CUT = 1e-3  # a rank limit that leaves out more of a kernel's trace may matter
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

    def may_stay_sparse(self, kernel: Kernel) -> bool:
        """Tell whether a kernel can take sparse inputs.

        They are not centred, which only a centred kernel can forgive.
        """
        takes_sparse = kernel.function is not None and kernel.function.takes_sparse
        return takes_sparse and self.normalize is True and kernel.scaling != "range"


@dataclass(frozen=True, eq=False)
class Embedding:
    """A kernel's eigenfunctions at any rows: projection @ (the kernel at the anchors) - offset."""

    kernel: Kernel
    anchors: Any  # coded rows, dense or sparse, or positions in a Gram matrix
    projection: Array  # (functions, anchors)
    offset: Array  # (functions,)

    def __call__(self, samples: Samples, encoder: Encoder) -> Array:
        """(functions, n) Evaluate the functions at the samples."""
        if self.kernel.function is None:
            values = matrices.at_anchors(self.kernel, samples, self.anchors, encoder)
        elif self.projection.size:
            function = self.kernel.function
            is_sparse = sparse.issparse(self.anchors)
            values = samples.derived(
                (self.kernel, self.anchors, encoder),
                lambda: function(_inputs(self.kernel, samples, encoder, is_sparse), self.anchors),
            )
        else:
            values = np.empty((len(samples), self.projection.shape[1]))
        functions = self.of_values(values)
        lacking = _lacking(self.kernel, samples, encoder)
        if lacking is not None:
            functions[:, lacking] = 0
        return functions

    def of_values(self, values: Array) -> Array:
        """(functions, n) The functions, from the kernel's (n, anchors) values."""
        functions: Array = self.projection.dot(values.T)
        functions -= self.offset[:, None]
        return functions

    def combined(self, coefficients: Array) -> "Embedding":
        """The embedding whose functions are these (outputs, functions) combinations."""
        projection, offset = coefficients @ self.projection, coefficients @ self.offset
        return Embedding(self.kernel, self.anchors, projection, offset)


class KernelFactor(NamedTuple):
    """One kernel's orthogonal factor, with the largest eigenvalue first."""

    matrix: Array  # (rank, n)
    mu: Array  # (rank,) the eigenvalues
    embedding: Embedding
    error: float  # the share of the kernel's trace that it leaves out

    def truncated(self, kernel: Kernel) -> "KernelFactor":
        """Keep only the `kernel.leading` first eigenfunctions."""
        kept = slice(kernel.leading)
        old = self.embedding
        embedding = Embedding(kernel, old.anchors, old.projection[kept], old.offset[kept])
        return KernelFactor(self.matrix[kept], self.mu[kept], embedding, self.error)

    def padded(self, present: Array) -> "KernelFactor":
        """Extend a factor of the rows marked in `present` to all rows, with zeros."""
        matrix = np.zeros((len(self.matrix), len(present)))
        matrix[:, present] = self.matrix
        return self._replace(matrix=matrix, mu=self.mu * present.mean())


@dataclass(frozen=True, eq=False)
class Factors:
    """The factors of M kernels on n rows, stacked. Their ranks add up to R."""

    matrix: Array  # (R, n)
    spectra: Spectra
    embeddings: tuple[Embedding, ...]
    errors: Array  # (M,) the share of each kernel's trace that its factor leaves out
    cut: Array  # (M,) the kernels that a higher limit on the rank would change

    def of_kernel(self, m: int) -> KernelFactor:
        """The factor of kernel m."""
        block = self.spectra.block(m)
        mu = self.spectra.mu[block]
        return KernelFactor(self.matrix[block], mu, self.embeddings[m], self.errors[m])

    def at(self, samples: Samples, encoder: Encoder) -> Iterator[Array]:
        """Yield each kernel's (rank, n) factor on other rows."""
        kernels = [embedding.kernel for embedding in self.embeddings]
        for span, likeness in batches.batches(kernels, samples, encoder):
            if likeness is None or not self.spectra.ranks[span].all():
                yield from (embedding(samples, encoder) for embedding in self.embeddings[span])
                continue
            inputs = batches.coded(kernels[span], likeness.scaling, samples, encoder)
            for embedding, x in zip(self.embeddings[span], inputs):
                yield embedding.of_values(likeness.function(x, embedding.anchors))

    def only(self, kept: Array) -> "Factors":
        """Give rank 0 to the kernels that are not marked in `kept`."""
        matrix = self.matrix[kept[self.spectra.owner]]
        return Factors(matrix, self.spectra.only(kept), self.embeddings, self.errors, self.cut)


def _inputs(kernel: Kernel, samples: Samples, encoder: Encoder, keep_sparse: bool) -> Any:
    """Code a kernel's columns as its function takes them."""
    assert kernel.function is not None
    if kernel.function.takes_text:
        return encoder.strings(samples, kernel.columns)
    encode = encoder.encode_sparse if keep_sparse else encoder.encode
    scaling = kernel.scaling or kernel.function.scaling
    return encode(samples, kernel.columns, scaling, kernel.function.takes_gaps)


def _lacking(kernel: Kernel, samples: Samples, encoder: Encoder) -> Array | None:
    """(n,) The rows that lack the kernel's view, matrix or text. Its component is zero on them."""
    if kernel.function is not None and kernel.function.takes_text:
        is_empty = (encoder.strings(samples, kernel.columns) == "").all(axis=1)
        return np.asarray(is_empty) if is_empty.any() else None
    if kernel.function is not None:
        return encoder.lacking(samples, kernel.columns)
    names = kernel.needs or [kernel.view or kernel.name]
    marks = [samples.absent[name] for name in names if name in samples.absent]
    return np.asarray(np.any(marks, axis=0)) if marks else None


def factorise(
    kernels: tuple[Kernel, ...],
    samples: Samples,
    encoder: Encoder,
    settings: Factoring,
    known: Factors | None = None,
) -> Factors:
    """Factor each kernel on the samples, and stack the factors.

    `known` holds factors on the same rows, which are taken over where they serve.
    """
    factoriser = _Factoriser(samples, encoder, settings, known)
    # It grows in place. Joining the factors at the end would hold every one twice.
    stacked = bytearray()
    mus, embeddings, errors = [], [], []
    for kernel, factor in zip(kernels, factoriser.untruncated(kernels)):
        if kernel.leading is not None:
            factor = factor.truncated(kernel)
        stacked += np.ascontiguousarray(factor.matrix, float).data
        mus.append(factor.mu)
        embeddings.append(factor.embedding)
        errors.append(factor.error)
    spectra = Spectra.of(kernels, mus)
    matrix = np.frombuffer(stacked).reshape(len(spectra.mu), len(samples))
    could_grow = [kernel.function is not None and kernel.leading is None for kernel in kernels]
    cut = (np.array(errors) > max(CUT, 2 * settings.rank_tol)) & could_grow
    return Factors(matrix, spectra, tuple(embeddings), np.array(errors), cut)


class _Factoriser:
    """Factors kernels on the same rows, one batch at a time."""

    def __init__(
        self, samples: Samples, encoder: Encoder, settings: Factoring, known: Factors | None
    ) -> None:
        self.samples = samples
        self.encoder = encoder
        self.settings = settings
        self.known = known
        embeddings = known.embeddings if known else ()
        self.known_at = {embedding.kernel: m for m, embedding in enumerate(embeddings)}

    @cached_property
    def grams(self) -> Grams:
        return Grams(self.samples)

    def untruncated(self, kernels: Sequence[Kernel]) -> Iterator[KernelFactor]:
        """Yield each factor with all its eigenfunctions, or with none if none will be used."""
        for span, likeness in batches.batches(kernels, self.samples, self.encoder):
            full = [uncut(kernel) for kernel in kernels[span]]
            if likeness is None or any(kernel in self.known_at for kernel in full):
                yield from map(self._alone, kernels[span])
            else:
                yield from self._together(full, likeness)

    def _together(self, kernels: list[Kernel], likeness: batches.Likeness) -> list[KernelFactor]:
        """Factor a batch of kernels."""
        settings = self.settings
        inputs = batches.coded(kernels, likeness.scaling, self.samples, self.encoder)
        found = batches.low_ranks(likeness.function, inputs, settings.rank_tol, settings.rank)
        return [_orthogonalise(kernel, factor, settings) for kernel, factor in zip(kernels, found)]

    def _alone(self, kernel: Kernel) -> KernelFactor:
        """Factor a kernel of any kind."""
        samples, encoder, settings = self.samples, self.encoder, self.settings
        full = uncut(kernel)
        lacking = _lacking(kernel, samples, encoder)
        if kernel.leading == 0 or (lacking is not None and lacking.all()):
            nothing = LowRank(np.empty((0, len(samples))), np.empty(0, int), np.empty((0, 0)))
            return _orthogonalise(full, nothing, settings)
        if self.known and full in self.known_at:
            return self.known.of_kernel(self.known_at[full])
        if lacking is not None and lacking.any():
            present = replace(samples.take(np.flatnonzero(~lacking)), absent={})
            return factorise((full,), present, encoder, settings).of_kernel(0).padded(~lacking)
        if kernel.function is None:
            return _orthogonalise(full, self._of_matrices(kernel), settings)
        may_be_sparse = settings.may_stay_sparse(kernel)
        keep_sparse = may_be_sparse and encoder.is_sparse(samples, kernel.columns)
        x = _inputs(kernel, samples, encoder, keep_sparse)
        low_rank = kernel.function.factor(x, settings.rank_tol, settings.rank)
        return _orthogonalise(full, low_rank, settings)

    def _of_matrices(self, kernel: Kernel) -> LowRank:
        """Factor one of the data's matrices, or a kernel that is made of them."""
        if kernel.decay is None and kernel.times is None:
            return self.grams.factor(kernel)
        return matrices.factor(kernel, self.samples, self.encoder, clipped_factor)


def _orthogonalise(kernel: Kernel, found: LowRank | Whole, settings: Factoring) -> KernelFactor:
    """Centre and scale a factor as the settings ask, and rotate it onto its eigenvectors."""
    centre = settings.normalize is True or bool(kernel.function and kernel.function.centred)
    if isinstance(found, Whole):
        return _from_whole(kernel, found, centre, settings)
    rank, n = found.rows.shape
    mean = found.rows.sum(axis=1) / n if centre else np.zeros(rank)
    centred = found.rows - mean[:, None]
    noise = (CENTRING_NOISE if rank > 1 else RANK_ONE_NOISE) * mean.dot(mean)
    is_exact = kernel.function is None or not found.residual
    tol = EXACT if is_exact else settings.rank_tol
    mu, vectors, trace, error = _leading(centred.dot(centred.T) / n, found.residual, noise, tol)
    scale = trace**-0.5 if settings.normalize and len(mu) else 1.0
    rotation = scale * vectors
    embedding = Embedding(kernel, found.anchors, rotation.dot(found.projection), rotation.dot(mean))
    return KernelFactor(rotation.dot(centred), scale**2 * mu, embedding, error)


def _from_whole(kernel: Kernel, whole: Whole, centre: bool, settings: Factoring) -> KernelFactor:
    """Make the orthogonal factor from the eigenvectors of a whole Gram matrix."""
    n = len(whole.gram)
    means = whole.gram.mean(axis=0) if centre else np.zeros(n)
    centred = whole.gram - means
    centred -= (means - means.mean())[:, None]
    centred /= n
    noise = CENTRING_NOISE * means.mean()
    mu, vectors, trace, error = _leading(centred, 0.0, noise, settings.rank_tol)
    scale = trace**-0.5 if settings.normalize and len(mu) else 1.0
    if centre:
        # They are orthogonal to a constant but for rounding, which a wide kernel would amplify.
        vectors = vectors - vectors.mean(axis=1, keepdims=True)
    projection = vectors * (scale / np.sqrt(n * mu))[:, None]
    embedding = Embedding(kernel, whole.anchors, projection, projection.dot(means))
    return KernelFactor(projection * (n * mu)[:, None], scale**2 * mu, embedding, error)


def _leading(
    matrix: Array, residual: float, noise: float, tol: float
) -> tuple[Array, Array, float, float]:
    """Find the eigenvalues above `noise` that hold all but the share `tol` of the trace.

    Returns them, the greatest first; their vectors, in rows; the trace with the `residual`; and
    the share of it that is left out.
    """
    mu, vectors = np.linalg.eigh(matrix)
    rising = mu.tolist()
    # Dropping the k smallest leaves out tails[k].
    tails = list(accumulate(rising, initial=residual))
    trace = tails[-1]
    below_noise = bisect(rising, max(noise, EIGENVALUE_NOISE * trace))
    within_tol = bisect(tails, tol * trace, lo=1) - 1
    dropped = max(below_noise, within_tol)
    error = max(tails[dropped] / trace, 0.0) if dropped < len(mu) else 0.0
    return mu[dropped:][::-1], vectors.T[dropped:][::-1], trace, error
