"""Centred kernel alignment, which weights the kernels so that their sum looks most like y y'."""

import numpy as np
from scipy.optimize import nnls

from mklbench import Adapted, Penalty, Rows, Spectra, hookimpl
from mklbench_penalties.two_stage import TwoStage

MOST_CELLS = 5e7  # in all the Gram matrices, if they are to be formed
LEAST_EIGENVALUE = 1e-12  # of the kernels' correlations, which are singular if two are the same
NEGLIGIBLE = 1e-9  # a kernel whose share is this much of the greatest is left out


class Alignf(TwoStage):
    """sum_m |f_m|_K^2 / d_m, where sum_m d_m K_m has the greatest centred alignment with y"""

    name = "alignf"
    display_name = "ALIGNF"
    colour = "#44AA99"
    source = "Cortes, Mohri and Rostamizadeh 2012"

    def adapt(self, rows: Rows) -> Adapted:
        """Find the d >= 0 that minimises |sum_m d_m K_m - y y'|^2, with everything centred."""
        roots = np.sqrt(rows.weights)
        factors = (rows.factors - (rows.factors @ rows.weights)[:, None]) * roots
        products = _products(factors, rows.spectra)
        alignments = rows.spectra.sums((factors @ (roots * rows.y)) ** 2)  # y' K_m y
        d = _best_weights(products, alignments)
        return Adapted(self, np.sqrt(d / (np.linalg.norm(d) or 1)))


def _products(factors: np.ndarray, spectra: Spectra) -> np.ndarray:
    """The (M, M) inner products of the Gram matrices.

    With K_m = F_m' F_m, <K_a, K_b> is the squared norm of F_a F_b'. The Gram matrices themselves
    are formed only if that takes fewer multiplications, and they are within MOST_CELLS.
    """
    blocks = np.split(factors, spectra.starts[1:-1])
    rank, n = factors.shape
    factors_are_cheaper = 2 * rank**2 < n * (rank + len(blocks) ** 2)
    if factors_are_cheaper or len(blocks) * n**2 > MOST_CELLS:
        return np.array([spectra.sums(((b @ factors.T) ** 2).sum(axis=0)) for b in blocks])
    grams = np.empty((len(blocks), n * n))
    for block, gram in zip(blocks, grams):
        np.matmul(block.T, block, out=gram.reshape(n, n))
    return np.asarray(grams @ grams.T)


def _best_weights(products: np.ndarray, alignments: np.ndarray) -> np.ndarray:
    """Minimise d.products.d - 2 alignments.d over d >= 0, as non-negative least squares.

    Let x = sizes * d, which turns `products` into correlations V diag(roots^2) V'. The objective is
    then |diag(roots) V' x - target|^2, up to a constant.
    """
    sizes = np.sqrt(np.where(products.diagonal() == 0, 1, products.diagonal()))
    eigenvalues, vectors = np.linalg.eigh(products / np.outer(sizes, sizes))
    roots = np.sqrt(np.maximum(eigenvalues, LEAST_EIGENVALUE))
    target = alignments / sizes @ vectors / roots
    x, _ = nnls((vectors * roots).T, target)
    d = x / sizes
    d[d * sizes < NEGLIGIBLE * (d * sizes).max()] = 0
    return np.asarray(d)


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [Alignf]
