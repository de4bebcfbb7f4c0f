"""A selection as tables of numbers, and in sentences."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.findings import Answer, some
from mklbench.analysis.results import Results
from mklbench.records.selection import Block, Choice, Estimate, Selection

MOST_NAMED = 6  # blocks in a list within a sentence
MOST_SELECTED_NAMED = 16
MOST_FEATURES = 5  # that are named for a block
SMALL_LOSS = 0.1  # of the score without a block, as a share of what that block gains alone
LEAST_P = 0.001  # that is shown as a number
# The fields of a block, and their columns in selection.csv.
ESTIMATES = {"alone": "score_alone", "gain": "gain", "lost": "score_lost"}


class Selected(NamedTuple):
    """One method's selection on one dataset."""

    dataset: str
    penalty: str
    selection: Selection
    score: str  # the name of its held-out score, as in a sentence
    title: str  # the dataset, and the penalty if the study has several


def selections(results: Results) -> list[Selected]:
    """Every selection that a study holds."""
    found = []
    for (dataset, penalty), totals in results.totals.items():
        selection = totals.first.selection
        if selection:
            metric = selection.metric
            score = results.metrics[metric].title if metric in results.metrics else metric
            title = f"{dataset}, under {penalty}" if len(results.methods) > 1 else dataset
            found.append(Selected(dataset, penalty, selection, score, title))
    return found


def _interval(name: str, estimate: Estimate | None) -> dict[str, float]:
    """An estimate's three cells: its value and the ends of its interval."""
    value = low = high = np.nan
    if estimate:
        value = estimate.value
        low, high = estimate.interval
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
    """A p-value as text."""
    return f"<{LEAST_P}" if p < LEAST_P else f"{p:.3f}"


def guarantee(choice: Choice) -> str:
    """The bound on false selections, in a sentence."""
    if choice.rule == "test":
        bounded = "The chance of selecting any block that adds nothing"
        bound = f"{100 * choice.bound:.2g}%"
    else:
        bounded = "The expected number of selected blocks that add nothing"
        bound = f"{choice.bound:.2g}"
    return f"{bounded} is at most about {bound}, if rows (or subjects) are independent."


def finding(selected: Selected) -> Iterator[str]:
    """What was selected and how surely, and which blocks could stand in for which."""
    choice = selected.selection.choice
    yield from _beyond_covariates(selected)
    yield from _verdict(choice)
    yield from _dispensable(choice)
    yield from _shared(choice, selected.score)


def _beyond_covariates(selected: Selected) -> Iterator[str]:
    """A sentence on whether any block adds to the covariates, if there are some."""
    selection = selected.selection
    measured = [(block.p_alone, block) for block in selection.choice.ranked if block.p_alone]
    if not (selection.covariates and measured):
        return
    p, block = min(measured, key=lambda pair: pair[0])
    covariates = some(list(selection.covariates), MOST_NAMED)
    evidence = f"p {chance(p)}"
    if block.gain and np.isfinite(block.gain.half_width):
        low, high = block.gain.interval
        evidence += (
            f"; paired gain in held-out {selected.score} {block.gain.value:+.3f}, 95% interval "
            f"{low:.3f} to {high:.3f}"
        )
    if block.predicts_alone:
        yield f"{block.name} adds to {covariates}, most surely of all blocks ({evidence})."
    else:
        nearest = f"{block.name} is nearest ({evidence})"
        yield f"No block alone is shown to add to {covariates}; {nearest}."


def _verdict(choice: Choice) -> Iterator[str]:
    """Sentences on what was selected, with its guarantee and any caveats."""
    chosen = [block.name for block in choice.ranked if block.selected]
    if chosen:
        names = some(chosen, MOST_SELECTED_NAMED)
        yield f"Selected {len(chosen)} of {len(choice.blocks):,}: {names}."
    else:
        yield f"Selected none of {len(choice.blocks):,}."
    yield guarantee(choice)
    if not choice.simulated:
        yield (
            "An earlier version made this selection, and broke that bound with rare classes, "
            "skewed targets, categories or covariates; run it again."
        )
    if choice.incomplete:
        yield (
            f"The tests leave out {choice.incomplete:,} row(s) that lack a covariate. With them, "
            "a block could be selected just for predicting the missing value."
        )
    refused = [block.name for block in choice.ranked if choice.is_refused(block)]
    if refused:
        names = some(refused, MOST_NAMED)
        yield f"Picked often, but not shown to add anything by their own tests: {names}."
    if choice.quota and len(chosen) >= choice.quota:
        yield (
            f"Each half-sample may pick only {choice.quota} blocks, so more may matter; raise "
            "--false-selections, or try --rule test."
        )


