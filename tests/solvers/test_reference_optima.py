"""Optima that were written from the formulas alone, and agreed on by Clarabel and SCS."""

import json
from pathlib import Path

import cvxpy
import numpy as np
import pytest

from mklbench import MKLClassifier, MKLRegressor

FOLDER = Path(__file__).parent / "reference"
CASES = json.loads((FOLDER / "cases.json").read_text())
DIGITS = 1e-6  # the two solvers behind the references agree to this


def fit(case, **settings):
    data = np.load(FOLDER / case["file"])
    estimator = MKLClassifier if case["target"] == "labels" else MKLRegressor
    given = {key: case[key] for key in ("penalty", "penalty_params", "lam", "loss")}
    model = estimator(**given, kernels="precomputed", normalize=False, **settings)
    return model.fit(data["K"], data[case["target"]])


def label(case):
    return "-".join(str(case[key]) for key in ("file", "loss", "penalty", "lam"))


def test_all_cases_are_present():
    assert len(CASES) == 109


@pytest.mark.parametrize("case", CASES, ids=label)
def test_native_solver_reaches_the_optimum_without_cvxpy(case, monkeypatch):
    monkeypatch.delattr(cvxpy, "Problem")
    model = fit(case)
    assert model.status_ == "ok"
    assert model.duality_gap_ <= 1e-6
    assert model.objective_ == pytest.approx(case["objective"], rel=1e-5)


@pytest.mark.filterwarnings("ignore::mklbench.EmptyModelWarning")
@pytest.mark.parametrize("case", CASES, ids=label)
def test_gap_never_understates_the_error(case):
    for tol in (0.3, 1e-2, 1e-4):
        model = fit(case, tol=tol)
        assert 1 - case["objective"] / model.objective_ <= model.duality_gap_ + DIGITS
    assert model.objective_ >= case["objective"] * (1 - DIGITS)


@pytest.mark.parametrize("case", CASES[::4], ids=label)
def test_reference_solver_is_certified_too(case):
    model = fit(case, solver="cvxpy")
    assert model.status_ == "ok"
    assert model.objective_ == pytest.approx(case["objective"], rel=1e-5)


@pytest.mark.parametrize("case", CASES[::6], ids=label)
def test_first_order_solver_is_certified_too(case):
    model = fit(case, solver="admm", tol=1e-5)
    assert model.status_ == "ok"
    assert -DIGITS <= 1 - case["objective"] / model.objective_ <= model.duality_gap_ + DIGITS
