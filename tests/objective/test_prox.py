"""Seeded properties of every penalty's prox and conjugate, and of every loss's dual form."""

import cvxpy as cp
import numpy as np
import pytest

from mklbench import Components, Spectra
from mklbench.extension.registry import registry

PENALTIES = [
    *("l1", "raskutti", "raskutti:rho=0.1:radius=0.7", "mixed", "mixed:gamma=0:radius=0.7"),
    *("lp:p=1", "lp:p=1.25", "lp:p=2", "lp:p=4", "zhao-liu", "elastic-net", "meier:radius=2"),
]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("spec", PENALTIES)
def test_prox_matches_cvxpy_and_meets_fenchel_young(spec, seed):
    rng = np.random.default_rng(seed)
    ranks = rng.permutation([0, 1, *rng.integers(1, 6, size=3)])
    spectra = Spectra(10 ** rng.uniform(-4, 0, ranks.sum()), ranks)
    v, step = rng.normal(size=ranks.sum()), 10 ** rng.uniform(-1.5, 0.5)
    penalty, f = registry().create("penalties", spec), Components(spectra)
    objective = step * cp.sum(penalty.formula(f)) + cp.sum_squares(f.v - v) / 2
    optimum = cp.Problem(cp.Minimize(objective), penalty.constraints(f)).solve(cp.CLARABEL)

    omega = penalty.regulariser(spectra)
    x = omega.prox(v, step)
    assert x == pytest.approx(f.v.value, abs=1e-3)
    assert step * omega.value(x) + np.sum((x - v) ** 2) / 2 == pytest.approx(optimum, rel=1e-6)
    u = (v - x) / step
    assert omega.value(x) + omega.conjugate(u * (1 - 1e-10)) == pytest.approx(u @ x, abs=1e-7)
    for multiple, conjugate in omega.feasible_multiples(3 * v):
        assert conjugate == pytest.approx(omega.conjugate(3 * v * multiple * (1 - 1e-10)), abs=1e-6)


SUMS_OVER_ROWS = [name for name in registry().names("losses") if name != "cox"]


@pytest.mark.parametrize("spec", [*SUMS_OVER_ROWS, "huber:delta=0.3", "quantile:level=0.9"])
def test_a_loss_is_the_maximum_of_its_dual_form(spec):
    loss, rng = registry().create("losses", spec), np.random.default_rng(0)
    f = 2 * rng.normal(size=20)
    y = rng.choice([-1.0, 1.0], 20) if loss.task == "classification" else rng.normal(size=20)
    if spec == "poisson":  # counts, and means that the grid of alpha resolves
        y, f = rng.poisson(2, 20).astype(float), f / 4
    alphas = np.linspace(*np.clip(loss.domain(y), -20, 20), 20_001)
    assert (loss.dual(y, alphas) - alphas * f).max(axis=0) == pytest.approx(
        loss.value(y, f), abs=1e-5
    )
    assert loss.formula(y, cp.Constant(f)).value == pytest.approx(loss.value(y, f))
