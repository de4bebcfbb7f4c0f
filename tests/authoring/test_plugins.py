"""Strangers' plugins: the tutorial, the scaffold, the checker and isolation."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import rows

import mklbench as mb
from mklbench.authoring.checks import run_checks
from mklbench.authoring.penalty_checks import PenaltyChecks
from mklbench.extension.registry import PluginWarning, registry


def examples_in(path):
    blocks = re.findall(r"```python\n(# (\S+)\n.*?)```", path.read_text(), re.S)
    return {name: code for code, name in blocks}


MANUAL = Path(__file__).parents[2] / "docs" / "plugins.md"
TUTORIAL, EXAMPLES = MANUAL.read_text(), examples_in(MANUAL)
SLOW = EXAMPLES["power.py"].replace("cp.power(f.rkhs", "cp.power(f.rkhs + f.empirical")
BUILT_IN = [
    name
    for name in registry().names("penalties")
    if not registry().entry("penalties", name).cls.baseline
]
TINY = "--datasets additive:n=40:M=4 --sizes none --baselines none --repeats 1 --lam 0.05"
pytestmark = pytest.mark.usefixtures("unlogged")


@pytest.fixture
def examples(folder):
    for name, code in EXAMPLES.items():
        Path(name).write_text(code)


def test_a_scaffolded_plugin_installs_passes_and_joins_all(cli, folder, monkeypatch, request):
    cli("plugin new my-norm")
    assert "exists" in cli("plugin new my-norm", status=1)
    assert "is taken" in cli("plugin new l1", status=1)
    install = "-m pip install -q --no-deps --no-index --no-build-isolation --target site ./my-norm"
    subprocess.run([sys.executable, *install.split()], check=True)
    environment = os.environ | {"PYTHONPATH": str(folder / "site")}
    its_tests = [sys.executable, "-m", "pytest", "-q", "my-norm/tests"]
    assert "1 passed" in subprocess.check_output(its_tests, env=environment, text=True)

    monkeypatch.syspath_prepend(folder / "site")
    registry.cache_clear()
    request.addfinalizer(registry.cache_clear)
    assert "ok      optimum: fits run on the solver native" in cli("plugin check my-norm")
    cli(f"compare --penalties all {TINY} --jobs 1 --out out")
    found = pd.read_csv("out/results.csv", index_col="penalty")
    assert found.loc["my-norm", ["status", "solver"]].tolist() == ["ok", "native"]
    assert len(found) == len(BUILT_IN) + 1


def test_the_tutorials_penalties_pass_and_agree(examples):
    registry().load_files(EXAMPLES)
    for name in ("power", "fast-power", "group-lasso", "chain", "two-stage"):
        mb.check_penalty(name)
    found = rows(
        datasets="additive:n=40:M=4",
        penalties="power:c=1,fast-power:c=1,group-lasso,l1,chain,two-stage",
        n_lams=4,
        folds=2,
    )
    assert found["solver"].tolist() == ["native", "native", "admm", "native", "norms", "native"]
    assert set(found["status"]) == {"ok"}
    # The first two have one formula, and so have the last two where each group is one kernel.
    assert found["objective"][2] == pytest.approx(found["objective"][3], rel=1e-5)
    fixed = rows(datasets="additive:n=40:M=4", penalties="power,fast-power", lam=0.1)
    assert fixed["objective"][0] == pytest.approx(fixed["objective"][1], rel=1e-5)
    assert fixed["n_selected"][0] == fixed["n_selected"][1]


def test_a_coupling_that_is_flat_at_zero_gets_the_support_of_the_optimality_conditions(examples):
    """There a kernel enters when the residual's projection on it exceeds lam, however slightly."""
    registry().load_files(EXAMPLES)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 40))
    y = x[:, 0] + rng.normal(size=80)
    model = mb.MKLRegressor("fast-power:c=1", lam=0.2, kernels="linear").fit(x, y)
    pulls = 2 * np.abs((y - model.predict(x)) @ ((x - x.mean(axis=0)) / x.std(axis=0))) / 80
    assert model.support_.tolist() == (pulls > 0.2).tolist()
    assert 5 < model.support_.sum() < 35


def test_the_tutorials_other_hooks_run_in_a_worker(cli, examples):
    (command,) = re.findall(r"^mklbench (compare --plugin extras.*)", TUTORIAL, re.M)
    cli(f"{command} --jobs 1 --out out")
    found = pd.read_csv("out/results.csv", index_col="penalty")
    ours, theirs = found.loc["l1 [native]"], found.loc["l1 [scs]"]
    assert theirs["objective"].tolist() == pytest.approx(ours["objective"].tolist(), rel=1e-5)
    assert ours["mae"].notna().all()


