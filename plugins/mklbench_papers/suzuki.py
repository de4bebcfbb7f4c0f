"""Suzuki's learning rate of lp-MKL, measured in n, M and p."""

from itertools import chain
from typing import Any

import pandas as pd

from mklbench import Contest, Experiment, Finding, Lab, Picture, Rules, Table, panels
from mklbench_datasets.sobolev import Sobolev
from mklbench_papers import checks
from mklbench_papers.slopes import BANDS, Slopes, against, span

PENALTIES = {f"p = {p}": f"lp:p={p}" for p in ("1", "4/3", "2", "4")}
FIRST, *_, LAST = PENALTIES
# What the paper says under each truth.
CLAIMS = {"sparse": "sparsity favours p = 1", "dense": "p does not change the rate"}
TRUTHS = tuple(CLAIMS)


def _design(truth: str, M: int, **more: Any) -> Sobolev:
    return Sobolev(M=M, sparsity=M if truth == "dense" else 1, **more)


class Suzuki(Experiment):
    """Suzuki: the learning rate of lp-MKL in n, M and p"""

    name = "suzuki"
    source = "Suzuki, Fast Learning Rate of lp-MKL and its Minimax Optimality"

    def run(self, lab: Lab) -> Finding:
        common = {"repeats": 2 if lab.quick else 5, "test_rows": 2000}
        return Finding.joined(
            f"{common['repeats']} repeats in each run, on `sobolev`: independent uniform features, "
            f"each with a zero-mean RKHS of decay s = {Sobolev().decay} (100 cosines), true "
            "components of norm 1 at its edge, and uniform noise of deviation "
            f"{Sobolev().noise}. The paper has no experiment, so this design is ours, after its "
            "section 4. A sparse truth has one component and a dense one M.",
            [_rates(lab, common), _over_p(lab, common)],
        )


def _rates(lab: Lab, common: dict[str, Any]) -> Finding:
    """The slopes in n and in M, at the paper's lam."""
    counts = (2, 4) if lab.quick else (2, 4, 8, 16, 32)
    n = 100 if lab.quick else 800
    sizes = (100, 200) if lab.quick else None
    # lam is scaled by the constant times the loss's slope. That has a factor 2, which 0.5 undoes.
    common = common | {"penalties": PENALTIES, "lam_rule": "schedule", "constant": 0.5}
    designs = {truth: [_design(truth, M).spec for M in counts] for truth in TRUTHS}
    in_n = checks.curves(lab, "n", datasets="sobolev", sizes=sizes, **common)
    in_M = checks.curves(lab, "M", datasets=[*chain(*designs.values())], sizes=[n], **common)
    slopes = Slopes()
    figure, grid = panels(3, height=3.0)
    slopes.add(grid[0], "In n, dense, M = 4", in_n)
    for axes, (truth, labels) in zip(grid[1:], designs.items()):
        slopes.add(axes, f"In M, {truth}", in_M[in_M["dataset"].isin(labels)], "n_kernels")
    lines = []
    for title, frame in slopes.frame.groupby("design", sort=False):
        seeds = frame["run"].isin(checks.SEEDS)
        lines.append(
            f"{title}: under both seeds the slopes are {against(frame[seeds])}. With lam's "
            f"constant tripled or cut to a third they are {against(frame[~seeds])}."
        )
    return Finding(
        lines,
        [
            *slopes.tables("The squared L2 error, which is the excess risk"),
            Picture("slopes", BANDS, figure),
        ],
        f"Slopes use the paper's lam with constant 1; those in M are at n = {n}. The bound is all "
        "three terms of eq. 9, with unit constants, over the same sizes.",
    )


def _tuned_errors(
    lab: Lab, common: dict[str, Any], base: dict[str, Sobolev], free: list[str]
) -> dict[tuple[str, str], pd.DataFrame]:
    """For each truth and run, a table of errors with a row for each repeat and a column for each p.

    `free` names the constants to change. Those runs fit only the least and the greatest p.
    """
    changed = {truth: checks.changed(design, free) for truth, design in base.items()}

    def errors(name: str, designs: list[Sobolev], labels: Any, **more: int) -> pd.DataFrame:
        results = lab.study(
            name,
            kind="rates",
            datasets=[design.spec for design in designs],
            sizes=[designs[0].n],
            penalties={label: PENALTIES[label] for label in labels},
            lam_rule="holdout",
            **common | more,
        )
        rows = results.rows.query("status == 'ok'")
        return rows.pivot(index=["dataset", "repeat"], columns="penalty", values="excess_risk")

    by_run: dict[tuple[str, str], pd.DataFrame] = {}
    for run, seed in checks.SEEDS.items():
        table = errors(f"p-seed-{seed}", list(base.values()), PENALTIES, seed=seed)
        by_run |= {(truth, run): table.loc[design.spec] for truth, design in base.items()}
    for number, run in enumerate(changed["sparse"], 1):
        designs = [changed[truth][run] for truth in TRUTHS]
        table = errors(f"p-check-{number}", designs, (FIRST, LAST), seed=checks.CHECK_SEED)
        by_run |= {(truth, run): table.loc[design.spec] for truth, design in zip(TRUTHS, designs)}
    return by_run


def _over_p(lab: Lab, common: dict[str, Any]) -> Finding:
    """How the error at the tuned lam depends on p, under a sparse and a dense truth."""
    M = 3 if lab.quick else 12
    n = 60 if lab.quick else 300
    free = ["noise"] if lab.quick else ["n", "M", "noise"]
    base = {truth: _design(truth, M, n=n) for truth in TRUTHS}
    by_run = _tuned_errors(lab, common, base, free)
    means = pd.DataFrame({key: errors.mean() for key, errors in by_run.items()}).T[list(PENALTIES)]
    means = means.loc[list(TRUTHS)].rename_axis(index=["truth", "run"], columns=None)
    ratios = means[LAST] / means[FIRST]
    rules = Rules(margin=0, sign=-1)
    verdicts = pd.Series(
        {key: Contest(errors, rules).pair(FIRST, LAST).verdict for key, errors in by_run.items()}
    )
    cells = means.map("{:.4f}".format, na_action="ignore").fillna("")
    cells[f"{LAST} over {FIRST}"] = ratios.map("{:.2f}".format)
    cells[f"{FIRST} is"] = verdicts
    return Finding(
        [
            f"With lam tuned and a {truth} truth, the error of {LAST} is {span(ratios[truth])} "
            f"times that of {FIRST}, in {len(ratios[truth])} runs: under both seeds, and with "
            f"each constant of the design ({', '.join(free)}) tripled or cut to a third. {FIRST} "
            f"is clearly ahead in {sum(verdicts[truth] == 'ahead')} of them, and clearly behind in "
            f"{sum(verdicts[truth] == 'behind')}. The paper says that {claim}."
            for truth, claim in CLAIMS.items()
        ],
        [Table("over-p", "Mean squared L2 error at the tuned lam", cells.reset_index())],
        f"The last table starts from M = {M} and n = {n}, with lam tuned on 2,000 held-out rows. "
        "Its changed designs are drawn under a third seed.",
    )
