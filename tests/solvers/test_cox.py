"""Cox's loss, against its definition in cvxpy and against scikit-survival."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from posed import MAIN, assert_optimal, design, fit, omega, solve

import mklbench as mb
from mklbench.authoring.checks import run_checks
from mklbench.objective.cox import Cox
from mklbench.objective.posing import pose


def censored(rng, log_hazard):
    """Times with many ties, of which about a third are censored."""
    death = rng.exponential(np.exp(-log_hazard))
    end = rng.exponential(2, len(death))
    return np.column_stack([np.ceil(5 * np.minimum(death, end)), death < end])


def survival(seed=0, n=40, ranks=(3, 2, 4, 1), weighted=True, intercept=False):
    rng = np.random.default_rng(seed)
    factors, spectra, truth = design(rng, n, ranks)
    free = np.array([rng.normal(60, 10, n), rng.integers(2, size=n)])
    y = censored(rng, truth + 0.5 * free[1])
    y[0] = 0, 0  # censored before any event
    weights = rng.uniform(0.3, 2, n) if weighted else np.ones(n)
    free = np.vstack([free, np.ones(n)]) if intercept else free
    return pose(factors, spectra, free, y, weights / weights.sum(), Cox())


def breslow(problem, f):
    """The risk by its definition, with a sum over each event's risk set."""
    (times, events), weights = problem.y.T, problem.weights
    logs = f + np.log(weights)
    at_times = (
        (weights * events)[times == t].sum() * cp.log_sum_exp(logs[times >= t])
        for t in np.unique(times[events == 1])
    )
    return sum(at_times) - (weights * events) @ logs


def check(problem, spec, lam, solution):
    v, b = cp.Variable(len(problem.factors)), cp.Variable(len(problem.free))
    risk = breslow(problem, v @ problem.factors + b @ problem.free)
    assert_optimal(solution, risk + lam * omega(spec, problem.spectra, v), v, b)


@pytest.mark.parametrize("ranks", [(3, 2, 4, 1), (25, 30, 20)], ids=["tall", "wide"])
@pytest.mark.parametrize("spec", MAIN)
def test_the_main_penalties_reach_cvxpys_optimum(spec, ranks):
    problem = survival(ranks=ranks)
    check(problem, spec, *fit(problem, spec, 0.1))


@pytest.mark.parametrize("solver", ["admm", "norms", "cvxpy"])
def test_the_other_solvers_reach_it_too(solver):
    problem = survival(seed=1)
    check(problem, "l1", *fit(problem, "l1", 0.2, solver))


@pytest.mark.parametrize(
    "spec", ["slope", "sparse-group", "latent-group", "elastic-net", "mixed:radius=0.3"]
)
def test_other_penalties_agree_with_the_reference_solver(spec):
    problem = survival(seed=2)
    (_, ours), (_, theirs) = (fit(problem, spec, 0.2, solver) for solver in ("auto", "cvxpy"))
    assert ours.status == theirs.status == "ok"
    assert ours.objective == pytest.approx(theirs.objective, rel=2e-6)


@pytest.mark.parametrize("spec", ["l1", "raskutti", "scad"])
def test_an_intercept_changes_nothing(spec):
    without, with_one = (fit(survival(intercept=i), spec, 0.3)[1] for i in (False, True))
    assert with_one.status == without.status != "unconverged"
    assert with_one.objective == pytest.approx(without.objective, rel=2e-6)


def test_nothing_enters_above_lam_max_and_something_below():
    above, below = (fit(survival(), "mixed", share)[1] for share in (1.001, 0.99))
    assert above.status == below.status == "ok"
    assert not above.v.any()
    assert below.v.any()


@pytest.mark.parametrize("spec", ["l1", "raskutti"])
def test_a_level_without_events_costs_nothing_in_the_limit(spec):
    whole = survival(weighted=False)
    level = (whole.y[:, 1] == 0) & (np.arange(40) < 20)
    free = np.vstack([whole.free, level])
    problem = pose(whole.factors, whole.spectra, free, whole.y, whole.weights, Cox())
    rest = ~level
    factors, free = whole.factors.compress(rest, 1), whole.free.compress(rest, 1)
    weights = np.full(rest.sum(), 1 / rest.sum())
    without = pose(factors, whole.spectra, free, whole.y[rest], weights, Cox())
    ours, wanted = (fit(each, spec, 0.3)[1] for each in (problem, without))
    assert ours.status == "ok"
    assert ours.objective == pytest.approx(wanted.objective * rest.mean(), rel=2e-6)


