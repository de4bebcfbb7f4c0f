"""Prose, fingerprints, matrices and R's classes, in the forms that their own tools write."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from mklbench import Source, read_dataset
from mklbench.core.errors import InputError
from mklbench.data.readers import read_samples

N = 12
IDS = [f"s{i + 1:02}" for i in range(N)]
X = np.arange(1, N + 1) ** 2 / 4  # as in r/make.R
Y = np.sin(np.arange(1, N + 1))
DISTANCES = squareform(pdist(X[:, None]))
R = Path(__file__).parent / "r"


@pytest.fixture(autouse=True)
def labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"id": IDS, "y": Y}).to_csv("y.csv", index=False)


def strings(samples):
    return [samples.strings.get(key, "") for key in samples.table[:, 0]]


@pytest.mark.parametrize(
    "odd",
    [
        "Dear Ann, Bob, and Cy\nthanks",
        'one, "two", three\nfour, five, six\nseven',
        "long " * 40_000,
    ],
    ids=["letter", "list", "book"],
)
def test_prose_is_read_as_it_was_written(odd):
    texts = [f"a café, number {i}" for i in range(N)]
    texts[5] = odd.strip()
    pd.DataFrame({"note": texts, "x": X, "y": Y}).to_csv("t.csv", index=False)
    data = read_dataset(Source("t.csv", "y", text=("note",)))
    assert strings(data.samples) == texts
    np.testing.assert_allclose(data.target, Y)


@pytest.mark.parametrize("y", [["", *Y[1:]], ["", "yes", "no"] * (N // 3)])
def test_lines_of_prose_with_as_many_commas_as_a_row_stay_one_cell(y):
    texts = [f"so, number {i}" for i in range(N)]
    texts[5] = "Dear Ann, hello\nthanks, Bob"
    pd.DataFrame({"id": IDS, "note": texts, "y": y}).to_csv("t.csv", index=False)
    data = read_dataset(Source("t.csv", "y", text=("note",)))
    assert strings(data.samples) == [text for text, value in zip(texts, y) if value != ""]


def test_quotes_that_nothing_escaped_join_no_messages():
    texts = [f"message {i}" for i in range(N)]
    texts[3], texts[6] = '"so it begins', 'and "ends'
    lines = [f"{'ham' if i % 2 else 'spam'}\t{text}\n" for i, text in enumerate(texts)]
    Path("t.tsv").write_text("label\tsms\n" + "".join(lines))
    assert strings(read_dataset(Source("t.tsv", "label", text=("sms",))).samples) == texts


def test_a_string_of_bits_is_a_feature_for_each_bit():
    bits = np.random.default_rng(0).integers(2, size=(N, 400))
    written = ["".join(map(str, row)) for row in bits]
    pd.DataFrame({"fp": written, "y": Y}).to_csv("t.csv", index=False)
    for target in ("y", "2", "last"):
        data = read_dataset(Source("t.csv", target))
        np.testing.assert_array_equal(data.samples.table, bits)
        np.testing.assert_allclose(data.target, Y)
    Path("new.csv").write_text(f"id,fp\nnew,{written[3]}\n")
    np.testing.assert_array_equal(
        read_samples(Source("new.csv"), data.schema).samples.table, bits[[3]]
    )
    pd.DataFrame({"fp": [s.lstrip("0") for s in written], "y": Y}).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="leading zeros"):
        read_dataset(Source("t.csv", "y"))


@pytest.mark.parametrize("top", ["", "##Matrix_Type=Distance\n"])
@pytest.mark.parametrize("is_triangle", [False, True])
def test_distances_below_their_count(top, is_triangle):
    rows = [row[:i] if is_triangle else row for i, row in enumerate(DISTANCES)]
    lines = [f"{name:10}{' '.join(map(str, row))}\n" for name, row in zip(IDS, rows)]
    Path("d.phy").write_text(f"{top}   {N}\n" + "".join(lines))
    data = read_dataset(Source("y.csv", distance={"d": "d.phy"}))
    np.testing.assert_array_equal(data.samples.grams[..., 0], DISTANCES)


def test_condensed_distances():
    np.save("d.npy", squareform(DISTANCES))
    data = read_dataset(Source("y.csv", distance={"d": "d.npy"}))
    np.testing.assert_array_equal(data.samples.grams[..., 0], DISTANCES)


@pytest.mark.parametrize("n_new", [1, 2, 3, N + 1])
def test_a_stack_for_new_samples_may_lie_either_way(n_new):
    np.save("k.npy", [np.outer(X, X), np.eye(N)])
    schema = read_dataset(Source("y.csv", gram={"k": "k.npy"})).schema
    new = np.random.default_rng(0).random((n_new, N, 2))
    for stored in (new, np.moveaxis(new, 2, 0)):
        np.save("new.npy", stored)
        samples = read_samples(Source(gram={"k": "new.npy"}), schema).samples
        np.testing.assert_array_equal(samples.grams, new)


def test_the_classes_of_r():
    pytest.importorskip("rdata")
    workspace = R / "workspace.RData"
    data = read_dataset(Source(f"{workspace}:frame", "y"))
    k = np.arange(1, N + 1)
    days = np.r_[np.nan, 10 * k[1:]]
    np.testing.assert_allclose(data.samples.table, np.c_[days, k / 2, k / 4, (X - 1) / 2, X, -X])
    assert [column.time for column in data.schema.columns[:3]] == ["date", "date", "duration"]

    # All of these were stored in reverse, so only their labels can put them right.
    for stack in (f"{workspace}:stack", str(R / "kernels.rds")):
        source = Source(
            f"{workspace}:state", gram={"k": stack}, distance={"d": f"{workspace}:distances"}
        )
        data = read_dataset(source)
        assert [data.classes[c] for c in data.target] == ["high" if x > 9 else "low" for x in X]
        wanted = {"k1": np.outer(X, X), "k2": np.outer(X, X) + 1, "d": DISTANCES}
        for m, name in enumerate(data.schema.grams):
            np.testing.assert_allclose(data.samples.grams[..., m], wanted[name])


@pytest.mark.parametrize(
    ("header", "target"),
    [
        ("s{i:02}|{label}|training", "field2"),
        ("s{i:02} len=9 label={label}", "label"),
        ("{label} {i}", None),
    ],
)
def test_labels_in_the_headers_of_fasta(header, target):
    labels = ["neg", "pos"] * (N // 2)
    records = [f">{header.format(i=i, label=c)}\n{'ACG' * (i + 1)}\n" for i, c in enumerate(labels)]
    Path("s.fa").write_text("".join(records))
    data = read_dataset(Source("s.fa", target))
    assert [data.classes[c] for c in data.target] == labels
    assert [column.name for column in data.schema.columns] == ["sequence"]


def test_uniprot_is_joined_on_its_accessions():
    sequences = ["MKV" * (i + 1) for i in range(N)]
    records = [f">sp|{name}|P_HUMAN A protein\n{s}\n" for name, s in zip(IDS, sequences)]
    Path("p.fa").write_text("".join(records[::-1]))
    data = read_dataset(Source("y.csv", view={"p": "p.fa"}, id="field2"))
    assert strings(data.samples) == sequences


def test_a_second_channel_does_not_replace_the_first():
    states = ["normal", "tumour"] * (N // 2)
    rows = [
        ["!Sample_geo_accession", *IDS],
        ["!Sample_source_name_ch1", *states[::-1]],
        ["!Sample_characteristics_ch1", *(f"tissue: {state}" for state in states)],
        ["!Sample_characteristics_ch2", *(f"tissue: {state}" for state in states[::-1])],
        ["!series_matrix_table_begin"],
        ["ID_REF", *IDS],
        ["!series_matrix_table_end"],
    ]
    Path("gse.txt").write_text("".join("\t".join(row) + "\n" for row in rows))
    np.save("x.npy", X)
    for target, wanted in (("tissue", states), ("source_name_ch1", states[::-1])):
        data = read_dataset(Source("gse.txt:samples", target, view={"x": "x.npy"}))
        assert [data.classes[c] for c in data.target] == wanted
    with pytest.raises(InputError, match="supplementary file"):
        read_dataset(Source("y.csv", view={"rna": "gse.txt"}))


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("CHF 1\u2019234.5{}", 1234.5),
        ("-R$ 1.234,5{}", -1234.5),
        ("US$1,234.5{}", 1234.5),
        ("₹1,23,456.5{}", 123456.5),
        ("1 234,5{} kr", 1234.5),
    ],
)
def test_money_of_other_countries(cell, value):
    pd.DataFrame({"v": map(cell.format, range(10)), "y": [0, 1] * 5}).to_csv("t.csv", index=False)
    values = read_dataset(Source("t.csv", "y")).samples.table[:, 0]
    np.testing.assert_allclose(values, value + np.sign(value) * np.arange(10) / 100)


@pytest.mark.parametrize(
    ("cells", "remedy"),
    [([f"${k}.500" for k in range(1, N + 1)], "--decimal"), (["<LOD", *X[1:]], "write the limit")],
)
def test_doubtful_amounts_get_a_remedy_that_keeps_their_size(cells, remedy):
    pd.DataFrame({"v": cells, "y": [0, 1] * (N // 2)}).to_csv("t.csv", index=False, sep=";")
    with pytest.raises(InputError, match=remedy):
        read_dataset(Source("t.csv", "y"))
