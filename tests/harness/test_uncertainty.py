"""Studies judge prediction intervals, and keep the shares of the variance for the report."""

import numpy as np
import pytest
from scipy import stats
from support import stored

import mklbench as mb
from mklbench.analysis.comparison import comparisons
from mklbench.output.report import sections


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    rng = np.random.default_rng(0)
    views = {"tells": rng.normal(size=(600, 2)), "idle": rng.normal(size=(600, 2))}
    data = mb.make_dataset(views, views["tells"].sum(axis=1) + rng.normal(size=600))
    settings = {"kernels": "linear", "interval": 0.8, "repeats": 2, "test_size": 0.5}
    folder = tmp_path_factory.mktemp("study")
    return stored(folder, datasets=[data], penalties="l1,evidence,linear-l2", **settings)


def test_every_method_gets_the_coverage_and_width_of_the_true_interval(results):
    means = results.rows.groupby("penalty")[["coverage", "interval_width"]].mean()
    assert len(means) == 3
    assert means["coverage"].between(0.74, 0.86).all()
    assert np.allclose(means["interval_width"], 2 * stats.norm.ppf(0.9), rtol=0.12)


def test_the_report_has_both(results):
    (comparison,) = comparisons(results)
    items = sections.of_dataset(comparison, 1).items
    tables = {item.name: item for item in items if isinstance(item, mb.Table)}
    assert {"coverage", "width"} <= set(tables["scores"].cells)
    shares = tables["view-shares"].numbers.set_index("view")
    assert list(shares.index) == ["tells", "idle", "noise"]
    assert shares["share"].sum() == pytest.approx(1)
    assert shares.loc["tells", "low"] < 2 / 3 < shares.loc["tells", "high"]
