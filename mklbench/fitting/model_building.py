"""From the coefficients of fits to models that predict on new rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Samples
from mklbench.fitting.fit import Fit, output_units
from mklbench.fitting.model import KernelModel, link_of, metric_scores
from mklbench.fitting.training import Training
from mklbench.solvers.null import fit_without_kernels


def model_of(training: Training, *fits: Fit) -> KernelModel:
    """Make one model of a fit. Several fits that share a space give consecutive outputs."""
    factors = fits[0].space.factors
    v = np.concatenate([fit.v for fit in fits])
    b = np.concatenate([fit.b for fit in fits])
    used = np.unique(factors.spectra.owner[v.any(axis=0)])
    components = (factors.embeddings[m].combined(v[:, factors.spectra.block(m)]) for m in used)
    return KernelModel.of(
        training.data,
        training.model_spec.loss,
        training.encoder,
        components,
        b @ training.free_basis,
        fits[0].calibration if len(fits) == 1 else None,
    )


def model_without_kernels(training: Training) -> KernelModel:
    """Fit the intercept and the covariates alone."""
    # A problem needs a kernel, so it gets one that keeps none of its eigenfunctions.
    empty_kernel = replace(training.model_spec.kernels[0], leading=0)
    space = training.factored((empty_kernel,))
    b = np.vstack([fit_without_kernels(problem).b for problem in space.problems])
    b = b * output_units(space.target_scale, space.spreads)[..., None]
    loss = training.model_spec.loss
    return KernelModel.of(training.data, loss, training.encoder, (), b @ training.free_basis)


def scores_of_fits(training: Training, fits: Sequence[Fit], samples: Samples) -> list[Array]:
    """Give each fit's (n, outputs) scores on `samples`, evaluating every kernel only once."""
    outputs = np.split(model_of(training, *fits).outputs(samples), len(fits), axis=1)
    link = link_of(training.model_spec.loss)
    return [metric_scores(own, link, fit.calibration) for fit, own in zip(fits, outputs)]
