"""Which rows train and which test. Splits depend on the seed and the data, never on the method.

A group is a cluster or the copies of a row. No split or fold divides one. Where the rows are pairs
whose members must be new, a holdout also leaves out the rows that would link its two sides.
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
from mklbench.data.labellings import row_ranks

Split = tuple[Array, Array]
DRAWS = 100  # of groups, in search of training rows that have every class
LEAST_CLASS_SIZE = 3  # the rows that a class needs to be tested, and to be on both sides of a fold
TOO_FEW_MEMBERS = "there are too few members to keep both apart; give --split-by one column"


def group_labels(data: Dataset) -> Array:
    """(n,) Each row's group, from 0. A row that is linked to no other is a group of its own."""
    labels = linked(data)
    return np.arange(len(data)) if labels is None else labels


def holdout(data: Dataset, test_size: float, seed: int) -> Split:
    """Split the rows into training and test rows, keeping the shares of the target's strata.

    `test_size` is a share of the rows, or their number. A fixed test set is used as it is.
    """
    rows = np.arange(len(data))
    if data.is_test is not None:
        return rows[~data.is_test], rows[data.is_test]
    _require_class_sizes(data)
    if data.members is not None:
        return _new_members(data, test_size / len(data) if test_size >= 1 else test_size, seed)
    if linked(data) is not None:
        n_test = test_size if test_size >= 1 else test_size * len(data)
        is_test = _test_groups(data, n_test, seed)
        return rows[~is_test], rows[is_test]
    try:
        train, test = model_selection.train_test_split(
            rows,
            test_size=int(test_size) if test_size >= 1 else test_size,
            random_state=seed,
            stratify=_divisible_strata(data),
        )
    except ValueError as error:
        raise InputError(f"{len(data)} rows cannot be split: {error}") from None
    return np.sort(train), np.sort(test)


def distinct_seeds(data: Dataset, test_size: float, offers: Iterable[Iterable[int]]) -> list[int]:
    """Choose seeds whose holdouts all differ, one from each list of candidates in `offers`.

    The first candidate that gives new test rows is taken. If a list has none, the seeds chosen so
    far are returned.
    """
    seeds = []
    seen = set()
    for offer in offers:
        for seed in offer:
            _, test = holdout(data, test_size, seed)
            fingerprint = hash(test.tobytes())
            if fingerprint not in seen:
                seeds.append(seed)
                seen.add(fingerprint)
                break
        else:
            return seeds
    return seeds


def subsample(data: Dataset, size: int, seed: int) -> Array:
    """Draw `size` rows, keeping the shares of the target's strata."""
    rows = resample(
        np.arange(len(data)), n_samples=size, replace=False, stratify=data.strata, random_state=seed
    )
    return np.sort(rows)


def leave_out(data: Dataset, index: int) -> Split:
    """Leave out one row, or one group."""
    if data.members is not None:
        raise InputError("--split loo cannot keep two columns apart; give --split-by one of them")
    if data.target_type.is_censored:
        raise InputError("one left-out row has no survival score, so --split loo cannot be used")
    _require_class_sizes(data)
    _require_groups(data)
    is_out = group_labels(data) == index
    return np.flatnonzero(~is_out), np.flatnonzero(is_out)


