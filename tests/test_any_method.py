"""Every kind of method takes the same road through the estimators, `fit` and saved models."""

import doctest
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import sparse
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import KernelCenterer, StandardScaler
from sklearn.svm import SVC
from skops import io
from support import outcomes

import mklbench as mb
from mklbench.extension.registry import registry
from mklbench.tracking.client import mlflow
from mklbench.tracking.saving import save_model

RNG = np.random.default_rng(0)
N = 70
X = pd.DataFrame(RNG.normal(size=(N, 3)), columns=list("abc"))
Y = X["a"] + 0.3 * RNG.normal(size=N)
LABELS = np.where(Y > 0, "up", "down")
COUNTS = RNG.poisson(np.exp(1 + 0.7 * X["a"])).astype(float)

PLUGIN = """
import cvxpy as cp
import numpy as np
from scipy.special import xlogy
from sklearn.neighbors import KNeighborsRegressor

import mklbench as mb


class Counts(mb.Loss):
    name = "counts"
    task = "regression"

    def mean(self, f):
        return np.exp(f)

    def value(self, y, f):
        return np.exp(f) - y * f

    def formula(self, y, f):
        return cp.exp(f) - cp.multiply(y, f)

    def domain(self, y):
        return np.full(len(y), -np.inf), y

    def dual(self, y, alpha):
        return y - alpha - xlogy(y - alpha, y - alpha)

    def dual_derivatives(self, y, alpha):
        return np.log(y - alpha), 1 / (y - alpha)

    def derivatives(self, y, f):
        return y - np.exp(f), np.exp(f)


class OnlyCode(mb.Method):
    name = "only-code"

    def fit(self, lesson):
        print("fitting")
        return mb.Fitted(lambda samples: samples.table[:, :1])


class Neighbours(mb.ScikitLearn):
    name = "neighbours"

    def estimator(self, lesson):
        return KNeighborsRegressor()


@mb.hookimpl
def mklbench_losses():
    return [Counts]


@mb.hookimpl
def mklbench_methods():
    return [OnlyCode, Neighbours]
"""


@pytest.fixture
def plugin(folder):
    Path("own.py").write_text(PLUGIN)
    registry().load_files(["own.py"])


class SumRidge(mb.Method):
    """Kernel ridge regression by Gram matrices, whose fit is only a function."""

    name = "sum-ridge"
    alpha: float = 1.0

    def dual(self, lesson):
        gram, y = lesson.kernels().grams().sum(axis=2), lesson.data.target
        return np.linalg.solve(gram + self.alpha * np.eye(len(y)), y)

    def fit(self, lesson):
        dual = self.dual(lesson)[:, None]
        return mb.Fitted(lambda samples: lesson.kernels().grams(samples).sum(axis=2) @ dual)


class StoredRidge(SumRidge):
    """The same by factors, whose fit has a model."""

    storable = True

    def fit(self, lesson):
        kernels, dual = lesson.kernels(), self.dual(lesson)
        return kernels.fitted([factor.T @ dual for factor in kernels.factors()])


@pytest.mark.parametrize(
    "name",
    [
        *("MKLClassifier", "MKLRegressor", "MKLSelector", "KernelMatrices"),
        *("EffectDisplay", "PathDisplay", "SelectionDisplay"),
    ],
)
def test_the_examples_in_a_docstring_run(name):
    example = doctest.DocTestParser().get_doctest(getattr(mb, name).__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    pyplot.close("all")
    assert attempted and not failed


@pytest.mark.parametrize("cls", [mb.MKLClassifier, mb.MKLRegressor])
def test_help_names_every_parameter_and_attribute(cls):
    fitted = cls(lam=0.05).fit(X, Y > 0)
    for name in (name for name in vars(fitted) if not name.startswith("_")):
        assert f" {name} :" in cls.__doc__ or f" {name}," in cls.__doc__


@pytest.mark.parametrize(
    ("method", "has_probabilities"),
    [("forest", True), ("l1@hinge", False), (LogisticRegression(), True), (SVC(), False)],
)
def test_a_classifier_takes_any_method_with_views(method, has_probabilities):
    views = {"real": X[["a"]], "noise": X[["b", "c"]]}
    model = clone(mb.MKLClassifier(method, kernels="linear", n_lams=3))
    assert hasattr(model, "predict_proba") == has_probabilities
    model = pickle.loads(pickle.dumps(model.fit(views, LABELS)))
    assert model.score(views, LABELS) > 0.85
    assert hasattr(model, "predict_proba") == has_probabilities
    assert (model.norms_ is None) == (model.lam_ is None) == (method != "l1@hinge")


@pytest.mark.parametrize("classes", [2, 3])
def test_an_estimator_keeps_its_own_classes_and_probabilities(classes):
    y, inner = np.asarray(pd.qcut(Y, classes, labels=False)), LogisticRegression()
    if classes == 2:
        inner = FixedThresholdClassifier(inner, threshold=0.9)
    ours, theirs = mb.MKLClassifier(inner).fit(X, y), clone(inner).fit(X, y)
    assert np.array_equal(ours.predict(X), theirs.predict(X))
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X))


