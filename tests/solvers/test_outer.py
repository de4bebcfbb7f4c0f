"""The solver for functions of the norms, against cvxpy on the whole problem."""

import cvxpy as cp
import numpy as np
import pytest
from objective.test_recognition import penalty_of

import mklbench as mb
from mklbench.extension.registry import registry
from mklbench.fitting.model_spec import ModelSpec, Options, make_loss, make_solvers
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench.solvers.outer.reading import composite
from mklbench.solvers.reference import Reference

PENALTIES = {
    "slope": registry().create("penalties", "slope:q=0.5"),
    "sparse-group": registry().create("penalties", "sparse-group"),
    "latent-group": registry().create("penalties", "latent-group"),
    "largest": penalty_of(lambda f: cp.sum_largest(f.empirical, 2) + cp.sum(f.empirical)),
    "squared": penalty_of(lambda f: cp.square(cp.sum(f.rkhs))),
    "nested": penalty_of(lambda f: sum(cp.norm(f.empirical[m:]) for m in range(len(f)))),
    "bounded": penalty_of(lambda f: f.rkhs + cp.huber(f.rkhs), lambda f: [cp.sum(f.rkhs) <= 1]),
}


def training(loss, seed, n=40):
    """Overlapping groups of correlated kernels, with a duplicate and a constant."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 7)) + rng.normal(size=(n, 1))
    x[:, 6] = 1
    y, loss = np.sin(x[:, 0]) + x[:, 1] + rng.normal(size=n) / 2, registry().create("losses", loss)
    data = mb.make_dataset(x, y if loss.task == "regression" else y > np.median(y))
    kernels = tuple(
        mb.Kernel(str(m), mb.Splines(size=3), (j,), groups=(str(m // 3), str((m + 1) // 3)))
        for m, j in enumerate([0, 1, 2, 3, 4, 5, 6, 0])
    )
    return Training(data, ModelSpec(Options(), kernels, make_loss(loss, data.task)))


def compare_with_cvxpy(monkeypatch, rows, penalty):
    solvers, problem = make_solvers("auto"), rows.space(penalty).problems[0]
    lams = make_fitter(solvers).lams(rows, penalty)[[1, 4]]
    truths = [Reference().solve(problem, penalty, lam, mb.Stop()) for lam in lams]
    monkeypatch.delattr("mklbench.solvers.outer.solver.Reference")
    for stop in mb.Stop(), mb.Stop(1e-2, settle_support=False):
        for fit, truth in zip(make_fitter(solvers).path(rows, penalty, lams, stop), truths):
            assert (fit.solver.name, fit.status) == ("norms", "ok")
            assert -1e-6 <= 1 - truth.objective / fit.objective <= fit.gap + 1e-8
            f, (found,) = mb.Components(problem.spectra), fit.solutions
            omega = cp.Minimize(cp.sum(penalty.formula(f)))
            slack = [c for c in penalty.constraints(f) if {*c.variables()} != {f.v}]
            omega = cp.Problem(omega, [f.v == found.v, *slack]).solve(cp.CLARABEL)
            risk = problem.risk(problem.predict(found.v, found.b))
            assert risk + fit.lam * omega == pytest.approx(fit.objective, rel=stop.tol)


@pytest.mark.parametrize(
    ("seed", "name", "loss"),
    [
        (seed, name, loss)
        for seed, name in enumerate(PENALTIES)
        for loss in (
            ("squared", "logistic", "huber", "squared_hinge")[seed % 4],
            "hinge",
            "quantile",
        )[: 2 + (seed < 2)]
    ],
)
def test_the_optimum_and_the_gap_are_true(monkeypatch, seed, name, loss):
    compare_with_cvxpy(monkeypatch, training(loss, seed), PENALTIES[name])


def latent(cost=lambda z: cp.norm(z, axis=1), link=lambda z: cp.sum(z, axis=0)):
    """Four windows on eight kernels, as rows of one variable that is held at zero elsewhere."""
    outside = np.abs(np.arange(8) - 2 * np.arange(4)[:, None]) > 1
    outside[3, 7] = False

    def constraints(f):
        z = f.variable("z", (4, 8))
        return [cp.multiply(outside, z) == 0, z >= 0, f.empirical <= link(z)]

    return penalty_of(lambda f: cp.sum(cost(f.variable("z", (4, 8)))), constraints)


UNEVEN = np.linspace(1, 3, 8)
SPELLINGS = {
    "windows": ("latent", latent()),
    "weighted windows": ("latent", latent(lambda z: cp.norm(z @ np.diag(UNEVEN), axis=1))),
    "scaled links": ("latent", latent(link=lambda z: UNEVEN[:4] @ z)),
    "partition": ("latent", penalty_of(lambda f: 2 * cp.norm(f.rkhs[:5]) + cp.sum(f.rkhs[5:]))),
    "overlap": ("NormSum", penalty_of(lambda f: cp.norm(f.rkhs[:5]) + 2 * cp.norm(f.rkhs[3:]))),
    "one outside": ("NormSum", penalty_of(lambda f: cp.norm(f.rkhs[:5]) + cp.sum(f.rkhs) / 3)),
    "costly parts": ("Cones", latent(lambda z: cp.norm(z, axis=1) + cp.sum(z, axis=1))),
    "uneven": ("Cones", penalty_of(lambda f: cp.norm(cp.multiply(UNEVEN, f.rkhs)) + f.rkhs[0])),
    "norm of norms": (
        "Cones",
        penalty_of(lambda f: cp.norm(cp.hstack([cp.norm(f.rkhs[:4]), 2 * cp.norm(f.rkhs[4:])]))),
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_groups_are_read_however_they_are_spelt_and_near_misses_are_not(monkeypatch, name):
    (form, penalty), rows = SPELLINGS[name], training("squared", 1)
    outer = composite(penalty, rows.space(penalty).factors.spectra).outer
    assert ("latent" if outer.latent else type(outer).__name__) == form
    compare_with_cvxpy(monkeypatch, rows, penalty)


@pytest.mark.parametrize("name", ["slope", "sparse-group", "latent-group"])
def test_nothing_is_selected_just_above_where_the_path_begins(name):
    rows, solvers = training("logistic", 0), make_solvers("auto")
    top = make_fitter(solvers).lams(rows, PENALTIES[name])[0] / 0.95
    assert not make_fitter(solvers).fit(rows, PENALTIES[name], 1.01 * top).v.any()
    assert make_fitter(solvers).fit(rows, PENALTIES[name], 0.99 * top).v.any()


def test_latent_groups_select_unions_of_groups_and_singletons_are_l1():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 7))
    y = x[:, 0] + x[:, 1] + rng.normal(size=80) / 2

    def fit(penalty, **parameters):
        return mb.MKLRegressor(penalty, penalty_params=parameters, lam=0.4, kernels="linear").fit(
            x, y
        )

    latent = fit("latent-group", groups=[(0, 1, 2), (2, 3, 4), (4, 5)])
    assert np.flatnonzero(latent.support_).tolist() == [0, 1, 2]
    assert fit("latent-group").norms_ == pytest.approx(fit("l1").norms_, abs=1e-5)
    with pytest.raises(mb.InputError, match="groups names kernel 7, and the last is 6"):
        fit("latent-group", groups=[(0, 7)])


def test_a_formula_with_its_own_variable_and_two_norms_is_tuned_by_cvxpy():
    class Epigraph(mb.Penalty):
        name = "epigraph"

        def formula(self, f):
            return f.variable("z", len(f))

        def constraints(self, f):
            return [f.empirical + f.rkhs <= f.variable("z", len(f))]

    rows, solvers = training("squared", 0), make_solvers("auto")
    same = registry().create("penalties", "raskutti:rho=1")
    lams = make_fitter(solvers).lams(rows, same)
    assert make_fitter(solvers).lams(rows, Epigraph()) == pytest.approx(lams, rel=1e-4)
    ours, theirs = (
        make_fitter(solvers).fit(rows, penalty, lams[2]) for penalty in (Epigraph(), same)
    )
    assert ours.objective == pytest.approx(theirs.objective, rel=1e-6)


def test_a_time_limit_ends_the_fit_unconverged():
    rows = training("hinge", 0)
    stop = mb.Stop(seconds=1e-9)
    assert (
        make_fitter(make_solvers("auto")).solve(rows, PENALTIES["slope"], 0.01, stop).status
        == "unconverged"
    )
