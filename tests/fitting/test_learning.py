"""What the defaults must learn, and what they must say."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss, roc_auc_score

import mklbench as mb


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_is_learnt_with_honest_probabilities(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(2200, 5))
    y = 1.2 * x[:, 0] + rng.logistic(size=2200) > 2
    model = mb.MKLClassifier().fit(x[:200], y[:200])
    assert roc_auc_score(y[200:], model.decision_function(x[200:])) > 0.73
    best = log_loss(y[200:], expit(1.2 * x[200:, 0] - 2))
    assert log_loss(y[200:], model.predict_proba(x[200:])) < best + 0.04


def test_ten_classes_along_one_feature():
    x = np.random.default_rng(0).normal(size=(1300, 3))
    y = np.digitize(x[:, 0], np.quantile(x[:300, 0], np.arange(1, 10) / 10))
    model = mb.MKLClassifier("l1").fit(x[:210], y[:210])
    assert model.score(x[300:], y[300:]) >= 0.85
    assert model.norms_.shape == (10, 6)
    scores, chances = model.decision_function(x), model.predict_proba(x)
    assert scores.shape == chances.shape == (1300, 10)
    assert np.array_equal(scores.argmax(axis=1), chances.argmax(axis=1))


@pytest.mark.parametrize("groups", [None, {"words": range(800)}])
def test_word_counts_are_not_standardised(groups):
    rng = np.random.default_rng(0)
    y, topics = rng.integers(2, size=500), np.exp(0.4 * rng.normal(size=(2, 800)))
    topics /= np.arange(1, 801) ** 0.9
    x = np.array([rng.multinomial(rng.integers(20, 150), t / t.sum()) for t in topics[y]])
    model = mb.MKLClassifier(groups=groups).fit(x[:150], y[:150])
    assert model.score(x[150:], y[150:]) > 0.92


@pytest.fixture
def wide(monkeypatch):
    """A linear truth on more features than the first rank, which is lowered to keep this small."""
    monkeypatch.setattr("mklbench.kernels.orthogonal.FIRST_RANK", 25)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 70))
    x = (x - x[:300].mean(axis=0)) / x[:300].std(axis=0)
    return x, x @ rng.normal(size=70) / 8 + 0.1 * rng.normal(size=400)


@pytest.mark.filterwarnings("error")
def test_the_rank_grows_where_a_cut_would_change_the_answer(wide):
    x, y = wide
    given, tuned = (
        mb.MKLRegressor("lp:p=2", kernels="linear:on=all", lam=lam).fit(x[:300], y[:300])
        for lam in (1e-5, None)
    )
    ridge = Ridge(300 * 1e-5 * 70).fit(x[:300], y[:300])
    assert given.predict(x[300:]) == pytest.approx(ridge.predict(x[300:]), abs=1e-5)
    assert tuned.score(x[300:], y[300:]) > 0.97


@pytest.mark.parametrize("limit", [{"max_rank": 25}, {"memory_limit": 1.2e-3}])
def test_a_rank_that_cannot_grow_is_said(wide, limit):
    with pytest.warns(mb.RankWarning, match=r"rank limit of 25 leaves out .* of all features"):
        mb.MKLRegressor("lp:p=2", kernels="linear:on=all", lam=1e-5, **limit).fit(*wide)


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_separation_on_a_covariate_is_finite_and_named(loss):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"x": rng.normal(size=80), "stage": ["I"] * 8 + ["II", "III"] * 36})
    y = (x["x"] + rng.normal(size=80) > 0) & (x["stage"] != "I")
    model = mb.MKLClassifier("l1", loss=loss, covariates=["stage"], kernels="additive")
    with pytest.warns(mb.SeparationWarning, match="'stage' = 'I' decides"):
        model.fit(x, y)
    assert model.status_ == "ok"
    assert -7 < model.decision_function(x)[:8].mean() < 0
    with warnings.catch_warnings(action="error"):
        model.fit(x[8:], y[8:])


def test_a_separated_level_gets_half_a_row_of_the_other_class():
    x = pd.DataFrame({"flat": 1.0, "stage": ["I"] * 8 + ["II"] * 12})
    with pytest.warns(UserWarning):
        model = mb.MKLClassifier(lam=9, covariates=["stage"]).fit(x, [0] * 14 + [1] * 6)
    assert model.predict_proba(x)[[0, -1], 1] == pytest.approx([0.5 / 8.5, 0.5])


def test_an_empty_tuned_fit_does_not_blame_lam():
    with pytest.warns(mb.EmptyModelWarning, match="at no lam does any lower the squared loss"):
        mb.MKLRegressor().fit(np.random.default_rng(0).normal(size=(30, 2)), np.full(30, 2.0))
