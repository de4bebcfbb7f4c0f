"""Formats that hold arrays: NumPy, SciPy, Matrix Market, MATLAB, AnnData and MuData."""

import io
import re
import warnings
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.levels import label
from mklbench.data.readers.formats import variables
from mklbench.data.readers.formats.files import File, parsing
from mklbench.data.readers.table import RawTable, Tables

MAX_SIDE = 5_000_000  # a sparse file of a few bytes can declare any shape


def read(file: File) -> Tables | None:
    """None if the file is in none of these formats."""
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
    return {"": _from_matrix(values[:, None] if values.ndim == 1 else values, file.path)}


def _npz(stream: io.BytesIO, file: File) -> Tables:
    stored = dict(np.load(stream, allow_pickle=False))
    if not {"format", "shape", "data"} <= stored.keys():
        return _from_variables(stored, file)
    stream.seek(0)
    return {"": _from_matrix(sparse.load_npz(stream), file.path)}


def _matrix_market(stream: io.BytesIO, file: File) -> Tables:
    from scipy.io import mmread

    return {"": _from_matrix(mmread(stream, spmatrix=False), file.path)}


def _matlab(stream: io.BytesIO, file: File) -> Tables:
    from scipy.io import loadmat

    if stream.getvalue().startswith(b"MATLAB 7.3"):
        raise InputError(
            f"{file.path} is in MATLAB's format 7.3; save it again with the option '-v7'"
        )
    stored = loadmat(stream, spmatrix=False)
    own = {name: value for name, value in stored.items() if not name.startswith("__")}
    flat, views = variables.without_cells(own)
    return _from_variables(flat, file, views)


def _anndata(stream: io.BytesIO, file: File) -> Tables:
    path = file.path
    try:
        import h5py
        from anndata.io import read_elem
    except ImportError:
        raise InputError(f"{path} needs an extra: pip install 'mklbench[anndata]'") from None
    with h5py.File(stream) as root:
        samples, views = read_elem(root["obs"]), {}
        for name, group in root["mod"].items() if "mod" in root else [("X", root)]:
            obs, genes = read_elem(group["obs"]), read_elem(group["var"]).index
            if "mod" in root:
                own = obs.add_prefix(f"{name}:")
                samples = samples.join(own[own.columns.difference(samples.columns)])
            ids = from_frame(obs[[]].rename_axis("id"), f"{path}:{name}")
            views[name] = with_matrix(ids, read_elem(group["X"]), genes)
    return {"": from_frame(samples.rename_axis("id"), path), **views}


def _from_variables(stored: dict[str, Any], file: File, views: Collection[str] = ()) -> Tables:
    path = file.path
    if file.part in stored and stored[file.part].ndim > 2:
        shape = " x ".join(map(str, stored[file.part].shape))
        raise InputError(
            f"{path}:{file.part} is {shape}, and no matrix; save each of its matrices as a "
            "variable of its own"
        )
    found = variables.sort(stored, path, views)
    tables = {name: _from_matrix(view, f"{path}:{name}") for name, view in found.views.items()}
    if not found.vectors:
        return tables
    table = replace(from_frame(pd.DataFrame(found.vectors), path), notes=found.notes)
    if found.target:
        j = table.require(found.target, "--target")
        # These formats have no type for classes, so they are numbered from 0 or 1.
        values = np.unique(table.column(j))
        few = len(values) <= len(table) / 4
        numbered = values[0] in (0, 1) and (np.diff(values) == 1).all() and few
        table = replace(table, target=j, nominal=frozenset([j] if numbered else []))
    return {"": table, **tables}


def _from_matrix(matrix: Any, path: str) -> RawTable:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biufU":
        raise InputError(
            f"{path} is not a matrix of real numbers: it has shape {matrix.shape} "
            f"and type {matrix.dtype}"
        )
    if sparse.issparse(matrix):
        if max(matrix.shape) > MAX_SIDE:
            raise InputError(f"{path} has shape {matrix.shape}, past the limit of {MAX_SIDE:,}")
        block = sparse.csc_array(matrix, dtype=float)
        return RawTable(path, None, [None] * matrix.shape[1], block=block)
    return RawTable(
        path, None, list(matrix.T.astype(object if matrix.dtype.kind == "U" else float))
    )


def with_matrix(table: RawTable, matrix: Any, names: Iterable[str]) -> RawTable:
    more = _from_matrix(matrix, table.path)
    header, columns = [*(table.header or ()), *map(str, names)], [*table.columns, *more.columns]
    return replace(table, header=header, columns=columns, block=more.block)


def from_frame(frame: Any, path: str) -> RawTable:
    if frame.index.name or not isinstance(frame.index, pd.RangeIndex):
        names = [name or "" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    columns = []
    for _, series in frame.items():
        if series.dtype.kind in "iu" and not series.hasnans:
            columns.append(series.to_numpy())  # long ids do not survive as floats
        elif series.dtype.kind in "iuf":
            columns.append(series.to_numpy(float, na_value=np.nan))
        else:
            columns.append(strings(series))
    nominal = frozenset(j for j, kind in enumerate(frame.dtypes) if kind.name == "category")
    return RawTable(path, [str(name).strip() for name in frame.columns], columns, nominal=nominal)


def strings(values: Iterable[Any]) -> Array:
    return np.array([label(value).strip() for value in values], object)
