"""Decoys keep their originals' distribution, cannot matter, and are counted when kept."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from support import rows

import mklbench as mb
from mklbench import Column, Dataset, Samples, Schema
from mklbench.data.decoys import Decoys
from mklbench.harness.execution.repeat import Repeat
from mklbench.harness.planning.study import Study
from mklbench.studies import kind


def table(n=60, seed=0, **schema):
    rng = np.random.default_rng(seed)
    x = np.c_[rng.normal(size=(n, 2)), rng.integers(3, size=n), rng.normal(size=n)]
    y = 3 * x[:, 0] + rng.normal(size=n) / 3
    x[::7, 1] = np.nan
    columns = Column("a"), Column("b"), Column("c", ("u", "v", "w")), Column("d")
    return Dataset(Samples(x), Schema(columns, **schema), y)


def split(data, count, seed=0):
    decoys = Decoys.of(data.schema, count, seed)
    sides = data.take(np.arange(40)), data.take(np.arange(40, len(data)))
    return decoys, *decoys.added_to_split(*sides, np.random.default_rng(seed))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_decoy_permutes_its_original_within_each_side_and_no_covariate_has_one(store):
    data = table(covariates=(3,))
    _, *sides = split(replace(data, samples=Samples(store(data.samples.table))), 7)
    for side in sides:
        assert sparse.issparse(side.samples.table) == (store is sparse.csr_array)
        x = sparse.csr_array(side.samples.table).toarray()
        originals = ["abcd".index(column.name[-2]) for column in side.schema.columns[4:]]
        assert sorted(np.bincount(originals)) == [2, 2, 3]
        for j, original in enumerate(originals, 4):
            np.testing.assert_array_equal(np.sort(x[:, j]), np.sort(x[:, original]))
            assert np.mean(x[:, j] == x[:, original]) < 0.7
            assert side.schema.columns[j].levels == data.schema.columns[original].levels


def test_views_and_groups_are_copied_whole_with_their_absent_rows():
    data = table(groups={"pair": (2, 3)})
    columns = [replace(c, view="v") if j < 2 else c for j, c in enumerate(data.schema.columns)]
    samples = replace(data.samples, absent={"v": data.samples.table[:, 0] > 1})
    data = replace(data, samples=samples, schema=replace(data.schema, columns=tuple(columns)))
    decoys, train, _ = split(data, 2)
    x = train.samples.table
    view, group = list(decoys.schema.views)[1], list(decoys.schema.groups)[1]
    for copy, original in (
        (decoys.schema.views[view], [0, 1]),
        (decoys.schema.groups[group], [2, 3]),
    ):
        assert sorted(map(str, x[:, copy])) == sorted(map(str, x[:, original]))
    assert (train.samples.absent[view] == (x[:, decoys.schema.views[view][0]] > 1)).all()


def test_a_decoy_of_a_gram_matrix_is_the_kernel_of_the_permuted_features():
    x = np.random.default_rng(0).normal(size=(60, 1))
    samples = Samples(x, (x @ x.T)[:, :, None], np.arange(60))
    data = Dataset(samples, Schema((Column("x"),), covariates=(0,), grams=("K",)), x[:, 0])
    shuffled = data.take(np.random.default_rng(1).permutation(60))
    _, train, test = split(shuffled, 1)
    on_training, on_test = (s.samples.grams[:, train.samples.positions, 1] for s in (train, test))
    for side, gram in (train, on_training), (test, on_test):
        # The matrix has rank one, so its rows give back each sample's feature, up to one sign.
        features = gram[:, 0] / np.sqrt(on_training[0, 0])
        np.testing.assert_allclose(np.sort(abs(features)), np.sort(abs(side.target)))
        assert not np.allclose(abs(features), abs(side.target))
        np.testing.assert_allclose(
            gram, np.outer(features, on_training[0]) / on_training[0, 0] ** 0.5
        )


def test_a_subjects_rows_take_one_donors_values_and_tell_nothing_of_the_target():
    rng = np.random.default_rng(0)
    subjects = rng.permutation(np.repeat(np.arange(20), np.arange(1, 21)))  # no two sizes agree
    visit = np.array([np.sum(subjects[:i] == subject) for i, subject in enumerate(subjects)])
    x = np.c_[rng.normal(size=20)[subjects], visit]
    data = Dataset(Samples(x), Schema((Column("a"), Column("b"))), x[:, 0], clusters=subjects)
    added = Decoys.of(data.schema, 400, 0).added_to(data, rng)
    for original, name in enumerate(["(a)", "(b)"]):
        copies = [j for j, column in enumerate(added.schema.columns) if name in column.name]
        values = added.samples.table[:, copies]
        assert abs(np.corrcoef(x[:, original], values.T)[0, 1:].mean()) < 0.06
        if name == "(a)":
            assert all(not np.ptp(values[subjects == s], axis=0).any() for s in range(20))


def test_training_rows_depend_on_the_seed_and_on_no_test_row():
    def training(data, seed=0, repeat=0):
        study = Study(datasets=[data], penalties="l1", baselines=(), decoys=5, seed=seed)
        plan = kind.plan(study)
        return Repeat(plan.payload, plan.units[repeat]).training.data.samples.table

    data = replace(table(), is_test=np.arange(60) >= 40)
    x = data.samples.table.copy()
    x[40:, 0] += 1
    np.testing.assert_array_equal(training(data), training(replace(data, samples=Samples(x))))
    for other in training(data, seed=1), training(data, repeat=1):
        assert not np.array_equal(training(data), other, equal_nan=True)


def test_the_decoys_kept_are_counted_where_a_method_can_choose():
    class Names(mb.Method):
        name = "names"

        def fit(self, lesson):
            kept = [name for name in lesson.kernels().names if name.startswith(("a", "decoy 2"))]
            return mb.Fitted(lambda s: np.zeros((len(s), 1)), norms=dict.fromkeys(kept, 1.0))

    settings = {"datasets": [table()], "decoys": 6}
    found = rows(penalties=["l1", "uniform", "gaussian", Names], **settings).set_index("penalty")
    assert found.loc["uniform", ["decoys_kept", "n_selected"]].tolist() == [6, 4 + 6 + 3]
    assert found.loc["l1", "decoys_kept"] < found.loc["l1", "n_selected"]
    assert found.loc["names", "decoys_kept"] == 1  # the joint kernels count for none
    assert np.isnan(found.loc["gaussian", "decoys_kept"])


def test_a_named_dataset_asks_for_its_own_decoys_and_a_design_gets_none():
    datasets = "diabetes:decoys=4,diabetes,wine:decoys=0,additive"
    plan = kind.plan(Study(datasets=datasets, penalties="l1", decoys=2, repeats=1))
    infos = [planned.info for planned in plan.cases.values()]
    assert [info.decoys for info in infos] == [4, 2, 0, 0]
    assert infos[0].features == 14 and infos[0].hash != infos[1].hash
    with pytest.raises(mb.InputError, match="is for real data"):
        kind.plan(Study(datasets="additive", decoys=2))


def test_text_and_distances_get_decoys_of_their_own_kind():
    x = np.random.default_rng(0).normal(size=40)
    strings = {float(i): "ACGT"[i % 4] * 3 + "ACGT"[i // 4 % 4] * 3 + "AC" * i for i in range(40)}
    distances = abs(x[:, None] - x)[:, :, None]
    samples = Samples(np.arange(40.0)[:, None], distances, np.arange(40), strings=strings)
    schema = Schema((Column("seq", text="dna"),), grams=("D",), distances=("D",))
    settings = {"datasets": [Dataset(samples, schema, x)], "penalties": "uniform"}
    plain, decoyed = (rows(decoys=count, **settings).iloc[0] for count in (0, 2))
    assert decoyed["decoys_kept"] == 2 and decoyed["n_selected"] == 2 * plain["n_selected"]
