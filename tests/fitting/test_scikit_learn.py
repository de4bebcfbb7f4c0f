"""A scikit-learn estimator in a study scores as it does by itself on the same rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from support import outcomes, rows

import mklbench as mb

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(90, 3)), columns=list("abc"))
SIGNAL = X["a"] + RNG.normal(size=90)
TWO, THREE = (SIGNAL > 0).astype(int), np.digitize(SIGNAL, [-0.6, 0.6])


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (LogisticRegression(), TWO),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.8), TWO),
        (GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [0.1, 1]}), TWO),
        (SVC(decision_function_shape="ovo"), THREE),
        (KNeighborsClassifier(), THREE),
        (Ridge(), SIGNAL),
    ],
)
def test_scores_are_those_of_the_estimator(model, y):
    ((record, predicted),) = outcomes(penalties=[model], datasets=[mb.make_dataset(X, y)])
    test = np.isin(np.arange(90), predicted.rows)
    model.fit(X[~test], y[~test])
    assert record.scores["r2" if y is SIGNAL else "accuracy"] == pytest.approx(
        model.score(X[test], y[test])
    )
    if y is TWO:
        wanted = roc_auc_score(y[test], model.decision_function(X[test]))
        assert record.scores["auc"] == pytest.approx(wanted)
    assert record.measured.solved is None


def test_levels_and_holes_are_coded_unless_the_pipeline_does_it():
    frame = X.assign(b=X["b"].mask(X.index % 7 == 0), kind=np.where(TWO, "yes", "no"))
    own = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), SVC())
    data = mb.make_dataset(frame, TWO, keep="kind")
    found = rows(penalties=[LogisticRegression(), own], datasets=[data])
    assert found["accuracy"].tolist() == [1, 1]


def test_a_search_keeps_copies_together_and_a_forest_is_seeded():
    """On folds that part copies, one neighbour would look perfect."""
    x = np.random.default_rng(1).normal(size=(80, 4))
    y = x[:, 0] + 1.5 * np.random.default_rng(2).normal(size=80) > 0
    data = mb.make_dataset(np.tile(x, (3, 1)), np.tile(y, 3))
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 45]}, scoring="neg_log_loss")
    assert rows(penalties=[search], datasets=[data])["parameters"][0] == "n_neighbors=45"
    forest = RandomForestClassifier(5)
    first, second = (rows(penalties=[forest], datasets=[data])["auc"][0] for _ in range(2))
    assert first == second
    assert forest.random_state is None


def test_class_weights_reach_the_last_step_and_a_limit_is_not_convergence():
    data = mb.make_dataset(X, TWO)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    methods = [pipeline, KNeighborsClassifier(), LogisticRegression(max_iter=1), Ridge()]
    found = rows(penalties=methods, datasets=[data], class_weight={"1": 1e4})
    assert found["status"].tolist() == ["ok", "failed", "unconverged", "failed"]
    assert found["balanced_accuracy"][0] == 0.5
    assert "takes no weights" in found["reason"][1]
    assert found["reason"][3] == "it is a regressor, and the task is classification"


@pytest.mark.parametrize("y", [TWO, THREE])
def test_the_test_loss_is_that_of_the_probabilities_whatever_the_threshold(y):
    model = LogisticRegression()
    if y is TWO:
        model = FixedThresholdClassifier(model, threshold=0.8)
    ((record, predicted),) = outcomes(penalties=[model], datasets=[mb.make_dataset(X, y)])
    test = np.isin(np.arange(90), predicted.rows)
    chances = model.fit(X[~test], y[~test]).predict_proba(X[test])
    wanted = np.mean([log_loss(y[test] == k, chances[:, k]) for k in np.unique(y)])
    assert record.measured.tested.test_loss == pytest.approx(wanted)


def test_an_unseeded_splitter_is_seeded_too():
    grid = {"n_neighbors": range(1, 30, 2)}
    search = GridSearchCV(KNeighborsClassifier(), grid, cv=ShuffleSplit(1, test_size=8))
    runs = [rows(penalties=[search], datasets=[mb.make_dataset(X, TWO)], repeats=3) for _ in "ab"]
    assert runs[0]["parameters"].equals(runs[1]["parameters"])


def test_a_sparse_table_is_filled_like_a_dense_one():
    holes = X.mask(X > 1.5).to_numpy()
    dense, stored = (
        rows(penalties=[Ridge(tol=1e-12)], datasets=[mb.make_dataset(x, SIGNAL)])["rmse"]
        for x in (holes, sparse.csr_array(holes))
    )
    assert stored.item() == pytest.approx(dense.item())
