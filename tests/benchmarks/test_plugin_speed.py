"""A penalty that a stranger gives by its formula alone, beside the built-in one that it equals."""

import numpy as np
import pytest
from test_rivals import NATIVE, penalty_called, timed
from workloads import ten_lams, training

from mklbench import Penalty, Stop
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench.objective import problem as problems

ROUNDS = 3
TOL = 1e-6


class Strangers(Penalty):
    name = "strangers"

    def formula(self, f):
        return f.empirical + f.rkhs / 4


def timed_path(rows, penalty, lams):
    """The median CPU seconds of a path, and its fits. Each round forms its own Gram matrices."""
    rows.space(penalty)
    fitter = make_fitter(NATIVE)
    times = []
    for _ in range(ROUNDS):
        problems._kept.clear()
        seconds, fits = timed(lambda: list(fitter.path(rows, penalty, lams, Stop(TOL))))
        times.append(seconds)
    return np.median(times), fits


def test_a_strangers_penalty_against_a_built_in(benchmark, record):
    rows, built_in = training("a", "hinge"), penalty_called("raskutti:rho=0.25")
    lams = ten_lams(rows, built_in)
    built_in_seconds, built_in_fits = timed_path(rows, built_in, lams)
    plugin_seconds, plugin_fits = benchmark.pedantic(timed_path, (rows, Strangers(), lams))

    assert len(plugin_fits) == len(built_in_fits) == len(lams)
    for plugin_fit, built_in_fit in zip(plugin_fits, built_in_fits):
        assert max(plugin_fit.gap, built_in_fit.gap) <= TOL
        assert plugin_fit.objective == pytest.approx(built_in_fit.objective, rel=2 * TOL)
        assert np.array_equal(plugin_fit.sizes > 0, built_in_fit.sizes > 0)
    record(
        times_slower=plugin_seconds / built_in_seconds,
        plugin=plugin_seconds,
        built_in=built_in_seconds,
    )
