"""The random terms of a null model. Each is a factor of a kernel: (functions, observations)."""

from collections.abc import Iterable

import numpy as np

from mklbench.core.arrays import Array
from mklbench.kernels.cholesky import pivoted_cholesky
from mklbench.kernels.functions import Gaussian
from mklbench.selection.known import Known, curves
from mklbench.selection.mixed_model import fit_mixed

ROWS_PER_FUNCTION = 3  # a term with fewer observations for each function could follow the noise
MAIN_SHARE = 0.02  # of a term's variance, that a function must have to be among its main ones
JOINT_INPUTS = 2  # the leading functions of each term, on which the interactions are built
JOINT_RANK = 60


def spectrum(rows: Array) -> tuple[Array, Array]:
    """The positive eigenvalues of rows'rows, falling, and their eigenvectors as rows."""
    is_wide = len(rows) < rows.shape[1]  # then rows rows' is smaller, with the same eigenvalues
    values, vectors = np.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    kept = np.flatnonzero(values > 1e-10 * values.max(initial=0))[::-1]
    values = values[kept]
    vectors = vectors[:, kept].T
    if is_wide:
        vectors = vectors @ rows / np.sqrt(values)[:, None]
    return values, vectors


def normalised(factor: Array) -> Array:
    """Centre a factor, and give it a mean diagonal of 1 and orthogonal rows, the largest first."""
    values, vectors = spectrum(factor - factor.mean(axis=1, keepdims=True))
    kept = values > 1e-9 * np.sum(factor**2)
    shares = values[kept] / values.sum()
    return np.asarray(np.sqrt(shares * factor.shape[1])[:, None] * vectors[kept])


def interactions(terms: list[Array]) -> list[Array]:
    """A list of one term, for smooth interactions among `terms`, or of none if they are under two.

    The term is a Gaussian kernel on the leading functions of all the terms.
    """
    if len(terms) < 2:
        return []
    leading = np.vstack([normalised(term[:JOINT_INPUTS]) for term in terms]).T
    joint = Gaussian(width=np.sqrt(len(terms)))
    rows = pivoted_cholesky(
        lambda i, j: joint(leading[i], leading[j]), joint.diagonal(leading), 1e-3, JOINT_RANK
    ).rows
    return not_empty([normalised(rows)])


def bends_of_sum(y: Array, known: Known, terms: list[Array]) -> list[Array]:
    """Terms for a curve of the sum of the other terms' effects on one output.

    Effects seldom add up on the very scale that is fitted, as with counts or ratings. A block that
    goes with their sum would otherwise be selected for the bend. There are no such terms unless
    `terms` are two or more, and all small.
    """
    if len(terms) < 2 or not all(map(is_small, terms)):
        return []
    # A flexible sum would hold each row's own noise, and the curve would follow that.
    main = not_empty(term[np.mean(term**2, axis=1) > MAIN_SHARE] for term in terms)
    sums = [fit_mixed(y, known.fixed, main, known.family).total]
    # Curved effects take up part of the bend, and blur the sum. So try straight ones too.
    straight = [term[:1] for term in terms]
    targets = [y] if known.plain is None else [y, known.plain]
    for target in targets:
        sums.append(fit_mixed(target, known.fixed, straight, known.family).total)
    return not_empty(normalised(curves(total)) for total in sums)


def not_empty(terms: Iterable[Array]) -> list[Array]:
    """Leave out the terms that have no function."""
    return [term for term in terms if len(term)]


def is_small(term: Array) -> bool:
    """Whether a term has too few functions to follow the noise."""
    return bool(ROWS_PER_FUNCTION * len(term) <= term.shape[1])
