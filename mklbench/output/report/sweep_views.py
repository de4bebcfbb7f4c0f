"""Figures and tables of a sweep: scores against each dial, and the map of who wins."""

import textwrap
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from mklbench.analysis.sweeps import Sweep
from mklbench.output import style
from mklbench.output.style import Picture
from mklbench.output.tables import Table
from mklbench.output.text import plot_label, printable

MOST_LINES = 3  # that name the penalties which tie with a cell's leader


def _facets(rows: pd.DataFrame, dials: list[str]) -> dict[str, pd.DataFrame]:
    """The rows at each setting of these dials, by its title."""
    parts = rows.groupby(dials) if dials else [((), rows)]
    return {", ".join(f"{k} = {v:g}" for k, v in zip(dials, at)): part for at, part in parts}


def scores_along(sweep: Sweep, metric: str, dial: str) -> Picture | None:
    means, methods = sweep.means(metric), sweep.results.methods
    if dial not in means or means[dial].nunique() < 2:
        return None
    # A line joins the methods that differ only in this dial.
    names = {label: method.without(dial, label) for label, method in methods.items()}
    styles = style.line_styles({names[label]: method for label, method in methods.items()})
    facets = _facets(means, [other for other in sweep.design_dials if other != dial])
    figure, grid = style.panels(
        len(facets), 2 if len(facets) in (2, 4) else 3, 2.0, style.COLUMN, sharey=True
    )
    ticks, title = sorted(means[dial].dropna().unique()), sweep.results.quantities[metric].title
    for axes, (setting, rows) in zip(grid, facets.items()):
        for name, line in rows.sort_values(dial).groupby(rows["penalty"].map(names), sort=False):
            look = styles[name]
            if line[dial].isna().all():  # it has no such parameter, and is level
                line = pd.concat([line, line]).assign(**{dial: [ticks[0], ticks[-1]]})
                look = styles[name] = look | {"marker": ""}
            axes.plot(line[dial], line["mean"], **look)
            band = line[[dial, "low", "high"]].to_numpy(float).T
            axes.fill_between(*band, color=look["color"], alpha=0.12, linewidth=0)
        if 0 < 8 * ticks[0] <= ticks[-1]:
            axes.set_xscale("log")
        axes.set_xticks(ticks, [f"{tick:.3g}" if tick % 1 else f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
        axes.set_xlabel(plot_label(dial))
        axes.set_title(plot_label(setting), fontsize=style.TEXT)
    figure.supylabel(title, fontsize=style.TEXT + 1)
    # A method is off the scale if it is far worse than the others throughout.
    merits = means.groupby("penalty")["mean"].mean() * sweep.results.quantities[metric].sign
    far = merits.index[style.far_behind(merits, (means["high"] - means["low"]).median() / 2)]
    if len(far):
        style.limit(
            grid[0].set_ylim, means.loc[~means["penalty"].isin(far), ["mean", "low", "high"]]
        )
    style.legend(figure, {name: styles[name] for name in means["penalty"].map(names).unique()})
    caption = f"Mean {title} against {dial}, with 95% bands.{style.off_scale(far)}"
    return Picture(f"{metric}-by-{dial}", caption, figure)


def winners_map(sweep: Sweep, metric: str) -> Picture | None:
    if len(sweep.design_dials) < 2 or (found := sweep.standings(metric)).empty:
        return None
    x, y, *others = sweep.design_dials
    facets, colours = _facets(found, others), style.colours(sweep.results.methods)
    xs, ys = sorted(set(found[x])), sorted(set(found[y]))
    figure, grid = style.panels(len(facets), columns=1, height=0.3 + 0.8 * len(ys))
    figure.set_figwidth(max(style.COLUMN, 0.55 + 1.15 * len(xs)))
    for axes, (setting, cells) in zip(grid, facets.items()):
        for cell in cells.to_dict("records"):
            corner = xs.index(cell[x]), ys.index(cell[y])
            _draw_cell(axes, corner, colours[cell["leader"]], cell["leader"], cell["level"])
        axes.set(xlim=(0, len(xs)), ylim=(0, len(ys)), xlabel=plot_label(x), ylabel=plot_label(y))
        for axis, values in ((axes.xaxis, xs), (axes.yaxis, ys)):
            axis.set_ticks([k + 0.5 for k in range(len(values))], [f"{v:g}" for v in values])
        axes.set_title(plot_label(setting), fontsize=style.TEXT)
    caption = (
        f"The leading penalty in {sweep.results.quantities[metric].title}. A filled cell has a "
        "winner. An open one is a tie with those that cannot be ruled out as best."
    )
    return Picture(f"{metric}-winners", caption, figure)


def _draw_cell(
    axes: Axes, corner: tuple[int, int], colour: str, leader: str, level: list[str]
) -> None:
    x, y = corner
    face = "none" if level else (colour, 0.45)
    axes.add_patch(Rectangle((x + 0.03, y + 0.04), 0.94, 0.92, facecolor=face, edgecolor=colour))
    lines = textwrap.wrap(printable(f"ties with {', '.join(level)}"), 17) if level else ["wins"]
    if len(lines) > MOST_LINES:
        lines = ["ties with", f"{len(level)} other{'s' * (len(level) > 1)}"]
    look: dict[str, Any] = {"ha": "center", "fontsize": style.TEXT, "in_layout": False}
    axes.text(x + 0.5, y + 0.74, plot_label(leader, 14), weight="bold", **look)
    axes.text(x + 0.5, y + 0.66, "\n".join(map(plot_label, lines)), va="top", **look)


def winners(sweep: Sweep, metric: str) -> Table | None:
    if not sweep.design_dials or (found := sweep.standings(metric)).empty:
        return None
    cells = found[sweep.design_dials].map("{:g}".format)
    cells["leads"] = found["leader"]
    cells["not ruled out"], cells["behind"] = (found[k].map(", ".join) for k in ("level", "behind"))
    caption = f"Who leads in {sweep.results.quantities[metric].title} on {sweep.family}"
    return Table(f"{metric}-leaders", caption, cells, keys=len(sweep.design_dials))


def of_sweep(sweep: Sweep) -> Iterator[Table | Picture | None]:
    for metric in sweep.metrics:
        yield winners_map(sweep, metric)
        yield winners(sweep, metric)
        for dial in (*sweep.design_dials, *sweep.method_dials):
            yield scores_along(sweep, metric, dial)
