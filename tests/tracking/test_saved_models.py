import io
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mklbench import InputError, MKLClassifier, MKLRegressor, Samples, UnseenLevelWarning
from mklbench.tracking.client import mlflow
from mklbench.tracking.saved_model import load_model
from mklbench.tracking.saving import save_model
from mklbench.tracking.serving import predictions

STORED = Path(__file__).parents[1] / "stored"
OTHER_ARRAYS = STORED / "model-1-splines/data/mklbench/arrays.npz"


def frame(n=60):
    rng = np.random.default_rng(0)
    made = pd.DataFrame(
        {"id": [f"s{i:02}" for i in range(n)], "a": rng.normal(size=n), "b": rng.normal(size=n)}
    )
    made["kind"] = rng.choice(["u", "v"], n)
    return made.assign(
        y=np.select([made["a"] > 0.5, made["kind"] == "u"], ["high", "u-ish"], "rest")
    )


def test_a_new_process_predicts_identically_with_columns_in_any_order(cli):
    data = frame()
    data.to_csv("train.csv", index=False)
    data[::-1][["kind", "b", "id", "a"]].to_csv("new.csv", index=False)
    cli("fit --data train.csv --target y --penalty mixed --lam 0.02 --loss logistic --out model")
    assert {path.name for path in Path("model/data/mklbench").iterdir()} == {
        "model.json",
        "arrays.npz",
    }
    cli("predict model --data new.csv --out here.csv")
    words = [sys.executable, "-m", "mklbench", "predict", "model", "--data", "new.csv"]
    assert subprocess.check_output(words, text=True) == Path("here.csv").read_text()

    found, features = pd.read_csv("here.csv"), data[["a", "b", "kind"]]
    wanted = MKLClassifier(lam=0.02, loss="logistic").fit(features, data["y"])
    assert found["id"].tolist() == data["id"][::-1].tolist()
    assert found.filter(like="probability").to_numpy() == pytest.approx(
        wanted.predict_proba(features[::-1]), abs=1e-6
    )
    through_mlflow = mlflow().pyfunc.load_model("model").predict(data[::-1])
    assert through_mlflow["prediction"].tolist() == found["prediction"].tolist()

    assert "model exists" in cli("fit --data train.csv --target y --out model", status=1)
    data.drop(columns="a").to_csv("short.csv", index=False)
    assert "'a'" in cli("predict model --data short.csv", status=1)


def test_gram_models_match_new_rows_by_id(cli):
    data = frame().set_index("id")
    x = data[["a", "b"]].to_numpy()
    gram = pd.DataFrame(np.exp(-((x[:, None] - x) ** 2).sum(axis=2)), data.index, list(data.index))
    data[:40][["a"]].to_csv("y.csv")
    gram.iloc[:40, :40].to_csv("k.csv")
    gram.iloc[40:, 39::-1].to_csv("new.csv")
    cli("fit --data y.csv --target a --gram k=k.csv --penalty l1 --lam 0.05 --out model")
    cli("predict model --gram k=new.csv --out out.csv")
    values = gram.to_numpy()
    wanted = (
        MKLRegressor("l1", lam=0.05, kernels="precomputed")
        .fit(values[:40, :40], x[:40, 0])
        .predict(values[40:, :40])
    )
    assert pd.read_csv("out.csv")["prediction"].to_numpy() == pytest.approx(wanted, abs=1e-6)
    served = mlflow().pyfunc.load_model("model").predict(gram.iloc[40:, ::-1].add_prefix("k: "))
    assert served["prediction"].to_numpy() == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("name", ["model-1", "model-1-splines", "model-2"])
def test_models_saved_in_released_formats_predict_as_they_did(cli, name):
    output = cli("predict", STORED / name, "--data", STORED / "rows.csv").partition("\n")[2]
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(output)), pd.read_csv(STORED / f"{name}.csv")
    )
    rows = pd.read_csv(STORED / "rows.csv", index_col="id")
    pd.testing.assert_frame_equal(
        mlflow().pyfunc.load_model(str(STORED / name)).predict(rows),
        pd.read_csv(STORED / f"{name}.csv", index_col="id"),
    )


def test_every_route_codes_levels_alike_and_reports_new_ones(cli):
    data = frame().assign(kind=["TRUE", "FALSE", "FALSE"] * 20, dose=["01", "02"] * 30)
    data["y"] = 3 * (data["kind"] == "TRUE") + (data["dose"] == "02") + data["b"].round()
    data.astype({"b": int}).to_csv("t.csv", index=False)
    cli("fit --data t.csv --target y --categorical dose --penalty l1 --lam 0.01 --out m")
    cli("predict m --data t.csv --out p.csv")
    served, parsed = mlflow().pyfunc.load_model("m"), pd.read_csv("t.csv", index_col="id")
    assert parsed.dtypes[["b", "kind", "dose"]].tolist() == [int, bool, int]
    wanted = pd.read_csv("p.csv", index_col="id")
    assert wanted["prediction"].corr(parsed["y"]) > 0.95
    pd.testing.assert_frame_equal(served.predict(parsed), wanted)

    new = data[:2].assign(kind=["TRUE", "maybe"])
    new.to_csv("new.csv", index=False)
    assert "'kind' has a new level in 1 row" in cli("predict m --data new.csv")
    with pytest.warns(UnseenLevelWarning, match="'kind' has a new level in 1 row"):
        assert served.predict(new)["note"].tolist() == ["", "new level in 'kind'"]


