"""Verdicts across datasets."""

import numpy as np
import pandas as pd
import pytest

from mklbench.analysis import across
from mklbench.output.report import comparison_figures


def decided(ranking):
    return [(duel.first, duel.second) for duel in ranking.duels if duel.verdict != "undecided"]


def test_among_equal_methods_any_verdict_is_rare():
    rng = np.random.default_rng(0)
    studies = rng.lognormal(size=(200, 12, 3)) * rng.lognormal(0, 3, (200, 12, 1))
    assert np.mean([bool(decided(across.rank(pd.DataFrame(each)))) for each in studies]) <= 0.05


def test_the_bars_join_only_methods_without_a_verdict_and_a_duel_has_its_size():
    noise = np.random.default_rng(0).uniform(0.99, 1.01, (12, 4))
    ranking = across.rank(pd.DataFrame(noise * [1, 1, 2, 2], columns=list("abcd")))
    assert {frozenset(pair) for pair in decided(ranking)} == set(
        map(frozenset, ["ac", "ad", "bc", "bd"])
    )
    assert comparison_figures._bars(ranking) == [(0, 1), (2, 3)]
    saved = [duel.error_saved for duel in ranking.duels if duel.verdict == "ahead"]
    assert saved == pytest.approx([0.5] * 4, abs=0.01)


def test_a_focus_needs_fewer_datasets():
    errors = pd.DataFrame(np.random.default_rng(0).random((4, 17)))
    assert (across.rank(errors).needs, across.rank(errors, focus=0).needs) == (13, 10)
