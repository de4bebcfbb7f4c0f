"""A leaderboard's tables, and their places in the terminal, the report and a page of Markdown."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from mklbench.core.wording import count
from mklbench.output import text
from mklbench.output.report import comparison_figures
from mklbench.output.report.sections import Section
from mklbench.output.style import Picture
from mklbench.output.tables import Table, estimate
from mklbench.output.terminal import Line, Shown
from mklbench.studies.leaderboard import figures
from mklbench.studies.leaderboard.ranks import Ranks
from mklbench.studies.leaderboard.standings import BOARD, VERDICTS, Leaderboard

MARKED = "* marks the datasets on which the defaults were chosen"
OWN_LOSS = "A loss in a method's name applies only to the task that it is for"
TESTS = (
    "Wins, ties and losses count datasets. The test is Wilcoxon's, on the difference of the errors "
    "over their sum, with Holm's correction for the rivals. Undecided does not mean equal."
)


def _cells(values: pd.Series, form: str) -> list[str]:
    return ["" if np.isnan(value) else format(value, form) for value in values]


def _legend(board: Leaderboard) -> str:
    has_interval = bool(board.standings.summary["rank_low"].notna().any())
    interval = ", with a 95% interval from resampling them" * has_interval
    fresh = (name for name in board.apart if set(board.parts[name]).isdisjoint(board.marked))
    return (
        f"rank is the mean over the datasets, by accuracy or RMSE{interval}. "
        + "".join(f"No default was chosen on the {name} datasets. " for name in fresh)
        + "A method ranks last where any split failed. kept is the median number of kernels, and "
        f"time is CPU time over that of {board.reference}."
    )


def ranks(board: Leaderboard, standings: Ranks, parts: dict[str, Ranks]) -> Table:
    summary = standings.summary
    ends = zip(_cells(summary["rank_low"], ".1f"), _cells(summary["rank_high"], ".1f"))
    apart = {name: part.summary["mean_rank"][summary.index] for name, part in parts.items()}
    cells = {
        "method": summary.index,
        "rank": _cells(summary["mean_rank"], ".1f"),
        "interval": [f"{low}-{high}" * bool(low) for low, high in ends],
        **{
            name: _cells(apart[name], ".1f")
            for name, part in parts.items()
            if len(part.datasets) < len(standings.datasets)
        },
        "kept": _cells(summary["n_selected"], ".0f"),
        "time": _cells(summary["relative_time"], ".2f"),
        "failed": [str(count or "") for count in summary["failed"]],
    }
    filled = pd.DataFrame({name: column for name, column in cells.items() if any(column)})
    caption = f"Mean ranks on {count(len(standings.datasets), 'dataset')}; 1 is best"
    return Table("mean-ranks", caption, filled, summary.assign(**apart).reset_index())


def duels(standings: Ranks, method: str) -> Table:
    numbers = pd.DataFrame(standings.against_all(method))
    cells = {
        "rival": numbers["second"],
        **{name: numbers[name].astype(str) for name in ("wins", "ties", "losses")},
        "p": _cells(numbers["p"], ".2g"),
        "p (Holm)": _cells(numbers["p_holm"], ".2g"),
        "verdict": numbers["verdict"],
    }
    caption = f"{method} against each rival, on {count(len(standings.datasets), 'dataset')}"
    return Table(f"duels-{method}", caption, pd.DataFrame(cells), numbers)


def main_tables(board: Leaderboard) -> Iterator[Table]:
    """A paper's: a row for each dataset and a column for each method, the best ranked first."""
    for task, score, title in (
        ("classification", "accuracy", "accuracy"),
        ("regression", "rmse", "RMSE"),
    ):
        part = board.standings.on([k for k, info in board.datasets.items() if info.task == task])
        if not part.datasets:
            continue
        order = part.summary.index
        means, ranked = part.by_dataset(part.rows[score])[order], part.ranks[order]
        spread = part.by_dataset(part.rows[score], "std")[order]
        rows = [
            [
                name + "*" * (name in board.marked),
                *(estimate(x, size=row.min()) or "failed" for x in row),
            ]
            for name, row in means.iterrows()
        ]
        rows.append(["mean rank", *_cells(ranked.mean(), ".1f")])
        best = ranked.eq(ranked.min(axis=1), axis=0) & means.notna()
        yield Table(
            score,
            f"Mean test {title} over {board.repeats} splits. {MARKED}. {OWN_LOSS}",
            pd.DataFrame(rows, columns=["dataset", *order]),
            pd.concat({score: means.stack(), "sd": spread.stack()}, axis=1).reset_index(),
            rule=len(means),
            marks=best.reset_index(drop=True)
            .map(lambda is_best: "best" * is_best)
            .reindex(range(len(rows)), fill_value=""),
        )


