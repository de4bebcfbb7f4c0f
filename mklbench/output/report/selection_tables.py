"""Tables of a selection. Those of blocks fit in 80 columns."""

import pandas as pd

from mklbench.analysis import selection as analysis
from mklbench.analysis.results import Results
from mklbench.output.tables import Table, estimate
from mklbench.records.columns import QUANTITIES, Discoveries
from mklbench.records.selection import Block, Estimate, Selection

MOST_DRIVERS = 10  # of each block
STATUSES = {
    "no (shared)": "A shared block predicts alone, but others hold most of what it tells.",
    "no (unsure)": "An unsure block predicts alone, but is not shown to add to the others.",
}


def spelt(score: Estimate | None, size: float = 1.0) -> str:
    """An estimate and its interval as text, with digits that suit `size`. None gives ""."""
    return estimate(score.value, score.half_width, size) if score else ""


def _status(block: Block) -> str:
    """Whether a block is selected and, if it predicts alone and is not, why."""
    if block.selected:
        return "yes"
    if block.shares_with:
        return "no (shared)"
    return "no (unsure)" if block.predicts_alone else "no"


def _row(block: Block, score: str) -> dict[str, str]:
    """A block's cells, with the evidence that its rule has."""
    cells = {"block": block.name, "selected": _status(block)}
    if block.p is not None:
        cells["p added"] = analysis.chance(block.p)
    if block.frequency is not None:
        cells["picked"] = f"{block.frequency:.0%}"
    return cells | {
        "p alone": "" if block.p_alone is None else analysis.chance(block.p_alone),
        f"{score} alone": spelt(block.alone),
        f"{score} lost without": spelt(block.lost),
    }


def blocks(selected: analysis.Selected) -> Table:
    """A row for each block that is selected or was scored alone."""
    choice = selected.selection.choice
    shown = [block for block in choice.ranked if block.selected or block.alone]
    caption = "Which blocks matter"
    if len(shown) < len(choice.blocks):
        caption += f": the first {len(shown)} of {len(choice.blocks):,}"
    cells = pd.DataFrame(_row(block, selected.score) for block in shown)
    return Table("blocks", caption, cells, analysis.blocks_table(choice))


def legend(selection: Selection, score: str) -> str:
    """How to read the table of blocks, whose held-out score has this name."""
    choice = selection.choice
    scores = (
        f"Scores are held-out {score}: {spelt(selection.everything)} "
        f"with all blocks, and {spelt(selection.baseline)} with none (only a constant and any "
        f"covariates). ± is a 95% interval. {score} lost without is how much worse all other "
        "blocks score when fitted without this one."
    )
    statuses = set(map(_status, choice.blocks))
    scores = " ".join(
        [scores, *(words for status, words in STATUSES.items() if status in statuses)]
    )
    if choice.rule != "test":
        return (
            f"{scores} picked is the share of {choice.halves} half-samples with the block among "
            f"the first {choice.quota}; {choice.threshold:.0%} selects, if it also passes a test "
            "beside the others. p alone tests what it adds to the covariates only, and is "
            "multiplied by the number of blocks."
        )
    words = (
        f"{scores} p added tests what a block adds to the covariates and the other selected "
        "blocks, and p alone what it adds to the covariates only. Both are multiplied by the "
        "number of blocks."
    )
    if sum(block.selected for block in choice.blocks) == 1:
        words += " For the only selected block they are the same test."
    return words


def method(selection: Selection, dictionary: object) -> str:
    """Sentences on the rule, the kernels and the scoring, for the methods of a paper."""
    choice = selection.choice
    test = "kernel score tests (Wu et al. 2011) with simulated p-values and Bonferroni's correction"
    if choice.rule == "test":
        rule = f"stepwise {test}, at the level {choice.bound:g}. The penalty does not affect them"
    else:
        stability = "stability selection on complementary halves (Shah and Samworth 2013)"
        rule = f"{stability}, confirmed by {test}"
    return (
        f"Method: {rule}. Kernels: {dictionary}. Scores are from {selection.folds}-fold "
        "cross-validation."
    )


def drivers(selection: Selection) -> Table | None:
    """A row for each of each block's leading features. None if no block has any."""
    rows = []
    for block in selection.choice.ranked:
        largest = max((added.value for added in block.drivers.values()), default=0.0)
        for feature, added in list(block.drivers.items())[:MOST_DRIVERS]:
            rows.append((block.name, feature, spelt(added, size=largest)))
    if not rows:
        return None
    caption = "The held-out loss that is added when a block's own model loses one feature"
    cells = pd.DataFrame(rows, columns=["block", "feature", "loss added"])
    numbers = analysis.drivers_table(selection.choice)
    return Table("drivers", caption, cells, numbers)


def discoveries(results: Results) -> Table | None:
    """A selection rule's false selections and power. None if no rule was scored on a design."""
    means = analysis.discoveries(results)
    if means.empty:
        return None
    cells = means[["family", "penalty"]].rename(columns={"family": "dataset"})
    for name in Discoveries.model_fields:
        cells[QUANTITIES[name].heading] = means[name].map("{:.2f}".format)
    caption = f"Selection with an error bound at n = {means['n_train'].max():g}: means"
    return Table("discoveries", caption, cells, means, keys=2)
