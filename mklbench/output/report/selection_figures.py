"""Pictures of a selection. Each is drawn on given axes, for the report and the displays alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mklbench.data.targets import TargetType
from mklbench.output import style
from mklbench.output.report import outcome_views
from mklbench.output.style import Picture
from mklbench.output.text import plot_label
from mklbench.records.selection import Block, Choice, Curve, NormPath, Reliability, Selection

MOST_BARS = 25
MOST_LINES = 8  # of a path that are named
LEAST_DRAWN_P = 1e-10
CHOSEN = "#0072B2"  # the colour of a selected block
OTHER = "#BBBBBB"
TONES = (CHOSEN, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", *style.SPARE)


def _tone(position: int) -> str:
    return TONES[position % len(TONES)]


def _line(position: int) -> dict[str, Any]:
    return {"color": _tone(position), "linestyle": style.DASHES[position % len(style.DASHES)]}


def draw_effect(axes: Axes, name: str, curve: Curve, target: TargetType) -> None:
    """Draw one feature's component for each output, with its band and a rug of the feature."""
    several = len(curve.f) > 1
    for k, (f, half) in enumerate(zip(np.array(curve.f), np.array(curve.half_width))):
        label = plot_label(target.output_names[k]) if several else None
        axes.plot(curve.x, f, **_line(k), label=label)
        axes.fill_between(curve.x, f - half, f + half, color=_tone(k), alpha=0.2, linewidth=0)
    rug = axes.get_xaxis_transform()
    axes.vlines(curve.rug, 0, 0.04, transform=rug, color="black", linewidth=0.5)
    axes.set_xlabel(plot_label(name, 24), fontsize=9)
    towards = f"towards {plot_label(target.favoured, 16)}" if target.favoured else "effect"
    axes.set_ylabel(target.output_words.removeprefix("the ") or towards, fontsize=9)
    if several and axes is axes.figure.axes[0]:
        axes.legend(frameon=False, fontsize=8)


def draw_path(axes: Axes, path: NormPath) -> None:
    """Draw each block's norm against lam. The largest at the chosen lam are named."""
    chosen = int(np.abs(np.log(np.array(path.lam) / path.chosen)).argmin())
    largest_first = sorted(path.norms, key=lambda name: -path.norms[name][chosen])
    for k, name in enumerate(largest_first):
        norms = path.norms[name]
        if k < MOST_LINES and any(norms):
            axes.plot(path.lam, norms, **_line(k), label=plot_label(name, 20), zorder=3)
        else:
            axes.plot(path.lam, norms, color=OTHER, linewidth=0.8)
    axes.axvline(path.chosen, color="black", linestyle=":", label="chosen lam")
    axes.set(xscale="log", xlabel="lam", ylabel="norm (root mean square)")
    axes.invert_xaxis()
    style.plain_log_axis(axes.xaxis)
    axes.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))


def draw_evidence(axes: Axes, choice: Choice) -> None:
    """Draw selection frequencies, or under the rule `test` the p-values, with their threshold."""
    shown = choice.ranked[:MOST_BARS]
    if choice.threshold:
        _draw_frequencies(axes, shown, choice.threshold)
    else:
        _draw_p_values(axes, shown, choice.bound)
    axes.set_yticks(range(len(shown)), [_bar_label(block) for block in shown])
    axes.set_ylim(len(shown) - 0.4, -0.6)
    spacing = {"handlelength": 1.2, "handletextpad": 0.4, "columnspacing": 1, "borderaxespad": 0}
    axes.legend(
        frameon=False, fontsize=8, ncols=3, loc="lower right", bbox_to_anchor=(1, 1), **spacing
    )


def _bar_label(block: Block) -> str:
    """A block's name, and whether its bar is short because another block tells the same."""
    is_shared = block.shares_with and not block.selected
    return plot_label(block.name) + (" (shared)" if is_shared else "")


def _colours(blocks: Sequence[Block]) -> list[str]:
    return [CHOSEN if block.selected else OTHER for block in blocks]


