"""From precomputed kernels to samples."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data.dataset import Samples, Schema
from mklbench.data.in_memory.alignment import is_list_of_tables, is_views
from mklbench.data.validity import refuse_lookalikes


def training_grams(X: Any) -> tuple[Samples, Schema]:
    """Read Gram matrices of shape (n, n, M) as samples, with a schema that names them."""
    grams = _grams(X)
    n, width, matrices = grams.shape
    if n != width:
        remedy = "if X holds features, choose other kernels, such as 'default'"
        if width == matrices:
            remedy = "put the kernels last, with np.moveaxis(X, 0, -1)"
        given = grams.shape if matrices > 1 else (n, width)
        raise InputError(f"precomputed kernels must have shape (n, n, M), not {given}; {remedy}")
    names = tuple(f"K{m}" for m in range(matrices))
    for m, name in enumerate(names):
        refuse_lookalikes(grams[:, :, m], f"Gram matrix {name}")
    return Samples(np.empty((n, 0)), grams, np.arange(n)), Schema(grams=names)


def new_grams(X: Any, schema: Schema, training_rows: int) -> Samples:
    """Read the similarities of new rows to the training rows as samples."""
    grams = _grams(X)
    wanted = (training_rows, len(schema.grams))
    if grams.shape[1:] != wanted:
        raise InputError(
            f"precomputed kernels must have shape (rows, *{wanted}), not {grams.shape}"
        )
    if not np.isfinite(grams).all():
        raise InputError("the precomputed kernels hold NaN or infinity")
    return Samples(np.empty((len(grams), 0)), grams)


def _grams(X: Any) -> Array:
    """Precomputed kernels as an array of floats with three axes. One matrix gets a last axis."""
    if is_views(X):
        raise InputError("precomputed kernels are one array: np.dstack(list(X.values()))")
    if is_list_of_tables(X):
        shapes = {matrix.shape for matrix in X}
        if len(shapes) > 1:
            raise InputError(f"precomputed kernels must have one shape, not {some(sorted(shapes))}")
        X = np.dstack(X)
    grams = check_array(X, dtype=float, allow_nd=True, ensure_all_finite=False, order="C")
    return np.atleast_3d(grams)
