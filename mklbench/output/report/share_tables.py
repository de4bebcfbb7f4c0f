"""Tables of the shares of the variance, for the methods that divide it."""

from collections.abc import Iterator
from typing import Literal

import pandas as pd

from mklbench.analysis.comparison import Comparison
from mklbench.output.tables import Table

MOST_ROWS = 15  # of each method, beside the noise
PARTS = ["share", "low", "high"]

Noun = Literal["view", "kernel"]


def shares(comparison: Comparison) -> Iterator[Table]:
    """Yield the table by view, if there are views, and the table by kernel, unless it is alike."""
    by_view, by_kernel = _numbers(comparison, "view"), _numbers(comparison, "kernel")
    if len(by_view):
        yield _table(comparison, by_view, "view")
    # Each Gram matrix is a view of one kernel.
    if len(by_kernel) and set(by_kernel["kernel"]) != set(by_view["view"]):
        yield _table(comparison, by_kernel, "kernel")


def _numbers(comparison: Comparison, noun: Noun) -> pd.DataFrame:
    """Each method's shares and their intervals' ends, as means over the repeats. Noise is last."""
    rows = []
    for label, totals in comparison.totals.items():
        for of_fit in totals.shares:
            by_name = of_fit.views if noun == "view" else of_fit.kernels
            rows += [(label, False, name, *share) for name, share in by_name.items()]
            if by_name:
                rows.append((label, True, "noise", *of_fit.noise))
    keys = ["penalty", "is_noise", noun]
    means = pd.DataFrame(rows, columns=[*keys, *PARTS]).groupby(keys, as_index=False).mean()
    return means.sort_values(["penalty", "is_noise", "share"], ascending=[True, True, False])


def _table(comparison: Comparison, numbers: pd.DataFrame, noun: Noun) -> Table:
    """The table of the largest of these shares, and of the noise."""
    shown = numbers.groupby(["penalty", "is_noise"]).head(MOST_ROWS)
    cells = pd.DataFrame(
        {
            "method": shown["penalty"].mask(shown["penalty"].duplicated(), ""),
            noun: shown[noun],
            "share": shown["share"].map("{:.1%}".format),
            "interval": [f"{row.low:.1%} to {row.high:.1%}" for row in shown.itertuples()],
        }
    )
    what = "the latent score's variance" if comparison.info.classes else "the variance"
    caption = (
        f"Shares of {what} beyond any covariates, by {noun}. Each share, and each end of its 95% "
        "interval on one training set, is a mean over the repeats"
    )
    numbers = numbers.drop(columns="is_noise")
    return Table(f"{noun}-shares", caption, cells, numbers, keys=2, shades=shown[["share"]])
