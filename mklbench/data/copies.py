"""Rows that must stay on one side of a split: those of one cluster, and copies of a row.

Equal rows are copies when they repeat far more often than the columns' own values explain. A few
discrete columns repeat by chance, and their rows are as independent as any others.
"""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components

from mklbench.core.arrays import Array
from mklbench.data.dataset import Dataset, Samples, Schema

MOST_COLUMNS = 128  # a wider table is folded into this many, which tell its rows apart as well
ANCHORS = 3  # the similarities to this many samples stand for a Gram matrix's unknown features
MANY_VALUES = 20  # a target with fewer may be a rating, or follow from a few switches
DIGITS = 7  # in which two rows of a Gram matrix must agree

_known: WeakKeyDictionary[Dataset, Array | None] = WeakKeyDictionary()


def linked(data: Dataset) -> Array | None:
    """(n,) Labels from 0 that are equal within a cluster and among copies; None if all differ."""
    if data not in _known:
        given = [labels for labels in (data.clusters, copies(data)) if labels is not None]
        _known[data] = merged(given) if given else None
    return _known[data]


def copies(data: Dataset) -> Array | None:
    """(n,) Labels that are equal among the copies of a row; None if there are no copies."""
    same = _equal_rows(data.samples, data.schema)
    if same.max() + 1 == len(data):
        return None
    columns = _columns(data.samples, data.schema, np.unique(same, return_index=True)[1])[same]
    evidence, whole = [(same, columns)], _refined(same, data.target)
    # Where the features are few, a finely measured target that repeats with them shows a copy.
    if len(np.unique(data.target)) > max(MANY_VALUES, whole.max() / 2):
        evidence.append((whole, np.c_[columns, data.target]))
    found = [
        np.where(copied[patterns], patterns, len(data) + np.arange(len(data)))
        for patterns, values in evidence
        if (copied := _beyond_chance(patterns, values)).any()
    ]
    return merged(found) if found else None


def _codes(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]


def _refined(labels: Array, values: Array) -> Array:
    codes = _codes(values)
    return _codes(labels * (codes.max() + 1) + codes)


def merged(labellings: list[Array]) -> Array:
    """Rows are together if a chain of equal labels, in any labelling, leads between them."""
    n = len(labellings[0])
    firsts = [np.unique(each, return_index=True)[1][_codes(each)] for each in labellings]
    rows = np.tile(np.arange(n), len(firsts))
    graph = sparse.coo_array((np.ones(len(rows)), (rows, np.concatenate(firsts))), shape=(n, n))
    return np.asarray(connected_components(graph, directed=False)[1])


def _equal_rows(samples: Samples, schema: Schema) -> Array:
    """(n,) Labels from 0. Each Gram matrix is read only for the rows that are still tied."""
    labels = _hashes(_table_rows(samples, schema))
    for m in range(len(schema.grams)):
        tied = np.flatnonzero(np.bincount(labels)[labels] > 1)
        if not len(tied):
            break
        similarities, finer = _similarities(samples, schema, m, tied), np.zeros_like(labels)
        size = np.abs(similarities).max(initial=0) or 1.0
        finer[tied] = _hashes(map(_bytes, np.round(similarities / size, DIGITS)))
        labels = _refined(labels, finer)
    return labels


def _hashes(rows: Iterable[bytes]) -> Array:
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault(hashlib.sha256(row).digest(), len(seen)) for row in rows])


def _bytes(values: Array) -> bytes:
    """The same for 0 and -0, and for every NaN."""
    return np.where(np.isnan(values), np.nan, values + 0.0).tobytes()


def _table(samples: Samples, schema: Schema) -> Any:
    """With zeros in the cells of absent views, which hold nothing."""
    table: Any = samples.table
    for view, lacking in samples.absent.items():
        inside = np.array([column.view == view for column in schema.columns], dtype=bool)
        table = table.copy()
        if sparse.issparse(table):
            table.data[np.repeat(lacking, np.diff(table.indptr)) & inside[table.indices]] = 0
        else:
            table[np.ix_(lacking, inside)] = 0
    return table


