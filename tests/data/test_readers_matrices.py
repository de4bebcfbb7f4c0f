"""Distances, pairs, stacks of kernels, and matrices that come as triangles or lists."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.spatial.distance import cdist, pdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import KernelCenterer

from mklbench import MKLRegressor, Source, make_dataset, read_dataset
from mklbench.core.errors import InputError
from mklbench.data.readers import read_samples
from mklbench.data.splits import holdout
from mklbench.fitting.methods.all_rows import fit_all_rows
from mklbench.fitting.methods.naming import make_method
from mklbench.fitting.model_spec import ModelSpec, Options

N = 12
RNG = np.random.default_rng(0)
Z = RNG.normal(size=(N, 20))
K, D = Z @ Z.T / 20, cdist(Z, Z)
STACK = np.dstack([K, np.exp(K / 2)])
Y = RNG.normal(size=N)
IDS = [f"s{i:02d}" for i in range(N)]


@pytest.fixture(autouse=True)
def labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"id": IDS, "y": Y}).to_csv("y.csv", index=False)


def ridge(data, normalize=False):
    """Kernel ridge on the sum of the default kernels."""
    options = Options(normalize=normalize, fit_intercept=False, tol=1e-10)
    spec = ModelSpec.of(data, options, "default", None, "auto")
    method = make_method("lp:p=2", "regression", "auto", None)
    return fit_all_rows(method, data, spec, 0, 0.1 / len(data), None)[2]


def rival(gram, y, new):
    return KernelRidge(alpha=0.1, kernel="precomputed").fit(gram, y).predict(new)


# Distances


def test_the_widths_of_distances_come_from_the_training_rows_alone():
    points = Z * np.r_[np.ones(8), np.full(4, 1.5)][:, None]
    distances = cdist(points, points)
    np.save("d.npy", distances)
    data = read_dataset(Source("y.csv", distance={"d": "d.npy"}))
    assert "1 matrix of distances" in data.description
    model = ridge(data.take(np.arange(8)))
    d = distances[:, :8] / np.median(pdist(points[:8]))
    gram = np.exp(-((d / 3) ** 2)) + np.exp(-(d**2)) + np.exp(-2 * d)
    wanted = rival(gram[:8], Y[:8], gram[8:])
    np.testing.assert_allclose(model.scores(data.samples)[8:, 0], wanted, atol=1e-5)
    np.save("new.npy", distances[8:])
    new = read_samples(Source(distance={"d": "new.npy"}), data.schema).samples
    np.testing.assert_allclose(model.scores(new)[:, 0], wanted, atol=1e-5)
    with pytest.raises(InputError, match="came by --distance"):
        read_samples(Source(gram={"d": "new.npy"}), data.schema)


def test_distances_need_not_be_euclidean():
    np.save("d.npy", cdist(Z[:, :2], Z[:, :2], "chebyshev") ** 3)
    data = read_dataset(Source("y.csv", distance={"d": "d.npy"}))
    assert np.corrcoef(ridge(data).scores(data.samples)[:, 0], Y)[0, 1] > 0.5


@pytest.mark.parametrize(
    ("option", "matrix", "message"),
    [
        ("gram", D, "--distance"),
        ("distance", np.exp(K), "not zero on its diagonal.*--gram"),
        ("distance", -D, "negative"),
        ("distance", D + np.triu(D), "not symmetric"),
    ],
)
def test_distances_and_similarities_are_not_confused(option, matrix, message):
    np.save("m.npy", matrix)
    with pytest.raises(InputError, match=message):
        read_dataset(Source("y.csv", **{option: {"m": "m.npy"}}))


# Triangles and lists


def read(lines, option="gram"):
    Path("m.txt").write_text("\n".join("\t".join(map(str, line)) for line in lines))
    return read_dataset(Source("y.csv", **{option: {"m": "m.txt"}}))


@pytest.mark.parametrize("side", ["lower", "upper"])
@pytest.mark.parametrize("labelled", ["", "rows", "both"])
@pytest.mark.parametrize("option", ["gram", "distance"])
def test_a_triangle(side, labelled, option):
    matrix = K if option == "gram" else D
    lines = [list(row[: i + 1] if side == "lower" else row[i:]) for i, row in enumerate(matrix)]
    if labelled:
        lines = [[sample, *line] for sample, line in zip(IDS, lines)]
    if labelled == "both":
        lines.insert(0, ["id", *IDS])
    np.testing.assert_allclose(read(lines, option).samples.grams[..., 0], matrix)


def test_a_triangle_of_distances_needs_no_diagonal():
    lines = [[IDS[i], *row[:i]] for i, row in enumerate(D)]
    np.testing.assert_allclose(read(lines, "distance").samples.grams[..., 0], D)
    np.testing.assert_allclose(
        read([[*line, ""] for line in lines], "distance").samples.grams[..., 0], D
    )


def listed(matrix, keep):
    pairs = [(i, j) for i, j in product(range(N), repeat=2) if keep(i, j)]
    return [[IDS[i], IDS[j], matrix[i, j]] for i, j in np.random.default_rng(0).permutation(pairs)]


@pytest.mark.parametrize("header", [[], [["ID1", "ID2", "kinship"]]])
@pytest.mark.parametrize("keep", [np.greater_equal, np.less_equal, lambda i, j: True])
def test_one_line_for_each_pair(header, keep):
    np.testing.assert_allclose(read(header + listed(K, keep)).samples.grams[..., 0], K)


def test_pairs_that_are_not_listed():
    np.testing.assert_allclose(read(listed(D, np.less), "distance").samples.grams[..., 0], D)
    families = np.kron(np.eye(4), np.ones((3, 3))) + np.eye(N)
    data = read(listed(families, lambda i, j: i <= j and families[i, j]))
    np.testing.assert_array_equal(data.samples.grams[..., 0], families)
    assert "took the 54 pairs" in data.description
    with pytest.raises(InputError, match="no line for the pair"):
        read(listed(families, lambda i, j: i <= j and (i, j) != (0, 5)))
    with pytest.raises(InputError, match="no line for the pair"):
        read(listed(D, lambda i, j: i < j and (i, j) != (0, 5)), "distance")
    with pytest.raises(InputError, match="give it three columns"):
        read([[*line, 0.5] for line in listed(K, np.less_equal)])
    with pytest.raises(InputError, match="another value"):
        read([*listed(K, np.less_equal), ["s00", "s01", 9]])


# Stacks


def save_hdf5_matlab(path, variables):
    """Write format 7.3, which is HDF5 behind a header, with the axes reversed."""
    h5py = pytest.importorskip("h5py")
    pytest.importorskip("pymatreader")
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            file.create_dataset(name, data=value.T).attrs["MATLAB_class"] = np.bytes_("double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize(
    "variables",
    [
        {"KH": STACK},
        {"KH": np.moveaxis(STACK, 2, 0)},
        {"KH1": STACK[..., 0], "KH2": STACK[..., 1]},
    ],
)
@pytest.mark.parametrize("save", [savemat, save_hdf5_matlab, lambda f, v: np.savez(f, **v)])
def test_kernels_beside_their_labels(variables, save):
    save("d.npz", {**variables, "Y": Y[:, None]})  # the format is told from the content
    data = read_dataset(Source("d.npz"))
    assert data.schema.grams == ("KH1", "KH2") and not data.schema.columns
    np.testing.assert_allclose(data.samples.grams, STACK)
    np.testing.assert_allclose(data.target, Y)
    np.testing.assert_allclose(read_samples(Source("d.npz"), data.schema).samples.grams, STACK)


def test_a_stack_as_an_option_and_for_new_samples():
    savemat("d.mat", {"KH": STACK, "Y": Y})
    np.save("k.npy", STACK)
    for path in ("d.mat:KH", "d.mat", "k.npy"):
        data = read_dataset(
            Source("d.mat", gram={"k": path})
            if "mat" in path
            else Source("y.csv", gram={"k": path})
        )
        assert data.schema.grams == ("k1", "k2")
        np.testing.assert_allclose(data.samples.grams, STACK)
    np.save("new.npy", STACK[:5])
    new = read_samples(Source(gram={"k": "new.npy"}), data.schema)
    np.testing.assert_allclose(new.samples.grams, STACK[:5])


def test_a_gram_matrix_is_not_taken_as_features_without_a_word():
    pd.DataFrame(K, IDS, IDS).to_csv("k.csv")
    pd.DataFrame(Z[:, :N], IDS).add_prefix("x").to_csv("x.csv")
    assert "--gram takes it" in read_dataset(Source("y.csv", view={"k": "k.csv"})).description
    assert "--gram" not in read_dataset(Source("y.csv", view={"x": "x.csv"})).description


def test_published_kernels_run_as_they_are(real_data):
    pytest.importorskip("pymatreader")
    data = read_dataset(Source(str(real_data / "multi_view/texas_Kmatrix.mat")))
    assert data.samples.grams.shape == (186, 187, 2)
    assert "left out 1 row" in data.description
    assert sum(map(len, holdout(data, 0.3, 0))) == 186


# Pairs


@pytest.fixture
def hybrids():
    """Crosses of seven mothers and five fathers. An eighth mother has none yet."""
    mothers, fathers = [f"P{i}" for i in range(8)], [f"Q{i}" for i in range(5)]
    of_mothers = pd.DataFrame(K[:8, :8], mothers, mothers)
    of_fathers = pd.DataFrame(K[7:, 7:], fathers, fathers)
    of_mothers[::-1].to_csv("mothers.csv")
    of_fathers.to_csv("fathers.csv")
    table = pd.DataFrame(product(mothers, fathers), columns=["mother", "father"])
    table.insert(0, "hybrid", table["mother"] + "x" + table["father"])
    table["y"] = np.random.default_rng(1).normal(size=len(table))
    table[:35].sample(frac=1, random_state=0).to_csv("hybrids.csv", index=False)
    table[35:].to_csv("new.csv", index=False)
    source = Source("hybrids.csv", "y", gram={"m": "mothers.csv", "f": "fathers.csv"})
    return source, table, of_mothers, of_fathers


@pytest.mark.parametrize("id_column", [None, "mother"])
def test_each_matrix_is_joined_on_its_own_column_and_they_have_a_product(hybrids, id_column):
    source, table, of_mothers, of_fathers = hybrids
    data = read_dataset(replace(source, id=id_column))
    model = ridge(data)
    assert [kernel.name for kernel in model.kernels] == ["m", "f", "m x f"]
    m = of_mothers.loc[table["mother"], table["mother"][:35]].to_numpy()
    f = of_fathers.loc[table["father"], table["father"][:35]].to_numpy()
    centred = [KernelCenterer().fit(each[:35]).transform(each) for each in (m, f)]
    gram = m + f + centred[0] * centred[1]
    new = read_samples(Source("new.csv", gram=source.gram), data.schema).samples
    wanted = rival(gram[:35], table["y"][:35], gram[35:])
    np.testing.assert_allclose(model.scores(new)[:, 0], wanted, atol=1e-5)


def test_the_product_takes_no_credit_for_the_members_own_effects(hybrids):
    source, table, *_ = hybrids
    effects = dict(zip(sorted({*table["mother"], *table["father"]}), np.sin(np.arange(13))))
    table["y"] = table["mother"].map(effects) + table["father"].map(effects)
    table.to_csv("hybrids.csv", index=False)
    data = read_dataset(source)
    model = ridge(data, normalize=True)
    assert np.abs(model.components[-1](data.samples, model.encoder)).max() < 1e-8


def test_a_pair_with_an_unknown_member_gets_only_the_other_members_effect(hybrids):
    source = hybrids[0]
    data = read_dataset(source)
    model = ridge(data, normalize=True)
    Path("new.csv").write_text("hybrid,mother,father\na,P1,Q1\nb,unknown,Q1\n")
    new = read_samples(Source("new.csv", gram=source.gram), data.schema).samples
    m, f, both = (part(new, model.encoder)[0] for part in model.components)
    assert m[0] and both[0] and not m[1] and not both[1]
    assert f[0] == pytest.approx(f[1])


@pytest.mark.parametrize(
    ("split_by", "shared", "words"),
    [
        (None, {"mother", "father"}, "may share their 'mother' and 'father'"),
        ("mother", {"father"}, "may share their 'father' with"),
        ("mother,father", set(), "shares neither its 'mother' nor its 'father'"),
    ],
)
def test_the_split_keeps_apart_what_it_says(hybrids, split_by, shared, words):
    data = read_dataset(replace(hybrids[0], split_by=split_by))
    assert words in data.description
    parents = pd.DataFrame([name.split("x") for name in data.ids], columns=["mother", "father"])
    for seed in range(5):
        train, test = (parents.iloc[rows] for rows in holdout(data, 0.3, seed))
        assert len(train) > len(test) > 0
        assert {side for side in parents if set(train[side]) & set(test[side])} == shared


def test_one_kinship_for_both_parents_needs_its_columns_named():
    pd.DataFrame(K, IDS, IDS).to_csv("k.csv")
    crosses = pd.DataFrame([(a, b) for a, b in product(IDS, IDS) if a < b], columns=["dam", "sire"])
    crosses.assign(y=np.sin(np.arange(len(crosses)))).to_csv("c.csv", index=False)
    source = Source("c.csv", "y", gram={"d": "k.csv", "s": "k.csv"}, split_by="dam,sire")
    with pytest.raises(InputError, match="--join d=dam"):
        read_dataset(source)
    train, test = holdout(read_dataset(replace(source, join={"d": "dam", "s": "sire"})), 0.3, 0)
    assert not set(crosses.iloc[train].stack()) & set(crosses.iloc[test].stack())


# From Python


def test_a_list_of_views_or_of_kernels():
    as_dict = {"view 1": Z[:, :3], "view 2": Z[:, 3:6]}
    model = MKLRegressor("l1", lam=0.01)
    wanted = model.fit(as_dict, Y).predict(as_dict)
    views = list(as_dict.values())
    np.testing.assert_allclose(model.fit(views, Y).predict(views), wanted)
    assert list(make_dataset(views, Y).schema.views) == list(as_dict)
    kernels = [STACK[..., 0], STACK[..., 1]]
    wanted = model.set_params(kernels="precomputed").fit(STACK, Y).predict(STACK[:3])
    np.testing.assert_allclose(model.fit(kernels, Y).predict([k[:3] for k in kernels]), wanted)
    np.testing.assert_array_equal(make_dataset(kernels, Y).samples.grams, STACK)


@pytest.mark.parametrize(
    ("kernels", "X", "message"),
    [
        ("precomputed", Z, "if X holds features, choose other kernels"),
        ("precomputed", np.moveaxis(STACK, 2, 0), "put the kernels last"),
        ("precomputed", [K, Z], "must have one shape"),
        ("default", STACK, "kernels='precomputed'"),
        ("default", [Z, Z[1:]], "equally many rows"),
    ],
)
def test_a_call_that_cannot_work_names_the_cause(kernels, X, message):
    with pytest.raises(InputError, match=message):
        MKLRegressor("l1", kernels=kernels).fit(X, Y)
