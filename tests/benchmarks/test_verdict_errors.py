"""The rates of false verdicts that docs/reports.md gives."""

import numpy as np
import pandas as pd
from equal_methods import EQUAL, METHODS, UNEQUAL, any_claim

from mklbench import Contest, Rules

STUDIES = 4000
HARDEST = {
    "very skewed and unequal": lambda rng, shape: (rng.exponential(size=shape) - 1) * UNEQUAL
}


def share_with_a_claim(kind, repeats, methods=slice(None)):
    studies = (EQUAL | HARDEST)[kind](np.random.default_rng(1), (STUDIES, repeats, METHODS))
    rules = Rules(margin=0, step=1 / 30 if kind == "tied" else 0)
    return np.mean(
        [any_claim(Contest(pd.DataFrame(scores), rules)) for scores in studies[..., methods]]
    )


def test_false_verdicts_among_equal_methods():
    shares = {
        kind: {repeats: share_with_a_claim(kind, repeats) for repeats in (5, 10, 20)}
        for kind in EQUAL | HARDEST
    }
    table = pd.DataFrame(shares).T
    widest_and_narrowest = [0, -1]
    table.loc["skewed and unequal, two methods"] = [
        share_with_a_claim("skewed and unequal", repeats, widest_and_narrowest) for repeats in table
    ]
    print(table.map("{:.1%}".format))
    assert table.loc[list(EQUAL)].max(axis=None) <= 0.05
