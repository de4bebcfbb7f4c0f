"""Formats that hold arrays: NumPy, SciPy, Matrix Market, MATLAB, AnnData and MuData."""

import io
import re
import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.readers.formats import variables
from mklbench.data.readers.formats.conversion import from_frame, from_matrix, with_matrix
from mklbench.data.readers.formats.files import File, parsing
from mklbench.data.readers.table import Tables

ROWS_PER_CLASS = 4  # consecutive integers are classes if each has this many rows on average


def read_arrays(file: File) -> Tables | None:
    """Read a file's tables, or return None if it is in none of these formats."""
    readers = (
        ("npz", file.is_npz, _npz),
        (".npy", file.content.startswith(b"\x93NUMPY"), _npy),
        ("Matrix Market", file.content.startswith(b"%%MatrixMarket"), _matrix_market),
        ("MATLAB", re.match(rb"MATLAB \d\.\d MAT", file.content), _matlab),
        ("AnnData", file.content.startswith((b"\x89HDF", b"MuData (")), _anndata),
    )
    for kind, applies, reader in readers:
        if applies:
            with parsing(file.path, kind), warnings.catch_warnings(action="ignore"):
                return reader(io.BytesIO(file.content), file)
    return None


def _npy(stream: io.BytesIO, file: File) -> Tables:
    values = np.load(stream, allow_pickle=False)
    return {"": from_matrix(values[:, None] if values.ndim == 1 else values, file.path)}


def _npz(stream: io.BytesIO, file: File) -> Tables:
    """Read NumPy's named arrays, or the one sparse matrix that SciPy stores in that form."""
    stored = dict(np.load(stream, allow_pickle=False))
    if not {"format", "shape", "data"} <= stored.keys():
        return _from_variables(stored, file)
    stream.seek(0)
    return {"": from_matrix(sparse.load_npz(stream), file.path)}


def _matrix_market(stream: io.BytesIO, file: File) -> Tables:
    from scipy.io import mmread

    return {"": from_matrix(mmread(stream, spmatrix=False), file.path)}


def _matlab(stream: io.BytesIO, file: File) -> Tables:
    """Read the variables of a MAT-file, up to version 7."""
    from scipy.io import loadmat

    if stream.getvalue().startswith(b"MATLAB 7.3"):
        raise InputError(
            f"{file.path} is in MATLAB's format 7.3; save it again with the option '-v7'"
        )
    stored = loadmat(stream, spmatrix=False)
    user_variables = {name: value for name, value in stored.items() if not name.startswith("__")}
    flat, views = variables.without_cells(user_variables)
    return _from_variables(flat, file, views)


def _anndata(stream: io.BytesIO, file: File) -> Tables:
    """Read `obs` as the target's table, and X, or each modality of a MuData file, as a view."""
    path = file.path
    try:
        import h5py
        from anndata.io import read_elem
    except ImportError:
        raise InputError(f"{path} needs an extra: pip install 'mklbench[anndata]'") from None
    with h5py.File(stream) as root:
        samples = read_elem(root["obs"])
        has_modalities = "mod" in root
        groups = dict(root["mod"]) if has_modalities else {"X": root}
        views = {}
        for name, group in groups.items():
            obs = read_elem(group["obs"])
            genes = read_elem(group["var"]).index
            if has_modalities:
                annotations = obs.add_prefix(f"{name}:")
                samples = samples.join(annotations[annotations.columns.difference(samples.columns)])
            ids = from_frame(obs[[]].rename_axis("id"), f"{path}:{name}")
            views[name] = with_matrix(ids, read_elem(group["X"]), genes)
    return {"": from_frame(samples.rename_axis("id"), path), **views}


def _from_variables(stored: dict[str, Any], file: File, views: Collection[str] = ()) -> Tables:
    """Make the target's table and the views from the named arrays of a file."""
    path = file.path
    if file.part in stored and stored[file.part].ndim > 2:
        shape = " x ".join(map(str, stored[file.part].shape))
        raise InputError(
            f"{path}:{file.part} is {shape}, and no matrix; save each of its matrices as a "
            "variable of its own"
        )
    contents = variables.sort_out(stored, path, views)
    tables = {name: from_matrix(view, f"{path}:{name}") for name, view in contents.views.items()}
    if not contents.vectors:
        return tables
    table = replace(from_frame(pd.DataFrame(contents.vectors), path), notes=contents.notes)
    if contents.target:
        j = table.require(contents.target, "--target")
        nominal = frozenset([j] if _numbers_classes(table.column(j)) else [])
        table = replace(table, target=j, nominal=nominal)
    return {"": table, **tables}


def _numbers_classes(target: Array) -> bool:
    """Whether the target's values are class numbers: a few integers that count up from 0 or 1."""
    values = np.unique(target)
    are_few = len(values) <= len(target) / ROWS_PER_CLASS
    return bool(values[0] in (0, 1) and (np.diff(values) == 1).all() and are_few)
