"""The bound on awkward data. benchmarks/test_selection_errors.py has the whole simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import CELLS, awkward, outcome, prepared

from mklbench import MKLClassifier, MKLRegressor, MKLSelector, make_dataset
from mklbench.selection.score_test import ScoreTest
from mklbench.selection.tails import Tail

# A Latin square: each kind of target meets each kind of feature and of covariate.
SAMPLE = [cell for k, cell in enumerate(CELLS) if (k + k // 4 + k // 20) % 4 == 0]


def test_the_bound_of_the_rule_test_holds_on_a_sample_of_awkward_tables():
    tables = [awkward(*cell, seed) for cell in SAMPLE for seed in range(2)]
    wrong = sum(outcome(*table, rule="test")[0] > 0 for table in tables)
    assert wrong <= stats.binom.isf(0.01, len(tables), 0.05)


def test_the_bound_of_stability_holds_where_proxies_and_levels_are_picked_most():
    cells = [("skewed", "mixed", "curved"), ("heavy-tailed", "normal", "missing")]
    found = np.array([outcome(*awkward(*cell, 0), rule="stability") for cell in cells])
    assert found[:, 0].sum() <= found[:, 2].sum()


def p_alone(data, level=0.01):
    return ScoreTest(prepared(data)[0], level)([0])[0].p


@pytest.mark.parametrize("carriers_ill", [0, 5, 6])
def test_a_rare_flag_in_a_rare_class_gets_about_fishers_p(carriers_ill):
    ill = np.arange(200) < 20
    flag = np.roll(ill, 20 - carriers_ill)
    wanted = stats.fisher_exact(pd.crosstab(flag, ill)).pvalue
    assert wanted / 2 < p_alone(make_dataset(flag[:, None] * 1.0, ill)) < 2 * wanted


def test_a_simulated_p_is_the_true_tail_and_is_continued_on_the_safe_side():
    rng = np.random.default_rng(0)
    for wanted, most in [(0.3, 1.5), (0.01, 1.5), (1e-9, 1e4)]:
        tail = Tail(stats.chi2.isf(wanted, 3), level=0.01)
        while not tail.is_settled:
            tail.add(rng.chisquare(3, 100))
        assert wanted / 1.5 < tail.p < most * wanted


def summed(link, draw):
    def make(rng):
        covariates = draw(rng)
        total = covariates.sum(axis=1)
        return covariates, total, link(total + 0.5 * rng.normal(size=len(total)))

    return make


def seasonal(rng):
    years = rng.uniform(0, 6, (300, 1))
    season = np.sin(2 * np.pi * years[:, 0])
    return years, season, season + 0.5 * rng.normal(size=300)


@pytest.mark.parametrize(
    "make",
    [
        summed(lambda y: np.maximum(y, 1), lambda rng: rng.normal(size=(200, 4))),
        summed(lambda y: y, lambda rng: rng.lognormal(size=(200, 4))),
        seasonal,
    ],
    ids=["floor", "skewed covariates", "seasons"],
)
def test_a_proxy_of_the_covariates_whole_effect_adds_nothing(make):
    p = []
    for rng in map(np.random.default_rng, range(4)):
        covariates, effect, y = make(rng)
        x = np.c_[effect + 0.3 * rng.normal(size=len(y)), covariates]
        p.append(p_alone(make_dataset(x, y, covariates=list(range(1, x.shape[1])))))
    assert stats.combine_pvalues(p).pvalue > 0.005


def test_the_absence_of_a_view_is_not_its_effect():
    p = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        y = np.arange(200) < 20
        assay = pd.DataFrame(rng.normal(size=(60, 5)))  # of every case, and of few controls
        views = {"assay": assay.rename_axis("id"), "all": pd.DataFrame(rng.normal(size=(200, 2)))}
        p.append(p_alone(make_dataset(views, pd.Series(y)), level=0.2))
    assert stats.kstest(p, "uniform", alternative="greater").pvalue > 0.01


def test_noise_in_many_levels_is_picked_no_more_than_noise_in_numbers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 10))).add_prefix("x")
    for k in range(10):
        X[f"c{k}"] = pd.Categorical(rng.integers(0, 20, 120))
    selector = MKLSelector(MKLRegressor()).fit(X, rng.normal(size=120))
    picked = selector.table_.set_index("name")["frequency"]
    assert not selector.selected_
    assert 0.25 < picked.filter(like="c").sum() / picked.sum() < 0.75


def test_blocks_that_lead_by_luck_score_as_chance_does():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 300)), rng.permutation(60) % 2
    X[:, 0] += 3 * y  # the best rule for it is right in 93% of rows
    selector = MKLSelector(MKLClassifier("l1", n_lams=4), rule="test", measure=True).fit(X, y)
    scores = selector.table_.set_index("name")["score_alone"].dropna()
    assert scores.pop("x0") > 0.85 and len(scores) == 9 and scores.mean() < 0.55


def test_the_interval_of_r2_has_the_width_that_the_delta_method_gives():
    x = np.random.default_rng(0).normal(size=(400, 3))
    selector = MKLSelector(MKLRegressor(kernels="linear"), measure=True)
    found = selector.fit(x[:, :2], x[:, 0] + x[:, 2]).table_.set_index("name")
    half_widths = (found["score_alone_high"] - found["score_alone_low"]) / 2
    # For normal values the variance of R2 is 4 R2 (1 - R2)^2 / n, which the folds double.
    assert half_widths["x0"] == pytest.approx(1.96 * np.sqrt(2 * 0.5 / 400), rel=0.25)
    assert half_widths["x1"] < 0.02
