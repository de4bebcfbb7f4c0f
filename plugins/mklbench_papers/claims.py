"""A paper's claims, each judged by an interval under every seed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from mklbench import Table, half_width

HOLDING, NOT_HOLDING, UNTESTABLE = "holding", "not holding", "untestable"
TOO_NEAR = f"{UNTESTABLE}: an interval crosses the line"
SLOPE_MARGIN = 0.1  # by which a slope may pass its bound's, as in `mklbench rates`
ERROR_MARGIN = 0.1  # the share of an error that is taken to matter
RULE = (
    "Each claim is measured under two seeds, which differ in every draw, those of calibration "
    "included. It is holding if both 95% intervals lie on its side of a line, and not holding if "
    "both lie on the other. The bounds are upper bounds with unknown constants, so for a slope the "
    f"line is the claimed slope plus {SLOPE_MARGIN}, and any faster fall holds. A rate "
    "is asymptotic, so one in n fails only if it also fails over the last decade alone."
)


class Estimate(NamedTuple):
    """A measured value, with the ends of its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        half = max(self.high - self.value, self.value - self.low)
        return f"{self.value:.2f} ± {half:.2f}".removesuffix(" ± nan").replace("-0.00", "0.00")


def jackknife(statistic: Callable[[pd.Series], float], repeats: pd.DataFrame) -> Estimate:
    """A function of the columns' means, with an interval from leaving out each row in turn."""
    count = len(repeats)
    value = statistic(repeats.mean())
    without = np.array([statistic(repeats.drop(row).mean()) for row in repeats.index])
    pseudo_values = count * value - (count - 1) * without
    all_equal = count > 1 and np.ptp(pseudo_values) == 0
    half = 0.0 if all_equal else half_width(pseudo_values, 0.0)
    return Estimate(value, value - half, value + half)


@dataclass(frozen=True)
class Claim:
    """A statement of a paper, and what each seed measured of it."""

    statement: str
    setting: str
    claimed: str = ""
    estimates: Sequence[Estimate] = ()
    limits: tuple[float, float] = (-np.inf, np.inf)  # between which it holds
    obstacle: str = ""  # why the measurement, if there is one, does not test it

    def _under_one_seed(self, estimate: Estimate) -> str:
        least, most = self.limits
        if least <= estimate.low and estimate.high <= most:
            return HOLDING
        if estimate.high < least or estimate.low > most:
            return NOT_HOLDING
        return TOO_NEAR

    @property
    def verdict(self) -> str:
        """The verdict that every seed gives, or why there is none."""
        if self.obstacle:
            return f"{UNTESTABLE}: {self.obstacle}"
        verdicts = {self._under_one_seed(estimate) for estimate in self.estimates}
        if len(verdicts) == 1:
            return verdicts.pop()
        return TOO_NEAR if TOO_NEAR in verdicts else f"{UNTESTABLE}: the seeds disagree"


def slope_claim(
    statement: str, setting: str, bound: float, slopes: Sequence[Estimate], obstacle: str = ""
) -> Claim:
    """The claim that a log-log slope is at most that of a bound."""
    limits = -np.inf, bound + SLOPE_MARGIN
    return Claim(statement, setting, f"slope {bound:.2f}", slopes, limits, obstacle)


def table(claims: Sequence[Claim]) -> Table:
    """The table that a page opens with. Its caption counts the verdicts."""
    cells = pd.DataFrame(
        {
            "the paper says": [claim.statement for claim in claims],
            "tested on": [claim.setting for claim in claims],
            "claimed": [claim.claimed for claim in claims],
            "measured, under two seeds": ["; ".join(map(str, c.estimates)) for c in claims],
            "verdict": [claim.verdict for claim in claims],
        }
    )
    statements = cells["the paper says"]
    cells["the paper says"] = statements.mask(statements == statements.shift(), "")
    return Table("claims", tally(claims), cells)


def tally(claims: Sequence[Claim]) -> str:
    """The verdicts counted, as a sentence without its full stop."""
    verdicts = [claim.verdict.partition(":")[0] for claim in claims]
    counts = [f"{verdicts.count(word)} {word}" for word in (HOLDING, NOT_HOLDING, UNTESTABLE)]
    return f"Of {len(claims)} tests of the paper's claims: {', '.join(counts)}"


def summary(claims: Sequence[Claim]) -> str:
    """A paragraph that counts the verdicts, and names each claim that does not hold."""
    failures = [
        f"- Not holding: {claim.statement}. Tested on: {claim.setting}."
        for claim in claims
        if claim.verdict == NOT_HOLDING
    ]
    return "\n\n".join(filter(None, [f"{tally(claims)}.", "\n".join(failures)]))
