import numpy as np
import pytest
from sklearn.metrics import pairwise
from sklearn.preprocessing import KernelCenterer, SplineTransformer, StandardScaler

import mklbench as mb
from mklbench.fitting.model_spec import make_kernels
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.factors import factorise
from mklbench.kernels.orthogonal import Factoring

X = np.random.default_rng(0).normal(size=(90, 3)) * [1, 10, 0.1] + 5
SCHEMA = mb.Schema(tuple(mb.Column(name) for name in "abc"))
STANDARD = StandardScaler().fit(X[:60]).transform(X)


def features(kernel, x=X, **settings):
    """The factors of the first 60 rows, and their extension to all rows."""
    encoder = Encoder.fit(mb.Samples(x[:60]), SCHEMA)
    factors = factorise((kernel,), mb.Samples(x[:60]), encoder, Factoring(**settings))
    return factors, factors.embeddings[0](mb.Samples(x), encoder)


@pytest.mark.parametrize("columns", [(1,), (0, 1, 2)])
@pytest.mark.parametrize(
    ("function", "theirs"),
    [
        (mb.Linear(), pairwise.linear_kernel),
        (mb.Polynomial(degree=3), lambda x: pairwise.polynomial_kernel(x, degree=3, gamma=1)),
        (mb.Gaussian(width=2), lambda x: pairwise.rbf_kernel(x, gamma=1 / 8)),
        (mb.Laplacian(width=2), lambda x: pairwise.laplacian_kernel(x, gamma=1 / 2)),
    ],
)
def test_factors_give_the_centred_kernel_on_old_and_new_rows(function, theirs, columns):
    factors, extended = features(mb.Kernel("k", function, columns), rank_tol=1e-12)
    gram = theirs(STANDARD[:, columns])[:, :60]
    centred = KernelCenterer().fit(gram[:60]).transform(gram)
    assert extended.T @ factors.matrix == pytest.approx(
        centred / centred.diagonal().mean(), abs=1e-4
    )
    assert extended[:, :60] == pytest.approx(factors.matrix, abs=1e-6)
    assert factors.matrix @ factors.matrix.T / 60 == pytest.approx(np.diag(factors.spectra.mu))


def test_sobolev_kernel_is_its_cosine_series():
    s = np.linspace(0, 1, 9)[:, None]
    k = np.arange(1, 20_000)
    basis = np.sqrt(2) * np.cos(np.pi * k * s) / (np.pi * k)
    assert mb.Sobolev(order=1)(s, s) == pytest.approx(basis @ basis.T, abs=1e-4)


def test_the_error_left_by_a_rank_limit_is_reported():
    factors, _ = features(
        mb.Kernel("k", mb.Gaussian(width=0.5), (0, 1, 2)), max_rank=10, normalize=False
    )
    left = pairwise.rbf_kernel(STANDARD[:60], gamma=2) - factors.matrix.T @ factors.matrix
    assert factors.spectra.ranks[0] == 10
    assert factors.errors[0] == pytest.approx(left.trace() / 60)
    assert np.linalg.eigvalsh(left).min() > -1e-9


def test_zhao_liu_spans_the_centred_cubic_splines():
    penalty = mb.MKLRegressor("zhao-liu:n_basis=6", lam=1e-9, kernels="additive", tol=1e-9)
    x, y = X[:, :1], np.sin(3 * X[:, 0])
    basis = SplineTransformer(n_knots=5, knots="quantile").fit_transform(x)
    assert penalty.fit(x, y).predict(x) == pytest.approx(
        basis @ np.linalg.lstsq(basis, y)[0], abs=1e-4
    )


@pytest.mark.parametrize("scaling", ["range", "standard", "none"])
def test_splines_hold_a_cubic_wherever_the_feature_lies(scaling):
    x = np.linspace(-2, 3, 60)[:, None]
    y, kernel = x[:, 0] ** 3 - x[:, 0], mb.Kernel("x", mb.Splines(size=6), (0,), scaling=scaling)
    model = mb.MKLRegressor("lp", kernels=[kernel], lam=1e-10).fit(x, y)
    assert model.predict(x) == pytest.approx(y, abs=1e-4)


@pytest.mark.parametrize("function", [mb.Linear(), mb.Gaussian(), mb.Sobolev(), mb.Splines(size=8)])
def test_constant_and_rare_binary_columns_have_rank_0_and_1(function):
    x = np.column_stack([np.full(90, 0.1), np.arange(90) == 3, np.full(90, np.nan)])
    kernels = [
        mb.Kernel("k", function, (j,), scaling="none" if function.name == "linear" else None)
        for j in range(3)
    ]
    assert [features(kernel, x)[0].spectra.ranks[0] for kernel in kernels] == [0, 1, 0]


def test_dictionaries_have_the_stated_kernels():
    counts = {
        "default": 6,
        "additive": 3,
        "simplemkl": 52,
        "laplacian:on=all": 1,
        "sobolev:order=1": 3,
    }
    assert {
        spec: len(make_kernels(spec, mb.Dataset(mb.Samples(X), SCHEMA, X[:, 0]))) for spec in counts
    } == counts
    schema = mb.Schema(SCHEMA.columns, {"first": (0, 1), "second": (1, 2)})
    grouped = mb.Dataset(mb.Samples(X), schema, X[:, 0])
    assert [kernel.columns for kernel in make_kernels("linear", grouped)] == [(0, 1), (1, 2)]
