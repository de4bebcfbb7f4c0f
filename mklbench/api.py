"""Studies from Python. Keywords are the command line's options, with underscores."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from mklbench.analysis import curves, findings
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.data import in_memory
from mklbench.data.source import Source
from mklbench.harness.planning.study import Study
from mklbench.studies import outputs
from mklbench.studies.leaderboard import placing
from mklbench.studies.leaderboard.refresh import refresh
from mklbench.studies.leaderboard.standings import gathered
from mklbench.studies.runner import Runner


def compare(penalties: Any = "all", datasets: Any = (), **settings: Any) -> pd.DataFrame:
    """Compare methods on shared splits of some datasets, as `mklbench compare` does.

    It writes the study's folder with its report, and logs to MLflow. A second call with the same
    settings fits only what that folder lacks.

    Parameters
    ----------
    penalties : str, class, object, list or dict, default="all"
        The methods to compare. Each is a name such as ``"lp:p=2"``, a `Penalty` or `Method` or
        its class, or a scikit-learn estimator. A string may list names with commas, and a dict
        gives each method a label of your own.
    datasets : str, object or list, optional
        Names such as ``"additive:n=500"``, paths of tables, or `Dataset` and `Design` objects.
        With no data at all, the default suite runs.
    **settings
        The command's other options, with underscores for dashes. The commonest are:

        - ``X``, ``y``: data in memory, which is read as `make_dataset` reads it.
        - ``data``, ``target``, ``view``: data in files, with the other fields of `Source`.
        - ``baselines``: methods to show apart, or ``"none"``.
        - ``repeats``: the number of splits, or ``"auto"``. By default it is 10 for real data, and
          20 for a design.
        - ``interval``: a level such as 0.9, to get the coverage and width of prediction intervals.
        - ``decoys``: the number of permuted copies of features or views to add to real data.
        - ``focus``: the method that the study is about, whose pairs alone are then tested.
        - ``kernels``, ``loss``, ``metric``, ``seed``: how every method is fitted and judged.
        - ``out``: the study's folder, by default under mklbench-results/.
        - ``jobs``, ``scheduler``: the number of worker processes, or a Dask scheduler's address.

    Returns
    -------
    pandas.DataFrame
        The rows of results.csv: one for each dataset, method and repeat. A fit that failed has a
        row too, whose ``status`` and ``reason`` say so.

    Raises
    ------
    InputError
        If a setting or the data cannot be used, or ``out`` holds something else.

    Examples
    --------
    >>> rows = mklbench.compare(["l1", "lp:p=2"], "diabetes", repeats=2)  # doctest: +SKIP
    >>> rows.groupby("penalty")["rmse"].mean()  # doctest: +SKIP
    """
    return _run("compare", penalties, datasets, settings).rows


def rates(penalties: Any = "all", datasets: Any = (), **settings: Any) -> pd.DataFrame:
    """Measure how fast each method's error falls with more rows, as `mklbench rates` does.

    Parameters
    ----------
    penalties : str, class, object, list or dict, default="all"
        The methods, as in `compare`.
    datasets : str, object or list, optional
        As in `compare`. Only on a `Design` can a rate be set beside the penalty's theory.
    **settings
        Those of `compare`, and:

        - ``sizes``: the numbers of training rows along each curve.
        - ``vary``: a dict of parameters to sweep, each with its values.
        - ``lam_rule``: how lam is chosen, by default from the schedule of the penalty's theory.

    Returns
    -------
    pandas.DataFrame
        The rows of rates.csv: the log-log slope of each curve, with its 95% interval.
    """
    return curves.rates(_run("rates", penalties, datasets, settings))


def recovery(penalties: Any = "all", datasets: Any = (), **settings: Any) -> pd.DataFrame:
    """Map where each penalty finds a design's true kernels, as `mklbench recovery` does.

    Parameters
    ----------
    penalties : str, class, object, list or dict, default="all"
        The methods, as in `compare`.
    datasets : str, Design or list, optional
        Designs, or their names. Real data has no known truth, and is refused.
    **settings
        Those of `compare`, and:

        - ``sizes``: the numbers of training rows, by default 50, 100, 200 and 400.
        - ``vary``: a dict of parameters to sweep, each with its values.
        - ``rule``: a rule of selection whose false selections and power are measured too.

    Returns
    -------
    pandas.DataFrame
        The rows of recovery.csv: how well each penalty does on each design, at each size.
    """
    return curves.recovery(_run("recovery", penalties, datasets, settings))


def leaderboard(
    penalties: Any = (), datasets: Any = (), *, track: str | Sequence[str] = (), **settings: Any
) -> pd.DataFrame:
    """Rank methods among the leaderboard's stored results, as `mklbench leaderboard` does.

    Parameters
    ----------
    penalties : str, class, object, list or dict, optional
        Newcomers, as in `compare`, to fit on the board's splits. With none, the stored results
        are ranked as they are, and nothing is fitted.
    datasets : str or list, optional
        Names or suites. With `track`, they pick among that track's datasets.
    track : str or list of str, optional
        Any of "tables", "multi-view", "decoys", "wide", "large" and "survival", or "all". If no
        data is named, all are shown, and a newcomer joins "tables" and "decoys".
    **settings
        ``out``, ``jobs``, ``scheduler``, ``plugins`` and the like. A setting that would change the
        board's protocol is refused.

    Returns
    -------
    pandas.DataFrame
        The rows of leaderboard.csv: each method's mean rank and costs, the best first. With
        several tracks, the columns ``mean_rank_TRACK`` have its rank on each.
    """
    tracks = track.replace(",", " ").split() if isinstance(track, str) else list(track or ())
    study, runner = _parse("leaderboard", penalties, datasets, settings)
    if study.refresh:
        results = refresh(study, runner, tracks)
    elif placing.has_newcomers(study):
        results = _execute(placing.with_newcomers(study, runner.say, tracks), runner)
    else:
        results = placing.read(study, runner.out, tracks)
        outputs.write(results)
    return gathered(results).table()


def _run(kind: str, penalties: Any, datasets: Any, settings: dict[str, Any]) -> Results:
    study, runner = _parse(kind, penalties, datasets, settings)
    return _execute(study, runner)


def _parse(
    kind: str, penalties: Any, datasets: Any, settings: dict[str, Any]
) -> tuple[Study, Runner]:
    """Split the keywords into a `Study` (what to run) and a `Runner` (where and how)."""

    def take(owner: type) -> dict[str, Any]:
        """Remove the settings that are fields of the dataclass `owner`, and return them."""
        return {f.name: settings.pop(f.name) for f in fields(owner) if f.name in settings}

    runner_settings = take(Runner)
    files = take(Source)
    if "X" in settings or "y" in settings:
        # Some of the options for files apply to data in memory too.
        options = {key: files.pop(key) for key in in_memory.OPTIONS if key in files}
        if datasets or files:
            raise InputError(f"X and y cannot go with `{next(iter(files), 'datasets')}`")
        X, y = settings.pop("X", None), settings.pop("y", None)
        datasets = [in_memory.make_dataset(X, y, **options)]
    study = Study(kind=kind).but(penalties=penalties, datasets=datasets, files=files, **settings)
    out = runner_settings.pop("out", None)
    runner = Runner(out=Path(out) if out else None, **runner_settings)
    return study.anchored(Path.cwd()), runner


def _execute(study: Study, runner: Runner) -> Results:
    """Run a study, and print its notes, its problems and where its report is."""
    results = runner.run(study)
    for sentence in [*findings.notes(results), *findings.problems(results)]:
        runner.say(sentence)
    runner.say(f"Report: {results.folder / 'report.html'}")
    return results
