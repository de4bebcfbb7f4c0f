"""Nothing of the user's is overwritten, and nothing that was asked for or stored is dropped."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import rows

import mklbench as mb
from mklbench.harness.caching import code
from mklbench.harness.planning.study import Study
from mklbench.studies import kind
from mklbench_penalties.l1 import L1

QUICK = "--lam 0.1 --kernels linear --baselines none"


@pytest.fixture(autouse=True)
def tables(folder, here, undrawn, unlogged):
    for seed, name in enumerate(["rates.csv", "a/t.csv", "b/t.csv"]):
        Path(name).parent.mkdir(exist_ok=True)
        x = np.random.default_rng(seed).normal(size=(30, 2))
        pd.DataFrame({"u": x[:, 0], "v": x[:, 1], "y": x.sum(axis=1)}).to_csv(name, index=False)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("o/figures/mine.png", "mine", "holds other files, such as figures"),
        ("o/study.toml", "# my notes", "holds other files"),
        ("o/study.json", '{"title": "my trial"}', "is not an mklbench study"),
        ("o/study.json", '{"format": 7}', "is not an mklbench study"),
        ("o/study.json", "[1", "is not an mklbench study"),
    ],
)
def test_a_folder_of_other_files_is_refused(cli, file, text, message):
    Path(file).parent.mkdir(parents=True)
    Path(file).write_text(text)
    before = contents(".")
    for words in (f"compare --data rates.csv --target y {QUICK} --out o", "report o"):
        assert cli(words, status=1).splitlines()[-1].startswith("Error: o")
    assert message in cli(f"compare --datasets diabetes {QUICK} --out o", status=1)
    assert "holds other files" in cli("reproduce kloft --out o", status=1)
    assert contents(".") == before


def test_a_study_grows_and_spares_the_files_that_are_not_its_own(cli, here, monkeypatch):
    words = f"compare --data rates.csv --target y {QUICK} --out o --penalties"
    cli(f"{words} l1,mixed --repeats 3")
    Path("o/figures/mine.svg").write_text("mine")
    output = cli(f"{words} lp:p=2,l1 --repeats 1")
    assert "also cover 5 earlier units, with mixed" in output
    assert "\nmixed " not in output
    counts = pd.read_csv("o/results.csv").groupby("penalty").size().to_dict()
    assert counts == {"l1": 3, "mixed": 3, "lp:p=2": 1}
    assert "\nmixed " in cli("report o")
    study = tomllib.loads(Path("o/study.toml").read_text())
    assert (study["penalties"], study["repeats"]) == (["l1", "mixed", "lp:p=2"], 3)
    assert study["losses"] == {"rates": "squared"}
    assert len(here) == 7
    assert Path("o/figures/mine.svg").read_text() == "mine"

    monkeypatch.setattr(code, "version", lambda name: "99")
    assert "from other versions of the code" in cli(f"{words} l1 --repeats 1", status=1)


@pytest.mark.parametrize(("suffix", "size"), [("npz", 100), ("npz", None), ("json", 9)])
def test_a_damaged_unit_is_named_and_run_again(cli, here, suffix, size):
    words = f"compare --data rates.csv --target y {QUICK} --penalties l1 --repeats 2 --out o"
    cli(f"{words} --sizes none")
    whole, file = pd.read_parquet("o/predictions.parquet"), min(Path("o/units").glob(f"*.{suffix}"))
    if size is None:
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:size])
    assert cli("report o").count(str(file)) == 1
    pd.testing.assert_frame_equal(pd.read_parquet("o/predictions.parquet"), whole)
    Path("o/predictions.parquet").unlink()
    assert "1 of 2 units are already done" in cli(f"{words} --sizes none")
    assert len(here) == 3
    pd.testing.assert_frame_equal(pd.read_parquet("o/predictions.parquet"), whole)


def test_several_files_are_several_datasets(cli):
    words = f"compare --target y {QUICK} --penalties l1 --repeats 1 --sizes none"
    cli(f"{words} --data a/t.csv --data b/t.csv --datasets rates.csv,diabetes --out o")
    found = pd.read_csv("o/results.csv")
    assert found["dataset"].tolist() == ["a/t.csv", "b/t.csv", "rates", "diabetes"]
    assert found["rmse"].nunique() == 4
    assert "0 of 4 units are left" in cli("compare --config o/study.toml --out o --dry-run")


def test_a_subclass_that_inherits_its_name_goes_by_its_class():
    class Doubled(L1):
        def regulariser(self, spectra):
            return mb.Terms(spectra, slope=2)

    found = rows(penalties=["l1", Doubled, L1()], datasets="diabetes", lam=1, kernels="linear")
    assert found["penalty"].tolist() == ["l1", "Doubled"]
    assert found["objective"][0] < found["objective"][1]


def test_a_design_brings_its_loss_and_the_study_file_keeps_it():
    def losses(**settings):
        plan = kind.plan(Study(datasets="kloft,additive,additive:loss=hinge", **settings))
        return [planned.info.loss for planned in plan.cases.values()]

    assert losses() == ["hinge", "logistic", "hinge"]
    assert losses(losses={"additive": "squared_hinge"})[1] == "squared_hinge"
    assert losses(losses={"additive": "hinge"}, loss="logistic") == ["logistic"] * 3


def test_equal_splits_are_counted_once():
    x = np.random.default_rng(0).normal(size=(30, 2))
    data = mb.Dataset(
        mb.Samples(x), mb.make_dataset(x, x.sum(axis=1)).schema, x[:, 0], (), np.arange(30) % 3
    )
    plan = kind.plan(Study(datasets=[data], penalties="l1", baselines=(), repeats=10))
    assert len(plan.units) == 3
    assert "only 3 different split(s)" in plan.cases["data"].info.notes[0]