def test_rows_without_any_event_keep_no_kernel():
    base = survival()
    problem = pose(base.factors, base.spectra, base.free, base.y * [1, 0], base.weights, Cox())
    for spec in "l1", "lp":
        _, solution = fit(problem, spec, 0.5)
        assert (solution.status, solution.objective, solution.v.any()) == ("ok", 0, False)


@pytest.mark.parametrize("seed", range(5))
def test_the_dual_touches_the_risk_and_never_passes_it(seed):
    problem, rng = survival(seed), np.random.default_rng(seed)
    f, other = rng.normal(size=(2, 40)) * 10.0 ** (seed - 1)  # up to where exp(f) overflows
    alpha = problem.derivatives(f).alpha
    touching = problem.risk(f) + problem.weights @ (alpha * f)
    assert problem.dual(alpha) == pytest.approx(touching, abs=1e-9)
    feasible = problem.feasible(alpha + rng.normal(size=40))
    assert problem.free @ (problem.weights * feasible) == pytest.approx(0, abs=1e-9)
    for share in 0.3, 1:
        ceiling = problem.risk(other) + share * problem.weights @ (feasible * other)
        assert problem.dual(share * feasible) <= ceiling


def test_the_contrasts_give_the_exact_hessian():
    problem = survival()
    f = np.random.default_rng(0).normal(size=40)
    _, second, contrasts = problem.derivatives(f)
    rows = contrasts.of(np.eye(40))
    pulls = [[problem.derivatives(f + h * e).alpha for e in np.eye(40)] for h in (-1e-5, 1e-5)]
    differences = np.subtract(*pulls) * problem.weights / 2e-5
    assert (rows * problem.weights * second) @ rows.T == pytest.approx(differences, abs=1e-9)


def test_a_ridge_and_its_survival_curves_are_scikit_survivals():
    linear_model = pytest.importorskip("sksurv.linear_model")
    rng, n, lam = np.random.default_rng(0), 80, 0.02
    x = rng.normal(size=(n, 4))
    y = censored(rng, x[:, 0] - x[:, 1])
    spectra = mb.Spectra(np.mean(x**2, axis=0), np.ones(4, int))
    problem = pose(x.T.copy(), spectra, np.empty((0, n)), y, np.full(n, 1 / n), Cox())
    ours = solve(problem, "lp:p=2", lam, stop=mb.Stop(1e-12))
    outcome = np.rec.fromarrays([y[:, 1] == 1, y[:, 0]])
    theirs = linear_model.CoxPHSurvivalAnalysis(2 * n * lam, ties="breslow").fit(x, outcome)
    assert ours.v == pytest.approx(theirs.coef_, abs=1e-6)

    f, times = x @ ours.v, np.array([1, 2.5, 7])
    curves = problem.risk_sets.baseline_hazard(f).survival(f[:5], times)
    wanted = [curve(times) for curve in theirs.predict_survival_function(x[:5])]
    assert curves == pytest.approx(np.array(wanted), abs=1e-6)
    assert Cox().excess(y, f).mean() == pytest.approx(breslow(problem, cp.Constant(f)).value)


@pytest.mark.parametrize("spec", ["l1", "raskutti", "slope"])
def test_memory_is_in_proportion_to_the_rows(spec):
    n, peaks = 2000, []
    for rows in 40, n:  # the first fit loads the compiled loops
        base = survival(n=rows)
        problem = pose(base.factors, base.spectra, base.free[:0], base.y, base.weights, Cox())
        tracemalloc.start()
        assert fit(problem, spec, 0.3)[1].status == "ok"
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[-1] < n * n  # bytes, which is an eighth of a square matrix


def test_the_checks_of_a_loss_skip_what_needs_a_sum_over_rows():
    outcomes = run_checks(Cox())
    assert [outcome.check for outcome in outcomes if outcome.status != "skipped"] == ["pickling"]


def test_a_solver_for_sums_over_rows_says_that_it_cannot():
    class Mine(mb.Solver):
        name = "mine"

        def solve(self, *args):
            raise AssertionError

    with pytest.raises(mb.UnsupportedError, match="the mine solver cannot fit Cox's loss"):
        fit(survival(), "l1", 0.5, Mine())
