"""Each dataset has its own repeats unless the user gives some, and a study file keeps them."""

from collections import Counter

from support import stored

from mklbench.harness.execution.unit import Measurements
from mklbench.harness.planning.continuation import continued
from mklbench.harness.planning.study import Study, read_study
from mklbench.studies import kind

DESIGN = "additive-regression:n=20:M=4"
SETTINGS = {"datasets": f"{DESIGN},diabetes", "penalties": "covariates", "baselines": ()}


def repeats(study):
    return list(Counter(unit.dataset for unit in kind.plan(study.but(sizes=())).units).values())


def test_the_users_repeats_win_over_the_files_and_those_over_the_defaults():
    study = Study(**SETTINGS)
    assert repeats(study) == [20, 10]
    assert repeats(study.but(dataset_repeats={"diabetes": 3})) == [20, 3]
    assert repeats(study.but(dataset_repeats={"diabetes": 3}, repeats=2)) == [2, 2]
    assert repeats(study.but(repeats="auto")) == [5, 5]
    assert kind.plan(Study(kind="recovery", penalties="l1", datasets=DESIGN)).study.repeats == 5


def test_only_the_repeats_that_the_default_adds_go_without_a_path():
    def paths(**settings):
        units = kind.plan(Study(**SETTINGS | {"datasets": DESIGN}, sizes=(), **settings)).units
        return sum(Measurements.PATH in unit.measurements for unit in units)

    assert (paths(), paths(repeats=20)) == (5, 20)


def test_the_study_file_covers_a_run_with_repeats_and_one_without(tmp_path):
    store = stored(tmp_path, repeats=12, **SETTINGS).store
    store.begin(continued(store, kind.plan(Study(sizes=(), **SETTINGS))))
    again = kind.plan(read_study(tmp_path / "study.toml"))
    assert repeats(again.study) == [20, 12]
    assert len(again.units) == len(store.manifest().units)
