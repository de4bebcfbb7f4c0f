"""Who is named ahead, by which score, and how surely."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyRegressor
from support import noise_study, records, stored

import mklbench as mb
from mklbench.analysis import conclusion, findings, overview
from mklbench.analysis.comparison import Comparison, comparisons, verdicts
from mklbench.analysis.contest import Contest, Rules
from mklbench.fitting.fitter import Fitter
from mklbench.harness.measuring.scoring import pseudo_values
from mklbench.output import terminal
from mklbench.output.report import comparison_figures, overview_views

X = np.random.default_rng(0).normal(size=(80, 3))
Y = X[:, 0] + np.random.default_rng(1).normal(size=80)


def test_a_method_that_misses_the_hard_splits_does_not_win_by_its_mean():
    good = np.array([0.9, 0.91, 0.92, 0.9, 0.5, 0.5])
    worse = good - [0.05, 0.051, 0.049, 0.05, np.nan, np.nan]
    scores = pd.DataFrame({"worse": worse, "good": good})
    assert scores.mean().idxmax() == "worse"
    assert Contest(scores, Rules(0.01)).standing().winner == "good"


def test_the_verdict_follows_the_loss_and_the_metric(tmp_path):
    def verdict(name, y=Y, **settings):
        data = [mb.make_dataset(X, y)]
        (comparison,) = comparisons(stored(tmp_path / name, datasets=data, **settings))
        return comparison.standings[comparison.headline].leader, conclusion.lines(comparison)[0]

    def is_in(title, found):
        return f" in {title}" in found[1]

    high = DummyRegressor(strategy="quantile", quantile=0.95)
    both = {"penalties": {"mean": DummyRegressor(), "high": high}, "repeats": 10}
    usual, upper = verdict("a", **both), verdict("b", **both, loss="quantile:level=0.95")
    assert (usual[0], upper[0]) == ("mean", "high")
    assert is_in("RMSE", usual)
    assert is_in("test loss", upper)
    two = {"penalties": "l1,lp:p=2", "lam": 0.05, "kernels": "linear", "repeats": 2}
    assert is_in("accuracy", verdict("c", Y > 0, **two, metric="accuracy"))
    assert is_in("balanced accuracy", verdict("d", Y > 0, **two, class_weight="balanced"))


def test_verdicts_are_on_the_first_and_follow_the_margin(tmp_path):
    def found(name, **settings):
        shifted = {str(c): DummyRegressor(strategy="constant", constant=c) for c in (3, 0.1, -0.1)}
        data = [mb.make_dataset(X, Y - Y.mean())]
        each = comparisons(stored(tmp_path / name, penalties=shifted, datasets=data, **settings))
        return verdicts(each).query("metric == 'rmse'"), " ".join(conclusion.lines(*each))

    table, words = found("a", repeats=5)
    assert table["verdict"].tolist() == ["behind", "behind", "undecided"]
    assert (table["low"][:2] > table["margin"][:2]).all()
    assert "it beats 3 by" in words
    assert "Undecided against" in words
    table, words = found("b", repeats=5, margin=0.5)
    assert table["verdict"].tolist() == ["behind", "behind", "equivalent"]
    assert "Within a negligible" in words
    with pytest.raises(mb.InputError, match="did you mean 'rmse'"):
        found("c", margin={"rmes": 1})


def scored(folder, errors):
    """A comparison of methods with these errors in each repeat, and none where that is NaN."""
    rivals = {name: DummyRegressor() for name in errors}
    repeats = len(errors["a"])
    results = stored(folder, penalties=rivals, datasets=[mb.make_dataset(X, Y)], repeats=repeats)
    rows = results.comparison
    rows["rmse"] = [errors[name][repeat] for name, repeat in zip(rows["penalty"], rows["repeat"])]
    rows.loc[rows["rmse"].isna(), "status"] = "unconverged"
    (comparison,) = comparisons(results)
    return comparison


def test_a_leaders_missing_repeats_do_not_reorder_the_others(tmp_path):
    errors = {"a": [1, 1, np.nan, np.nan], "b": [2, 2, 6, 6], "c": [3, 3, 3, 3]}
    results = scored(tmp_path, errors).results
    found = overview.placings(comparisons(results))
    assert found["penalty"].tolist() == ["a", "c", "b"]
    assert found["rank"].tolist() == [1, 2, 3]
    cells = overview_views.table(results, found).cells.iloc[:, -1]
    assert cells.tolist() == ["1.00*", "3.00", "4.00 [0,10.1]"]


def test_a_tie_has_no_leader(tmp_path):
    same = {"a": DummyRegressor(), "b": DummyRegressor()}
    results = stored(tmp_path, penalties=same, datasets=[mb.make_dataset(X, Y)], repeats=2)
    assert (
        conclusion.lines(*comparisons(results))[0] == "b is not more than 1% better than a in RMSE."
    )


def test_auto_adds_repeats_only_where_verdicts_are_open(tmp_path, here, unlogged, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mklbench.studies.outputs.report_files", lambda *_: {})
    rivals = {"mean": DummyRegressor(), "zero": DummyRegressor(strategy="constant", constant=0)}
    data = ["additive-regression:M=4", mb.make_dataset(X, Y + 10)]
    settings = {"baselines": (), "sizes": (), "test_rows": 10, "margin": {"mse": 1e-9}, "out": "o"}
    settings |= {"metric": "mse", "max_repeats": 12}
    rows = mb.compare(rivals, data, repeats="auto", **settings)
    counts = rows.groupby("dataset", sort=False)["repeat"].nunique().tolist()
    assert (counts, len(here)) == ([12, 5], len(rows))
    first = pd.read_csv("o/verdicts.csv").iloc[0]
    scores = rows[rows["dataset"] == data[0]].pivot(index="repeat", columns="penalty", values="mse")
    three_looks = stats.ttest_rel(*scores.to_numpy().T).confidence_interval(1 - 0.05 / 3)
    unskewed_end = min(first["high"] - first["difference"], first["difference"] - first["low"])
    assert unskewed_end == pytest.approx(np.ptp(three_looks) / 2)
    mb.compare(rivals, data, repeats=2, **settings | {"max_repeats": 40})
    assert pd.read_csv("o/verdicts.csv").iloc[0]["low"] == first["low"]
    assert len(here) == len(rows)


def test_each_table_is_printed_once_as_soon_as_its_verdicts_are_final(
    cli, here, unlogged, monkeypatch
):
    monkeypatch.setattr("mklbench.studies.outputs.report_files", lambda *_: {})
    printed = []

    def of_dataset(comparison):
        printed.append((comparison.dataset, len(comparison.rows), len(here)))
        return ()

    monkeypatch.setattr(terminal, "of_dataset", of_dataset)
    first, second = (f"additive-regression:n=20:M={M}:sparsity=1" for M in (1, 2))
    words = "compare --penalties l1,lp:p=2 --lam 0.1 --baselines none --sizes none"
    cli(f"{words} --datasets {first},{second} --repeats 2")
    assert printed == [(first, 4, 4), (second, 4, 8)]
    printed.clear()
    monkeypatch.setattr(Comparison, "open", property(lambda self: self.dataset == first))
    cli(f"{words} --datasets {first},{second} --repeats auto --max-repeats 6")
    assert printed == [(second, 10, 20), (first, 12, 22)]


def test_a_fixed_test_set_is_as_sure_as_its_groups_allow():
    """Two equally good methods, whose errors vary with the group."""
    rng, groups, named = np.random.default_rng(0), np.arange(300) // 30, []
    test = mb.Dataset(mb.Samples(np.empty((300, 0))), mb.Schema(), np.zeros(300))
    for _ in range(200):
        errors = rng.normal(size=(2, 10))[:, groups] + rng.normal(size=(2, 300))
        parts = [pseudo_values(lambda _, e: e.mean(), test, e, groups) for e in errors]
        named.append(Contest(pd.DataFrame(parts).T, Rules(0.01)).standing([0, 1]).behind != [])
    assert parts[0] == pytest.approx(errors[0].reshape(10, 30).mean(axis=1))
    assert 0.02 <= np.mean(named) <= 0.08


def test_the_study_uses_those_groups_and_says_what_the_test_rows_share(tmp_path):
    x, y = np.r_[X[:78], X[:2]], np.r_[Y[:78], Y[:2]]
    data = mb.Dataset(
        mb.Samples(x),
        mb.make_dataset(x, y).schema,
        y,
        clusters=np.minimum(np.arange(80) // 10, 7),
        is_test=np.arange(80) >= 40,
    )
    results = stored(tmp_path, penalties=[DummyRegressor()], datasets=[data], metric="mse")
    by_group = ((y[40:] - y[:40].mean()) ** 2).reshape(4, 10).mean(axis=1)
    width = comparisons(results)[0].summary.loc[("mse", "DummyRegressor"), "half_width"]
    assert width == pytest.approx(stats.t.ppf(0.975, 3) * stats.sem(by_group))
    assert "data: 2 of the 40 test rows repeat training rows" in " ".join(findings.notes(results))


def test_a_path_that_falls_short_leaves_the_result_standing(monkeypatch):
    settings = {"datasets": "additive-regression:n=40:M=4", "penalties": "l1", "test_rows": 50}
    (whole,), path = records(**settings), Fitter.path

    def hurried(self, training, penalty, lams, stop, rank=None):
        return path(self, training, penalty, lams, mb.Stop(1e-9, 1e-9), rank)

    monkeypatch.setattr(Fitter, "path", hurried)
    (short,) = records(**settings)
    assert (short.status, short.scores) == ("ok", whole.scores)
    assert len(short.details.path.lam) < len(whole.details.path.lam)


def test_a_baselines_components_are_not_shown_as_the_penalties(tmp_path):
    data = [mb.make_dataset(X, Y)]
    results = stored(
        tmp_path, penalties="l1", baselines="uniform", lam=100, datasets=data, repeats=2
    )
    shown = [*terminal.of_dataset(*comparisons(results)), *terminal.closing(results)]
    words = " ".join(line.words for line in shown if isinstance(line, terminal.Line))
    assert "Largest" not in words
    assert "in 2 unit(s) of l1: no kernel was selected: lam=100 is too large" in words


def test_noise_has_no_winner_and_scores_at_chance(tmp_path):
    """tests/benchmarks/test_noise.py has enough studies to measure the rate of winners."""
    found = [
        noise_study(tmp_path / f"{rows}{seed}", rows, seed, lam=0.003, kernels="gaussian:on=all")
        for rows in ("grouped", "repeated", "copied")
        for seed in range(7)
    ]
    winners, accuracies = np.transpose(found)
    assert winners.mean() <= 0.05
    assert accuracies.reshape(3, 7).mean(axis=1) == pytest.approx([0.5] * 3, abs=0.08)


@pytest.mark.parametrize("order", [1, -1])
def test_sentence_table_and_figure_have_one_leader_when_means_tie(tmp_path, order):
    """The means of a and b are equal but for rounding, which favours each in turn."""
    a, b = [[0.1, 0.2, 0.4], [0.4, 0.1, 0.2]][::order]
    assert np.mean(np.subtract(a, b)) != 0
    comparison = scored(tmp_path, {"a": a, "b": b, "c": [0.3, 0.3, 0.6]})
    standing = comparison.standings["rmse"]
    assert (standing.leader, standing.leaders) == ("a", ["a", "b"])
    places = overview.places(comparison, "rmse")
    assert places["rank"].to_dict() == {"a": 1.5, "b": 1.5, "c": 3}
    assert places["mark"].tolist() == ["best", "best", "tied"]

    picture = comparison_figures.accuracy(comparison)
    assert "paired differences from a," in picture.caption
    drawn = [ends[:, 0] for ends in picture.figure.axes[1].collections[0].get_segments()]
    from_a = [comparison.contests["rmse"].pair(label, "a") for label in "bc"]
    assert np.allclose(drawn, [(0, 0), *((pair.low, pair.high) for pair in from_a)])


def test_the_leader_ranks_first_though_it_lacks_repeats(tmp_path):
    """a beats both on the repeats that it has, while b gains more over c on its own repeats."""
    errors = {"a": [1, 1, np.nan, np.nan], "b": [2, 2, 1, np.nan], "c": [3, 3, 9, 9]}
    comparison = scored(tmp_path, errors)
    assert comparison.standings["rmse"].leader == "a"
    places = overview.places(comparison, "rmse")
    assert list(places["rank"].items()) == [("a", 1), ("b", 2), ("c", 3)]
