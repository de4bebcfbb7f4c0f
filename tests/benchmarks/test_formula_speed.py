"""Tuning a formula, against the same penalty with `Terms` and against `l1`, in CPU seconds."""

import time

import cvxpy as cp
import numpy as np
import pytest
from workloads import drawn

import mklbench as mb
from mklbench.extension.registry import registry
from mklbench.fitting.model_spec import ModelSpec, Options, make_loss, make_solvers
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.folds import inner_folds
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench.fitting.tuning.tuner import tune

ROUNDS = 2


class Weighted(mb.Penalty):
    name = "weighted"

    def formula(self, f):
        return cp.multiply(np.linspace(1, 2, len(f)), f.empirical) + f.rkhs / 4


class WeightedTerms(Weighted):
    def regulariser(self, spectra):
        weights = np.sqrt(spectra.mu) * spectra.spread(np.linspace(1, 2, len(spectra)))
        return mb.Terms(spectra, weights=weights, slope=1 / 4)


def tuned(training, folds, spec):
    """A new object each time, so that reading and compiling its formula are timed too."""
    penalty, solvers = registry().create("penalties", spec), make_solvers("auto")
    began = time.process_time()
    fitter = make_fitter(solvers)
    tuning = tune(training, folds, penalty, fitter)
    fit = tuning.fit(training, fitter)
    seconds = time.process_time() - began
    assert fit.status == "ok" and not tuning.unconverged
    assert fit.solver.name != "cvxpy"
    return seconds


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("M", [10, 200])
def test_formulas(benchmark, record, monkeypatch, M, loss):
    data, kernels = drawn(f"grouped:M={M}:sparsity={min(M // 2, 9)}:overlap=1", 300)
    if loss == "logistic":
        data = mb.Dataset(data.samples, data.schema, (data.target > 0).astype(int), ("-", "+"))
    training = Training(data, ModelSpec(Options(), kernels, make_loss(loss, data.task)))
    folds = inner_folds(training, 0)
    specs = [Weighted, WeightedTerms, "l1", "slope", "sparse-group", "latent-group"]

    def once():
        monkeypatch.setattr("mklbench.solvers.outer.reading._compiled", {})
        return [tuned(training, folds, spec) for spec in specs]

    benchmark.pedantic(once, rounds=1)  # also factors the kernels
    formula, terms, l1, *others = np.min([once() for _ in range(ROUNDS)], axis=0)
    ratios = {spec: seconds / l1 for spec, seconds in zip(specs[3:], others)}
    record(formula_over_terms=formula / terms, l1_seconds=l1, **ratios)