def test_the_tutorials_method_is_a_baseline_for_either_task(examples):
    found = rows(
        plugins=["neighbours.py"],
        datasets="wine,diabetes",
        penalties="none",
        baselines="neighbours",
    )
    assert found[["role", "status"]].to_numpy().tolist() == [["baseline", "ok"]] * 2
    assert found["parameters"].str.startswith("n_neighbors=").all()


def test_a_formula_runs_in_rates_and_the_output_names_the_slow_path(cli, here, examples, request):
    Path("power.py").write_text(SLOW)
    words = (
        "rates --plugin power.py --penalties power:c=1 --datasets additive-regression:M=4 "
        "--sizes 20,40 --repeats 1 --n-lams 3 --out out"
    )
    assert "power:c=1 took the slow path through cvxpy" in cli(words)
    request.getfixturevalue("undrawn")
    cli(words)
    assert len(here) == 2
    Path("power.py").write_text(SLOW.replace("1.5)", "1.6)"))
    cli(words)
    assert len(here) == 4


def test_a_penalty_object_goes_straight_to_compare_and_the_estimators(folder):
    class Doubled(mb.Penalty):
        name = "doubled"

        def formula(self, f):
            return 2 * f.rkhs

        def regulariser(self, spectra):
            return mb.Terms(spectra, slope=2)

    x = np.random.default_rng(0).normal(size=(40, 3))
    found = mb.compare([Doubled(), "l1"], X=x, y=x[:, 0] > 0, baselines="none", repeats=1, jobs=1)
    assert found["lam"][1] == pytest.approx(2 * found["lam"][0])
    ours, theirs = (
        mb.MKLRegressor(p, lam=lam).fit(x, x[:, 0]) for p, lam in ((Doubled(), 0.1), ("l1", 0.2))
    )
    assert ours.objective_ == pytest.approx(theirs.objective_)


@pytest.mark.parametrize("name", registry().names("penalties"))
def test_every_built_in_passes(name):
    outcomes = {
        outcome.check: outcome.status
        for outcome in run_checks(registry().create("penalties", name))
    }
    assert "FAILED" not in outcomes.values()
    assert outcomes["convexity"] == outcomes["optimum"] == "ok"


@pytest.mark.parametrize(
    ("file", "right", "wrong", "check", "words"),
    [
        (
            "sparse_groups.py",
            "1 - step / max(size, step)",
            "1 - 0.9 * step / max(size, step)",
            "prox",
            "`prox`",
        ),
        ("sparse_groups.py", ".max() <= 1 else", ".max() <= 1.1 else", "conjugate", "`conjugate`"),
        ("sparse_groups.py", ".max() <= 1 else", ".max() <= 0.9 else", "conjugate", "`conjugate`"),
        (
            "sparse_groups.py",
            "return self.sizes(v).sum()",
            "return np.sqrt(self.sizes(v)).sum()",
            "convexity",
            "`value` is not convex",
        ),
        (
            "sparse_groups.py",
            "sizes(null.u).max()",
            "sizes(null.u).max() * 1.1",
            "lam_max",
            "`lam_max`",
        ),
        (
            "sparse_groups.py",
            "sizes(null.u).max()",
            "sizes(null.u).max() * 0.9",
            "lam_max",
            "`lam_max`",
        ),
        ("power.py", "f.rkhs, 1.5", "f.rkhs, 0.5", "convexity", "`formula` is not convex"),
        ("fast_power.py", "4 / 27", "5 / 27", "conjugate", "`conjugate`"),
        ("fast_power.py", "0.75 /", "0.5 /", "derivatives", "`hessian`"),
        ("fast_power.py", "np.sqrt(spectra.mu)", "spectra.mu", "value", "`value`"),
    ],
)
def test_the_checker_catches_planted_faults(cli, monkeypatch, file, right, wrong, check, words):
    assert right in EXAMPLES[file]
    Path(file).write_text(EXAMPLES[file].replace(right, wrong))
    monkeypatch.setattr(PenaltyChecks, "names", [check])
    name = re.search(r'name = "(.*)"', EXAMPLES[file])[1]
    output = cli(f"plugin check {name} --plugin {file}", status=1)
    assert output.startswith(f"FAILED  {check}")
    assert words in output


@pytest.mark.parametrize(
    "formula", ["cp.log1p(f.rkhs)", "cp.log1p(f.rkhs) + cp.abs(f.variable('z', len(f)))"]
)
def test_a_concave_formula_fails_once_and_is_told_of_non_convex(cli, formula):
    source = re.sub(r"return f\.empirical.*", f"return {formula}", EXAMPLES["power.py"])
    Path("concave.py").write_text(source)
    output = cli("plugin check power --plugin concave.py", status=1)
    [failure] = [line for line in output.splitlines() if line.startswith("FAILED")]
    assert failure.startswith("FAILED  convexity")
    assert "subclass `NonConvex`" in failure
    assert "skipped optimum: convexity must pass first" in output


