"""Our solver beside others, on the same factors, in CPU seconds of one thread."""

import time
from contextlib import suppress

import cvxpy as cp
import numpy as np
import pytest
from sklearn.svm import SVC
from workloads import WORKLOADS, breast_cancer, penalty_called, ten_lams, timed, training

from mklbench import MKLClassifier, Progress, Stop
from mklbench.fitting.model_spec import make_solvers
from mklbench.fitting.tuning.pilots import make_fitter
from mklbench.objective import problem as problems
from mklbench.solvers.reference import Program

pytestmark = [pytest.mark.benchmark(timer=time.process_time), pytest.mark.filterwarnings("ignore")]

CLARABEL_LIMIT = 60  # seconds; where it is stopped, its gap shows it and the ratio is a lower bound
NATIVE = make_solvers("native")
MIDDLE = 5  # the point at which Clarabel is timed, if the whole path would take over that limit
QUICK = 5  # seconds; a shorter run is repeated, and the median taken


def clarabel(problem, penalty, lam):
    """Its time without cvxpy's compilation, its objective, and its gap by our certificate."""
    program, progress = Program(problem, penalty, lam, 1.0), Progress(problem, Stop())
    settings = dict.fromkeys(("tol_gap_rel", "tol_gap_abs", "tol_feas"), 1e-6)
    settings |= {"max_threads": 1, "time_limit": CLARABEL_LIMIT}
    data, chain, inverse = program.program.get_problem_data(cp.CLARABEL, solver_opts=settings)
    seconds, raw = timed(lambda: chain.solve_via_data(program.program, data, solver_opts=settings))
    progress.record(0, np.zeros(len(problem.factors)), None, None, np.inf, 0.0)
    with suppress(cp.SolverError):
        program.program.unpack_results(raw, chain, inverse)
        program.record(raw, progress)
    return seconds, progress.objective, progress.gap


def our_path(benchmark, rows, penalty, lams, rounds=3):
    """Each round forms its own Gram matrices."""
    rows.space(penalty)

    def path():
        problems._kept.clear()
        return list(make_fitter(NATIVE).path(rows, penalty, lams, Stop()))

    fits = benchmark.pedantic(path, rounds=rounds)
    assert max(fit.gap for fit in fits) <= 1e-6
    return benchmark.stats["median"], fits


@pytest.mark.parametrize("spec", ["l1", "raskutti", "mixed", "lp", "zhao-liu"])
@pytest.mark.parametrize("loss", ["hinge", "squared"])
@pytest.mark.parametrize("workload", WORKLOADS)
def test_path_against_clarabel(benchmark, record, workload, loss, spec):
    rows, penalty = training(workload, loss), penalty_called(spec)
    lams = ten_lams(rows, penalty)
    ours, fits = our_path(benchmark, rows, penalty, lams)

    def point(place):
        seconds, objective, gap = clarabel(fits[0].space.problems[0], penalty, lams[place])
        assert fits[place].solutions[0].objective <= objective * (1 + 1e-6)
        return seconds, gap

    found = [point(MIDDLE)]
    if whole := len(lams) * found[0][0] < CLARABEL_LIMIT:
        found += [point(place) for place in range(len(lams)) if place != MIDDLE]
    seconds, gaps = zip(*found)
    theirs = len(lams) * np.mean(seconds)
    if theirs < QUICK:
        again = (sum(point(place)[0] for place in range(len(lams))) for _ in range(2))
        theirs = np.median([theirs, *again])
    gaps = {"our_gap": max(fit.gap for fit in fits), "clarabel_gap": max(gaps)}
    record(ratio=theirs / ours, ours=ours, clarabel=theirs, whole_path=whole, **gaps)


def test_cold_fit_against_clarabel(benchmark, record):
    rows, penalty, lam = training("b", "hinge"), penalty_called("l1"), 2 / 398
    problem = rows.space(penalty).problems[0]
    ours, (fit,) = our_path(benchmark, rows, penalty, [lam])
    seconds, objective, gap = clarabel(problem, penalty, lam)

    data, kernels, _ = breast_cancer()
    x = rows.encoder.encode(data.samples, data.schema.features, "standard")
    grams = np.stack([k.function(x[:, k.columns], x[:, k.columns]) for k in kernels], axis=2)
    model = MKLClassifier("l1", lam=lam, loss="hinge", kernels="precomputed", normalize="scale")
    from_grams = np.median([timed(lambda: model.fit(grams, data.target))[0] for _ in range(3)])
    assert model.objective_ == pytest.approx(objective, rel=1e-4)
    record(
        ratio=seconds / ours,
        ratio_from_grams=seconds / from_grams,
        ours=ours,
        from_grams=from_grams,
        clarabel=seconds,
        our_gap=fit.gap,
        clarabel_gap=gap,
    )


