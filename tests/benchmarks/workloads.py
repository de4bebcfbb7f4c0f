"""The problems that the solver is timed on."""

import time
from functools import cache

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from mklbench import Column, Dataset, Gaussian, Kernel, Samples, Schema
from mklbench.extension.registry import registry
from mklbench.fitting.model_spec import ModelSpec, Options, make_kernels, make_loss
from mklbench.fitting.training import Training
from mklbench.solvers.entry import path_start


def table(x, y):
    schema = Schema(tuple(Column(f"x{j}") for j in range(x.shape[1])))
    return Dataset(Samples(x), schema, y.astype(int), ("-1", "+1"))


def drawn(spec, n):
    design = registry().create("datasets", spec)
    data = design.draw(n, np.random.default_rng(0))
    return data, make_kernels(design.dictionary(), data)


def additive():
    return *drawn("additive:M=100", 500), Options(rank_tol=1e-10, max_rank=1000)


def breast_cancer():
    x, _, y, _ = train_test_split(
        *load_breast_cancer(return_X_y=True), test_size=0.3, random_state=0
    )
    data = table(x, y)
    return data, make_kernels("simplemkl", data), Options(normalize="scale", rank_tol=1e-10)


def splines():
    return *drawn("splines", 1000), Options()


def views():
    rng = np.random.default_rng(0)
    y = rng.random(1000) < 0.5
    shifts = np.repeat([0.5, 0.4, 0.3, 0.2, 0, 0], 10)
    data = table(rng.normal(size=(1000, 60)) + np.outer(y, shifts), y)
    kernels = tuple(
        Kernel(f"view {k}", Gaussian(), tuple(range(10 * k, 10 * k + 10))) for k in range(6)
    )
    return data, kernels, Options(rank_tol=1e-10, max_rank=1000)


WORKLOADS = {"a": additive, "b": breast_cancer, "c": splines, "d": views}


@cache
def training(workload, loss):
    """Under the squared loss the labels are the values -1 and +1."""
    data, kernels, options = WORKLOADS[workload]()
    if loss == "squared":
        data = Dataset(data.samples, data.schema, 2.0 * data.target - 1)
    return Training(data, ModelSpec(options, kernels, make_loss(loss, data.task)))


def ten_lams(rows, penalty):
    """Two decades of a norm's lam, or the same stretch of a squared norm's."""
    top, degree = path_start(penalty, rows.space(penalty).nulls[0])
    return top * np.geomspace(0.9, 0.01 ** (0.4 + 0.6 * degree), 10)


def penalty_called(spec):
    return registry().create("penalties", spec)


def timed(function):
    began = time.process_time()
    result = function()
    return time.process_time() - began, result
