"""Methods of the user's own, from the call to the stored study."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
from support import runs

import mklbench as mb
from mklbench.records.store import Store

SMALL = {"baselines": (), "sizes": (), "test_rows": 50, "lam": 0.1, "out": "out"}
DESIGN = "additive-regression:n=30:M=5:sparsity=2"


class Guess(mb.Method):
    name = "guess"
    level: float = 0.0

    def fit(self, lesson):
        norms = {"x1": 2.0, "x3": 1.0, "x4": 0.0}
        return mb.Fitted(lambda samples: np.full((len(samples), 1), self.level), norms=norms)


def test_norms_give_recovery_and_an_edited_methods_old_runs_leave_mlflow(folder, here):
    found = mb.compare({"mine": Guess()}, DESIGN, repeats=3, **SMALL)
    assert found[["n_selected", "support_f1"]].mean().tolist() == [2, 0.5]
    mb.compare({"mine": Guess(level=1)}, DESIGN, repeats=2, **SMALL)
    assert sum(run.data.tags.get("level") == "repeat" for run in runs()) == 2


def test_a_label_keeps_its_method_in_the_study_file(cli, here, undrawn, unlogged):
    mb.compare({"l1": "lp:p=2"}, DESIGN, repeats=1, **SMALL)
    assert tomllib.loads(Path("out/study.toml").read_text())["labelled"] == {"l1": "lp:p=2"}
    assert "1 of 1 units are already done" in cli("compare --config out/study.toml --out out")

    (unit,) = Path("out/units").glob("*.json")
    unit.write_text('{"format": 2}')
    with pytest.raises(mb.InputError, match="is not a result"):
        Store(Path("out")).load(unit.stem)
