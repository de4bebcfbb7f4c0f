"""The constant before a penalty's schedule, which no paper gives, calibrated on separate draws."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from mklbench.fitting.methods.lesson import SCHEDULES
from mklbench.fitting.tuning.folds import mean_loss
from mklbench.harness.execution.repeat import Repeat
from mklbench.harness.execution.unit import Unit, WorkerPayload

START = 0.5  # the constant at step 0; each step halves or doubles it
MOST_STEPS = 12
DRAWS = range(2**32, 2**32 + 3)  # as numbers of repeats, which no study reaches


class Constants:
    """Finds the constant of each method on each design. Every worker finds the same."""

    def __init__(self, payload: WorkerPayload) -> None:
        protocol = payload.protocol
        self._payload = replace(payload, protocol=protocol.but(test_rows=protocol.validation_rows))
        self._constants: dict[tuple[str, str], float] = {}
        self._draws: dict[str, list[Repeat]] = {}

    def of(self, unit: Unit) -> float | None:
        """The unit's constant, or None unless it follows a schedule."""
        if unit.rule not in SCHEDULES:
            return None
        pair = unit.dataset, unit.method
        if pair not in self._constants:
            self._constants[pair] = self._payload.protocol.constant or self._calibrate(unit)
        return self._constants[pair]

    def _calibrate(self, unit: Unit) -> float:
        """The constant with the least loss on new rows, after training on the design's own n."""
        model_spec = self._payload.cases[unit.dataset].model_spec
        method = self._payload.study_methods[unit.method].method
        draws = self._draws_for(unit)

        @cache
        def cost(step: int) -> float:
            """The loss on new rows, summed over the draws, with the constant of this step."""
            fits = [method.fit(draw.lesson(unit.rule, START * 2.0**step)) for draw in draws]
            norms = [norm for fitted in fits for norm in (fitted.norms or {}).values()]
            if not any(norms):
                return np.inf  # empty models all cost the same, which would end the search
            return sum(
                mean_loss(model_spec, draw.test, fitted.outputs(draw.test.samples))
                for draw, fitted in zip(draws, fits)
            )

        constant = START * 2.0 ** _best_step(cost)
        return float(f"{constant:.2g}")

    def _draws_for(self, unit: Unit) -> list[Repeat]:
        """Repeats that no unit sees. They hold factors, so only the latest design's are kept."""
        if unit.dataset not in self._draws:
            design = self._payload.cases[unit.dataset].design
            assert design
            units = (replace(unit, repeat=repeat, size=design.n) for repeat in DRAWS)
            self._draws = {unit.dataset: [Repeat(self._payload, each) for each in units]}
        return self._draws[unit.dataset]


def _best_step(cost: Callable[[int], float]) -> float:
    """The step of least cost, which may lie between two whole steps.

    Walk from step 0 while the cost falls or is infinite. If both neighbours of the last step cost
    more, return the vertex of the parabola through the three.
    """
    # An empty model, or a loss that falls, calls for a smaller constant.
    go_down = cost(0) == np.inf or cost(-1) < cost(0)
    direction = -1 if go_down else 1
    step = 0
    while abs(step) < MOST_STEPS and (cost(step) == np.inf or cost(step + direction) < cost(step)):
        step += direction
    below, least, above = map(cost, (step - 1, step, step + 1))
    is_bracketed = least < min(below, above) and max(below, above) < np.inf
    if not is_bracketed:
        return step
    return step + (below - above) / (2 * (below + above - 2 * least))
