"""Where each method stands on each dataset, and over all of them."""

from functools import lru_cache

import pandas as pd

from mklbench.analysis.comparison import Comparison

OUTCOMES = ["wins", "ties", "losses"]
# What a verdict is for the first of a pair, and for the second. Any other is a tie.
SIDES = {"ahead": ("wins", "losses"), "behind": ("losses", "wins")}


@lru_cache(maxsize=16)  # each table and figure of a dataset asks again
def places(comparison: Comparison, metric: str) -> pd.DataFrame:
    """The standing of all methods in one score, as a table whose first row is the leader.

    Each method has its paired difference from the leader with that interval, its rank, and its
    mark: "best" if it leads or ties, "tied" if it cannot be ruled out as best, and else "".
    """
    contest = comparison.contests.get(metric)
    if contest is None:
        alone = {"difference": 0.0, "low": 0.0, "high": 0.0, "rank": 1.0, "mark": ""}
        return pd.DataFrame(alone, comparison.having(metric))
    standing = contest.standing(contest.methods)
    marks = dict.fromkeys(standing.ranks, "tied")  # unless one of the next two lines applies
    marks |= dict.fromkeys([*standing.behind, *_called_behind(comparison, metric)], "")
    marks |= dict.fromkeys(standing.leaders, "best")
    pairs = pd.DataFrame(contest.pair(label, standing.leader) for label in standing.ranks)
    table = pairs.set_index("first")[["difference", "low", "high"]].rename_axis(None)
    return table.assign(rank=pd.Series(standing.ranks), mark=pd.Series(marks))


def _called_behind(comparison: Comparison, metric: str) -> list[str]:
    """The methods that the sentences call clearly behind, which a table must not call tied.

    The sentences judge the penalties among themselves, and each baseline against their leader.
    """
    penalties = comparison.contenders(metric)
    if not penalties:
        return []
    contest = comparison.contests[metric]
    standing = contest.standing(penalties)
    baselines = [label for label in contest.methods if label not in penalties]
    pairs = [contest.pair(standing.leader, label) for label in baselines]
    return standing.behind + [pair.second for pair in pairs if pair.verdict == "ahead"]


def _outcomes(comparison: Comparison) -> pd.DataFrame:
    """Each method's verdicts against all others, counted. A tie is equivalent, or undecided."""
    counts = {label: dict.fromkeys(OUTCOMES, 0) for label in comparison.methods}
    contest = comparison.contests.get(comparison.headline)
    pairs = contest.pairs() if contest else []
    for pair in pairs:
        first, second = SIDES.get(pair.verdict, ("ties", "ties"))
        counts[pair.first][first] += 1
        counts[pair.second][second] += 1
    return pd.DataFrame.from_dict(counts, orient="index")


def placings(comparisons: list[Comparison]) -> pd.DataFrame:
    """A row for each dataset and method: its mean, rank and outcomes in the main score."""
    tables = [
        places(comparison, comparison.headline)[["rank", "mark"]]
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