def folds(data: Dataset, count: int, seed: int) -> list[Split]:
    """Split the rows for cross-validation, keeping the shares of the target's strata.

    There are fewer than `count` folds if the rows or the groups are too few, and up to its square
    for pairs whose members must be new.
    """
    if data.members is not None:
        return _folds_of_pairs(data.members, count, seed)
    if linked(data) is not None:
        fold = _dealt_groups(data, count, seed)
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
    strata = data.strata
    if strata is None:
        splitter = model_selection.KFold
        most_folds = len(data)
    else:
        splitter = model_selection.StratifiedKFold
        most_folds = np.bincount(strata).max()
    if most_folds < 2:
        raise InputError(f"1 sample is too few to split{' a class' if data.classes else ''}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        k_fold = splitter(min(count, most_folds), shuffle=True, random_state=seed)
        return list(k_fold.split(np.arange(len(data)), strata))


def _divisible_strata(data: Dataset) -> Array | None:
    """The strata, unless one has a single row, as when only one time is censored."""
    strata = data.strata
    return None if strata is None or (np.bincount(strata) == 1).any() else strata


def _group_strata(data: Dataset) -> Array:
    """(groups,) The stratum of each group: equal for those whose rows are in the same strata."""
    groups = group_labels(data)
    strata = data.strata
    if strata is None:
        return np.zeros(groups.max() + 1, dtype=int)
    present = np.zeros((groups.max() + 1, strata.max() + 1), dtype=bool)
    present[groups, strata] = True
    return row_ranks(present)


def _test_groups(data: Dataset, n_test: float, seed: int) -> Array:
    """(n,) Mark random groups, whose rows come as near to `n_test` as whole groups allow."""
    _require_groups(data)
    if n_test >= len(data):
        raise InputError(f"{len(data)} rows cannot be split: {n_test:g} would be test rows")
    groups = group_labels(data)
    sizes = np.bincount(groups)
    strata = _group_strata(data)
    rng = np.random.default_rng(seed)
    for _ in range(DRAWS):
        order = _stratified_order(strata, rng)
        rows_so_far = np.cumsum(sizes[order])[:-1]  # the last group is always left to train on
        n_groups = 1 + np.abs(rows_so_far - n_test).argmin()
        is_test = np.isin(groups, order[:n_groups])
        if not data.classes:
            return is_test
        untrained = np.setdiff1d(data.target, data.target[~is_test])
        if not len(untrained):
            return is_test
    raise InputError(
        f"class {data.classes[untrained[0]]} is in too few groups to be trained on at this "
        "--test-size"
    )


def _new_members(data: Dataset, test_share: float, seed: int) -> Split:
    """Hold out random members. Their pairs with each other test, and the others' pairs train."""
    members = data.members
    assert members is not None
    # If the share q of the members is held out, q^2 of the rows test and (1 - q)^2 train.
    held_share = np.sqrt(test_share) / (np.sqrt(test_share) + np.sqrt(max(1 - test_share, 0)))
    distinct = np.unique(members)
    sides = np.isin(distinct, members[:, 0]).astype(int)
    rng = np.random.default_rng(seed)
    for _ in range(DRAWS):
        held = distinct[_stratified_order(sides, rng)[: round(held_share * len(distinct))]]
        n_held = np.isin(members, held).sum(axis=1)
        train, test = np.flatnonzero(n_held == 0), np.flatnonzero(n_held == 2)
        has_every_class = not data.classes or len(set(data.target[train])) == len(data.classes)
        if len(train) and len(test) and has_every_class:
            return train, test
    raise InputError(TOO_FEW_MEMBERS)


def _folds_of_pairs(members: Array, count: int, seed: int) -> list[Split]:
    """Deal the members to `count` parts. The pairs between two parts are a fold's held-out rows.

    So each row is held out once, and predicted from the rows that share no member with its fold.
    """
    distinct, numbers = np.unique(members, return_inverse=True)
    in_first = np.isin(distinct, members[:, 0])
    order = np.lexsort((np.random.default_rng(seed).random(len(distinct)), in_first))
    part = np.argsort(order) % count
    first, second = part[numbers.reshape(members.shape)].T
    fold = first * count + second
    found = []
    for k in np.unique(fold):
        train = np.flatnonzero(~np.isin(members, members[fold == k]).any(axis=1))
        if not len(train):
            raise InputError(TOO_FEW_MEMBERS)
        found.append((train, np.flatnonzero(fold == k)))
    return found


def _stratified_order(strata: Array, rng: np.random.Generator) -> Array:
    """Shuffle the groups so that any beginning of the order has its share of each stratum."""
    # Each stratum is spread evenly along the line from 0 to 1.
    positions = np.empty(len(strata))
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        positions[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
    return np.argsort(positions)


def _dealt_groups(data: Dataset, count: int, seed: int) -> Array:
    """(n,) Deal the groups to `count` folds, and give each row's fold.

    The groups come in random order. Each joins the fold that has fewest rows of its stratum and,
    among those, fewest rows in all.
    """
    _require_groups(data)
    groups = group_labels(data)
    sizes = np.bincount(groups)
    strata = _group_strata(data)
    order = np.random.default_rng(seed).permutation(len(sizes))
    # Each step depends on the last, and lists are far quicker than arrays at such small steps.
    held = [[0] * count for _ in range(strata.max() + 1)]  # rows, by stratum and fold
    totals = [0] * count
    chosen = []
    for stratum, size in zip(strata[order].tolist(), sizes[order].tolist()):
        *_, k = min(zip(held[stratum], totals, range(count)))
        held[stratum][k] += size
        totals[k] += size
        chosen.append(k)
    fold = np.empty_like(sizes)
    fold[order] = chosen
    return np.asarray(fold[groups])


def _require_groups(data: Dataset) -> None:
    """Refuse data whose rows are all in one group."""
    if not group_labels(data).any():
        raise InputError("1 group is too few to split")


def _require_class_sizes(data: Dataset) -> None:
    """Refuse a class with too few rows for a comparison, or too few events."""
    if data.target_type.is_censored and data.target[:, 1].sum() < LEAST_CLASS_SIZE:
        raise InputError(f"a comparison needs {LEAST_CLASS_SIZE} events, and there are fewer")
    if not data.classes:
        return
    for name, size in zip(data.classes, np.bincount(data.target)):
        if size < LEAST_CLASS_SIZE:
            raise InputError(
                f"class {name} has only {size} row(s), and a comparison needs {LEAST_CLASS_SIZE}; "
                "remove it, or merge classes with --positive"
            )
