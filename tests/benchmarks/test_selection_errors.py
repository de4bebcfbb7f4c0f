"""The stated bounds, and power, on simulated tables. No rule was developed on these seeds."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, poisson
from simulated import CELLS, SETTINGS, VIEWS, awkward, features, outcome, prepared, views

from mklbench import MKLClassifier, MKLSelector
from mklbench.extension.registry import registry
from mklbench.selection.rules import Selecting, choose

FIRST_SEED = 1000
KINDS = ["target", "features", "covariate"]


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


@pytest.mark.parametrize(
    ("rule", "true", "count"),
    [("test", 0, 100), ("test", 2, 15), ("stability", 0, 8), ("stability", 2, 8)],
)
def test_awkward_tables(benchmark, record, rule, true, count):
    """Each kind of target, of feature and of covariate, crossed. `true` features matter."""

    def simulate():
        return pd.DataFrame(
            [
                (*cell, *outcome(*awkward(*cell, FIRST_SEED + k, true), rule=rule))
                for cell in CELLS
                for k in range(count)
            ],
            columns=[*KINDS, "false", "found", "bound"],
        )

    found = benchmark.pedantic(simulate)
    if rule == "test":  # its bound is on the chance of any false selection
        found["false"] = found["false"] > 0
    print(found.pivot_table("false", KINDS[:2], KINDS[2], sort=False).round(2))
    bound, by_cell = found["bound"].max(), found.groupby(KINDS)["false"]
    record(
        bound=bound,
        false=found["false"].mean(),
        worst_kind=max(found.groupby(kind)["false"].mean().max() for kind in KINDS),
        worst_cell=by_cell.mean().max(),
        power=found["found"].mean() / true if true else np.nan,
    )
    for groups in (by_cell, *(found.groupby(kind)["false"] for kind in KINDS)):
        tables, level = groups.size().max(), 0.01 / groups.ngroups
        most = (
            binom.isf(level, tables, bound)
            if rule == "test"
            else poisson.isf(level, bound * tables)
        )
        assert groups.sum().max() <= most


def test_proxies_in_a_rare_class(benchmark, record):
    """With 14 cases, a true feature is hard to tell from the nine that go with it at 0.64."""

    def selections():
        tables = (awkward("rare", "mixed", "none", 5000 + k, true=2)[0] for k in range(200))
        choices = (choose(*prepared(data), Selecting(rule="test"), 0) for data in tables)
        return np.array([[block.selected for block in choice.blocks] for choice in choices])

    selected = benchmark.pedantic(selections)
    has_true_one = selected[:, 0]
    proxies = selected[:, 2::2].sum(axis=1)
    stands_in = ~has_true_one & (proxies > 0)
    false = selected[:, 3::2].any(axis=1) | (has_true_one & (proxies > 0)) | (proxies > 1)
    record(stands_in=stands_in.mean(), false=false.mean())
    assert false.sum() <= binom.isf(0.01, len(false), 0.05)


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
