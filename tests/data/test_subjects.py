"""Which columns are taken for subjects."""

from dataclasses import replace

import numpy as np
import pytest

from mklbench import InputError, make_dataset
from mklbench.data.dataset import Column, Dataset, Samples, Schema
from mklbench.data.guards.subjects import subject_columns

SUBJECT = np.repeat(np.arange(30), 5)


def dataset(target, *columns):
    noise = np.random.default_rng(1).normal(size=len(target))
    table = np.column_stack([*columns, noise]).astype(float)
    schema = Schema(tuple(Column(f"x{j}") for j in range(table.shape[1])))
    return Dataset(Samples(table), schema, np.asarray(target, int), ("no", "yes"))


@pytest.mark.parametrize("seed", range(3))
def test_a_subject_is_refused_until_its_rows_stay_together(seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 90, 30)[SUBJECT]
    data = dataset(rng.integers(2, size=30)[SUBJECT], age, SUBJECT)
    with pytest.raises(InputError, match=r"'x1' looks like a subject.*split_by='x1'"):
        make_dataset(data.samples.table, data.target)
    assert subject_columns(replace(data, clusters=SUBJECT)) == []


def test_subjects_numbered_class_by_class_are_not_a_threshold():
    assert subject_columns(dataset(SUBJECT > 14, SUBJECT)) == [0]
    age = np.random.default_rng(0).integers(20, 60, 150)
    assert subject_columns(dataset(age > 40, age)) == []


def test_chance_and_copies_make_no_subjects():
    rng = np.random.default_rng(0)
    data = dataset(rng.random(60) < 0.05, *rng.integers(0, 100, (500, 60)))
    assert subject_columns(data) == []
    data = dataset(rng.integers(2, size=60), *rng.integers(0, 10_000, (3, 60)))
    assert subject_columns(data.take(np.tile(np.arange(60), 3))) == []
