"""What `mklbench fit` says of its model."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

import mklbench as mb

N = 120
FIT = "fit --target y --penalty l1 --out m --data t.csv"


def numbers(output, label):
    (line,) = re.findall(rf"^  {label}  .*", output, re.M)
    return [float(word) for word in line.removeprefix(f"  {label}").split()]


def write(table, **views):
    ids = pd.Index([f"p{i:03}" for i in range(len(table))], name="id")
    for name, values in {"t": table, **views}.items():
        values.set_axis(ids).to_csv(f"{name}.csv")


def view(rng, prefix):
    return pd.DataFrame(rng.normal(size=(N, 8))).add_prefix(prefix)


def test_a_view_of_noise_is_no_finding(cli):
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, N)
    y = np.where(age / 10 + rng.logistic(size=N) > 5, "ill", "fit")
    write(pd.DataFrame({"age": age, "y": y}), genes=view(rng, "g"))
    output = cli(f"{FIT} --covariates age --view genes=genes.csv --lam 0.02").partition("l1 at")[2]
    assert "The kernels add nothing that can be shown to the covariates alone" in output
    assert "That some were kept is no finding" in output
    assert "genes" not in output
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    plain = LogisticRegression(C=1e12, tol=1e-10)
    wanted = [
        abs(cross_val_score(plain, age[:, None], y, cv=folds, scoring=scoring).mean())
        for scoring in ("accuracy", "roc_auc", "neg_log_loss")
    ]
    assert numbers(output, "the covariates alone") == pytest.approx(wanted, abs=1e-3)
    assert "log-odds of ill" in output


def test_the_score_is_that_of_nested_cross_validation(cli):
    rng = np.random.default_rng(0)
    x = view(rng, "x")
    y = x["x0"] + rng.normal(size=N)
    x.assign(y=y).to_csv("t.csv", index=False)
    output = cli(f"{FIT} --kernels linear")
    scores = []
    for train, test in KFold(3, shuffle=True, random_state=0).split(x):
        inner = KFold(3, shuffle=True, random_state=0)
        model = mb.MKLRegressor("l1", kernels="linear", folds=inner)
        scores.append(model.fit(x.iloc[train], y[train]).score(x.iloc[test], y[test]))
    assert numbers(output, "l1")[0] == pytest.approx(np.mean(scores), abs=1e-3)
    assert "The kernels improve on a constant" in output


def test_only_the_view_that_predicts_is_named(cli):
    rng = np.random.default_rng(0)
    real, noise = view(rng, "r"), view(rng, "n")
    write(pd.DataFrame({"y": real["r0"] + 0.5 * rng.normal(size=N)}), real=real, noise=noise)
    output = cli(f"{FIT} --view real=real.csv --view noise=noise.csv --kernels linear --lam 0.01")
    assert re.findall(r"^  (real|noise) ", output, re.M) == ["real"]
    assert "No use can be shown for 1 of the 2 that were kept" in output


def test_noise_is_not_named_because_its_part_cancels_a_joint_kernels(cli):
    x, y = make_friedman1(900, 8, noise=0.3, random_state=0)
    pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv("t.csv", index=False)
    output = cli(f"{FIT} --lam 1e-6 --max-rank 60")
    assert "The kernels improve on a constant" in output
    assert "Their parts largely cancel one another" in output
    assert not re.findall(r"^  x[5-7] ", output, re.M)


def test_the_features_that_separate_classes_are_named(cli):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 4))).add_prefix("x")
    x.assign(y=np.where(x["x0"] + x["x1"] > 0, "p", "n")).to_csv("t.csv", index=False)
    output = cli(f"{FIT} --kernels additive")
    assert sorted(re.findall(r"^  (x\d) ", output, re.M)) == ["x0", "x1"]


def test_coefficients_are_in_the_covariates_own_units(cli):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.normal(900, 200, N), "site": rng.choice(list("abc"), N)})
    table = table.assign(flag=(np.arange(N) < 12).astype(int), x=rng.normal(size=N))
    design = pd.get_dummies(table, drop_first=True, dtype=float)
    y = design @ [0.01, 2, 1, -1, 3] + rng.normal(size=N)
    table.assign(y=y).to_csv("t.csv", index=False)
    output = cli(f"{FIT} --covariates dose,site,flag --kernels linear --lam 1e-6")
    wanted = dict(zip(design, LinearRegression().fit(design, y).coef_))
    labels = {
        "dose": "dose, per unit",
        "flag": "flag, per unit",
        "site_b": "site, b against a",
        "site_c": "site, c against a",
    }
    for column, label in labels.items():
        assert numbers(output, label) == pytest.approx([wanted[column]], rel=1e-3)


def test_rows_too_few_to_score_still_give_a_model(cli, folder):
    pd.DataFrame({"x": [0.1, 0.2, 0.4, 3.0], "y": list("aaab")}).to_csv("t.csv", index=False)
    assert "There is no held-out score" in cli(f"{FIT} --lam 0.01")
    assert mb.load_model(folder / "m").classes == ("a", "b")
