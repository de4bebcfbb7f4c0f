"""Public data sets, as they are distributed."""

import numpy as np
import pytest
from scipy.io import loadmat

from mklbench.data.readers import read_dataset
from mklbench.data.source import Source


@pytest.mark.parametrize(
    ("name", "target", "shape", "sizes"),
    [
        ("uci/sonar.csv", "last", (208, 60), [111, 97]),
        ("uci/ionosphere.csv", "last", (351, 34), [126, 225]),
        ("uci/bupa.data", "last", (345, 6), [145, 200]),
        ("uci/spambase.data", "last", (4601, 57), [2788, 1813]),
        ("uci/heart.c.arff", "num", (303, 13), [165, 138]),
        ("uci/heart_scale", None, (270, 13), [150, 120]),
        ("uci/airfoil_self_noise.dat", "last", (1503, 5), None),
        ("uci/winequality-red.csv", "quality", (1599, 11), None),
        ("colon.csv", "tissue", (62, 2000), [22, 40]),
    ],
)
def test_tables(real_data, name, target, shape, sizes):
    data = read_dataset(Source(str(real_data / name), target))
    assert data.samples.table.shape == shape
    assert (np.bincount(data.target).tolist() if data.classes else None) == sizes


def test_mfeat_loses_the_digit_in_every_view(real_data):
    widths = {"fac": 216, "fou": 76, "kar": 64, "mor": 6, "pix": 240, "zer": 47}
    views = {view: str(real_data / f"mfeat/mfeat-{view}.csv") for view in widths}
    data = read_dataset(Source(views["mor"], "last", views, positive=tuple("02468")))
    assert np.bincount(data.target).tolist() == [1000, 1000]
    assert data.samples.table.shape == (2000, 649)
    assert {view: len(columns) for view, columns in data.schema.views.items()} == widths


def test_breast_tcga(real_data):
    def path(name):
        return str(real_data / f"breast_tcga/{name}.csv")

    views = {view: path(f"train_{view}") for view in ("mrna", "mirna", "protein")}
    assert read_dataset(Source(path("train_subtype"), view=views)).samples.table.shape == (150, 526)
    test = {
        "test": path("test_subtype"),
        "test_view": {v: path(f"test_{v}") for v in ("mrna", "mirna")},
    }
    data = read_dataset(Source(path("train_subtype"), view=views, **test))
    assert (len(data), data.is_test.sum(), len(data.classes)) == (220, 70, 3)
    assert np.array_equal(data.samples.absent["protein"], data.is_test)


@pytest.mark.parametrize(
    ("name", "rows", "views", "classes"),
    [
        ("3Sources", 169, 3, 6),
        ("BBCSport", 544, 2, 5),
        ("WebKB", 1051, 2, 2),
        ("Wikipedia-test", 693, 2, 10),
        ("MSRC-v5", 210, 5, 7),
        ("Prokaryotic", 551, 3, 4),
        ("ProteinFold", 694, 12, 27),
    ],
)
def test_matlab_files_need_no_options(real_data, name, rows, views, classes):
    path = real_data / f"multi_view/{name}.mat"
    data, stored = read_dataset(Source(str(path))), loadmat(path)
    assert (len(data), len(data.schema.views), len(data.classes)) == (rows, views, classes)
    assert np.array_equal(data.samples.table, np.hstack(stored["X"].ravel()))
