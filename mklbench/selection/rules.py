"""Selecting blocks, with a bound on the expected number that are selected falsely."""

from typing import Literal

from pydantic import Field

from mklbench.core.errors import InputError
from mklbench.core.settings import Settings
from mklbench.data import splits
from mklbench.records.selection import Block, Choice, Rule
from mklbench.selection.blocks import Blocks
from mklbench.selection.fitter import Fitter
from mklbench.selection.score_test import ScoreTest
from mklbench.selection.stability import by_stability

MANY = 20  # among fewer blocks, stability's quota is too small and its bound says little
LIMITS: dict[Rule, float] = {"stability": 1.0, "test": 0.05}
FEWEST_SUBJECTS = 10


class Selecting(Settings):
    rule: Rule | Literal["auto"] | None = None
    false_selections: float | None = Field(default=None, gt=0, allow_inf_nan=False)


def choose(blocks: Blocks, fitter: Fitter, settings: Selecting, seed: int) -> Choice:
    subjects = splits.group_labels(blocks.training.data).max() + 1
    if subjects < FEWEST_SUBJECTS:
        raise InputError(
            f"selection needs {FEWEST_SUBJECTS} independent rows or subjects, and has {subjects} "
            f"sample{'s' * int(subjects > 1)}"
        )
    usual: Rule = "stability" if len(blocks) >= MANY else "test"
    rule = usual if settings.rule is None or settings.rule == "auto" else settings.rule
    limit = settings.false_selections or LIMITS[rule]
    if rule == "stability":
        return by_stability(blocks, fitter, limit, seed)
    if limit >= 1:
        raise InputError("under the rule `test`, false_selections is a level, and must be below 1")
    return by_test(blocks, limit)


def by_test(blocks: Blocks, limit: float) -> Choice:
    """Add the block with the most evidence beyond those chosen, for as long as one passes at
    Bonferroni's level. Then drop those that later ones have made needless.
    """
    test, count, chosen = ScoreTest(blocks), len(blocks), list[int]()

    def adjusted(among: list[int]) -> dict[int, float]:
        return {j: min(count * test(j, chosen).p, 1.0) for j in among}

    while rest := adjusted([j for j in range(count) if j not in chosen]):
        if rest[best := min(rest, key=rest.__getitem__)] > limit:
            break
        chosen.append(best)
    while own := adjusted(chosen):
        if own[worst := max(own, key=own.__getitem__)] <= limit:
            break
        chosen.remove(worst)
    p = adjusted(list(range(count)))
    found = (Block(name=name, selected=j in chosen, p=p[j]) for j, name in enumerate(blocks.names))
    return Choice(rule="test", bound=limit, blocks=tuple(found))
