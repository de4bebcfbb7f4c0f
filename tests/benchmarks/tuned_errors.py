"""Test errors of tuned fits. It uses only the public API, so any release can run it."""

import json
import warnings

import numpy as np

from mklbench import MKLClassifier
from mklbench_datasets.additive import Additive
from mklbench_datasets.gaussian import GaussianClasses
from mklbench_datasets.zhao_liu import ZhaoLiuA

PENALTIES = ["l1", "raskutti", "mixed", "lp", "zhao-liu", "elastic-net", "meier", "scad"]
LOSSES, DRAWS = ["hinge", "logistic"], 10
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
    """Averaged over the labels' noise."""
    return float(np.mean(1 - np.where(scores > 0, 1, -1) * design.mean(test.samples.table)) / 2)


def tuned_errors(penalty, loss):
    errors = []
    for design, train, test in cases():
        model = MKLClassifier(penalty, loss=loss, kernels=design.dictionary())
        model.fit(train.samples.table, train.target)
        errors.append(error(design, test, model.decision_function(test.samples.table)))
    return errors


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps({loss: {p: tuned_errors(p, loss) for p in PENALTIES} for loss in LOSSES}))
