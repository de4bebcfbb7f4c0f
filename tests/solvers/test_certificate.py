"""A bound above the objective is a failure, and rounding is not."""

import numpy as np
import pytest

import mklbench as mb
from mklbench.objective.problem import CertificateError


class Norms(mb.Regulariser):
    def __init__(self, spectra, ball):
        self.spectra, self.ball = spectra, ball

    def value(self, v):
        return self.spectra.norms(v).sum()

    def prox(self, v, step):
        return v * self.spectra.spread(1 - step / np.maximum(self.spectra.norms(v), step))

    def conjugate(self, u):
        return 0.0 if self.spectra.norms(u).max() <= self.ball else np.inf


class Ball(mb.Penalty):
    name = "ball"
    size: float

    def formula(self, f):
        return f.rkhs

    def regulariser(self, spectra):
        return Norms(spectra, self.size)


X = np.random.default_rng(0).normal(size=(40, 3))


def test_a_dual_ball_that_is_too_large_is_blamed_on_the_conjugate():
    with pytest.raises(CertificateError, match="`conjugate`"):
        mb.MKLRegressor(Ball(size=100), lam=0.1, kernels="linear").fit(X, X[:, 0] + X[:, 1] ** 2)


@pytest.mark.parametrize("offset", [0, 1e6, 1e9])
def test_a_right_conjugate_passes_however_far_the_target_is_from_zero(offset):
    ours, native = (
        mb.MKLRegressor(penalty, lam=0.1, kernels="linear").fit(X, X[:, 0] + X[:, 1] ** 2 + offset)
        for penalty in (Ball(size=1), "l1")
    )
    assert ours.objective_ == pytest.approx(native.objective_, rel=1e-5)