def _group_lasso_path(library, design, y, ranks, lams, tol):
    module = pytest.importorskip(library)
    groups = [list(range(end - rank, end)) for end, rank in zip(np.cumsum(ranks), ranks) if rank]
    settings = {"tol": tol, "fit_intercept": False, "warm_start": True}
    if ranks.max() == 1:
        model = module.Lasso(**settings)
    else:
        model = module.GroupLasso(groups=groups, **settings)
    return [model.set_params(alpha=lam / 2).fit(design, y).coef_.copy() for lam in lams]


@pytest.mark.parametrize("spec", ["l1", "mixed"])
@pytest.mark.parametrize("workload", WORKLOADS)
def test_squared_path_against_coordinate_descent(benchmark, record, workload, spec):
    """Each rival gets the loosest tolerance at which our certificate gives it 1e-6."""
    rows, penalty = training(workload, "squared"), penalty_called(spec)
    lams = ten_lams(rows, penalty)
    ours, fits = our_path(benchmark, rows, penalty, lams)
    problem = fits[0].space.problems[0]
    omega = penalty.regulariser(problem.spectra)
    weights = np.ones(len(problem.factors)) if omega.weights is None else omega.weights
    centred = problem.factors - problem.factors.mean(axis=1, keepdims=True)
    design, y = (centred / weights[:, None]).T, problem.y - problem.y.mean()

    def gap(coefficients, lam):
        residual, scaled = y - design @ coefficients, omega.scaled(lam)
        objective = np.mean(residual**2) + scaled.value(coefficients / weights)
        bound = problem.lower_bound(scaled, 2 * residual, problem.correlations(2 * residual))
        return problem.gap(objective, bound)

    figures = {"ours": ours}
    for library in ("celer", "skglm"):
        _group_lasso_path(library, design, y, problem.spectra.ranks, lams[:2], 1e-2)  # compile
        for tol in 10.0 ** -np.arange(5, 12):
            arguments = (library, design, y, problem.spectra.ranks, lams, tol)
            seconds, path = timed(lambda arguments=arguments: _group_lasso_path(*arguments))
            reached = max(map(gap, path, lams))
            if reached <= 1e-6 or seconds > 10:
                break
        if seconds < QUICK:
            again = (timed(lambda a=arguments: _group_lasso_path(*a))[0] for _ in range(2))
            seconds = np.median([seconds, *again])
        figures |= {library: seconds, f"{library}_gap": reached}
    record(ratio=min(figures["celer"], figures["skglm"]) / ours, **figures)


def test_ridge_against_svc(benchmark, record):
    """Both start from the factors, and form the kernels' sum."""
    rows, penalty = training("d", "hinge"), penalty_called("lp:p=2")
    problem = rows.space(penalty).problems[0]
    summed, n = problem.factors.T @ problem.factors, len(problem.y)
    lam = 1 / (2 * n)  # C = 1
    ours, (fit,) = our_path(benchmark, rows, penalty, [lam])
    svc = SVC(kernel="precomputed")
    summing = np.median([timed(lambda: problem.factors.T @ problem.factors)[0] for _ in range(3)])
    seconds = np.median([timed(lambda: svc.fit(summed, problem.y))[0] for _ in range(5)])
    beta = np.zeros(n)
    beta[svc.support_] = svc.dual_coef_[0]
    objective = problem.risk(svc.decision_function(summed)) + lam * beta @ summed @ beta
    bound = np.abs(beta).mean() - lam * beta @ summed @ beta
    assert bound <= fit.solutions[0].objective <= objective * (1 + 1e-6)
    record(
        times_slower=ours / (summing + seconds),
        ours=ours,
        summing=summing,
        svc=seconds,
        our_gap=fit.gap,
        svc_gap=1 - bound / objective,
    )
