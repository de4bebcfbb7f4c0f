"""Several files of the same samples: views, groups, test sets, Gram matrices and new samples."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mklbench.core.errors import InputError
from mklbench.data.readers import read_dataset, read_samples
from mklbench.data.source import Source

IDS = list("abcd")
POINTS = np.random.default_rng(0).normal(size=(4, 2))
GRAM = POINTS @ POINTS.T
FILES = {
    "y.csv": "id,y\nc,p\na,p\nd,q\nb,q\n",
    "u.csv": "id,g1,g2\nb,2,20\na,1,10\nd,4,40\nc,3,30\n",
    "v.csv": "g3,sample_id\nred,d\nred,c\nblue,b\nblue,a\n",
}
VIEWS = {"u": "u.csv", "v": "v.csv"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        write(name, text)


def write(name, text):
    Path(name).write_text(text)
    return name


def labelled(values, rows=IDS, columns=IDS, name="k.csv"):
    pd.DataFrame(values, list(rows), list(columns)).to_csv(name, float_format="%.6f")
    return {"k": name}


def unlabelled(values):
    np.save("k.npy", values)
    return {"k": "k.npy"}


@pytest.mark.parametrize("reverse", FILES)
def test_views_join_on_ids_in_any_order(reverse):
    header, *rows = FILES[reverse].splitlines()
    write(reverse, "\n".join([header, *rows[::-1]]))
    data = read_dataset(Source("y.csv", view=VIEWS))
    assert data.samples.table.tolist() == [[1, 10, 0], [2, 20, 0], [3, 30, 1], [4, 40, 1]]
    assert data.target.tolist() == [0, 1, 0, 1]
    assert data.schema.views == {"u": (0, 1), "v": (2,)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,g\nw,1\nx,2\nz,3\n", "u.csv has none of the ids 'c', 'a'.*--id"),
        ("id,g\na,1\nb,2\nc,3\nd,4\nb,5\n", "has the ids 'b' more than once"),
        ("id,g\na,1\n,2\nc,3\nd,4\n", "line 3, column 'id': the id is missing"),
        ("g,h\n1,5\n2,6\n3,7\n4,9\n", "y.csv has sample ids.*u.csv has none.*--id"),
        ("id,y\na,p\nb,q\nc,p\nd,q\n", "leaves view 'u' empty"),
    ],
)
def test_join_faults(text, message):
    with pytest.raises(InputError, match=message):
        read_dataset(Source("y.csv", view={"u": write("u.csv", text)}))


def test_views_without_ids():
    write("u.csv", "0,1,0\n.5,7,3\n.1,6,4\n.2,9,3\n.8,8,4\n")
    write("v.csv", "0,1,0\n.4,1,3\n.3,5,4\n.6,2,3\n.7,2,4\n")
    for drop in (), ("last",), ("v:3",):
        data = read_dataset(Source("u.csv", "last", VIEWS, drop=drop))
        assert data.samples.table[0].tolist() == [0.5, 7, 0.4, 1]
        assert data.schema.views == {"u": (0, 1), "v": (2, 3)}
    write("v.csv", "g,h\n1,5\n2,7\n")
    with pytest.raises(InputError, match=r"has 2 rows and u\.csv has 4"):
        read_dataset(Source("u.csv", "last", VIEWS))


def test_groups():
    write("g.csv", "column,group\ng1,one\ng2,one\nu:g2,two\ng3,two\ng9,two\n")
    write("g.gmt", "one\t\tg1\tg2\ntwo\tabout\tg2\tg3\tg9\n")
    write("g.tsv", "one\tg1\none\tg2\ntwo\tg2\ntwo\tg3\ntwo\tg9\n")
    for name in ("g.csv", "g.gmt", "g.tsv"):
        data = read_dataset(Source("y.csv", view=VIEWS, groups=name))
        assert data.schema.groups == {"one": (0, 1), "two": (1, 2)}
        assert "ignored 'g9'" in data.description
    with pytest.raises(InputError, match="names no feature"):
        read_dataset(Source("y.csv", view=VIEWS, groups=write("g.csv", "h1,one\nh2,two\n")))


def test_test_rows_are_appended():
    write("ty.csv", "id,y\nf,q\ne,p\n")
    write("tu.csv", "id,g2,g1\ne,50,5\nf,60,6\n")
    gram = labelled(np.diag([6.0, 5, 4, 3, 2, 1]), "fedcba", "fedcba")
    options = {"test": "ty.csv", "test_view": {"u": "tu.csv"}}
    data = read_dataset(Source("y.csv", view={"u": "u.csv"}, gram=gram, **options))
    assert data.samples.table[4:].tolist() == [[5, 50], [6, 60]]
    assert data.is_test.tolist() == [False] * 4 + [True] * 2
    assert data.target.tolist() == [0, 1] * 3
    assert np.diag(data.samples.grams[..., 0]).tolist() == [1, 2, 3, 4, 5, 6]
    data = read_dataset(Source("y.csv", view=VIEWS, **options))
    assert {view: rows.tolist() for view, rows in data.samples.absent.items()} == {
        "v": data.is_test.tolist()
    }
    with pytest.raises(InputError, match="give --test-view u=FILE"):
        read_dataset(Source("y.csv", view=VIEWS, test="ty.csv"))
    write("ty.csv", "id,y\nf,r\ne,p\n")
    with pytest.raises(InputError, match=r"ty\.csv has the classes 'r'"):
        read_dataset(Source("y.csv", view={"u": "u.csv"}, **options))


def test_labelled_gram_is_matched_by_id():
    gram = labelled(GRAM[::-1], IDS[::-1]) | {"twice": labelled(2 * GRAM, name="2.csv")["k"]}
    data = read_dataset(Source("y.csv", gram=gram))
    np.testing.assert_allclose(data.samples.grams[..., 0], GRAM, atol=1e-6)
    assert data.schema.gram_ids == tuple(IDS)
    assert "'k' and 'twice' are duplicates" in data.description


def test_unlabelled_gram_follows_the_data():
    np.savetxt("k.txt", GRAM)
    pd.DataFrame(GRAM).to_csv("k.csv")
    for gram in unlabelled(GRAM), {"k": "k.txt"}, {"k": "k.csv"}:
        data = read_dataset(Source("y.csv", gram=gram))
        np.testing.assert_allclose(data.samples.grams[..., 0], GRAM)
        assert data.schema.gram_ids == tuple("cadb")
        assert data.target.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (GRAM[:3], "is not square: it is 3 x 4.*--view"),
        (GRAM * [1, np.nan, 1, 1], "holds NaN or infinity at row 1, column 2"),
        (GRAM + np.eye(4, k=1), "is not symmetric.*--repair clip"),
        (GRAM - np.eye(4) / 10, "is indefinite.*--repair clip"),
        (np.eye(3), "has 3 rows for 4 samples"),
        (np.zeros((4, 4)), "is zero"),
    ],
)
def test_gram_faults(values, message):
    with pytest.raises(InputError, match=rf"Gram matrix 'k' \(k.npy\) {message}"):
        read_dataset(Source("y.csv", gram=unlabelled(values)))


def test_pickles_are_refused():
    with pytest.raises(InputError, match=r"not a readable \.npy file"):
        read_dataset(Source("y.csv", gram=unlabelled(GRAM.astype(object))))


def test_new_samples_match_by_name():
    schema = read_dataset(Source("y.csv", view=VIEWS)).schema
    write("u.csv", "id,g2,more,g1\nz,7,0,8\nx,NA,0,9\nw,1,0,2\n")
    write("v.csv", "id,g3\nw,\nx,RED\nz,green\n")
    new = read_samples(Source(view=VIEWS), schema)
    assert new.ids == ("z", "x", "w")
    np.testing.assert_array_equal(new.samples.table, [[8, 7, -1], [9, np.nan, 1], [2, 1, np.nan]])
    assert read_samples(Source(view={"u": "u.csv"}), schema).samples.absent["v"].all()
    with pytest.raises(InputError, match=r"no view 'w'.*give --view v=FILE"):
        read_samples(Source(view={"u": "u.csv", "w": "v.csv"}), schema)
    write("u.csv", "id,g2\nz,7\nx,1\nw,1\n")
    with pytest.raises(InputError, match=r"lacks the columns 'g1'.*--impute"):
        read_samples(Source(view=VIEWS), schema)
    imputed = read_samples(Source(view=VIEWS, impute=("g1",)), schema)
    for new in imputed, read_samples(Source(view=VIEWS), schema, columns=[1, 2]):
        np.testing.assert_array_equal(new.samples.table[0], [np.nan, 7, -1])


def test_new_samples_without_a_header():
    schema = read_dataset(Source(write("t.csv", "p,1.5,7\nq,2.5,9\np,4,8\nq,3,6\n"), "1")).schema
    for text in "p,5,6.5\n", "5,6.5\n":
        new = read_samples(Source(write("new.csv", text), header="none"), schema)
        assert (new.samples.table.tolist(), new.ids) == ([[5, 6.5]], ("1",))
    with pytest.raises(InputError, match=r"all 3 columns.*only the 2 features"):
        read_samples(Source(write("new.csv", "5,6,7,9\n")), schema)


def test_new_gram_rows():
    schema = read_dataset(Source("y.csv", gram=labelled(GRAM))).schema
    new = read_samples(Source(gram=labelled([[4, 9, 3, 2, 1]] * 2, "zx", "dqcba")), schema)
    assert new.ids == ("z", "x")
    assert new.samples.grams[..., 0].tolist() == [[1, 2, 3, 4]] * 2
    with pytest.raises(InputError, match="no column for the ids 'd'"):
        read_samples(Source(gram=labelled(np.ones((2, 3)), "zx", "abc")), schema)
    with pytest.raises(InputError, match="give --gram k=FILE"):
        read_samples(Source(), schema)
