"""The tables of a leaderboard's report."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mklbench.analysis.across import fewest_for_a_verdict
from mklbench.core.wording import count
from mklbench.data.targets import TARGET_TYPES
from mklbench.output.tables import Table, estimate
from mklbench.studies.leaderboard.ranks import Ranks
from mklbench.studies.leaderboard.standings import RANKED_BY, Leaderboard

MARKED = "* marks the datasets on which the defaults were chosen"
OWN_LOSS = "A loss in a method's name applies only to the task that it is for"
SCORE_TITLES = {"rmse": "RMSE"}  # where a score's name will not do


def _cells(values: pd.Series, form: str) -> list[str]:
    """Format numbers for a table, with an empty cell for NaN."""
    return ["" if np.isnan(value) else format(value, form) for value in values]


def _marked(leaderboard: Leaderboard, dataset: str) -> str:
    """A dataset's name, with a star if the defaults were chosen on it."""
    return f"{dataset}*" if dataset in leaderboard.board.marked else dataset


def mean_ranks(ranks: Ranks, parts: dict[str, Ranks]) -> Table:
    """The table of each method's mean rank and costs. Empty columns are left out.

    Each of `parts` adds a column of mean ranks, unless it covers all the datasets.
    """
    summary = ranks.summary
    interval_ends = zip(_cells(summary["rank_low"], ".1f"), _cells(summary["rank_high"], ".1f"))
    in_parts = {name: part.summary["mean_rank"][summary.index] for name, part in parts.items()}
    n_datasets = len(ranks.datasets)
    smaller_parts = [name for name, part in parts.items() if len(part.datasets) < n_datasets]
    cells = {
        "method": summary.index,
        "rank": _cells(summary["mean_rank"], ".1f"),
        "interval": [f"{low}-{high}" if low else "" for low, high in interval_ends],
        **{name: _cells(in_parts[name], ".1f") for name in smaller_parts},
        "kept": _cells(summary["n_selected"], ".0f"),
        "time": _cells(summary["relative_time"], ".2f"),
        "failed": [str(failed or "") for failed in summary["failed"]],
    }
    filled = pd.DataFrame({name: column for name, column in cells.items() if any(column)})
    caption = f"Mean ranks on {count(n_datasets, 'dataset')}; 1 is best"
    return Table("mean-ranks", caption, filled, summary.assign(**in_parts).reset_index())


def duels(ranks: Ranks, method: str) -> Table:
    """One method's wins, ties and losses against each rival, with the verdicts."""
    numbers = pd.DataFrame(ranks.against_all(method))
    too_few = len(ranks.datasets) < fewest_for_a_verdict(len(numbers))
    cells = {
        "rival": numbers["second"],
        **{name: numbers[name].astype(str) for name in ("wins", "ties", "losses")},
        "error saved": _cells(numbers["error_saved"], ".1%"),
        "p": _cells(numbers["p"], ".2g"),
        "p (Holm)": _cells(numbers["p_holm"], ".2g"),
        "verdict": "too few datasets" if too_few else numbers["verdict"],
    }
    caption = f"{method} against each rival, on {count(len(ranks.datasets), 'dataset')}"
    return Table(f"duels-{method}", caption, pd.DataFrame(cells), numbers)


def scores(leaderboard: Leaderboard) -> Iterator[Table]:
    """For each kind of target among the datasets, a table of every method's score on each."""
    for task, target_type in TARGET_TYPES.items():
        names = [name for name, info in leaderboard.datasets.items() if info.task == task]
        ranks = leaderboard.overall.on(names)
        if ranks.datasets:
            main, plainest = target_type.main_score, target_type.row_score
            yield _scores(leaderboard, ranks, main if main in RANKED_BY else plainest)


def _scores(leaderboard: Leaderboard, ranks: Ranks, score: str) -> Table:
    """The mean score, with a row for each dataset and a column for each method, the best first."""
    order = ranks.summary.index
    means = ranks.over_splits(ranks.rows[score])[order]
    spreads = ranks.over_splits(ranks.rows[score], "std")[order]
    ranked = ranks.by_dataset[order]
    rows = []
    for dataset, row in means.iterrows():
        cells = [estimate(mean, size=row.min()) or "failed" for mean in row]
        rows.append([_marked(leaderboard, dataset), *cells])
    rows.append(["mean rank", *_cells(ranked.mean(), ".1f")])
    is_best = ranked.eq(ranked.min(axis=1), axis=0) & means.notna()
    marks = is_best.reset_index(drop=True).map(lambda best: "best" if best else "")
    title = SCORE_TITLES.get(score, score)
    return Table(
        score,
        f"Mean test {title} over {leaderboard.board.repeats} splits. {MARKED}. {OWN_LOSS}",
        pd.DataFrame(rows, columns=["dataset", *order]),
        pd.concat({score: means.stack(), "sd": spreads.stack()}, axis=1).reset_index(),
        rule=len(means),
        marks=marks.reindex(range(len(rows)), fill_value=""),
    )


def datasets(leaderboard: Leaderboard) -> Table:
    """The target and the size of each dataset on which the methods are ranked."""
    rows = [
        (
            _marked(leaderboard, name),
            info.target_type.description,
            info.rows,
            info.features,
            len(info.kernels),
        )
        for name, info in leaderboard.datasets.items()
        if name in leaderboard.overall.datasets
    ]
    cells = pd.DataFrame(rows, columns=["dataset", "task", "rows", "features", "kernels"])
    return Table("datasets", f"The datasets. {MARKED}", cells.astype(str))


def failures(leaderboard: Leaderboard) -> Iterator[Table]:
    """A table of the units that gave no result, if there are any."""
    rows = leaderboard.rows
    failed = rows[rows["status"].isin(["failed", "unconverged", "skipped"])]
    if len(failed):
        groups = failed.groupby(["penalty", "dataset", "status"], sort=False)["reason"]
        cells = groups.agg(splits="size", reason="first").reset_index().astype(str)
        yield Table("failures", "Where a method ranks last for want of a result", cells, keys=2)
