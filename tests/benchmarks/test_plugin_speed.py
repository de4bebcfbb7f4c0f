"""The tutorial's fast penalty beside the built-in one that is nearest to it."""

import time

import pytest
from authoring.test_plugins import EXAMPLES
from test_rivals import our_path, penalty_called, timed
from workloads import ten_lams, training

from mklbench import Stop
from mklbench.extension.registry import registry
from mklbench.fitting.model_spec import make_solvers
from mklbench.fitting.tuning.pilots import make_fitter


@pytest.mark.benchmark(timer=time.process_time)
def test_a_strangers_penalty_against_a_built_in(benchmark, record, tmp_path):
    (tmp_path / "fast_power.py").write_text(EXAMPLES["fast_power.py"])
    registry().load_files([tmp_path / "fast_power.py"])
    rows, theirs, ours = (
        training("a", "hinge"),
        penalty_called("fast-power"),
        penalty_called("raskutti"),
    )
    seconds, _ = our_path(benchmark, rows, theirs, ten_lams(rows, theirs))
    lams = ten_lams(rows, ours)
    built_in, _ = timed(
        lambda: list(make_fitter(make_solvers("native")).path(rows, ours, lams, Stop()))
    )
    record(times_slower=seconds / built_in, plugin=seconds, built_in=built_in)
