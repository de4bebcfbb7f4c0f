"""Tuning never leaves a non-convex penalty with a kernel that interpolates."""

import numpy as np
import pytest

import mklbench as mb


class Capped(mb.NonConvex):
    """A stranger's: sum_m lam min(|f_m|_K, 10 lam)"""

    name = "capped"

    def formula(self, f):
        return f.rkhs

    def value(self, lam, spectra, v):
        return np.sum(lam * np.minimum(spectra.norms(v), 10 * lam))

    def tangent(self, lam, spectra, v):
        return np.where(spectra.norms(v) < 10 * lam, lam, 0.0)


def draw(seed, n):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 4))
    return x, np.sin(x[:, 0] * x[:, 1]) + x[:, 2] * x[:, 3] + 0.3 * rng.normal(size=n)


@pytest.mark.parametrize("penalty", ["scad:a=3.7:gamma=0.05", "scad", "mcp", Capped])
def test_a_tuned_fit_leaves_noise_in_its_residuals(penalty):
    x, y = draw(3, 120)
    model = mb.MKLRegressor(penalty).fit(x, y)
    assert model.status_ == "stationary"
    assert np.std(y - model.predict(x)) > 0.15  # half the noise
    assert model.score(*draw(1, 500)) > 0


@pytest.mark.filterwarnings("ignore::mklbench.EmptyModelWarning")
def test_a_kernel_that_interpolates_as_soon_as_it_enters_stays_out():
    x, y = draw(0, 40)
    sharp = [mb.Kernel("sharp", mb.Laplacian(width=1), (0, 1, 2, 3))]
    model = mb.MKLRegressor("mcp:a=1.1", kernels=sharp).fit(x, y)
    assert model.predict(x) == pytest.approx(y.mean())


def test_a_final_fit_beyond_its_folds_cliff_gives_way_to_the_next_best(monkeypatch):
    x, y = draw(0, 60)
    first = mb.MKLRegressor("mcp:a=30", kernels="linear").fit(x, y + x[:, 0])
    monkeypatch.setattr(
        "mklbench.fitting.tuning.tuner.is_foreseen", lambda fit, _: fit.lam > 1.5 * first.lam_
    )
    second = mb.MKLRegressor("mcp:a=30", kernels="linear").fit(x, y + x[:, 0])
    assert second.lam_ > 1.5 * first.lam_
    assert first.lam_ not in second.tuning_.path
