import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.model_selection import cross_val_score

import mklbench
from mklbench import InputError, MKLClassifier, MKLRegressor, UnseenLevelWarning, make_dataset
from mklbench.data.in_memory import frames
from mklbench.extension.registry import registry

rng = np.random.default_rng(0)
IDS = pd.Index([f"s{i:02}" for i in range(60)])
A = pd.DataFrame(rng.normal(size=(60, 4)), IDS).add_prefix("a")
B = pd.DataFrame(rng.normal(size=(60, 2)), IDS).add_prefix("b")
Y = 2 * A["a0"] - B["b1"]
QUICK = {"baselines": "none", "repeats": 1, "lam": 0.01, "kernels": "linear"}


def linear(**settings):
    return MKLRegressor("l1", lam=1e-3, kernels="linear", **settings)


@pytest.mark.parametrize(
    ("y", "task", "classes"),
    [
        (np.arange(60) % 3, None, ("0", "1", "2")),
        (list(np.arange(60) % 10), None, tuple("0123456789")),
        (pd.array(np.arange(60) % 3, "Int64"), None, ("0", "1", "2")),
        (np.arange(60) % 3, "regression", ()),
        (np.arange(60) % 3 * 1.0, None, ()),
        (np.arange(60) % 3 * 1.0, "classification", ("0", "1", "2")),
        (np.arange(60), None, ()),
        (np.arange(60) % 2 * 0.5, None, ("0", "0.5")),
        (np.arange(60) % 2 > 0, None, ("False", "True")),
        (pd.Categorical(["b", "a"] * 30, ["z", "b", "a"]), None, ("b", "a")),
    ],
)
def test_the_target_decides_the_task(y, task, classes):
    data = make_dataset(A, y, task=task)
    assert data.classes == classes
    if not classes:
        assert data.target.tolist() == list(y)


@pytest.mark.parametrize(
    ("y", "task", "message"),
    [
        (Y[:50], None, "X has 60 rows, but y has 50"),
        (Y[::-1], None, "same ids in different orders"),
        (np.c_[Y, Y], "classification", "y must be one column"),
        (Y.mask(IDS == "s03"), None, "missing value in 1 row"),
        (Y.mask(IDS == "s03", np.inf), None, "y holds 'inf'"),
        (["u", "v"] * 30, "regression", "y holds 'u'"),
        (IDS, None, "60 classes in 60 rows"),
        (Y, "regresion", "did you mean 'regression'"),
    ],
)
def test_a_bad_target_is_named(y, task, message):
    with pytest.raises(InputError, match=message):
        make_dataset(A, y, task=task)


@pytest.mark.parametrize("name", ["breast-cancer", "wine", "diabetes"])
def test_bundled_sets_are_scikit_learns(name):
    data = registry().create("datasets", name).load()
    load = getattr(datasets, f"load_{name.replace('-', '_')}")
    bunch = load(scaled=False) if name == "diabetes" else load()
    assert np.array_equal(data.samples.table, bunch.data)
    assert np.array_equal(data.target, bunch.target)
    assert data.classes == tuple(bunch.get("target_names", ()))
    assert [column.name for column in data.schema.columns] == list(bunch.feature_names)


@pytest.mark.parametrize(
    "chosen",
    [
        [False, False, True, True],
        np.arange(4) > 1,
        pd.Series({"a3": True, "a0": False, "a2": True, "a1": False}),
        ["a2", 3],
        np.array([2, 3]),
        A.columns[2:],
        slice(2, None),
    ],
)
def test_every_way_to_choose_columns(chosen):
    assert make_dataset(A, Y, covariates=chosen).schema.covariates == (2, 3)
    assert make_dataset(A, Y, groups={"g": chosen}).schema.groups == {"g": (2, 3)}