def _table_rows(samples: Samples, schema: Schema) -> Iterator[bytes]:
    table = _table(samples, schema)
    marks = np.array(list(samples.absent.values()), dtype=bool).reshape(-1, len(samples)).T
    if not sparse.issparse(table):
        return (mark.tobytes() + _bytes(row) for mark, row in zip(marks, table))
    packed = sparse.csr_array(table, copy=True)
    packed.sum_duplicates()
    packed.eliminate_zeros()
    parts = (np.split(part, packed.indptr[1:-1]) for part in (packed.indices, packed.data))
    return (mark.tobytes() + at.tobytes() + _bytes(row) for mark, at, row in zip(marks, *parts))


def _similarities(samples: Samples, schema: Schema, m: int, rows: Array) -> Array:
    """(rows, N) Of Gram matrix m, with zeros where it is absent."""
    assert samples.grams is not None
    values = np.nan_to_num(samples.grams[rows, :, m])
    if (lacking := samples.absent.get(schema.grams[m])) is not None:
        values[lacking[rows]] = 0
    return values


def _columns(samples: Samples, schema: Schema, rows: Array) -> Array:
    """(rows, a few) Values from which to judge how likely each of these rows is."""
    table = _table(samples, schema)[rows].astype(float, copy=False)
    np.nan_to_num(table.data if sparse.issparse(table) else table, copy=False, nan=np.pi)
    places = np.arange(table.shape[1])
    folding = sparse.csr_array(
        (np.sqrt(np.pi + places), (places, places % MOST_COLUMNS)),
        shape=(len(places), MOST_COLUMNS),
    )
    folded = table @ folding
    parts = [folded.toarray() if sparse.issparse(folded) else folded]
    for m in range(min(len(schema.grams), MOST_COLUMNS)):
        similarities = _similarities(samples, schema, m, rows)
        anchors = np.unique(np.linspace(0, similarities.shape[1] - 1, ANCHORS).astype(int))
        parts.append(similarities[:, anchors].astype(np.float32))
    columns = np.hstack(parts)
    return columns[:, np.ptp(columns, axis=0) > 0]


def _beyond_chance(patterns: Array, columns: Array) -> Array:
    """For each pattern, whether its repeats are copies."""
    counts = np.bincount(patterns)
    twins = len(patterns) * _chances(patterns, columns)[np.unique(patterns, return_index=True)[1]]
    twins = np.maximum(twins, 1e-12)
    # Take the rarest patterns, for as long as chance explains under half of their repeats.
    rare = np.flatnonzero(2 * twins < np.maximum(counts, 4))
    rare = rare[np.argsort(twins[rare], kind="stable")]
    repeats = np.cumsum(counts[rare] - 1)
    by_chance = np.cumsum(counts[rare] * (1 + np.expm1(-twins[rare]) / twins[rare]))
    clear = (repeats > 2 * by_chance) & (stats.poisson.sf(repeats - 1, by_chance) < 1e-3)
    clear &= np.diff(twins[rare], append=np.inf) > 0  # equally rare patterns are judged as one
    copied = np.zeros(len(counts), dtype=bool)
    copied[rare[: np.flatnonzero(clear).max(initial=-1) + 1]] = True
    return copied & (counts > 1)


def _chances(patterns: Array, columns: Array) -> Array:
    """(n,) That a new row equals each one, if the columns that add information are independent."""
    chances, cells = np.ones(len(patterns)), np.zeros_like(patterns)
    for values in _variables(columns):
        codes, finer = _codes(values), _refined(cells, values)
        if finer.max() == cells.max() < patterns.max():
            continue  # it follows from the earlier columns
        counts, cells = np.bincount(codes), finer
        # Good and Turing: a new row has a known value as often as a row's value is not unique.
        chances *= counts[codes] / len(codes) * np.mean(counts[codes] > 1)
    return chances


def _variables(columns: Array) -> Iterator[Array]:
    """The columns, with neighbours that exclude each other, as in a one-hot code, taken as one."""
    merged = np.zeros(len(columns), dtype=int)
    for codes in map(_codes, columns.T):
        if (merged * codes).any():
            yield merged
            merged = codes
        else:
            merged = merged + np.where(codes, codes + merged.max(), 0)
    yield merged
