"""Keeps a tuned regression from depending on the units of its target.

Where the loss and the penalty are both homogeneous, lam alone absorbs a change of units, and the
search finds it. Any other penalty is tuned on the target divided by its spread. That needs an f
which has the target's units, so a loss with a link, such as one for counts, is left as it is.
"""

from collections.abc import Callable, Sequence

import numpy as np

from mklbench.core.arrays import Array
from mklbench.fitting.training import Training
from mklbench.kernels.spectra import Spectra
from mklbench.objective.formula import Components
from mklbench.objective.losses import Loss
from mklbench.objective.penalty import NonConvex, Penalty
from mklbench.solvers.outer.reading import composite

STRETCHES = (1e-6, 1.0, 1e6)  # factors on the target, in geometric progression
NORMAL_SPREAD = 1.4826  # standard deviations in a median absolute deviation


def unit_free(
    training: Training, variants: Sequence[Penalty], factored: Training | None = None
) -> Sequence[Penalty]:
    """Give the variants a `target_scale`, if their fits would depend on the target's units.

    The test for that needs the factors of some rows. It takes those of `factored`, if given, which
    saves factoring `training`.
    """
    if not training.data.target_type.has_units or "target_scale" in variants[0].given:
        return variants
    loss = training.model_spec.loss
    target = training.data.target[training.weights > 0].astype(float)
    if loss.has_link(target):
        return variants
    rows = factored or training
    if _loss_is_homogeneous(loss) and all(
        _penalty_is_homogeneous(variant, rows.space(variant).factors.spectra)
        for variant in variants
    ):
        return variants
    scale = spread(target)
    return [variant.but(target_scale=scale) for variant in variants]


def spread(y: Array) -> float:
    """A robust standard deviation, from the median of the non-zero distances to the median.

    It is 1 if all values are equal.
    """
    distances = np.abs(y - np.median(y))
    return NORMAL_SPREAD * float(np.median(distances[distances > 0])) if distances.any() else 1.0


def _is_power(function: Callable[[float], float]) -> bool:
    """Whether a function has the form a * c^p, as far as the three `STRETCHES` show.

    A power keeps a geometric progression geometric, so that small * large = middle^2.
    """
    small, middle, large = map(function, STRETCHES)
    return bool(0 < middle < np.inf and np.isclose(small * large, middle**2, rtol=1e-6, atol=0))


def _loss_is_homogeneous(loss: Loss) -> bool:
    """Whether stretching the target and f together multiplies the loss by a power."""
    y, f = np.random.default_rng(0).normal(size=(2, 20))
    return _is_power(lambda c: loss.in_units_of(1 / c).value(c * y, c * f).sum())


def _penalty_is_homogeneous(penalty: Penalty, spectra: Spectra) -> bool:
    """Whether stretching f multiplies the penalty by a power."""
    if isinstance(penalty, NonConvex) or penalty.adapts:
        return False
    v = np.random.default_rng(0).normal(size=len(spectra.mu))
    omega = penalty.regulariser(spectra)
    if omega is None:
        return _formula_is_homogeneous(penalty, spectra, v)
    inside = omega.project(v) / 2  # a point well inside any constraints

    def stretched_value(stretch: float) -> float:
        stretched = penalty.in_units_of(1 / stretch).regulariser(spectra) or omega
        return stretched.value(stretch * inside)

    return _is_power(stretched_value)


def _formula_is_homogeneous(penalty: Penalty, spectra: Spectra, v: Array) -> bool:
    """Whether stretching the coefficients `v` multiplies the penalty's formula by a power."""
    recognised = composite(penalty, spectra)
    if recognised and recognised.outer.homogeneous:
        return True
    f = Components(spectra)

    def stretched_value(stretch: float) -> float:
        f.v.value = stretch * v
        terms = penalty.in_units_of(1 / stretch).formula(f).value  # None if it has own variables
        return np.nan if terms is None else float(np.sum(terms))

    return not len(v) or _is_power(stretched_value)
