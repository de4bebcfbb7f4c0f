"""Selecting blocks, with a bound on the expected number that are selected falsely.

Under either rule a selected block has passed its own test at the bound over the number of blocks.
The bound follows from that alone, by Bonferroni's inequality.
"""

from typing import Literal

from pydantic import Field

from mklbench.core.errors import InputError
from mklbench.core.settings import Settings
from mklbench.core.wording import count as count_of
from mklbench.records.selection import Block, Choice, Rule
from mklbench.selection import stability
from mklbench.selection.blocks import Blocks
from mklbench.selection.score_test import ScoreTest
from mklbench.selection.side_fits import SideFits

MANY = 20  # blocks; among fewer, stability's quota is too small and its bound says little
LIMITS: dict[Rule, float] = {"stability": 1.0, "test": 0.05}  # the default false selections
FEWEST_SUBJECTS = 10


class Selecting(Settings):
    """The rule to select by, and the false selections to allow. None asks for the default."""

    rule: Rule | Literal["auto"] | None = None
    false_selections: float | None = Field(default=None, gt=0, allow_inf_nan=False)


def choose(blocks: Blocks, side_fits: SideFits, settings: Selecting, seed: int) -> Choice:
    """Select by the rule that the settings name, or by the one that suits the number of blocks."""
    usual: Rule = "stability" if len(blocks) >= MANY else "test"
    rule = usual if settings.rule is None or settings.rule == "auto" else settings.rule
    limit = settings.false_selections or LIMITS[rule]
    if rule == "stability":
        return by_stability(blocks, side_fits, limit, seed)
    if limit >= 1:
        raise InputError("under the rule `test`, false_selections is a level, and must be below 1")
    return by_test(blocks, limit)


def by_test(blocks: Blocks, limit: float) -> Choice:
    """Add the block with the most evidence beyond those chosen, for as long as one passes."""
    count = len(blocks)
    test = _test_within(blocks, limit)
    chosen: list[int] = []
    while len(chosen) < count:
        rest = test([j for j in range(count) if j not in chosen], chosen)
        best = min(rest, key=lambda j: rest[j].p)
        if rest[best].p > test.level:
            break
        chosen.append(best)
    chosen = _needed(test, chosen)
    evidence = test(range(count), chosen)
    records = (
        Block(name=name, selected=j in chosen, p=min(count * evidence[j].p, 1.0))
        for j, name in enumerate(blocks.names)
    )
    return Choice(
        rule="test",
        bound=limit,
        blocks=tuple(records),
        simulated=True,
        incomplete=test.known.incomplete,
    )


def by_stability(blocks: Blocks, side_fits: SideFits, limit: float, seed: int) -> Choice:
    """Of the blocks that nearly every half-sample picks, keep those that pass their test."""
    count = len(blocks)
    quota, bound = stability.quota_and_bound(count, limit)
    test = _test_within(blocks, bound)
    shares = stability.frequencies(blocks, side_fits, quota, seed)
    chosen = _needed(test, [j for j in range(count) if shares[j] >= stability.THRESHOLD])
    records = (
        Block(name=name, selected=j in chosen, frequency=shares[j])
        for j, name in enumerate(blocks.names)
    )
    return Choice(
        rule="stability",
        bound=bound,
        blocks=tuple(records),
        simulated=True,
        incomplete=test.known.incomplete,
        threshold=stability.THRESHOLD,
        quota=quota,
        halves=2 * stability.PAIRS,
    )


def _test_within(blocks: Blocks, bound: float) -> ScoreTest:
    """A test at the level `bound` over the number of blocks. Too few subjects are an error.

    If no block matters, then `bound` blocks at most are expected to pass.
    """
    test = ScoreTest(blocks, bound / len(blocks))
    subjects = test.known.subjects.max() + 1
    if subjects < FEWEST_SUBJECTS:
        which = " with every covariate" if test.known.incomplete else ""
        raise InputError(
            f"selection needs {FEWEST_SUBJECTS} independent rows or subjects, and has "
            f"{count_of(subjects, 'sample')}{which}"
        )
    return test


def _needed(test: ScoreTest, candidates: list[int]) -> list[int]:
    """Drop the candidate that adds least to the others, until each that is left passes its test."""
    kept = list(candidates)
    while kept:
        evidence = test(kept, kept)
        worst = max(kept, key=lambda j: evidence[j].p)
        if evidence[worst].p <= test.level:
            break
        kept.remove(worst)
    return kept
