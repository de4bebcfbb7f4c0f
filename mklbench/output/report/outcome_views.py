"""Survival curves by held-out risk, and the table of several targets' scores."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from mklbench.analysis import outcomes
from mklbench.analysis.comparison import Comparison
from mklbench.output import style
from mklbench.output.style import Picture
from mklbench.output.tables import Table
from mklbench.output.text import plot_label
from mklbench.records.risk_groups import RiskGroup

LINES = {"low": ("#0072B2", "-"), "middle": ("#888888", "--"), "high": ("#D55E00", "-.")}
MOST_PANELS = 4
MOST_TARGETS = 40  # that are shown; the table's CSV has all
CAPTION = (
    "Observed survival (Kaplan-Meier) of the rows in each third of the risk, as predicted by fits "
    "that did not see them. The further apart the curves, the better the ranking."
)


def survival(comparison: Comparison) -> Picture | None:
    """The curves of the best methods on a survival dataset, and of the covariates alone."""
    if not comparison.info.target_type.is_censored:
        return None
    results = comparison.results
    groups = outcomes.held_out_risk_groups(results, comparison.dataset)
    # A constant risk gives one group, which shows nothing.
    ranking = [label for label in comparison.methods if len(groups.get(label, ())) > 1]
    if not ranking:
        return None
    sign = results.quantities[comparison.headline].sign
    ranking.sort(key=lambda label: -sign * comparison.mean(comparison.headline, label))
    featureless = [label for label in ranking if results.methods[label].featureless][:1]
    others = [label for label in ranking if label not in featureless]
    shown = others[: MOST_PANELS - len(featureless)] + featureless
    return by_risk({label: groups[label] for label in shown})


def by_risk(groups_by_title: Mapping[str, Sequence[RiskGroup]]) -> Picture:
    """A panel of curves for each title."""
    count = len(groups_by_title)
    height = 2.2 if count == 1 else 1.7
    figure, grid = style.panels(count, 2, height=height, width=style.COLUMN, sharey=True)
    for axes, (title, groups) in zip(grid, groups_by_title.items()):
        _draw(axes, groups)
        axes.set_title(plot_label(title, 22), fontsize=9)
    figure.supxlabel("time", fontsize=9)
    figure.supylabel("share without the event", fontsize=9)
    lines = {str(line.get_label()): line for axes in grid for line in axes.lines}
    figure.legend(
        lines.values(), lines, loc="outside upper center", ncols=3, frameon=False, fontsize=8
    )
    return Picture("survival", CAPTION, figure)


def _draw(axes: Axes, groups: Sequence[RiskGroup]) -> None:
    for group in groups:
        colour, dashes = LINES[group.name]
        label = f"{group.name} risk"
        axes.step(group.times, group.survival, dashes, where="post", color=colour, label=label)
    axes.set(ylim=(-0.02, 1.02), xlim=(0, None))


def targets(comparison: Comparison) -> Table | None:
    """Each method's mean score on each of several targets."""
    if not comparison.info.targets:
        return None
    scores = outcomes.target_scores(comparison.results)
    if scores.empty:
        return None
    metric = comparison.headline if comparison.headline in scores else "r2"
    own = scores[scores["dataset"] == comparison.dataset]
    means = own.pivot_table(metric, "target", "penalty")
    means = means.reindex(index=comparison.info.targets, columns=comparison.methods)
    cells = means.head(MOST_TARGETS).map("{:.3g}".format, na_action="ignore").fillna("")
    which = "each target" if len(means) <= MOST_TARGETS else f"the first {MOST_TARGETS} targets"
    title = comparison.results.quantities[metric].title
    caption = f"The mean {title} on {which}. The other scores are means over the targets"
    return Table("targets", caption, cells.reset_index(), means.reset_index())
