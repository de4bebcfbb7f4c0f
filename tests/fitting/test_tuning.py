"""The search finds each penalty's best setting, whatever the units or the weights."""

import cvxpy as cp
import numpy as np
import pytest
from pydantic import Field
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold
from support import outcomes

import mklbench as mb
from mklbench.extension.registry import registry
from mklbench.fitting.calibration import HeldOut, calibrate, log_losses
from mklbench.kernels.factors import factorise
from mklbench_datasets.additive import Additive

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 3))
Y = 3 + np.sin(2 * X[:, 0]) + X[:, 1] + 0.2 * rng.normal(size=90)
LABELS = (X[:, 0] + rng.normal(size=90) > 0.7).astype(int)


class Power(mb.Penalty):
    """Not homogeneous, and known only by its formula."""

    name = "power"

    def formula(self, f):
        return f.empirical + cp.square(f.rkhs)


class Weighted(mb.Penalty):
    """All kernels but the first pay `price` times as much."""

    name = "weighted"
    grid = {"price": (0.02, 0.1)}
    price: float = Field(default=1.0, gt=0)

    def slopes(self, count):
        return np.where(np.arange(count), self.price, 0.2)

    def formula(self, f):
        return cp.multiply(self.slopes(len(f)), f.rkhs)

    def regulariser(self, spectra):
        return mb.Terms(spectra, slope=self.slopes(len(spectra)))


@pytest.mark.parametrize(
    ("penalty", "loss"),
    [
        *((name, "squared") for name in ("mixed", "lp:p=4/3", "elastic-net", "meier:gamma=0.1")),
        ("l1", "huber"),
        ("scad:gamma=0.1", "quantile"),
        (Power(), "squared"),
    ],
)
def test_a_tuned_fit_does_not_depend_on_the_targets_units(penalty, loss):
    settings = {"loss": loss, "kernels": "additive", "n_lams": 4, "folds": 2}
    small, large = (mb.MKLRegressor(penalty, **settings).fit(X, c * Y) for c in (1, 1e5))
    assert large.predict(X) / 1e5 == pytest.approx(small.predict(X), abs=5e-3)
    assert small.score(X, Y) > 0.85
    again = mb.MKLRegressor(large.penalty_, lam=large.lam_, **settings).fit(X, 1e5 * Y)
    assert again.predict(X) == pytest.approx(large.predict(X))


def test_lam_and_given_lengths_stay_in_the_targets_units():
    settings = {"loss": "huber:delta=30", "kernels": "additive"}
    tuned = mb.MKLRegressor("mixed:gamma=0.1:radius=50", **settings).fit(X, 100 * Y)
    assert tuned.penalty_.target_scale == 1
    scaled = mb.MKLRegressor("meier:gamma=0.1:radius=50", **settings).fit(X, 100 * Y)
    assert scaled.penalty_.target_scale > 100
    assert [m.rkhs_norms_.max() for m in (tuned, scaled)] == pytest.approx([50, 50], rel=1e-4)


@pytest.mark.filterwarnings("ignore::mklbench.EmptyModelWarning")
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
@pytest.mark.parametrize("penalty", ["l1", "mixed:gamma=0.1"])
def test_the_search_starts_where_the_first_kernel_enters(penalty, loss):
    first = mb.MKLClassifier(penalty, loss=loss).fit(X, LABELS).tuning_.lams[0, 0]
    kept = [
        mb.MKLClassifier(penalty, loss=loss, lam=c * first).fit(X, LABELS).support_.any()
        for c in (1, 1.2)
    ]
    assert kept == [True, False]


def test_the_search_goes_past_the_end_of_the_lams_and_stops_where_the_path_is_worse():
    exact, noisy = (
        mb.MKLRegressor("l1", kernels="linear").fit(x, y).tuning_
        for x, y in [(X, X[:, 0]), (rng.normal(size=(90, 60)), rng.normal(size=90))]
    )
    assert exact.at_edge
    assert exact.lam < 1e-6 * exact.path[0]
    assert not noisy.at_edge
    assert noisy.path[-1] > 0.02 * noisy.path[0]


def test_the_search_goes_past_the_end_of_a_second_grid():
    x = np.random.default_rng(1).normal(size=(60, 40))
    model = mb.MKLRegressor(Weighted(), kernels="linear").fit(
        x, x[:, 0] + 0.5 * rng.normal(size=60)
    )
    assert model.penalty_.price >= 0.5
    assert max(variant.price for variant in model.tuning_.variants) <= 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("penalty", ["mixed", "lp", "zhao-liu"])
def test_a_guided_search_finds_what_each_setting_finds_alone(penalty, seed):
    noisy = Y + 0.5 * np.random.default_rng(seed).normal(size=90)
    tuning = mb.MKLRegressor(penalty, kernels="additive").fit(X, noisy).tuning_
    alone = [mb.MKLRegressor(v, kernels="additive").fit(X, noisy).tuning_ for v in tuning.variants]
    least = [np.nanmin(each.costs.mean(axis=2)) for each in (tuning, *alone)]
    assert least[0] <= 1.01 * min(least[1:])
    assert np.isfinite(tuning.lams).sum() < sum(len(each.path) for each in alone)
    assert tuning.path[0] == alone[tuning.best[0]].path[0]


