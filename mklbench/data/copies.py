"""Rows that must stay on one side of a split: those of one cluster, and copies of a row.

Equal rows are copies when they repeat far more often than the columns' own values explain. A few
discrete columns repeat by chance, and their rows are as independent as any others.

A *pattern* is a set of equal rows.
"""

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components

from mklbench.core.arrays import Array
from mklbench.data.batches import batches
from mklbench.data.dataset import Dataset, Samples, Schema
from mklbench.data.labellings import as_they_come, first_rows, ranks, refined

MOST_COLUMNS = 128  # a wider table is folded into this many, which tell its rows apart as well
FIRST_COLUMNS = 3  # so few measurements tell all rows apart, if they are fine ones
ANCHORS = 3  # the similarities to this many samples stand for a Gram matrix's unknown features
MANY_VALUES = 20  # a target with fewer may be a rating, or follow from a few switches
DIGITS = 7  # in which two rows of a Gram matrix must agree
CHANCE = 1e-3  # repeats that are less likely than this are copies
LONG_TEXT = 20  # characters
FEW_ROWS = 4  # a pattern is rare if chance would give it under half its rows, or half this many

_known: WeakKeyDictionary[Dataset, Array | None] = WeakKeyDictionary()


def linked(data: Dataset) -> Array | None:
    """(n,) Label the rows, equally within a cluster and among copies. None if there are neither."""
    if data not in _known:
        given = [labels for labels in (data.clusters, copies(data)) if labels is not None]
        _known[data] = merged(given) if given else None
    return _known[data]


def copies(data: Dataset) -> Array | None:
    """(n,) Label the rows, equally among the copies of a row. None if there are no copies."""
    patterns = _equal_rows(data.samples, data.schema)
    if patterns.max() + 1 == len(data):
        return None
    columns_by_pattern = _columns(data.samples, data.schema, first_rows(patterns))
    columns = columns_by_pattern[patterns]
    evidence = [(patterns, columns)]
    # Where the features are few, a finely measured target that repeats with them shows a copy.
    target = data.target_keys
    target_labels = as_they_come(target)
    with_target = refined(patterns, target_labels)
    is_finely_measured = target_labels.max() + 1 > max(MANY_VALUES, with_target.max() / 2)
    if is_finely_measured:
        evidence.append((with_target, np.c_[columns, target]))

    alone = len(data) + np.arange(len(data))  # labels that no other row has
    labellings = []
    for labels, values in evidence:
        is_copied = _beyond_chance(labels, values)
        if is_copied.any():
            labellings.append(np.where(is_copied[labels], labels, alone))
    # A column of text has no other columns to judge its chances by, but length settles them.
    is_long = _has_long_text(data)
    if MANY_VALUES <= len(set(patterns[is_long])) < np.count_nonzero(is_long):
        labellings.append(np.where(is_long, patterns, alone))
    return merged(labellings) if labellings else None


def merged(labellings: list[Array]) -> Array:
    """(n,) Label rows equally if a chain of equal labels, in any labelling, leads between them."""
    n = len(labellings[0])
    # In each labelling, an edge joins every row to the first that has its label.
    starts = np.tile(np.arange(n), len(labellings))
    ends = np.concatenate([first_rows(labels)[labels] for labels in map(as_they_come, labellings)])
    graph = sparse.coo_array((np.ones(len(starts)), (starts, ends)), shape=(n, n))
    return np.asarray(connected_components(graph, directed=False)[1])


def _has_long_text(data: Dataset) -> Array:
    """(n,) Mark the rows with a string that is too long to be written twice by chance."""
    samples = data.samples
    long_keys = [key for key, string in samples.strings.items() if len(string) >= LONG_TEXT]
    keys: Any = samples.table[:, list(data.schema.texts)]
    return np.asarray(
        np.isin(keys.toarray() if sparse.issparse(keys) else keys, long_keys).any(axis=1)
    )


def _equal_rows(samples: Samples, schema: Schema) -> Array:
    """(n,) Label the patterns. Each Gram matrix is read only for the rows that are still tied."""
    table = _table(samples, schema)
    labels = as_they_come(_row_hashes(table[:, :FIRST_COLUMNS]))
    if labels.max() + 1 < len(labels):
        labels = as_they_come(_row_hashes(table))
    for lacking in samples.absent.values():
        labels = refined(labels, lacking)
    for m in range(len(schema.grams)):
        tied = np.flatnonzero(np.bincount(labels)[labels] > 1)
        if not len(tied):
            break
        similarities = _similarities(samples, schema, m, tied)
        size = np.abs(similarities).max(initial=0) or 1.0
        finer = np.zeros_like(labels)
        rounded = np.round(similarities / size, DIGITS)
        finer[tied] = as_they_come(_row_hashes(rounded))
        labels = refined(labels, finer)
    return labels


def _row_hashes(table: Any) -> Array:
    """(n,) 64 bits for each row of a dense or sparse table.

    Among a million different rows, two have the same with a chance of under one in ten million.
    """
    n, width = table.shape
    weights = np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64) | np.uint64(1)
    if sparse.issparse(table):
        packed = sparse.csr_array(table, copy=True)
        packed.sum_duplicates()
        packed.data = _cell_hashes(packed.data)
        return np.asarray(packed @ weights)
    hashes = np.zeros(n, np.uint64)
    for rows in batches(np.arange(n), width):
        hashes[rows] = _cell_hashes(table[rows]) @ weights
    return hashes


