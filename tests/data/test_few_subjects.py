"""A few donors, each with one target, are never split as if their rows were independent."""

import numpy as np
import pandas as pd
import pytest

from mklbench import InputError, MKLClassifier, Source, make_dataset, read_dataset

DONOR = np.tile(np.arange(6), 10)
GENES = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
ILL = np.where(DONOR % 2, "ill", "well")


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(columns, y=ILL, **options):
        GENES.to_csv("genes.csv", index=False)
        GENES.assign(**columns, y=y).to_csv("obs.csv", index=False)
        return read_dataset(Source("obs.csv", "y", **options))

    return read


def follows_donors(clusters):
    return (pd.factorize(clusters)[0] == DONOR).all()


@pytest.mark.parametrize("name", ["donor_id", "Donor", "mouseID"])
@pytest.mark.parametrize("how", [{}, {"view": {"rna": "genes.csv"}}, {"drop": ("3",)}])
def test_the_rows_of_a_donor_stay_together(read, name, how):
    data = read({name: DONOR}, **how)
    assert follows_donors(data.clusters)
    assert [column.name for column in data.schema.columns] == ["a", "b"]


def test_they_do_in_regression_and_where_samples_lie_within_donors(read):
    assert follows_donors(read({"donor_id": DONOR}, y=DONOR**2 / 7).clusters)
    assert follows_donors(read({"sample_id": np.arange(60) % 30, "donor_id": DONOR}).clusters)


def test_a_treatment_and_an_alias_of_the_target_are_no_subjects(read):
    columns = {"treatment_id": DONOR % 3, "disease_id": DONOR % 2}
    data = read(columns)
    assert data.clusters is None
    assert [column.name for column in data.schema.columns] == ["a", "b", "treatment_id"]
    assert make_dataset(GENES.assign(**columns), ILL).clusters is None
    assert read({"donor_id": DONOR}, keep=("donor_id",)).clusters is None


def test_a_class_from_one_donor_cannot_be_judged(read):
    with pytest.raises(InputError, match=r"class 'ill' comes from one 'donor_id' only.*--drop"):
        read({"donor_id": DONOR % 2})
    assert read({"donor_id": DONOR % 2}, drop=("donor_id",)).clusters is None


def test_from_python():
    X = GENES.assign(donor_id=[f"D{d}" for d in DONOR])
    data = make_dataset(X, ILL)
    assert follows_donors(data.clusters)
    assert [column.name for column in data.schema.columns] == ["a", "b"]
    assert follows_donors(make_dataset(X, ILL, split_by="donor_id").clusters)
    assert follows_donors(make_dataset(X, ILL, drop="donor_id").clusters)
    assert make_dataset(X, ILL, keep="donor_id").clusters is None
    assert follows_donors(MKLClassifier().pose(X, ILL).data.clusters)
