"""What changes on many rows or many kernels: factors, folds, ranks, threads and progress."""

import time
import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.preprocessing import KernelCenterer

import mklbench as mb
from mklbench.core import progress
from mklbench.fitting.model_spec import ModelSpec, Options
from mklbench.fitting.training import Training
from mklbench.fitting.tuning import fold_rows
from mklbench.fitting.tuning.folds import tuning_folds
from mklbench.kernels import tall
from mklbench.kernels.rank_limits import RankLimits

pytestmark = pytest.mark.filterwarnings("ignore:the rank limit")


def training_of(x, y, kernels="default", groups=None, **options):
    data = mb.MKLClassifier() if y.dtype == bool else mb.MKLRegressor()
    data = data.pose(x, y, groups=groups).data
    return Training(data, ModelSpec.of(data, Options(**options), kernels, None, None))


def factors_of(training):
    return training.factored(training.model_spec.kernels).factors


@pytest.mark.parametrize(
    ("kernels", "truth", "limit"),
    [
        ("gaussian:on=all:width=2", lambda x: rbf_kernel(x, gamma=1 / 8), 150),
        ("laplacian:on=all:width=3", lambda x: laplacian_kernel(x, gamma=1 / 3), 40),
    ],
)
def test_a_factor_from_a_sample_is_orthogonal_and_knows_its_error(
    monkeypatch, kernels, truth, limit
):
    monkeypatch.setattr(tall, "TALL_ROWS", 300)
    monkeypatch.setattr(tall, "SURE_ROWS", 500)
    x = np.random.default_rng(0).uniform(size=(900, 3))
    training = training_of(1e6 + x, x[:, 0] + x[:, 1], kernels, max_rank=limit)
    factors = factors_of(training)
    assert factors.matrix.dtype == np.float32
    matrix = factors.matrix.astype(float)
    assert matrix @ matrix.T / 900 == pytest.approx(np.diag(factors.spectra.mu), abs=1e-6)
    assert matrix.mean(axis=1) == pytest.approx(0, abs=1e-6)
    (embedding,) = factors.embeddings
    assert embedding(training.data.samples, training.encoder) == pytest.approx(matrix, abs=1e-5)

    gram = KernelCenterer().fit_transform(truth((x - x.mean(axis=0)) / x.std(axis=0)))
    left_out = gram / gram.diagonal().mean() - matrix.T @ matrix
    assert left_out.diagonal().mean() == pytest.approx(factors.errors[0], rel=0.05)
    assert np.abs(left_out).mean() < factors.errors[0]


@pytest.mark.parametrize("filled", [3, 40])
def test_a_sample_misses_no_rows_that_hold_the_kernels_trace(monkeypatch, filled):
    monkeypatch.setattr(tall, "SURE_ROWS", 600)
    monkeypatch.setattr(tall, "WORST_ROWS", 100)
    x = np.random.default_rng(0).normal(size=(6000, 1)) / 1000
    x[:filled, 0] = np.linspace(1, 2, filled)
    kernel = mb.Kernel("x", mb.Gaussian(width=0.1), (0,), scaling="none")
    training = training_of(x, np.arange(6000.0), [kernel])
    factors = factors_of(training)
    rare = factors.matrix[:, :filled].astype(float)
    squares = (rare**2).sum(axis=0)
    apart = squares[:, None] + squares - 2 * rare.T @ rare
    truth = 1 - rbf_kernel(x[:filled], gamma=50)
    assert apart / apart.max() == pytest.approx(truth, abs=0.01)
    assert factors.errors[0] < 2e-4


def test_a_tall_target_may_have_a_huge_mean():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4001, 2))
    y = np.sin(x[:, 0]) + rng.normal(size=4001)
    near, far = (mb.MKLRegressor(kernels="additive", lam=0.003).fit(x, y + c) for c in (0, 1e6))
    assert far.status_ == "ok"
    assert far.predict(x) - 1e6 == pytest.approx(near.predict(x), abs=1e-3)


def test_a_fold_borrows_low_ranks_and_factors_the_others_on_its_own_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(45, 500))
    training = training_of(x, x[:, 0] + x[:, 1])
    fold = tuning_folds(training, seed=0)[0]
    factors, whole = factors_of(fold.training), factors_of(training)
    assert list(np.flatnonzero(~factors.is_lent)) == [500, 501, 502]
    assert factors.spectra.ranks[-1] == 29
    rows = np.setdiff1d(np.arange(45), fold.positions)
    assert np.array_equal(factors.of_kernel(7).matrix, whole.of_kernel(7).matrix[:, rows])
    samples, encoder = fold.held_out.samples, training.encoder
    held_out = factors.on_lenders_rows(fold.positions, samples, encoder)
    assert held_out == pytest.approx(np.vstack(list(factors.at(samples, encoder))), abs=1e-8)


