"""What a leaderboard keeps of a unit's record, and how it compares two fits of one unit."""

from collections.abc import Iterable

from mklbench.records.columns import Effort, FinalFit, Measured, Tested
from mklbench.records.details import Details
from mklbench.records.record import Record

# How far a solver's tolerance lets the scores of two fits differ.
SLACK_IN_TEST_ROWS = 1.5  # for accuracy
SLACK_IN_SHARE = 0.005  # for a score between 0 and 1 that does not count rows
RELATIVE_SLACK_IN_RMSE = 0.002


def timed_against(reference: str, records: Iterable[Record]) -> list[Record]:
    """Note in each record of one run the time that the reference method took on the same split.

    A record is returned unchanged if the reference has no time there.
    """
    by_slot = {record.slot: record for record in records}
    timed = []
    for slot, record in by_slot.items():
        of_reference = by_slot.get(slot._replace(penalty=reference))
        if of_reference and of_reference.measured.effort:
            details = record.details.but(reference_seconds=of_reference.measured.effort.seconds)
            record = record.but(details=details)
        timed.append(record)
    return timed


def abridged(record: Record) -> Record:
    """Leave out all that a leaderboard's results.csv does not show, so that a board stays small."""
    tested, fit, effort = record.measured.tested, record.measured.solved, record.measured.effort
    if tested:
        tested = Tested(n_train=tested.n_train, n_test=tested.n_test)
    if fit:
        fit = FinalFit(n_selected=fit.n_selected, gap=fit.gap, lam=fit.lam)
    if effort:
        effort = Effort(seconds=effort.seconds, parameters=effort.parameters)
    return record.but(
        lam_rule=None,
        remarks={},
        measured=Measured(
            decoyed=record.measured.decoyed, tested=tested, solved=fit, effort=effort
        ),
        details=Details(reference_seconds=record.details.reference_seconds),
    )


def agree(first: Record, second: Record) -> bool:
    """Whether two fits of one unit have the same scores, to within a solver's tolerance."""
    if not (first.converged and second.converged):  # two failures agree
        return first.converged == second.converged
    n_test = first.measured.tested.n_test if first.measured.tested else 1
    slack = {
        "accuracy": SLACK_IN_TEST_ROWS / n_test,
        **dict.fromkeys(("auc", "brier", "c_index"), SLACK_IN_SHARE),
        "rmse": RELATIVE_SLACK_IN_RMSE * first.scores.get("rmse", 0),
    }
    shared = slack.keys() & first.scores.keys() & second.scores.keys()
    return not any(abs(first.scores[name] - second.scores[name]) > slack[name] for name in shared)
