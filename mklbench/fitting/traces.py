"""One curve of convergence for a fit with several outputs."""

from collections.abc import Sequence

from mklbench.objective.problem import Checkpoint


def side_by_side(traces: Sequence[Sequence[Checkpoint]]) -> list[Checkpoint]:
    """The progress that the outputs' solves would make if they took their steps in turn.

    Iterations and seconds add up, and the gap is the largest. So the curve ends at the fit's own
    iterations and gap. One that is done waits at its last checkpoint.
    """
    started = [trace for trace in traces if trace]
    joined = []
    for step in range(max(map(len, started), default=0)):
        iterations, seconds, gaps = zip(*(trace[min(step, len(trace) - 1)] for trace in started))
        joined.append(Checkpoint(sum(iterations), sum(seconds), max(gaps)))
    return joined
