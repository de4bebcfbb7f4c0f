"""The shapes in which MATLAB's users keep views and labels."""

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from mklbench import InputError, Source, read_dataset

RNG = np.random.default_rng(0)
X, SQUARE = RNG.normal(size=(12, 3)), RNG.normal(size=(12, 12))
Y, FOLD = np.repeat([1, 2, 3], 4), np.tile([1, 2], 6)
ONE_HOT = np.eye(3)[Y - 1]


def cell(*members):
    found = np.empty(len(members), object)
    for k, member in enumerate(members):
        found[k] = member
    return found


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(variables, **options):
        savemat("d.mat", variables)
        return read_dataset(Source("d.mat", **options))

    return read


def test_a_square_view_lies_as_the_others_do(read):
    assert (read({"X": cell(X.T, SQUARE.T), "y": Y}).samples.table == np.c_[X, SQUARE]).all()
    assert (read({"X": cell(X, SQUARE), "y": Y}).samples.table == np.c_[X, SQUARE]).all()
    with pytest.raises(InputError, match=r"'X3' is 12 x 12.*samples in rows"):
        read({"X": cell(X, X.T, SQUARE), "y": Y})


@pytest.mark.parametrize(
    "labels",
    [ONE_HOT, 2 * ONE_HOT.T - 1, cell(ONE_HOT, ONE_HOT), sparse.csc_array(Y[:, None] * 1.0)],
)
def test_labels_in_other_shapes_are_the_target(read, labels):
    data = read({"X": X, "Y": labels, "fold": FOLD})
    assert data.target.tolist() == (Y - 1).tolist()
    assert (data.samples.table == X).all()


def test_labels_that_are_not_one_outcome_are_asked_about(read):
    several = {"X": X, "Y": SQUARE[:, :2], "fold": FOLD}
    with pytest.raises(InputError, match=r"which column is the target.*'Y1', 'Y2', 'fold'"):
        read(several)
    assert (read(several, target="Y2").target == SQUARE[:, 1]).all()
    with pytest.raises(InputError, match="'Y' cannot be read as labels"):
        read({"X": X, "Y": {"train": Y}, "fold": FOLD})


def test_a_cells_single_column_is_a_view(read):
    assert read({"X": cell(X, SQUARE[:, :1]), "y": Y}).schema.views == {"X1": (0, 1, 2), "X2": (3,)}
