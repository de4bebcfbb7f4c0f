"""What is read off a formula must be that formula."""

import cvxpy as cp
import numpy as np
import pytest

import mklbench as mb

SPECTRA = mb.Spectra(np.array([0.7, 0.3, 1.0, 0.9, 0.1, 1.0]), np.array([2, 1, 0, 2, 1]))
W = np.array([1.0, 2.0, 3.0, 0.5, 4.0])


def penalty_of(formula, constraints=lambda f: []):
    methods = {"formula": lambda _, f: formula(f), "constraints": lambda _, f: constraints(f)}
    return type("Made", (mb.Penalty,), {"name": "made", "__module__": __name__, **methods})()


@pytest.mark.parametrize(
    "formula",
    [
        lambda f: W @ f.rkhs,
        lambda f: f.empirical @ W / 3,
        lambda f: cp.multiply(W, f.empirical) + f.rkhs / 2 + 3 * f.rkhs**2,
        lambda f: sum(W[m] * f.empirical[m] for m in range(len(f))),
        lambda f: cp.sum(f.rkhs[:2]) + 2 * cp.sum(f.rkhs[[2, 3, 4, 3]]),
        lambda f: cp.norm1(cp.multiply(W, f.rkhs)) + cp.sum_squares(2 * f.rkhs),
        lambda f: f.weighted(np.sqrt(f.spectra.mu + 0.1)) + cp.square(cp.multiply(W, f.rkhs)),
        lambda f: f.empirical + 0.3 * cp.power(f.rkhs, 1.5),
        lambda f: cp.sum(np.ones((2, 5)) @ f.rkhs) + cp.mean(f.rkhs),
        lambda f: cp.hstack([f.rkhs, 2 * f.empirical]),
        lambda f: cp.sum(f.rkhs[::-1] + cp.sum(f.rkhs)),
    ],
)
def test_terms_are_the_formula(formula):
    terms, f = penalty_of(formula).regulariser(SPECTRA), mb.Components(SPECTRA)
    assert isinstance(terms, mb.Terms)
    for f.v.value in np.random.default_rng(0).normal(size=(4, 6)):
        assert terms.value(f.v.value) == pytest.approx(np.sum(formula(f).value), rel=1e-12)


@pytest.mark.parametrize(
    "formula",
    [
        lambda f: cp.square(cp.sum(f.rkhs)),
        lambda f: cp.square(f.rkhs + f.empirical),
        lambda f: cp.square(f.empirical),
        lambda f: f.empirical + f.weighted(f.spectra.mu),
        lambda f: f.rkhs + 1,
        lambda f: f.empirical - 0.1 * f.rkhs,
        lambda f: cp.multiply(f.rkhs, f.rkhs),
        lambda f: cp.sqrt(f.rkhs),
        lambda f: f.rkhs[::-1],  # a lam for each term would go to the wrong kernel
        lambda f: cp.sum(f.rkhs[1:]),  # the native solver needs every kernel penalised
        lambda f: cp.sum(f.rkhs) + cp.norm1(f.v),
        lambda f: cp.max(f.rkhs),
    ],
)
def test_anything_else_is_left_alone(formula):
    assert penalty_of(formula).regulariser(SPECTRA) is None


def test_only_a_common_bound_on_the_rkhs_norms_is_a_radius():
    def read(constraints):
        return penalty_of(lambda f: f.empirical, constraints).regulariser(SPECTRA)

    assert read(lambda f: [f.rkhs <= 3, 2 >= f.rkhs]).radius == 2  # noqa: SIM300
    for other in (
        lambda f: [f.empirical <= 1],
        lambda f: [f.rkhs <= W],
        lambda f: [f.rkhs[:2] <= 1],
        lambda f: [2 * f.rkhs <= 1],
        lambda f: [cp.sum(f.rkhs) <= 1],
    ):
        assert read(other) is None
