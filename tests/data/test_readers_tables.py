"""One table, as people save it."""

import bz2
import gzip
import lzma
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
from sklearn.utils import Bunch

from mklbench.core.errors import InputError
from mklbench.data.readers import read_dataset
from mklbench.data.readers.formats.delimited import read_delimited
from mklbench.data.readers.layout.tabulate import to_table
from mklbench.data.source import Source

CLEAN = "a,b,y\n1.5,20,yes\n-2.25,10,no\n0.5,40,yes\n4.0,10,no\n"
VALUES = [[1.5, 20], [-2.25, 10], [0.5, 40], [4, 10]]
BODY = CLEAN.partition("\n")[2]
MATRIX_MARKET = "%%MatrixMarket matrix coordinate real general\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", target="last", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dataset(Source(str(tmp_path / name), target, **options))

    return read


def assert_clean(data):
    assert data.samples.table.tolist() == VALUES
    assert data.classes == ("no", "yes")
    assert data.target.tolist() == [1, 0, 1, 0]


SPELLINGS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "comment and spaces": "# made on a wet Monday\n" + CLEAN.replace(",", " "),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "titles": "My study,,\nExported by,Ann,\n\n" + CLEAN,
    "comment": "# made on Monday\n" + CLEAN,
    "wide comments": "#First,Second,Outcome\n#1,1,1\n" + CLEAN,
    "wide comments over a commented header": "# one, two, three, four\n# x,z,w\n# " + CLEAN,
    "many comments": "# a remark\n" * 50 + CLEAN.replace(",", "\t"),
    "unicode minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "mean": CLEAN + "0.9375,20,Average\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "numpy header": "# " + CLEAN.replace(",", " "),
    "blank rows": CLEAN.replace("no\n", "no\n\n,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "stray spaces": CLEAN.replace(",", " , "),
    "no header": BODY,
    "total": CLEAN + "Total,80,\n",
    "write.csv": '"",'
    + "".join(f"{i or ''}{',' * (i > 0)}{r}\n" for i, r in enumerate(CLEAN.split())),
    "write.table": "a b y\n"
    + "".join(f'"r{i}" {r}\n' for i, r in enumerate(BODY.split())).replace(",", " "),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_one_table(read, spelling):
    assert_clean(read(SPELLINGS[spelling]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_accents(read, encoding):
    text = CLEAN.replace("yes", "Soë Lämé-Leçlömâ")
    assert read(text.encode(encoding)).classes == ("no", "Soë Lämé-Leçlömâ")


def test_spellings_of_one_label(read):
    data = read(CLEAN + "7,50,YES\n8,60,no.\n")
    assert data.classes == ("no", "yes")
    assert "'YES', 'no.' in 'y' as other spellings" in data.description


def test_typed_formats(read, tmp_path):
    frame = pd.DataFrame(VALUES, columns=["a", "b"]).assign(y=["yes", "no"] * 2)
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    frame.set_axis(list("pqrs")).to_parquet(tmp_path / "t.parquet")
    for name in ("t.xlsx", "t.parquet"):
        assert_clean(read_dataset(Source(str(tmp_path / name), "y")))
    head = "@relation r\n@attribute a real\n@attribute b real\n@attribute y {yes,no,rare}\n@data\n"
    assert_clean(read(head + BODY, "t.arff"))


def test_libsvm_needs_no_extension_or_target(read):
    data = read("+1 1:0.5 3:2\n-1 2:1\n1.0 1:3 2:4\n", "t", target=None)
    assert data.samples.table.toarray().tolist() == [[0.5, 0, 2], [0, 1, 0], [3, 4, 0]]
    assert data.classes == ("-1", "1")


def test_long_rows_of_numbers_are_not_libsvm(read):
    rows = np.random.default_rng(0).normal(size=(4, 50)).round(8)
    data = read("\n".join("\t".join(map(str, row)) for row in rows), "t.dat")
    np.testing.assert_array_equal(data.samples.table, rows[:, :-1])


def test_openml(monkeypatch):
    frame = pd.DataFrame(VALUES, columns=["a", "b"]).assign(y=pd.Categorical(["yes", "no"] * 2))
    found = Bunch(frame=frame, target_names=["y"])
    monkeypatch.setattr("sklearn.datasets.fetch_openml", lambda **_: found)
    assert_clean(read_dataset(Source("openml:40")))

    def offline(**_):
        raise URLError("no route")

    monkeypatch.setattr("sklearn.datasets.fetch_openml", offline)
    with pytest.raises(InputError, match=r"cannot fetch openml:40.*offline"):
        read_dataset(Source("openml:40"))


def test_categories_and_missing_values(read):
    data = read("a,c,y\n1,red,None\nNA,Blue,x\n?,RED ,None\n4,,x\n5,red,x\n")
    nan = np.nan
    np.testing.assert_array_equal(data.samples.table.T, [[1, nan, nan, 4, 5], [1, 0, 1, nan, 1]])
    assert data.schema.columns[1].levels == ("Blue", "red")
    assert data.classes == ("None", "x")


def test_task_and_classes(read):
    text = "a,y\n0.5,10\n0.7,2\n0.1,1.0\n0.3,1\n0.2,2\n"
    assert read(text).target.tolist() == [10, 2, 1, 1, 2]
    assert "--task classification" in read(text).description
    assert read(text, task="classification").classes == ("1", "2", "10")
    merged = read(text, positive=("1.0", "10"))
    assert merged.classes == ("2", "1/10")
    assert merged.target.tolist() == [1, 0, 1, 1, 0]


def test_what_is_left_out_is_said(read):
    rows = [f"s{i},{i},{i * i},{'xyz'[i % 3]},{i % 3 * 7},7,{i % 3},{i // 2}\n" for i in range(6)]
    text = "id,n,lipid,word,code,flat,y,site\n" + "".join(rows)
    data = read(text, target="y", positive=("0",), split_by="site")
    assert [column.name for column in data.schema.columns] == ["lipid", "flat"]
    assert data.clusters.tolist() == [0, 0, 1, 1, 2, 2]
    for note in ("'id' (id)", "'n' (row numbers", "'word', 'code' (copies the target)", "'site'"):
        assert note in data.description


def test_options_settle_ambiguity(read):
    text = "a;y\n1,234;p\n2,500;q\n"
    assert read(text, decimal=",").samples.table[:, 0].tolist() == [1.234, 2.5]
    assert read(text, decimal=".").samples.table[:, 0].tolist() == [1234, 2500]
    text = "400,402,y\n" + BODY
    assert_clean(read(text, target="3", header="1"))
    data = read(CLEAN.replace("40", "many"), categorical=("b",), covariates=("1",))
    assert data.schema.columns[1].levels == ("10", "20", "many")
    assert data.schema.covariates == (0,)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("40,", '40,"'), {}, "a quote is left open near line 4"),
        ("a,y\n1,p\n2,q\n4,p\n" + "low,q\n" * 5, {}, "'low' is not a number"),
        ("", {}, "t.csv is empty"),
        ("a,b,y\n", {}, "has a header but no rows"),
        (CLEAN.replace("40", "lots"), {}, "line 4, column 'b': 'lots' is not a number.*--categor"),
        (CLEAN.replace("40", "4_0"), {}, "'4_0' is not a number"),
        (CLEAN.replace("40", "inf"), {}, "line 4, column 'b': the value is infinite"),
        (CLEAN.replace("40,", ""), {}, "line 4 has 2 cells where most lines have 3"),
        ("a,y\n1,NA\n2,\n", {"header": "1"}, "every row has no target"),
        ("a,y\n1,EU\n2,AS\n4,NA\n", {}, "line 4.*--categorical y or --missing NA"),
        ('a,y\n1,"p\n2,q\n4,p"\n3,q\n', {}, "lines 2 to 4, which look like rows"),
        (CLEAN.encode("utf-16-le"), {}, "holds NUL bytes"),
        (CLEAN.encode("utf-16") + b"\x00\xd8", {}, "is not a readable text file"),
        (b"\x1f\x8bbroken", {}, "not a readable gzip file"),
        (b"MATLAB 7.3 MAT-file", {}, "is not a readable MATLAB file"),
        ("@relation r\n@attribute y {a,b}\n@data\na\nB\n", {}, "'B' is not a value of y"),
        (CLEAN.replace("no", "yes"), {}, "is 'yes' in every row"),
        ("a,y\n1,5\n2,5.0\n", {}, "is '5' in every row"),
        ("a,y\n1,5\n2,6\n4,7\n3,oops\n", {}, "'oops' is not a number.*--task classification"),
        ("a;y\n1,234;p\n2,500;q\n", {}, "line 2: '1,234'.*--decimal"),
        ("400,402,y\n" + BODY, {}, "line 1 could be a header or data.*--header 1"),
        (CLEAN, {"target": None}, "which column is the target.*--target"),
        (CLEAN, {"target": "z"}, "no column 'z' for --target"),
        (CLEAN, {"drop": ("9",)}, "no column '9' for --drop"),
        (CLEAN, {"drop": ("a", "b")}, "has no features"),
        (CLEAN, {"header": "top"}, "--header takes a line number"),
        (CLEAN, {"positive": ("maybe",)}, "no class 'maybe' for --positive"),
        (CLEAN, {"positive": ("yes", "no")}, "names them all"),
        (CLEAN, {"task": "regression"}, "'yes' is not a number"),
        (CLEAN, {"split_by": "y"}, "both --target and --split-by"),
        (f"{MATRIX_MARKET}2 900000000 1\n1 1 1\n", {}, "past the limit"),
        ("@relation r\n@attribute a real\n@data\n1,2\n", {}, "not a readable ARFF file"),
        (b"PK\x03\x04broken", {}, "not a readable xlsx, npz or zip file"),
        (b"PAR1broken", {}, "not a readable Parquet file"),
    ],
)
def test_faults(read, text, options, message):
    with pytest.raises(InputError, match=message) as fault:
        read(text, **options)
    assert "t.csv" in str(fault.value) and "\n" not in str(fault.value)


def test_absent_file(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*absent\.csv"):
        read_dataset(Source(str(tmp_path / "absent.csv")))


@pytest.mark.parametrize("last_line", ["", "Total,21,42\n", "# checked\n"])
def test_an_empty_first_row_is_kept_whatever_line_is_skipped_below(last_line):
    rows = "".join(f"s{i},{i},{2 * i}\n" for i in range(1, 7))
    grid = read_delimited("id,a,b\n,,\n" + rows + last_line, "t.csv", None)
    table = to_table(grid, "t.csv", header=None, decimal=None)
    assert len(table) == 6
    assert table.empty_lines == (2,)
