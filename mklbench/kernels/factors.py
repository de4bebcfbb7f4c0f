"""From kernels and training rows to orthogonal factors, and the maps that extend them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples
from mklbench.kernels import batches, matrices, tall
from mklbench.kernels.cholesky import LowRank
from mklbench.kernels.embedding import Embedding, inputs_of, lacking_rows
from mklbench.kernels.encoder import Encoder, is_sparse
from mklbench.kernels.grams import Grams, clipped_factor
from mklbench.kernels.kernel import Kernel, uncut
from mklbench.kernels.orthogonal import Factored, Factoring, orthogonalise, orthogonalise_all
from mklbench.kernels.rank_limits import RankLimits
from mklbench.kernels.spectra import Spectra

CUT = 1e-3  # a rank limit that leaves out more of a kernel's trace may matter


@dataclass(frozen=True, eq=False)
class Factors:
    """The factors of M kernels on n rows, stacked. Their ranks add up to R."""

    matrix: Array  # (R, n), in single precision if the rows are many
    spectra: Spectra
    embeddings: tuple[Embedding, ...]
    errors: Array  # (M,) the share of each kernel's trace that its factor leaves out
    cut: Array  # (M,) the kernels that a higher limit on the rank would change

    def of_kernel(self, m: int) -> Factored:
        """The factor of kernel m."""
        block, own = self.spectra.block(m), slice(m, m + 1)
        mu, ranks = self.spectra.mu[block], self.spectra.ranks[own]
        return Factored(self.matrix[block], mu, ranks, self.embeddings[own], self.errors[own])

    def at(self, samples: Samples, encoder: Encoder) -> Iterator[Array]:
        """Yield each kernel's (rank, n) factor on other rows."""
        return evaluated(self.embeddings, samples, encoder)

    def only(self, kept: Array) -> "Factors":
        """Give rank 0 to the kernels that are not marked in `kept`."""
        matrix = self.matrix[kept[self.spectra.owner]]
        return Factors(matrix, self.spectra.only(kept), self.embeddings, self.errors, self.cut)


def evaluated(
    embeddings: Sequence[Embedding], samples: Samples, encoder: Encoder
) -> Iterator[Array]:
    """Yield each embedding's (functions, n) values on the samples. Batches are coded together."""
    kernels = [embedding.kernel for embedding in embeddings]
    for span, likeness in batches.batches(kernels, samples, encoder):
        own = embeddings[span]
        if likeness is None or not all(embedding.projection.size for embedding in own):
            yield from (embedding(samples, encoder) for embedding in own)
            continue
        inputs = batches.coded(kernels[span], likeness.scaling, samples, encoder)
        for embedding, x in zip(own, inputs):
            yield embedding.of_values(likeness.function(x, embedding.anchors))


def factorise(
    kernels: tuple[Kernel, ...],
    samples: Samples,
    encoder: Encoder,
    settings: Factoring,
    limits: RankLimits | None = None,
    known: Factors | None = None,
) -> Factors:
    """Factor each kernel on the samples, and stack the factors.

    `limits` replace the settings' own limit on the rank. `known` holds factors on the same rows,
    which are taken over where they serve.
    """
    factoriser = _Factoriser(samples, encoder, settings, limits or RankLimits(settings.rank), known)
    for span, likeness in batches.batches(kernels, samples, encoder):
        factoriser.add(kernels[span], likeness)
    matrix, mu, ranks, embeddings, errors = factoriser.stack.joined()
    could_grow = [kernel.function is not None and kernel.leading is None for kernel in kernels]
    cut = (errors > max(CUT, 2 * settings.rank_tol)) & could_grow
    return Factors(matrix, Spectra.of(kernels, mu, ranks), tuple(embeddings), errors, cut)


class _Stack:
    """Factors whose matrix grows in place. Joining them at the end would hold every one twice."""

    def __init__(self, n: int, dtype: Any) -> None:
        self._n, self._dtype = n, np.dtype(dtype)
        self._bytes = bytearray()
        self._filled = 0  # rows of the matrix
        self._parts: list[Factored] = []  # without their matrices

    def _rows(self, start: int, end: int) -> Array:
        """A view of some rows, which are added if need be. No earlier view may still exist."""
        missing = end * self._n * self._dtype.itemsize - len(self._bytes)
        if missing > 0:
            self._bytes += bytes(missing)
        cells = np.frombuffer(self._bytes, self._dtype, end * self._n)
        return cells.reshape(end, self._n)[start:]

    def room(self, count: int) -> Array:
        """The place of the next `count` rows, so that a factor can be written there at once."""
        return self._rows(self._filled, self._filled + count)

    def add(self, part: Factored) -> None:
        """Append factors. NumPy copies nothing if they are in their place already."""
        self.room(len(part.matrix))[:] = part.matrix
        self._filled += len(part.matrix)
        self._parts.append(part._replace(matrix=np.empty(0)))

    def joined(self) -> Factored:
        """All that was added."""
        _, mus, ranks, embeddings, errors = zip(*self._parts)
        return Factored(
            self._rows(0, self._filled),
            np.concatenate(mus),
            np.concatenate(ranks),
            list(chain.from_iterable(embeddings)),
            np.concatenate(errors),
        )


