"""`evidence` against dense REML and exact integration, and `average` against its members."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.preprocessing import KernelCenterer

import mklbench as mb
from mklbench.tracking.client import mlflow
from mklbench_penalties.evidence import shares
from mklbench_penalties.evidence.effects import Effects
from mklbench_penalties.evidence.posteriors import Logistic

N = 150


def normalised(gram):
    centred = KernelCenterer().fit_transform(gram)
    return centred / centred.diagonal().mean()


def dense_reml(grams, y, fixed):
    """The variances of the Gram matrices, the last of which is the noise's, and their alpha."""

    def parts(variances):
        inverse = np.linalg.inv(np.tensordot(variances, grams, 1))
        information = fixed.T @ inverse @ fixed
        projector = inverse - inverse @ fixed @ np.linalg.solve(information, fixed.T @ inverse)
        return projector, np.linalg.slogdet(information)[1] - np.linalg.slogdet(inverse)[1]

    def cost(variances):
        projector, determinants = parts(variances)
        alpha = projector @ y
        return determinants + y @ alpha, [np.vdot(projector, k) - alpha @ k @ alpha for k in grams]

    bounds = [(0, None)] * (len(grams) - 1) + [(1e-3, None)]
    best = minimize(cost, np.ones(len(grams)), jac=True, bounds=bounds, tol=1e-12).x
    return best, parts(best)[0] @ y


def drawn(grams, variances, rng):
    covariance = np.tensordot(variances, grams, 1)
    return rng.multivariate_normal(np.zeros(len(covariance)), covariance, method="eigh")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("full_rank", [False, True])
def test_it_is_reml(seed, full_rank):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, N, 8))
    grams = [rbf_kernel(a), laplacian_kernel(b)] if full_rank else [a @ a.T, b @ b.T]
    grams = [normalised(gram) for gram in (*grams, c @ c.T)]
    weights = rng.uniform(0.5, 1.5, N)
    noise = np.diag(weights.mean() / weights)
    y = 50 + drawn([*grams, noise], [2, 1, 0, 0.5], rng)
    variances, alpha = dense_reml([*grams, noise], y, np.ones((N, 1)))

    stack = np.stack(grams, axis=2)
    model = mb.MKLRegressor("evidence", kernels="precomputed").fit(stack, y, weights)
    assert model.variance_shares_ == pytest.approx(variances / variances.sum(), abs=0.01)
    assert model.kernel_weights_ == pytest.approx(variances[:3], abs=0.03)
    assert model.predict(stack) == pytest.approx(y - variances[-1] * noise @ alpha, abs=0.03)
    assert model.contributions(stack).sum(axis=1) + model.intercept_ == pytest.approx(
        model.predict(stack)
    )


def test_covariates_are_fixed_effects_and_subjects_count_as_noise():
    rng = np.random.default_rng(0)
    subjects = np.arange(N) % 30
    x, age = rng.normal(size=(30, 6))[subjects] + rng.normal(size=(N, 6)), rng.normal(size=N)
    scaled = x / x.std(axis=0)
    grams = [normalised(scaled @ scaled.T), subjects[:, None] == subjects, np.eye(N)]
    y = 3 * age + drawn(grams, [1, 1, 0.5], rng)
    variances, _ = dense_reml(grams, y, np.column_stack([np.ones(N), age]))

    model = mb.MKLRegressor("evidence", kernels="linear", groups={"x": range(6)}, covariates=[6])
    model.fit(np.column_stack([x, age]), y, groups=subjects)
    share = variances[0] / variances.sum()
    assert model.variance_shares_ == pytest.approx([share, 1 - share], abs=0.01)
    assert np.diff(model.predict([[0] * 6 + [0], [0] * 6 + [1]])) == pytest.approx(3, abs=0.2)


