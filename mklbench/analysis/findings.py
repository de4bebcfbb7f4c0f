"""What a study shows, and what its reader must know, in sentences."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from mklbench.analysis import across
from mklbench.analysis.comparison import comparisons, ranking
from mklbench.analysis.results import Results, converged

# The most datasets that are named in the note on the smallest lam, and in that on rank one.
MOST_AT_EDGE = 5
MOST_OF_RANK_ONE = 3
MOST_NAMED = 3  # methods in one list


class Answer(NamedTuple):
    """A sentence, and the topic under which a report shows it."""

    topic: str
    sentence: str


def listed(names: list[str]) -> str:
    """The names as in a sentence: "a, b and c"."""
    all_but_last = ", ".join(names[:-1])
    return " and ".join(filter(None, [all_but_last, names[-1]]))


def some(names: list[str], most: int = MOST_NAMED) -> str:
    """The names as in a sentence. Of more than `most`, the last of that many counts the rest."""
    if len(names) <= most:
        return listed(names)
    named = names[: most - 1]
    return listed([*named, f"{len(names) - len(named)} more"])


def across_datasets(results: Results) -> Iterator[str]:
    """A sentence on the method with the best mean rank, if there are several datasets."""
    ranked = ranking(results)
    if ranked is None:
        return
    first, *tied = ranked.ranks.index[ranked.ranks == ranked.ranks.iloc[0]]
    opening = f"{first} ranks first over the {ranked.datasets} datasets"
    if tied:
        opening += f", tied with {some(tied)}"
    if not ranked.can_decide:
        yield f"{opening}. A verdict takes at least {ranked.needs} datasets."
        return
    won = [duel for duel in ranked.duels if duel.first == first and duel.verdict == "ahead"]
    if not won:
        yield f"{opening}, but is not shown to beat any other method."
        return
    beaten = listed([duel.second for duel in won])
    yield f"{opening}, and beats {beaten}: typically {across.size(won[0])} than {won[0].second}."


def scope(results: Results) -> str:
    """That only some methods are shown, and what that means for the tests. Empty if all are."""
    if results.whole is results:
        return ""
    shown, run = len(results.methods), len(results.whole.methods)
    return (
        f"Only {shown} of the {run} methods are shown. Ranks are among these, but the tests still "
        f"allow for all {run}"
    )


def on_hidden(results: Results) -> Iterator[str]:
    """Sentences on the methods that are not shown, and where one of them leads."""
    if not scope(results):
        return
    yield f"{scope(results)}."
    if results.manifest.board:  # its own sentences give each place among all
        return
    for comparison in comparisons(results):
        standing = comparison.whole.standings.get(comparison.headline)
        if standing and results.methods.keys().isdisjoint(standing.leaders):
            yield f"Not shown: {standing.leader}, which leads on {comparison.dataset}."


def notes(results: Results) -> Iterator[str]:
    """What a reader must know before relying on the study."""
    rows = converged(results.rows)
    if results.missing:
        yield (
            f"The study is unfinished: {results.missing} units are missing. Run it again to resume."
        )
    for label, info in results.datasets.items():
        yield from (f"{label}: {note}" for note in info.notes)
    yield from _on_smallest_lam(rows)
    for (dataset, _), remark in results.remarks.items():
        methods = listed(list(remark.units))
        yield f"{dataset}, in {remark.units.total()} unit(s) of {methods}: {remark.words}."
    yield from _on_rank_one(results)
    yield from _on_slow_solvers(results, rows)


def _on_smallest_lam(rows: pd.DataFrame) -> Iterator[str]:
    """A note, if tuning ended at the edge of its grid in any unit."""
    at_edge = rows[rows["lam_at_edge"].eq(True)]
    if len(at_edge):
        where = list(at_edge["dataset"].unique()[:MOST_AT_EDGE])
        yield (
            f"Tuning chose the smallest lam in {len(at_edge)} of {len(rows)} units "
            f"({listed(where)}), where a smaller one might do better. The column "
            "lam_at_edge marks them."
        )


def _on_rank_one(results: Results) -> Iterator[str]:
    """A note, if any dataset's kernels cannot tell sums of norms apart."""
    datasets = [label for label, info in results.datasets.items() if info.rank_one]
    if datasets:
        others = " and others" if len(datasets) > MOST_OF_RANK_ONE else ""
        yield (
            f"The kernels of {listed(datasets[:MOST_OF_RANK_ONE])}{others} have rank "
            "one. There, penalties that add up norms of the components are one estimator up to "
            "the scale of lam, so these data cannot rank them."
        )


def _on_slow_solvers(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    """A note on each method for which the framework found no fast solver."""
    slow = rows[rows["slow_solver"].notna()]
    for label, solver in slow.groupby("penalty", sort=False)["solver"].first().items():
        if results.methods[label].auto:
            yield (
                f"{label} took the slow path through {solver}. Read its gap as usual, though it "
                "rests on that solver's lower bound, which mklbench does not recompute. "
                "docs/plugins.md says which formulas are fast."
            )


def problems(results: Results) -> Iterator[str]:
    """A line for each method and dataset with failed, unconverged or skipped units."""
    for dataset, label, status, count, reason in results.problems.to_numpy():
        yield f"{status}: {label} on {dataset}, {count} unit(s), in no mean score: {reason}"