def _draw_frequencies(axes: Axes, blocks: Sequence[Block], threshold: float) -> None:
    """Draw a bar for the share of half-samples that pick each block."""
    shares = [block.frequency or 0.0 for block in blocks]
    axes.barh(range(len(blocks)), shares, color=_colours(blocks))
    axes.axvline(threshold, color="black", linestyle=":", label=f"{threshold:.0%} needed")
    axes.set(xlim=(0, 1), xlabel="share of half-samples")


def bar_length(p: float) -> float:
    """Where a p-value is drawn: at -log10 p, but no further out than `LEAST_DRAWN_P`."""
    return float(-np.log10(max(p, LEAST_DRAWN_P)))


def _draw_p_values(axes: Axes, blocks: Sequence[Block], level: float) -> None:
    """Draw a bar for each block's p added, and a dot for its p alone if that was measured."""
    added = [0.0 if block.p is None else bar_length(block.p) for block in blocks]
    axes.barh(range(len(blocks)), added, color=_colours(blocks), label="p added")
    axes.axvline(bar_length(level), color="black", linestyle=":", label=f"p = {level:g}")
    alone = {row: bar_length(b.p_alone) for row, b in enumerate(blocks) if b.p_alone is not None}
    if alone:
        lengths, rows = list(alone.values()), list(alone)
        axes.plot(lengths, rows, "ko", mfc="white", ms=4, label="p alone", clip_on=False, zorder=3)

    longest = max(*added, *alone.values(), 2 * bar_length(level))
    axes.set(xlim=(0, 1.05 * longest), xlabel="p-value")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda length, _: _p_label(length))


def _p_label(length: float) -> str:
    """The p-value that a bar of this length stands for."""
    label = f"{10.0**-length:g}".replace("e-0", "e-")
    return f"≤{label}" if length >= bar_length(LEAST_DRAWN_P) else label


def _draw_reliability(axes: Axes, curves: Mapping[str, Reliability]) -> None:
    """Draw what was observed against what was predicted, beside the diagonal."""
    for k, (name, curve) in enumerate(curves.items()):
        axes.plot(
            curve.predicted, curve.observed, marker="o", **_line(k), label=plot_label(name, 20)
        )
    start = next(iter(curves.values())).predicted[0]
    axes.axline((start, start), slope=1, color="black", linestyle=":")
    if "" in curves:  # the one curve of a target without classes
        axes.set(xlabel="predicted", ylabel="observed mean")
        return
    axes.set(xlabel="predicted probability", ylabel="observed share")
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    axes.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))


def pictures(selection: Selection, target: TargetType) -> Iterator[Picture]:
    """The report's figures of a selection: the evidence, any effects, the path, calibration."""
    choice = selection.choice
    bars = min(len(choice.blocks), MOST_BARS)
    figure, (axes,) = style.panels(1, height=0.6 + 0.18 * bars, width=style.COLUMN)
    draw_evidence(axes, choice)
    caption = "The evidence for each block. To be selected, its bar must reach the dotted line."
    yield Picture("evidence", caption, figure)

    if selection.effects:
        figure, grid = style.panels(
            len(selection.effects), columns=2, height=1.4, width=style.COLUMN
        )
        for axes, (name, curve) in zip(grid, selection.effects.items()):
            draw_effect(axes, name, curve, target)
        caption = (
            "The selected numeric features' components, with rugs. The 95% band is of the "
            "fit's variation between samples; the penalty also shrinks it towards zero."
        )
        yield Picture("effects", caption, figure)

    figure, (axes,) = style.panels(1, height=2.2, width=style.COLUMN)
    draw_path(axes, selection.path)
    caption = (
        "The leading blocks' norms as the penalty eases, and the lam that predicts best. A "
        "kernel's norm is the root mean square of its component over the rows, and a block's is "
        "the root sum of squares of its kernels' norms."
    )
    yield Picture("path", caption, figure)

    if selection.risk_groups:
        yield outcome_views.by_risk({"all blocks": selection.risk_groups})
        return
    figure, (axes,) = style.panels(1, height=2.2, width=style.COLUMN)
    _draw_reliability(axes, selection.reliability)
    caption = "Calibration of the held-out predictions from all blocks, in bins of equal size."
    yield Picture("calibration", caption, figure)