@pytest.mark.parametrize(
    ("groups", "wanted"),
    [
        ([0, 1, 0, 1], {"group 0": (0, 2), "group 1": (1, 3)}),
        (np.array(["u", "u", "v", "u"]), {"u": (0, 1, 3), "v": (2,)}),
        ([None, 7.0, np.nan, 7.0], {"group 7": (1, 3)}),
        (pd.Series({"a3": "u", "unmeasured": "w", "a0": "u"}), {"u": (0, 3)}),
        ([[0, 1], ["a1", "a2"]], {"group 0": (0, 1), "group 1": (1, 2)}),
    ],
)
def test_groups_as_labels(groups, wanted):
    assert make_dataset(A, Y, groups=groups).schema.groups == wanted


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"covariates": [True, False]}, "mask of covariates has 2 entries for 4 columns"),
        ({"covariates": [0, 0, 1, 1]}, "names a column twice"),
        ({"covariates": ["a9"]}, "unknown column 'a9'"),
        ({"groups": np.arange(60) // 3}, "60 entries for 4 columns; to keep rows together"),
        ({"groups": {"g": []}}, "group 'g' has no column"),
        ({"lam": np.array([0, 0.3, 0.3, 0.3])}, "`covariates` leaves columns unpenalised"),
    ],
)
def test_a_bad_choice_points_to_the_right_one(settings, message):
    with pytest.raises(InputError, match=message):
        linear().set_params(**settings).fit(A, Y)


@pytest.mark.parametrize("seed", range(5))
def test_views_are_aligned_on_their_indexes(seed):
    y, a, b = (part.sample(n, random_state=seed + n) for part, n in ((Y, 55), (A, 60), (B, 40)))
    data = make_dataset({"a": a, "b": b}, y)
    for row, sample in zip(data.samples.table, y.index):
        wanted = [*A.loc[sample], *(B.loc[sample] if sample in b.index else [np.nan] * 2)]
        assert np.array_equal(row, wanted, equal_nan=True)
    assert data.schema.views == {"a": (0, 1, 2, 3), "b": (4, 5)}
    assert list(data.samples.absent) == ["b"]
    assert data.samples.absent["b"].tolist() == [sample not in b.index for sample in y.index]
    assert f"{len(y.index.difference(b.index))} rows lack 'b'" in data.description


@pytest.mark.parametrize(
    ("views", "y", "message"),
    [
        ({"a": A, "b": B[::-1]}, Y.to_numpy(), "y must be a Series indexed like them"),
        ({"a": A.to_numpy(), "b": B[:50].to_numpy()}, Y, "equally many rows"),
        ({"a": A.to_numpy(), "b": B[::-1]}, Y, "view 'a' has no index"),
        ({"a": A, "b": B.rename(str.upper)}, Y, "view 'b' holds none of the samples"),
        ({"a": A[1:], "b": B[1:]}, Y, r"no view has 1 sample of y \('s00'\)"),
        ({"a": A, "b": pd.concat([B, B[:1]])}, Y, "view 'b' repeats the ids 's00'"),
        (
            {"a": A.reset_index(drop=True), "b": B[10:].reset_index(drop=True)},
            Y.reset_index(drop=True),
            "its index only counts them",
        ),
    ],
)
def test_views_that_cannot_be_matched_are_refused(views, y, message):
    with pytest.raises(InputError, match=message):
        make_dataset(views, y)


def test_an_estimator_matches_views_by_id_and_their_columns_by_name():
    model = linear().fit({"a": A[::-1], "b": B}, Y.sample(frac=1, random_state=0))
    assert model.kernel_names_.tolist() == ["a", "b"]
    assert model.predict({"a": A, "b": B.iloc[::-1, ::-1]}) == pytest.approx(Y.values, abs=0.02)
    assert model.predict({"a": A.values, "b": B.values}) == pytest.approx(Y.values, abs=0.02)
    assert model.score({"b": B[::-1], "a": A}, Y) > 0.999
    both = pd.concat({"a": A, "b": B}, axis=1)
    assert cross_val_score(linear(), both, Y, cv=2).min() > 0.999
    with pytest.raises(InputError, match="the views 'a', 'b', as in training, not the views 'c'"):
        model.predict({"c": B})
    with pytest.raises(InputError, match="view 'b' lacks the columns 'b0'"):
        model.predict({"a": A, "b": B[["b1"]]})


def test_new_samples_may_lack_views():
    schema = make_dataset({"a": A, "b": B}, Y).schema

    def absent(**views):
        samples = frames.new_samples(frames.tables(views), schema)
        return {view: np.flatnonzero(rows).tolist() for view, rows in samples.absent.items()}

    assert absent(a=A[:3]) == {"b": [0, 1, 2]}
    assert absent(a=A[1:4], b=B[:4][::-1]) == {"a": [3]}
    assert absent(a=A[1:4], b=B[:3]) == {"a": [0], "b": [3]}
    with pytest.raises(InputError, match="the order of the rows is unclear"):
        absent(a=A[1:4][::-1], b=B[:3])


