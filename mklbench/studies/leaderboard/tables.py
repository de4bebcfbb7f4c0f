"""The tables of a leaderboard's report."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mklbench.output.tables import Table, estimate
from mklbench.studies.leaderboard import verdicts
from mklbench.studies.leaderboard.ranks import Ranks
from mklbench.studies.leaderboard.sentences import scope, too_few
from mklbench.studies.leaderboard.standings import Leaderboard
from mklbench.studies.leaderboard.verdicts import TOO_FEW, Lead

MARKED = "* marks the datasets on which the defaults were chosen"
OWN_LOSS = "A loss in a method's name applies only to the task that it is for"
# The scores that get a paper's main table, each with its title and whether more is better.
SCORES = {
    "brier": ("Test Brier score", False),
    "accuracy": ("Test accuracy", True),
    "rmse": ("Test RMSE", False),
    "c_index": ("Test C index", True),
    "decoys_kept": ("Decoys kept", False),
}
MOST_ACROSS = 8  # columns of scores that a screen shows at once


def _cells(values: pd.Series, form: str) -> list[str]:
    """Format numbers for a table, with an empty cell for NaN."""
    return ["" if np.isnan(value) else format(value, form) for value in values]


def _filled(cells: dict[str, list[str]]) -> pd.DataFrame:
    """A table of these columns, less the empty ones."""
    return pd.DataFrame({name: column for name, column in cells.items() if any(column)})


def _dataset_names(leaderboard: Leaderboard, datasets: list[str]) -> dict[str, str]:
    """Each dataset's plain name, with a star if it is marked, and if need be its track."""
    board = leaderboard.board
    names = {}
    for dataset in datasets:
        plain = board.plain_name(dataset)
        star = "*" if board.is_marked(dataset) else ""
        needs_track = dataset != plain and len(leaderboard.tracks) > 1
        track = f" ({board.track_of(dataset).name})" if needs_track else ""
        names[dataset] = plain + star + track
    return names


def summary(leaderboard: Leaderboard) -> Table:
    """For each kind of data, the method that ranks first and by how much it leads."""

    def cell(lead: Lead | None) -> str:
        if lead is None:
            return ""
        doubt = f" ({lead.doubt})" if lead.doubt else ""
        return f"{lead.error_saved:z.1%}{doubt}"

    found = verdicts.advice(leaderboard)
    cells = {
        "data": [advice.track.about for advice in found],
        "sets": [str(len(advice.ranks.datasets)) for advice in found],
        "ranks first": [advice.first for advice in found],
        f"lead over {leaderboard.reference}": [cell(advice.over_reference) for advice in found],
        "best of the other kind": [a.over_others.rival if a.over_others else "" for a in found],
        "lead over that": [cell(advice.over_others) for advice in found],
    }
    caption = (
        "What to use. A lead is the share of error saved on the median dataset, and is clear "
        "unless it says otherwise. Its test allows for the pick of the first. Its size may "
        "flatter that. One kind of method uses the dictionary of kernels, and the other does not"
    )
    return Table("summary", caption, _filled(cells))


def places(leaderboard: Leaderboard, method: str) -> Table:
    """One method's place on each track, with its lead over the reference and its verdicts."""
    rows = []
    for track, ranks in leaderboard.tracks.items():
        if method not in ranks.methods:
            continue
        tally = Counter(duel.verdict for duel in ranks.against_all(method))
        row = {
            "track": track.name,
            "datasets": str(len(ranks.datasets)),
            "place": f"{ranks.place(method)} of {len(ranks.methods)}",
            "rank": f"{ranks.mean_ranks[method]:.1f}",
            "saved": f"{ranks.errors_saved(leaderboard.reference)[method]:z.1%}",
            "beats": str(tally["ahead"]) if ranks.can_decide else "too few",
            "loses to": str(tally["behind"]) if ranks.can_decide else "too few",
        }
        rows.append(row)
    return Table(f"places-{method}", f"{method} on each track", pd.DataFrame(rows))


