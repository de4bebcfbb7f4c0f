"""What is kept of a selection: the blocks that were chosen, and what each is worth."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from mklbench.records.frozen import Frozen, Number
from mklbench.records.risk_groups import RiskGroup

Rule = Literal["stability", "test"]
Numbers = tuple[Number, ...]
ALONE = 0.05  # the level at which a block is said to predict alone


class Estimate(Frozen):
    """A value with its uncertainty."""

    value: Number
    half_width: Number  # of its 95% interval
    limits: tuple[float | None, float | None] | None = None  # of what it can be

    @property
    def interval(self) -> tuple[float, float]:
        """The ends of the 95% interval, within the limits."""
        ends = self.value + self.half_width * np.array([-1, 1])
        least, most = self.limits or (None, None)
        floor = -np.inf if least is None else least
        ceiling = np.inf if most is None else most
        low, high = np.clip(ends, floor, ceiling)
        return float(low), float(high)


class Block(Frozen):
    """A view, a group or a feature. The p-values are multiplied by the number of blocks."""

    name: str
    selected: bool
    frequency: Number | None = None  # under the rule `stability`
    p: Number | None = None  # under the rule `test`: its p-value beside the other selected blocks
    # The rest is measured for the leading blocks only.
    p_alone: Number | None = None  # its p-value beside the covariates alone
    shares_with: tuple[str, ...] = ()  # blocks that each hold most of what it tells
    alone: Estimate | None = None  # its held-out score, with the covariates
    gain: Estimate | None = None  # by how much that is better than the covariates alone
    lost: Estimate | None = None  # by how much all blocks score better than all but this
    drivers: Mapping[str, Estimate] = {}  # the held-out loss added without a feature, largest first

    @property
    def predicts_alone(self) -> bool:
        return self.p_alone is not None and self.p_alone <= ALONE


class Choice(Frozen):
    """What a rule of selection made of every block."""

    rule: Rule
    bound: Number  # on the expected number of blocks that are selected falsely
    blocks: tuple[Block, ...]  # in the dictionary's order
    simulated: bool = False  # whether its p-values are; format 2 took them from a formula
    incomplete: int = 0  # the rows that no test used, since they lack a covariate
    # Under the rule `stability`:
    threshold: Number | None = None
    quota: int | None = None  # the blocks that each half-sample picks
    halves: int | None = None

    def is_refused(self, block: Block) -> bool:
        """Whether enough half-samples picked the block, and it then failed its test."""
        if self.threshold is None or block.frequency is None:
            return False
        return block.frequency >= self.threshold and not block.selected

    @property
    def ranked(self) -> list[Block]:
        """The selected blocks first, and then by the strength of the evidence."""

        def weakness(block: Block) -> tuple[float, ...]:
            p_alone = np.inf if block.p_alone is None else block.p_alone
            return not block.selected, -(block.frequency or 0), block.p or 0, p_alone

        return sorted(self.blocks, key=weakness)


class Curve(Frozen):
    """A component against its one feature."""

    x: Numbers
    f: tuple[Numbers, ...]  # (outputs, points)
    half_width: tuple[Numbers, ...]
    rug: Numbers  # quantiles of the feature


class NormPath(Frozen):
    """The norm of each block at each lam."""

    lam: Numbers
    chosen: Number
    norms: Mapping[str, Numbers]


class Reliability(Frozen):
    """Held-out predictions in bins of equal size, beside what was observed there."""

    predicted: Numbers
    observed: Numbers


class Selection(Frozen):
    """The result of a unit of `select`."""

    choice: Choice
    rows: int
    folds: int = 5
    metric: str  # of the scores
    everything: Estimate  # the held-out score of all blocks
    baseline: Estimate  # and that of the covariates alone
    covariates: tuple[str, ...] = ()  # their names
    effects: Mapping[str, Curve]
    path: NormPath
    reliability: Mapping[str, Reliability]  # by class, or under "" for a regression
    risk_groups: tuple[RiskGroup, ...] = ()  # in its place, for survival
