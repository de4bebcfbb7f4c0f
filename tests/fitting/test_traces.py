"""A fit with several outputs has one curve, which ends at its iterations and its gap."""

from support import records

from mklbench.fitting.traces import side_by_side
from mklbench.objective.problem import Checkpoint


def test_an_output_that_is_done_waits_for_the_others():
    quick = [Checkpoint(0, 1, 0.5), Checkpoint(2, 2, 0.01)]
    slow = [Checkpoint(0, 1, 0.9), Checkpoint(1, 3, 0.1), Checkpoint(5, 4, 0.001)]
    assert side_by_side([quick, slow]) == [(0, 2, 0.9), (3, 5, 0.1), (7, 6, 0.01)]
    assert side_by_side([slow]) == slow


def test_the_curve_of_three_classes_ends_at_the_figures_in_its_row():
    (record,) = records(datasets="wine", penalties="l1", lam=0.05)
    iterations, _, gap = record.details.trace[-1]
    assert (iterations, gap) == (record.measured.solved.iterations, record.measured.solved.gap)
