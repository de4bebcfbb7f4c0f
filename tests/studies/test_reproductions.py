"""Each reproduction, from its studies to its page, at a tiny size."""

import numpy as np
import pandas as pd
import pytest
from support import rows, stored

import mklbench as mb
from mklbench.studies.experiment import publish
from mklbench.studies.runner import Runner
from mklbench_datasets.sobolev import Sobolev
from mklbench_papers import Atlas, Kloft, Lv, Suzuki, ZhaoLiu, checks, fairness
from mklbench_papers.atlas.claims import AVERAGE, Scores
from mklbench_papers.bench import constants_of
from mklbench_papers.claims import Estimate, jackknife, slope_claim
from mklbench_papers.lv.studies import AsPublished
from mklbench_papers.slopes import rate_claim
from mklbench_papers.zhao_liu import judge_baseline


class Tiny(mb.Lab):
    def study(self, name, **settings):
        small = {"repeats": 1, "test_rows": 200, "validation_rows": 50, "n_lams": 2}
        small["constant"] = settings.get("constant", 0.5)
        if len(settings.get("sizes") or ()) > 1:
            small["sizes"] = (30, 60)
        self.studies[name] = stored(self.folder / name, **settings | small)
        return self.studies[name]


@pytest.mark.parametrize("cls", [Atlas, Kloft, Lv, Suzuki, ZhaoLiu])
def test_a_page_is_written(tmp_path, monkeypatch, cls):
    monkeypatch.setattr(mb.Picture, "render", lambda *_: b"")
    lab = Tiny(Runner(), tmp_path, True, None)
    finding = cls().run(lab)
    assert lab.sound
    page = publish(cls(), finding, lab, tmp_path).read_text()
    assert all(paragraph in page for paragraph in finding.verdict)
    assert [type(item) for item in finding.opening] == [mb.Table, mb.Picture]
    assert page.index("|---") < page.index("![") < page.index("## Verdict")


def test_the_published_baseline_is_judged_by_the_numbers():
    def verdict(published):
        return judge_baseline(published, constant=0.44, theirs=0.25, ours=0.26)

    assert "had learnt almost nothing" in verdict(0.43)
    assert "is above both" in verdict(0.35)
    assert "had learnt" not in verdict(0.35) + verdict(0.27)
    assert "not clearly above" in verdict(0.27)


def test_a_claim_of_the_atlas_must_hold_in_every_run():
    merits = {
        "seed 0": {"best": 3, "lucky": 2, "fragile": 1, "worst": 0},
        "seed 1": {"best": 3, "lucky": 0, "fragile": 1, "worst": 0},
        "n x 3": {"best": 2, "lucky": 1, "fragile": -1, "worst": 0},
    }
    rng = np.random.default_rng(0)
    draws = pd.DataFrame(
        [
            (regime, run, repeat, method, scale * merit + rng.normal(0, 0.01))
            for regime, scale in (("clear", 1), ("level", 0))
            for run, each in merits.items()
            for repeat in range(6)
            for method, merit in each.items()
        ],
        columns=["regime", "run", "repeat", "penalty", "merit"],
    )
    scores = Scores.of(draws, "merit")
    for regime, lead in (("clear", 1), (AVERAGE, 0.5)):
        rivals = ["lucky", "fragile", "worst"]
        assert scores.claims(regime) == [(["best"], rivals, pytest.approx(lead, abs=0.02))]
    assert scores.claims("level") == []
    assert scores.worst_gaps("clear").tolist() == pytest.approx([0, 3, 3, 3], abs=0.02)
    failed = draws.eval("regime == 'level' and penalty == 'best' and repeat == 0")
    assert Scores.of(draws[~failed], "merit").runs(AVERAGE)["seed 0"]["best"].count() == 5


def test_a_changed_design_differs_in_one_constant_and_stays_dense():
    found = checks.changed(Sobolev(M=6, sparsity=6, noise=0.3), ["M", "sparsity", "noise"])
    assert {run: (d.M, d.sparsity, d.noise) for run, d in found.items()} == {
        "M / 3": (2, 2, 0.3),
        "M x 3": (18, 18, 0.3),
        "noise / 3": (6, 6, 0.1),
        "noise x 3": (6, 6, 0.9),
    }


