"""Which fits of a non-convex penalty tuning must refuse.

Below some lam such a penalty stops shrinking a kernel, and the fit jumps to the unpenalised one.
With a kernel of high rank that interpolates the rows. Each fold has this cliff at another lam, and
so has the final fit, whose held-out cost then says nothing of it.
"""

from collections.abc import Sequence

from mklbench.fitting.fit import Fit
from mklbench.solvers.reweighting import Reweighted

# Both are limits on `unpenalised_share`.
MOST = 0.5  # at a half, the error of least squares is twice that of the noise
UNFORESEEN = 0.1  # how far the final fit's share may exceed the largest of the folds'


def unpenalised_share(fit: Fit) -> float:
    """The number of coefficients that the penalty has stopped shrinking, over the number of rows.

    It is the largest over the outputs, and 0 for a convex penalty.
    """
    pairs = zip(fit.space.problems, fit.solutions)
    shares = [
        solution.unpenalised / (len(problem.weights))
        for problem, solution in pairs
        if isinstance(solution, Reweighted)
    ]
    return max(shares, default=0.0)


def is_saturated(fit: Fit) -> bool:
    """Whether a fit has so many unpenalised coefficients that it follows the noise."""
    return unpenalised_share(fit) > MOST


def is_foreseen(final: Fit, in_folds: Sequence[Fit]) -> bool:
    """Whether the folds speak for the final fit, which has not passed a cliff that they missed."""
    most_in_folds = max(unpenalised_share(fit) for fit in in_folds)
    return not is_saturated(final) and unpenalised_share(final) <= most_in_folds + UNFORESEEN
