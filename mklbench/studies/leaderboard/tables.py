"""The tables of a leaderboard's report."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mklbench.core.wording import count
from mklbench.data.targets import TARGET_TYPES
from mklbench.output.tables import Table, estimate
from mklbench.studies.leaderboard.ranks import Ranks
from mklbench.studies.leaderboard.sentences import too_few
from mklbench.studies.leaderboard.standings import RANKED_BY, Leaderboard

MARKED = "* marks the datasets on which the defaults were chosen"
OWN_LOSS = "A loss in a method's name applies only to the task that it is for"
SCORE_TITLES = {"rmse": "RMSE"}  # where a score's name will not do
MOST_ACROSS = 8  # columns of scores that a screen shows at once


def _cells(values: pd.Series, form: str) -> list[str]:
    """Format numbers for a table, with an empty cell for NaN."""
    return ["" if np.isnan(value) else format(value, form) for value in values]


def _marked(leaderboard: Leaderboard, dataset: str) -> str:
    """A dataset's name, with a star if the defaults were chosen on it."""
    return f"{dataset}*" if dataset in leaderboard.board.marked else dataset


def mean_ranks(ranks: Ranks, parts: dict[str, Ranks]) -> Table:
    """The table of each method's mean rank and costs. Empty columns are left out.

    Each of `parts` adds a column of mean ranks.
    """
    summary = ranks.summary
    interval_ends = zip(_cells(summary["rank_low"], ".1f"), _cells(summary["rank_high"], ".1f"))
    in_parts = {name: part.summary["mean_rank"][summary.index] for name, part in parts.items()}
    cells = {
        "method": summary.index,
        "rank": _cells(summary["mean_rank"], ".1f"),
        "interval": [f"{low}-{high}" if low else "" for low, high in interval_ends],
        **{name: _cells(in_part, ".1f") for name, in_part in in_parts.items()},
        "avoidable error": _cells(summary["avoidable_error"], ".0%"),
        "kept": _cells(summary["n_selected"], ".0f"),
        "time": _cells(summary["relative_time"], ".2f"),
        "failed": [str(failed or "") for failed in summary["failed"]],
    }
    filled = pd.DataFrame({name: column for name, column in cells.items() if any(column)})
    caption = f"Mean ranks on {count(len(ranks.datasets), 'dataset')}; 1 is best"
    return Table("mean-ranks", caption, filled, summary.assign(**in_parts).reset_index())


def duels(ranks: Ranks, method: str) -> Table:
    """One method's wins, ties and losses against each rival, with the verdicts."""
    numbers = pd.DataFrame(ranks.against_all(method))
    cells = {
        "rival": numbers["second"],
        **{name: numbers[name].astype(str) for name in ("wins", "ties", "losses")},
        "error saved": _cells(numbers["error_saved"], "z.1%"),
        "p": _cells(numbers["p"], ".2g"),
        "p (Holm)": _cells(numbers["p_holm"], ".2g"),
        "verdict": numbers["verdict"] if ranks.can_decide else "too few datasets",
    }
    caption = f"{method} against each rival, on {count(len(ranks.datasets), 'dataset')}"
    if not ranks.can_decide:
        caption += f". {too_few(ranks)}"
    return Table(f"duels-{method}", caption, pd.DataFrame(cells), numbers)


def scores(leaderboard: Leaderboard, task: str) -> Table:
    """Every method's mean score and its spread on each dataset with one kind of target.

    The methods come best first. They are the rows if they outnumber the datasets.
    """
    ranks = leaderboard.by_task[task]
    target_type = TARGET_TYPES[task]
    score = target_type.main_score if target_type.main_score in RANKED_BY else target_type.row_score
    order = ranks.summary.index
    means = ranks.over_splits(ranks.rows[score])[order]
    spreads = ranks.over_splits(ranks.rows[score], "std")[order]
    ranked = ranks.by_dataset[order]
    is_best = ranked.eq(ranked.min(axis=1), axis=0) & means.notna()

    names = {dataset: _marked(leaderboard, dataset) for dataset in ranks.datasets}
    cells = pd.DataFrame(index=[*names.values(), "mean rank"], columns=order, dtype=str)
    for dataset, row in means.iterrows():
        cells.loc[names[dataset]] = [
            estimate(mean, spread, size=row.min()) or "failed"
            for mean, spread in zip(row, spreads.loc[dataset])
        ]
    cells.loc["mean rank"] = _cells(ranked.mean(), ".1f")
    marks = is_best.rename(index=names).map(lambda best: "best" if best else "")
    rule = None
    if len(order) > len(names):
        cells, marks = cells.T, marks.T
        cells.insert(0, "method", cells.index)
    else:
        rule = len(names)
        cells.insert(0, "dataset", cells.index)
        if len(order) > MOST_ACROSS:  # the bold cell may be out of sight
            cells.insert(1, "best", [*map(_best, is_best.to_dict("records")), ""])

    title = SCORE_TITLES.get(score, score)
    caption = (
        f"Test {title}: mean ± standard deviation over {leaderboard.board.repeats} splits. The "
        f"best mean on each dataset is bold, which is no test. {MARKED}. {OWN_LOSS}"
    )
    numbers = pd.concat({score: means.stack(), "sd": spreads.stack()}, axis=1).reset_index()
    return Table(score, caption, cells.rename_axis(columns=None), numbers, rule, marks=marks)


def _best(is_best: dict[str, bool]) -> str:
    """The best method on a dataset, and the number that tie with it."""
    names = [name for name, best in is_best.items() if best]
    return f"{names[0]} and {len(names) - 1} more" if len(names) > 1 else "".join(names)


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