def datasets(board: Leaderboard) -> Table:
    rows = [
        (
            name + "*" * (name in board.marked),
            f"{len(info.classes)} classes" if info.classes else "regression",
            info.rows,
            info.features,
            len(info.kernels),
        )
        for name, info in board.datasets.items()
        if name in board.standings.datasets
    ]
    cells = pd.DataFrame(rows, columns=["dataset", "task", "rows", "features", "kernels"])
    return Table(
        "datasets",
        f"The datasets. {MARKED}",
        cells.astype(str),
    )


def failures(board: Leaderboard) -> Iterator[Table]:
    rows = board.rows[board.rows["status"].isin(["failed", "unconverged", "skipped"])]
    if len(rows):
        groups = rows.groupby(["penalty", "dataset", "status"], sort=False)["reason"]
        cells = groups.agg(splits="size", reason="first").reset_index().astype(str)
        yield Table("failures", "Where a method ranks last for want of a result", cells, keys=2)


def _differences(standings: Ranks) -> Iterator[Picture]:
    if ranking := standings.ranking:
        picture = comparison_figures.critical_difference(ranking)
        picture.figure.set_figwidth(8)  # a board has too many methods for one column
        yield picture


def sections(board: Leaderboard) -> Iterator[Section]:
    if board.rows.empty:
        return
    whole = board.standings
    items: list[Table | Picture] = [
        ranks(board, whole, board.apart),
        *_differences(whole),
        *figures.trade_offs(board),
    ]
    yield Section(BOARD, "", _legend(board), items, [datasets(board), *failures(board)])
    yield Section(VERDICTS, "", "", [])
    for method in board.focus:
        yield Section(method, "", TESTS, [duels(whole, method)])
    yield Section("Scores", "", "", list(main_tables(board)))
    for name, part in board.apart.items():
        if len(part.datasets) < len(whole.datasets):
            gist = f"{part.summary.index[0]} ranks first on {count(len(part.datasets), 'dataset')}."
            items = [
                ranks(board, part, {}),
                *_differences(part),
                *(duels(part, k) for k in board.focus),
            ]
            yield Section(f"Apart: {name}", f"{text.slug(name)}-", "", items, gist=gist)


def screen(board: Leaderboard) -> Iterator[Shown]:
    if not board.rows.empty:
        table = ranks(board, board.standings, board.apart)
        yield replace(table, cells=table.cells.drop(columns="failed", errors="ignore"))
        yield Line(_legend(board), "dim")
    for topic, answers in groupby(board.answers(), lambda answer: answer.topic):
        yield from (Line(""), Line(topic, "bold"), *(Line(a.sentence) for a in answers))
    yield Line("")


def page(board: Leaderboard) -> str:
    """It shows the figures that the report saves."""
    blocks = ["# The leaderboard", "Made by `mklbench leaderboard`. report.html has more."]
    for topic, answers in groupby(board.answers(), lambda answer: answer.topic):
        bullets = "\n".join(f"- {text.markdown(answer.sentence)}" for answer in answers)
        blocks += [f"## {text.markdown(topic)}", bullets]
    if section := next(sections(board), None):
        blocks += ["## Ranks", text.markdown(section.text)]
        for item in (*section.items, *section.details):
            figure = f"![{item.name}](figures/{text.slug(item.name)}.svg)"
            shown = figure if isinstance(item, Picture) else item.markdown().rstrip()
            blocks += [text.markdown(item.caption.rstrip(".")) + ".", shown]
    return "\n\n".join(blocks) + "\n"