def test_an_own_loss_is_the_loss_parameter_and_must_suit_the_task():
    own, given = (
        mb.MKLClassifier("l1@hinge", lam=0.05),
        mb.MKLClassifier("l1", lam=0.05, loss="hinge"),
    )
    assert own.fit(X, LABELS).objective_ == given.fit(X, LABELS).objective_
    with pytest.raises(mb.InputError, match="hinge loss is for classification"):
        mb.MKLRegressor("l1@hinge").fit(X, Y)


def test_the_covariates_alone_are_least_squares_and_can_neither_select_nor_be_pictured():
    model = mb.MKLRegressor("covariates", covariates=["a"]).fit(X, Y)
    assert model.predict(X) == pytest.approx(np.polyval(np.polyfit(X["a"], Y, 1), X["a"]))
    for call in (
        lambda: mb.MKLSelector(model).fit(X, Y),
        lambda: mb.PathDisplay.from_estimator(model, X, Y),
        lambda: model.contributions(X),
    ):
        with pytest.raises(mb.UnsupportedError):
            call()


def test_a_method_gets_the_users_folds_without_a_stray_target():
    class Search(mb.ScikitLearn):
        name = "search"

        def estimator(self, lesson):
            return GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 5]}, cv=lesson.cv())

    with pytest.warns(mb.WildValueWarning, match="left out"):
        model = mb.MKLRegressor(Search, folds=KFold(2)).fit(X, Y.mask(X.index == 0, -999))
    assert [held_out.tolist() for _, held_out in model.model_.estimator.cv] == [
        list(range(34)),
        list(range(34, 69)),
    ]
    assert model.score(X, Y) > 0.5


@pytest.mark.parametrize("stored_as", [sparse.csr_array, np.asarray])
def test_new_rows_need_not_be_stored_as_the_training_rows_were(stored_as):
    model = mb.MKLRegressor(Ridge(), penalty_params={"alpha": 9, "tol": 1e-12})
    model.fit(stored_as(X.to_numpy()), Y)
    for new in X.to_numpy(), sparse.csr_array(X.to_numpy()):
        assert model.predict(new) == pytest.approx(Ridge(9).fit(X, Y).predict(X))


@pytest.mark.parametrize("method", [SumRidge, StoredRidge])
def test_kernel_ridge_on_a_lessons_kernels_is_scikit_learns(method):
    scaled = StandardScaler().fit(X[:50]).transform(X)
    total = np.zeros((N, 50))
    for j in range(3):
        gram = rbf_kernel(scaled[:, [j]], scaled[:50, [j]], gamma=0.5)
        centred = KernelCenterer().fit(gram[:50]).transform(gram)
        total += centred / centred[:50].diagonal().mean()
    wanted = KernelRidge(2, kernel="precomputed").fit(total[:50], Y[:50]).predict(total[50:])

    model = mb.MKLRegressor(method(alpha=2), kernels="gaussian:width=1", rank_tol=1e-12)
    model = pickle.loads(pickle.dumps(model.fit(X[:50], Y[:50])))
    assert model.predict(X[50:]) == pytest.approx(wanted, abs=1e-5)
    if method is StoredRidge:
        assert model.kernel_names_.tolist() == list("abc")
        parts = model.contributions(X[:50])
        assert model.norms_ == pytest.approx(np.sqrt(np.mean(parts**2, axis=0)))


def test_a_study_measures_whatever_a_method_supplies():
    data = mb.make_dataset({"real": X[["a"]], "noise": X[["b", "c"]]}, Y)
    ((record, _),) = outcomes(penalties=[StoredRidge], datasets=[data], kernels="linear")
    assert record.measured.solved.n_selected == 2
    views = record.details.reliance.views
    assert views["real"].norm > 5 * views["noise"].norm
    assert views["real"].score_lost is None


@pytest.mark.parametrize(
    ("method", "classes"),
    [("covariates", 2), ("forest", 3), ("boosting", 0), ("gam", 2), ("linear-l2", 0)],
)
def test_a_baseline_is_saved_without_pickle_and_predicts_as_the_estimator(cli, method, classes):
    table = X.assign(b=X["b"].mask(X.index % 9 == 0), kind=np.where(X["c"] > 0, "u", "v"))
    y = np.asarray(pd.qcut(Y, classes, labels=list("lmn"[:classes]))) if classes else Y
    estimator = mb.MKLClassifier if classes else mb.MKLRegressor
    fitted = estimator(method, covariates=["a"], folds=2).fit(table, y)
    save_model(fitted.model_, Path("m"), {})
    assert {path.suffix for path in Path("m/data/mklbench").iterdir()} <= {
        ".json",
        ".npz",
        ".skops",
    }

    table.to_csv("new.csv", index=False)
    cli("predict m --data new.csv --out p.csv")
    for found in pd.read_csv("p.csv"), mlflow().pyfunc.load_model("m").predict(table):
        assert found["prediction"].tolist() == pytest.approx(fitted.predict(table).tolist())
        if classes:
            chances = found.filter(like="probability").to_numpy()
            assert chances == pytest.approx(fitted.predict_proba(table))


