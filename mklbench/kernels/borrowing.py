"""The factors of a fold, taken from those of all training rows. They hold no label.

The empirical norm of a borrowed factor is that of all rows, held-out ones included. That changes
nothing where the fold's rows settle every coefficient. A kernel of nearly full rank, however, would
be shrunk on just the held-out rows, so the fold factors such a kernel itself.
"""

from dataclasses import dataclass, replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.compiled import compiled
from mklbench.core.threads import in_parallel, row_blocks
from mklbench.data.dataset import Samples
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.factors import Factors, evaluated, factorise
from mklbench.kernels.orthogonal import Factoring
from mklbench.kernels.rank_limits import RankLimits

ROWS_PER_RANK = 2  # that a fold needs to borrow a kernel's factor
MANY_KERNELS = 500  # among so many, most have a low rank
COPIED_TOGETHER = 256  # rows of a matrix, by one thread


@dataclass(frozen=True, eq=False)
class Borrowed(Factors):
    """Factors on some of the rows of `lender`."""

    lender: Factors
    is_lent: Array  # (M,) the kernels whose factors are the lender's

    def on_lenders_rows(self, rows: Array, samples: Samples, encoder: Encoder) -> Array:
        """(R, n) The factors on other `rows` of the lender, which are these `samples`."""
        own = [self.embeddings[m] for m in np.flatnonzero(~self.is_lent)]
        values = np.vstack([np.empty((0, len(rows))), *evaluated(own, samples, encoder)])
        return _joined(self.lender, rows, self.is_lent, self.spectra.ranks, values)


def pays(n_rows: int, n_kernels: int, rank: int) -> bool:
    """Whether a fold of so many rows would borrow most of its factors, under this limit of rank."""
    return n_rows >= ROWS_PER_RANK * rank or n_kernels >= MANY_KERNELS


def borrow(
    lender: Factors,
    rows: Array,
    samples: Samples,
    encoder: Encoder,
    settings: Factoring,
    limits: RankLimits,
) -> Borrowed:
    """Make the factors on the lender's `rows`, which are these `samples`, with its encoder."""
    is_lent = ROWS_PER_RANK * lender.spectra.ranks <= len(rows)
    ranks, errors, cut = lender.spectra.ranks.copy(), lender.errors.copy(), lender.cut.copy()
    embeddings = list(lender.embeddings)
    own_values, own_mu = np.empty((0, len(rows))), np.empty(0)
    if not is_lent.all():
        places = np.flatnonzero(~is_lent)
        kernels = tuple(embeddings[m].kernel for m in places)
        own = factorise(kernels, samples, encoder, settings, limits)
        ranks[places], errors[places], cut[places] = own.spectra.ranks, own.errors, own.cut
        for m, embedding in zip(places, own.embeddings):
            embeddings[m] = embedding
        own_values, own_mu = own.matrix, own.spectra.mu

    mu = np.empty(ranks.sum())
    mu[is_lent.repeat(ranks)] = lender.spectra.mu[is_lent[lender.spectra.owner]]
    mu[~is_lent.repeat(ranks)] = own_mu
    spectra = replace(lender.spectra, mu=mu, ranks=ranks)
    matrix = _joined(lender, rows, is_lent, ranks, own_values)
    return Borrowed(matrix, spectra, tuple(embeddings), errors, cut, lender, is_lent)


def _joined(lender: Factors, rows: Array, is_lent: Array, ranks: Array, own: Array) -> Array:
    """Stack the lent factors on `rows` and the `own` ones, in the kernels' order."""
    sources = np.flatnonzero(is_lent[lender.spectra.owner])
    targets = np.flatnonzero(is_lent.repeat(ranks))
    matrix = np.empty((ranks.sum(), len(rows)), lender.matrix.dtype)

    def copy(part: slice) -> None:
        _gather(lender.matrix, sources[part], rows, matrix, targets[part])

    list(in_parallel(copy, row_blocks(len(sources), COPIED_TOGETHER)))
    matrix[~is_lent.repeat(ranks)] = own
    return matrix


@compiled
def _gather(source: Array, sources: Array, columns: Array, target: Array, targets: Array) -> None:
    """Set target[targets] to source[sources][:, columns], without the copies in between."""
    for k in range(len(sources)):
        old, new = source[sources[k]], target[targets[k]]
        for i in range(len(columns)):
            new[i] = old[columns[i]]
