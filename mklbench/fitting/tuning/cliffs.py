"""Which fits of a non-convex penalty tuning must refuse.

Below some lam such a penalty stops shrinking a kernel, and the fit jumps to the unpenalised one.
With a kernel of high rank that interpolates the rows. Each fold has this cliff at another lam, and
so has the final fit, whose held-out cost then says nothing of it.
"""

from collections.abc import Sequence

from mklbench.fitting.fit import Fit
from mklbench.solvers.reweighting import Reweighted

# In unpenalised coefficients for each row. At a half, least squares has twice the noise's error.
MOST = 0.5
UNFORESEEN = 0.1  # what the final fit may have beyond any fold's


def unpenalised_share(fit: Fit) -> float:
    """The coefficients that the penalty has stopped shrinking, for each row; 0 if it is convex."""
    pairs = zip(fit.space.problems, fit.solutions)
    shares = [s.unpenalised / len(p.y) for p, s in pairs if isinstance(s, Reweighted)]
    return max(shares, default=0.0)


def is_saturated(fit: Fit) -> bool:
    """Whether it has so many unpenalised coefficients that it follows the noise."""
    return unpenalised_share(fit) > MOST


def is_foreseen(final: Fit, in_folds: Sequence[Fit]) -> bool:
    """Whether the final fit has passed no cliff that all its folds stopped short of."""
    seen = max(unpenalised_share(fit) for fit in in_folds)
    return not is_saturated(final) and unpenalised_share(final) <= seen + UNFORESEEN
