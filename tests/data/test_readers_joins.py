"""Which row of one file is which row of another, and samples that a file lacks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mklbench.core.errors import InputError
from mklbench.data.readers import read_dataset, read_samples
from mklbench.data.source import Source

ORDER = np.random.default_rng(0).permutation(60)
VIEW, GRAM = {"view": {"v": "x.csv"}}, {"gram": {"k": "k.csv"}}


def assert_paired(data, x, y):
    """Each row of features is beside its own target."""
    pairs = np.c_[data.samples.table[:, -4:], data.target]
    assert sorted(pairs.tolist()) == sorted(np.c_[x, y].tolist())


@pytest.mark.parametrize("name", ["IID", "animal"])
@pytest.mark.parametrize("numbered", [False, True])
def test_a_shared_column_in_another_order_is_the_key(block, name, numbered):
    x, y = block
    for table, path, rows in (y.to_frame(), "y.csv", slice(None)), (x, "x.csv", ORDER):
        table = table.set_axis(np.arange(60) * 7 + 3) if numbered else table
        table = table.iloc[rows].rename_axis(name).reset_index()
        table.insert(0, "FID", 0)
        table.to_csv(path, sep=" ", index=False)
    assert_paired(read_dataset(Source("y.csv", "y", **VIEW)), x, y)


def test_integer_ids_with_no_header(block):
    x, y = (table.set_axis(np.arange(60) * 7 + 3) for table in block)
    y.to_csv("y.csv", header=False)
    x.iloc[ORDER].to_csv("x.csv", header=False)
    assert_paired(read_dataset(Source("y.csv", **VIEW)), x, y)


def test_position_is_refused_if_a_shared_column_contradicts_it(block):
    x, y = (pd.DataFrame(table).assign(litter=np.arange(60) // 3) for table in block)
    y.to_csv("y.csv", index=False)
    x.iloc[ORDER].to_csv("x.csv", index=False)
    with pytest.raises(InputError, match=r"'litter' in different orders.*--id none"):
        read_dataset(Source("y.csv", "y", **VIEW))


def test_default_row_labels_are_not_matched_as_ids(block):
    x, y = (table.reset_index(drop=True).iloc[ORDER] for table in block)
    y.to_csv("y.csv")
    pd.DataFrame(x.to_numpy(), columns=x.columns).to_csv("x.csv")
    pd.DataFrame(gram := (x @ x.T).to_numpy()).to_csv("k.csv")
    for files in VIEW, GRAM:
        with pytest.raises(InputError, match="--id none"):
            read_dataset(Source("y.csv", "y", **files))
    data = read_dataset(Source("y.csv", "y", id="none", **GRAM, **VIEW))
    assert_paired(data, x, y)
    np.testing.assert_allclose(data.samples.grams[..., 0], gram)
    data = read_dataset(Source("y.csv", "y", id="1", **VIEW))
    assert_paired(data, x, y.sort_index())


def test_ids_with_suffixes(block):
    x, y = block
    tumours, normals = x.set_axis(x.index + "-01A"), -x[:9].set_axis(x.index[:9] + "-11A")
    for table, suffix in (tumours, "-01A"), (pd.concat([normals, tumours]).T, "-01"):
        table.to_csv("x.csv")
        with pytest.raises(InputError, match=f"give --id-suffix={suffix} "):
            read_dataset(Source("y.csv", **VIEW))
        assert_paired(read_dataset(Source("y.csv", id_suffix=(suffix,), **VIEW)), x, y)
    with pytest.raises(InputError, match="has both 'S000-01A' and 'S000-11A'"):
        read_dataset(Source("y.csv", id_suffix=("-",), **VIEW))


def test_ids_that_r_or_a_spreadsheet_respelt_are_not_absent(block):
    x, y = block
    for theirs, ours in ("X{}.a", "{}-A"), ("{}", "{:04d}"):
        y.set_axis([ours.format(i + 5) for i in range(60)]).rename_axis("id").to_csv("y.csv")
        x.set_axis([theirs.format(i + 5) for i in range(60)]).iloc[ORDER].to_csv("x.csv")
        assert_paired(read_dataset(Source("y.csv", **VIEW)), x, y)


def test_a_view_of_patients_serves_each_of_their_visits(block):
    x, y = block
    patients = np.repeat(x.index[:20], 3)
    pd.DataFrame({"sample_id": y.index + "v", "patient": patients, "y": y}).to_csv(
        "y.csv", index=False
    )
    x[:20].rename_axis("patient").to_csv("x.csv")
    data = read_dataset(Source("y.csv", **VIEW))
    assert_paired(data, x.loc[patients], y)
    assert data.clusters.tolist() == np.repeat(range(20), 3).tolist()


def test_other_columns_of_the_labels_are_used_only_when_asked_for(block):
    x, y = block
    x.to_csv("x.csv")
    y.to_frame().assign(days=(y + 9) ** 3, age=np.arange(60) % 7).to_csv("y.csv")
    for options, own in (
        ({}, []),
        ({"covariates": ("age",)}, ["age"]),
        ({"keep": ("days",)}, ["days"]),
    ):
        data = read_dataset(Source("y.csv", "y", **VIEW, **options))
        assert [column.name for column in data.schema.columns if not column.view] == own
    assert "left out 'age' (in no view; --keep uses it)" in data.description


@pytest.mark.parametrize("padded", [False, True])
def test_absent_rows_of_views_and_grams(block, padded):
    x, _ = block
    x.to_csv("all.csv")
    part = x.iloc[ORDER[:45]]
    view, gram = part.assign(snp=["AA", "AG", "GG"] * 15), part @ part.T
    if padded:
        view, gram = view.reindex(x.index), gram.reindex(index=x.index, columns=x.index)
    view.to_csv("x.csv", na_rep="NA")
    gram.to_csv("k.csv")
    data = read_dataset(Source("y.csv", view={"all": "all.csv", "v": "x.csv"}, **GRAM))
    lacking = {name: np.flatnonzero(rows).tolist() for name, rows in data.samples.absent.items()}
    assert lacking == {"v": sorted(ORDER[45:]), "k": sorted(ORDER[45:])}
    assert "15 rows lack 'v', 15 rows lack 'k'" in data.description
    assert "missing value" not in data.description
    filled = part.reindex(x.index, fill_value=0)
    np.testing.assert_allclose(data.samples.grams[..., 0], filled @ filled.T)
    alone = read_dataset(Source("y.csv", **VIEW))
    assert sorted(alone.ids) == sorted(part.index) and not alone.samples.absent
    assert "left out 15 rows of y.csv with none of the views" in alone.description


def test_empty_rows_hold_their_place_in_files_with_no_ids(block):
    x, y = block
    y.drop(y.index[[0, 30]]).reindex(y.index).to_csv("y.csv", index=False)
    x.drop(x.index[[10, 59]]).reindex(x.index).to_csv("x.csv", index=False)
    kept = x.index.delete([0, 10, 30, 59])
    assert_paired(read_dataset(Source("y.csv", **VIEW)), x.loc[kept], y[kept])


def test_new_samples_are_those_of_any_view(block):
    x, _ = block
    views = {"a": "a.csv", "b": "b.csv"}
    x[["g0"]][:40].to_csv("a.csv")
    x[["g1"]][20:].to_csv("b.csv")
    data = read_dataset(Source("y.csv", view=views))
    new = read_samples(Source(view=views), data.schema)
    assert new.ids == tuple(x.index)
    np.testing.assert_array_equal(new.samples.table, data.samples.table)
    assert [new.samples.absent[view].sum() for view in views] == [20, 20]


def test_candidates_with_no_target_are_predicted_from_the_same_matrix(block):
    x, y = block
    y.mask(np.arange(60) < 8).to_csv("y.csv")
    (x @ x.T).to_csv("k.csv")
    np.save("k.npy", gram := (x @ x.T).to_numpy())
    for path in "k.csv", "k.npy":
        data = read_dataset(Source("y.csv", gram={"k": path}))
        assert np.array_equal(data.target, y[8:])
        np.testing.assert_allclose(data.samples.grams[:, data.samples.positions, 0], gram[8:, 8:])
        new = read_samples(Source(gram={"k": path}), data.schema)
        np.testing.assert_allclose(new.samples.grams[8:], data.samples.grams)


def test_unlabelled_columns_of_new_gram_rows_need_a_sure_order(block):
    x, y = (table.iloc[ORDER] for table in block)
    y.to_csv("y.csv")
    (x @ x.T).to_csv("k.csv")
    np.save("k.npy", x @ x.T)
    schema = read_dataset(Source("y.csv", **GRAM)).schema
    with pytest.raises(InputError, match="order of its columns is in doubt"):
        read_samples(Source(gram={"k": "k.npy"}), schema)
    data = read_dataset(Source("y.csv", gram={"k": "k.npy"}))
    for path in "k.csv", "k.npy":
        new = read_samples(Source(gram={"k": path}), data.schema)
        np.testing.assert_allclose(new.samples.grams, data.samples.grams)


def test_a_precomputed_libsvm_kernel_is_a_gram_matrix(block):
    x, y = block
    gram = (x @ x.T).to_numpy()
    rows = (" ".join(f"{j}:{v}" for j, v in enumerate([i + 1, *gram[i]])) for i in range(60))
    Path("k.txt").write_text("".join(f"{np.sign(t):.0f} {row}\n" for t, row in zip(y, rows)))
    with pytest.raises(InputError, match=r"--gram kernel=k\.txt"):
        read_dataset(Source("k.txt"))
    data = read_dataset(Source("k.txt", gram={"k": "k.txt"}))
    assert not data.schema.columns
    np.testing.assert_allclose(data.samples.grams[..., 0], gram)
