"""What changes from one study to the next on the same splits, in sentences."""

from collections.abc import Iterator

from mklbench.analysis.conclusion import two_digits
from mklbench.analysis.contest import Pair
from mklbench.analysis.findings import some
from mklbench.analysis.together import Pooled

WORDS = {"ahead": "better", "behind": "worse", "equivalent": "negligibly different"}


def lines(pooled: Pooled, names: list[str]) -> Iterator[str]:
    """For each later study, how its shared and its new methods fare. `names` are the studies'."""
    metric = pooled.headline
    if len(pooled.studies) < 2 or metric not in pooled.contests:
        return
    base, *later = pooled.studies
    title = pooled.results.quantities[metric].title
    groups = {
        f"each method against itself in {names[base]}": pooled.from_itself(metric),
        f"against {pooled.first_leader(metric)} in {names[base]}": pooled.from_leader(metric),
    }
    for study in later:
        for against, pairs in groups.items():
            own = {label: pair for (label, of_study), pair in pairs.items() if of_study == study}
            if own:
                yield f"{title} in {names[study]}, {against}: {'; '.join(_clauses(own))}."


def _clauses(pairs: dict[str, Pair]) -> Iterator[str]:
    """The methods with each verdict, and the range of their mean differences."""
    for verdict in (*WORDS, "undecided"):
        judged = {label: pair for label, pair in pairs.items() if pair.verdict == verdict}
        if not judged:
            continue
        differences = sorted(pair.difference for pair in judged.values())
        sizes = " to ".join(dict.fromkeys(map(two_digits, (differences[0], differences[-1]))))
        words = WORDS.get(verdict, "not shown to differ")
        verb = "is" if len(judged) == 1 else "are"
        yield f"{some(list(judged))} {verb} {words} (mean difference {sizes})"
