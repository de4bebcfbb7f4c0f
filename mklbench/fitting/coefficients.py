"""The covariates' coefficients in their own units, read off a model's answers to made-up rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Column, Samples, Schema
from mklbench.fitting.model import KernelModel


class Coefficient(NamedTuple):
    """How f changes with one covariate, while all else stays."""

    covariate: str
    contrast: str  # such as "per unit", or "b against a"
    values: Array  # (outputs,)


class _Contrast(NamedTuple):
    """Two values of a covariate, and what to divide the change in f by."""

    label: str
    start: float
    end: float
    length: float = 1.0


def coefficients(model: KernelModel, samples: Samples) -> list[Coefficient]:
    """List a coefficient for each numeric covariate, each level but the first, and each gap.

    `samples` are the rows that the model was fitted on.
    """
    linear_part = replace(model, components=(), schema=_unexposed(model.schema))
    listed = []
    for j in model.schema.fitted_covariates:
        column = model.schema.columns[j]
        for contrast in _contrasts(column, _cells(model, samples, j)):
            table = np.zeros((2, len(model.schema.columns)))
            table[:, j] = contrast.start, contrast.end
            before, after = linear_part.outputs(Samples(table))
            values = (after - before) / contrast.length
            listed.append(Coefficient(column.full_name, contrast.label, values))
    return listed


def _unexposed(schema: Schema) -> Schema:
    return replace(schema, covariates=schema.fitted_covariates, exposure=None)


def _cells(model: KernelModel, samples: Samples, j: int) -> Array:
    """The cells of column j, in the rows that have its view."""
    table = samples.table[:, [j]]
    cells = (table if isinstance(table, np.ndarray) else table.toarray())[:, 0]
    lacking = model.encoder.lacking(samples, (j,))
    return np.asarray(cells if lacking is None else cells[~lacking])


def _contrasts(column: Column, cells: Array) -> Iterator[_Contrast]:
    """The pairs of values at which to compare f, for a covariate with these training cells."""
    is_known = cells >= 0 if column.levels else ~np.isnan(cells)
    known = cells[is_known]
    if not len(known):
        return
    if column.levels:
        start, *others = np.unique(known)
        reference = column.levels[int(start)]
        for code in others:
            yield _Contrast(f"{column.levels[int(code)]} against {reference}", start, code)
    else:
        start, end = _ordinary_pair(known)
        reference = f"{start:g}"
        if end != start:
            yield _Contrast("per day" if column.time else "per unit", start, end, end - start)
    if not is_known.all():
        yield _Contrast(f"missing against {reference}", start, np.nan)


def _ordinary_pair(values: Array) -> tuple[float, float]:
    """The median and another value near the middle, or the median twice if all values are equal.

    Outer values would not do, since the model may move those in to its fences.
    """
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75], method="lower")
    if high != median:
        return median, high
    if low != median:
        return median, low
    others = values[values != median]
    if not len(others):
        return median, median
    return median, others[np.argmin(np.abs(others - median))]
