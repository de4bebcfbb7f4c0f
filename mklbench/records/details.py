"""What is kept of a fit beside its row, for the report's other tables and its figures."""

from collections.abc import Mapping

from mklbench.records.frozen import Frozen, Number
from mklbench.records.selection import Selection

Series = tuple[Number, ...]


class ViewUse(Frozen):
    """How much a fit relies on one view."""

    selected: float  # 0 or 1
    norm: Number
    score_lost: Number | None = None  # by a refit without the view
    loss_added: Number | None = None


class Effect(Frozen):
    """A fitted component on a grid of its one feature."""

    x: Series
    f: tuple[Series, ...]  # (outputs, points)


class Reliance(Frozen):
    """The norms of the selected kernels on the test rows, by name."""

    components: Mapping[str, Number] = {}
    classes: Mapping[str, Mapping[str, Number]] = {}  # class -> kernel -> norm, for three or more
    views: Mapping[str, ViewUse] = {}
    effects: Mapping[str, Effect] = {}


class Shares(Frozen):
    """Shares of the variance by name, each with the low and the high end of its 95% interval."""

    kernels: Mapping[str, Series]
    views: Mapping[str, Series]
    noise: Series


class LamPath(Frozen):
    """The tuned penalty at each lam of its grid."""

    lam: Series
    chosen: int
    kept: tuple[int, ...]
    score: Series
    norms: Mapping[str, Series]


class Details(Frozen):
    """All that a record holds beside its cells in results.csv."""

    trace: tuple[tuple[int, Number, Number], ...] = ()  # iteration, seconds, gap
    reliance: Reliance = Reliance()
    shares: Shares | None = None
    path: LamPath | None = None
    score_name: str = ""  # the score of `path` and of the views; if empty, the target's row score
    selection: Selection | None = None
    # On a fixed test set, for each judged score: one value for each independent part of the test
    # rows, whose mean is the score and whose spread gives its standard error.
    parts: Mapping[str, Series] = {}
    by_target: Mapping[str, Series] = {}  # of several targets: by metric, the score on each
    # On a leaderboard: the CPU time of the reference method on the same split, in the same run.
    reference_seconds: Number | None = None
