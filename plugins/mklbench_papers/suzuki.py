import numpy as np
import pandas as pd

from mklbench import Experiment, Finding, Lab, Picture, Results, Table, half_width, panels
from mklbench_papers.slopes import BANDS, Slopes, against

LABELS = {f"lp:p={p}": f"p = {p}" for p in ("1", "4/3", "2", "4")}
DECAY = 0.5


def _design(truth: str, M: int) -> str:
    return f"sobolev:M={M}:sparsity={M if truth == 'dense' else 1}"


class Suzuki(Experiment):
    """Suzuki: the learning rate of lp-MKL in n, M and p"""

    name = "suzuki"
    source = "Suzuki, Fast Learning Rate of lp-MKL and its Minimax Optimality"

    def run(self, lab: Lab) -> Finding:
        repeats, counts, n = (2, (2, 4, 8), 100) if lab.quick else (5, (2, 4, 8, 16, 32), 800)
        common = {"kind": "rates", "repeats": repeats, "penalties": list(LABELS), "test_rows": 2000}
        published = common | {"lam_rule": "schedule", "constant": 0.5}  # the loss's slope has a 2
        truths = ("sparse", "dense")
        in_n = lab.study(
            "n", datasets="sobolev", sizes=(100, 200, 400) if lab.quick else None, **published
        )
        in_M = lab.study(
            "M", datasets=[_design(t, M) for t in truths for M in counts], sizes=[n], **published
        )
        wide = [_design(truth, counts[-2]) for truth in truths]
        tuned = lab.study(
            "p", datasets=wide, sizes=[n // 2], lam_rule="holdout", n_lams=12, **common
        )

        slopes, (figure, grid) = Slopes(), panels(3, height=3.0)
        slopes.add(grid[0], "in n, dense, M = 4", in_n, ["sobolev"], LABELS)
        for axes, truth in zip(grid[1:], truths):
            designs = [_design(truth, M) for M in counts]
            slopes.add(axes, f"in M, {truth}", in_M, designs, LABELS, "n_kernels")
        table, means = _over_p(tuned, dict(zip(truths, wide)))
        return Finding(
            [
                *(
                    f"{title[0].upper()}{title[1:]}: the slopes are {against(frame)}."
                    for title, frame in slopes.frame.groupby("design", sort=False)
                ),
                f"With lam tuned, a sparse truth is fitted best by {means['sparse'].idxmin()}, "
                f"and the worst p has {means['sparse'].max() / means['sparse'].min():.1f} times "
                f"its error. A dense truth is fitted best by {means['dense'].idxmin()}, and the "
                f"worst p has {means['dense'].max() / means['dense'].min():.2f} times its error. "
                "The paper says that sparsity favours p = 1, and that for a dense truth p does "
                "not change the rate.",
            ],
            [
                slopes.table("Slopes of the squared L2 error"),
                Picture(
                    "slopes", f"Mean squared L2 error, which is the excess risk. {BANDS}", figure
                ),
                table,
            ],
            f"{repeats} repeats on `sobolev`: independent uniform features, each with a zero-mean "
            f"RKHS of decay s = {DECAY} (100 cosines), true components of norm 1 at its edge, and "
            "uniform noise of deviation 0.5. The paper has no experiment, so this design is "
            "ours, after its section 4. A sparse truth has one component and a dense one M. "
            f"Slopes use the paper's lam with constant 1; those in M are at n = {n}. The bound is "
            "all three terms of eq. 9, with unit constants, over the same sizes. The last "
            f"table has M = {counts[-2]} and n = {n // 2}, with lam tuned on 2,000 held-out rows.",
        )


def _over_p(results: Results, designs: dict[str, str]) -> tuple[Table, pd.DataFrame]:
    rows = results.rows.query("status == 'ok'")
    errors = rows.assign(p=rows["penalty"].map(LABELS)).groupby(["p", "dataset"], sort=False)[
        "excess_risk"
    ]
    names = {dataset: truth for truth, dataset in designs.items()}
    words = errors.agg(
        lambda e: f"{np.mean(e):.4f} ± {half_width(e.to_numpy(), 0.0):.4f}"
    ).unstack()
    cells = words.rename(columns=names).rename_axis(columns=None).reset_index()
    table = Table("over-p", "Squared L2 error at the tuned lam, with 95% intervals", cells)
    return table, errors.mean().unstack().rename(columns=names)
