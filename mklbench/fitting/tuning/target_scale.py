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

STRETCHES = (1e-6, 1.0, 1e6)


def unit_free(
    training: Training, variants: Sequence[Penalty], gauge: Training | None = None
) -> Sequence[Penalty]:
    """The variants, with a `target_scale` if they need one. Any rows can `gauge` that."""
    if training.data.classes or "target_scale" in variants[0].given:
        return variants
    loss, target = (
        training.model_spec.loss,
        training.data.target[training.weights > 0].astype(float),
    )
    if loss.has_link(target):
        return variants
    if _loss_is_homogeneous(loss) and all(
        _penalty_is_homogeneous(variant, (gauge or training).space(variant).factors.spectra)
        for variant in variants
    ):
        return variants
    scale = spread(target)
    return [variant.but(target_scale=scale) for variant in variants]


def spread(y: Array) -> float:
    """The standard deviation of normal values, from the median distance to their median."""
    distances = np.abs(y - np.median(y))
    return 1.4826 * float(np.median(distances[distances > 0])) if distances.any() else 1.0


def _is_power(function: Callable[[float], float]) -> bool:
    small, middle, large = map(function, STRETCHES)
    return bool(0 < middle < np.inf and np.isclose(small * large, middle**2, rtol=1e-6, atol=0))


def _loss_is_homogeneous(loss: Loss) -> bool:
    y, f = np.random.default_rng(0).normal(size=(2, 20))
    return _is_power(lambda c: loss.in_units_of(1 / c).value(c * y, c * f).sum())


def _penalty_is_homogeneous(penalty: Penalty, spectra: Spectra) -> bool:
    if isinstance(penalty, NonConvex) or penalty.adapts:
        return False
    v = np.random.default_rng(0).normal(size=len(spectra.mu))
    if (omega := penalty.regulariser(spectra)) is None:
        if (found := composite(penalty, spectra)) and found.outer.homogeneous:
            return True
        f = Components(spectra)

        def value(c: float) -> float:
            f.v.value = c * v
            own = penalty.in_units_of(1 / c).formula(f).value  # None, with variables of its own
            return np.nan if own is None else float(np.sum(own))

        return not len(v) or _is_power(value)
    v = omega.project(v) / 2
    stretched = {c: penalty.in_units_of(1 / c).regulariser(spectra) or omega for c in STRETCHES}
    return _is_power(lambda c: stretched[c].value(c * v))
