"""One block of features, in each form in which it may be distributed."""

import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.utils import Bunch

from mklbench.core.errors import InputError
from mklbench.data.readers import read_dataset, read_samples
from mklbench.data.source import Source


def dense(table):
    return table.toarray() if sparse.issparse(table) else table


def to_xls(x, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for i, row in enumerate([["id", *x.columns], *x.itertuples()]):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(path)


def annotated(matrix, samples, genes):
    from anndata import AnnData

    # Older versions of anndata cannot write the string type of pandas 3.
    data = AnnData(matrix, obs=samples, var=pd.DataFrame(index=genes))
    data.obs.index, data.var.index = samples.index.astype(object), genes.astype(object)
    return data


WRITERS = {
    "x.tsv.gz": lambda x, path: x[::-1].to_csv(path, sep="\t"),
    "x.csv.zip": lambda x, path: x[::-1].to_csv(path),
    "x.xls": lambda x, path: to_xls(x[::-1], path),
    "genes.tsv": lambda x, path: x[::-1].T.rename_axis("gene").to_csv(path, sep="\t"),
    "genes.txt": lambda x, path: x.T.to_csv(path, sep=" ", index_label=False),
    "genes.parquet": lambda x, path: x[::-1].T.to_parquet(path),
    "x.txt": lambda x, path: np.savetxt(path, x),
    "x.npy": lambda x, path: np.save(path, x),
    "genes.npy": lambda x, path: np.save(path, x.T),
    "x.npz": lambda x, path: np.savez(path, x),
    "x.mat": lambda x, path: io.savemat(path, {"X": x.to_numpy()}),
    "sparse.npz": lambda x, path: sparse.save_npz(path, sparse.csr_array(x)),
    "sparse.mtx": lambda x, path: io.mmwrite(path, sparse.coo_array(x.T)),
    "sparse.mat": lambda x, path: io.savemat(path, {"X": sparse.csc_array(x)}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_view_in_training_and_as_new_samples(block, name):
    x, y = block
    WRITERS[name](x, name)
    data = read_dataset(Source("y.csv", view={"v": name}))
    assert sparse.issparse(data.samples.table) == name.startswith("sparse")
    assert np.array_equal(dense(data.samples.table), x) and np.array_equal(data.target, y)
    WRITERS[name](x[:7], name)
    new = read_samples(Source(view={"v": name}), data.schema)
    assert np.array_equal(dense(new.samples.table)[np.argsort(new.ids)], x[:7])


def test_samples_in_columns_with_numbers_for_ids(block):
    x, y = (table.set_axis(np.arange(60) * 3 + 100) for table in block)
    y.rename_axis("id").to_csv("y.csv")
    genes = x[::-1].T.rename_axis("symbol")
    genes.insert(0, "description", "a gene")
    genes.to_csv("x.csv")
    assert np.array_equal(read_dataset(Source("y.csv", view={"v": "x.csv"})).samples.table, x)


@pytest.mark.parametrize("names", [{}, {"gene": list("abcd")}])
def test_samples_in_columns_with_no_names_before_them(block, names):
    x, _ = block
    x.T.assign(**names).to_csv("x.csv", index=False)
    assert np.array_equal(read_dataset(Source("y.csv", view={"v": "x.csv"})).samples.table, x)


def test_a_target_in_a_row(block):
    x, y = block
    x.assign(y=y).T.to_csv("t.csv")
    data = read_dataset(Source("t.csv", "y"))
    assert np.array_equal(data.samples.table, x) and np.array_equal(data.target, y)


def test_sheets(block):
    x, y = block
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame(["Collected in May"]).to_excel(book, sheet_name="notes", index=False)
        pd.concat([x, x]).to_excel(book, sheet_name="old")
        x.assign(y=y).to_excel(book, sheet_name="new")
    with pytest.raises(InputError, match=r"holds 'old', 'new'.*--sheet"):
        read_dataset(Source("t.xlsx", "y"))
    with pytest.raises(InputError, match="has no part 'newer'"):
        read_dataset(Source("t.xlsx", "y", sheet="newer"))
    book = openpyxl.load_workbook("t.xlsx")
    book["old"].sheet_state = "hidden"
    book.save("hidden.xlsx")
    for source in (
        Source("t.xlsx", "y", sheet="new"),
        Source("t.xlsx:new", "y"),
        Source("hidden.xlsx", "y"),
    ):
        assert np.array_equal(read_dataset(source).samples.table, x)
    book["new"]["B3"] = "#DIV/0!"
    book.save("hidden.xlsx")
    with pytest.raises(InputError, match="line 3, column 'g0': '#DIV/0!' is not a number"):
        read_dataset(Source("hidden.xlsx", "y"))


def test_members_of_an_archive(block):
    x, _ = block
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.write("y.csv")
        archive.writestr("views/x.csv", x.to_csv())
    with pytest.raises(InputError, match=r"as in all\.zip:y\.csv"):
        read_dataset(Source("all.zip"))
    data = read_dataset(Source("all.zip:y.csv", view={"v": "all.zip:views/x.csv"}))
    assert np.array_equal(data.samples.table, x)


@pytest.mark.parametrize("gap", " \t")
def test_arff_is_read_as_weka_specifies(block, gap):
    head = ["@relation t", "@attribute x integer", "@attribute g {AA,Aa,NA,'it\\'s'} % four"]
    head += ["@attribute day date", "@attribute y real", "@data"]
    rows = ["0.947,AA,2020,1", "2.5,Aa,2020,5", "?,NA,2021,2", "1,?,2021,7", "3,'it\\'s',2020,4"]
    Path("t.arff").write_text("\n".join(head + rows).replace(" ", gap))
    data = read_dataset(Source("t.arff", "y", drop=("day",)))
    assert data.schema.columns[1].levels == ("AA", "Aa", "it's", "NA")
    np.testing.assert_array_equal(
        data.samples.table.T, [[0.947, 2.5, np.nan, 1, 3], [0, 1, 3, np.nan, 2]]
    )


def test_sparse_arff(block):
    head = "@relation t\n@attribute a real\n@attribute b {0,1}\n@attribute y {no,yes}\n@data\n"
    Path("t.arff").write_text(head + "{0 1.5, 2 yes}\n{1 1}\n{0 ?, 1 1, 2 yes}\n{}\n")
    data = read_dataset(Source("t.arff", "last"))
    np.testing.assert_array_equal(
        data.samples.table.toarray().T, [[1.5, 0, np.nan, 0], [0, 1, 1, 0]]
    )
    assert (data.classes, data.target.tolist()) == (("no", "yes"), [1, 0, 1, 0])


def test_sparse_openml(monkeypatch):
    values = [[2, 0.5], [0, 0], [1, 3], [0, 1]]
    found = Bunch(
        frame=None,
        data=sparse.csr_matrix(values),
        feature_names=["colour", "x"],
        categories={"colour": ["blue", "green", "red"]},
        target=np.array(["1", "2", "3", "1"], object),
        target_names=["y"],
    )
    monkeypatch.setattr("sklearn.datasets.fetch_openml", lambda **_: found)
    data = read_dataset(Source("openml:1"))
    assert data.samples.table.toarray().tolist() == values
    assert (data.classes, data.schema.columns[0].levels) == (
        ("1", "2", "3"),
        ("blue", "green", "red"),
    )


def test_a_cell_of_views_with_samples_in_rows_or_columns(block):
    x = block[0].to_numpy()
    views, labels = np.empty(2, object), np.arange(60) % 3 + 1.0
    views[0], views[1] = x[:, :2], sparse.csc_array(x[:, 2:].T)
    io.savemat("t.mat", {"data": views, "gt": labels, "names": np.array(["one", "two"], object)})
    data = read_dataset(Source("t.mat"))
    assert data.schema.views == {"data1": (0, 1), "data2": (2, 3)}
    assert np.array_equal(data.samples.table.toarray(), x) and data.classes == ("1", "2", "3")
    assert np.array_equal(read_samples(Source("t.mat"), data.schema).samples.table.toarray(), x)
    assert read_dataset(Source("t.mat", task="regression")).target.tolist() == labels.tolist()
    assert read_dataset(Source("t.mat", view={"a": "t.mat:data1"})).schema.views == {"a": (0, 1)}
    with pytest.raises(InputError, match=r"as in t\.mat:data1"):
        read_dataset(Source("y.csv", view={"a": "t.mat"}))


def test_anndata_and_mudata(block):
    import h5py
    from anndata.io import write_elem

    x, y = block
    samples = pd.DataFrame(
        {"y": y.to_numpy(), "depth": np.arange(60.0) ** 2}, x.index.astype(object)
    )
    rna = annotated(sparse.csr_matrix(x.iloc[:, :2]), samples, x.columns[:2])
    rna.write_h5ad("t.h5ad")
    for source in Source("t.h5ad", "y"), Source("y.csv", view={"X": "t.h5ad"}):
        data = read_dataset(source)
        assert [column.full_name for column in data.schema.columns] == ["X: g0", "X: g1"]
        assert np.array_equal(data.samples.table.toarray(), x.iloc[:, :2])
    with h5py.File("t.h5mu", "w") as root:
        write_elem(root, "obs", samples[[]])
        protein = annotated(x.to_numpy()[:9:-1, 2:], samples[[]][:9:-1], x.columns[2:])
        write_elem(root, "mod", {"rna": rna, "protein": protein})
    data = read_dataset(Source("t.h5mu", "rna:y"))
    assert np.flatnonzero(data.samples.absent["protein"]).tolist() == list(range(10))
    assert np.array_equal(data.samples.table.toarray()[10:], x.to_numpy()[10:, [2, 3, 0, 1]])
    assert np.array_equal(data.target, y)


def test_a_wide_libsvm_file_costs_only_what_it_holds(block):
    Path("t.svm").write_text(
        "".join(f"{i % 2} {i % 7 + 1}:{i + 0.5} 900000000:1\n" for i in range(100))
    )
    data = read_dataset(Source("t.svm"))
    assert data.schema.columns[-1].name == "feature 900000000"
    Path("new.svm").write_text("0 2:5 8:1\n1 900000000:3\n")
    new = read_samples(Source("new.svm"), data.schema).samples.table.toarray()
    assert new.tolist() == [[0, 5, 0, 0, 0, 0, 0, 0], [0] * 7 + [3]]


def test_sparse_columns_stay_sparse_beside_dense_ones(block):
    rng = np.random.default_rng(0)
    wide, y = sparse.random_array((2000, 20_000), density=1e-3, rng=rng), np.arange(2000) % 2
    dump_svmlight_file(sparse.hstack([wide, sparse.coo_array(3.0 * y[:, None])]), y, "t.svm")
    np.save("x.npy", np.where(rng.random((2000, 2)) < 0.01, np.nan, 1.5))
    tracemalloc.start()
    data = read_dataset(Source("t.svm", view={"words": "t.svm", "more": "x.npy"}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 20_000 * 8 / 5
    assert "'words:feature 20000' (copies the target)" in data.description
    assert abs(data.samples.table[:, :-2] - wide).max() < 1e-14
    np.testing.assert_array_equal(data.samples.table[:, -2:].toarray(), np.load("x.npy"))
