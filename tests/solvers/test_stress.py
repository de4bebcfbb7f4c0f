"""Hard problems, each from a seed: every fit must converge, and the support must be stable."""

import os

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from mklbench.core.threads import one_thread
from mklbench.data.dataset import Dataset, Samples, Schema
from mklbench.extension.registry import registry
from mklbench.fitting.model_spec import ModelSpec, Options, make_kernels, make_loss, make_solvers
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench.solvers import entry
from mklbench.solvers.base import Stop

SEEDS = range(int(os.environ.get("MKLBENCH_STRESS_SEEDS", 1)))
PENALTIES = [
    "l1",
    "raskutti",
    "raskutti:radius=1",
    "mixed",
    "mixed:gamma=0.001:radius=1",
    "lp:p=1",
    "lp:p=1.01",
    "lp:p=4/3",
    "lp:p=2",
    "lp:p=50",
    "zhao-liu",
    "elastic-net",
    "meier",
]
KERNELS = ["plain", "badly scaled", "duplicated", "constant", "collinear"]
TARGETS = {
    "noisy": ("hinge", "logistic", "squared_hinge"),
    "separable": ("hinge", "logistic", "squared_hinge"),
    "1:50": ("hinge", "logistic", "squared_hinge"),
    "1": ("squared", "huber", "quantile"),
    "1e6": ("squared", "huber", "quantile"),
    "1e-6": ("squared", "huber", "quantile"),
}


def training(kernels, target, loss, seed):
    rng = np.random.default_rng(seed)
    n = 102 if target == "1:50" else 60
    x = rng.normal(size=(n, 8))
    if kernels == "collinear":
        x[:, 4:] = x[:, :4] + 1e-5 * x[:, 4:]
    grams = [rbf_kernel(x[:, [j]], gamma=0.5) for j in range(6)]
    grams += [x[:, 6:] @ x[:, 6:].T, rbf_kernel(x, gamma=0.1)]
    if kernels == "badly scaled":
        grams = [gram * 10 ** rng.uniform(-6, 6) for gram in grams]
    grams += {"duplicated": grams[:3], "constant": [np.ones((n, n)), np.zeros((n, n))]}.get(
        kernels, []
    )
    signal = np.sin(2 * x[:, 0]) + x[:, 1]
    noisy = signal + 0.5 * rng.normal(size=n)
    labels = {"noisy": noisy > 0, "separable": signal > 0, "1:50": noisy >= np.sort(noisy)[-2]}
    y = labels[target].astype(int) if target in labels else float(target) * noisy
    schema = Schema(grams=tuple(map(str, range(len(grams)))))
    samples = Samples(np.empty((n, 0)), np.stack(grams, axis=2), np.arange(n))
    data = Dataset(samples, schema, y, ("a", "b") if target in labels else ())
    options = Options(normalize=kernels == "plain")
    return Training(
        data, ModelSpec(options, make_kernels("default", data), make_loss(loss, data.task))
    )


def five_decades(rows, penalty):
    return entry.path_start(penalty, rows.space(penalty).nulls[0])[0] * np.geomspace(0.9, 1e-5, 6)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kernels", KERNELS)
@pytest.mark.parametrize("target", TARGETS)
def test_every_fit_converges(target, kernels, seed):
    short = []
    for turn, loss in enumerate(TARGETS[target]):
        rows = training(kernels, target, loss, seed)
        for spec in PENALTIES:
            penalty, solvers = registry().create("penalties", spec), make_solvers("native")
            lams = five_decades(rows, penalty)
            with one_thread():
                fits = [*make_fitter(solvers).path(rows, penalty, lams, Stop())]
                fits.append(make_fitter(solvers).fit(rows, penalty, lams[-1 - turn]))
            short += [(loss, spec, i, f.gap) for i, f in enumerate(fits) if not f.gap <= 1e-6]
    assert not short, short


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("target", ["noisy", "separable", "1", "1e6", "1e-6"])
def test_support_is_that_of_a_much_tighter_fit(target, seed):
    differing, gaps = [], []
    for loss in TARGETS[target]:
        rows = training("plain", target, loss, seed)
        for spec in PENALTIES:
            penalty, solvers = registry().create("penalties", spec), make_solvers("native")
            lams = five_decades(rows, penalty)
            with one_thread():
                paths = [
                    list(make_fitter(solvers).path(rows, penalty, lams, Stop(tol)))
                    for tol in (1e-6, 1e-9)
                ]
            for i, (usual, tight) in enumerate(zip(*paths)):
                if not usual.converged or not np.array_equal(usual.norms > 0, tight.norms > 0):
                    differing.append((loss, spec, i, tight.gap))
                gaps.append(tight.gap)
    assert max(gaps) <= 1e-8  # rounding keeps a few fits from the 1e-9 that they aim at
    assert not differing, differing
