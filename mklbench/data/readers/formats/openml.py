"""Data sets on openml.org, fetched by scikit-learn."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mklbench.core.errors import InputError
from mklbench.core.wording import cause
from mklbench.data.readers.formats.conversion import from_frame, with_matrix
from mklbench.data.readers.table import RawTable


def read_openml(path: str) -> RawTable:
    """Fetch openml:ID as a table, whose target is the set's default if it has just one."""
    bunch = _fetch(path)
    table = _from_sparse(bunch, path) if bunch.frame is None else from_frame(bunch.frame, path)
    if len(bunch.target_names) != 1:
        return table
    return replace(table, target=table.named(bunch.target_names[0]))


def _fetch(path: str) -> Any:
    """Download the set, or take it from scikit-learn's cache."""
    from sklearn.datasets import fetch_openml

    number = path.removeprefix("openml:")
    if not number.isdecimal():
        raise InputError(f"{path}: give the data set's number, as in openml:40")
    try:
        with warnings.catch_warnings(action="ignore"):
            return fetch_openml(data_id=int(number), as_frame="auto", n_retries=1, delay=0.1)
    except OSError as error:
        raise InputError(
            f"cannot fetch {path} ({cause(error)}); if this machine is offline, "
            "download the file elsewhere and give it to --data"
        ) from error
    except ValueError as error:
        raise InputError(f"cannot fetch {path}: {cause(error)}") from error


def _from_sparse(bunch: Any, path: str) -> RawTable:
    """The table of a sparse set, which comes as one matrix with each category as its position."""
    frame = pd.DataFrame(bunch.target, range(bunch.data.shape[0]), bunch.target_names)
    if np.asarray(bunch.target).dtype == object:
        frame = frame.astype("category")
    names = pd.Index(bunch.feature_names)
    matrix = sparse.csc_array(bunch.data)
    # A category with two levels is as good as a number, and so may stay sparse.
    categories = bunch.categories or {}
    levels = {name: values for name, values in categories.items() if len(values) > 2}
    is_coded = names.isin(levels)
    for j in np.flatnonzero(is_coded):
        codes = np.nan_to_num(matrix[:, [j]].toarray()[:, 0], nan=-1).astype(int)
        frame[names[j]] = pd.Categorical.from_codes(codes, levels[names[j]])
    return with_matrix(from_frame(frame, path), matrix[:, ~is_coded], names[~is_coded])
