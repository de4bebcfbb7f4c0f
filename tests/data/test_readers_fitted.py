"""What the readers mark, followed through to a model's predictions."""

import numpy as np
import pandas as pd

from mklbench.data.readers import read_dataset
from mklbench.data.source import Source


def test_who_was_measured_does_not_make_a_noise_view_lead(cli, here):
    rng, n = np.random.default_rng(0), 120
    y = pd.Series(np.arange(n) % 2, pd.Index([f"S{i:03d}" for i in range(n)], name="id"), name="y")
    real = pd.DataFrame(rng.normal(size=(n, 10)), y.index).add_prefix("r")
    real["r0"] += y
    noise = pd.DataFrame(rng.normal(size=(n, 30)), y.index).add_prefix("n")
    y.to_csv("y.csv")
    real.to_csv("real.csv")
    noise[rng.random(n) > np.where(y, 0.1, 0.6)].reindex(y.index).to_csv("noise.csv")
    views = "--data y.csv --view real=real.csv --view noise=noise.csv"
    cli(f"compare {views} --penalties l1 --baselines none --repeats 2 --n-lams 6 --out o")
    table = pd.read_csv("o/tables/1-y-views.csv").set_index("view")
    assert table.loc["real", "score_lost"] > 0.1 > abs(table.loc["noise", "score_lost"])
    assert table.loc["real", "norm"] > 3 * table.loc["noise", "norm"]


def test_a_view_that_the_model_does_not_use_is_not_needed(cli, block):
    x, _ = block
    x[["g0", "g1"]].to_csv("a.csv")
    x[["g2", "g3"]].to_csv("b.csv")
    cli("fit --data y.csv --view a=a.csv --view b=b.csv --penalty l1 --lam 1 --out m")
    cli("predict m --view a=a.csv --view b=b.csv --out both.csv")
    assert "lack" not in cli("predict m --view a=a.csv --out one.csv")
    assert pd.read_csv("one.csv").equals(pd.read_csv("both.csv"))
    assert pd.read_csv("one.csv")["prediction"].corr(block[1].reset_index()["y"]) > 0.9


def test_repair_clips_the_training_block_alone(cli, block):
    x, y = block
    y[:40].to_csv("train.csv")
    noise = np.random.default_rng(1).normal(size=(60, 60))
    gram = (x @ x.T).to_numpy() + (noise + noise.T) / 5
    np.save("all.npy", gram)
    np.save("train.npy", gram[:40, :40])
    data = read_dataset(Source("y.csv", gram={"k": "all.npy"}, repair="clip"))
    assert data.samples.clip and np.array_equal(data.samples.grams[..., 0], gram)

    values, vectors = np.linalg.eigh(gram[:40, :40])
    positive = vectors[:, values > 0] @ vectors[:, values > 0].T
    np.save("clipped.npy", gram[:40, :40] @ positive)
    np.save("new.npy", gram[40:, :40])
    np.save("projected.npy", gram[40:, :40] @ positive)
    fit = "fit --data train.csv --penalty l1 --lam 0.1"
    cli(f"{fit} --gram k=train.npy --repair clip --out repaired")
    cli(f"{fit} --gram k=clipped.npy --out by-hand")
    cli("predict repaired --gram k=new.npy --out a.csv")
    cli("predict by-hand --gram k=projected.npy --out b.csv")
    np.testing.assert_allclose(pd.read_csv("a.csv"), pd.read_csv("b.csv"), atol=1e-6)