def by_track(leaderboard: Leaderboard) -> Table:
    """Each method's mean rank on each track, in the order of the first track that has it."""
    columns = {track.name: ranks.mean_ranks for track, ranks in leaderboard.tracks.items()}
    order = list(dict.fromkeys(method for ranks in columns.values() for method in ranks.index))
    numbers = pd.DataFrame(columns).loc[order].rename_axis("penalty")
    cells = pd.DataFrame(
        {"method": order} | {name: _cells(numbers[name], ".1f") for name in numbers}
    )
    is_best = (numbers == numbers.min()).reset_index(drop=True)
    marks = is_best.map(lambda best: "best" if best else "")
    caption = "Mean rank on each track, among that track's methods; 1 is best"
    return Table("tracks", caption, cells, numbers.reset_index(), marks=marks)


def mean_ranks(leaderboard: Leaderboard, ranks: Ranks, parts: dict[str, Ranks]) -> Table:
    """The table of each method's mean rank, lead and costs. Empty columns are left out.

    Each of `parts` adds a column of mean ranks.
    """
    in_parts = {name: part.mean_ranks for name, part in parts.items()}
    numbers = ranks.summary.assign(
        error_saved=ranks.errors_saved(leaderboard.reference), **in_parts
    )

    def column(name: str, form: str) -> list[str]:
        return _cells(numbers[name], form) if name in numbers else []

    interval_ends = zip(column("rank_low", ".1f"), column("rank_high", ".1f"))
    ran_alike = ranks.ran.all(axis=None)
    cells = {
        "method": list(numbers.index),
        "rank": column("mean_rank", ".1f"),
        "interval": [f"{low}-{high}" if low else "" for low, high in interval_ends],
        "datasets": [] if ran_alike else column("datasets", ".0f"),
        **{name: column(name, ".1f") for name in in_parts},
        "saved": column("error_saved", "z.1%"),
        "avoidable error": column("avoidable_error", ".0%"),
        # Means over different datasets would not compare.
        "accuracy": column("accuracy", ".3f") if ran_alike else [],
        "C": column("c_index", ".3f") if ran_alike else [],
        "kept": column("n_selected", ".0f"),
        "decoys kept": column("decoys_kept", ".1f"),
        "time": column("relative_time", ".2f"),
        "failed": [str(failed or "") for failed in numbers["failed"]],
    }
    caption = f"Mean ranks on {scope(ranks)}; 1 is best"
    if not ran_alike:
        caption += ". Each method is ranked on the tracks that have it, so compare with care"
    return Table("mean-ranks", caption, _filled(cells), numbers.reset_index())


def checks(leaderboard: Leaderboard) -> Iterator[Table]:
    """Each question's deciding duel on all the results and under each check, if there are any."""
    rows = []
    for finding in verdicts.findings(leaderboard):
        question = {"question": finding.question.title}
        rows.append(question | _of_tests("all results", finding.tests) | {"holds": ""})
        for change, tests in finding.checks.items():
            holds = "no" if change in finding.failed_checks else "yes"
            rows.append(question | _of_tests(change, tests) | {"holds": holds})
    if not rows:
        return
    numbers = pd.DataFrame(rows)
    cells = {
        "question": numbers["question"].mask(numbers["question"].duplicated(), ""),
        "with": numbers["with"],
        "method": numbers["first"],
        "wins-ties-losses": numbers[["wins", "ties", "losses"]].astype(str).agg("-".join, axis=1),
        "saved": _cells(numbers["error_saved"], "z.1%"),
        "p (Holm)": _cells(numbers["p_holm"], ".2g"),
        "verdict": numbers["verdict"],
        "holds": numbers["holds"],
    }
    caption = "Each verdict, and whether the same test gives it again"
    yield Table("checks", caption, pd.DataFrame(cells), numbers, keys=2)


def _of_tests(change: str, tests: verdicts.Tests) -> dict[str, object]:
    return {"with": change, **tests.best._asdict(), "verdict": tests.verdict}