def test_the_posterior_of_classes_and_its_slope_are_those_of_exact_integration():
    rng = np.random.default_rng(0)
    x = rng.normal(size=40)
    y = np.where(rng.random(40) < expit(2 * x + 1), 1.0, -1.0)
    slope, intercept = np.meshgrid(np.linspace(-3, 10, 200), np.linspace(-4, 7, 200))
    f = slope[..., None] * x + intercept[..., None]
    variance = 2.0
    density = expit(y * f).prod(axis=2) * np.exp(-(slope**2) / (2 * variance))
    density /= density.sum()

    effects = Effects(x[None], np.array([1]), np.ones((1, 40)))
    posterior = Logistic.start(effects, y, np.ones(40), np.array([variance]))
    for _ in range(20):
        posterior = posterior.moved(posterior.variances)
    assert posterior.coefficients == pytest.approx(np.sum(density * slope), abs=0.01)
    assert posterior.fixed == pytest.approx(np.sum(density * intercept), abs=0.01)
    exact = (1 - np.sum(density * slope**2) / variance) / 2
    assert posterior.slopes == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_get_calibrated_probabilities_and_one_set_of_shares(n_classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2300, 4))
    logits = 1.5 * x[:, :2] @ rng.normal(size=(2, n_classes))
    chances = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    y = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    model = mb.MKLClassifier("evidence", kernels="linear").fit(x[:300], y[:300])
    assert np.abs(model.predict_proba(x[300:]) - chances[300:]).mean() < 0.05
    assert model.variance_shares_.sum() == pytest.approx(1)
    assert model.variance_shares_[2:4].sum() < 0.02


def test_the_intervals_of_the_shares_cover_the_truth():
    rng = np.random.default_rng(0)
    grams = [normalised(x @ x.T) for x in (rng.normal(size=(100, d)) for d in (3, 30, 10))]
    truth = np.array([0.3, 0.3, 0, 0.4])
    model = mb.MKLRegressor("evidence", kernels="precomputed")
    ends = [
        model.fit(np.stack(grams, 2), drawn([*grams, np.eye(100)], truth, rng))
        .variance_share_intervals_.T
        for _ in range(60)
    ]  # fmt: skip
    low, high = np.transpose(ends, (1, 0, 2))
    assert np.mean((low <= truth) & (truth <= high), axis=0).min() >= 0.88
    assert np.median(high[:, 2]) < 0.15 and np.median(low[:, 1]) > 0.03


@pytest.mark.parametrize("most_kernels", [300, 2])
def test_a_view_has_the_sum_of_its_kernels_shares(most_kernels, monkeypatch):
    monkeypatch.setattr(shares, "MOST_KERNELS", most_kernels)
    rng = np.random.default_rng(0)
    views = {"tells": rng.normal(size=(N, 3)), "idle": rng.normal(size=(N, 3))}
    y = views["tells"].sum(axis=1) + rng.normal(size=N)
    model = mb.MKLRegressor("evidence").fit(views, y)
    own = [name.startswith("tells") for name in model.kernel_names_]
    tells, idle = model.view_shares_.loc["tells"], model.view_shares_.loc["idle"]
    assert tells["share"] == pytest.approx(model.variance_shares_[:-1][own].sum())
    assert idle["low"] == 0 and idle["high"] < 0.1 and tells["low"] < 0.75 < tells["high"]
    low, high = model.variance_share_intervals_.T
    assert np.all((low <= model.variance_shares_) & (model.variance_shares_ <= high))


def test_two_copies_of_a_kernel_cannot_be_told_apart():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(N, 20))
    gram = normalised(x @ x.T)
    model = mb.MKLRegressor("evidence", kernels="precomputed")
    y = drawn([gram, np.eye(N)], [2, 1], rng)
    alone, _ = model.fit(gram[:, :, None], y).variance_shares_
    assert model.variance_share_intervals_[0, 0] > 0.2
    model.fit(np.stack([gram, gram], 2), y)
    assert model.variance_shares_[:2].sum() == pytest.approx(alone, abs=0.005)
    assert model.variance_share_intervals_[:2, 0].tolist() == [0, 0]


def test_a_wiggle_gets_the_share_that_it_explains_and_not_its_kernels_huge_weight():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3))
    parts = np.array([x[:, 0], np.sin(2 * x[:, 1]), 0.7 * rng.normal(size=400)])
    _, wiggle, noise = parts.var(axis=1) / parts.var(axis=1).sum()
    model = mb.MKLRegressor("evidence").fit(x, parts.sum(axis=0))
    assert model.kernel_weights_[1] > 10 * parts[1].var()
    assert model.variance_shares_[[1, -1]] == pytest.approx([wiggle, noise], abs=0.07)
    assert model.variance_share_intervals_[1, 0] > 0