def test_fit_scores_and_saves_a_baseline_and_opens_only_trusted_types(cli):
    X.assign(y=LABELS).to_csv("t.csv", index=False)
    output = cli("fit --data t.csv --target y --penalty linear-l2 --loss hinge --out m")
    assert "linear-l2:model__C=" in output
    assert "It improves on a constant: the error rate changes by" in output
    assert "probability up" in cli("predict m --data t.csv")

    io.dump(SumRidge.dual, "m/data/mklbench/estimator.skops")
    assert "damaged (estimator.skops: Untrusted" in cli("predict m --data t.csv", status=1)


def test_a_model_that_cannot_be_stored_is_refused_before_the_fit(cli, plugin):
    X.assign(y=Y).to_csv("t.csv", index=False)
    fit = "fit --data t.csv --target y --plugin own.py --penalty"
    output = cli(f"{fit} only-code --out m", status=1)
    assert "a model of only-code cannot be saved" in output
    assert "fitting" not in output
    assert "KDTree" in cli(f"{fit} neighbours --out m", status=1)
    assert not Path("m").exists()
    assert "It improves on a constant" in cli(f"{fit} only-code")


def test_predictions_and_tuning_by_a_metric_are_of_the_mean(plugin):
    settings = {"loss": "counts", "kernels": "linear", "normalize": False}
    scaled = StandardScaler().fit_transform(X)
    given = mb.MKLRegressor("lp:p=2", lam=0.05, **settings).fit(scaled, COUNTS)
    wanted = PoissonRegressor(alpha=0.1, tol=1e-10).fit(scaled, COUNTS).predict(scaled)
    assert given.predict(scaled) == pytest.approx(wanted, rel=5e-3)

    train, held_out = np.arange(50), np.arange(50, N)
    tuned = mb.MKLRegressor("l1", metric="mse", folds=[(train, held_out)], **settings)
    tuning = tuned.fit(X, COUNTS).tuning_
    lam_in_fold = tuned.lam_ / np.sqrt(50 / N)
    in_fold = mb.MKLRegressor("l1", lam=lam_in_fold, **settings).fit(X[:50], COUNTS[:50])
    error = np.mean((in_fold.predict(X[50:]) - COUNTS[50:]) ** 2)
    assert tuning.costs[tuning.best].item() == pytest.approx(error, rel=2e-2)


def test_a_studys_scores_are_of_the_mean(plugin):
    data = mb.make_dataset(X, COUNTS, task="regression")
    methods = ["l1", "covariates", Ridge()]
    found = outcomes(penalties=methods, datasets=[data], loss="counts", kernels="linear")
    for record, predicted in found:
        errors = predicted.scores[:, 0] - COUNTS[predicted.rows]
        assert record.scores["mse"] == pytest.approx(np.mean(errors**2))
        if record.penalty == "Ridge":
            assert record.measured.tested.test_loss is None
        else:
            assert predicted.scores == pytest.approx(np.exp(predicted.outputs))


def test_a_selections_scores_are_of_the_mean(plugin):
    estimator = mb.MKLRegressor("l1", loss="counts", kernels="linear", n_lams=3)
    best = mb.MKLSelector(estimator, measure=True).fit(X, COUNTS).choice_.ranked[0]
    assert best.name == "a"
    assert best.alone.value > 0.4


def test_a_saved_model_needs_its_loss_and_predicts_the_mean(cli, plugin):
    X.assign(y=COUNTS).to_csv("t.csv", index=False)
    fit = "fit --data t.csv --target y --task regression --kernels linear --penalty l1 --lam 0.05"
    assert "RMSE" in cli(f"{fit} --plugin own.py --loss counts --out m")
    estimator = mb.MKLRegressor("l1", kernels="linear", lam=0.05, loss="counts")
    wanted = pytest.approx(estimator.fit(X, COUNTS).predict(X), rel=1e-4)
    registry.cache_clear()
    assert "needs the loss 'counts' of own.py" in cli("predict m --data t.csv", status=1)
    assert mlflow().pyfunc.load_model("m").predict(X)["prediction"].to_numpy() == wanted
    cli("predict m --data t.csv --plugin own.py --out p.csv")
    assert pd.read_csv("p.csv")["prediction"].to_numpy() == wanted
