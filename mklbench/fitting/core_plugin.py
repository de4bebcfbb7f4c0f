"""Registers the framework's own losses, kernels, solvers and metrics."""

from mklbench.extension.hooks import hookimpl
from mklbench.fitting import metrics, survival_metrics
from mklbench.kernels import default, dictionaries, functions, learnt, spectrum
from mklbench.objective import cox, losses
from mklbench.solvers.admm import ADMM
from mklbench.solvers.native import Native
from mklbench.solvers.outer.solver import OnNorms
from mklbench.solvers.reference import Reference


@hookimpl
def mklbench_losses() -> list[type]:
    return [
        losses.Hinge,
        losses.SquaredHinge,
        losses.Logistic,
        losses.Squared,
        losses.Huber,
        losses.Quantile,
        losses.Poisson,
        cox.Cox,
    ]


@hookimpl
def mklbench_kernels() -> list[type]:
    return [
        default.Default,
        learnt.Learnt,
        dictionaries.Additive,
        dictionaries.EachFeature,
        dictionaries.SimpleMKL,
        functions.Linear,
        functions.Cosine,
        functions.Chi2,
        functions.Tanimoto,
        functions.Polynomial,
        functions.Gaussian,
        functions.Laplacian,
        learnt.Matern,
        functions.Sobolev,
        functions.Splines,
        spectrum.Spectrum,
    ]


@hookimpl
def mklbench_solvers() -> list[type]:
    return [Native, ADMM, OnNorms, Reference]


@hookimpl
def mklbench_metrics() -> list[type]:
    return [
        metrics.Accuracy,
        metrics.BalancedAccuracy,
        metrics.Auc,
        metrics.Rmse,
        metrics.Mse,
        metrics.R2,
        metrics.Pearson,
        survival_metrics.CIndex,
        survival_metrics.IntegratedBrier,
    ]
