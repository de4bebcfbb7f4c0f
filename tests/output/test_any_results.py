"""Every output renders, whatever became of the units."""

import os

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from support import stored

import mklbench as mb
from mklbench import Results
from mklbench.output.dashboard import page, tabs
from mklbench.records.details import Details
from mklbench.studies import outputs
from mklbench.tracking import layout

X = np.random.default_rng(0).normal(size=(45, 4))
VIEWS = mb.make_dataset({"p": X[:, :2], "q": X[:, 2:]}, np.digitize(X[:, 0], [-0.4, 0.4]))
MIXES = int(os.environ.get("MKLBENCH_STRESS_SEEDS", 1)) + 1
DESIGN = "additive:n=30:M=4"
STUDIES = {
    "compare": {"datasets": [VIEWS, DESIGN, "kloft:M=4:sparsity=2"], "baselines": "uniform"},
    "rates": {"datasets": DESIGN, "vary": {"M": (4, 5)}},
    "recovery": {"datasets": DESIGN, "vary": {"sparsity": (1, 2)}},
}


def spoilt(record, fate):
    bare = record.but(scores={}, measured=type(record.measured)(), details=Details())
    if fate in ("failed", "skipped"):
        return bare.but(status=fate, reason="why")
    if fate == "empty" and (solved := record.measured.solved):
        measured = record.measured.but(solved=solved.but(n_selected=0), path_recovery=None)
        return record.but(measured=measured, details=Details())
    return record.but(status="unconverged", reason="why") if fate == "unconverged" else record


@pytest.mark.parametrize("kind", STUDIES)
def test_random_mixes_of_fates(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(mb.Picture, "render", lambda *_: b"")  # built, but not laid out
    rng = np.random.default_rng(0)
    whole = stored(
        tmp_path,
        kind=kind,
        penalties=["l1", "lp:p=2", DummyClassifier()],
        kernels="linear" if kind == "compare" else None,
        lam=0.05,
        sizes=(20, 30),
        repeats=2,
        test_rows=40,
        **STUDIES[kind],
    )
    originals = dict(whole.store.records(whole.manifest.units))
    fates = ["ok", "empty", "failed", "skipped", "unconverged", "missing"]
    chances = [*rng.dirichlet([3, 1, 1, 0.3, 0.3, 1], MIXES), *np.eye(6)[[1, 5]]]
    for turn, chance in enumerate(chances):
        chosen = dict(zip(originals, rng.choice(fates, len(originals), p=chance)))
        present = [
            k
            for k in originals
            if chosen[k] != "missing" and (turn % 3 != 1 or not originals[k].repeat)
        ]
        for key in originals:
            (tmp_path / "units" / f"{key}.json").unlink(missing_ok=True)
        for key in present:
            whole.store.save(key, spoilt(originals[key], str(chosen[key])))
        outputs.write(results := Results(tmp_path))
        outputs.show(results)
        pairs = {(originals[key].dataset, originals[key].penalty) for key in present}
        assert len(list(layout.summary_runs(results))) == len(pairs)
        for shown in (tabs.of_study(results), tabs.of_studies({"a": whole, "b": results})):
            assert "nan" not in page.page(["a", "b"], shown, {}, [])
        assert results.missing == len(originals) - len(present)
        assert "Protocol" in (tmp_path / "report.html").read_text()
