"""Which rows each inner fold trains on and holds out, and how few will do on a large table.

A *case* is a row outside the commonest class, or any row if there are no classes.
"""

from collections.abc import Iterable

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data import splits
from mklbench.data.dataset import Dataset
from mklbench.data.splits import Split
from mklbench.fitting.training import Training

# No more folds are taken once so many subjects and cases are held out. A blend of three or more
# classes has many parameters, and needs so many subjects for each class.
ENOUGH_SUBJECTS, ENOUGH_CASES, ENOUGH_FOR_A_CLASS = 600, 100, 250
MOST_ROWS, MOST_CASES = 50_000, 2000  # a fold that trains on more than both is cut to a sample


def weighted_splits(training: Training, seed: int, given: Iterable[Split] | None) -> list[Split]:
    """The `given` splits or random ones, without the rows that have no weight."""
    has_weight = training.weights > 0
    if given is None:
        given = _random_splits(training.data, has_weight, training.model_spec.options.folds, seed)
    found = []
    for split in given:
        train, held_out = (np.asarray(side)[has_weight[side]] for side in split)
        if len(train) and len(held_out):
            found.append((train, held_out))
    if not found:
        raise InputError("no fold has both training rows and held-out rows")
    return found


def _random_splits(data: Dataset, has_weight: Array, count: int, seed: int) -> list[Split]:
    """Draw `count` folds of the rows that have weight, as positions among all rows."""
    if has_weight.all():
        return splits.folds(data, count, seed)
    rows = np.flatnonzero(has_weight)
    drawn = splits.folds(data.take(rows), count, seed)
    return [(rows[train], rows[held_out]) for train, held_out in drawn]


def enough_splits(data: Dataset, row_splits: list[Split], seed: int) -> list[Split]:
    """The first splits that together hold out enough, each cut to a sample if it is very large."""
    subjects = np.arange(len(data)) if data.clusters is None else data.clusters
    wanted_subjects = max(ENOUGH_SUBJECTS, ENOUGH_FOR_A_CLASS * len(data.classes))
    is_case = np.ones(len(data), dtype=bool)
    if data.strata is not None and data.strata.any():
        is_case = data.strata != np.bincount(data.strata).argmax()

    rng = np.random.default_rng(seed)
    is_held = np.zeros(len(data), dtype=bool)
    taken = []
    for train, held_out in row_splits:
        share = max(MOST_ROWS / len(train), MOST_CASES / max(is_case[train].sum(), 1))
        if share < 1:
            train, held_out = (side[rng.random(len(side)) < share] for side in (train, held_out))
        taken.append((train, held_out))
        is_held[held_out] = True
        has_subjects = len(np.unique(subjects[is_held])) >= wanted_subjects
        if has_subjects and is_case[is_held].sum() >= ENOUGH_CASES:
            break
    return taken
