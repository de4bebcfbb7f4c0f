"""Kernels that are factored in a batch, against their Gram matrices."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.preprocessing import KernelCenterer

from mklbench import Column, Gaussian, Kernel, Laplacian, Samples, Schema
from mklbench.kernels import batches
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.factors import factorise
from mklbench.kernels.orthogonal import Factoring


def awkward(rng, n):
    """Columns that are normal, skewed, flags, tied, constant and partly missing."""
    x = np.column_stack(
        [
            rng.normal(size=(n, 3)),
            rng.lognormal(size=n),
            rng.random(n) < 0.2,
            rng.integers(4, size=n),
            np.ones(n),
            np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            rng.uniform(size=(n, 4)),
        ]
    )
    return Samples(x.astype(float))


@pytest.mark.parametrize(
    ("function", "truth"),
    [
        (Gaussian(width=0.3), lambda x, z: rbf_kernel(x, z, gamma=1 / 0.18)),
        (Gaussian(width=1), lambda x, z: rbf_kernel(x, z, gamma=0.5)),
        (Laplacian(width=1), lambda x, z: laplacian_kernel(x, z, gamma=1)),
    ],
)
@pytest.mark.parametrize("cells", [20_000, 300])
def test_each_factor_gives_its_own_gram_matrix(monkeypatch, function, truth, cells):
    monkeypatch.setattr(batches, "BATCH_CELLS", cells)
    rng = np.random.default_rng(0)
    train, new = awkward(rng, 60), awkward(rng, 20)
    columns = range(train.table.shape[1])
    encoder = Encoder.fit(train, Schema(tuple(Column(f"x{j}") for j in columns)))
    kernels = tuple(Kernel(f"x{j}", function, (j,)) for j in columns)
    factors = factorise(kernels, train, encoder, Factoring(rank_tol=1e-10))
    for j, on_new in enumerate(factors.at(new, encoder)):
        x, z = (encoder.encode(rows, (j,), "standard", mark_gaps=True) for rows in (train, new))
        centre = KernelCenterer().fit(truth(x, x))
        gram = centre.transform(truth(x, x))
        scale = gram.diagonal().mean() or 1
        factor = factors.of_kernel(j).matrix
        np.testing.assert_allclose(factor.T @ factor, gram / scale, atol=1e-7)
        np.testing.assert_allclose(
            on_new.T @ factor, centre.transform(truth(z, x)) / scale, atol=1e-3
        )
