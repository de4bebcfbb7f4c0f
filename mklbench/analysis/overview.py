"""Where each method stands on each dataset, and over all of them."""

from functools import lru_cache

import pandas as pd

from mklbench.analysis.comparison import Comparison

OUTCOMES = ["wins", "ties", "losses"]


@lru_cache(maxsize=16)  # each table and figure of a dataset asks again
def places(comparison: Comparison, metric: str) -> pd.DataFrame:
    """For each method, the best first: its paired difference from the leader with that interval,
    its rank, and its mark: "best", "tied" if it cannot be ruled out as best, or none.
    """
    if not (contest := comparison.contests.get(metric)):
        alone = {"difference": 0.0, "low": 0.0, "high": 0.0, "rank": 1.0, "mark": ""}
        return pd.DataFrame(alone, comparison.having(metric))
    whole = contest.standing(contest.methods)
    behind = set(whole.behind)
    # Whoever the sentences call clearly behind is so here, though the field is larger.
    if penalties := comparison.contenders(metric):
        own = contest.standing(penalties) if len(penalties) > 1 else None
        best = own.leader if own else penalties[0]
        baselines = (label for label in contest.methods if label not in penalties)
        behind |= {label for label in baselines if contest.pair(best, label).verdict == "ahead"}
        behind |= set(own.behind if own else ())
    pairs = pd.DataFrame(contest.pair(label, whole.leader) for label in contest.methods)
    found = pairs.set_index("first")[["difference", "low", "high"]].rename_axis(None)
    gains = _gains(comparison, metric)
    marks = [
        "best" if gain == gains[whole.leader] else "" if label in behind else "tied"
        for label, gain in gains.items()
    ]
    ranks = gains.rank(ascending=False, na_option="bottom")
    return found.assign(rank=ranks, mark=marks).sort_values("rank", kind="stable")


def _gains(comparison: Comparison, metric: str) -> pd.Series:
    """Over the best method that has the most repeats, so that a leader's missing repeats cannot
    change the order of the others.
    """
    merits = comparison.merits(metric)
    anchor = merits.loc[:, merits.count() == merits.count().max()].mean().idxmax()
    # Equal means differ by rounding, when their terms come in another order.
    size = merits.mean().abs().median() or 1.0
    return (merits.sub(merits[anchor], axis=0).mean() / size).round(12)


def _outcomes(comparison: Comparison) -> pd.DataFrame:
    """Each method's verdicts against all others. A tie is equivalent, or undecided."""
    counts = {label: dict.fromkeys(OUTCOMES, 0) for label in comparison.methods}
    contest = comparison.contests.get(comparison.headline)
    sides = {"ahead": ("wins", "losses"), "behind": ("losses", "wins")}
    for pair in contest.pairs() if contest else ():
        first, second = sides.get(pair.verdict, ("ties", "ties"))
        counts[pair.first][first] += 1
        counts[pair.second][second] += 1
    return pd.DataFrame.from_dict(counts, orient="index")


def placings(each: list[Comparison]) -> pd.DataFrame:
    """One row for each dataset and method, in the dataset's main score."""
    parts = [
        places(comparison, comparison.headline)[["rank", "mark"]]
        .join([comparison.summary.loc[comparison.headline], _outcomes(comparison)])
        .assign(dataset=comparison.dataset, metric=comparison.headline)
        .assign(repeats=comparison.rows.groupby("penalty").size())
        .reset_index(names="penalty")
        for comparison in each
    ]
    columns = ["dataset", "metric", "penalty", "mean", "half_width", "rank", "mark", *OUTCOMES]
    return pd.concat(parts, ignore_index=True)[[*columns, "repeats"]]


def overall(found: pd.DataFrame) -> pd.DataFrame:
    """Of those placings, for each method, by its mean rank on the datasets that it has."""
    methods = found.groupby("penalty", sort=False)
    totals = methods[OUTCOMES].sum().astype(int)
    totals = totals.assign(rank=methods["rank"].mean(), datasets=methods.size())
    return totals.sort_values("rank", kind="stable")
