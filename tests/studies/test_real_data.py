"""Public data, as a user would run it."""

import numpy as np
import pandas as pd
from support import numbers, rows


def test_views_of_breast_tcga(cli, here, unlogged, real_data, request):
    files = real_data / "breast_tcga"

    def views(part, *names):
        return [
            word for name in names for word in ("--view", f"{name}={files / f'{part}_{name}.csv'}")
        ]

    target = ["--data", files / "train_subtype.csv", "--target", "subtype"]
    words, two = (
        "compare --penalties l1 --baselines none --repeats 2 --out",
        views("train", "mrna", "mirna"),
    )
    assert "AUC lost" in cli(words, "plain", *target, *two, *views("train", "protein"))
    header, *lines = (files / "train_protein.csv").read_text().splitlines()
    with open("shuffled.csv", "w") as file:
        file.write("\n".join([header, *np.random.default_rng(0).permutation(lines)]))
    request.getfixturevalue("undrawn")
    cli(words, "shuffled", *target, *two, "--view", "protein=shuffled.csv")
    assert numbers("plain/results.csv").equals(numbers("shuffled/results.csv"))
    plain, shuffled = (
        pd.read_csv(f"{out}/tables/1-train_subtype-views.csv") for out in ("plain", "shuffled")
    )
    assert plain.equals(shuffled)
    assert set(plain["view"]) == {"mrna", "mirna", "protein"}

    cli("fit --out model", *target, *two, *views("train", "protein"))
    cli("predict model --out predicted.csv", *views("test", "mrna", "mirna"))
    joined = pd.read_csv("predicted.csv").merge(
        pd.read_csv(files / "test_subtype.csv"), left_on="id", right_on="sample_id"
    )
    assert len(joined) == 70
    assert (joined["prediction"] == joined["subtype"]).mean() >= 0.9


def test_mfeat_even_against_odd_is_within_a_point_of_the_published_figure(real_data):
    view = {
        name: str(real_data / "mfeat" / f"mfeat-{name}.csv")
        for name in ("fac", "fou", "kar", "mor", "pix", "zer")
    }
    files = {"data": view["mor"], "target": "last", "view": view, "positive": tuple("02468")}
    found = rows(files=files, penalties="lp:p=1", kernels="linear", test_size=1333, repeats=5)
    assert set(found["n_train"]) == {667}
    assert abs(100 * found["accuracy"].mean() - 98.25) <= 1
