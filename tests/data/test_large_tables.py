"""What is done in batches, or judged from the first rows, must hold for the whole table."""

import csv
import io
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mklbench.core.errors import InputError
from mklbench.data import batches, copies, labellings, levels, times
from mklbench.data.dataset import Column, Dataset, Samples, Schema
from mklbench.data.guards import subjects
from mklbench.data.in_memory import frames, make_dataset
from mklbench.data.readers import read_dataset
from mklbench.data.readers.formats import splitting
from mklbench.data.readers.layout import lines
from mklbench.data.source import Source


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(splitting, "PIECE", 50)
    monkeypatch.setattr(lines, "CHUNK", 10)
    monkeypatch.setattr(batches, "CELLS", 100)


@pytest.fixture
def read(tmp_path, small_pieces):
    def read(rows, **options):
        (tmp_path / "t.csv").write_text("\n".join(map(",".join, rows)))
        return read_dataset(Source(str(tmp_path / "t.csv"), "y", **options))

    return read


def numbers(n=80):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n, 3)) * 10.0 ** rng.integers(-20, 20, (n, 3))
    return [["a", "b", "y"], *([repr(value) for value in row] for row in values.tolist())]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("n_quoted", [0, 1, 30, 60])
def test_text_is_split_as_the_csv_module_splits_it(small_pieces, separator, n_quoted):
    rng = np.random.default_rng(n_quoted)
    plain = ["", "1.5", " a ", "é\N{NO-BREAK SPACE}", "#"]
    quoted = [*plain, f'"x{separator}y"', '"two\nlines"', '""']
    rows = [rng.choice(quoted if i < n_quoted else plain, rng.integers(4)) for i in range(60)]
    text = "\n".join(map(separator.join, rows))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    stripped = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    expected = [(number, cells) for number, cells in stripped if any(cells)]
    assert list(splitting.split(text, separator, "t")) == expected


def test_numbers_are_those_that_python_reads(read):
    rows = numbers()
    rows[70][0], rows[71][0], rows[72][0], rows[73][1] = "NA", "+5.", "-.5E3", "\N{MINUS SIGN}2"
    expected = [
        [float(cell.replace("NA", "nan").replace("\N{MINUS SIGN}", "-")) for cell in row[:2]]
        for row in rows[1:]
    ]
    np.testing.assert_array_equal(read(rows).samples.table, expected)


@pytest.mark.parametrize(
    ("cell", "fault"),
    [("oops", "'oops' is not"), ("nan(1)", "'nan.1.' is not"), ("1e999", "the value is inf")],
)
def test_a_late_fault_is_named_by_its_line(read, cell, fault):
    rows = numbers()
    rows[75][1] = cell
    rows.insert(40, [""])
    with pytest.raises(InputError, match=f"line 77, column 'b': {fault}"):
        read(rows)


def test_numbers_keep_their_spelling_as_ids_and_levels(read):
    rows = [
        ["id", "code", "y"],
        *([f"{80 - i:03}", f"1.{'10' if i % 2 else '1'}", str(i / 7)] for i in range(80)),
    ]
    data = read(rows, categorical=("code",))
    assert data.ids == tuple(f"{i:03}" for i in range(1, 81))
    assert data.schema.columns[0].levels == ("1.1", "1.10")
    assert data.samples.table[:, 0].tolist() == [1, 0] * 40


