"""Tuning regret: the tuned fit's test error, less the best on a dense grid."""

import numpy as np
import pytest

from mklbench import MKLClassifier
from mklbench.extension.registry import registry
from mklbench.fitting.model_building import scores_of_fits
from mklbench.fitting.model_spec import ModelSpec, Options, make_kernels, make_loss, make_solvers
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench_datasets.additive import Additive
from mklbench_datasets.gaussian import GaussianClasses
from mklbench_datasets.zhao_liu import ZhaoLiuA

pytestmark = pytest.mark.filterwarnings("ignore")
DENSE = 30  # values of lam, for each setting in the penalty's grid
DRAWS = 10
MOST_REGRET = 0.03  # half as much again as the worst in docs/performance.md
PENALTIES = ["l1", "raskutti", "mixed", "lp", "zhao-liu", "elastic-net", "meier", "scad"]
DESIGNS = [
    Additive(n=200),
    Additive(n=150, M=60, noise=0.7),
    ZhaoLiuA(),
    GaussianClasses(n=150, M=60),
]


def cases():
    for design in DESIGNS:
        test = design.draw(4000, np.random.default_rng(1000))
        for draw in range(DRAWS):
            yield design, design.draw(design.n, np.random.default_rng([1, draw])), test


def error(design, test, scores):
    """The share of wrong classes, averaged over the labels' noise."""
    return float(np.mean(1 - np.where(scores > 0, 1, -1) * design.mean(test.samples.table)) / 2)


def tuned_error(penalty, loss, design, train, test):
    model = MKLClassifier(penalty, loss=loss, kernels=design.dictionary())
    model.fit(train.samples.table, train.target)
    return error(design, test, model.decision_function(test.samples.table))


def least_error(penalty, loss, design, train, test):
    kernels = make_kernels(design.dictionary(), train)
    model_spec = ModelSpec(Options(n_lams=DENSE), kernels, make_loss(loss, train.task))
    rows, solvers, errors = Training(train, model_spec), make_solvers("auto"), []
    for variant in registry().create("penalties", penalty).variants(kernels):
        lams = make_fitter(solvers).lams(rows, variant)
        fits = list(make_fitter(solvers).path(rows, variant, lams, model_spec.options.tuning_stop))
        errors += [error(design, test, f[:, 0]) for f in scores_of_fits(rows, fits, test.samples)]
    return min(errors)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
@pytest.mark.parametrize("penalty", PENALTIES)
def test_regret(benchmark, record, penalty, loss):
    tuned = benchmark.pedantic(lambda: [tuned_error(penalty, loss, *case) for case in cases()])
    least = [least_error(penalty, loss, *case) for case in cases()]
    regret = np.mean(tuned) - np.mean(least)
    record(regret=regret)
    assert regret < MOST_REGRET
