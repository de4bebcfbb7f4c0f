"""A value is taken as written, and a column is left out only for a reason."""

from pathlib import Path

import numpy as np
import pytest

from mklbench.core.errors import InputError
from mklbench.data.readers import read_dataset, read_samples
from mklbench.data.source import Source

N = 60


@pytest.fixture
def read(block):
    """Reads the block with these further columns."""
    x, y = block

    def read(columns, **options):
        cycled = {name: np.resize(values, N) for name, values in columns.items()}
        x.assign(**{"y": y} | cycled).to_csv("t.csv", index=False)
        return read_dataset(Source("t.csv", "y", **options))

    return read


def names(data):
    return [column.name for column in data.schema.columns[4:]]


@pytest.mark.parametrize(
    ("cells", "declared"),
    [
        (["AA", "Aa", "aa"], False),
        (["AA", "Aa", "aa"], True),
        (["AS", "EU", "NA"], False),
        (["Asia", "NA", "null"], True),
        (["250.1", "250.10"], True),
        (["007", "7"], True),
        (["Yes", "yes"], True),
    ],
)
def test_levels_stay_apart_in_training_and_in_new_files(read, cells, declared):
    data = read({"c": cells}, categorical=("c",) * declared)
    assert data.schema.columns[4].levels == tuple(cells)
    assert data.samples.table[: len(cells), 4].tolist() == list(range(len(cells)))
    assert np.array_equal(
        read_samples(Source("t.csv"), data.schema).samples.table, data.samples.table
    )


@pytest.mark.parametrize("cells", [["1", "2", "NA"], ["NO", "YES", "NA"], ["high", "low", "NA"]])
def test_na_is_missing_among_numbers_and_words(read, cells):
    data = read({"c": cells}, categorical=("c",) * cells[0].isdecimal())
    np.testing.assert_array_equal(data.samples.table[:3, 4], [0, 1, np.nan])


def test_classes_stay_as_written(read):
    assert read({"y": ["1.1", "1.10", "2.1"]}, task="classification").classes == (
        "1.1",
        "1.10",
        "2.1",
    )
    assert read({"y": ["EU", "NA", "AS"]}, categorical=("y",)).classes == ("AS", "EU", "NA")
    assert len(read({"y": ["EU", "NA", "AS"]}, missing=("NA",))) == 40
    assert read({"y": ["1.000000e+00", "-1.000000e+00"]}).classes == ("-1", "1")


def test_measurements_are_not_ids(read):
    counts = np.random.default_rng(0).permutation(300)[:N]
    data = read({"NO": counts, "treatment_id": [1, 2, 3], "case": [0, 1], "IL-1β": counts / 7})
    assert names(data) == ["NO", "treatment_id", "case", "IL-1β"]
    assert data.clusters is None


def test_a_last_level_called_average_is_no_total(read):
    assert len(read({"size": ["low", "high"] * 29 + ["low", "average"]})) == N


def test_two_stray_quotes_lose_no_rows(block):
    notes = ["ok"] * 5 + ['"big'] + ["ok"] * 14 + ['5"'] + ["ok"] * 19
    lines = [f"{i / 7}\t{'ab'[i % 2]}\t{note}\n" for i, note in enumerate(notes)]
    Path("t.tsv").write_text("x\ty\tnote\n" + "".join(lines))
    data = read_dataset(Source("t.tsv", "y"))
    assert data.samples.table[:, 0].tolist() == [i / 7 for i in range(40)]
    assert data.schema.columns[1].levels == ('"big', '5"', "ok")


def test_a_line_break_in_quotes_stays_in_its_cell(read):
    assert read({"c": ["one,\ntwo", "x"]}).schema.columns[4].levels == ("one,\ntwo", "x")


