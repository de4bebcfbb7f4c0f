"""From Python, rows go by id and columns by name in every call."""

import numpy as np
import pandas as pd
import pytest

from mklbench import InputError, MKLRegressor, MKLSelector, make_dataset

RNG = np.random.default_rng(0)
NAMES = pd.MultiIndex.from_tuples([("noise", "a"), ("rna", "a"), ("noise", "b"), ("rna", "b")])
X = pd.DataFrame(RNG.normal(size=(60, 4)), [f"s{i}" for i in range(60)], NAMES)
Y = X["rna"].sum(axis=1) + 0.1 * RNG.normal(size=60)
WEIGHTS = pd.Series(np.arange(1.0, 61), X.index)
FORMS = {"two levels": X, "dict": {"noise": X["noise"], "rna": X["rna"][::-1]}}


def linear(**settings):
    return MKLRegressor("l1", lam=0.01, kernels="linear", **settings)


def shuffled(values, seed=1):
    return values.sample(frac=1, random_state=seed)


@pytest.mark.parametrize("views", FORMS.values(), ids=FORMS)
def test_weights_and_groups_follow_their_ids(views):
    y, weights, groups = shuffled(Y, 2), shuffled(WEIGHTS), shuffled(WEIGHTS // 4)
    data = linear().pose(views, y, weights, groups).data
    assert data.weights.tolist() == WEIGHTS[y.index].tolist()
    assert data.clusters.tolist() == groups[y.index].tolist()
    clusters = make_dataset(views, y, split_by=groups).clusters
    assert clusters.tolist() == pd.factorize(groups[y.index])[0].tolist()

    model = linear().fit(views, y)
    assert model.score(views, y, weights) == pytest.approx(model.score(X, Y, WEIGHTS.to_numpy()))
    assert model.score(views, y) > 0.98
    with pytest.raises(InputError, match="sample_weight lacks the ids 's0'"):
        model.fit(views, y, WEIGHTS[1:])


def test_one_table_refuses_ids_in_another_order():
    with pytest.raises(InputError, match=r"sample_weight.loc\[X.index\]"):
        linear().fit(X["rna"], Y, shuffled(WEIGHTS))
    with pytest.raises(InputError, match=r"split_by.loc\[X.index\]"):
        make_dataset(X["rna"], Y, split_by=shuffled(WEIGHTS))
    with pytest.raises(InputError, match=r"y.loc\[X.index\]"):
        linear().fit(X["rna"], Y).score(X["rna"], shuffled(Y))


@pytest.mark.parametrize("second", [[1], slice(1, 2), [False, True, False, False]])
def test_a_position_counts_the_columns_of_x(second):
    schema = make_dataset(X, Y, covariates=second, groups=[None, None, "g", None]).schema
    assert schema.columns[schema.covariates[0]].full_name == "rna: a"
    assert schema.columns[schema.groups["g"][0]].full_name == "noise: b"


def test_the_selector_returns_the_view_that_it_names():
    selector = MKLSelector(MKLRegressor("l1")).fit(X, Y)
    assert selector.selected_ == ["rna"]
    assert X.columns[selector.get_support()].tolist() == [("rna", "a"), ("rna", "b")]
    for table in (X, X.iloc[:, ::-1], X.to_numpy()):
        assert (selector.transform(table) == X["rna"].to_numpy()).all()
    assert list(selector.transform(FORMS["dict"])) == ["rna"]


def test_the_selector_passes_dates_on():
    table = X["rna"].assign(when=pd.date_range("2024-01-01", periods=60))
    selector = MKLSelector(MKLRegressor("l1", kernels="additive", covariates="when")).fit(table, Y)
    assert linear().pose(selector.transform(table), Y).data.schema.columns[-1].time == "date"
