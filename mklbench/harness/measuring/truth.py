"""Measurements that need a design's known truth."""

from functools import cached_property

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Dataset
from mklbench.fitting.model import KernelModel
from mklbench.fitting.model_building import model_of
from mklbench.fitting.model_spec import ModelSpec, Options, make_kernels
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench.harness.planning.designs import Design
from mklbench.objective.formula import Components, Expression
from mklbench.objective.losses import Loss
from mklbench.objective.penalty import Penalty
from mklbench.records.columns import Excess
from mklbench.solvers.native import Native

ORACLE_ROWS = 20_000
ORACLE_SEED = 2**40  # which no repeat has
ORACLE_LAM = 1e-7
LEAST_CHANCE = 1e-9  # an outcome that is less likely gets no weight


def outcomes(design: Design, data: Dataset) -> tuple[Array, Array]:
    """(2, n) Two targets for each row, and their probabilities.

    Averaging over both labels, or over the noise and its mirror image, takes most of the sampling
    noise out of a risk. Censored times have no such twin, and are the one target of their row.
    """
    if data.target_type.is_censored:
        return data.target[None], np.ones((1, len(data)))
    mean = design.mean(data.samples.table)
    if design.task == "regression":
        return np.array([data.target, 2 * mean - data.target]), np.full((2, len(data)), 0.5)
    labels = np.repeat([[1.0], [-1.0]], len(data), axis=1)
    return labels, np.array([1 + mean, 1 - mean]) / 2


class Oracle:
    """The best function in the design's own dictionary."""

    def __init__(self, design: Design, model_spec: ModelSpec) -> None:
        self.design = design
        self.model_spec = model_spec

    def __call__(self, data: Dataset) -> Array:
        """(n,) Its values at these rows, from the design's formula or else from a large fit."""
        exact = self.design.oracle(data.samples.table, self.model_spec.loss)
        return self._large_fit.outputs(data.samples)[:, 0] if exact is None else exact

    @cached_property
    def _large_fit(self) -> KernelModel:
        """An almost unpenalised fit of the true kernels, to both outcomes of many rows."""
        design = self.design
        drawn = design.draw(ORACLE_ROWS, np.random.default_rng(ORACLE_SEED))
        targets, chances = map(np.ravel, outcomes(design, drawn))
        doubled = drawn.take(np.tile(np.arange(ORACLE_ROWS), 2))
        target = (targets > 0).astype(int) if drawn.classes else targets
        weights = np.where(chances > LEAST_CHANCE, chances, 0)
        data = Dataset(doubled.samples, drawn.schema, target, drawn.classes, weights=weights)
        kernels = make_kernels(design.dictionary(), drawn)
        true_kernels = tuple(
            kernel for kernel, is_true in zip(kernels, design.support()) if is_true
        )
        training = Training(data, ModelSpec(Options(), true_kernels, self.model_spec.loss))
        fit = make_fitter([Native()]).fit(training, _Ridge(), ORACLE_LAM)
        if fit.status != "ok":
            raise ArithmeticError(f"the oracle's fit stopped at a gap of {fit.gap:.1e}")
        return model_of(training, fit)


class _Ridge(Penalty):
    """The sum of the components' squared norms, which only keeps the oracle's fit finite."""

    name = "ridge"

    def formula(self, f: Components) -> Expression:
        return f.rkhs**2


class Risk:
    """The expected loss of outputs on one test set, over both outcomes of each row."""

    def __init__(self, design: Design, loss: Loss, test: Dataset) -> None:
        self.loss = loss
        self.targets, self.chances = outcomes(design, test)

    def by_row(self, f: Array) -> Array:
        """(n,) Each row's expected loss at these (n,) outputs."""
        losses = np.array([self.loss.value(y, f) for y in self.targets])
        # An outcome that cannot occur may have an infinite loss.
        return np.asarray(np.sum(self.chances * np.where(self.chances > 0, losses, 0), axis=0))

    def __call__(self, f: Array) -> float:
        return float(self.by_row(f).mean())


class Judge:
    """Compares predictions on one test set with the oracle's."""

    def __init__(self, oracle: Oracle, test: Dataset) -> None:
        self.risk = Risk(oracle.design, oracle.model_spec.loss, test)
        self.best = oracle(test)
        self.is_relative = test.target_type.is_censored  # then a constant in f means nothing
        self.least_losses = self.risk.by_row(self.best)
        self.mean = oracle.design.mean(test.samples.table)

    def __call__(self, f: Array) -> Excess:
        """How much worse than the oracle's these (n,) outputs are."""
        l2_error = excess_error = None
        if np.isfinite(self.best).all():
            errors = f - self.best
            l2_error = float(np.var(errors) if self.is_relative else np.mean(errors**2))
        if self.risk.loss.task == "classification":
            # Where the sign differs from the Bayes rule's, the chance of an error is |mean| higher.
            differs = (f > 0) != (self.mean > 0)
            excess_error = float(np.where(differs, np.abs(self.mean), 0.0).mean())
        excess_risk = float(np.mean(self.risk.by_row(f) - self.least_losses))
        return Excess(excess_risk=excess_risk, l2_error=l2_error, excess_error=excess_error)

    def noise(self, f: Array) -> float:
        """The standard error that the test rows leave in the excess risk of these outputs."""
        return float(np.std(self.risk.by_row(f) - self.least_losses) / np.sqrt(len(f)))