@pytest.mark.parametrize("draw", [1, 7])
def test_a_non_convex_setting_is_not_led_past_its_cliff(draw):
    """On these draws a = 3.7 does best where it separates the classes, and a = 100 far earlier."""
    design = Additive(n=200)
    rows = design.draw(design.n, np.random.default_rng([1, draw]))

    def least(**given):
        model = mb.MKLClassifier("scad", penalty_params=given, kernels=design.dictionary())
        return np.nanmin(model.fit(rows.samples.table, rows.target).tuning_.costs.mean(axis=2))

    assert least() <= 1.01 * least(a=100) < 0.9 * least(a=3.7)


def test_a_classifiers_cost_does_not_depend_on_the_scale_of_its_scores():
    scores = X[:, :1] - 0.5
    costs = []
    for scale in (1e-3, 1, 1e3):
        rows = HeldOut(scale * scores, LABELS, np.ones(90))
        costs.append(log_losses(calibrate([rows])[0](), rows).mean())
    platt = LogisticRegression(C=1e6, fit_intercept=False).fit(scores, LABELS)
    assert costs == pytest.approx([costs[0]] * 3)
    assert costs[0] == pytest.approx(
        metrics.log_loss(LABELS, platt.predict_proba(scores)), rel=0.01
    )


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("accuracy", lambda y, f, **w: metrics.accuracy_score(y, f > 0, **w)),
        ("balanced_accuracy", lambda y, f, **w: metrics.balanced_accuracy_score(y, f > 0, **w)),
        ("auc", metrics.roc_auc_score),
        ("rmse", metrics.root_mean_squared_error),
        ("r2", metrics.r2_score),
    ],
)
def test_metrics_honour_weights(name, theirs):
    weights, metric = np.exp(X[:, 2]), registry().create("metrics", name)
    wanted = theirs(LABELS, X[:, 0], sample_weight=weights)
    assert metric.weighted(LABELS, X[:, :1], weights) == pytest.approx(wanted)


def test_the_auc_of_three_classes_ranks_the_rows_by_their_probabilities():
    x = np.random.default_rng(0).normal(size=(150, 3))
    data = mb.make_dataset(x[:, :2], np.digitize(x[:, 0] + 0.5 * x[:, 2], [-0.5, 0.5]))
    ((record, tested),) = outcomes(datasets=[data], penalties="l1", n_lams=4)
    wanted = metrics.roc_auc_score(tested.truth, np.exp(tested.scores), multi_class="ovr")
    assert record.scores["auc"] == pytest.approx(wanted)


@pytest.mark.parametrize("classes", [2, 4])
def test_auc_counts_a_tie_as_half(classes):
    rng, auc = np.random.default_rng(classes), registry().create("metrics", "auc")
    for _ in range(20):
        target, weights = rng.permutation(60) % classes, rng.integers(0, 4, 60)
        scores = rng.integers(4, size=(60, classes)) + 1.0 * np.eye(classes)[target]
        each = [
            metrics.roc_auc_score(target == c, scores[:, c], sample_weight=weights)
            for c in range(classes)
        ]
        given, wanted = (scores[:, 1:], each[1]) if classes == 2 else (scores, np.mean(each))
        assert auc(target, given, weights) == pytest.approx(wanted)


@pytest.mark.parametrize("estimator", [mb.MKLClassifier, mb.MKLRegressor])
def test_only_the_winning_width_is_factored_on_all_rows(monkeypatch, estimator):
    factored = []

    def watched(kernels, samples, *rest):
        factored.extend(kernels * (len(samples) == len(X)))
        return factorise(kernels, samples, *rest)

    monkeypatch.setattr("mklbench.fitting.factor_cache.factorise", watched)
    model = estimator("gaussian").fit(X, LABELS)
    assert len(model.tuning_.variants) >= 5
    assert [k.function.width for k in factored] == [pytest.approx(model.penalty_.width * 3**0.5)]


def test_tuning_by_a_plugins_metric_honours_weights():
    class Squares(mb.Metric):
        name, task, greater_is_better = "squares", "regression", False

        def __call__(self, target, scores):
            return np.mean((target - scores[:, 0]) ** 2)

    weights = np.where(X[:, 1] > 0, 5, 1)
    by_metric, by_loss = (
        mb.MKLRegressor("l1", kernels="linear", metric=metric).fit(X, Y, weights).tuning_.costs
        for metric in (Squares(), "loss")
    )
    assert by_metric == pytest.approx(by_loss, nan_ok=True)


@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_groups_keep_a_subjects_rows_in_one_fold():
    subjects, own = np.repeat(np.arange(30), 4), np.random.default_rng(2)
    x = own.normal(size=(30, 10))[subjects] + 0.05 * own.normal(size=(120, 10))
    y = own.integers(2, size=30)[subjects]

    def best_accuracy(groups, folds):
        model = mb.MKLClassifier("l1", metric="accuracy", folds=folds).fit(x, y, groups=groups)
        return -np.nanmin(model.tuning_.costs.mean(axis=2))

    shuffled = KFold(3, shuffle=True, random_state=0)
    assert best_accuracy(None, shuffled) > 0.9
    assert max(best_accuracy(subjects, 3), best_accuracy(subjects, GroupKFold(4))) < 0.75
    with pytest.raises(mb.InputError, match="divides one of the groups"):
        best_accuracy(subjects, shuffled)
