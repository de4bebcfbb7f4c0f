import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from support import stored

import mklbench as mb
from mklbench.studies import outputs

AWKWARD = ["TNF-\u03b1", "a%_&#\\b", "🧬 基因 é", "L" * 700]


@pytest.fixture(scope="session")
def reported(tmp_path_factory):
    """A study with its files. The order of the methods is known, and two are far behind."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(60, 4)), columns=AWKWARD)
    y = x.sum(axis=1) + 0.1 * rng.normal(size=60)
    methods = {
        "wild": DummyRegressor(strategy="constant", constant=1e4),
        "mean": DummyRegressor(),
        "ols": LinearRegression(),
        "twin": LinearRegression(),
    }
    results = stored(
        tmp_path_factory.mktemp("study"),
        datasets=[mb.make_dataset(x, y), mb.make_dataset(x, 100 * y)],
        penalties=[*methods.items(), "lp:p=2"],
        kernels="linear",
        lam=0.05,
        repeats=8,
    )
    outputs.write(results, pdf=True)
    return results
