"""Headers on two rows, --header among several files, and PLINK's first columns."""

from pathlib import Path

import numpy as np
import pytest

from mklbench import InputError, Source, read_dataset

VALUES = np.random.default_rng(0).normal(size=(12, 4)).round(2)
CLASSES = ["case", "control"] * 6
LABELS = [f"s{i},{label}" for i, label in enumerate(CLASSES)]
VIEW = [f"s{i}," + ",".join(map(str, row)) for i, row in enumerate(VALUES)]
BOTH = [f"{left},{right.partition(',')[2]}" for left, right in zip(LABELS, VIEW)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, *lines):
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def names(data):
    return [column.name for column in data.schema.columns]


@pytest.mark.parametrize(
    ("upper", "lower", "wanted"),
    [
        ("Sample,Group,Age,Serum,,", ",,,CRP,IL6,TNF", "Age|CRP|IL6|TNF"),
        ("Sample,Group,Serum,,,", ",,Na,CRP,IL6,TNF", "Na|CRP|IL6|TNF"),
        ("Sample,Group,A,,B,", ",,CRP,IL6,CRP,TNF", "A CRP|IL6|B CRP|TNF"),
        (",,A,,B,", "Sample,Group,K,Cl,K,Cl", "A K|A Cl|B K|B Cl"),
        ("Sample,Group,A,A,B,B", ",,p,q,r,s", "p|q|r|s"),
        ("Sample,Group,Age,Hour,,", ",,,0,6,24", "Age|Hour 0|Hour 6|Hour 24"),
        ("Sample,Group,Age,CRP,IL6,TNF", ",,years,mg/l,pg/ml,pg/ml", "Age|CRP|IL6|TNF"),
        ("Exported by,Ann,,,,", "Sample,Group,p,q,r,s", "p|q|r|s"),
    ],
)
def test_a_header_on_two_rows(upper, lower, wanted):
    data = read_dataset(Source(write("t.csv", "Table S1,,,,,", upper, lower, *BOTH), "Group"))
    assert names(data) == wanted.split("|")
    assert sorted(data.samples.table.tolist()) == sorted(VALUES.tolist())


def test_merged_cells_of_a_workbook():
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["Group", "Age", "Serum"])
    book.active.append([None, None, "CRP", "IL6", "TNF"])
    for label, row in zip(CLASSES, VALUES):
        book.active.append([label, *row])
    for cells in ("A1:A2", "B1:B2", "C1:E1"):
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    assert names(read_dataset(Source("t.xlsx", "Group"))) == ["Age", "CRP", "IL6", "TNF"]


@pytest.mark.parametrize("header", ["3", "v=3", "data=1,3"])
def test_a_views_header_does_not_cut_the_labels(header):
    view = write("v.csv", "run,7,of,the,assay", "made,on,a,wet,Monday", "id,p,q,r,s", *VIEW)
    data = read_dataset(Source(write("y.csv", "id,y", *LABELS), view={"v": view}, header=header))
    assert (len(data), names(data)) == (12, ["p", "q", "r", "s"])


def test_a_header_is_for_the_file_in_doubt_or_for_all_that_have_it_there():
    view = write("v.csv", "tag,400,410,420,y2", *VIEW)
    source = Source(write("y.csv", *LABELS), "2", view={"v": view}, header="1")
    assert len(read_dataset(source)) == 12
    labels, view = write("y.csv", "a,b", "id,y", *LABELS), write("v.csv", "x", "id,p,q,r,s", *VIEW)
    assert len(read_dataset(Source(labels, view={"v": view}, header="2"))) == 12
    with pytest.raises(InputError, match="--header v=5 or --header data=5"):
        read_dataset(Source(labels, view={"v": view}, header="5"))
    with pytest.raises(InputError, match="NAME among 'data', 'v'"):
        read_dataset(Source(labels, view={"v": view}, header="w=2"))


def test_plinks_first_columns_are_no_markers():
    status = [-9, 0, 1, 2, 2, 1, 1, 2, 1, 1, 2, 2]
    people = [f"f{i % 2} s{i} 0 0 {1 + i // 6} {s} {i % 3} {i // 4}" for i, s in enumerate(status)]
    raw = write("g.raw", "FID IID PAT MAT SEX PHENOTYPE rs1_A rs2_T", *people)
    data = read_dataset(Source(raw, "PHENOTYPE"))
    assert (len(data), data.classes, names(data)) == (10, ("1", "2"), ["rs1_A", "rs2_T"])

    heights = [f"f{i % 2} s{i} {160.5 + i if i else -9}" for i in range(12)]
    traits = write("t.txt", "FID IID height", *heights)
    data = read_dataset(Source(traits, "height", view={"g": raw}, covariates=("SEX",)))
    assert (data.target.min(), names(data)) == (161.5, ["SEX", "rs1_A", "rs2_T"])
