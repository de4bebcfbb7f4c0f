"""The study commands, from their options to their files and MLflow runs."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import numbers, runs

import mklbench
from mklbench.harness.planning.study import read_study

FEW = "--n-lams 3 --folds 2 --baselines none --sizes none"
SMALL = f"--repeats 2 {FEW}"


@pytest.fixture
def data(folder):
    x = np.random.default_rng(0).normal(size=(40, 2))
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": np.where(x[:, 0] > 0, "up", "down")})
    frame.to_csv("d.csv", index=False)
    return frame


def test_a_comparison_writes_its_files_and_runs_and_any_jobs_give_the_same_numbers(cli, request):
    words = (
        "compare --penalties l1,lp:p=4/3,lp:p=2 --datasets additive:n=60:M=5 --sizes 30,60 "
        "--repeats 2 --n-lams 4"
    )
    output = cli(f"{words} --jobs 2 --out two")
    assert max(map(len, output.splitlines())) <= 80
    found = pd.read_csv("two/results.csv")
    assert found["penalty"].tolist() == ["l1", "lp:p=4/3", "lp:p=2", "uniform", "gaussian"] * 2
    assert {
        "dataset",
        "repeat",
        "status",
        "accuracy",
        "rmse",
        "n_selected",
        "support_f1",
        "gap",
        "seconds",
    } < set(found)
    assert found["rmse"].isna().all()
    rates = pd.read_csv("two/rates.csv").query("metric == 'excess_risk'")
    curves = pd.read_csv("two/curves.csv").groupby(["penalty", "n_train"])["excess_risk"].mean()
    assert rates["slope"].iloc[0] == pytest.approx(np.log2(curves["l1", 60] / curves["l1", 30]))
    assert {"lam_rule", "slope_low", "slope_high", "theory"} < set(rates)

    logged = {run.info.run_name: run for run in runs()}
    one, summary = (
        logged["l1 | additive:n=60:M=5 | 1"].data,
        logged["l1 | additive:n=60:M=5"].data,
    )
    own = found.query("penalty == 'l1'")
    assert one.metrics["test/accuracy"] == own["accuracy"].iloc[1]
    assert summary.metrics["support/f1"] == pytest.approx(own["support_f1"].mean())
    assert {"seed", "data_hash", "lam"} < set(one.params)
    assert one.tags["version.numpy"] == np.__version__
    assert len(logged) == 10 + 5 + 1
    assert Path(logged["report"].info.artifact_uri.removeprefix("file://"), "report.html").exists()

    for fixture in ("here", "undrawn", "unlogged"):
        request.getfixturevalue(fixture)
    cli("compare --config two/study.toml --jobs 1 --out one")
    for name in ("results.csv", "curves.csv"):
        assert numbers(f"one/{name}").equals(numbers(f"two/{name}"))


def test_only_missing_work_is_done(cli, here, undrawn, data):
    words = f"compare --data d.csv --target y --out out {FEW} --kernels linear"
    assert "2 of 2 units are left to run" in cli(f"{words} --penalties l1 --repeats 2 --dry-run")
    assert not Path("out").exists()
    cli(f"{words} --penalties l1 --repeats 2")
    first = pd.read_csv("out/results.csv")
    here.clear()
    cli(f"{words} --penalties mixed,l1 --repeats 3")
    assert sorted((unit.method, unit.repeat) for unit in here) == [
        ("l1", 2),
        *(("mixed", r) for r in range(3)),
    ]
    here.clear()
    cli(f"{words} --penalties l1,mixed --repeats 3")
    assert not here
    assert (
        pd.read_csv("out/results.csv").query("penalty == 'l1'")["seconds"].tolist()[:2]
        == first["seconds"].tolist()
    )
    assert len(runs()) == 6 + 2 + 1

    before = Path("out/results.csv").read_bytes()
    assert "holds a study with seed 0, not 1" in cli(f"{words} --seed 1", status=1)
    data.assign(a=data["a"].mask(data.index == 39, 9.0)).to_csv("d.csv", index=False)
    assert "holds a study with other data in d" in cli(words, status=1)
    assert Path("out/results.csv").read_bytes() == before


def test_a_study_stored_in_format_1_opens_whole(cli):
    stored = Path(__file__).parents[1] / "stored" / "study-1"
    shutil.copytree(stored, "old", ignore=shutil.ignore_patterns("*.csv"))
    said = cli("report old --pdf")
    assert "hinge loss" in said and "cut short" not in said
    Path("old/study.toml").write_text(mklbench.Results(Path("old")).manifest.study.to_toml())
    for name in ("results.csv", "rates.csv"):
        wanted = pd.read_csv(stored / name)
        pd.testing.assert_frame_equal(pd.read_csv(f"old/{name}")[wanted.columns], wanted)
    assert {path.suffix for path in Path("old").glob("*/1-*")} == {
        ".svg",
        ".pdf",
        ".tex",
        ".md",
        ".csv",
    }
    cli("sync old")
    assert read_study(Path("old/study.toml")).loss == ("hinge", "squared")
    assert sum(run.data.tags["level"] == "repeat" for run in runs()) == 8


def test_unconverged_fits_are_visible_and_retried(cli, here):
    words = (
        f"compare --datasets additive:n=40:M=4 --penalties l1 {SMALL} --time-limit 1e-9 --out out"
    )
    assert "unconverged: l1 on additive" in cli(words, status=1)
    assert set(pd.read_csv("out/results.csv")["status"]) == {"unconverged"}
    cli(words, status=1)
    assert len(here) == 4
    assert [run.info.status for run in runs() if run.data.tags["level"] == "repeat"] == [
        "FAILED"
    ] * 2


def test_rates_sweep_a_parameter_and_draw_plain_curves_on_real_data(cli, here, unlogged):
    cli(
        "rates --datasets sobolev:sparsity=1 --vary M=2,4 --sizes 40,80 --penalties lp:p=2 "
        "--repeats 2 --lam-rule schedule --constant 0.5 --out M"
    )
    found = pd.read_csv("M/rates.csv").query("metric == 'excess_risk'")
    assert found["axis"].tolist() == ["n", "n", "M"]
    n, M = np.array([[40], [80]]), np.array([2, 4])
    eq_9 = (M / n) ** (2 / 3) + M * np.log(M) / n + n ** (-7 / 9) * M ** (4 / 9)
    slopes = [-2 / 3, -2 / 3, np.log2(eq_9[1, 1] / eq_9[1, 0])]
    assert found["theory"].tolist() == pytest.approx(slopes)
    found = mklbench.rates("l1", "diabetes", sizes=[30, 300], repeats=2, kernels="linear")
    assert found[["metric", "lam_rule"]].to_numpy().tolist() == [["test_loss", "cv"]]
    assert found["slope"][0] < 0


def test_recovery_shows_that_tuning_keeps_noise_kernels(cli, here, unlogged):
    cli(
        "recovery --datasets additive-regression:M=10 --vary sparsity=2,3 --sizes 40,150 "
        "--penalties l1 --repeats 2 --out out"
    )
    large = pd.read_csv("out/recovery.csv").query("n_train == 150")
    assert large["support_f1_best"].tolist() == [1, 1]
    assert large["support_f1"].mean() < large["support_f1_one_se"].mean()
    assert list(Path("out/figures").glob("recovery*.svg"))


def test_a_fixed_test_set_gets_its_interval_from_its_rows(cli, here, unlogged, data):
    data[:25].to_csv("train.csv", index=False)
    data[25:].assign(y=["up", "down", "up"] * 5).to_csv("test.csv", index=False)
    cli(
        f"compare --data train.csv --test test.csv --target y --penalties l1 {SMALL} --lam 0.1 "
        "--out out"
    )
    mean, width = pd.read_csv("out/tables/1-train-scores.csv", index_col=0).loc[
        "accuracy", ["mean", "half_width"]
    ]
    assert width == pytest.approx(2.1448 * np.sqrt(mean * (1 - mean) / 14), rel=1e-4)


def test_gram_matrices_alone_skip_the_baseline_that_needs_features(cli, here, unlogged, data):
    x = data[["a", "b"]].to_numpy()
    np.save("k.npy", x @ x.T)
    data[["y"]].to_csv("y.csv", index=False)
    words = "compare --data y.csv --target y --gram k=k.npy --penalties zhao-liu --repeats 2"
    assert "skipped: gaussian" in cli(f"{words} --out out")
    assert "skipped: gaussian" in cli("compare --config out/study.toml --out out")
    assert "gaussian cannot run on y: it needs features" in cli(
        f"{words} --baselines gaussian", status=1
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            "compare --penalties lasso",
            "unknown penalty 'lasso'; choices: adaptive, ",
        ),
        ("compare --datasets diabetis", "did you mean 'diabetes'"),
        ("compare --datasets diabetes --loss hinge", "the hinge loss is for classification"),
        ("compare --datasets additive:M=2", "sparsity 4 exceeds M = 2"),
        ("compare --data d.csv --target same", "the target 'same' is 'x' in every row"),
        ("compare --data d.csv --target holes", "every row has no target"),
        ("compare --data d.csv --target y --class-weight upp=2", "did you mean 'up'"),
        ("compare --data nowhere.csv --target y", "nowhere.csv"),
        ("compare --config typo.toml", "typo.toml: unknown key 'repeat' (did you mean 'repeats'?)"),
        ("compare --config files.toml", "did you mean 'target'"),
        ("compare --repeats 0", "repeats: Input should be greater than or equal to 1"),
        ("compare --datasets additive:n=1000000:M=5000", "GB is available"),
        ("recovery --datasets diabetes", "needs a synthetic dataset"),
        ("compare --seed 1 --dry-run --seed=2", "--seed takes one value, but got 1 and 2"),
        ("fit --out m --data d.csv --data e.csv", "--data takes one value"),
        ("compare --penalties lp:p=1:p=2", "sets a parameter twice"),
        ("compare --class-weight up=1,up=2", "the same class twice"),
        ("report", "there is no study"),
        ("ui", "holds no study"),
    ],
)
def test_bad_input_gets_one_line(cli, data, words, message):
    data.assign(same="x", holes=None).to_csv("d.csv", index=False)
    Path("typo.toml").write_text("repeat = 3")
    Path("files.toml").write_text("[files]\ntargt = 'y'")
    lines = cli(words, status=1).splitlines()
    assert len(lines) == 1
    assert message in lines[0]


def test_list_shows_formula_parameters_paper_and_distribution(cli):
    output = cli("list")
    for words in (
        "lp [mklbench]",
        "(sum_m |f_m|_K^p)^(2/p)",
        "p=4/3 (tuned over 1, 4/3, 2)",
        "Suzuki",
        "kloft",
    ):
        assert words in output


def test_help_loads_no_numerical_library():
    script = "import sys, mklbench.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pandas", "mlflow", "pydantic"} & set(loaded)


def test_a_reproduction_writes_published_against_measured(cli, here, unlogged, real_data):
    output = cli("reproduce simplemkl --quick --out page --data-dir", real_data / "uci")
    assert "of 3 accuracies are within 3 points" in output
    assert "| sonar | 80.6 ± 5.1 |" in Path("page/README.md").read_text()
    assert Path("page/accuracy.png").read_bytes().startswith(b"\x89PNG")
