"""What stands beside a point on a learning curve: its constants, and the errors with lam tuned."""

from collections.abc import Mapping

from mklbench.core.arrays import Array
from mklbench.fitting.methods.method import Method
from mklbench.harness.execution.repeat import Repeat
from mklbench.harness.measuring import scoring
from mklbench.harness.measuring.schedules import LAM
from mklbench.harness.measuring.truth import Judge
from mklbench.records.columns import Beside, Excess
from mklbench.records.record import Record


def with_beside(
    record: Record,
    outputs: Array,
    constants: Mapping[str, float],
    method: Method,
    repeat: Repeat,
    judge: Judge,
) -> Record:
    """Add those columns to the record of a fit with these (n, 1) outputs on the test rows."""
    others = [f"{name}={value:g}" for name, value in constants.items() if name != LAM]
    beside = Beside(
        constant=constants.get(LAM),
        other_constants=":".join(others) or None,
        test_noise=judge.noise(outputs[:, 0]),
    )
    remarks = dict(record.remarks)
    tuned: Excess | None = None
    if repeat.protocol.tuned_curve and constants:
        fitted = method.fit(repeat.lesson("holdout"))
        if fitted.shortfall:
            remarks["tuned"] = f"the tuned fit is left out: {fitted.shortfall}"
        else:
            tuned = judge(scoring.respond(fitted, repeat.test).outputs[:, 0])
    elif repeat.protocol.tuned_curve:  # a method without a schedule is tuned already
        tuned = record.measured.excess
    if tuned:
        beside = beside.but(**{f"tuned_{name}": error for name, error in tuned})
    return record.but(measured=record.measured.but(beside=beside), remarks=remarks)
