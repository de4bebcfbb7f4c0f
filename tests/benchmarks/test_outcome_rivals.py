"""Cox's loss and shared targets beside other solvers, in CPU seconds of one thread.

adelie is timed only if MKLBENCH_ADELIE_PYTHON names an interpreter that has it.
"""

import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from posed import design
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold
from workloads import penalty_called, timed

from mklbench import Spectra, Stop
from mklbench.objective.cox import Cox
from mklbench.objective.losses import Squared
from mklbench.objective.posing import pose
from mklbench.solvers import entry
from mklbench.solvers.native import Native

pytestmark = [pytest.mark.benchmark(timer=time.process_time), pytest.mark.filterwarnings("ignore")]

ACCURACY = 1e-6  # the share by which any objective of a path may lie above ours
TOLERANCES = 10.0 ** -np.arange(3, 15)  # a rival is timed at the loosest that is that accurate
PATH_STOP = Stop(ACCURACY, settle_support=False)
TUNING_STOP = Stop(1e-4, settle_support=False)
NATIVE = Native()


def path(problem, penalty, lams, stop):
    fit = None
    for lam in lams:
        fit = NATIVE.solve(problem, penalty, lam, stop, fit)
        assert fit.status == "ok"
        yield fit


class CoxPath:
    """20 values of lam, down to 5% of lam_max, on groups of correlated columns."""

    def __init__(self, n, groups, size, correlation):
        rng = np.random.default_rng(0)
        x = rng.normal(size=(n, groups * size)) * np.sqrt(1 - correlation)
        x += rng.normal(size=(n, 1)) * np.sqrt(correlation)
        log_hazard = x[:, : 5 * size] @ rng.normal(size=5 * size) / np.sqrt(5 * size)
        death, end = rng.exponential(np.exp(-log_hazard)), rng.exponential(2, n)
        self.y = np.column_stack([np.ceil(365 * np.minimum(death, end)), death < end])
        self.factors = np.ascontiguousarray((x - x.mean(axis=0)).T)
        self.spectra = Spectra(np.mean(self.factors**2, axis=1), np.full(groups, size))
        self.penalty = penalty_called("l1")
        self.problem = self.posed()
        top, _ = entry.path_start(self.penalty, entry.null_fit(self.problem))
        self.lams = top * np.geomspace(0.95, 0.05, 20)

    def posed(self):
        n = len(self.y)
        return pose(self.factors, self.spectra, np.empty((0, n)), self.y, np.full(n, 1 / n), Cox())

    def ours(self):
        return list(path(self.posed(), self.penalty, self.lams, PATH_STOP))

    def objectives(self, vs):
        risks = [self.problem.risk(v @ self.factors) for v in vs]
        return risks + self.lams * [self.spectra.norms(v).sum() for v in vs]

    def race(self, benchmark, record, rival):
        fits = benchmark.pedantic(self.ours, rounds=3, warmup_rounds=1)
        objectives = np.array([fit.objective for fit in fits])
        for tol in TOLERANCES:
            seconds, vs = rival(tol)
            excess = self.objectives(vs) / objectives - 1
            assert excess.min() >= -ACCURACY
            if excess.max() <= ACCURACY:
                break
        ours = benchmark.stats.stats.median
        record(ours=ours, rival=seconds, ratio=seconds / ours, tol=tol, excess=excess.max())


@pytest.mark.parametrize("correlation", [0.0, 0.5])
@pytest.mark.parametrize("shape", [(500, 200, 5), (5000, 40, 5), (200, 500, 10)], ids=str)
def test_cox_on_linear_groups_beside_adelie(benchmark, record, tmp_path, shape, correlation):
    python = os.environ.get("MKLBENCH_ADELIE_PYTHON") or pytest.skip("adelie is not set up")
    case = CoxPath(*shape, correlation)
    inputs, results = tmp_path / "inputs.npz", tmp_path / "results.npz"
    np.savez(inputs, x=case.factors.T, y=case.y, starts=case.spectra.starts[:-1], lams=case.lams)

    def adelie(tol):
        script = Path(__file__).with_name("adelie_cox.py")
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([python, script, inputs, results, str(tol)], check=True, env=one_thread)
        with np.load(results) as found:
            return float(found["seconds"]), found["v"]

    case.race(benchmark, record, adelie)


@pytest.mark.parametrize("correlation", [0.0, 0.5])
def test_the_cox_lasso_beside_skglm(benchmark, record, correlation):
    """Its Cox loss takes no groups, so each has one column."""
    skglm = pytest.importorskip("skglm")
    case = CoxPath(500, 300, 1, correlation)
    x = case.factors.T

    def fits(tol, lams):
        solver = skglm.solvers.ProxNewton(tol=tol, max_iter=500, fit_intercept=False)
        datafit, v = skglm.datafits.Cox(), np.zeros(x.shape[1])
        for lam in lams:
            v, _, _ = solver.solve(x, case.y, datafit, skglm.penalties.L1(lam), v.copy(), x @ v)
            yield v

    list(fits(1e-3, case.lams[:2]))  # compiles it
    case.race(benchmark, record, lambda tol: timed(lambda: list(fits(tol, case.lams))))


