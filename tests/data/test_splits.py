"""No split divides a group or the copies of a row, and rows that repeat by chance are free."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from mklbench import Column, Dataset, InputError, Samples, Schema, make_dataset
from mklbench.data import splits
from mklbench.data.copies import copies, linked


def table(x, y=None, **more):
    y = np.random.default_rng(9).integers(2, size=x.shape[0]) if y is None else y
    schema = Schema(tuple(Column(f"x{j}") for j in range(x.shape[1])))
    return Dataset(Samples(x), schema, y, ("a", "b") if y.dtype == int else (), **more)


def grams(x, y):
    stack = np.stack([rbf_kernel(x), x @ x.T], axis=2)
    samples = Samples(np.empty((len(x), 0)), stack, np.arange(len(x)))
    return Dataset(samples, Schema(grams=("rbf", "linear")), y, ("a", "b"))


def assert_whole(groups, split):
    train, test = split
    assert sorted([*train, *test]) == list(range(len(groups)))
    assert len(train) and len(test)
    assert not set(groups[train]) & set(groups[test])


ORIGINALS = {
    "measurements": lambda rng: rng.normal(size=(60, 5)),
    "two measurements": lambda rng: rng.normal(size=(60, 2)),
    "holes": lambda rng: np.where(np.eye(60, 4), np.nan, rng.normal(size=(60, 4))),
    "markers": lambda rng: rng.integers(2, size=(60, 40)).astype(float),
    "wide": lambda rng: rng.normal(size=(60, 900)),
    "sparse": lambda rng: sparse.random_array((60, 50_000), density=4e-4, rng=rng).tocsr(),
}


@pytest.mark.parametrize("kind", [*ORIGINALS, "grams"])
def test_copies_stay_together_in_every_split_and_inner_fold(kind):
    rng = np.random.default_rng(0)
    x, y = ORIGINALS.get(kind, ORIGINALS["measurements"])(rng), rng.integers(2, size=60)
    for origin in (rng.permutation(np.arange(180) % 60), np.arange(66) % 60):
        data = (grams if kind == "grams" else table)(x[origin], y[origin])
        assert linked(data).max() == 59
        train, _ = split = splits.holdout(data, 0.3, 1)
        for other in (split, splits.leave_out(data, 3), *splits.folds(data, 3, 1)):
            assert_whole(origin, other)
        for fold in splits.folds(data.take(train), 3, 2):
            assert_whole(origin[train], fold)


def test_a_single_copy_and_copies_of_one_feature_with_its_target_are_found():
    rng = np.random.default_rng(0)
    assert copies(table(rng.normal(size=(200, 4))[np.arange(201) % 200])).max() == 199
    x, y = np.tile(rng.normal(size=(2, 60)), 3)
    assert copies(table(x[:, None], y)).max() == 59


CHANCE = {
    "three switches": lambda rng, n: rng.integers(2, size=(n, 3)),
    "eight switches": lambda rng, n: rng.integers(2, size=(n, 8)),
    "rare switches": lambda rng, n: rng.random((n, 10)) < 0.1,
    "ratings": lambda rng, n: rng.integers(5, size=(n, 5)),
    "age and sex": lambda rng, n: rng.integers([20, 0], [70, 2], size=(n, 2)),
    "one-hot": lambda rng, n: np.eye(4)[rng.integers(4, size=(n, 3))].reshape(n, -1),
    "doses": lambda rng, n: np.c_[np.arange(n) % 5, np.arange(n) // 5 % 4] ** 0.5,
}


@pytest.mark.parametrize("kind", CHANCE)
@pytest.mark.parametrize("n", [40, 150, 600])
def test_rows_that_repeat_by_chance_are_not_copies(kind, n):
    for seed in range(4):
        x = CHANCE[kind](np.random.default_rng(seed), n).astype(float)
        assert copies(table(x)) is None
        assert copies(table(x, (x[:, 0] > x[:, 0].mean()).astype(int))) is None


def test_copies_join_clusters_and_absent_cells_are_ignored():
    x = np.random.default_rng(0).normal(size=(40, 8))
    x[39, :6] = x[0, :6]
    columns = tuple(Column(f"x{j}", view="ab"[j >= 6]) for j in range(8))
    data = replace(table(x, clusters=np.arange(40) // 2), schema=Schema(columns))
    assert linked(data).max() == 19
    lacking = replace(data, samples=Samples(x, absent={"b": np.arange(40) % 39 == 0}))
    assert np.flatnonzero(linked(lacking) == 0).tolist() == [0, 1, 38, 39]


@pytest.mark.parametrize("size", [0.1, 0.4, 0.7, 0.9, 45])
@pytest.mark.parametrize("target", ["by subject", "by row", "numeric"])
def test_groups_honour_the_test_size(size, target):
    rng, subjects = np.random.default_rng(0), np.arange(200) // 5
    y = {"by subject": subjects % 2, "by row": None, "numeric": rng.normal(size=200)}[target]
    data = table(rng.normal(size=(200, 2)), y, clusters=subjects)
    _, test = split = splits.holdout(data, size, 0)
    assert_whole(subjects, split)
    assert len(test) == (size if size > 1 else round(200 * size))
    if target == "by subject":
        assert abs(2 * y[test].sum() - len(test)) <= 5
        assert {y[held].sum() for _, held in splits.folds(data, 4, 0)} == {25}


def test_groups_are_drawn_at_random_and_no_split_comes_twice():
    rng = np.random.default_rng(0)
    sites = np.repeat(np.arange(8), [26, 27, 36, 43, 11, 15, 38, 43])
    data = table(rng.normal(size=(len(sites), 2)), clusters=sites)
    tested = [set(sites[splits.holdout(data, 0.3, seed)[1]]) for seed in range(60)]
    assert set.union(*tested) == set(range(8))
    assert len(set(map(frozenset, tested))) > 25
    four = table(rng.normal(size=(40, 2)), clusters=np.arange(40) % 4)
    seeds = splits.distinct_seeds(four, 0.25, (range(50) for _ in range(9)))
    assert sorted(splits.holdout(four, 0.25, seed)[1][0] for seed in seeds) == [0, 1, 2, 3]


def test_training_rows_keep_every_class_and_one_group_is_refused():
    sites, x = np.arange(60) // 10, np.random.default_rng(0).normal(size=(60, 2))
    data = table(x, (np.arange(60) < 4).astype(int), clusters=sites)
    assert all(0 in splits.holdout(data, 0.5, seed)[0] for seed in range(20))
    with pytest.raises(InputError, match="1 group is too few"):
        splits.holdout(replace(data, clusters=0 * sites), 0.3, 0)


def test_folds_of_pairs_share_no_member_and_hold_each_row_out_once():
    members = np.array([(mother, 9 + father) for mother in range(9) for father in range(8)])
    rng = np.random.default_rng(0)
    data = replace(make_dataset(rng.normal(size=(72, 2)), rng.normal(size=72)), members=members)
    folds = splits.folds(data, 3, seed=0)
    assert all(not np.isin(members[train], members[held_out]).any() for train, held_out in folds)
    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(range(72))