@pytest.mark.filterwarnings("ignore::mklbench.SuspectColumnWarning")
@pytest.mark.parametrize("unit", [0, 1e-9, 1e9])
def test_a_target_without_noise_is_fitted_in_any_unit(unit):
    x = np.random.default_rng(0).normal(size=(60, 3))
    y = unit * (x[:, 0] - x[:, 1])
    model = mb.MKLRegressor("evidence").fit(x[:50], y[:50])
    assert model.status_ == "ok"
    assert model.predict(x[50:]) == pytest.approx(y[50:], abs=1e-3 * unit)
    assert model.variance_shares_[-1] == pytest.approx(0 if unit else 1, abs=1e-3)


def test_a_loss_without_a_likelihood_is_refused():
    with pytest.raises(mb.UnsupportedError, match="cannot take the hinge loss"):
        mb.MKLClassifier("evidence", loss="hinge").fit(np.eye(6), [0, 1] * 3)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_average_is_the_mean_of_its_members_and_is_saved_and_served(n_classes, cli):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(60, 3)), columns=list("abc"))
    y = x["a"] * x["b"] + x["a"] + 0.3 * rng.normal(size=60)
    if n_classes:
        y = pd.qcut(y, n_classes, labels=list("uvw"[:n_classes])).astype(str)
    estimator = mb.MKLClassifier if n_classes else mb.MKLRegressor

    def predicted(method):
        model = estimator(method, kernels="learnt", lam=0.02).fit(x, y)
        model = pickle.loads(pickle.dumps(model))
        return model.predict_proba(x) if n_classes else model.predict(x)[:, None]

    wanted = (predicted("mixed") + predicted("evidence")) / 2
    assert predicted("average") == pytest.approx(wanted)
    if n_classes == 2:
        return
    x.assign(y=y).to_csv("t.csv", index=False)
    cli("fit --data t.csv --target y --penalty average --kernels learnt --lam 0.02 --out m")
    cli("predict m --data t.csv --out p.csv")
    served = mlflow().pyfunc.load_model("m").predict(x)
    for table in pd.read_csv("p.csv"), served:
        assert table.to_numpy()[:, -wanted.shape[1] :] == pytest.approx(wanted, abs=1e-3)


def test_fit_prints_the_shares(cli):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(80, 2)), columns=list("ab"))
    y = x["a"] + rng.normal(size=80)
    x.assign(y=y).to_csv("t.csv", index=False)
    printed = cli("fit --data t.csv --target y --penalty evidence --kernels linear")
    model = mb.MKLRegressor("evidence", kernels="linear").fit(x, y)
    low, high = model.variance_share_intervals_[-1]
    row = f"noise {model.variance_shares_[-1]:.1%} {low:.1%} to {high:.1%}"
    assert row in " ".join(printed.split())


@pytest.mark.parametrize("is_classes", [False, True])
def test_a_target_that_belongs_to_the_subject_is_learnt_from_noisy_repeats(is_classes):
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(400), 5)
    traits = rng.normal(size=(400, 3))
    x = traits[subjects] + 0.4 * rng.normal(size=(2000, 3))
    y = (traits[:, 0] + 0.4 * rng.normal(size=400))[subjects]
    y = y > 0 if is_classes else y
    estimator = mb.MKLClassifier if is_classes else mb.MKLRegressor
    model = estimator("evidence", kernels="learnt").fit(x[:300], y[:300], groups=subjects[:300])
    of_true_form = (LogisticRegression if is_classes else LinearRegression)().fit(x[:300], y[:300])
    assert model.score(x[300:], y[300:]) > 0.9 * of_true_form.score(x[300:], y[300:])


@pytest.mark.filterwarnings("ignore:no kernel was selected")
@pytest.mark.parametrize("seed", range(3))
def test_a_narrow_kernel_does_not_pass_for_the_noise(seed):
    rng = np.random.default_rng(seed)
    model = mb.MKLRegressor("evidence").fit(rng.normal(size=(N, 15)), rng.normal(size=N))
    assert model.variance_shares_[-1] > 0.6