def views(count, own_view=False, n=700):
    """Four Gaussian kernels of full rank, and targets with as much noise as signal.

    The targets all draw on the first two views, or else each on one of the four.
    """
    rng = np.random.default_rng(0)
    grams = np.array([rbf_kernel(rng.normal(size=(n, 10))) for _ in range(4)])
    shares = np.eye(4)[np.arange(count) % 4].T if own_view else np.array([[0.7], [0.3], [0], [0]])
    roots = np.linalg.cholesky(grams + 1e-9 * np.eye(n))
    signal = sum(
        np.sqrt(s) * (root @ rng.normal(size=(n, count))) for s, root in zip(shares, roots)
    )
    return grams, signal + rng.normal(size=(n, count))


def factored(grams, y, train, test):
    """The problem on the training rows, and the factors on the test rows."""
    n = len(train)
    values, vectors = np.linalg.eigh(grams[:, train][:, :, train])
    spectra = Spectra(values.ravel() / n, np.full(len(grams), n))
    factors = (vectors * np.sqrt(values)[:, None]).transpose(0, 2, 1).reshape(-1, n)
    beyond = grams[:, test][:, :, train] @ (vectors / np.sqrt(values)[:, None])
    problem = pose(factors, spectra, np.ones((1, n)), y[train].T, np.full(n, 1 / n), Squared())
    return problem, np.hstack(beyond).T


def grid(problem, penalty):
    return entry.lam_grid(NATIVE, [problem], [entry.null_fit(problem)], penalty, 8)


def hundred_beside_one(benchmark, record, spec, pose_for, y):
    """A path of eight lams, with the time of `pose_for` the targets and without."""
    penalty = penalty_called(spec)

    def run(targets):
        factoring, problem = timed(lambda: pose_for(targets))
        solving, _ = timed(
            lambda: list(path(problem, penalty, grid(problem, penalty), TUNING_STOP))
        )
        return np.array([solving, factoring + solving])

    one = np.minimum(run(y[:, 0]), run(y[:, 0]))
    many = np.minimum(run(y), benchmark.pedantic(run, (y,), rounds=1))
    record(one=one[1], hundred=many[1], ratio=many[1] / one[1], solver_ratio=many[0] / one[0])


@pytest.mark.parametrize("spec", ["l1", "mixed", "raskutti", "lp"])
def test_a_hundred_targets_beside_one_on_four_views(benchmark, record, spec):
    grams, y = views(100)
    rows = np.arange(500)
    hundred_beside_one(benchmark, record, spec, lambda y: factored(grams, y, rows, rows[:1])[0], y)


@pytest.mark.parametrize("missing", [0.0, 0.1])
def test_a_hundred_targets_beside_one_on_twenty_small_kernels(benchmark, record, missing):
    """The factors are given, so only the solver is timed."""
    rng, n = np.random.default_rng(0), 500
    factors, spectra, truth = design(rng, n, [8] * 20)
    y = np.outer(truth, rng.normal(size=100)) + rng.normal(size=(n, 100))
    y[:, 1:][rng.random((n, 99)) < missing] = np.nan

    def pose_for(y):
        return pose(factors, spectra, np.ones((1, n)), y.T, np.full(n, 1 / n), Squared())

    hundred_beside_one(benchmark, record, "l1", pose_for, y)


@pytest.mark.parametrize("own_view", [False, True], ids=["same views", "own views"])
def test_a_thousand_targets_beside_himalaya(benchmark, record, own_view):
    """Each tunes on five folds of 500 rows, refits, and predicts 200 more.

    himalaya gives every target its own kernel weights, by a random search of 20 draws.
    """
    kernel_ridge = pytest.importorskip("himalaya.kernel_ridge")
    grams, y = views(1000, own_view)
    penalty, train, test = penalty_called("l1"), np.arange(500), np.arange(500, 700)

    def predicted(fit, factors):
        return (fit.v @ factors + fit.b).T

    def ours():
        problem, beyond = factored(grams, y, train, test)
        lams = grid(problem, penalty)
        errors = np.zeros(len(lams))
        for inner, held_out in KFold(5).split(train):
            fold, on_held_out = factored(grams, y, inner, held_out)
            for k, fit in enumerate(path(fold, penalty, lams, TUNING_STOP)):
                errors[k] += np.mean((predicted(fit, on_held_out) - y[held_out]) ** 2)
        (final,) = path(problem, penalty, [lams[errors.argmin()]], Stop())
        return predicted(final, beyond)

    def theirs():
        search = {"n_iter": 20, "alphas": np.geomspace(0.1, 100, 8), "progress_bar": False}
        model = kernel_ridge.MultipleKernelRidgeCV(
            "precomputed", solver="random_search", solver_params=search, cv=5, random_state=0
        )
        return model.fit(grams[:, :500, :500], y[train]).predict(grams[:, 500:, :500])

    our_r2 = r2_score(y[test], benchmark.pedantic(ours, rounds=1))
    seconds, predictions = timed(theirs)
    our_seconds = benchmark.stats.stats.median
    figures = {"ours": our_seconds, "himalaya": seconds, "ratio": seconds / our_seconds}
    record(**figures, our_r2=our_r2, their_r2=r2_score(y[test], predictions))
