"""A selection as tables of numbers, and in sentences."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.findings import Answer, listed
from mklbench.analysis.results import Results
from mklbench.records.selection import Block, Choice, Estimate, Selection

MOST_NAMED = 5
ESTIMATES = {"alone": "score_alone", "gain": "gain", "lost": "score_lost"}


class Selected(NamedTuple):
    dataset: str
    penalty: str
    selection: Selection


def selections(results: Results) -> list[Selected]:
    found = ((pair, totals.first.selection) for pair, totals in results.totals.items())
    return [Selected(*pair, selection) for pair, selection in found if selection]


def _interval(name: str, estimate: Estimate | None) -> dict[str, float]:
    value, low, high = (estimate.value, *estimate.interval) if estimate else (np.nan,) * 3
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def blocks_table(choice: Choice) -> pd.DataFrame:
    """The rows of selection.csv."""

    def row(block: Block) -> dict[str, object]:
        cells = block.model_dump(include={"name", "selected", "frequency", "p", "p_alone"})
        cells["shares_with"] = "; ".join(block.shares_with)
        for field, name in ESTIMATES.items():
            cells |= _interval(name, getattr(block, field))
        return cells | {"rule": choice.rule, "bound": choice.bound}

    table = pd.DataFrame(map(row, choice.ranked))
    return table.astype(dict.fromkeys(["frequency", "p", "p_alone"], float))


def drivers_table(choice: Choice) -> pd.DataFrame:
    """The rows of drivers.csv."""
    rows = [
        {"block": block.name, "feature": feature, **_interval("loss_added", added)}
        for block in choice.ranked
        for feature, added in block.drivers.items()
    ]
    return pd.DataFrame(rows, columns=["block", "feature", *_interval("loss_added", None)])


def chance(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def guarantee(choice: Choice) -> str:
    """The bound on false selections, in a sentence."""
    idle = "nothing to the covariates and the other selected ones"
    promise = f"The expected number of selected blocks that add {idle} is at most about "
    size = f"{choice.bound:.2g}"
    if choice.rule == "test":
        promise = f"The chance of selecting any block that adds {idle} is at most about "
        size = f"{100 * choice.bound:.2g}%"
    return f"{promise}{size}, if rows (or subjects) are independent."


def _some(names: list[str], most: int = MOST_NAMED) -> str:
    return listed(names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most} more"])


def verdict(choice: Choice) -> Iterator[str]:
    chosen = [block.name for block in choice.ranked if block.selected]
    names = _some(chosen, 3 * MOST_NAMED) if chosen else ""
    yield f"Selected {len(chosen) or 'none'} of {len(choice.blocks):,}{': ' * bool(names)}{names}."
    yield guarantee(choice)
    if not choice.simulated:
        yield (
            "An earlier version made this selection, and broke that bound with rare classes, "
            "skewed targets, categories or covariates; run it again."
        )
    if choice.incomplete:
        yield (
            f"The tests leave out {choice.incomplete:,} row(s) that lack a covariate, since there "
            "any block that goes with the covariate would stand in for it."
        )
    refused = [block.name for block in choice.ranked if choice.is_refused(block)]
    if refused:
        yield f"Picked often, but not shown to add anything by their own tests: {_some(refused)}."
    if choice.quota and len(chosen) >= choice.quota:
        yield (
            f"Each half-sample may pick only {choice.quota} blocks, so more may matter; raise "
            "--false-selections, or try --rule test."
        )


def shared(choice: Choice) -> Iterator[str]:
    """Of the blocks that predict alone and yet were not selected, or have a stand-in."""
    by_rivals: dict[frozenset[str], list[str]] = {}
    for block in choice.ranked:
        if block.predicts_alone and not block.selected:
            by_rivals.setdefault(frozenset(block.shares_with), []).append(block.name)
    left = [name for rivals, names in by_rivals.items() if rivals for name in names]
    holders = [b.name for b in choice.ranked if any(b.name in rivals for rivals in by_rivals)]
    if left:
        holders = [name for name in holders if name not in left] or ["one another"]
        p = {b.name: f" (p added {chance(b.p)})" for b in choice.blocks if b.p is not None}
        left = [name + p.get(name, "") for name in left]
        yield (
            f"Not selected, but not useless: {_some(left)} can predict alone, with information "
            f"that is largely shared with {_some(holders)}."
        )
    if own := by_rivals.get(frozenset()):
        yield f"{_some(own)} can predict alone, but fell short of the rule."


def leading_features(choice: Choice) -> Iterator[str]:
    if driven := [block for block in choice.ranked if block.drivers]:
        yield (
            "The leading features below are a ranking, with no error bound. To select features "
            "with one, run again with --kernels each-feature."
        )
    for block in driven:
        names = list(block.drivers)[:MOST_NAMED]
        clear = any(block.drivers[name].value > block.drivers[name].half_width for name in names)
        yield f"Leading in {block.name}: {', '.join(names)}{' (within noise)' * (not clear)}."


def discoveries(results: Results) -> pd.DataFrame:
    """A rule's means in `recovery`: at the largest n, over all the swept settings."""
    cells = curves.recovery(results)
    columns = [name for name in cells if name.startswith("rule_")]
    largest = cells[cells["n_train"] == cells["n_train"].max()]
    means = largest.groupby(["family", "penalty", "n_train"], sort=False)[columns].mean()
    return means.dropna(how="all").reset_index()


def on_discoveries(results: Results) -> Iterator[Answer]:
    for row in discoveries(results).itertuples():
        yield Answer(
            row.family,
            f"{row.penalty} under the rule, at n = {row.n_train:g}: power {row.rule_power:.2f}, "
            f"and {row.rule_false:.2f} false selections against a bound of {row.rule_bound:.2f}.",
        )
