"""The leaderboard's verdicts and their checks, on made-up scores whose answers are known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from mklbench.records.board import BoardInfo, Question, Track
from mklbench.records.columns import Effort, Measured
from mklbench.records.record import Record
from mklbench.studies.leaderboard import figures, sentences, tables, verdicts, views
from mklbench.studies.leaderboard.board import the_board
from mklbench.studies.leaderboard.standings import Leaderboard

METHODS = ("mixed", "l1", "uniform", "forest")
NAMES = [f"set{number}" for number in range(9)]
MAIN = Track("main", "Main", tuple(NAMES), METHODS, 4)
OTHER = MAIN._replace(
    name="other-draw",
    about="another draw",
    members=tuple(f"{n}:k=1" for n in NAMES),
    variant_of="main",
)
STORED = the_board().manifest


def leaderboard(scores, tracks=(MAIN, OTHER), n_datasets=9):
    """`scores` gives a unit's scores from its track, method and split."""
    board = BoardInfo(
        tracks=(MAIN, OTHER),
        reference="uniform",
        alternatives=("forest",),
        marked=(),
        made_by=("1",),
        questions=(Question("Better?", "l1", ("mixed",), track="main"),),
    )
    measured = Measured(effort=Effort(seconds=1, parameters=""))
    records = [
        Record(
            dataset=dataset,
            penalty=method,
            role="penalty",
            repeat=repeat,
            status="ok",
            scores=scores(track, method, repeat),
            measured=measured,
        )
        for track in tracks
        for dataset in track.members[:n_datasets]
        for method in METHODS
        for repeat in range(4)
    ]
    datasets = {record.dataset: STORED.datasets["pima"] for record in records}
    manifest = STORED.but(datasets=datasets, methods={m: STORED.methods[m] for m in METHODS})
    return Leaderboard.of(manifest, board, manifest.methods, records, [])


def briers(**of_mixed):
    """Scores whose accuracy and Brier score disagree. `of_mixed` is by track and split."""

    def scores(track, method, repeat):
        by_split = of_mixed.get("main" if track is MAIN else "other", [0.16] * 4)
        brier = {"mixed": by_split[repeat], "l1": 0.25, "uniform": 0.64, "forest": 0.36}[method]
        return {"brier": brier, "accuracy": brier}

    return scores


def said(board):
    return " ".join(answer.sentence for answer in sentences.answers(board))


def test_classes_are_ranked_by_the_brier_score_and_leads_are_in_its_root():
    board = leaderboard(briers())
    ((_, _, first, over_reference, over_others),) = verdicts.advice(board)
    assert (first, over_reference.rival, over_others.rival) == ("mixed", "uniform", "forest")
    assert over_reference.error_saved == pytest.approx(1 - 0.4 / 0.8)
    assert tables.summary(board).cells.iloc[0].tolist() == [
        "Main",
        "9",
        "mixed",
        "50.0%",
        "forest",
        "33.3%",
    ]
    assert "holds with each half of the splits and another draw." in said(board)
    assert "1 of 1 keep" in said(board)
    assert set(board.rows["track"]) == {"main"}


def test_without_one_methods_probabilities_all_are_ranked_by_accuracy():
    def scores(track, method, repeat):
        both = briers()(track, method, repeat)
        return {"accuracy": both["accuracy"]} if method == "forest" else both

    board = leaderboard(scores)
    assert board.overall.best_first == ["uniform", "forest", "l1", "mixed"]
    assert "ranked by accuracy, since there is no Brier score for forest." in said(board)


@pytest.mark.parametrize(
    ("of_mixed", "change"),
    [
        ({"main": [0.26, 0.26, 0.01, 0.01]}, "the first half of the splits"),
        ({"main": [0.01, 0.01, 0.26, 0.26]}, "the second half of the splits"),
        ({"other": [0.3] * 4}, "another draw"),
    ],
)
def test_a_verdict_that_does_not_hold_is_shown_so(of_mixed, change):
    board = leaderboard(briers(**of_mixed))
    (table,) = tables.checks(board)
    assert table.cells.query("holds == 'no'")["with"].tolist() == [change]
    assert f"does not hold with {change} (behind)" in said(board) and "0 of 1 keep" in said(board)
    assert "Better? Not settled." in said(board)
    assert next(sentences.opening(board)).sentence.startswith("mixed ranks first")


def test_a_track_opens_with_the_answer_to_its_first_question():
    board = leaderboard(briers())
    opening = next(sentences.opening(board)).sentence
    assert opening.startswith("mixed is clearly ahead of l1, with 20.0% less error.")
    assert "Not settled" not in said(board)


def test_a_lead_too_small_to_print_is_not_called_zero():
    assert "with under 0.1% less error" in said(leaderboard(briers(main=[0.2498] * 4)))


def test_an_axis_over_a_few_per_cent_labels_each_tick_with_its_value():
    board = leaderboard(briers())
    columns = {"avoidable_error": [0.018, 0.039], "n_selected": [1, 5], "relative_time": 1}
    ranks = SimpleNamespace(summary=pd.DataFrame(columns, index=["mixed", "l1"]))
    (axes,) = next(figures.trade_offs(board, ranks)).figure.axes
    shown = [float(label.get_text().rstrip("%")) for label in axes.get_yticklabels()]
    assert shown == pytest.approx(100 * axes.get_yticks())


@pytest.mark.parametrize(("brier", "is_small"), [(0.247, True), (0.253, True), (0.24, False)])
def test_a_clear_difference_inside_the_margin_is_called_so(brier, is_small):
    sentence = said(leaderboard(briers(main=[brier] * 4)))
    assert "mixed is clearly" in sentence
    assert ("under 1% may be negligible" in sentence) == is_small


def test_a_check_that_was_not_run_or_could_not_fail_is_not_claimed():
    assert "not checked here with another draw" in said(leaderboard(briers(), tracks=[MAIN]))
    few = said(leaderboard(briers(), n_datasets=5))
    assert "takes at least 6 datasets" in few and "too few datasets" in few and "check" not in few


def test_methods_that_never_met_can_be_shown_together():
    apart = MAIN._replace(name="apart", members=("x",), methods=("uniform", "forest"))
    tracks = (MAIN._replace(methods=METHODS[:3]), apart)
    board = leaderboard(briers(), tracks, n_datasets=1)
    board = replace(board, board=board.board.but(tracks=tracks), shown=("mixed", "forest"))
    titles = [section.title for section in views.sections(board)]
    assert {"main", "apart"} <= set(titles) and "mixed" not in titles


def test_a_lead_that_rests_on_one_half_of_the_splits_is_not_called_clear():
    (advice,) = verdicts.advice(leaderboard(briers(main=np.array([0.4, 0.4, 0.0, 0.0]))))
    assert (advice.over_reference.doubt, advice.over_others.verdict) == ("", "ahead")
    assert advice.over_others.doubt.startswith("not settled")
