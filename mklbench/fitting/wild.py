"""Values that lie far beyond the rest of their column: which they are, in words for the user."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Column, Dataset, Samples, Schema
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.fences import CODES, fences
from mklbench.kernels.kernel import Kernel


def wild_cells(
    samples: Samples, schema: Schema, encoder: Encoder, kernels: Iterable[Kernel]
) -> tuple[Array, Array]:
    """The rows and the columns of the cells that these kernels or the covariates take as gaps."""
    columns = set(schema.fitted_covariates)
    for kernel in kernels:
        if kernel.function and (kernel.scaling or kernel.function.scaling) != "none":
            columns.update(kernel.columns)
    return encoder.wild_cells(samples, np.array(sorted(columns), dtype=int))


def on_wild_values(data: Dataset, encoder: Encoder, kernels: Iterable[Kernel]) -> list[str]:
    """A sentence on the wild targets and one on the wild features, where there are any."""
    on_cells = on_wild_cells(data.samples, data.schema, encoder, kernels, data.ids)
    return [words for words in (on_wild_targets(data), on_cells) if words]


def on_wild_cells(
    samples: Samples,
    schema: Schema,
    encoder: Encoder,
    kernels: Iterable[Kernel],
    ids: Sequence[str] = (),
) -> str:
    """A sentence that names the first wild cell, or nothing if there is none."""
    rows, columns = wild_cells(samples, schema, encoder, kernels)
    if not len(rows):
        return ""
    row, j = rows[0], columns[0]
    column = schema.columns[j]
    value = _spelt(samples.table[row, j], column)
    low = _spelt(encoder.low[j], column)
    high = _spelt(encoder.low[j] + encoder.span[j], column)
    others = f", as do {len(rows) - 1:,} more such cell(s)" if len(rows) > 1 else ""
    return (
        f"{column.full_name!r} is {value} in {_row(row, ids)}, far "
        f"from its other values ({low} to {high}), so it counts as missing{others}"
    )


def stray_targets(data: Dataset) -> Array:
    """(n,) Marks the rows whose one target is wild and seems a typing error or a code, as -999."""
    if data.target_names:
        return np.zeros(len(data), dtype=bool)
    return _wild_and_stray(data)[1][:, 0]


def with_strays_as_gaps(data: Dataset) -> Dataset:
    """Of several targets, take each stray value as missing. The row keeps its other targets."""
    if not data.target_names:
        return data
    _, stray = _wild_and_stray(data)
    return replace(data, target=np.where(stray, np.nan, data.target)) if stray.any() else data


def on_wild_targets(data: Dataset) -> str:
    """A sentence that names the first wild target and its fate, or nothing if there is none."""
    wild, stray = _wild_and_stray(data)
    if not wild.any():
        return ""
    if stray.any():
        rows, columns = np.nonzero(stray)
        fate = (
            "so such values count as missing" if data.target_names else "so such rows are left out"
        )
    else:
        rows, columns = np.nonzero(wild)
        fate = "and is fitted as it is; if it is an error, correct it"
    values = data.target.reshape(len(data), -1)[:, columns[0]]
    rest = values[~wild[:, columns[0]]]
    name = f" {data.target_names[columns[0]]!r}" if data.target_names else ""
    others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
    return (
        f"the target{name} is {values[rows[0]]:g} in {_row(rows[0], data.ids)}{others}, far from "
        f"its other values ({np.nanmin(rest):.3g} to {np.nanmax(rest):.3g}), {fate}"
    )


def without_stray_targets(data: Dataset) -> Dataset:
    """Leave out rows with a stray target. The rest keep their ids, or their positions as ids."""
    data = with_strays_as_gaps(data)
    kept = np.flatnonzero(~stray_targets(data))
    if len(kept) == len(data):
        return data
    return replace(
        data.take(kept),
        is_test=None if data.is_test is None else data.is_test[kept],
        description=data.description,
        ids=tuple(data.ids[i] if data.ids else str(i) for i in kept),
    )


def _wild_and_stray(data: Dataset) -> tuple[Array, Array]:
    """(n, targets) Marks of the values beyond their target's fences, and of the stray ones."""
    is_numbers = data.target_type.has_units or data.target_names
    # A count may be far from the others for no other reason than its exposure.
    if not is_numbers or data.schema.exposure is not None:
        none = np.zeros((len(data), 1), dtype=bool)
        return none, none
    values = data.target.reshape(len(data), -1)
    wild = fences(values).are_wild(values)
    coded = wild & np.isin(values, CODES)
    # Nothing can be learnt from a lone far value, while two may be events of one kind.
    return wild, np.where(np.sum(wild & ~coded, axis=0) == 1, wild, coded)


def _spelt(value: float, column: Column) -> str:
    if column.time == "date":
        return str(np.datetime64(int(value), "D"))
    return f"{value:.6g}"


def _row(position: int, ids: Sequence[str]) -> str:
    return f"the row {ids[position]!r}" if ids else f"row {position + 1}"
