"""Whether a matrix is a Gram matrix, up to rounding."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError

# Errors of this size in each entry, relative to the mean diagonal, count as rounding.
ROUNDING = 5e-5
RELATED = 0.5  # the least correlation with its transpose at which a matrix is worth symmetrising
DECIMALS = 6  # what many programs save by default, however small the entries are
# Eigenvalues below these shares of the largest count as zero.
FLOAT_NOISE = 1e-13
CLIPPED = 1e-10
LEAST_SIDE = 4  # a smaller matrix may pass for a Gram matrix by chance


def checked_spectrum(gram: Array, name: str, remedy: str) -> tuple[Array, Array]:
    """Check a Gram matrix, and return the eigenvalues and vectors that stand clear of its noise.

    An error calls the matrix `name`, and ends in `remedy`.
    """
    if not np.isfinite(gram).all():
        row, column = np.argwhere(~np.isfinite(gram))[0] + 1
        raise InputError(f"{name} holds NaN or infinity at row {row}, column {column}")
    noise = ROUNDING * np.abs(np.diag(gram)).mean()
    if np.array_equal(gram, gram.round(DECIMALS)):
        noise = max(noise, 1 / 10**DECIMALS)
    _require_symmetric(gram, noise, name, remedy)
    values, vectors = np.linalg.eigh((gram + gram.T) / 2)
    # Independent errors of size e move an eigenvalue by at most about e sqrt(n).
    if values[0] < -noise * np.sqrt(len(gram)):
        raise InputError(
            f"{name} is indefinite: its eigenvalues run from {values[0]:.3g} to "
            f"{values[-1]:.3g}; {remedy}"
        )
    # Noise reaches about as far above zero as it does below.
    clear = values > max(-2 * values[0], FLOAT_NOISE * values[-1])
    return values[clear], vectors[:, clear]


def is_gram(matrix: Array) -> bool:
    """Whether a matrix is square, symmetric and semidefinite, which features hardly ever are."""
    is_square = matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1] >= LEAST_SIDE
    if not is_square or matrix.dtype.kind not in "biuf" or not matrix.any():
        return False
    try:
        checked_spectrum(matrix.astype(float), "", "")
    except InputError:
        return False
    return True


def _require_symmetric(gram: Array, noise: float, name: str, remedy: str) -> None:
    """Refuse a matrix that differs from its transpose by more than the noise of two entries."""
    asymmetry = np.abs(gram - gram.T)
    if asymmetry.max() > 2 * noise:
        row, column = np.unravel_index(asymmetry.argmax(), gram.shape)
        # The mean of two unrelated triangles is no kernel of anything.
        if np.corrcoef(gram.ravel(), gram.T.ravel())[0, 1] < RELATED:
            remedy = (
                "its triangles are unrelated, so check that it holds similarities, with its "
                "columns in the order of its rows"
            )
        raise InputError(
            f"{name} is not symmetric: row {row + 1}, column {column + 1} is "
            f"{gram[row, column]:.6g} and its mirror is {gram[column, row]:.6g}; {remedy}"
        )


def empty_triangle(matrix: Array) -> Array | None:
    """The mask of the one triangle of a square matrix that is all zero or NaN.

    Returns None if both triangles have values, or neither has.
    """
    filled = np.nan_to_num(matrix) != 0
    upper = np.triu(np.ones(matrix.shape, bool), 1)
    has_upper = filled[upper].any()
    has_lower = filled[upper.T].any()
    if has_upper == has_lower:
        return None
    return upper if has_lower else upper.T


def refuse_distances(matrix: Array, name: str) -> None:
    """Refuse a matrix in which each sample is least like itself. No repair makes it a kernel."""
    diagonal = np.diag(matrix)
    noise = ROUNDING * np.abs(matrix).max()
    is_least = (diagonal <= matrix.min(axis=1) + noise).all()
    if is_least and matrix.max() > diagonal.max() + 2 * noise:
        raise distance_error(name, "has its smallest values on the diagonal")


def require_distances(matrix: Array, name: str) -> None:
    """Refuse a square matrix unless it is symmetric, and zero from each sample to itself."""
    noise = ROUNDING * np.abs(matrix).max()
    if np.abs(np.diag(matrix)).max() > noise:
        raise InputError(
            f"{name} is not zero on its diagonal; if it holds similarities, give it to --gram"
        )
    _require_symmetric(matrix, noise, name, "give the mean of the two, if that is what you mean")


def distance_error(name: str, sign: str) -> InputError:
    """The error for a matrix that looks like distances. `sign` says what makes it look so."""
    return InputError(
        f"{name} {sign}, so it looks like distances D; give its file to --distance, or give a "
        "kernel such as exp(-D / mean(D)), or if it holds similarities, put each sample's own on "
        "the diagonal"
    )


def refuse_lookalikes(matrix: Array, name: str) -> None:
    """Refuse a triangle or a matrix of distances, which symmetrising and clipping would spoil."""
    empty = empty_triangle(matrix)
    whole = matrix if empty is None else np.where(empty, matrix.T, matrix)
    if np.isfinite(whole).all():
        refuse_distances(whole, name)
    if empty is not None:
        mirroring = (
            "np.tril(K) + np.tril(K, -1).T" if empty[0, 1] else "np.triu(K) + np.triu(K, 1).T"
        )
        raise InputError(f"{name} has an empty triangle; mirror the other, with {mirroring}")


def clipped_spectrum(gram: Array) -> tuple[Array, Array]:
    """The positive eigenvalues of a symmetric matrix that may be indefinite, and their vectors."""
    values, vectors = np.linalg.eigh(gram)
    positive = values > CLIPPED * np.abs(values).max()
    return values[positive], vectors[:, positive]
