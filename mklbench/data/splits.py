"""Which rows train and which test. Splits depend on the seed and the data, never on the method."""

import warnings

import numpy as np
from sklearn import model_selection
from sklearn.utils import resample

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.dataset import Dataset

Split = tuple[Array, Array]


def holdout(data: Dataset, test_size: float, seed: int) -> Split:
    """Stratified by class, or with whole clusters on each side."""
    rows = np.arange(len(data))
    if data.is_test is not None:
        return rows[~data.is_test], rows[data.is_test]
    if data.clusters is not None:
        share = test_size / len(data) if test_size >= 1 else test_size
        test = folds(data, max(2, round(1 / share)), seed)[0][1]
        return np.setdiff1d(rows, test), test
    _require_rows(data, 3)
    test_size = int(test_size) if test_size >= 1 else test_size
    try:
        train, test = model_selection.train_test_split(
            rows,
            test_size=test_size,
            random_state=seed,
            stratify=data.target if data.classes else None,
        )
    except ValueError as error:
        raise InputError(f"{len(data)} rows cannot be split: {error}") from None
    return np.sort(train), np.sort(test)


def subsample(data: Dataset, size: int, seed: int) -> Array:
    """`size` rows, with the classes in their usual proportions."""
    stratify = data.target if data.classes else None
    rows = resample(
        np.arange(len(data)), n_samples=size, replace=False, stratify=stratify, random_state=seed
    )
    return np.sort(rows)


def leave_out(data: Dataset, index: int) -> Split:
    """Leave out one row, or one cluster."""
    _require_rows(data, 3)
    groups = np.arange(len(data)) if data.clusters is None else data.clusters
    out = groups == np.unique(groups)[index]
    return np.flatnonzero(~out), np.flatnonzero(out)


def folds(data: Dataset, count: int, seed: int) -> list[Split]:
    units = len(data) if data.clusters is None else len(np.unique(data.clusters))
    if data.classes:
        units = min(units, np.bincount(data.target).max())
    if units < 2:
        kind = "sample" if data.clusters is None else "group"
        raise InputError(f"1 {kind} is too few to split{' a class' if data.classes else ''}")
    splitter = {
        (False, False): model_selection.KFold,
        (True, False): model_selection.StratifiedKFold,
        (False, True): model_selection.GroupKFold,
        (True, True): model_selection.StratifiedGroupKFold,
    }[bool(data.classes), data.clusters is not None]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        made = splitter(min(count, units), shuffle=True, random_state=seed)
        splits = list(made.split(data.target, data.target, data.clusters))
    return [(train, test) for train, test in splits if len(train) and len(test)]


def _require_rows(data: Dataset, least: int) -> None:
    for name, count in zip(data.classes, np.bincount(data.target) if data.classes else []):
        if count < least:
            raise InputError(
                f"class {name} has only {count} row(s), and a comparison needs {least}; "
                "remove it, or merge classes with --positive"
            )