def test_a_served_model_knows_the_codes_for_a_missing_value(cli):
    data = frame().assign(y=lambda d: d["a"] + d["b"])
    data.loc[:5, "a"], data.loc[3:8, "kind"] = -9, "unknown"
    data.to_csv("t.csv", index=False)
    cli("fit --data t.csv --target y --missing=-9 --missing unknown --penalty lp --lam 0.1 --out m")
    cli("predict m --data t.csv --out p.csv")
    pd.testing.assert_frame_equal(
        mlflow().pyfunc.load_model("m").predict(data.set_index("id")),
        pd.read_csv("p.csv", index_col="id"),
    )


def test_a_served_model_needs_only_the_views_that_it_uses(cli):
    data = frame().set_index("id")
    (data["a"] - data["b"]).rename("y").to_csv("y.csv")
    data[["a", "b"]].to_csv("real.csv")
    data[["kind"]].to_csv("noise.csv")
    views = "--view real=real.csv --view noise=noise.csv"
    cli(f"fit --data y.csv {views} --kernels linear --penalty l1 --lam 0.1 --out m")
    cli(f"predict m {views} --out p.csv")
    served, real = mlflow().pyfunc.load_model("m"), data[["b", "a"]].add_prefix("real: ")
    pd.testing.assert_frame_equal(served.predict(real), pd.read_csv("p.csv", index_col="id"))
    assert served.predict(real[:1].reindex(["s00", "new"]))["note"].tolist() == ["", "lacks 'real'"]
    for short in (real[["real: a"]], data):
        with pytest.raises(InputError, match=r"lacks the columns .*'real: b'"):
            served.predict(short)


def test_a_tuned_model_of_a_wide_sparse_table_opens_as_it_was(tmp_path):
    x = sparse.random_array((45, 12_000), density=0.003, rng=0, format="lil")
    y = np.arange(45) % 3
    x[np.arange(45), y] = 5
    fitted = MKLClassifier("l1", kernels="linear:on=all", n_lams=3).fit(x, y)
    save_model(fitted.model_, tmp_path / "m", {})
    opened = load_model(tmp_path / "m")
    assert opened.schema == fitted.model_.schema
    assert sparse.issparse(opened.components[0].anchors)
    found = predictions(opened, Samples(x.tocsr())).filter(like="probability")
    assert np.array_equal(found, fitted.predict_proba(x))


def test_labels_read_back_as_they_were_given_and_never_run(cli):
    data = frame()
    data["y"] = data["y"].map({"high": "+", "rest": "-", "u-ish": "=1+1"})
    data.to_csv("t.csv", index=False)
    cli("fit --data t.csv --target y --penalty l1 --lam 0.001 --out m")
    assert "apostrophe" in cli("predict m --data t.csv --out p.csv")
    assert "apostrophe" not in cli("predict m --data t.csv --out p.parquet")
    assert pd.read_parquet("p.parquet")["prediction"].tolist() == data["y"].tolist()
    assert pd.read_csv("p.csv")["prediction"].tolist() == list(data["y"].replace("=1+1", "'=1+1"))


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("arrays.npz", lambda old: old[:500], "damaged (arrays.npz"),
        ("arrays.npz", lambda old: b"", "damaged (arrays.npz"),
        ("arrays.npz", lambda old: old[:3000] + bytes(50) + old[3050:], "damaged (arrays.npz"),
        ("arrays.npz", None, "damaged (arrays.npz"),
        ("arrays.npz", lambda _: OTHER_ARRAYS.read_bytes(), "damaged (model.json against"),
        ("model.json", lambda old: old[:100], "damaged (model.json"),
        ("model.json", lambda old: b"[]", "damaged (model.json"),
        ("model.json", lambda old: old.replace(b'"classes"', b'"klasses"'), "damaged (model.json"),
        ("model.json", lambda old: old.replace(b'"format": 1', b'"format": 99'), "newer mklbench"),
    ],
)
def test_a_damaged_model_gets_one_line(cli, name, spoil, message):
    file = Path(shutil.copytree(STORED / "model-1", "m"), "data/mklbench", name)
    file.write_bytes(spoil(file.read_bytes())) if spoil else file.unlink()
    [line] = cli("predict m --data", STORED / "rows.csv", status=1).splitlines()
    assert message in line