def test_a_view_that_is_left_out_adds_nothing():
    measured = B["b1"][20:]
    y = (2 * A["a0"]).add(measured - measured.mean(), fill_value=0)
    model = linear().fit({"a": A, "b": B[20:]}, y)
    assert model.predict({"a": A, "b": B[20:]}) == pytest.approx(y.values, abs=0.02)
    assert model.predict({"a": A}) == pytest.approx(2 * A["a0"].values, abs=0.02)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, sparse.dok_array])
def test_sparse_tables_stay_sparse(form):
    x = sparse.random_array((60, 50), density=0.05, rng=0)
    alone = make_dataset(form(x), Y).samples.table
    beside = make_dataset({"x": form(x), "b": B}, Y).samples.table
    assert type(alone) is type(beside) is sparse.csr_array
    assert alone.nnz == 150
    assert np.array_equal(beside.toarray(), np.c_[x.toarray(), B])


def test_an_estimator_reports_an_unseen_level():
    x = A.assign(smoker=["TRUE", "FALSE"] * 30)
    model = MKLClassifier(lam=0.01, kernels="linear").fit(x, x["smoker"])
    assert model.predict(x[:2].assign(smoker=[False, True])).tolist() == ["FALSE", "TRUE"]
    with pytest.warns(UnseenLevelWarning, match="'smoker' has a new level in 1 row"):
        model.predict(x[:2].assign(smoker=["ex", None]))


def test_subjects_come_from_a_column_a_vector_or_the_index():
    patient = np.arange(60) // 3
    x = A.assign(patient=patient)
    for data in (
        make_dataset(x, Y, split_by="patient"),
        make_dataset(A, Y, split_by=patient),
        make_dataset(x.set_index("patient"), Y),
        make_dataset({"a": A}, Y, split_by=x["patient"][::-1]),
        make_dataset({"a": A, "who": x[["patient"]]}, Y, split_by="patient"),
    ):
        assert np.array_equal(data.clusters, patient)
        assert len(data.schema.columns) == 4
    assert make_dataset(pd.concat([A.reset_index(drop=True)] * 2), [*Y, *Y]).clusters is None


def test_an_undeclared_subject_stops_a_comparison():
    ward = np.arange(60) // 3
    x, y = A.assign(ward=[f"w{k}" for k in ward]), rng.integers(0, 2, 20)[ward]
    with pytest.raises(InputError, match=r"split_by='ward'.*keep='ward'"):
        mklbench.compare(["l1"], X=x, y=y)
    assert len(make_dataset(x, y, categorical="ward").schema.columns) == 5
    assert make_dataset(x, y, split_by="ward").ids == tuple(IDS)


@pytest.mark.parametrize("form", [pd.DataFrame, np.array])
def test_columns_are_counted_before_any_is_dropped(form):
    x = A.assign(a2=np.arange(60) % 3)
    data = make_dataset(form(x), Y, drop=0, covariates=[1], categorical=[2], groups=list("uuvv"))
    assert np.array_equal(data.samples.table, x.iloc[:, 1:])
    assert [column.name[1] for column in data.schema.columns] == ["1", "2", "3"]
    assert (data.schema.covariates, data.schema.groups) == ((0,), {"v": (1, 2)})
    assert data.schema.columns[1].levels == ("0", "1", "2")


def test_compare_takes_classes_groups_and_covariates(folder, here):
    x, y = datasets.load_iris(return_X_y=True)
    rows = mklbench.compare(["l1"], X=x, y=y, groups=list("sspp"), covariates=[0], **QUICK)
    assert rows["accuracy"][0] > 0.8
    assert rows["n_selected"][0] == 2


def test_the_manuals_example(capsys):
    page = (Path(__file__).parents[2] / "docs" / "estimators.md").read_text()
    exec(next(part for part in re.findall(r"```python(.*?)```", page, re.S) if "make_" in part), {})
    assert capsys.readouterr().out == (
        "50 rows, 5 features (3 in genes, 2 in clinic, 1 categorical, 1 covariate), "
        "10 rows lack 'clinic', regression on 'y'\n"
    )
