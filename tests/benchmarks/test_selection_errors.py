"""The stated bounds, and power, on simulated tables. No rule was developed on these seeds."""

import numpy as np
import pytest
from scipy.stats import poisson
from simulated import SETTINGS, VIEWS, features, outcome, views

from mklbench import MKLClassifier, MKLSelector
from mklbench.extension.registry import registry

FIRST_SEED = 1000


def tally(benchmark, record, make, count, **settings):
    """Returns the power, once the bound is seen to hold."""
    tables = (make(FIRST_SEED + k) for k in range(count))
    found = benchmark.pedantic(
        lambda: [(*outcome(*table, **settings), table[1].sum()) for table in tables]
    )
    false, true, bound, wanted = np.mean(found, axis=0)
    power = true / wanted if wanted else np.nan
    record(tables=count, false=false, bound=bound, power=power)
    # The bound is on an expectation, which a count of rare events may pass by chance.
    assert false * count <= poisson.isf(0.01, bound * count)
    return power


@pytest.mark.parametrize("setting", SETTINGS)
def test_features(benchmark, record, setting):
    tally(benchmark, record, lambda seed: features(setting, seed), 60)


@pytest.mark.parametrize("setting", SETTINGS)
def test_features_under_the_test(benchmark, record, setting):
    tally(benchmark, record, lambda seed: features(setting, seed), 200, rule="test")


@pytest.mark.parametrize("setting", SETTINGS)
def test_four_views(benchmark, record, setting):
    tally(benchmark, record, lambda seed: views(setting, seed), 200)


def test_power_on_additive(benchmark, record):
    design = registry().create("datasets", "additive")

    def make(seed):
        return design.draw(design.n, np.random.default_rng(seed)), design.support()

    assert tally(benchmark, record, make, 60) >= 0.9


def test_one_real_view_and_three_of_noise(benchmark, record):
    def selected(seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(120, 80))
        y = x[:, :5].sum(axis=1) + rng.normal(size=120) > 0
        return MKLSelector(MKLClassifier("l1", groups=VIEWS)).fit(x, y).selected_

    names = benchmark.pedantic(lambda: [name for seed in range(12) for name in selected(seed)])
    real = names.count("real")
    record(real=real, noise=len(names) - real)
    assert real >= 11 and len(names) - real <= 2
