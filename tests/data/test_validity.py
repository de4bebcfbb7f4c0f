"""Matrices that resemble kernels, and that clipping would spoil."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from mklbench import InputError, MKLRegressor, Source, read_dataset
from mklbench.data.readers import read_samples

RNG = np.random.default_rng(0)
IDS, Y = [f"s{i:02}" for i in range(20)], RNG.normal(size=20)
D = squareform(pdist(RNG.normal(size=(20, 3))))
K = np.exp(-D / D.mean())
LOWER = np.tri(20, dtype=bool)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"id": IDS, "y": Y}).to_csv("y.csv", index=False)

    def read(matrix, ragged=False, **options):
        text = pd.DataFrame(matrix, IDS, IDS).to_csv()
        lines = [line.rstrip(",") if ragged else line for line in text.splitlines()]
        Path("k.csv").write_text("\n".join(lines))
        return read_dataset(Source("y.csv", gram={"k": "k.csv"}, **options))

    return read


@pytest.mark.parametrize("repair", [None, "clip"])
@pytest.mark.parametrize("matrix", [D, np.triu(D), np.where(LOWER, np.nan, D)])
def test_distances_are_refused_with_a_kernel_to_make(read, matrix, repair):
    with pytest.raises(InputError, match=r"looks like distances.*exp\(-D / mean\(D\)\)"):
        read(matrix, repair=repair)


@pytest.mark.parametrize("filled", [LOWER, LOWER.T])
@pytest.mark.parametrize(("gap", "ragged"), [(0, False), (np.nan, False), (np.nan, True)])
def test_a_triangle_is_mirrored(read, filled, gap, ragged):
    data = read(np.where(filled, K, gap), ragged, repair="clip")
    assert data.samples.grams[..., 0] == pytest.approx(K)
    again = read_samples(Source(gram={"k": "k.csv"}), data.schema)
    assert again.samples.grams[..., 0] == pytest.approx(K)


def test_symmetrising_is_not_advised_for_shuffled_columns(read):
    with pytest.raises(InputError, match="columns in the order of its rows") as error:
        read(K[:, RNG.permutation(20)])
    assert "--repair" not in str(error.value)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [(D, "looks like distances"), (np.tril(D), "distances"), (np.tril(K), "empty triangle")],
)
def test_precomputed_kernels_get_the_same_advice(matrix, message):
    with pytest.raises(InputError, match=message):
        MKLRegressor(kernels="precomputed").fit(matrix, Y)
