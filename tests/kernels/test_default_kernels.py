"""Kernels for counts and histograms, sparse tables, and views that some rows lack."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import pairwise
from sklearn.preprocessing import normalize

import mklbench as mb
from mklbench.fitting.model_spec import make_kernels
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.factors import factorise
from mklbench.kernels.orthogonal import Factoring

rng = np.random.default_rng(0)
COUNTS = rng.poisson(0.03, size=(40, 1200)).astype(float)


def schema(width, view="v"):
    return mb.Schema(tuple(mb.Column(f"x{j}", view=view) for j in range(width)))


def test_cosine_and_chi2_are_scikit_learns():
    x = np.vstack([COUNTS, np.zeros(1200)])
    assert mb.Cosine()(x, x[:5]) == pytest.approx(pairwise.cosine_similarity(x, x[:5]))
    shares = normalize(x, "l1")
    assert mb.Chi2(width=2)(x, x) == pytest.approx(pairwise.chi2_kernel(shares, gamma=0.5))
    with pytest.raises(mb.InputError, match="no negative values"):
        mb.Chi2()(-x, x)
    data = mb.Dataset(mb.Samples(x), schema(1200, ""), x[:, 0])
    assert [len(kernel.columns) for kernel in make_kernels("cosine", data)] == [1200]


@pytest.mark.parametrize(
    ("x", "kernel"),
    [
        (COUNTS, "root Gaussian"),
        (rng.dirichlet(np.ones(12), 40), "chi2"),
        (rng.normal(size=(40, 12)), "raw Gaussian"),
        (rng.normal(size=(40, 12)) * 10.0 ** np.arange(12), "sharp"),
    ],
)
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_view_gets_kernels_of_its_kind(x, kernel, store):
    data = mb.Dataset(mb.Samples(store(x)), schema(x.shape[1]), x[:, 0])
    assert make_kernels("default", data)[-1].name == f"v ({kernel})"


def test_a_plain_tables_units_change_nothing():
    x = rng.normal(size=(50, 6))
    plain, other = (
        mb.MKLRegressor(lam=0.05).fit(z, x[:, 0] * x[:, 1]).predict(z)
        for z in (x, x * [1, 1e3, 1, 1, 1e-3, 1] + 7)
    )
    assert other == pytest.approx(plain, abs=1e-4)


@pytest.mark.parametrize("scaling", ["standard", "common", "root", "none"])
@pytest.mark.parametrize("function", [mb.Linear(), mb.Gaussian(width=20)])
def test_a_block_that_stays_sparse_gives_the_dense_kernel(function, scaling, monkeypatch):
    x = COUNTS.copy()
    x[3, 5] = np.nan
    kernels = (mb.Kernel("k", function, tuple(range(1200)), scaling=scaling),)

    def gram(store):
        train = mb.Samples(store(x[:30]))
        encoder = Encoder.fit(train, schema(1200))
        factors = factorise(kernels, train, encoder, Factoring(rank_tol=1e-10))
        embedding = factors.embeddings[0]
        extended = embedding(mb.Samples(store(x)), encoder)
        return sparse.issparse(embedding.anchors), extended.T @ factors.matrix

    was_sparse, kept = gram(sparse.csr_array)
    monkeypatch.setattr("mklbench.kernels.encoder.SPARSE_WIDTH", np.inf)
    still_sparse, dense = gram(np.asarray)
    assert (was_sparse, still_sparse) == (True, False)
    assert kept == pytest.approx(dense, abs=1e-6)


def test_a_view_is_centred_on_the_rows_that_have_it_and_zero_on_the_others():
    x, lacking = rng.normal(size=(30, 2)) + 5, np.arange(30) % 3 == 0
    kernels = (mb.Kernel("k", mb.Gaussian(), (0, 1)),)

    def factored(samples):
        encoder = Encoder.fit(samples, schema(2))
        factors = factorise(kernels, samples, encoder, Factoring())
        assert factors.embeddings[0](samples, encoder) == pytest.approx(factors.matrix, abs=1e-8)
        assert np.mean(factors.matrix**2, axis=1) == pytest.approx(factors.spectra.mu)
        return factors.matrix

    padded = factored(mb.Samples(x * ~lacking[:, None], absent={"v": lacking}))
    assert not padded[:, lacking].any()
    own, alone = padded[:, ~lacking], factored(mb.Samples(x[~lacking]))
    assert own.T @ own == pytest.approx(alone.T @ alone)
