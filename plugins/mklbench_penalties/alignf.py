import numpy as np
from scipy.optimize import nnls

from mklbench import Adapted, Penalty, Rows, Spectra, hookimpl
from mklbench_penalties.two_stage import TwoStage

MOST_CELLS = 5e7  # in all the Gram matrices, if they are to be formed


def _products(factors: np.ndarray, spectra: Spectra) -> np.ndarray:
    """(M, M) The inner products of the Gram matrices."""
    blocks, (rank, n) = np.split(factors, spectra.starts[1:-1]), factors.shape
    if 2 * rank**2 < n * (rank + len(blocks) ** 2) or len(blocks) * n**2 > MOST_CELLS:
        return np.array([spectra.sums(((b @ factors.T) ** 2).sum(axis=0)) for b in blocks])
    grams = np.empty((len(blocks), n * n))
    for block, gram in zip(blocks, grams):
        np.matmul(block.T, block, out=gram.reshape(n, n))
    return np.asarray(grams @ grams.T)


class Alignf(TwoStage):
    """sum_m |f_m|_K^2 / d_m, where sum_m d_m K_m has the greatest centred alignment with y"""

    name = "alignf"
    display_name = "ALIGNF"
    colour = "#44AA99"
    source = "Cortes, Mohri and Rostamizadeh 2012"

    def adapt(self, rows: Rows) -> Adapted:
        """d minimises |sum_m d_m K_m - y y'|^2 over d >= 0, with everything centred."""
        spectra, roots = rows.spectra, np.sqrt(rows.weights)
        factors = (rows.factors - (rows.factors @ rows.weights)[:, None]) * roots
        products = _products(factors, spectra)
        alignments = spectra.sums((factors @ (roots * rows.y)) ** 2)
        sizes = np.sqrt(products.diagonal() + (products.diagonal() == 0))
        values, vectors = np.linalg.eigh(products / np.outer(sizes, sizes))
        values = np.sqrt(np.maximum(values, 1e-12))
        d = nnls((vectors * values).T, alignments / sizes @ vectors / values)[0] / sizes
        d[d * sizes < 1e-9 * (d * sizes).max()] = 0
        return Adapted(self, np.sqrt(d / (np.linalg.norm(d) or 1)))


@hookimpl
def mklbench_penalties() -> list[type[Penalty]]:
    return [Alignf]