def _dispensable(choice: Choice) -> Iterator[str]:
    """A sentence on the selected blocks without which the rest are shown to lose little."""
    names = []
    for block in choice.ranked:
        if block.selected and block.lost and block.gain:
            _, most_lost = block.lost.interval
            if most_lost < SMALL_LOSS * block.gain.value:
                names.append(block.name)
    if names:
        which = names[0] if len(names) == 1 else f"any single one of {some(names, MOST_NAMED)}"
        yield f"Without {which}, the other blocks together score about as well."


def _shared(choice: Choice, score: str) -> Iterator[str]:
    """Sentences on the blocks that predict alone, and yet were not selected."""
    # A block's sharers are the blocks that hold most of what it tells.
    by_sharers: dict[frozenset[str], list[str]] = {}
    for block in choice.ranked:
        if block.predicts_alone and not block.selected:
            by_sharers.setdefault(frozenset(block.shares_with), []).append(block.name)
    unshared = by_sharers.pop(frozenset(), [])
    redundant = [name for names in by_sharers.values() for name in names]
    if redundant:
        sharers = set[str]().union(*by_sharers) - set(redundant)
        holders = [block.name for block in choice.ranked if block.name in sharers]
        alone = {b.name: f" ({score} {b.alone.value:#.3g})" for b in choice.blocks if b.alone}
        names = some([name + alone.get(name, "") for name in redundant], MOST_NAMED)
        yield (
            f"Not selected, but not useless: {names} can predict alone, with information "
            f"that is largely shared with {some(holders or ['one another'], MOST_NAMED)}."
        )
    if unshared:
        yield f"{some(unshared, MOST_NAMED)} can predict alone, but fell short of the rule."
        if choice.quota:
            yield "Where many blocks matter, they split the picks; --rule test finds more of them."


def leading_features(choice: Choice) -> Iterator[str]:
    """Sentences on the features that matter most within each view or group."""
    driven = [block for block in choice.ranked if block.drivers]
    if driven:
        yield (
            "The leading features below are only a ranking, and some may be noise. To test single "
            "features, run again with --kernels each-feature."
        )
    for block in driven:
        names = list(block.drivers)[:MOST_FEATURES]
        clear = any(block.drivers[name].value > block.drivers[name].half_width for name in names)
        caveat = "" if clear else " (within noise)"
        yield f"Leading in {block.name}: {', '.join(names)}{caveat}."


def on_lam(selection: Selection) -> Iterator[str]:
    """A sentence, if the fit to all blocks chose a lam at either end of its grid."""
    path = selection.path
    if len(path.lam) < 2:
        return
    if path.chosen <= min(path.lam):
        yield (
            "The fit to all blocks chose the smallest lam that was tried. A smaller one might "
            "score better, so the scores and effects may be understated."
        )
    elif path.chosen >= max(path.lam):
        yield "The fit to all blocks chose the largest lam that was tried: its simplest model."


def discoveries(results: Results) -> pd.DataFrame:
    """A selection rule's mean errors and power, at the largest n and over all swept settings."""
    cells = curves.recovery(results)
    columns = [name for name in cells if name.startswith("rule_")]
    largest = cells[cells["n_train"] == cells["n_train"].max()]
    means = largest.groupby(["family", "penalty", "n_train"], sort=False)[columns].mean()
    return means.dropna(how="all").reset_index()


def on_discoveries(results: Results) -> Iterator[Answer]:
    """A sentence on each method's power and false selections."""
    for row in discoveries(results).itertuples():
        yield Answer(
            row.family,
            f"{row.penalty} under the rule, at n = {row.n_train:g}: power {row.rule_power:.2f}, "
            f"and {row.rule_false:.2f} false selections against a bound of {row.rule_bound:.2f}.",
        )
