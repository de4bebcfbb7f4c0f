"""The lines that end a dataset, and their agreement with all else that shows a verdict."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from support import stored

import mklbench as mb
from mklbench import Results
from mklbench.analysis import conclusion
from mklbench.analysis.comparison import comparisons, verdicts
from mklbench.output import terminal
from mklbench.output.dashboard import tabs
from mklbench.output.report import comparison_figures, comparison_tables

NAMES = ["ma", "mb", "mc", "md", "me", "base"]
REPEATS = 10
WOBBLE = np.linspace(-1, 1, REPEATS)
OPPOSITE = {"ahead": "behind", "behind": "ahead"}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """Makes a comparison of methods with given errors. `base` is a baseline, and NaN a failure."""
    x = np.random.default_rng(0).normal(size=(40, 2))
    folder = stored(
        tmp_path_factory.mktemp("scored"),
        penalties={name: DummyRegressor() for name in NAMES},
        datasets=[mb.make_dataset(x, x[:, 0])],
        repeats=REPEATS,
    ).folder

    def make(errors, focus=None, covariates=None):
        results = Results(folder)
        results.manifest = results.manifest.but(study=results.manifest.study.but(focus=focus))
        base = results.methods["base"].but(role="baseline", featureless=covariates is not None)
        results.methods = results.methods | {"base": base}
        results.datasets = {
            name: info.but(covariates=covariates or 0) for name, info in results.datasets.items()
        }
        rows = results.comparison[results.comparison["penalty"].isin(list(errors))].copy()
        rows["rmse"] = [errors[name][at] for name, at in zip(rows["penalty"], rows["repeat"])]
        rows.loc[rows["rmse"].isna(), "status"] = "failed"
        results.comparison = rows
        (comparison,) = comparisons(results)
        return comparison

    return make


def random_errors(rng):
    """Errors with leads of all sizes, twins, equal means and failed repeats."""
    means = 1 + rng.choice([0, 0, 0.003, 0.05, 0.5], len(NAMES))
    spreads = rng.choice([1e-4, 0.01, 0.05], len(NAMES))
    table = pd.DataFrame(rng.normal(means, spreads, (REPEATS, len(NAMES))), columns=NAMES)
    if rng.random() < 0.5:
        table["mb"] = table["ma"]
    if rng.random() < 0.5:
        table["md"] = rng.permutation(table["mc"])
    if rng.random() < 0.3:
        table.loc[:2, "me"] = np.nan
    return table


def against(table, anchor):
    """The rows of verdicts.csv that have the anchor, turned so that it is the second."""
    rows = {}
    for row in table.itertuples():
        if row.second == anchor:
            rows[row.first] = (row.difference, row.low, row.high, row.verdict)
        elif row.first == anchor:
            verdict = OPPOSITE.get(row.verdict, row.verdict)
            rows[row.second] = (-row.difference, -row.high, -row.low, verdict)
    return pd.DataFrame(rows, ["difference", "low", "high", "verdict"]).T


def counted(words, opening):
    """The methods named in the clause with this opening, and the number that it stands for."""
    clause = re.search(rf"{opening} (.*?)( by |, the nearest| \(|\.( |$))", words)
    if not clause:
        return set(), 0
    named = set(re.findall(r"\b(?:m[a-e]|base)\b", clause[1]))
    more = re.search(r"(\d+) (more|of)", clause[1])
    return named, len(named) + (int(more[1]) if more else 0)


@pytest.mark.parametrize("seed", range(24))
def test_sentence_marks_figure_dashboard_and_file_agree(scored, seed):
    focus = None if seed % 3 else ("mc",)
    comparison = scored(random_errors(np.random.default_rng(seed)), focus)
    picture = comparison_figures.accuracy(comparison)
    anchor = re.search(r"differences from (\w+),", picture.caption)[1]
    table = verdicts([comparison]).query("metric == 'rmse'")
    assert len(table) == (5 if focus else 15)
    filed = against(table, anchor)

    def having(verdict):
        return set(filed.index[filed["verdict"] == verdict])

    order = [label.get_text() for label in picture.figure.axes[0].get_yticklabels()]
    for (low, row), (high, _) in picture.figure.axes[1].collections[0].get_segments():
        label = order[int(row)]
        expected = (0, 0) if label == anchor else tuple(filed.loc[label, ["low", "high"]])
        assert (low, high) == pytest.approx(expected)

    behind = having("behind") | ({anchor} if having("ahead") else set())
    marks = comparison_tables.scores(comparison, ["rmse"]).marks["RMSE"]
    assert set(marks.index[marks == ""]) == behind
    shown = next(terminal.of_dataset(comparison)).cells["verdict"]
    assert set(shown.index[shown == "behind"]) == behind
    assert set(shown.index[shown == "undecided"]) == having("undecided")

    (tab,) = tabs.of_study(comparison.results)
    means, differences = (panel.marks for panel in tab.panels[:2])
    assert {label for (label, _), mark in means.items() if mark.emphasis == "behind"} == behind
    for label, row in filed.iterrows():
        mark = differences[label, 0]
        assert (mark.value, mark.low, mark.high) == pytest.approx(tuple(row.iloc[:3]))
        assert mark.hint.lower().startswith(row["verdict"])

    lines = conclusion.lines(comparison)
    assert tab.finding == lines
    assert len(lines) <= 3
    assert all(anchor in line for line in lines[1:])
    beaten = re.match(rf"(?:Use {anchor} on these data: it|{anchor}) beats (\w+) by", lines[0])
    openings = {"behind": "beats", "equivalent": "Within[^:]*:", "undecided": "Undecided[^:]*:"}
    for verdict, opening in openings.items():
        named, number = counted(" ".join(lines[1:]), opening)
        if verdict == "behind" and beaten and not number:  # a lone one is named in the first line
            named, number = {beaten[1]}, 1
        assert named <= having(verdict)
        assert number == len(having(verdict))
    if beaten:
        assert beaten[1] in having("behind")
    elif having("ahead"):
        assert lines[0].startswith(f"{anchor} is behind")
    else:
        unbeaten = re.search(r"(?:than|beat|leads) (\w+) (?:in RMSE|by)", lines[0])[1]
        assert ("leads" in lines[0]) == ("cannot confirm it" in lines[0])
        assert "ahead" not in set(against(table, unbeaten)["verdict"])


def test_a_lead_is_given_with_its_size(scored):
    errors = {"ma": 1.5 + 0.01 * WOBBLE, "mb": 1.5 - 0.1 * WOBBLE, "base": 2 + 0 * WOBBLE}
    first, second = conclusion.lines(scored(errors))
    assert (
        first == "Use ma on these data: it beats base by 25% in RMSE (24 to 26); mb may match it."
    )
    assert second.startswith("Undecided against ma: mb (between ")


def test_no_difference_is_a_finding(scored):
    errors = {"ma": 0.999 + 1e-5 * WOBBLE, "mb": 1 - 1e-5 * WOBBLE, "base": 1 + 0 * WOBBLE}
    assert conclusion.lines(scored(errors)) == [
        "No method is more than 1% better than base in RMSE.",
        "Within a negligible 1% of the leader, ma: mb and base.",
    ]
    first = conclusion.lines(scored(errors, covariates=2))[0]
    assert first == "No view or feature adds more than 1% to the covariates in RMSE."
    errors["ma"] = 0.99 + 0.1 * WOBBLE
    first = conclusion.lines(scored(errors, covariates=0))[0]
    assert first.startswith("No method is shown to beat a constant in RMSE; any gain is under")


def test_a_large_lead_that_is_not_confirmed_is_given_with_its_doubt(scored):
    first = conclusion.lines(scored({"ma": 0.9 + 0.5 * WOBBLE, "base": 1 + 0 * WOBBLE}))[0]
    doubt = r"\(-\d+ to \d+\), but .* cannot confirm it\."
    assert re.fullmatch(rf"No clear winner: ma leads base by 10% in RMSE {doubt}", first)


def test_a_model_of_a_rare_class_is_not_equivalent_to_a_constant(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 2))
    y = rng.random(1500) < 1 / (1 + np.exp(4.2 - 1.3 * x[:, 0]))
    settings = {"penalties": "l1", "baselines": "covariates", "kernels": "linear", "lam": 1e-3}
    (comparison,) = comparisons(
        stored(tmp_path, datasets=[mb.make_dataset(x, y)], repeats=5, **settings)
    )
    assert comparison.contests["accuracy"].verdict("l1", "covariates") == "equivalent"
    assert re.match(r"Use l1 on .* by \d\d points in AUC", conclusion.lines(comparison)[0])
    assert "accuracy" in next(terminal.of_dataset(comparison)).cells
