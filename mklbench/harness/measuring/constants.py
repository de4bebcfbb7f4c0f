"""The constant before a penalty's schedule, which no paper gives, calibrated on separate draws."""

from dataclasses import replace
from functools import cache

import numpy as np

from mklbench.fitting.methods.method import SCHEDULES
from mklbench.fitting.tuning.folds import mean_loss
from mklbench.harness.execution.repeat import Repeat
from mklbench.harness.execution.unit import Unit, WorkerPayload

START, MOST_STEPS = 0.5, 12  # each step halves or doubles the constant
DRAWS = range(2**32, 2**32 + 3)  # as numbers of repeats, which no study reaches


class Constants:
    """They follow from the seed alone, so every worker finds the same."""

    def __init__(self, payload: WorkerPayload) -> None:
        protocol = payload.protocol
        self._payload = replace(payload, protocol=protocol.but(test_rows=protocol.validation_rows))
        self._found: dict[tuple[str, str], float] = {}
        self._draws: dict[str, list[Repeat]] = {}

    def of(self, unit: Unit) -> float | None:
        """None unless the unit follows a schedule."""
        if unit.rule not in SCHEDULES:
            return None
        if (pair := (unit.dataset, unit.method)) not in self._found:
            self._found[pair] = self._payload.protocol.constant or self._calibrate(unit)
        return self._found[pair]

    def _calibrate(self, unit: Unit) -> float:
        """The one with the least loss on new rows, after training on the design's own n."""
        case, method = (
            self._payload.cases[unit.dataset],
            self._payload.study_methods[unit.method].method,
        )
        assert case.design
        if unit.dataset not in self._draws:
            units = (replace(unit, repeat=repeat, size=case.design.n) for repeat in DRAWS)
            self._draws = {unit.dataset: [Repeat(self._payload, each) for each in units]}
        draws = self._draws[unit.dataset]

        @cache
        def cost(step: int) -> float:
            fits = [method.fit(rows.lesson(unit.rule, START * 2.0**step)) for rows in draws]
            if not any(any((fitted.norms or {}).values()) for fitted in fits):
                return np.inf  # empty models all cost the same, which would end the search
            return sum(
                mean_loss(case.model_spec, rows.test, fitted.outputs(rows.test.samples))
                for rows, fitted in zip(draws, fits)
            )

        at, way = 0, -1 if cost(0) == np.inf or cost(-1) < cost(0) else 1
        while abs(at) < MOST_STEPS and (cost(at) == np.inf or cost(at + way) < cost(at)):
            at += way
        below, least, above = map(cost, (at - 1, at, at + 1))
        bracketed = least < min(below, above) and max(below, above) < np.inf
        vertex = (below - above) / (2 * (below + above - 2 * least)) if bracketed else 0
        return float(f"{START * 2.0 ** (at + vertex):.2g}")