MCP = """
import numpy as np
from mklbench import NonConvex, UnsupportedError, hookimpl

class Textbook(NonConvex):
    name = "textbook"

    def formula(self, f):
        return f.rkhs

    def value(self, lam, spectra, v):
        t = np.minimum(spectra.norms(v), 3 * lam)
        return np.sum(lam * t - t**2 / 6)

    def tangent(self, lam, spectra, v):
        return np.maximum(lam - spectra.norms(v) / 3, 0)

@hookimpl
def mklbench_penalties():
    return [Textbook]
"""


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("lam - spectra", "lam + spectra", "lies below `value`"),
        ("/ 3, 0)", "/ 3, -9)", "not at least 0"),
        ("return f.rkhs", "return f.empirical", "lies below `value`"),
        ("return f.rkhs", "return sum(f.rkhs)", "one term for each kernel"),
        ("return np.maximum(", "raise UnsupportedError(", "FAILED  tangent: UnsupportedError"),
    ],
)
@pytest.mark.parametrize("regulariser", ["", "\n    def regulariser(self, spectra): return None\n"])
def test_the_checker_catches_a_wrong_tangent(cli, monkeypatch, right, wrong, words, regulariser):
    source = MCP.replace(right, wrong).replace('"textbook"\n', '"textbook"\n' + regulariser)
    Path("wrong.py").write_text(source)
    monkeypatch.setattr(PenaltyChecks, "names", ["tangent"])
    assert words in cli("plugin check textbook --plugin wrong.py", status=1)


def test_the_examples_of_the_first_release_still_run(folder):
    released = examples_in(Path(__file__).parents[1] / "stored" / "plugins-1.md")
    for name, code in released.items():
        Path(name).write_text(code)
    registry().load_files(released)
    for name in ("power:c=1", "fast-power:c=1", "group-lasso"):
        mb.check_penalty(name)
    tuned = rows(datasets="additive:n=40:M=4", penalties="power,fast-power,group-lasso", n_lams=3)
    assert set(tuned["status"]) == {"ok"}
    others = {"kernels": "cauchy", "loss": "absolute", "metric": "mae", "solvers": "native,scs"}
    found = rows(datasets="ramp:n=50:M=5", penalties="l1", lam=0.1, **others)
    assert found["objective"][0] == pytest.approx(found["objective"][1], rel=1e-5)


def distribution(folder, name, source):
    """An installed distribution with one entry point, called `l1` like a built-in's."""
    info = folder / f"{name}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[mklbench]\nl1 = {name}_module\n")
    (folder / f"{name}_module.py").write_text(source)


@pytest.fixture
def site(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    registry.cache_clear()
    yield folder
    registry.cache_clear()


def test_broken_plugins_are_named_and_the_others_run(cli, here, site):
    power = EXAMPLES["fast_power.py"]
    distribution(site, "crashes", "import nothing_of_this_name")
    distribution(site, "misspelt", power.replace("def mklbench_penalties", "def mklbench_penaltys"))
    distribution(
        site,
        "raises",
        power.replace("fast-power", "raiser").replace("weights = np", "weights = 1 / 0 * np"),
    )
    distribution(
        site, "nans", power.replace("fast-power", "nan").replace("np.sum(t**1.5)", "np.nan")
    )
    with pytest.warns(PluginWarning) as caught:
        cli(f"compare --penalties all {TINY} --out out", status=1)
    crashed, misspelt = sorted(str(warning.message) for warning in caught)
    assert "of crashes was not loaded: ModuleNotFoundError" in crashed
    assert re.search("of misspelt .*did you mean .mklbench_penalties.", misspelt)
    found = pd.read_csv("out/results.csv", keep_default_na=False, index_col="penalty")
    assert found.query("status == 'failed'")["reason"].to_dict() == {
        "nan": "FloatingPointError: the fit is not finite (nan of nans)",
        "raiser": "ZeroDivisionError: division by zero (raiser of raises)",
    }
    assert found["status"].isin(["ok", "stationary"]).sum() == len(BUILT_IN)


def test_a_built_in_is_never_replaced(cli, site):
    distribution(site, "usurper", EXAMPLES["power.py"].replace('"power"', '"l1"'))
    assert "'l1' is registered by both mklbench and usurper" in cli("compare", status=1)


def test_a_pair_that_cannot_work_is_skipped_under_all_and_an_error_by_name(
    cli, here, undrawn, examples
):
    Path("power.py").write_text(SLOW)
    words = f"compare --plugin power.py --solvers native {TINY}"
    assert "skipped: power on additive" in cli(f"{words} --penalties all")
    assert "the native solver cannot fit power" in cli(f"{words} --penalties power", status=1)
