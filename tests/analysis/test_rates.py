"""Slopes against theory, and rankings of curves."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import rows, stored

from mklbench.analysis import curves
from mklbench.output.report import curve_figures
from mklbench_datasets.sobolev import SobolevClasses
from mklbench_papers.bernstein import flattest_growth, kappa

SMALL = {"kind": "rates", "test_rows": 200, "validation_rows": 200}


@pytest.mark.parametrize(
    ("design", "lacking"),
    [
        ("gaussian-classes", ["", "the squared loss"]),
        ("gaussian-classes:loss=logistic", ["the hinge loss", "the squared loss"]),
        ("sobolev", ["the hinge loss", ""]),
        ("splines", ["a best function", "the squared loss"]),
    ],
)
def test_nothing_is_claimed_outside_a_theorem(tmp_path, design, lacking):
    settings = {"penalties": "mixed,lp:p=2", "sizes": (20, 40), "lam_rule": "schedule"}
    results = stored(tmp_path, datasets=f"{design}:M=3:sparsity=2", constant=1, **settings, **SMALL)
    found = curves.rates(results).query("metric == 'excess_risk'")
    assert [words[: len(x) or None] for words, x in zip(found["outside"], lacking)] == lacking
    assert (found["verdict"] == "outside the theorem").tolist() == list(map(bool, lacking))
    legend = curve_figures.learning_curves(results, *results.datasets).figure.legends[0]
    labels = [text.get_text() for text in legend.get_texts()]
    assert labels == ["mixed (schedule)", "lp:p=2 (schedule)"] + ["claimed bound"] * ("" in lacking)


def test_the_constant_is_calibrated_and_the_tuned_curve_is_that_of_holdout(tmp_path):
    settings = {"datasets": "sobolev:M=2:sparsity=1:n=60", "penalties": "lp:p=2", **SMALL}
    settings |= {"sizes": (30, 60), "repeats": 3}
    results = stored(tmp_path, **settings)
    (constant,) = set(results.rows["constant"])
    for factor in (1 / 10, 10):
        other = rows(**settings, lam_rule="schedule", constant=factor * constant)
        assert other["lam"].tolist() == pytest.approx(factor * results.rows["lam"])
        assert other["excess_risk"].mean() > results.rows["excess_risk"].mean()
    tuned = rows(**settings, lam_rule="holdout").groupby("n_train")["excess_risk"].mean()
    found = curves.rates(results).query("metric == 'excess_risk'")
    assert found["lam_rule"].tolist() == ["schedule", "holdout"]
    assert found[["level", "slope"]].iloc[1].tolist() == pytest.approx(
        [tuned[60], np.log2(tuned[60] / tuned[30])]
    )


def test_a_ranking_must_hold_under_both_rules():
    exponents = {"good": (-1, -1), "badly scheduled": (-0.5, -1), "bad": (-0.5, -0.5)}
    rng = np.random.default_rng(0)
    points = pd.DataFrame(
        [
            (label, repeat, n, "schedule", *(n ** np.array(both, float) * rng.lognormal(0, 0.1, 2)))
            for label, both in exponents.items()
            for repeat in range(5)
            for n in (100, 400)
        ],
        columns=["penalty", "repeat", "n_train", "lam_rule", "excess_risk", "tuned_excess_risk"],
    )
    results = SimpleNamespace(methods=dict.fromkeys(exponents, SimpleNamespace(role="penalty")))
    assert curves.behind_under_both(results, points) == {"level": ["bad"], "slope": ["bad"]}
    assert not curves.behind_under_both(results, points.assign(tuned_excess_risk=np.nan))


def test_the_margin_condition_needs_several_components():
    three, one = (flattest_growth(SobolevClasses(M=s, sparsity=s), 10_000) for s in (3, 1))
    assert kappa(three) == pytest.approx(1, abs=0.1)
    assert one[0] < 0.1 * three[0]
