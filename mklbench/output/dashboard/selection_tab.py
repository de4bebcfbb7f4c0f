"""The dashboard's tab of a selection, whose rows are blocks."""

import numpy as np

from mklbench.analysis import selection as analysis
from mklbench.output.dashboard.page import Mark, Panel, RowHeader, Tab
from mklbench.output.report import selection_tables
from mklbench.output.report.selection_figures import CHOSEN, bar_length
from mklbench.output.tables import estimate
from mklbench.records.selection import Block, Choice

MOST_BLOCKS = 20  # unless more are selected
NOT_CHOSEN = "#8A8A8A"
KEY = (
    "Selected blocks are above the line. The dashes are the threshold, the score with no "
    "block, and 0. Intervals are 95%."
)


def of_selection(result: analysis.Selected) -> Tab:
    """The leading blocks, with the evidence for each and what it is worth."""
    selection = result.selection
    choice = selection.choice
    n_selected = sum(block.selected for block in choice.blocks)
    blocks = choice.ranked[: max(MOST_BLOCKS, n_selected)]
    panels = [
        _evidence(choice, blocks),
        _worth(result, blocks, "alone", "Score alone", reference=selection.baseline.value),
        _worth(result, blocks, "lost", "Lost without it", reference=0),
    ]
    count = f"{len(choice.blocks):,} blocks"
    if len(blocks) < len(choice.blocks):
        count = f"the first {len(blocks)} of {count}"
    return Tab(
        title=result.title,
        about=f"{selection.rows:,} rows, {count}",
        rows=[
            RowHeader(
                block.name, CHOSEN if block.selected else NOT_CHOSEN, apart=not block.selected
            )
            for block in blocks
        ],
        panels=[panel for panel in panels if panel.marks],
        key=KEY,
        finding=list(analysis.finding(result)),
        dataset=result.dataset,
    )


def _evidence(choice: Choice, blocks: list[Block]) -> Panel:
    """How often each block is picked, or under the rule `test` its p-value."""
    if choice.threshold:
        shares = {block.name: block.frequency or 0.0 for block in blocks}
        marks = {(name, 0): Mark(share, f"{share:.0%}") for name, share in shares.items()}
        return Panel("Picked", "share of half-samples", "bar", marks, reference=choice.threshold)
    marks = {
        (block.name, 0): Mark(bar_length(block.p), analysis.chance(block.p))
        for block in blocks
        if block.p is not None and np.isfinite(block.p)
    }
    subtitle = "p added; the bar is -log10 p"
    return Panel("Evidence", subtitle, "bar", marks, reference=-np.log10(choice.bound))


def _worth(
    result: analysis.Selected, blocks: list[Block], field: str, title: str, reference: float
) -> Panel:
    """A panel of one estimate, such as `Block.alone`, which `field` names. A block may lack it."""
    marks = {}
    for block in blocks:
        worth = getattr(block, field)
        if worth and np.isfinite(worth.value):
            low, high = worth.interval
            marks[block.name, 0] = Mark(
                worth.value,
                estimate(worth.value, size=result.selection.everything.value),
                low,
                high,
                emphasis="tied" if block.selected else "behind",  # a filled dot, or an open one
                hint=selection_tables.spelt(worth),
            )
    subtitle = f"held-out {result.score}"
    return Panel(title, subtitle, "dot", marks, reference=reference)
