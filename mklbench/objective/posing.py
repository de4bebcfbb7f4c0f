"""Picks the kind of problem that a loss and its targets make, and scores rows in its terms."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.kernels.spectra import Spectra
from mklbench.objective.cox import Cox, CoxProblem
from mklbench.objective.losses import Loss, Squared
from mklbench.objective.problem import Problem
from mklbench.objective.risk_sets import RiskSets
from mklbench.objective.shared import SharedProblem
from mklbench.objective.tall import TallProblem, in_double, is_tall


def pose(
    factors: Array,
    spectra: Spectra,
    free: Array,
    y: Array,
    weights: Array,
    loss: Loss,
    offset: Array | float = 0.0,
) -> Problem:
    """Make the problem with these fields of `Problem`.

    y is (n,) for one target, (n, 2) under Cox's loss, and (T, n) for targets that share kernels.
    """
    kind: type[Problem] = Problem
    if isinstance(loss, Cox):
        kind = CoxProblem
    elif y.ndim == 2:
        if type(loss) is not Squared:
            raise UnsupportedError(
                f"several targets cannot share their kernels under the {loss.name} loss; "
                f"use the {Squared.name} loss, or fit each target alone"
            )
        kind = SharedProblem
    problem = kind(factors, spectra, free, y, weights, loss, offset)
    if kind is Problem and is_tall(problem):
        return TallProblem(factors, spectra, free, y, weights, loss, offset)
    return in_double(problem)


def losses_by_row(loss: Loss, y: Array, f: Array, weights: Array | None) -> Array:
    """(n,) Each row's loss above its least, for y and f as a problem has them.

    Under Cox's loss the rows are compared with each other, by their `weights`. Several targets'
    losses are added, and one that is missing adds nothing.
    """
    if isinstance(loss, Cox) and weights is not None:
        losses, rows = np.zeros(len(f)), np.flatnonzero(weights)
        losses[rows] = RiskSets(y[rows], weights[rows]).losses(f[rows])
        return losses
    if f.ndim == 2:
        return np.asarray(np.where(np.isnan(y), 0.0, loss.value(y, f)).sum(axis=0))
    return loss.excess(y, f)
