"""A study's settings stay typed from its plan to its manifest, and on to study.toml."""

import json
import tomllib
from pathlib import Path

import pytest

from mklbench import InputError
from mklbench.harness.planning.continuation import continued
from mklbench.harness.planning.study import Study
from mklbench.records.store import Store
from mklbench.studies import kind

STORED = Path(__file__).parents[1] / "stored"
SMALL = {"datasets": "additive:n=30:M=4", "baselines": (), "sizes": (), "repeats": 1}


@pytest.mark.parametrize("path", sorted(STORED.glob("*/study.json")), ids=lambda p: p.parent.name)
def test_the_text_of_an_earlier_format_is_written_with_the_same_settings(path):
    before = tomllib.loads(json.loads(path.read_text())["study"])
    after = tomllib.loads(Store(path.parent).manifest().study.to_toml())
    assert {key: after[key] for key in before} == before
    assert not any(after[key] for key in after.keys() - before.keys())


def test_a_second_run_keeps_earlier_methods_whatever_their_labels(tmp_path):
    store = Store(tmp_path)
    first = kind.plan(Study(penalties={"mine [v2]": "lp"}, vary={"p": (2, 3)}, **SMALL))
    store.begin(continued(store, first))
    for unit in first.units:
        store.save(unit.key, unit.record(first.payload, "ok"))
    joined = continued(store, kind.plan(Study(penalties="l1", **SMALL))).study
    assert joined.penalties == ("mine [v2]", "l1")
    assert joined.labelled == {"mine [v2]": "lp"}


def test_only_a_leaderboard_can_be_refreshed():
    with pytest.raises(InputError, match="`refresh` is for `leaderboard`"):
        kind.plan(Study(refresh=True, **SMALL))