class _Factoriser:
    """Factors kernels on the same rows, one batch at a time."""

    def __init__(
        self,
        samples: Samples,
        encoder: Encoder,
        settings: Factoring,
        limits: RankLimits,
        known: Factors | None,
    ) -> None:
        self.samples = samples
        self.encoder = encoder
        self.settings = settings
        self.limits = limits
        self.known = known
        self.stack = _Stack(len(samples), tall.precision(len(samples), settings))
        self._latest_coding: object = None
        self._latest_inputs: Any = None
        embeddings = known.embeddings if known else ()
        self.known_at = {embedding.kernel: m for m, embedding in enumerate(embeddings)}

    @cached_property
    def grams(self) -> Grams:
        return Grams(self.samples)

    def add(self, kernels: Sequence[Kernel], likeness: batches.Likeness | None) -> None:
        """Add the factors of a batch's kernels to the stack, together or one by one."""
        full = [uncut(kernel) for kernel in kernels]
        if likeness is None or (self.known and any(kernel in self.known_at for kernel in full)):
            for kernel in kernels:
                self.stack.add(self._alone(kernel).truncated([kernel]))
            return
        function, settings = likeness.function, self.settings
        inputs = batches.coded(full, likeness.scaling, self.samples, self.encoder)
        found = None
        if all(self.limits.of(kernel) == self.limits.usual for kernel in full):
            found = batches.low_ranks(function, inputs, settings.rank_tol, self.limits.usual)
        if found:
            self.stack.add(orthogonalise_all(full, found, settings).truncated(kernels))
        else:
            for kernel, x in zip(kernels, inputs):
                self.stack.add(self._of_inputs(uncut(kernel), x).truncated([kernel]))

    def _alone(self, kernel: Kernel) -> Factored:
        """Factor a kernel of any kind with all its eigenfunctions, or none if none will be used."""
        samples, encoder, settings = self.samples, self.encoder, self.settings
        full = uncut(kernel)
        lacking = lacking_rows(kernel, samples, encoder)
        if kernel.leading == 0 or (lacking is not None and lacking.all()):
            nothing = Embedding(full, np.empty(0, int), np.empty((0, 0)), np.empty(0))
            no_rows = np.empty((0, len(samples)))
            return Factored(no_rows, np.empty(0), np.zeros(1, int), [nothing], np.zeros(1))
        if self.known and full in self.known_at:
            return self.known.of_kernel(self.known_at[full])
        if lacking is not None and lacking.any():
            present = replace(samples.take(np.flatnonzero(~lacking)), absent={})
            factors = factorise((full,), present, encoder, settings, self.limits)
            return factors.of_kernel(0).padded(~lacking)
        if kernel.function is None:
            return orthogonalise(full, self._of_matrices(kernel), settings)
        may_be_sparse = settings.may_stay_sparse(kernel)
        keep_sparse = may_be_sparse and is_sparse(samples, kernel.columns, encoder.levels)
        return self._of_inputs(full, self._inputs(kernel, keep_sparse))

    def _inputs(self, kernel: Kernel, keep_sparse: bool) -> Any:
        """Code a kernel's columns. The joint kernels of a block mostly take the same ones."""
        function = kernel.function
        assert function is not None
        scaling = kernel.scaling or function.scaling
        coding = kernel.columns, scaling, function.takes_gaps, function.takes_text, keep_sparse
        if coding != self._latest_coding:
            self._latest_coding = coding
            self._latest_inputs = inputs_of(kernel, self.samples, self.encoder, keep_sparse)
        return self._latest_inputs.copy()  # a plugin's function may write in it

    def _of_inputs(self, kernel: Kernel, x: Any) -> Factored:
        """Factor a kernel's function on its coded rows."""
        function, settings = kernel.function, self.settings
        assert function is not None
        limit = self.limits.of(kernel)
        sample = tall.on_sample(function, x, settings.rank_tol, limit)
        if sample:
            return tall.factor(kernel, x, sample, settings, self.stack.room)
        return orthogonalise(kernel, function.factor(x, settings.rank_tol, limit), settings)

    def _of_matrices(self, kernel: Kernel) -> LowRank:
        """Factor one of the data's matrices, or a kernel that is made of them."""
        if kernel.decay is None and kernel.times is None:
            return self.grams.factor(kernel)
        return matrices.factor(kernel, self.samples, self.encoder, clipped_factor)
