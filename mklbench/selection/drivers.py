"""The features that drive a block: those without which its held-out loss grows most."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.records.selection import Estimate
from mklbench.selection.held_out import CrossFit, CrossValidation

MOST_TRIED, MOST_KEPT = 200, 20


def drivers(cv: CrossValidation, alone: CrossFit, columns: list[int]) -> dict[str, Estimate]:
    """`alone` is the fit of the block by itself. A feature is taken away as a missing value is,
    which makes a number its mean.
    """
    fits, outputs = alone.cautious_fits, alone.cautious_outputs
    samples, encoder = cv.data.samples, cv.training.encoder
    factors, v = fits[0].space.factors, np.concatenate([fit.v for fit in fits])
    used = np.unique(factors.spectra.owner[v.any(axis=0)])
    components = [factors.embeddings[m].combined(v[:, factors.spectra.block(m)]) for m in used]
    if not components:
        return {}

    def part(table: Any) -> Array:
        total = np.sum([f(replace(samples, table=table), encoder) for f in components], axis=0)
        return cv.own(total.reshape(len(fits), -1, len(samples)))

    whole, before = part(samples.table), cv.losses(outputs)
    found = {
        cv.data.schema.columns[j].name: cv.mean(
            cv.losses(outputs - whole + part(_without(samples.table, j))) - before
        )
        for j in _candidates(cv, whole, columns)
    }
    ranked = sorted(found.items(), key=lambda pair: -pair[1].value)
    return {name: added for name, added in ranked[:MOST_KEPT] if added.value > 0}


def _candidates(cv: CrossValidation, outputs: Array, columns: list[int]) -> list[int]:
    """Of a wide block, the columns that go most closely with its outputs."""
    if len(columns) <= MOST_TRIED:
        return columns
    encoder = cv.training.encoder
    numeric = np.array([j for j in columns if not encoder.levels[j]], dtype=int)
    x = encoder.encode_sparse(cv.data.samples, tuple(numeric), "standard")
    closeness = np.linalg.norm(x.T @ (outputs - outputs.mean(axis=0)), axis=1)
    categorical = [j for j in columns if encoder.levels[j]]
    return [*numeric[np.argsort(-closeness)[:MOST_TRIED]], *categorical[:MOST_TRIED]]


def _without(table: Any, column: int) -> Any:
    n = table.shape[0]
    gaps = sparse.csr_array((np.full(n, np.nan), (np.arange(n), np.full(n, column))), table.shape)
    return table + gaps
