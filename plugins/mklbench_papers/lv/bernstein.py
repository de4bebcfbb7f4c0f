"""A numerical check of Lv's margin condition: excess risk >= c |f - f*|^(2 kappa)."""

import numpy as np

from mklbench import Array
from mklbench_datasets.sobolev import SobolevClasses

TERMS = 20  # cosines of each true feature
BAND = 0.05  # how near |f*| must be to 1 for a row to lie at the hinge's kink
DISTANCES = np.array([0.05, 0.1, 0.2, 0.4, 0.8])


def kappa(growth: Array) -> float:
    """Estimate kappa from `flattest_growth` at the three least distances, which are near f*.

    The growth goes as distance^(2 kappa - 2). kappa is infinite if the risk does not grow at all.
    """
    if growth[0] <= 0:
        return np.inf
    return float(1 + np.polyfit(np.log(DISTANCES[:3]), np.log(growth[:3]), 1)[0] / 2)


def flattest_growth(design: SobolevClasses, rows: int) -> Array:
    """The excess hinge risk over the squared distance, at each of DISTANCES from f*.

    The direction is the one in which the risk curves least, among a constant and the leading
    cosines of the true features. It is found on some rows, and measured on others.
    """
    x, new = np.split(design.inputs(2 * rows, np.random.default_rng(0)), 2)

    def basis(x: Array) -> Array:
        angles = np.pi * x[:, : design.sparsity, None] * np.arange(1, TERMS + 1)
        return np.column_stack([np.ones(len(x)), np.sqrt(2) * np.cos(angles).reshape(len(x), -1)])

    kinks = basis(x[np.abs(np.abs(design.signal(x)) - 1) < BAND])  # the risk curves only there
    _, eigenvectors = np.linalg.eigh(kinks.T @ kinks)
    direction = basis(new) @ eigenvectors[:, 0]  # that of the least eigenvalue
    best = design.signal(new)
    positive = (1 + design.mean(new)) / 2  # the chance that y = 1

    def risk(f: Array) -> float:
        losses = positive * np.maximum(1 - f, 0) + (1 - positive) * np.maximum(1 + f, 0)
        return float(losses.mean())

    risks = [min(risk(best + t * direction), risk(best - t * direction)) for t in DISTANCES]
    return np.asarray((np.array(risks) - risk(best)) / DISTANCES**2)
