"""What a map of recovery comes to, in a sentence for each design."""

from collections.abc import Iterator

from mklbench.analysis import curves
from mklbench.analysis.findings import Answer
from mklbench.analysis.results import Results

HOW_TO_READ = (
    "Support F1 is 1 if exactly the true kernels are kept. These are means, with no test of their "
    "differences; `compare` makes that test."
)


def findings(results: Results) -> Iterator[Answer]:
    """For each design, who finds the true kernels best and worst at the largest size."""
    for family, cells in curves.recovery(results).groupby("family", sort=False):
        rows = cells["n_train"].max()
        by_method = cells[cells["n_train"] == rows].groupby("penalty", sort=False)["support_f1"]
        means = by_method.mean().dropna().sort_values(ascending=False, kind="stable")
        if means.empty:
            continue
        words = f"With {rows:,.0f} rows, {means.index[0]} has a support F1 of {means.iloc[0]:.2f}"
        if len(means) > 1:
            words += f", the highest; {means.index[-1]} has the lowest, {means.iloc[-1]:.2f}"
        at_best = cells[cells["n_train"] == rows].groupby("penalty")["support_f1_best"].mean()
        if at_best.notna().any():
            ends = dict.fromkeys(f"{f1:.2f}" for f1 in (at_best.min(), at_best.max()))
            words += (
                f". That is with lam tuned; the best lam in hindsight gives {' to '.join(ends)}"
            )
        yield Answer(family, f"{words}.")
