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
    """(n,) Marks the rows whose target is wild and seems a typing error or a code, such as -999."""
    wild = _wild_targets(data)
    if not wild.any():
        return wild
    coded = wild & np.isin(data.target, CODES)
    # Nothing can be learnt from a lone far value, while two may be events of one kind.
    return wild if np.sum(wild & ~coded) == 1 else coded


def on_wild_targets(data: Dataset) -> str:
    """A sentence that names the first wild target and its fate, or nothing if there is none."""
    if data.target_names:
        return _on_several_targets(data)
    wild = _wild_targets(data)
    if not wild.any():
        return ""
    stray = stray_targets(data)
    if stray.any():
        rows = np.flatnonzero(stray)
        fate = "so such rows are left out"
    else:
        rows = np.flatnonzero(wild)
        fate = "and is fitted as it is; if it is an error, correct it"
    rest = data.target[~wild]
    others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
    return (
        f"the target is {data.target[rows[0]]:g} in {_row(rows[0], data.ids)}{others}, far from "
        f"its other values ({rest.min():.3g} to {rest.max():.3g}), {fate}"
    )


def _on_several_targets(data: Dataset) -> str:
    """A sentence on the first wild value among several targets, which are all fitted."""
    rows, columns = np.nonzero(fences(data.target).are_wild(data.target))
    if not len(rows):
        return ""
    others = f", as are {len(rows) - 1:,} more such value(s)" if len(rows) > 1 else ""
    return (
        f"the target {data.target_names[columns[0]]!r} is {data.target[rows[0], columns[0]]:g} in "
        f"{_row(rows[0], data.ids)}, far from its other values, and is fitted as it is{others}; "
        "if it is an error or a code, correct or empty it"
    )


def without_stray_targets(data: Dataset) -> Dataset:
    """Leave out rows with a stray target. The rest keep their ids, or their positions as ids."""
    kept = np.flatnonzero(~stray_targets(data))
    if len(kept) == len(data):
        return data
    return replace(
        data.take(kept),
        is_test=None if data.is_test is None else data.is_test[kept],
        description=data.description,
        ids=tuple(data.ids[i] if data.ids else str(i) for i in kept),
    )


def _wild_targets(data: Dataset) -> Array:
    """(n,) Marks the rows whose target lies beyond its fences."""
    # A count may be far from the others for no other reason than its exposure.
    if not data.target_type.has_units or data.schema.exposure is not None:
        return np.zeros(len(data), dtype=bool)
    return fences(data.target[:, None]).are_wild(data.target)


def _spelt(value: float, column: Column) -> str:
    if column.time == "date":
        return str(np.datetime64(int(value), "D"))
    return f"{value:.6g}"


def _row(position: int, ids: Sequence[str]) -> str:
    return f"the row {ids[position]!r}" if ids else f"row {position + 1}"
