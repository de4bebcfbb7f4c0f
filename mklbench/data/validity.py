"""Whether a matrix is a Gram matrix, up to rounding."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError

# Errors of this size in each entry, relative to the mean diagonal, count as rounding.
ROUNDING = 5e-5


def checked_spectrum(gram: Array, name: str, remedy: str) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of `gram` that stand clear of its rounding noise."""
    if not np.isfinite(gram).all():
        row, column = np.argwhere(~np.isfinite(gram))[0] + 1
        raise InputError(f"{name} holds NaN or infinity at row {row}, column {column}")
    noise = ROUNDING * np.abs(np.diag(gram)).mean()
    if np.array_equal(gram, gram.round(6)):  # saved with six decimals, however small its entries
        noise = max(noise, 1e-6)
    asymmetry = np.abs(gram - gram.T)
    if asymmetry.max() > 2 * noise:
        row, column = np.unravel_index(asymmetry.argmax(), gram.shape)
        raise InputError(
            f"{name} is not symmetric: row {row + 1}, column {column + 1} is "
            f"{gram[row, column]:.6g} and its mirror is {gram[column, row]:.6g}; {remedy}"
        )
    values, vectors = np.linalg.eigh((gram + gram.T) / 2)
    # Independent errors of size e move an eigenvalue by at most about e sqrt(n).
    if values[0] < -noise * np.sqrt(len(gram)):
        raise InputError(
            f"{name} is indefinite: its eigenvalues run from {values[0]:.3g} to "
            f"{values[-1]:.3g}; {remedy}"
        )
    clear = values > max(-2 * values[0], 1e-13 * values[-1])
    return values[clear], vectors[:, clear]


def clipped_spectrum(gram: Array) -> tuple[Array, Array]:
    """The positive eigenvalues of a symmetric matrix that may be indefinite, and their vectors."""
    values, vectors = np.linalg.eigh(gram)
    positive = values > 1e-10 * np.abs(values).max()
    return values[positive], vectors[:, positive]
