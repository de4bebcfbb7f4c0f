import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mklbench import MKLClassifier, MKLRegressor
from mklbench.tracking.client import mlflow

STORED = Path(__file__).parents[1] / "stored"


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
    assert {path.suffix for path in Path("model").rglob("*")} <= {
        "",
        ".json",
        ".npz",
        ".yaml",
        ".txt",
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


@pytest.mark.parametrize("name", ["model-1", "model-1-splines"])
def test_models_saved_in_format_1_predict_as_they_did(cli, name):
    output = cli("predict", STORED / name, "--data", STORED / "rows.csv").partition("\n")[2]
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(output)), pd.read_csv(STORED / f"{name}.csv")
    )
    assert len(mlflow().pyfunc.load_model(str(STORED / name)).predict(frame())) == 60
