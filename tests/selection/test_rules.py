from dataclasses import replace

import numpy as np
import pytest
from simulated import features, outcome, prepared, views

from mklbench import InputError, UnsupportedError, make_dataset
from mklbench.data import splits
from mklbench.selection import stability
from mklbench.selection.rules import Selecting, choose


def test_stability_finds_the_additive_features_under_shah_and_samworths_bound():
    data, truth = features("signal", 0)
    choice = choose(*prepared(data), Selecting(), 0)
    assert [block.selected for block in choice.blocks] == list(truth)
    # Their equation 7, with B = 15 and a threshold of 0.9.
    assert choice.bound == pytest.approx(4 * (1 - 0.9 + 1 / 30) / (1 + 1 / 15) * 6**2 / 20)
    assert sum(block.frequency for block in choice.blocks) == pytest.approx(choice.quota)


@pytest.mark.parametrize("setting", ["signal", "correlated", "subjects"])
def test_only_the_real_view_is_selected(setting):
    assert outcome(*views(setting, 0)) == (0, 1, 0.05)


def test_halves_are_complementary_and_keep_subjects_and_classes():
    data, _ = views("subjects-none", 0)
    blocks, _ = prepared(data)
    inside = np.array([half.weights > 0 for half in stability.halves(blocks.training, 0)])
    assert (inside[::2] != inside[1::2]).all() and len(np.unique(inside, axis=0)) == 30
    assert (inside == inside[:, 3 * data.clusters]).all()
    assert np.abs(inside @ data.target - data.target.sum() / 2).max() <= 1.5


def test_a_fit_on_some_rows_sees_no_other_label():
    data, _ = views("signal", 0, "regression")
    rows, held = splits.folds(data, 2, 0)[0]
    fits = []
    for _ in range(2):
        blocks, fitter = prepared(data)
        fits.append(next(fitter.path(blocks.training.on_rows(rows), np.array([0.2]))))
        data = replace(data, target=data.target + 100 * np.isin(np.arange(120), held))
    assert fits[0].v.any() and np.array_equal(fits[0].v, fits[1].v)


def test_a_block_that_only_tracks_a_covariate_is_not_selected():
    rng = np.random.default_rng(0)
    age = rng.normal(size=(150, 1))
    x = np.hstack([age, age + 0.5 * rng.normal(size=(150, 2)), rng.normal(size=(150, 1))])
    y = 2 * age[:, 0] + x[:, 3] + rng.normal(size=150)
    assert outcome(make_dataset(x, y, covariates=[0]), np.array([0, 0, 1], bool))[:2] == (0, 1)


@pytest.mark.parametrize(
    ("rows", "settings", "words"),
    [
        (9, {}, "needs 10 independent rows"),
        (30, {"rule": "stability", "false_selections": 0.01}, "cannot promise"),
        (30, {"false_selections": 1}, "must be below 1"),
    ],
)
def test_what_cannot_be_promised_is_refused(rows, settings, words):
    x = np.random.default_rng(0).normal(size=(rows, 4))
    with pytest.raises(InputError, match=words):
        outcome(make_dataset(x[:, 1:], x[:, 0]), np.zeros(3, bool), **settings)


def test_a_penalty_that_ignores_the_blocks_is_refused():
    with pytest.raises(UnsupportedError, match="outside the blocks"):
        choose(*prepared(views("signal", 0)[0], "linear-l1"), Selecting(rule="stability"), 0)
