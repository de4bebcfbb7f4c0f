"""Slopes against theory, and rankings of curves."""

import numpy as np
import pandas as pd
import pytest
from support import rows, stored

from mklbench.analysis import curves, rate_findings
from mklbench.harness.measuring.constants import _along, _with_best_lam
from mklbench.harness.measuring.schedules import nominal_regime
from mklbench.harness.planning.study import Study
from mklbench.output.report import curve_figures
from mklbench.studies.kind import plan
from mklbench_datasets.sobolev import SobolevClasses
from mklbench_papers.lv.bernstein import flattest_growth, kappa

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
    panels = curve_figures.learning_curves(results, *results.datasets).figure.axes
    for axes, rate, lacks in zip(panels, found.itertuples(), lacking, strict=True):
        labels = [text.get_text() for text in axes.get_legend().get_texts()]
        claim = [] if lacks else [f"claimed: {rate.theory:.2f}"]
        assert labels == [f"lam by formula: {rate.slope:.2f}", *claim]


def test_a_comparison_draws_curves_only_inside_a_theorem():
    def planned(**settings):
        units = plan(Study(penalties="all", repeats=1, **settings)).units
        return {(unit.dataset, unit.method, unit.size is None) for unit in units}

    assert planned(datasets="rate-classes,rate-regression") == {
        *(("rate-classes", name, False) for name in ("l1", "mixed", "zhao-liu")),
        *(("rate-regression", name, False) for name in ("lp", "raskutti")),
    }
    assert all(on_all_rows for *_, on_all_rows in planned(datasets="dense"))
    assert ("dense", "scad", False) in planned(datasets="dense", sizes=(30, 60))


def test_intervals_on_real_data_allow_for_shared_rows():
    """Least squares has a known expected loss, on tables that are split five times."""
    rng, d, sizes, tables = np.random.default_rng(0), 5, (35, 70, 140), 100
    truth = [1 + d / (size - d - 1) for size in sizes]
    slope = np.polyfit(np.log(sizes), np.log(truth), 1)[0]
    unknown = dict.fromkeys(["tau", "incoherence", "coherence", "constant"], np.nan)
    unknown["split_overlap"] = 60 / 140
    hits = []
    for _ in range(tables):
        x, y, points = rng.normal(size=(200, d)), rng.normal(size=200), []
        for repeat in range(5):
            order = rng.permutation(200)
            for size in sizes:
                train, test = order[:size], order[140:]
                misses = y[test] - x[test] @ np.linalg.lstsq(x[train], y[train])[0]
                points.append((repeat, size, np.mean(misses**2)))
        curve = pd.DataFrame(points, columns=["repeat", "n_train", "test_loss"])
        curve = curve.assign(dataset="", penalty="", lam_rule="cv", **unknown)
        rate = curves.rate_of(curve, "n_train", "test_loss")
        has_level = rate.level_low <= truth[-1] <= rate.level_high
        hits.append((has_level, rate.slope_low <= slope <= rate.slope_high))
    assert np.mean(hits, axis=0).min() >= 0.9


def test_only_splits_of_real_data_overlap(tmp_path):
    settings = {"penalties": "lp:p=2", "kernels": "linear", "lam": 0.1, "sizes": (30, 309)}
    results = stored(tmp_path, datasets="diabetes,sobolev", **settings, **SMALL)
    overlaps = curves.by_rule(results).groupby("dataset")["split_overlap"].mean()
    assert overlaps.to_dict() == pytest.approx({"diabetes": 133 / 309, "sobolev": 0})


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (-0.9, -0.8, "consistent"),
        (-0.48, -0.41, "consistent"),
        (-0.5, -0.3, "undecided"),
        (-0.39, -0.3, "slower"),
    ],
)
def test_a_verdict_needs_the_whole_interval_on_one_side(low, high, expected):
    assert curves.verdict(low, high, theory=-0.5) == expected


def test_calibration_follows_a_valley_in_two_constants():
    def cost(constants):
        lam, gamma = np.log2([constants["lam"], constants["gamma"]])
        return (lam + gamma / 2 + 1.3) ** 2 + 0.01 * (gamma - 6) ** 2

    best = _along(cost, _with_best_lam(cost, {"gamma": 1}, 0), "gamma", [1 / 8, 1, 8, 64, 512])
    assert best.others == {"gamma": 64}
    assert 0.5 * 2**best.step == pytest.approx(2**-4.3)


@pytest.mark.parametrize("penalty", ["mixed", "raskutti", "meier", "elastic-net", "zhao-liu"])
def test_every_free_constant_changes_the_fit(penalty):
    settings = {"datasets": "sobolev:M=2:sparsity=2", "penalties": penalty, "sizes": [60], **SMALL}
    planned = plan(Study(**settings))
    (case,) = planned.payload.cases.values()
    free = planned.study_methods[penalty].method.penalty.theory(nominal_regime(case, 60, 2)).free
    choices = [{}, *({name: max(values)} for name, values in free.items())]
    errors = {
        rows(**settings, lam_rule="schedule", constant={"lam": 0.1} | choice)["excess_risk"].item()
        for choice in choices
    }
    assert len(errors) == len(choices) > 1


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


def test_a_penalty_without_a_schedule_meets_its_rivals_tuned(tmp_path):
    settings = {"datasets": "sobolev:M=3:sparsity=1", "penalties": "slope,mixed", **SMALL}
    settings |= {"sizes": (30, 60), "repeats": 3, "n_lams": 4}
    results = stored(tmp_path, **settings, constant=50)  # a schedule that learns nothing
    tuned = rows(**settings, lam_rule="holdout").groupby(["penalty", "n_train"])
    found = curves.rates(results).query("metric == 'l2_error' and lam_rule == 'holdout'")
    expected = tuned["l2_error"].mean().xs(60, level="n_train")
    assert found.set_index("penalty")["level"].to_dict() == pytest.approx(expected.to_dict())
    assert results.rows["tuned_excess_risk"].notna().all()
    drawn = curve_figures.side_by_side(results, *results.datasets).figure.axes[1].lines
    ends = [line.get_ydata()[-1] for line in drawn]
    assert sorted(ends) == pytest.approx(sorted(expected))
    assert not any("mixed" in sentence for _, sentence in rate_findings.rankings(results))


def test_a_ranking_finds_the_slower_curve():
    rng = np.random.default_rng(0)
    points = pd.DataFrame(
        [
            (label, repeat, n, n**exponent * rng.lognormal(0, 0.1))
            for label, exponent in {"good": -1, "as good": -1, "bad": -0.5}.items()
            for repeat in range(8)
            for n in (100, 400)
        ],
        columns=["penalty", "repeat", "n_train", "excess_risk"],
    )
    assert curves.ruled_out(points) == {"level": ["bad"], "slope": ["bad"]}


def test_the_margin_condition_needs_several_components():
    three, one = (flattest_growth(SobolevClasses(M=s, sparsity=s), 10_000) for s in (3, 1))
    assert kappa(three) == pytest.approx(1, abs=0.1)
    assert one[0] < 0.1 * three[0]