def test_no_held_out_label_reaches_a_fold_that_borrows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1800, 2))
    y = np.sin(x[:, 0]) + rng.normal(size=1800)
    split = [(np.arange(1200), np.arange(1200, 1800))]
    shuffled = np.append(y[:1200], rng.permutation(y[1200:]))
    matrices = []
    for target in y, shuffled:
        (fold,) = tuning_folds(training_of(x, target, "learnt", max_rank=30).learning(), 0, split)
        matrices.append(factors_of(fold.training).matrix)
    assert np.array_equal(*matrices)


@pytest.mark.parametrize(
    ("n", "cases", "subjects", "options", "wanted"),
    [
        (1400, 700, None, {}, 3),
        (1600, 700, None, {}, 2),
        (2000, 700, None, {}, 1),
        (2000, 90, None, {}, 3),
        (2000, 700, 100, {}, 3),
        (2000, 700, None, {"folds": 5}, 5),
    ],
)
def test_one_fold_serves_only_if_it_holds_out_enough(n, cases, subjects, options, wanted):
    x = np.random.default_rng(0).normal(size=(n, 2))
    groups = np.arange(n) % subjects if subjects else None
    training = training_of(x, np.arange(n) < cases, groups=groups, **options)
    assert len(tuning_folds(training, seed=0)) == wanted


def test_a_very_large_fold_is_a_sample_that_keeps_rare_cases(monkeypatch):
    monkeypatch.setattr(fold_rows, "MOST_ROWS", 1000)
    monkeypatch.setattr(fold_rows, "MOST_CASES", 300)
    x = np.random.default_rng(0).normal(size=(9000, 2))
    for cases, rows in (4500, 1000), (900, 3000):
        (fold, *_) = tuning_folds(training_of(x, np.arange(9000) < cases), seed=0)
        assert len(fold.training.data) == pytest.approx(rows, rel=0.1)
        assert fold.share == len(fold.training.data) / 9000


def test_kernels_on_sequences_get_the_rank_to_match_a_tuned_spectrum_svc(real_data):
    def sequences(part):
        data = mb.read_dataset(mb.Source(str(real_data / f"sequences/CTCF.{part}.fasta")))
        return [data.samples.strings[key] for key in data.samples.table[:, 0]], data.target

    model = mb.MKLClassifier(text=0).fit(*sequences("train"))
    new, truth = sequences("test")
    assert roc_auc_score(truth, model.decision_function(new)) > 0.938  # 0.924 at rank 500


def test_ranks_grow_within_a_bound_on_the_work():
    kernel = mb.Kernel("a")
    limits = RankLimits(500).doubled(kernel).doubled(kernel)
    assert (limits.of(kernel), limits.of(mb.Kernel("b"))) == (2000, 500)
    assert limits.are_affordable(2600, n=20_000)
    assert not limits.are_affordable(2600, n=1_000_000)
    assert limits.doubled(kernel).are_affordable(4600, n=5000)
    assert not limits.doubled(kernel).are_affordable(4600, n=20_000)


@pytest.fixture(scope="module")
def tall_table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(9000, 3))
    return x, np.digitize(x[:, 0] * x[:, 1] + rng.normal(size=9000) / 3, [-0.5, 0.5])


def test_threads_change_nothing_and_new_rows_take_no_memory(tall_table):
    x, y = tall_table
    one, two = (mb.MKLClassifier(max_rank=30, n_lams=3, n_jobs=n).fit(x, y) for n in (1, 2))
    assert one.status_ == "ok" and one.score(x, y) > 0.75
    assert np.array_equal(one.predict_proba(x), two.predict_proba(x))
    assert pytest.approx(np.sqrt(np.mean(one.contributions(x) ** 2, 0)).T, abs=1e-5) == one.norms_.T

    many = np.tile(x, (10, 1))
    tracemalloc.start()
    scores = one.decision_function(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores[-9000:] == pytest.approx(one.decision_function(x))
    assert peak < len(many) * 30 * 8  # which one kernel's values would take


@pytest.mark.parametrize("settings", [{"penalty": "slope"}, {"loss": "hinge"}, {"penalty": "scad"}])
def test_any_solver_takes_a_tall_table(tall_table, settings):
    x, y = tall_table[0][:4100], tall_table[1][:4100] == 1
    model = mb.MKLClassifier(max_rank=20, lam=1e-3, **settings).fit(x, y)
    assert model.status_ in ("ok", "stationary") and model.score(x, y) > 0.7


def test_a_bad_number_of_threads_is_named(tall_table):
    with pytest.raises(mb.InputError, match="n_jobs is a number of threads"):
        mb.MKLClassifier(n_jobs=0).fit(*tall_table)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_fit_says_what_it_does_only_on_a_terminal(monkeypatch, capsys, is_terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", "1" if is_terminal else "0")
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "TICK_SECONDS", 0.001)
    written = ""
    with progress.showing_progress():
        progress.announce("tuning")
        for _ in range(5000 if is_terminal else 20):
            time.sleep(0.001)
            written += capsys.readouterr().err
            if "tuning" in written:
                break
    assert ("s: tuning" in written) == is_terminal
    assert capsys.readouterr().err.endswith(" \r") == is_terminal
