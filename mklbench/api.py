"""Studies from Python. Keywords are the command line's options, with underscores."""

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
from mklbench.studies.kinds.leaderboard import gathered
from mklbench.studies.leaderboard import placing
from mklbench.studies.runner import Runner


def compare(penalties: Any = "all", datasets: Any = (), **settings: Any) -> pd.DataFrame:
    """The rows of results.csv. Penalties may be names, classes, objects or scikit-learn
    estimators, in a list or in a dict by label.

    Give `X` and `y` for data in memory, or `data`, `target`, `view` and so on for files.
    """
    return _run("compare", penalties, datasets, settings).rows


def rates(penalties: Any = "all", datasets: Any = (), **settings: Any) -> pd.DataFrame:
    """The rows of rates.csv."""
    return curves.rates(_run("rates", penalties, datasets, settings))


def recovery(penalties: Any = "all", datasets: Any = (), **settings: Any) -> pd.DataFrame:
    """The rows of recovery.csv."""
    return curves.recovery(_run("recovery", penalties, datasets, settings))


def leaderboard(penalties: Any = (), datasets: Any = (), **settings: Any) -> pd.DataFrame:
    """The rows of leaderboard.csv, with these penalties placed among the board's methods."""
    study, runner = _parse("leaderboard", penalties, datasets, settings)
    if placing.has_newcomers(study):
        results = _execute(placing.with_newcomers(study, runner), runner)
    else:
        results = placing.read(study, runner.out)
        outputs.write(results)
    return gathered(results).table()


def _run(kind: str, penalties: Any, datasets: Any, settings: dict[str, Any]) -> Results:
    return _execute(*_parse(kind, penalties, datasets, settings))


def _parse(
    kind: str, penalties: Any, datasets: Any, settings: dict[str, Any]
) -> tuple[Study, Runner]:
    def take(owner: type) -> dict[str, Any]:
        return {f.name: settings.pop(f.name) for f in fields(owner) if f.name in settings}

    where, files = take(Runner), take(Source)
    if "X" in settings or "y" in settings:
        options = {key: files.pop(key) for key in in_memory.OPTIONS if key in files}
        if datasets or files:
            raise InputError(f"X and y cannot go with `{next(iter(files), 'datasets')}`")
        X, y = settings.pop("X", None), settings.pop("y", None)
        datasets = [in_memory.make_dataset(X, y, **options)]
    study = Study(kind=kind).but(penalties=penalties, datasets=datasets, files=files, **settings)
    runner = Runner(out=Path(out) if (out := where.pop("out", None)) else None, **where)
    return study.anchored(Path.cwd()), runner


def _execute(study: Study, runner: Runner) -> Results:
    results = runner.run(study)
    for sentence in [*findings.notes(results), *findings.problems(results)]:
        runner.say(sentence)
    runner.say(f"Report: {results.folder / 'report.html'}")
    return results
