"""What a study shows, and what its reader must know, in sentences."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mklbench.analysis import statistics
from mklbench.analysis.comparison import Comparison, ranking
from mklbench.analysis.contest import Pair, Standing
from mklbench.analysis.results import Results, converged

# The most datasets that are named in the note on the smallest lam, and in that on rank one.
MOST_AT_EDGE = 5
MOST_OF_RANK_ONE = 3


class Answer(NamedTuple):
    """A sentence, and the topic under which a report shows it."""

    topic: str
    sentence: str


def listed(names: list[str]) -> str:
    """The names as in a sentence: "a, b and c"."""
    all_but_last = ", ".join(names[:-1])
    return " and ".join(filter(None, [all_but_last, names[-1]]))


def answers(comparison: Comparison) -> Iterator[str]:
    """Who leads on one dataset in each judged score, and how it does against the baselines."""
    if len(comparison.scores(comparison.headline)) < 2:
        if comparison.info.resampling == "fixed":
            yield "One group of test rows cannot show whether the methods differ."
        else:
            yield "One repeat cannot show whether the methods differ; raise --repeats."
        return
    for metric in (*comparison.judged_by, "support_f1", "support_ap"):
        standing = comparison.standing(metric)
        if standing:
            title = comparison.results.quantities[metric].title
            yield f"{title[0].upper()}{title[1:]}: {_verdict(comparison, metric, standing)}."
    yield from _against_baselines(comparison)


def _verdict(comparison: Comparison, metric: str, standing: Standing) -> str:
    """The standing of the penalties in words: a winner, a tie of all, or a leader among others."""
    mean = comparison.mean(metric, standing.leader)
    leader = f"{standing.leader} ({mean:#.3g})"
    roles = [method.role for method in comparison.results.methods.values()]
    rivals = roles.count("penalty") - 1  # the other penalties, even those that lack this score
    if standing.winner:
        beat_all = len(standing.behind) == rivals
        beaten = "every other penalty" if beat_all else listed(standing.behind)
        return f"{leader} is clearly ahead of {beaten}"

    contest = comparison.contests[metric]
    level = [contest.pair(standing.leader, other) for other in standing.level]
    behind = [contest.pair(standing.leader, other) for other in standing.behind]
    tied = [label for label in standing.level if label in standing.leaders]
    tied_means = [comparison.mean(metric, label) for label in tied]
    if len(tied) == rivals and np.allclose(tied_means, mean):
        words = f"all penalties tie at {mean:#.3g}"
        if any(pair.verdict == "undecided" for pair in level):
            words += ", in too few repeats to show that they are equivalent"
        return words

    leads = "shares the lead among the penalties" if tied else "leads the penalties"
    if 0 < len(level) < rivals:
        doubt = f"{listed(standing.level)} cannot be ruled out as best"
    else:
        doubt = "any of them could be best"
    return ". ".join([f"{leader} {leads}, but {doubt}", *_on_behind(behind), *_on_level(level)])


def _on_behind(pairs: list[Pair]) -> Iterator[str]:
    """Sentences on the methods that are ruled out, from the leader's pair with each."""
    if pairs:
        yield f"Clearly behind: {listed([pair.second for pair in pairs])}"
    indirect = [pair.second for pair in pairs if pair.verdict != "ahead"]
    if indirect:
        yield f"For {listed(indirect)}, another penalty than the leader shows that"


def _on_level(pairs: list[Pair]) -> Iterator[str]:
    """Sentences on the methods that are not ruled out, from the leader's pair with each."""
    beaten = [pair.second for pair in pairs if pair.verdict == "ahead"]
    if beaten:
        yield (
            f"Pair by pair the leader is ahead of {listed(beaten)}, but not in the stricter test "
            "that allows for the number of penalties"
        )
    equivalent = [pair.second for pair in pairs if pair.verdict == "equivalent"]
    if equivalent:
        meaning = f"shown to differ by at most the margin, {pairs[0].margin:.2g}"
        yield f"Equivalent to the leader ({meaning}): {listed(equivalent)}"
    undecided = [pair for pair in pairs if pair.verdict == "undecided"]
    if undecided:
        names = [pair.second for pair in undecided]
        all_of_many = len(names) == len(pairs) and len(names) > 2
        which = f"all {len(names)}" if all_of_many else listed(names)
        yield f"Undecided against {which}{_prospects(undecided)}"


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def _prospects(undecided: list[Pair]) -> str:
    """The end of a sentence on the leader's undecided pairs. Empty if none has an interval.

    It gives the largest difference within their intervals, and the repeats that the hardest needs.
    """
    known = [pair for pair in undecided if not np.isnan(pair.low)]
    if not known:
        return ""
    possible = max(max(-pair.low, pair.high) for pair in known)
    needed = [pair.repeats_needed for pair in known if np.isfinite(pair.repeats_needed)]
    extent = f"the difference from {known[0].first} may be as large as {_two_digits(possible):g}"
    if not needed:
        return f": {extent}, and more repeats on these rows are unlikely to show which is better"
    if len(needed) < len(known):
        which = f"{len(needed)} of the {len(known)}"
    else:
        which = "each" if len(known) > 1 else known[0].second
    return (
        f": {extent}. About {_two_digits(max(needed)):,.0f} repeats in all could show {which} to "
        f"be better, worse or within {known[0].margin:.2g}"
    )


def _against_baselines(comparison: Comparison) -> Iterator[str]:
    """A sentence on the leading penalty against each baseline, if there are both."""
    penalties = comparison.contenders(comparison.headline)
    if not penalties:
        return
    contest = comparison.contests[comparison.headline]
    best = contest.standing(penalties).leader
    pairs = [contest.pair(best, label) for label in contest.methods if label not in penalties]
    relations = {
        "ahead": "clearly ahead of",
        "behind": "clearly behind",
        "equivalent": f"equivalent within {contest.rules.margin:.2g} to",
        "undecided": "undecided against",
    }
    clauses = []
    for verdict, words in relations.items():
        labels = [pair.second for pair in pairs if pair.verdict == verdict]
        if labels:
            clauses.append(f"{words} {listed(labels)}")
    if clauses:
        prospects = _prospects([pair for pair in pairs if pair.verdict == "undecided"])
        yield f"Baselines: {best} is {'; '.join(clauses)}{prospects}."


def across_datasets(comparisons: list[Comparison]) -> Iterator[str]:
    """A sentence on the methods' mean ranks, if there are enough datasets to test them."""
    friedman = ranking(comparisons)
    if friedman is None:
        return
    ranks = friedman.ranks
    opening = f"Across the {friedman.datasets} datasets, Friedman's test"
    if friedman.p >= statistics.LEVEL:
        yield (
            f"{opening} is undecided (p = {friedman.p:.2g}). With so few, two mean ranks out of "
            f"{len(ranks)} must be {friedman.critical_difference:.1f} apart to count."
        )
        return
    behind = list(ranks.index[ranks - ranks.iloc[0] > friedman.critical_difference])
    ending = "but within the critical difference of all"
    if behind:
        ending = f"clearly ahead of {listed(behind)}"
    first = ranks.index[0]
    yield f"{opening} finds differences (p = {friedman.p:.2g}). {first} ranks first, {ending}."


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