def test_missing_codes_hold_for_new_samples_too(read):
    cells = {"age": ["[Not Available]", "-9", "-9.0", "41", "52", "37"], "c": ["a", "-9", "b"]}
    with pytest.raises(InputError, match=r"'\[Not Available\]' is not a number.*--missing"):
        read(cells)
    data = read(cells, missing=("-9", "[Not Available]"))
    expected = [[np.nan, np.nan, np.nan, 41], [0, np.nan, 1, 0]]
    for samples in data.samples, read_samples(Source("t.csv"), data.schema).samples:
        np.testing.assert_array_equal(samples.table[:4, 4:].T, expected)


def test_a_missing_code_in_the_target_is_a_number_however_it_is_spelt(read):
    data = read({"y": ["1.5", "99.90", "2.5", "0.25"]}, missing=("99.9",))
    assert data.target.tolist() == [1.5, 2.5, 0.25] * 15


def test_rising_numbers_may_be_a_header(block):
    spectra = np.random.default_rng(0).random((20, 10))
    np.savetxt("t.csv", np.vstack([400 + 2 * np.arange(10), spectra]), delimiter=",")
    with pytest.raises(InputError, match="--header 1 or --header none"):
        read_dataset(Source("t.csv", "last"))


def test_rows_with_no_target_are_left_out_and_counted(read, block):
    data = read({"y": ["a", "", "b", "NA"]})
    assert np.array_equal(data.samples.table, block[0].to_numpy()[::2])
    assert data.ids[:3] == ("0", "2", "4")
    assert "left out 30 rows of t.csv with no target" in data.description


def test_copies_of_the_target_with_empty_cells(read, block):
    twice = np.where(np.arange(N) % 9, 2 * block[1], np.nan)
    assert names(read({"twice": twice, "flat": [0.1]})) == ["flat"]
    dead = np.arange(N) % 3 == 0
    days = np.where(dead, np.arange(N) * 17.5, np.nan)
    word = np.where(np.arange(N) < 2, "", np.where(dead, "died", "lives"))
    columns = {"y": dead, "days": days, "word": word, "patchy": [1.5, np.nan, 2.5, 0.1]}
    data = read(columns)
    assert names(data) == ["patchy"]
    assert "'days' (filled for one class only" in data.description
    assert names(read(columns, keep=("days",))) == ["days", "patchy"]


@pytest.mark.parametrize("name", ["id", "patient", "patient_id", "mouseID"])
def test_rows_that_share_an_id_stay_together(read, name):
    subject = np.arange(N) % 20
    data = read({"sample_id": np.arange(N) + 500, name: [f"P{i:02d}" for i in subject]})
    assert names(data) == []
    assert data.clusters.tolist() == subject.tolist()
    assert read({name: subject}, id="none").clusters is None


@pytest.mark.parametrize("rows_each", [1.5, 4])
def test_an_undeclared_subject_stops_the_reading(read, rows_each):
    animal = (np.arange(N) / rows_each).astype(int)
    toss = np.random.default_rng(1).integers(2, size=N)
    columns = {"tag": [f"m{i}" for i in animal], "y": toss[animal]}
    with pytest.raises(InputError, match=r"'tag' looks like a subject.*--split-by 'tag'"):
        read(columns)
    assert len(set(read(columns, split_by="tag").clusters)) == animal.max() + 1
    assert names(read(columns, keep=("tag",))) == ["tag"]
    assert names(read(columns, drop=("tag",))) == []


def test_repeated_ids_and_the_code_na_reach_a_prediction(tmp_path):
    sites, path = ["EU", "Köln", "NA"], tmp_path / "visits.csv"
    lines = [f"{1001 + i // 3},{sites[i % 3]},{i * 0.37 % 1:.2f},{i % 2}" for i in range(30)]
    path.write_text("\n".join(["Patient No.,site,dose,y", *lines]), encoding="utf-8")
    schema = read_dataset(Source(data=str(path), target="y")).schema
    assert schema.columns[0].levels == tuple(sites)
    assert read_samples(Source(data=str(path)), schema).ids[:4] == ("1001",) * 3 + ("1002",)
