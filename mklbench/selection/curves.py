"""The numbers behind the pictures of a fit."""

from collections.abc import Collection

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples
from mklbench.fitting.calibration import HeldOut, calibrate
from mklbench.fitting.fit import Fit
from mklbench.fitting.model import link_of, metric_scores
from mklbench.fitting.training import Training
from mklbench.records.selection import Curve, Reliability
from mklbench.selection.side_fits import SideFits
from mklbench.selection.stability import halves

MOST_EFFECTS, POINTS, RUG, BINS = 12, 40, 100, 8


def effects(
    training: Training, fit: Fit, side_fits: SideFits, among: Collection[int], seed: int
) -> dict[str, Curve]:
    """The largest of these kernels that are of one numeric feature, over its middle 98%.

    Fits to half the rows spread around the whole fit about as that does around its expectation.
    """
    kernels, factors, samples = fit.space.kernels, fit.space.factors, training.data.samples
    single = [m for m in among if fit.sizes[m] and kernels[m].is_univariate(training.data.schema)]
    if not single:
        return {}
    lams = np.array([fit.lam * np.sqrt(2)])
    others = [next(side_fits.path(half, lams, fit.penalty)) for half in halves(training, seed)]
    found = {}
    for m in sorted(single, key=lambda m: -fit.sizes[m])[:MOST_EFFECTS]:
        values = training.encoder.values(samples, np.array(kernels[m].columns))
        rug = np.nanquantile(values, np.linspace(0.01, 0.99, RUG), method="nearest")
        x = np.linspace(rug[0], rug[-1], POINTS)
        grid = Samples(np.broadcast_to(x[:, None], (POINTS, samples.table.shape[1])))
        f = fit.v[:, factors.spectra.block(m)] @ factors.embeddings[m](grid, training.encoder)
        shared = others[0].space.factors
        v = np.array([other.v[:, shared.spectra.block(m)] for other in others])
        spread = (v @ shared.embeddings[m](grid, training.encoder)).std(axis=0, ddof=1)
        found[kernels[m].name] = Curve(
            x=x.tolist(), f=f.tolist(), half_width=(1.96 * spread).tolist(), rug=rug.tolist()
        )
    return found


def reliability(training: Training, outputs: Array) -> dict[str, Reliability]:
    """Of held-out outputs. A classifier's are turned into probabilities as in tuning."""
    data = training.data
    if not data.classes:
        predicted = metric_scores(outputs, link_of(training.model_spec.loss), None)
        return {"": _binned(predicted[:, 0], data.target)}
    calibration = calibrate([HeldOut(outputs, data.target, training.weights)])[0]()
    chances = np.exp(calibration.log_probabilities(outputs))
    shown = range(len(data.classes) == 2, len(data.classes))
    return {data.classes[c]: _binned(chances[:, c], data.target == c) for c in shown}


def _binned(predicted: Array, observed: Array) -> Reliability:
    bins = np.array_split(np.argsort(predicted, kind="stable"), BINS)
    return Reliability(
        predicted=tuple(predicted[rows].mean() for rows in bins),
        observed=tuple(observed[rows].mean() for rows in bins),
    )
