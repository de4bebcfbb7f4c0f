"""A table gives the same dataset from a file and from a DataFrame."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mklbench import (
    InputError,
    MKLClassifier,
    MKLRegressor,
    Source,
    SuspectColumnWarning,
    make_dataset,
    read_dataset,
)

N = 60
rng = np.random.default_rng(0)
CLEAN = pd.DataFrame(rng.normal(size=(N, 2)).round(3), columns=["a", "b"])
AMOUNT = (CLEAN["a"] + rng.normal(size=N)).round(3).rename("y")
DONOR = np.arange(N) % 6
ILL = pd.Series(np.where(DONOR % 2, "ill", "well"), name="y")
IDS = [f"s{i:02}" for i in range(N)]
COMMENTS = [f"seen on ward {i}" for i in range(N)]
DEATHS = np.where(ILL == "ill", rng.integers(1, 900, N), np.nan)

# The untidy columns, the target, and those of the columns that are features.
TABLES = {
    "an id": ({"sample_id": IDS}, AMOUNT, []),
    "an id of numbers and words": ({"id": [*map(str, range(N - 1)), "99b"]}, AMOUNT, []),
    "an id that repeats": ({"patient": np.arange(N) // 3}, AMOUNT, []),
    "unnamed ids that come first": ({"animal": IDS}, ILL, []),
    "row numbers": ({"site": DONOR % 3, "line": np.arange(N) + 1}, AMOUNT, ["site"]),
    "free text": ({"site": DONOR % 3, "comment": COMMENTS}, ILL, ["site"]),
    "a rescaled target": ({"again": 2 * AMOUNT + 1}, AMOUNT, []),
    "a relabelled target with gaps": ({"code": np.where(DONOR, DONOR % 2, np.nan)}, ILL, []),
    "a column of one class": ({"days_to_death": DEATHS}, ILL, []),
    "an empty column": ({"nothing": np.nan}, ILL, []),
    "a few donors": ({"donor_id": DONOR}, ILL, []),
    "a treatment": ({"treatment_id": DONOR % 3}, ILL, ["treatment_id"]),
    "dates that come first": ({"when": pd.date_range("2024-01-01", periods=N)}, ILL, ["when"]),
    "spellings and gaps": ({"smoker": ["yes", "yes", "Yes", "no", None] * 12}, ILL, ["smoker"]),
}


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def untidy(columns):
    return pd.DataFrame(columns, CLEAN.index).join(CLEAN)


def from_file(X, y, **options):
    X.join(y).to_csv("t.csv", index=False)
    return read_dataset(Source("t.csv", "y", **options))


def names(data):
    return [column.name for column in data.schema.columns]


def as_for_python(message):
    """What the command line says, without the file and with keywords for options."""
    message = re.sub(r"--([a-z-]+)( (?='))?", lambda m: m[1].replace("-", "_") + "=", message)
    return re.sub(r"^(t\.csv|X): ", "", message)


def assert_same(read, made):
    assert made.schema == read.schema
    assert np.array_equal(made.samples.table, read.samples.table, equal_nan=True)
    assert np.array_equal(made.target, read.target)
    assert (made.classes, made.ids) == (read.classes, read.ids)
    assert (made.clusters is None) == (read.clusters is None)
    if read.clusters is not None:
        assert np.array_equal(pd.factorize(made.clusters)[0], pd.factorize(read.clusters)[0])
    assert made.description == as_for_python(read.description)


@pytest.mark.parametrize(("columns", "y", "features"), TABLES.values(), ids=TABLES)
def test_a_file_and_a_frame_agree(columns, y, features):
    X = untidy(columns)
    made = make_dataset(X, y)
    assert names(made) == [*features, "a", "b"]
    assert_same(from_file(X, y), made)


@pytest.mark.parametrize(
    "case", ["an id", "row numbers", "free text", "a rescaled target", "a few donors"]
)
def test_keep_is_the_way_out(case):
    columns, y, _ = TABLES[case]
    X = untidy(columns)
    made = make_dataset(X, y, keep=list(columns))
    assert names(made) == list(X)
    assert_same(from_file(X, y, keep=tuple(columns)), made)


def test_they_agree_under_the_other_options():
    X = untidy({"site": DONOR % 3, "ward": np.arange(N) // 5, "spare": 1.5})
    chosen = {"categorical": ("site",), "drop": ("spare",), "covariates": ("b",)}
    read = from_file(X, AMOUNT, split_by="ward", **chosen)
    assert_same(read, make_dataset(X, AMOUNT, split_by="ward", **chosen))


@pytest.mark.parametrize("columns", [{"ward": np.arange(N) % 20}, {"donor_id": DONOR % 2}])
def test_they_refuse_a_subject_in_the_same_words(columns):
    with pytest.raises(InputError) as by_file:
        from_file(untidy(columns), ILL)
    with pytest.raises(InputError) as by_frame:
        make_dataset(untidy(columns), ILL)
    assert as_for_python(str(by_file.value)) == str(by_frame.value).removeprefix("X: ")


def test_a_few_integers_are_classes_only_in_python():
    grade = pd.Series(DONOR % 3, name="y")
    assert from_file(CLEAN, grade).classes == ()
    assert make_dataset(CLEAN, grade).classes == ("0", "1", "2")
    for task in ("classification", "regression"):
        assert_same(from_file(CLEAN, grade, task=task), make_dataset(CLEAN, grade, task=task))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, lambda x: {"v": x}])
def test_a_copy_is_found_in_any_form_and_the_rest_are_renumbered(form):
    X = form(np.c_[3 * AMOUNT, CLEAN])
    data = make_dataset(X, AMOUNT, covariates=[2], groups={"g": [0, 1]})
    assert names(data) == ["x1", "x2"]
    assert (data.schema.covariates, data.schema.groups) == ((1,), {"g": (0,)})
    assert len(make_dataset(X, AMOUNT, keep=slice(None)).schema.columns) == 3


def test_nothing_but_a_copy_is_no_data():
    with pytest.raises(InputError, match=r"no features; left out 'y' \(copies the target\).*keep="):
        make_dataset(AMOUNT.to_frame(), AMOUNT)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("an id", "an id: 'sample_id'"),
        ("free text", "mostly distinct text: 'comment'"),
        ("a rescaled target", "a copy of the target: 'again'"),
        ("a column of one class", "one class only: 'days_to_death'"),
    ],
)
def test_an_estimator_warns_and_keeps_every_column(case, message):
    columns, y, _ = TABLES[case]
    X = untidy(columns)
    estimator = MKLClassifier if y is ILL else MKLRegressor
    with pytest.warns(SuspectColumnWarning, match=message):
        model = estimator("l1", lam=0.1, kernels="linear").fit(X, y)
    assert list(model.feature_names_in_) == list(X)
    assert model.n_features_in_ == X.shape[1]


def test_an_estimator_is_silent_on_a_tidy_table():
    with warnings.catch_warnings(action="error", category=SuspectColumnWarning):
        MKLRegressor("l1", lam=0.1, kernels="linear").fit(CLEAN.assign(t=np.arange(N)), AMOUNT)