def test_the_guards_judge_by_all_rows(small_pieces, monkeypatch):
    monkeypatch.setattr(subjects, "OPENING", 50)
    rng = np.random.default_rng(0)
    group = rng.integers(20, size=200)
    y = group % 2
    is_last = np.arange(200) == 199
    X = pd.DataFrame({"x": rng.normal(size=200), "copy": 3 - y, "nearly": y ^ is_last})
    X["nearly_group"] = group ^ is_last
    assert [c.name for c in make_dataset(X, y).schema.columns] == ["x", "nearly", "nearly_group"]
    with pytest.raises(InputError, match="'group' looks like a subject"):
        make_dataset(X.assign(group=group), y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_copies_are_the_rows_that_agree_in_every_column(small_pieces, form):
    rng = np.random.default_rng(0)
    table = rng.choice([0.0, 1.0, 2.0, np.nan], (60, 30))
    table[40:] = np.where(table[:20] == 0, -0.0, table[:20])
    table[59, -1] = 7
    schema = Schema(tuple(Column(f"x{j}") for j in range(30)))
    labels = copies.copies(Dataset(Samples(form(table)), schema, np.zeros(60)))
    assert labels.tolist() == [*range(40), *range(19), 40]


def test_rows_are_ranked_as_numpy_ranks_them():
    matrix = np.random.default_rng(0).choice([-1.0, 0.0, 2.5, np.inf], (100, 3))
    expected = np.unique(matrix, axis=0, return_inverse=True)[1].ravel()
    np.testing.assert_array_equal(labellings.row_ranks(matrix), expected)


def test_labels_in_bulk():
    assert levels.naturally_sorted(["b", "10", "9", "1e1", "A", "-2"]) == [
        "-2",
        "9",
        "10",
        "1e1",
        "A",
        "b",
    ]
    assert levels.labels_of([1, True, 1.0, None, "x"]) == ["1", "True", "1", "", "x"]
    assert levels.labels_of(pd.Series([2.0, np.nan, 0.5, 2.0])) == ["2", "", "0.5", "2"]
    np.testing.assert_array_equal(levels.by_spelling(["Yes", "no", "", "yes."]), [0, 1, np.nan, 0])


def test_a_moment_has_one_value_in_bulk_and_alone(tmp_path):
    rng = np.random.default_rng(0)
    for unit, most in (("s", 4 * 10**9), ("us", 4 * 10**15)):
        moments = pd.Series(pd.to_datetime(rng.integers(most, size=50), unit=unit))
        expected = [moment.timestamp() / times.SECONDS_A_DAY for moment in moments]
        column = Column("when", time="date")
        for form in (
            moments,
            moments.map(str),
            moments.dt.tz_localize("UTC").dt.tz_convert("Etc/GMT-9"),
        ):
            assert times.column_days(form, column).values.tolist() == expected
        pd.DataFrame({"when": moments, "y": rng.normal(size=50)}).to_parquet(tmp_path / unit)
        data = read_dataset(Source(str(tmp_path / unit), "y"))
        assert data.samples.table[:, 0].tolist() == expected


def test_a_long_table_of_numbers_makes_no_string_for_a_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "CELLS", 10_000)
    monkeypatch.setattr(splitting, "PIECE", 50_000)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(10_000, 10)).round(3))
    table.add_prefix("x").to_csv(tmp_path / "t.csv", index=False)
    source = Source(str(tmp_path / "t.csv"), "x0")
    read_dataset(source)  # which imports what it needs
    tracemalloc.start()
    read_dataset(source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * table.to_numpy().nbytes  # the strings alone would take seven times


def test_many_new_rows_are_not_copied(monkeypatch):
    monkeypatch.setattr(frames, "CELLS", 100)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)))
    schema = Schema(tuple(Column(f"x{j}") for j in range(3)))
    assert np.shares_memory(frames.new_samples(frames.tables(X), schema).table, X.to_numpy())


def test_the_commands_take_threads_and_give_the_same_numbers(cli, monkeypatch):
    pools = []

    def counted(size):
        pools.append(size)
        return ThreadPoolExecutor(size)

    monkeypatch.setattr("mklbench.core.threads.ThreadPoolExecutor", counted)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 2)), columns=["a", "b"])
    table.assign(y=table["a"] + np.sin(table["b"])).to_parquet("t.parquet")
    fit = "fit --data t.parquet --target y --penalty l1 --kernels linear --lam 0.01"
    alone, shared = cli(f"{fit} --jobs 1"), cli(f"{fit} --n-jobs 2")
    assert pools == [1, 2]
    assert shared == alone
