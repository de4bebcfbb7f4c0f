"""Which rows train and which test. Splits depend on the seed and the data, never on the method.

A group is a cluster or the copies of a row. No split or fold divides one.
"""

import warnings
from collections.abc import Iterable

import numpy as np
from sklearn import model_selection
from sklearn.utils import resample

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.copies import linked
from mklbench.data.dataset import Dataset

Split = tuple[Array, Array]
DRAWS = 100  # of groups, in search of training rows that have every class


def group_labels(data: Dataset) -> Array:
    """(n,) From 0. A row that is linked to no other is a group of its own."""
    return np.arange(len(data)) if (labels := linked(data)) is None else labels


def holdout(data: Dataset, test_size: float, seed: int) -> Split:
    """Stratified by class. `test_size` is a share of the rows, or their number."""
    rows = np.arange(len(data))
    if data.is_test is not None:
        return rows[~data.is_test], rows[data.is_test]
    _require_rows(data, 3)
    if linked(data) is not None:
        test = _test_groups(data, test_size if test_size >= 1 else test_size * len(data), seed)
        return rows[~test], rows[test]
    try:
        train, test = model_selection.train_test_split(
            rows,
            test_size=int(test_size) if test_size >= 1 else test_size,
            random_state=seed,
            stratify=data.target if data.classes else None,
        )
    except ValueError as error:
        raise InputError(f"{len(data)} rows cannot be split: {error}") from None
    return np.sort(train), np.sort(test)


def distinct_seeds(data: Dataset, test_size: float, offers: Iterable[Iterable[int]]) -> list[int]:
    """The first seed of each offer that gives a new holdout, until an offer has none."""
    seeds, seen = list[int](), set[int]()
    for offer in offers:
        splits = ((seed, hash(holdout(data, test_size, seed)[1].tobytes())) for seed in offer)
        if (new := next((pair for pair in splits if pair[1] not in seen), None)) is None:
            break
        seeds.append(new[0])
        seen.add(new[1])
    return seeds


def subsample(data: Dataset, size: int, seed: int) -> Array:
    """`size` rows, with the classes in their usual proportions."""
    stratify = data.target if data.classes else None
    rows = resample(
        np.arange(len(data)), n_samples=size, replace=False, stratify=stratify, random_state=seed
    )
    return np.sort(rows)


def leave_out(data: Dataset, index: int) -> Split:
    """Leave out one row, or one group."""
    _require_rows(data, 3)
    _require_groups(data)
    out = group_labels(data) == index
    return np.flatnonzero(~out), np.flatnonzero(out)


def folds(data: Dataset, count: int, seed: int) -> list[Split]:
    """Stratified by class. There are fewer than `count` if rows or groups are too few."""
    if linked(data) is not None:
        dealt = _dealt_groups(data, count, seed)
        return [(np.flatnonzero(dealt != k), np.flatnonzero(dealt == k)) for k in np.unique(dealt)]
    most = np.bincount(data.target).max() if data.classes else len(data)
    if most < 2:
        raise InputError(f"1 sample is too few to split{' a class' if data.classes else ''}")
    splitter = model_selection.StratifiedKFold if data.classes else model_selection.KFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        made = splitter(min(count, most), shuffle=True, random_state=seed)
        return list(made.split(data.target, data.target))


def _strata(data: Dataset) -> Array:
    """(groups,) Equal for groups that hold the same classes."""
    groups = group_labels(data)
    if not data.classes:
        return np.zeros(groups.max() + 1, dtype=int)
    present = np.zeros((groups.max() + 1, len(data.classes)), dtype=bool)
    present[groups, data.target] = True
    return np.unique(present, axis=0, return_inverse=True)[1].ravel()


def _test_groups(data: Dataset, wanted: float, seed: int) -> Array:
    """(n,) Marks random groups, whose rows come as near to `wanted` as whole groups allow."""
    _require_groups(data)
    if wanted >= len(data):
        raise InputError(f"{len(data)} rows cannot be split: {wanted:g} would be test rows")
    groups, strata, rng = group_labels(data), _strata(data), np.random.default_rng(seed)
    sizes, classes = np.bincount(groups), np.unique(data.target) if data.classes else np.empty(0)
    for _ in range(DRAWS):
        # Spread each stratum evenly along a line, so that any beginning of it has its share.
        places = np.empty(len(sizes))
        for members in (np.flatnonzero(strata == stratum) for stratum in np.unique(strata)):
            places[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
        order = np.argsort(places)
        count = 1 + np.abs(np.cumsum(sizes[order])[:-1] - wanted).argmin()
        test = np.isin(groups, order[:count])
        if not len(lost := np.setdiff1d(classes, data.target[~test])):
            return test
    raise InputError(
        f"class {data.classes[lost[0]]} is in too few groups to be trained on at this --test-size"
    )


def _dealt_groups(data: Dataset, count: int, seed: int) -> Array:
    """(n,) Each row's fold. Groups come in random order, and join the fold that has fewest rows of
    their stratum.
    """
    _require_groups(data)
    groups, strata = group_labels(data), _strata(data)
    sizes, held = np.bincount(groups), np.zeros((strata.max() + 1, count), dtype=int)
    dealt = np.empty_like(sizes)
    for group in np.random.default_rng(seed).permutation(len(sizes)):
        dealt[group] = np.lexsort((held.sum(axis=0), held[strata[group]]))[0]
        held[strata[group], dealt[group]] += sizes[group]
    return np.asarray(dealt[groups])


def _require_groups(data: Dataset) -> None:
    if not group_labels(data).any():
        raise InputError("1 group is too few to split")


def _require_rows(data: Dataset, least: int) -> None:
    for name, count in zip(data.classes, np.bincount(data.target) if data.classes else []):
        if count < least:
            raise InputError(
                f"class {name} has only {count} row(s), and a comparison needs {least}; "
                "remove it, or merge classes with --positive"
            )
