"""A report of some methods, with fewer columns, for a narrow page."""

import shutil

import numpy as np
import pandas as pd
import pytest

from mklbench import InputError
from mklbench.analysis import across, conclusion, findings
from mklbench.analysis.comparison import comparisons
from mklbench.analysis.contest import Contest
from mklbench.output.report import comparison_figures
from mklbench.output.report.look import Look
from mklbench.output.tables import estimate
from mklbench.studies.leaderboard.ranks import Ranks


def test_fewer_methods_keep_the_intervals_of_all(reported):
    whole = comparisons(reported)[0]
    part = comparisons(reported.showing(["lp:p=2", "mean"]))[0]
    (pair,) = part.contests["rmse"].pairs()
    assert pair in whole.contests["rmse"].pairs()
    alone = Contest(part.scores("rmse"), part.contests["rmse"].rules).pairs()[0]
    assert pair.high - pair.low > 1.5 * (alone.high - alone.low)

    _, paired = comparison_figures.accuracy(part).figure.axes
    _, ((low, _), (high, _)) = paired.collections[0].get_segments()
    assert (low, high) == pytest.approx((pair.low, pair.high))
    assert "ols" not in " ".join(conclusion.lines(part))
    assert "Not shown: ols, which leads on data." in findings.on_hidden(part.results)


def test_fewer_methods_keep_the_correction_across_datasets():
    """On 7 datasets, winning all decides one pair, and not one of five."""
    errors = pd.DataFrame(np.add.outer(np.arange(1, 8), np.arange(6)), columns=list("abcdef"))
    assert across.rank(errors[["a", "b"]]).duels[0].verdict == "ahead"
    ranked = across.rank(errors, shown=["a", "b"])
    assert ranked.duels == across.rank(errors).duels[:1]
    assert not ranked.can_decide

    rows = errors.rename_axis("dataset").reset_index().melt("dataset", None, "penalty", "error")
    ranks = Ranks(rows.assign(status="ok", seconds=1, reference_seconds=1, n_selected=1))
    shown = ranks.showing(["a", "f"])
    assert shown.summary["mean_rank"].to_dict() == {"a": 1, "f": 2}
    assert shown.against_all("a") == ranks.against_all("a")[-1:]
    assert not shown.can_decide


def test_the_method_in_focus_is_always_shown_and_names_are_checked(reported):
    assert list(Look(("Lp-MKL (p=2)",)).shown(reported, ["ols"]).methods) == ["ols", "lp:p=2"]
    with pytest.raises(InputError, match="did you mean 'twin'"):
        Look(("twins",)).shown(reported, [])


def test_the_command_shows_less_and_keeps_every_result(reported, cli, tmp_path):
    folder = shutil.copytree(reported.folder, tmp_path / "study")
    printed = cli("report --methods lp:p=2,mean --drop-columns W/T/L,gap,seconds", str(folder))
    assert "Only 2 of the 5 methods are shown" in printed
    assert "twin" not in printed
    assert "Only 2 of the 5 methods are shown" in (folder / "report.html").read_text()
    for name in ("results.csv", "verdicts.csv"):
        assert (folder / name).read_text() == (reported.folder / name).read_text()
    source = (folder / "tables/1-data-scores.tex").read_text()
    assert "allow for all 5" in source
    assert not [word for word in ("twin", "ols ", "seconds", "gap") if word in source]
    assert "W/T/L |" not in (folder / "tables/summary.md").read_text()
    assert "unknown column 'colour'" in cli("report --drop-columns colour", str(folder), status=1)
    assert "--table-width is" in cli("report --table-width wide", str(folder), status=1)


def test_what_rounds_to_zero_has_no_sign():
    assert estimate(-1e-9, 1e-9) == "0.000 ±0.000"