def duels(ranks: Ranks, method: str) -> Table:
    """One method's wins, ties and losses against each rival, with the verdicts."""
    numbers = pd.DataFrame(ranks.against_all(method))
    cells = {
        "rival": numbers["second"],
        **{name: numbers[name].astype(str) for name in ("wins", "ties", "losses")},
        "error saved": _cells(numbers["error_saved"], "z.1%"),
        "p": _cells(numbers["p"], ".2g"),
        "p (Holm)": _cells(numbers["p_holm"], ".2g"),
        "verdict": numbers["verdict"] if ranks.can_decide else TOO_FEW,
    }
    caption = f"{method} against each rival, on {scope(ranks)}"
    if not ranks.can_decide:
        caption += f". {too_few(ranks)}"
    return Table(f"duels-{method}", caption, pd.DataFrame(cells), numbers)


def scores(leaderboard: Leaderboard) -> Iterator[Table]:
    """A paper's main tables: one for each of SCORES that any method has."""
    for score, (title, more_is_better) in SCORES.items():
        ranks = leaderboard.overall.by(score, more_is_better)
        if ranks.datasets:
            yield _scores(leaderboard, ranks, score, title)


def _scores(leaderboard: Leaderboard, ranks: Ranks, score: str, title: str) -> Table:
    """Every method's mean score and its spread on each dataset, with `ranks` by that score.

    The methods come best first. They are the rows if they outnumber the datasets.
    """
    order = ranks.mean_ranks.index
    means = ranks.over_splits(ranks.rows[score])[order]
    spreads = ranks.over_splits(ranks.rows[score], "std")[order]
    ranked = ranks.by_dataset[order]
    is_best = ranked.eq(ranked.min(axis=1), axis=0) & means.notna()

    names = _dataset_names(leaderboard, ranks.datasets)
    texts = {}
    for dataset, row in means.iterrows():
        gaps = np.where(ranks.ran.loc[dataset, order], "failed", "").tolist()
        size = row.min()
        texts[names[dataset]] = [
            estimate(mean, spread, size) or gap
            for mean, spread, gap in zip(row, spreads.loc[dataset], gaps)
        ]
    texts["mean rank"] = _cells(ranks.mean_ranks, ".1f")
    cells = pd.DataFrame(texts, order).T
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

    repeats = sorted({leaderboard.board.track_of(name).repeats for name in ranks.datasets})
    splits = f"{repeats[0]} to {repeats[-1]}" if len(repeats) > 1 else repeats[0]
    caption = (
        f"{title}: mean ± standard deviation over {splits} splits, and the mean rank by this "
        f"score. The best mean on each dataset is bold, which is no test. {MARKED}. {OWN_LOSS}"
    )
    numbers = pd.concat({score: means.stack(), "sd": spreads.stack()}, axis=1)
    numbers = numbers[ranks.ran[order].stack()].rename_axis(["dataset", "penalty"]).reset_index()
    return Table(score, caption, cells.rename_axis(columns=None), numbers, rule, marks=marks)


def _best(is_best: dict[str, bool]) -> str:
    """The best method on a dataset, and the number that tie with it."""
    names = [name for name, best in is_best.items() if best]
    return f"{names[0]} and {len(names) - 1} more" if len(names) > 1 else "".join(names)


def datasets(leaderboard: Leaderboard) -> Table:
    """The target and the size of each dataset on which the methods are ranked."""
    rows = []
    for dataset, name in _dataset_names(leaderboard, leaderboard.overall.datasets).items():
        info, track = leaderboard.datasets[dataset], leaderboard.board.track_of(dataset)
        rows.append((name, track.name, info.target_type.description, info.rows, info.features))
    cells = pd.DataFrame(rows, columns=["dataset", "track", "task", "rows", "features"])
    return Table("datasets", f"The datasets. {MARKED}", cells.astype(str))


def failures(leaderboard: Leaderboard) -> Iterator[Table]:
    """A table of the units that gave no result, if there are any."""
    rows = leaderboard.rows
    failed = rows[rows["status"].isin(["failed", "unconverged", "skipped"])]
    if len(failed):
        groups = failed.groupby(["penalty", "dataset", "status"], sort=False)["reason"]
        cells = groups.agg(splits="size", reason="first").reset_index().astype(str)
        yield Table("failures", "Where a method ranks last for want of a result", cells, keys=2)
