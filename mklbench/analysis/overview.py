"""Where each method stands on each dataset, and over all of them."""

import pandas as pd

from mklbench.analysis.comparison import Comparison

OUTCOMES = ["wins", "ties", "losses"]
# What a verdict is for the first of a pair, and for the second. Any other is a tie.
SIDES = {"ahead": ("wins", "losses"), "behind": ("losses", "wins")}


def places(comparison: Comparison, metric: str) -> pd.DataFrame:
    """The standing in one score as a table: each method's rank and mark, the leader first."""
    standing = comparison.standings.get(metric)
    if standing is None:
        return pd.DataFrame({"rank": 1.0, "mark": ""}, comparison.having(metric))
    return pd.DataFrame({"rank": standing.ranks, "mark": standing.marks})


def _outcomes(comparison: Comparison) -> pd.DataFrame:
    """Each method's verdicts, counted. A tie is equivalent, or undecided."""
    counts = {label: dict.fromkeys(OUTCOMES, 0) for label in comparison.methods}
    contest = comparison.contests.get(comparison.headline)
    if contest:
        for first, second in contest.family:
            of_first, of_second = SIDES.get(contest.verdict(first, second), ("ties", "ties"))
            counts[first][of_first] += 1
            counts[second][of_second] += 1
    return pd.DataFrame.from_dict(counts, orient="index")


def placings(comparisons: list[Comparison]) -> pd.DataFrame:
    """A row for each dataset and method: its mean, rank and outcomes in the main score."""
    tables = [
        places(comparison, comparison.headline)
        .join([comparison.summary.loc[comparison.headline], _outcomes(comparison)])
        .assign(dataset=comparison.dataset, metric=comparison.headline)
        .assign(repeats=comparison.rows.groupby("penalty").size())
        .reset_index(names="penalty")
        for comparison in comparisons
    ]
    columns = ["dataset", "metric", "penalty", "mean", "half_width", "rank", "mark", *OUTCOMES]
    return pd.concat(tables, ignore_index=True)[[*columns, "repeats"]]


def overall(table: pd.DataFrame) -> pd.DataFrame:
    """Sum up a table of `placings`: each method's outcomes and its mean rank, the best first."""
    methods = table.groupby("penalty", sort=False)
    totals = methods[OUTCOMES].sum().astype(int)
    totals = totals.assign(rank=methods["rank"].mean(), datasets=methods.size())
    return totals.sort_values("rank", kind="stable")
