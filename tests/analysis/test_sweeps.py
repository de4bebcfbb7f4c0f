"""`--vary`, over a design's parameters and a penalty's."""

import tomllib

import numpy as np
import pytest
from support import rows, stored

import mklbench as mb
from mklbench.analysis.comparison import comparisons
from mklbench.analysis.sweeps import sweeps
from mklbench.harness.planning.study import Study
from mklbench.output.report import sweep_views
from mklbench.studies.kind import plan
from mklbench_datasets.additive import AdditiveRegression

X = np.random.default_rng(0).normal(size=(40, 3))
QUICK = {"lam": 0.1, "kernels": "linear", "repeats": 3}


def test_a_penalty_is_swept_on_real_data(tmp_path):
    data = [mb.make_dataset(X, X @ [1, 2, 0])]
    results = stored(tmp_path, datasets=data, penalties="lp,l1", vary={"p": (2, 1)}, **QUICK)
    by_hand = rows(datasets=data, penalties="lp:p=1,lp:p=2,l1", **QUICK).groupby("penalty")["rmse"]
    assert results.rows.query("p == 1")["rmse"].tolist() == by_hand.get_group("lp:p=1").tolist()
    (sweep,) = sweeps(comparisons(results))
    swept, level = sweep_views.scores_along(sweep, "rmse", "p").figure.axes[0].lines
    means = by_hand.mean()
    assert swept.get_xydata() == pytest.approx(np.c_[[1, 2], means[["lp:p=1", "lp:p=2"]]])
    assert level.get_ydata() == pytest.approx([means["l1"]] * 2)

    (drawn, _zero) = sweep_views.differences_along(sweep, "rmse", "p").figure.axes[0].lines
    assert drawn.get_ydata() == pytest.approx([means["lp:p=2"] - means["lp:p=1"]])


def test_values_that_would_crowd_are_evenly_spaced(tmp_path):
    data = [mb.make_dataset(X, X @ [1, 2, 0])]
    results = stored(
        tmp_path, datasets=data, penalties="meier", vary={"c": (0, 0.3, 3, 30)}, **QUICK
    )
    (axes,) = sweep_views.scores_along(*sweeps(comparisons(results)), "rmse", "c").figure.axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["0", "0.3", "3", "30"]
    assert np.diff(axes.get_xticks()).tolist() == [1, 1, 1]


def test_a_sweeps_study_file_gives_the_same_units():
    first = plan(Study(datasets="additive", penalties="lp", vary={"p": (4 / 3, 2), "M": (5, 6)}))
    again = plan(Study(**tomllib.loads(first.study.as_file().to_toml())))
    assert again.units == first.units
    with pytest.raises(mb.InputError, match="no design here has the parameter 'p'"):
        plan(Study(datasets="additive", penalties="l1,lp:p=2", vary={"p": (1, 2)}))


def test_the_default_comparison_spans_the_regimes():
    found = plan(Study(penalties="l1", repeats=1))
    sparse, dense, real, for_classes, for_numbers = (each.info for each in found.cases.values())
    assert sparse.loss == "hinge" and 10 * len(sparse.truth) < sparse.rows < len(sparse.kernels)
    assert dense.truth == dense.kernels
    assert (real.resampling, real.task) == ("random", "regression") and real.decoys
    with_curves = {unit.dataset for unit in found.units if unit.size}
    assert with_curves and with_curves <= {for_classes.family, for_numbers.family}


def test_the_map_shows_winners_and_ties(tmp_path):
    """With one kernel, p changes nothing. With one true kernel in 30, p = 1 must win."""
    results = stored(
        tmp_path,
        datasets="gaussian-classes:sparsity=1:shift=1:loss=logistic",
        penalties="lp:p=1,lp:p=4",
        vary={"M": (1, 30), "n": (40, 50)},
        test_rows=1000,
        lam=0.05,
        repeats=4,
    )
    assert results.rows["M"].tolist() == results.rows["n_kernels"].tolist()
    assert results.rows["n"].tolist() == results.rows["n_train"].tolist()
    (sweep,) = sweeps(comparisons(results))
    texts = sweep_views.winners_map(sweep, "accuracy").figure.axes[0].texts
    cells = [
        (int(a.get_position()[0]), a.get_text(), b.get_text())
        for a, b in zip(texts[::2], texts[1::2])
    ]
    assert [(x, words[:4]) for x, _, words in cells] == [(0, "ties")] * 2 + [(1, "wins")] * 2
    assert {leader for x, leader, _ in cells if x} == {"lp:p=1"}


def test_the_dials_set_the_size_and_smoothness_of_each_effect():
    design = AdditiveRegression(sparsity=2, size_ratio=3, smoothness=2, smoothness_ratio=4)
    grid = (np.arange(2000) + 0.5) / 1000 - 1
    first, last = (design.signal(np.outer(grid, axis)) for axis in np.eye(2))
    assert (first.var(), last.var()) == pytest.approx((0.9, 0.1))
    for effect, smoothness in ((first, 2), (last, 0.5)):
        low, high = np.abs(np.cos(np.pi * np.outer([2, 8], (grid + 1) / 2)) @ effect)
        assert low / high == pytest.approx(4 ** (smoothness + 0.5))
