import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def block(tmp_path, monkeypatch):
    """A table of 60 samples with ids, and their target, which is in y.csv of a fresh folder."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    ids = pd.Index([f"S{i:03d}" for i in range(60)], name="id")
    x = pd.DataFrame(rng.normal(size=(60, 4)).round(3), ids).add_prefix("g")
    y = (2 * x["g0"] + 0.3 * rng.normal(size=60)).round(3).rename("y")
    y.to_csv("y.csv")
    return x, y