def _cell_hashes(values: Array) -> Array:
    """64 bits for each value, which are the same for every NaN, and are zero for 0 and -0."""
    floats = np.asarray(values, float) + 0.0
    floats[np.isnan(floats)] = np.nan
    hashes = pd.util.hash_array(np.append(floats, 0.0))
    return np.asarray(hashes[:-1] - hashes[-1]).reshape(values.shape)


def _table(samples: Samples, schema: Schema) -> Any:
    """The table with zeros in the cells of absent views, whose content means nothing."""
    table: Any = samples.table
    for view, lacking in samples.absent.items():
        inside = np.array([column.view == view for column in schema.columns], dtype=bool)
        table = table.copy()
        if sparse.issparse(table):
            table.data[np.repeat(lacking, np.diff(table.indptr)) & inside[table.indices]] = 0
        else:
            table[np.ix_(lacking, inside)] = 0
    return table


def _similarities(samples: Samples, schema: Schema, m: int, rows: Array) -> Array:
    """(rows, N) Take `rows` from Gram matrix m, with zeros for the samples that it lacks."""
    assert samples.grams is not None
    values = np.nan_to_num(samples.grams[rows, :, m])
    lacking = samples.absent.get(schema.grams[m])
    if lacking is not None:
        values[lacking[rows]] = 0
    return values


def _columns(samples: Samples, schema: Schema, rows: Array) -> Array:
    """(rows, a few) Summarise the `rows` in a few columns, from which to judge their chances.

    The table is folded into at most `MOST_COLUMNS` weighted sums of its columns. A Gram matrix adds
    its similarities to `ANCHORS` samples. Constant columns are left out.
    """
    table = _table(samples, schema)[rows].astype(float, copy=False)
    # Irrational numbers, for the gaps and as weights, keep different rows different.
    np.nan_to_num(table.data if sparse.issparse(table) else table, copy=False, nan=np.pi)
    positions = np.arange(table.shape[1])
    folding = sparse.csr_array(
        (np.sqrt(np.pi + positions), (positions, positions % MOST_COLUMNS)),
        shape=(len(positions), min(len(positions), MOST_COLUMNS)),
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
    """(patterns,) Mark the patterns whose repeats are copies.

    The rare patterns are sorted, the rarest first. The first k are marked, for the largest k at
    which their repeats are over twice what chance explains, and less likely than `CHANCE`.
    """
    counts = np.bincount(patterns)
    # How many rows each pattern would have by chance. It is kept above zero to be divided by.
    expected = len(patterns) * _chances(patterns, columns)[first_rows(patterns)]
    expected = np.maximum(expected, 1e-12)
    rare = np.flatnonzero(2 * expected < np.maximum(counts, FEW_ROWS))
    rare = rare[np.argsort(expected[rare], kind="stable")]
    # If a pattern has a Poisson number of rows with mean e, this share of them are repeats:
    # 1 - (1 - exp(-e)) / e.
    repeated_share = 1 + np.expm1(-expected[rare]) / expected[rare]

    # Each of these is for the k rarest patterns together.
    repeats = np.cumsum(counts[rare] - 1)
    by_chance = np.cumsum(counts[rare] * repeated_share)
    p_values = stats.poisson.sf(repeats - 1, by_chance)
    is_clear = (repeats > 2 * by_chance) & (p_values < CHANCE)
    is_clear &= np.diff(expected[rare], append=np.inf) > 0  # equally rare ones are judged as one
    n_copied = np.flatnonzero(is_clear).max(initial=-1) + 1

    is_copied = np.zeros(len(counts), dtype=bool)
    is_copied[rare[:n_copied]] = True
    return is_copied & (counts > 1)


def _chances(patterns: Array, columns: Array) -> Array:
    """(n,) The chance that a new row equals each row, if the columns are independent.

    A column that follows from the earlier ones is not counted.
    """
    chances = np.ones(len(patterns))
    so_far = np.zeros_like(patterns)  # labels the rows that agree in the columns counted so far
    for codes in _variables(columns):
        # Once all patterns are told apart, even an independent column adds nothing, so it counts.
        if so_far.max() < patterns.max():
            finer = refined(so_far, codes)
            if finer.max() == so_far.max():
                continue
            so_far = finer
        rows_alike = np.bincount(codes)[codes]
        # Good and Turing: a new row has a known value as often as a row's value is not unique.
        chances *= rows_alike / len(codes) * np.mean(rows_alike > 1)
    return chances


def _variables(columns: Array) -> Iterator[Array]:
    """Yield the columns as integer codes, merging those that make up one variable.

    Neighbouring columns are merged if no row is above the lowest value in two of them, as in a
    one-hot code.
    """
    variable = np.zeros(len(columns), dtype=int)
    for codes in map(ranks, columns.T):
        overlaps = (variable * codes).any()
        if overlaps:
            yield variable
            variable = codes
        else:
            variable = variable + np.where(codes, codes + variable.max(), 0)
    yield variable
