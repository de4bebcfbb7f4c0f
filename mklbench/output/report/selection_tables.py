"""Tables of a selection. Those of blocks fit in 80 columns."""

import pandas as pd

from mklbench.analysis import selection as analysis
from mklbench.analysis.results import Results
from mklbench.output.tables import Table, estimate
from mklbench.records.columns import QUANTITIES, Discoveries
from mklbench.records.selection import Block, Estimate, Selection

MOST_DRIVERS = 10  # of each block


def spelt(found: Estimate | None, size: float = 1.0) -> str:
    return estimate(found.value, found.half_width, size) if found else ""


def blocks(selection: Selection) -> Table:
    def row(block: Block) -> dict[str, str]:
        status = "shared" if block.shares_with else "unsure" if block.predicts_alone else "no"
        cells = {"block": block.name, "selected": "yes" if block.selected else status}
        if block.p is not None:
            cells["p added"] = analysis.chance(block.p)
        if block.frequency is not None:
            cells["picked"] = f"{block.frequency:.0%}"
        return cells | {
            "p alone": "" if block.p_alone is None else analysis.chance(block.p_alone),
            "score alone": spelt(block.alone),
            "lost without": spelt(block.lost),
        }

    shown = [block for block in selection.choice.ranked if block.selected or block.alone]
    caption = "Which blocks matter"
    if len(shown) < (count := len(selection.choice.blocks)):
        caption += f": the first {len(shown)} of {count:,}"
    numbers = analysis.blocks_table(selection.choice)
    return Table("blocks", caption, pd.DataFrame(map(row, shown)), numbers)


def legend(selection: Selection) -> str:
    choice = selection.choice
    evidence = (
        "p added tests a block beside the other selected ones, and p alone by itself; both allow"
        if choice.rule == "test"
        else f"picked is the share of {choice.halves} half-samples with the block among the first "
        f"{choice.quota}; {choice.threshold:.0%} selects, if it also passes a test beside the "
        "others. p alone tests it by itself, and allows"
    )
    lone = choice.rule == "test" and sum(block.selected for block in choice.blocks) == 1
    return (
        f"Scores are held-out {selection.metric.replace('_', ' ')}: {spelt(selection.everything)} "
        f"with all blocks, and {spelt(selection.baseline)} with none (only a constant and any "
        "covariates). "
        f"± is a 95% interval. {evidence} for the number of blocks."
        + " For the only selected block they are the same test."
        * lone
    )


def method(selection: Selection, dictionary: object) -> str:
    """What ran, for a reader who must describe it."""
    choice = selection.choice
    test = "kernel score tests (Wu et al. 2011) with simulated p-values and Bonferroni's correction"
    rule = (
        f"stepwise {test}, at the level {choice.bound:g}"
        if choice.rule == "test"
        else f"stability selection on complementary halves (Shah and Samworth 2013), confirmed "
        f"by {test}"
    )
    return (
        f"Method: {rule}. Kernels: {dictionary}. Scores are from {selection.folds}-fold "
        "cross-validation; the study file's folds, split and test_size play no part."
    )


def drivers(selection: Selection) -> Table | None:
    rows = [
        (block.name, feature, spelt(added, max(e.value for e in block.drivers.values())))
        for block in selection.choice.ranked
        for feature, added in list(block.drivers.items())[:MOST_DRIVERS]
    ]
    caption = "The held-out loss that is added when a block's own model loses one feature"
    cells = pd.DataFrame(rows, columns=["block", "feature", "loss added"])
    numbers = analysis.drivers_table(selection.choice)
    return Table("drivers", caption, cells, numbers) if rows else None


def discoveries(results: Results) -> Table | None:
    if (means := analysis.discoveries(results)).empty:
        return None
    cells = means[["family", "penalty"]].rename(columns={"family": "dataset"})
    for name in Discoveries.model_fields:
        cells[QUANTITIES[name].heading] = means[name].map("{:.2f}".format)
    caption = f"Selection with an error bound at n = {means['n_train'].max():g}: means"
    return Table("discoveries", caption, cells, means, keys=2)