@pytest.mark.parametrize(
    ("intervals", "expected"),
    [
        ([(-0.9, -0.8), (-0.5, -0.41)], "holding"),
        ([(-0.39, -0.3), (-0.2, -0.1)], "not holding"),
        ([(-0.9, -0.8), (-0.2, -0.1)], "untestable: the seeds disagree"),
        ([(-0.5, -0.3), (np.nan, np.nan)], "untestable: an interval crosses the line"),
    ],
)
def test_a_verdict_needs_both_seeds(intervals, expected):
    estimates = [Estimate(np.mean(ends), *ends) for ends in intervals]
    assert slope_claim("", "", -0.5, estimates).verdict == expected
    assert slope_claim("", "", -0.5, estimates, "why").verdict == "untestable: why"


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ((1, 0.1, 0.01), "holding"),
        ((1, 0.3, 0.1), "not holding"),
        ((1, 0.9, 0.09), "untestable: slower overall, but not shown so over the last decade"),
    ],
)
def test_a_rate_fails_only_if_its_last_decade_does(errors, expected):
    rng = np.random.default_rng(0)
    points = pd.DataFrame(
        [
            (seed, repeat, n, error * rng.lognormal(0, 0.02))
            for seed, repeat in np.ndindex(2, 5)
            for n, error in zip((10, 100, 1000), errors)
        ],
        columns=["seed", "repeat", "n_train", "excess_risk"],
    )
    unknown = dict.fromkeys(["tau", "incoherence", "coherence", "constant", "bound"], np.nan)
    points = points.assign(dataset="", penalty="", lam_rule="", outside="", exponent=-1, **unknown)
    assert rate_claim("", "", points, "").verdict == expected


def test_the_interval_of_a_ratio_covers_the_truth():
    rng = np.random.default_rng(0)
    draws = (rng.gamma(8, size=(10, 1)) * rng.gamma(20, size=(10, 2)) * [1, 2] for _ in range(150))
    found = [jackknife(lambda means: means[0] / means[1], pd.DataFrame(each)) for each in draws]
    assert 0.9 <= np.mean([low <= 0.5 <= high for _, low, high in found]) < 0.99


def test_a_kernel_with_too_few_terms_tests_no_rate():
    curve = pd.DataFrame({"n_train": [100, 10_000], "excess_risk": 1, "test_noise": 0.01})
    curve["outside"] = ""
    # With three terms the kernel is of finite rank, and its rate is 1/n in place of n^(-2/3).
    shift = fairness.truncation_shift(Sobolev(), curve.assign(rank=3))
    assert shift == pytest.approx(1 / 3, abs=0.04)
    assert "too few terms" in fairness.obstacle(curve.assign(rank=3), design=Sobolev())
    assert not fairness.obstacle(curve.assign(rank=100), design=Sobolev())
    assert "test rows" in fairness.obstacle(curve.assign(test_noise=0.5))


def test_a_sweep_holds_the_calibrated_constants():
    points = pd.DataFrame({"constant": [0.1, 0.4], "other_constants": "gamma=8:c=0.1"})
    assert constants_of(points) == {"lam": 0.2, "gamma": 8, "c": 0.1}


@pytest.mark.parametrize("constant", [1, 3])
def test_the_published_lam_follows_the_constant(constant):
    found = rows(
        kind="rates",
        datasets="splines:M=10:q=2",
        penalties=[AsPublished(radius=1)],
        sizes=[30],
        lam_rule="schedule",
        constant=constant,
        normalize=False,
        fit_intercept=False,
        test_rows=10,
    )
    assert found["lam"].item() == pytest.approx(constant * 30**-0.4)


def test_leaving_out_the_details_changes_no_score():
    settings = {"datasets": "additive-regression:n=30:M=4", "penalties": "l1", "test_rows": 100}
    whole, brief = rows(**settings), rows(**settings, details=False)
    assert brief[["rmse", "support_f1"]].equals(whole[["rmse", "support_f1"]])
    assert "support_f1_best" in whole and "support_f1_best" not in brief
