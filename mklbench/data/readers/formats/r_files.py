"""R's .rds and .RData files: data frames, matrices, vectors, and named lists of those."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data.readers.formats.conversion import from_frame, from_matrix, layers_of
from mklbench.data.readers.formats.files import File, choose_part
from mklbench.data.readers.formats.r_objects import stored_objects
from mklbench.data.readers.table import RawTable, Tables
from mklbench.data.validity import is_gram

# The letter says how numbers are stored: portably, natively or as text. A version follows it.
R_START = re.compile(rb"RD[XBA][23]\r?\n|X\n\0\0\0|B\n[\x02\x03]\0|A\s+[23]\s+\d{6}\s+\d{6}\s")


def read_r(file: File, target: str | None) -> Tables:
    """Read the object that was asked for, or the only one.

    Of several, the one that holds the target is the target's table, and the other tables with as
    many rows are views or Gram matrices.
    """
    objects = dict(_flattened(stored_objects(file)))
    if not objects:
        raise InputError(f"{file.path} holds no data frame, matrix or vector; save it as one")
    if file.part or len(objects) == 1:
        name = choose_part(objects, file.part, file.path)
        return _tables(objects[name], name, f"{file.path}:{name}" if file.part else file.path)

    tables: Tables = {}
    for name, value in objects.items():
        own = _tables(value, name, f"{file.path}:{name}")
        tables |= {part or name: table for part, table in own.items()}
    if all(table.is_gram for table in tables.values()) and not file.content.startswith(b"RD"):
        return {name: replace(table, stack="K") for name, table in tables.items()}  # a list of them
    with_target = [
        name
        for name, table in tables.items()
        if target and table.named(target) is not None and not table.is_gram
    ]
    if len(with_target) != 1:
        by_target = ", or to train, name a column of just one with --target,"
        choose_part(objects, "", file.path, by_target)
    lead = tables.pop(with_target[0])
    views = {name: t for name, t in tables.items() if len(t) == len(lead) and len(t.columns) > 2}
    ignored = [name for name in tables if name not in views]
    notes = (f"ignored {some(ignored)} of {file.path} (other shapes)",) if ignored else ()
    return {"": replace(lead, notes=notes), **views}


def _flattened(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the data frames and arrays in an object. A list's members are named as in `a$b`."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _flattened(member, f"{name}${key}" if name else str(key))
    elif isinstance(value, list):
        yield from _flattened({str(k): member for k, member in enumerate(value, 1)}, name)
    elif hasattr(value, "shape"):
        yield name, value


def _tables(value: Any, name: str, path: str) -> Tables:
    """One object as a table, or as several if it is a stack of matrices."""
    if value.ndim == 3:
        stack = name or "K"
        return {
            f"{stack}{k}": replace(_matrix(layer, path), is_gram=True, stack=stack)
            for k, layer in enumerate(layers_of(value), 1)
        }
    if isinstance(value, pd.DataFrame):
        return {"": from_frame(value, path)}
    if value.ndim == 1:
        return {"": from_frame(_labelled(value).to_frame(name or "value"), path)}
    numbers = np.asarray(value)
    # Distances are no features either. As a Gram matrix they are refused, with the option to use.
    are_distances = np.array_equal(numbers, numbers.T) and not numbers.diagonal().any()
    return {"": replace(_matrix(value, path), is_gram=are_distances or is_gram(numbers))}


def _matrix(value: Any, path: str) -> RawTable:
    """A matrix, with any names of its rows and its columns."""
    frame = _labelled(value)
    if isinstance(frame.columns, pd.RangeIndex) and isinstance(frame.index, pd.RangeIndex):
        return from_matrix(frame.to_numpy(), path)
    if isinstance(frame.columns, pd.RangeIndex):
        frame = frame.rename(columns=lambda j: f"V{j + 1}")  # as R would
    return replace(from_frame(frame, path), has_no_ids=isinstance(frame.index, pd.RangeIndex))


def _labelled(value: Any) -> Any:
    """A vector as a Series, and a matrix as a DataFrame. rdata gives xarray's types for names."""
    if hasattr(value, "to_pandas"):
        return value.to_pandas().rename_axis(None)
    return pd.Series(value) if value.ndim == 1 else pd.DataFrame(value)
