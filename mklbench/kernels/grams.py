"""Exact factors of the user's own Gram matrices, which are checked on the way."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples
from mklbench.data.validity import checked_spectrum, clipped_spectrum
from mklbench.kernels.cholesky import LowRank, pivoted_cholesky
from mklbench.kernels.kernel import Kernel

# A user's own matrix is factored to its rounding, and not approximated.
EXACT = 1e-12
PROBE_TOL = 1e-9  # how closely a factor must reproduce a user's matrix times a random vector


class Grams:
    """The user's Gram matrices on the training rows."""

    def __init__(self, samples: Samples) -> None:
        assert samples.grams is not None and samples.positions is not None
        self.grams = samples.grams
        self.positions = samples.positions
        self.clip = samples.clip
        n, width, count = self.grams.shape
        # One pass over all matrices. A factor that reproduces K times a random vector shows that
        # K is finite, symmetric and semidefinite, with no eigendecomposition.
        self.probe = np.random.default_rng(0).standard_normal(n)
        products = self.probe @ self.grams.reshape(n, width * count)
        self.products = products.reshape(width, count)[self.positions]
        self.diagonals = self.grams[np.arange(n), self.positions]

    def factor(self, kernel: Kernel) -> LowRank:
        """Factor a kernel's matrix by Cholesky's method or, if that fails, by its eigenvectors."""
        low_rank = self._by_cholesky(kernel)
        return self._by_eigenvectors(kernel) if low_rank is None else low_rank

    def _by_cholesky(self, kernel: Kernel) -> LowRank | None:
        """The Cholesky factor, or None if it does not reproduce the matrix."""
        gram = self.grams[:, :, kernel.gram]
        diagonal = self.diagonals[:, kernel.gram]
        product = self.products[:, kernel.gram]
        if not (np.isfinite(product).all() and diagonal.min() >= 0):
            return None
        positions = self.positions
        n = len(positions)
        low_rank = pivoted_cholesky(lambda i, j: gram[i[:, None], positions[j]], diagonal, EXACT, n)
        miss = product - (low_rank.rows @ self.probe) @ low_rank.rows
        if np.abs(miss).max() <= PROBE_TOL * diagonal.mean() * np.sqrt(n):
            return low_rank._replace(anchors=positions[low_rank.anchors])
        return None

    def _by_eigenvectors(self, kernel: Kernel) -> LowRank:
        """Factor a matrix that may be invalid, which is then clipped or refused."""
        gram = self.grams[:, :, kernel.gram][:, self.positions]
        remedy = "symmetrise it and set its negative eigenvalues to zero, if that is what you mean"
        if self.clip:
            values, vectors = clipped_spectrum(gram)
        else:
            values, vectors = checked_spectrum(gram, f"Gram matrix {kernel.name}", remedy)
        roots = np.sqrt(values)[:, None]
        residual = max(self.diagonals[:, kernel.gram].mean() - values.sum() / len(gram), 0)
        return LowRank(vectors.T * roots, self.positions, vectors.T / roots, residual)


def clipped_factor(gram: Array) -> LowRank:
    """Factor a matrix without its negative eigenvalues, which distances give by no user's fault."""
    n = len(gram)
    alone = Samples(np.empty((n, 0)), gram[:, :, None], np.arange(n), clip=True)
    return Grams(alone).factor(Kernel(""))
