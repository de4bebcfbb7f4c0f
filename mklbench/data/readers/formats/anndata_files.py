"""AnnData and MuData files: `obs` is the target's table, and each matrix of cells is a view."""

import io
import re
from typing import Any

import pandas as pd

from mklbench.data.readers.formats.conversion import from_frame, with_matrix
from mklbench.data.readers.formats.files import File, choose_part, from_extra
from mklbench.data.readers.table import RawTable, Tables

ANNDATA_START = re.compile(rb"\x89HDF|MuData \(")


def read_anndata(file: File, target: str | None) -> Tables:
    """Read `obs`, with X or each modality, or with the layer or the embedding that is asked for."""
    h5py = from_extra("h5py", "anndata", file.path)
    read = from_extra("anndata.io", "anndata", file.path).read_elem
    with h5py.File(io.BytesIO(file.content)) as root:
        samples = read(root["obs"])
        modalities = dict(root.get("mod", {}))
        for name, group in modalities.items():
            annotations = read(group["obs"]).add_prefix(f"{name}:")
            samples = samples.join(annotations[annotations.columns.difference(samples.columns)])
        parts = _parts(root, "")
        for name, group in modalities.items():
            parts |= _parts(group, name)
        chosen = [name for name in modalities or ["X"] if name in parts]
        if file.part or not chosen:
            chosen = [choose_part(parts, file.part, file.path)]
        views = {name: _view(*parts[name], read, f"{file.path}:{name}") for name in chosen}
    if file.part and target and target not in samples and views[file.part].named(target):
        return {"": views[file.part]}  # one gene is predicted from the others
    return {"": from_frame(samples.rename_axis("id"), file.path), **views}


def _parts(group: Any, modality: str) -> dict[str, tuple[Any, str]]:
    """By name, the group of each matrix and its place there. A modality's are like `rna.pca`."""
    prefix = f"{modality}." if modality else ""
    parts = {modality or "X": (group, "X")} if "X" in group else {}
    if "raw/X" in group:
        parts[f"{prefix}raw"] = group, "raw/X"
    for folder in ("layers", "obsm"):
        for name in group.get(folder, ()):
            parts.setdefault(prefix + name, (group, f"{folder}/{name}"))
    return parts


def _view(group: Any, place: str, read: Any, path: str) -> RawTable:
    """One matrix, with the cells' ids and the names of its genes or of its dimensions."""
    matrix = read(group[place])
    if isinstance(matrix, pd.DataFrame):
        return from_frame(matrix.rename_axis("id"), path)
    if place.startswith("obsm/"):
        names = [f"{place.removeprefix('obsm/')} {k + 1}" for k in range(matrix.shape[1])]
    else:
        names = read(group["raw/var" if place == "raw/X" else "var"]).index
    return with_matrix(from_frame(read(group["obs"])[[]].rename_axis("id"), path), matrix, names)
