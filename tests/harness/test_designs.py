"""The synthetic truths, and the measurements made against them."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import norm
from support import rows

from mklbench import Design, Spectra
from mklbench.extension.registry import registry
from mklbench.fitting.model_spec import ModelSpec, Options, make_kernels
from mklbench.harness.measuring.schedules import critical_radii
from mklbench.harness.measuring.truth import Judge, Oracle
from mklbench.objective.losses import Hinge, Squared
from mklbench_datasets.additive import AdditiveRegression
from mklbench_datasets.gaussian import GaussianClasses, Kloft
from mklbench_datasets.splines import spline_kernel

DESIGNS = [
    e[0].cls for e in registry().entries["datasets"].values() if issubclass(e[0].cls, Design)
]


@pytest.mark.parametrize("cls", DESIGNS)
def test_the_mean_depends_on_exactly_the_true_kernels(cls):
    design = cls() if cls().M <= 50 else cls(M=30)
    data = design.draw(20_000, np.random.default_rng(5))
    x, kernels = data.samples.table, make_kernels(design.dictionary(), data)
    true = {
        j
        for kernel, is_true in zip(kernels, design.support(), strict=True)
        if is_true
        for j in kernel.columns
    }
    for j in range(x.shape[1]):
        changed = x.copy()
        changed[:, j] = x[::-1, j]
        assert (design.mean(changed) != design.mean(x)).any() == (j in true)


def test_gaussian_oracle_minimises_the_closed_form_hinge_risk():
    design, size = GaussianClasses(M=5), 0.45 * np.sqrt(5)

    def risk(c):
        return norm(c * size, c).expect(lambda margin: 1 - margin, ub=1)

    best = minimize_scalar(risk, bounds=(0.1, 5), options={"xatol": 1e-8}).x
    assert design.oracle(np.ones((1, 5)) / np.sqrt(5), Hinge()) == pytest.approx(best, rel=1e-4)


def test_a_large_fit_finds_the_closed_form_oracle():
    class Unknown(GaussianClasses):
        def oracle(self, x, loss):
            return None

    design, model_spec = GaussianClasses(M=8), ModelSpec(Options(), (), Hinge())
    test = design.draw(50_000, np.random.default_rng(0))
    errors = Judge(Oracle(design, model_spec), test)(Oracle(Unknown(M=8), model_spec)(test))
    assert abs(errors.excess_risk) < 3e-4
    assert errors.l2_error < 2e-3


def test_excess_squared_risk_is_the_l2_error():
    design = AdditiveRegression()
    test = design.draw(500, np.random.default_rng(0))
    judge = Judge(Oracle(design, ModelSpec(Options(), (), Squared())), test)
    errors = judge(design.mean(test.samples.table) + 0.3)
    assert (errors.excess_risk, errors.l2_error) == pytest.approx((0.09, 0.09))


def test_kloft_has_the_published_bayes_error():
    data = Kloft().draw(200_000, np.random.default_rng(0))
    assert np.mean((Kloft().mean(data.samples.table) > 0) != data.target) == pytest.approx(
        0.040, abs=0.002
    )


@pytest.mark.parametrize("q", [2, 4])
def test_spline_kernel_is_the_printed_series(q):
    d, k = np.linspace(-0.9, 0.9, 7), np.arange(1, 100_000.0)
    assert spline_kernel(d, q) == pytest.approx(
        1 + np.cos(2 * np.pi * np.outer(d, k)) @ k**-q, abs=1e-4
    )


def test_critical_radius_falls_at_the_rate_that_the_decay_implies():
    spectra = Spectra(np.arange(1, 20_001.0) ** -2, np.array([20_000]))
    small, large = (critical_radii(spectra, n)[0] for n in (10**4, 10**6))
    assert np.log(large / small) / np.log(100) == pytest.approx(-1 / 3, abs=0.02)


def test_the_decay_is_estimated_and_schedules_follow_it():
    settings = {"kind": "rates", "datasets": "sobolev", "constant": 0.5}
    found = rows(**settings, penalties="mixed,lp:p=2", sizes=[100, 800], lam_rule="schedule")
    assert found["tau"].iloc[-1] == pytest.approx(0.5, abs=0.05)
    assert found.query("penalty == 'lp:p=2'")["lam"].tolist() == pytest.approx(
        [100 ** (-2 / 3), 800 ** (-2 / 3)]
    )
    from_spectra = rows(**settings, penalties="mixed,raskutti", sizes=[100], lam_rule="spectrum")
    assert from_spectra["status"].tolist() == ["ok", "ok"]


def test_additive_methods_lose_on_interactions():
    own, additive = (
        rows(datasets="interactions:n=150", penalties="l1", kernels=k) for k in (None, "additive")
    )
    assert own["r2"][0] > 0.5 > 0.05 > additive["r2"][0]
    assert own["support_ap"][0] == 1
    assert "support_f1" not in additive
