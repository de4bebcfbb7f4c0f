"""The free constants of a schedule, which no paper gives, calibrated on separate draws."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from mklbench.fitting.methods.lesson import SCHEDULES
from mklbench.harness.execution.repeat import Repeat
from mklbench.harness.execution.unit import Unit, WorkerPayload
from mklbench.harness.measuring.schedules import LAM
from mklbench.harness.measuring.truth import Risk

START = 0.5  # the constant before lam at step 0; each step halves or doubles it
MOST_STEPS = 12
DRAWS = range(2**32, 2**32 + 3)  # as numbers of repeats, which no study reaches
Cost = Callable[[Mapping[str, float]], float]


class Candidate(NamedTuple):
    """Values of the other constants, with the best constant before lam for them."""

    cost: float
    step: float
    others: dict[str, float]


class Constants:
    """Finds the constants of each method on each design. Every worker finds the same."""

    def __init__(self, payload: WorkerPayload) -> None:
        protocol = payload.protocol
        self._payload = replace(payload, protocol=protocol.but(test_rows=protocol.validation_rows))
        self._constants: dict[tuple[str, str], dict[str, float]] = {}
        self._draws: dict[str, list[Repeat]] = {}

    def of(self, unit: Unit) -> dict[str, float]:
        """The unit's constants by name. There are none unless it follows a schedule."""
        if unit.rule not in SCHEDULES:
            return {}
        given = self._payload.protocol.constant
        if given:
            return {LAM: 1.0} | given if isinstance(given, dict) else {LAM: given}
        pair = unit.dataset, unit.method
        if pair not in self._constants:
            self._constants[pair] = self._calibrate(unit)
        return self._constants[pair]

    def _calibrate(self, unit: Unit) -> dict[str, float]:
        """The constants with the least risk on new rows, after training on the design's own n."""
        case = self._payload.cases[unit.dataset]
        assert case.design
        method = self._payload.study_methods[unit.method].method
        draws = self._draws_for(unit)
        risks = [Risk(case.design, case.model_spec.loss, draw.test) for draw in draws]

        def cost(constants: Mapping[str, float]) -> float:
            """The risk on new rows, summed over the draws."""
            fits = [method.fit(draw.lesson(unit.rule, constants)) for draw in draws]
            norms = [norm for fitted in fits for norm in (fitted.norms or {}).values()]
            if not any(norms):
                return np.inf  # empty models all cost the same, which would end the search
            outputs = [fitted.outputs(draw.test.samples) for draw, fitted in zip(draws, fits)]
            return sum(risk(f[:, 0]) for risk, f in zip(risks, outputs))

        theory = method.fit(draws[0].lesson(unit.rule, {LAM: START})).theory
        free = theory.free if theory else {}
        best = _with_best_lam(cost, dict.fromkeys(free, 1.0), 0)
        for name, values in free.items():
            best = _along(cost, best, name, sorted(values))
        return {LAM: float(f"{START * 2.0**best.step:.2g}"), **best.others}

    def _draws_for(self, unit: Unit) -> list[Repeat]:
        """Repeats that no unit sees. They hold factors, so only the latest design's are kept."""
        if unit.dataset not in self._draws:
            design = self._payload.cases[unit.dataset].design
            assert design
            units = (replace(unit, repeat=repeat, size=design.n) for repeat in DRAWS)
            self._draws = {unit.dataset: [Repeat(self._payload, each) for each in units]}
        return self._draws[unit.dataset]


def _along(cost: Cost, first: Candidate, name: str, values: list[float]) -> Candidate:
    """The best candidate among the rising values of one constant, which is 1 in `first`.

    A constant trades off against lam, so each value gets its own search, from its neighbour's lam.
    """
    tried = [first]
    above = [value for value in values if value > 1]
    below = [value for value in reversed(values) if value < 1]
    for side in (above, below):
        latest = first
        for value in side:
            latest = _with_best_lam(cost, first.others | {name: value}, round(latest.step))
            tried.append(latest)
    return min(tried, key=lambda candidate: candidate.cost)


def _with_best_lam(cost: Cost, others: dict[str, float], start: int) -> Candidate:
    """Search for the constant before lam from the step `start`, with the others held."""

    @cache
    def cost_at(step: float) -> float:
        return cost({LAM: START * 2.0**step, **others})

    step = _best_step(cost_at, start)
    return Candidate(cost_at(step), step, others)


def _best_step(cost: Callable[[float], float], start: int) -> float:
    """The step of least cost, which may lie between two whole steps.

    Walk from `start` while the cost falls or is infinite. If both neighbours of the last step cost
    more, return the vertex of the parabola through the three.
    """
    # An empty model, or a loss that falls, calls for a smaller constant.
    go_down = cost(start) == np.inf or cost(start - 1) < cost(start)
    direction = -1 if go_down else 1
    step = start
    while abs(step) < MOST_STEPS and (cost(step) == np.inf or cost(step + direction) < cost(step)):
        step += direction
    below, least, above = map(cost, (step - 1, step, step + 1))
    is_bracketed = least < min(below, above) and max(below, above) < np.inf
    if not is_bracketed:
        return step
    return step + (below - above) / (2 * (below + above - 2 * least))
