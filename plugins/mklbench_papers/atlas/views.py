"""The atlas's guide, maps and tables."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure

from mklbench import Contest, Picture, Rules, Table, panels
from mklbench_papers.atlas.claims import AVERAGE, Scores
from mklbench_papers.checks import SEEDS

CLOSEST = 3  # methods that the guide names in each regime
MARKS = (
    "A star is the leader of its column, and a dot cannot be ruled out as best. Each column is "
    "one run, which nothing else has checked."
)


def _names(methods: list[str]) -> str:
    return ", ".join(f"`{method}`" for method in methods)


def guide(scores: Scores, amount: Callable[[float], str]) -> str:
    """A line for each regime, with its closest methods and widest lead. `amount` writes a gap."""
    lines = []
    for regime in scores.regimes:
        gaps = scores.worst_gaps(regime).nsmallest(CLOSEST, keep="all")
        closest = ", ".join(f"`{method}` {amount(gap)}" for method, gap in gaps.items())
        leads = "No clear lead lasts"
        claims = scores.claims(regime)
        if claims:
            leads = f"Clearly ahead of {_names(claims[0].behind)}: {_names(claims[0].ahead)}"
        lines.append(f"- *{regime.capitalize()}.* Closest: {closest}. {leads}.")
    return "\n".join(lines)


def headline(error: Scores, recovery: Scores) -> Table:
    """A row for each regime, with the method that is closest to the best in all its runs."""

    def closest(scores: Scores, regime: str, amount: Callable[[float], str]) -> str:
        if regime not in scores.regimes:
            return ""
        gaps = scores.worst_gaps(regime).nsmallest(1)
        return ", ".join(f"{method} (within {amount(gap)})" for method, gap in gaps.items())

    def lead(regime: str) -> str:
        claims = error.claims(regime)
        if not claims:
            return "none"
        return f"{', '.join(claims[0].ahead)} over {len(claims[0].behind)} other(s)"

    rows = [
        {
            "regime": regime,
            "lowest test error": closest(error, regime, as_percent),
            "widest lead that holds in every run": lead(regime),
            "best support F1": closest(recovery, regime, "{:.2f}".format),
        }
        for regime in error.regimes
    ]
    caption = "The method that stays closest to the best through all runs of a regime"
    return Table("headline", caption, pd.DataFrame(rows))


def as_percent(log_ratio: float) -> str:
    """By how much one error exceeds another."""
    return f"{np.expm1(log_ratio):.1%}"


def regimes(designs: dict[str, str], error: Scores, recovery: Scores) -> Table:
    """A row for each regime, with its design and how many of its leads last."""

    def counts(scores: Scores, regime: str) -> str:
        """Write "a of b": b leads hold under both seeds, and a of those in every run."""
        leads = scores.leads.get(regime)
        if leads is None:
            return ""
        return f"{len(leads.dropna())} of {len(leads.dropna(subset=list(SEEDS)))}"

    rows = [
        (regime, designs.get(regime, ""), counts(error, regime), counts(recovery, regime))
        for regime in error.regimes
    ]
    caption = "The regimes, and how many of the leads that hold under both seeds survive all checks"
    return Table(
        "regimes", caption, pd.DataFrame(rows, columns=["regime", "design", "error", "F1"])
    )


def of_error(scores: Scores) -> Iterator[Table | Picture]:
    """The maps and tables of the test error."""

    def above_best(merits: pd.DataFrame) -> pd.DataFrame:
        return 100 * np.expm1(merits.max() - merits)

    title = "test error above the least, %"
    figure = _maps(scores, above_best, title, "cividis_r", PowerNorm(0.5, 0, 50))
    yield Picture("error", f"Test error. {MARKS}", figure)
    cells = above_best(_at_base(scores)).map("{:.1f}".format).reset_index()
    yield Table("error", "Test error above the least, in per cent, over both seeds", cells)
    yield _all_claims(scores, "error")


def of_recovery(scores: Scores) -> Iterator[Table | Picture]:
    """The maps and tables of support F1."""
    figure = _maps(scores, lambda means: means, "support F1", "cividis", Normalize(0, 1))
    yield Picture("recovery", f"Support F1 at the tuned lam. {MARKS}", figure)
    cells = _at_base(scores).map("{:.2f}".format).reset_index()
    yield Table("recovery", "Support F1, over both seeds", cells)
    yield _all_claims(scores, "support F1")


def _at_base(scores: Scores) -> pd.DataFrame:
    """The means on the unchanged designs by method and regime, the best on average first."""
    means = scores.draws.query("run in @SEEDS").groupby("regime", sort=False).mean().T
    return means.sort_values(AVERAGE, ascending=False, kind="stable")


def _all_claims(scores: Scores, measure: str) -> Table:
    rows = [
        (regime, ", ".join(claim.ahead), ", ".join(claim.behind))
        for regime in scores.regimes
        for claim in scores.claims(regime)
    ]
    cells = pd.DataFrame(rows, columns=["regime", "these", "are ahead of these"])
    return Table("claims", f"Every lead in {measure} that lasts", cells)


def _maps(
    scores: Scores,
    shown: Callable[[pd.DataFrame], pd.DataFrame],
    title: str,
    colours: str,
    norm: Normalize,
) -> Figure:
    """A heat map for each regime, with a row for each method and a column for each run.

    `shown` turns the mean scores into the numbers that are coloured.
    """
    methods = list(_at_base(scores).index)
    figure, grid = panels(len(scores.regimes), height=1 + 0.16 * len(methods), sharey=True)
    for axes, regime in zip(grid, scores.regimes):
        runs = scores.runs(regime)
        means = pd.DataFrame({run: draws.mean() for run, draws in runs.items()}).loc[methods]
        mesh = axes.imshow(shown(means), cmap=colours, norm=norm, aspect="auto")
        for column, draws in enumerate(runs.values()):
            _mark_leaders(axes, column, draws, methods)
        axes.set_xticks(range(len(runs)), runs, rotation=90)
        axes.set_yticks(range(len(methods)), methods)
        axes.set_title(regime, fontsize=10)
    figure.colorbar(mesh, ax=grid, label=title, location="top", shrink=0.5, aspect=30)
    return figure


def _mark_leaders(axes: Axes, column: int, draws: pd.DataFrame, methods: list[str]) -> None:
    """Put a star on the leader of one run, and a dot on each method that is level with it."""
    standing = Contest(draws, Rules(margin=0)).standing(methods)
    for marker, size, marked in (("*", 9, [standing.leader]), ("o", 4, standing.level)):
        rows = [methods.index(method) for method in marked]
        axes.plot([column] * len(rows), rows, marker, ms=size, c="k", mec="w", mew=0.5)
