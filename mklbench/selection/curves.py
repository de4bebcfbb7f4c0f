"""The numbers behind the pictures of a fit."""

from collections.abc import Collection, Sequence

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples
from mklbench.fitting.calibration import HeldOut, calibrate
from mklbench.fitting.fit import Fit
from mklbench.fitting.model import link_of, metric_scores
from mklbench.fitting.training import Training
from mklbench.records.risk_groups import RiskGroup, risk_groups, shares_below
from mklbench.records.selection import Curve, Reliability
from mklbench.selection.side_fits import SideFits
from mklbench.selection.stability import halves

MOST_EFFECTS = 12
POINTS = 40  # along a curve
RUG = 100  # the quantiles of a feature that are marked under its curve
BINS = 8  # of equally many rows, in a picture of reliability


def effects(
    training: Training,
    fit: Fit,
    side_fits: SideFits,
    among: Collection[int],
    seed: int,
    most: int = MOST_EFFECTS,
) -> dict[str, Curve]:
    """The curves of the `most` largest components among the kernels `among`, by kernel name.

    A kernel has a curve only if it reads one numeric feature, and its component is not zero.
    """
    kernels, schema = fit.space.kernels, training.data.schema
    drawable = [m for m in among if fit.sizes[m] and kernels[m].is_univariate(schema)]
    if not drawable:
        return {}
    lams = np.array([fit.lam * np.sqrt(2)])  # for half of the rows, as lam goes with 1 / sqrt(n)
    half_fits = [next(side_fits.path(half, lams, fit.penalty)) for half in halves(training, seed)]
    largest = sorted(drawable, key=lambda m: -fit.sizes[m])[:most]
    return {kernels[m].name: _curve(training, fit, half_fits, m) for m in largest}


def _curve(training: Training, fit: Fit, half_fits: Sequence[Fit], m: int) -> Curve:
    """The function of kernel `m` over the middle 98% of its feature, with a 95% band.

    The band is from the spread of `half_fits`. Fits to half of the rows vary around the full fit
    about as much as the full fit varies between samples.
    """
    samples, encoder = training.data.samples, training.encoder
    values = encoder.values(samples, np.array(fit.space.kernels[m].columns))
    rug = np.nanquantile(values, np.linspace(0.01, 0.99, RUG), method="nearest")
    x = np.linspace(rug[0], rug[-1], POINTS)
    # The kernel reads only its own column, so every column may hold x.
    grid = Samples(np.broadcast_to(x[:, None], (POINTS, samples.table.shape[1])))

    factors = fit.space.factors
    f = fit.v[:, factors.spectra.block(m)] @ factors.embeddings[m](grid, encoder)
    half_factors = half_fits[0].space.factors
    half_v = np.array([half.v[:, half_factors.spectra.block(m)] for half in half_fits])
    spread = (half_v @ half_factors.embeddings[m](grid, encoder)).std(axis=0, ddof=1)
    return Curve(x=x.tolist(), f=f.tolist(), half_width=(1.96 * spread).tolist(), rug=rug.tolist())


def reliability(training: Training, outputs: Array) -> dict[str, Reliability]:
    """Bin the held-out predictions against what was observed, for a picture of calibration.

    The keys are the classes' names, or "" for a numeric target.
    """
    data = training.data
    if data.target_type.is_censored:
        return {}
    if not data.classes:
        predicted = metric_scores(outputs, link_of(training.model_spec.loss), None)
        return {"": _binned(predicted[:, 0], data.target)}
    make_calibration, _ = calibrate([HeldOut(outputs, data.target, training.weights)])
    chances = np.exp(make_calibration().log_probabilities(outputs))
    # Of two classes, the first one's picture would only mirror the second's.
    shown = [1] if len(data.classes) == 2 else range(len(data.classes))
    return {data.classes[c]: _binned(chances[:, c], data.target == c) for c in shown}


def by_risk(training: Training, outputs: Array, fold_of_row: Array) -> tuple[RiskGroup, ...]:
    """The observed survival by held-out risk, if the target is censored times."""
    if not training.data.target_type.is_censored:
        return ()
    places = np.empty(len(outputs))
    for fold in np.unique(fold_of_row):  # risks compare only within one fit
        rows = fold_of_row == fold
        places[rows] = shares_below(outputs[rows, 0])
    return risk_groups(training.data.target, places)


def _binned(predicted: Array, observed: Array) -> Reliability:
    """The mean prediction and the mean observation in each bin, from low predictions to high."""
    bins = np.array_split(np.argsort(predicted, kind="stable"), BINS)
    return Reliability(
        predicted=tuple(predicted[rows].mean() for rows in bins),
        observed=tuple(observed[rows].mean() for rows in bins),
    )
