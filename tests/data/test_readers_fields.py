"""The files of R, FASTA, GEO and AnnData, and numbers with a unit or a limit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mklbench import Source, make_dataset, read_dataset
from mklbench.core.errors import InputError
from mklbench.data.in_memory import frames
from mklbench.data.readers import read_samples

N = 12
X = np.random.default_rng(0).normal(size=(N, 5)).round(3)
Y = np.random.default_rng(1).normal(size=N).round(3)
IDS = [f"GSM{100 + i}" for i in range(N)]
STATES = ["tumour", "normal"] * (N // 2)


@pytest.fixture(autouse=True)
def labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"sample": IDS, "state": STATES}).to_csv("labels.csv", index=False)


def test_a_data_frame_of_r():
    rdata = pytest.importorskip("rdata")
    counts = pd.array([*range(5, N + 4), None], "Int32")
    frame = pd.DataFrame({"x": X[:, 0], "n": counts, "f": pd.Categorical(STATES), "y": Y})
    rdata.write_rds("t.rds", frame)
    rdata.write_rda("t.RData", {"t": frame})
    for path in ("t.rds", "t.RData", "t.RData:t"):
        data = read_dataset(Source(path, "y"))
        wanted = np.c_[X[:, 0], counts.to_numpy(float, na_value=np.nan), [1, 0] * (N // 2)]
        np.testing.assert_array_equal(data.samples.table, wanted)
        np.testing.assert_array_equal(data.target, Y)


def test_the_objects_of_r_are_views_and_gram_matrices():
    rdata = pytest.importorskip("rdata")
    rdata.write_rda("d.RData", {"omics": {"rna": X}, "K": X @ X.T, "y": Y, "other": X[:3]})
    data = read_dataset(Source("d.RData", "y"))
    assert list(data.schema.views) == ["omics$rna"] and data.schema.grams == ("K",)
    np.testing.assert_array_equal(data.samples.table, X)
    assert "ignored 'other'" in data.description
    picked = read_dataset(Source("d.RData:y", view={"rna": "d.RData:omics$rna"}))
    np.testing.assert_array_equal(picked.samples.table, X)
    with pytest.raises(InputError, match=r"holds 'omics\$rna', 'K', 'y', 'other'; choose one"):
        read_dataset(Source("d.RData"))


def test_the_wheat_trial_runs_as_it_is(real_data):
    rdata = pytest.importorskip("rdata")
    path = str(real_data / "wheat.RData")
    stored = rdata.read_rda(path, default_encoding="ascii")
    by_part = {"view": {"x": f"{path}:wheat.X"}, "gram": {"a": f"{path}:wheat.A"}}
    for source in Source(path, "4"), Source(f"{path}:wheat.Y", "4", **by_part):
        data = read_dataset(source)
        np.testing.assert_array_equal(data.target, stored["wheat.Y"][:, 2])
        np.testing.assert_array_equal(data.samples.table, stored["wheat.X"])
        np.testing.assert_allclose(data.samples.grams[..., 0], stored["wheat.A"])


def strings(samples):
    return [samples.strings.get(key) for key in samples.table[:, 0]]


def test_fasta_as_a_view_is_joined_by_id_and_its_descriptions_are_no_features():
    sequences = ["ACGT" * 3 + "a" * i for i in range(N)]
    records = [
        f">{i} {state}\r\n{s[:7]}\r\n{s[7:]}\r\n" for i, state, s in zip(IDS, STATES, sequences)
    ]
    Path("s.fa").write_text("".join(records[::-1]))
    data = read_dataset(Source("labels.csv", view={"dna": "s.fa"}))
    assert [(c.full_name, c.text) for c in data.schema.columns] == [("dna: sequence", "dna")]
    assert strings(data.samples) == sequences
    assert read_dataset(Source("s.fa", "description")).classes == ("normal", "tumour")
    Path("new.fa").write_text(">new\nTTTT\n")
    new = read_samples(Source(view={"dna": "new.fa"}), data.schema)
    assert (new.ids, strings(new.samples)) == (("new",), ["TTTT"])


def test_fasta_whose_headers_are_the_labels():
    Path("s.fa").write_text("".join(f">{i % 2}\n{'MKV' * (i + 1)}\n" for i in range(N)))
    data = read_dataset(Source("s.fa"))
    assert data.target.tolist() == [0, 1] * (N // 2)
    assert strings(data.samples) == ["MKV" * (i + 1) for i in range(N)]
    Path("s.fa").write_text(">a\nACGT\n>b\nAC,GT\n")
    with pytest.raises(InputError, match="the sequence of 'b' holds ','"):
        read_dataset(Source("s.fa"))


@pytest.mark.parametrize("end", [["!series_matrix_table_end"], []])
@pytest.mark.parametrize("header", [None, "7"])
def test_a_series_matrix(end, header):
    def line(name, cells):
        return "\t".join([name, *(f'"{cell}"' for cell in cells)])

    lines = ['!Series_title\t"A"', '!Series_type\t"B"', "", line("!Sample_geo_accession", IDS)]
    lines += [line("!Sample_characteristics_ch1", [f"state: {state}" for state in STATES])]
    lines += ["!series_matrix_table_begin", line('"ID_REF"', IDS)]
    lines += ["\t".join([f'"{j}_at"', *map(str, values)]) for j, values in enumerate(X.T)]
    Path("gse.txt").write_text("\n".join(lines + end) + "\n")
    for labels in ("labels.csv", "gse.txt:samples"):
        data = read_dataset(Source(labels, view={"rna": "gse.txt"}, header=header))
        np.testing.assert_array_equal(data.samples.table, X)
        assert [data.classes[k] for k in data.target] == STATES


def test_a_layer_or_an_embedding_of_anndata():
    anndata = pytest.importorskip("anndata")
    with pd.option_context("future.infer_string", False):
        obs = pd.DataFrame({"kind": pd.Categorical(STATES)}, IDS)
        cells = anndata.AnnData(X, obs=obs, layers={"log": X + 1}, obsm={"X_pca": X[:, :2]})
        cells.write_h5ad("c.h5ad")
        cells.X = None
        cells.write_h5ad("no_x.h5ad")
    for part, wanted in (("", X), (":log", X + 1), (":X_pca", X[:, :2])):
        data = read_dataset(Source(f"c.h5ad{part}", "kind"))
        np.testing.assert_array_equal(data.samples.table, wanted)
    both = read_dataset(Source("c.h5ad", "kind", view={"a": "c.h5ad:log", "b": "c.h5ad:X_pca"}))
    np.testing.assert_array_equal(both.samples.table, np.c_[X + 1, X[:, :2]])
    with pytest.raises(InputError, match=r"holds 'log', 'X_pca'; choose one as in no_x\.h5ad:log"):
        read_dataset(Source("no_x.h5ad", "kind"))


def with_column(cells, separator=",", **options):
    y = np.arange(len(cells)) ** 2
    pd.DataFrame({"v": cells, "y": y}).to_csv("t.csv", index=False, sep=separator)
    return read_dataset(Source("t.csv", "y", **options))


AMOUNTS = np.array([1234.5, -20.25, 3, 40.5, 5000, 61, 7.75, 812, 9, 10.5, 1100, 12])


@pytest.mark.parametrize(
    ("write", "separator"),
    [
        ("{:.2f}%".format, ","),
        ("${:,.2f}".format, ","),
        ("USD {:,.2f}".format, ","),
        (lambda v: f"(£{-v:,.2f})" if v < 0 else f"£{v:,.2f}", ","),
        (lambda v: f"{v:_.2f} €".replace(".", ",").replace("_", "."), ";"),
        (lambda v: f"{v:.2f}\N{NO-BREAK SPACE}%".replace(".", ","), ";"),
    ],
)
def test_percentages_and_money(write, separator):
    data = with_column([*map(write, AMOUNTS), "NA"], separator)
    np.testing.assert_array_equal(data.samples.table[:, 0], [*AMOUNTS, np.nan])
    assert "read 'v' as numbers, in" in data.description


def test_a_mark_between_thousands_is_not_taken_for_a_decimal_mark():
    amounts = 1000 + 7 * np.arange(N) ** 3
    data = with_column([f"${v:,}" for v in amounts])
    np.testing.assert_array_equal(data.samples.table[:, 0], amounts)
    with pytest.raises(InputError, match="--decimal"):
        with_column([f"{v:,} €".replace(",", ".") for v in amounts], ";")


def test_units_are_never_mixed():
    cells = [f"{v}%" for v in AMOUNTS]
    with pytest.raises(InputError, match="in the same unit"):
        with_column([*cells, "$5"])
    schema = with_column(cells).schema
    Path("new.csv").write_text("v,w\n0.12,1\n0.5,2\n")
    with pytest.raises(InputError, match="not in '%'"):
        read_samples(Source("new.csv"), schema)
    with pytest.raises(InputError, match="takes numbers with '%'"):
        frames.new_samples({"": pd.DataFrame({"v": [0.12]})}, schema)
    in_memory = make_dataset(pd.DataFrame({"v": cells}), Y)
    np.testing.assert_array_equal(in_memory.samples.table[:, 0], AMOUNTS)


@pytest.mark.parametrize(("limits", "low"), [("half", 0.25), ("limit", 0.5)])
def test_values_below_a_limit_stay_low(limits, low):
    cells = ["<0.5", *np.abs(AMOUNTS), "< 0.5", ">9000"]
    with pytest.raises(InputError, match=r"'<0\.5' is not a number; --limits half") as refusal:
        with_column(cells)
    assert "--missing" not in str(refusal.value)
    data = with_column(cells, limits=limits)
    np.testing.assert_array_equal(data.samples.table[:, 0], [low, *np.abs(AMOUNTS), low, 9000])
    assert read_samples(Source("t.csv"), data.schema).samples.table[0, 0] == low
    assert frames.new_samples({"": pd.DataFrame({"v": ["<0.5"]})}, data.schema).table[0, 0] == low
