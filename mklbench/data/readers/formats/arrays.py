"""Formats that hold arrays: NumPy, SciPy, Matrix Market, MATLAB, R, AnnData and MuData."""

import io
import re
import tempfile
import warnings
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.data.readers.formats import r_files, variables
from mklbench.data.readers.formats.anndata_files import ANNDATA_START, read_anndata
from mklbench.data.readers.formats.conversion import from_frame, from_matrix, stacked
from mklbench.data.readers.formats.files import File, choose_part, from_extra, parsing
from mklbench.data.readers.table import Tables
from mklbench.data.validity import is_gram

ROWS_PER_CLASS = 4  # consecutive integers are classes if each has this many rows on average


def read_arrays(file: File, target: str | None) -> Tables | None:
    """Read a file's tables, or return None if it is in none of these formats.

    `target` is that of --target, which tells in some formats which table has the samples.
    """
    of_objects = (
        ("AnnData", ANNDATA_START, read_anndata),
        ("R", r_files.R_START, r_files.read_r),
    )
    for kind, start, read_objects in of_objects:
        if start.match(file.content):
            with parsing(file.path, kind), warnings.catch_warnings(action="ignore"):
                return read_objects(file, target)
    readers = (
        ("npz", file.is_npz, _npz),
        (".npy", file.content.startswith(b"\x93NUMPY"), _npy),
        ("Matrix Market", file.content.startswith(b"%%MatrixMarket"), _matrix_market),
        ("MATLAB", re.match(rb"MATLAB \d\.\d MAT", file.content), _matlab),
    )
    for kind, applies, reader in readers:
        if applies:
            with parsing(file.path, kind), warnings.catch_warnings(action="ignore"):
                return _part(reader(io.BytesIO(file.content), file), file)
    return None


def _npy(stream: io.BytesIO, file: File) -> Tables:
    values = np.load(stream, allow_pickle=False)
    if values.ndim == 3:
        return stacked(values, "K", file.path)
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
    """Read the variables of a MAT-file."""
    from scipy.io import loadmat

    if stream.getvalue().startswith(b"MATLAB 7.3"):
        stored = _matlab_hdf5(file)
    else:
        stored = loadmat(stream, spmatrix=False)
    user_variables = {name: value for name, value in stored.items() if not name.startswith("__")}
    flat, views = variables.without_cells(user_variables)
    return _from_variables(flat, file, views)


def _matlab_hdf5(file: File) -> dict[str, Any]:
    """The variables of a MAT-file of version 7.3, in the forms that SciPy gives for older ones."""
    pymatreader = from_extra("pymatreader", "matlab", file.path)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.mat")  # it reads only from a path, and the file may be compressed
        copy.write_bytes(file.content)
        stored = pymatreader.read_mat(copy)
    return {name: _as_array(stored[name]) for name in sorted(stored)}  # its own order varies


def _as_array(value: Any) -> Any:
    """A value as an array, in which a list is a cell array."""
    if isinstance(value, list):
        return np.fromiter(map(_as_array, value), object)
    return value if sparse.issparse(value) else np.atleast_1d(value)


def _part(parts: Tables, file: File) -> Tables:
    """The table or the stack that FILE:PART names, or all of them if it names none."""
    if not file.part:
        return parts
    in_stack = {name: table for name, table in parts.items() if table.stack == file.part}
    return in_stack or {"": parts[choose_part(list(filter(None, parts)), file.part, file.path)]}


def _stacks(stored: dict[str, Any], part: str) -> list[str]:
    """The arrays of three axes that are asked for, or that hold a matrix for each kernel."""
    lengths = {value.size for value in stored.values() if variables.is_vector(value)}
    names = []
    for name, value in stored.items():
        if value.ndim != 3:
            continue
        first, n, last = value.shape
        is_asked = re.fullmatch(rf"{re.escape(name)}\d*", part)
        if is_asked or (n in (first, last) and (n in lengths or not lengths)):
            names.append(name)
    return names


def _from_variables(stored: dict[str, Any], file: File, views: Collection[str] = ()) -> Tables:
    """Make the target's table, the views and the Gram matrices from the named arrays of a file."""
    path = file.path
    stacks = _stacks(stored, file.part)
    others = {name: value for name, value in stored.items() if name not in stacks}
    contents = variables.sort_out(others, path, views)
    tables = {}
    for name, view in contents.views.items():
        is_kernel = not sparse.issparse(view) and is_gram(view)
        tables[name] = replace(from_matrix(view, f"{path}:{name}"), is_gram=is_kernel)
    for name in stacks:
        tables |= stacked(stored[name], name, f"{path}:{name}")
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
