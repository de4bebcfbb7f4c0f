"""Studies from Python. Keywords are the command line's options, with underscores."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mklbench.analysis import curves, findings
from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.data import frames
from mklbench.data.dataset import Dataset
from mklbench.data.source import Source
from mklbench.estimators import MKLRegressor
from mklbench.harness.study import Study, StudyKind
from mklbench.studies.runner import Runner


def compare(penalties: Any = "all", datasets: Any = (), **settings: Any) -> pd.DataFrame:
    """The rows of results.csv. Penalties may be names, classes or objects.

    Give `X` and `y` for data in memory, or `data`, `target`, `view` and so on for files.
    """
    return _run("compare", penalties, datasets, settings).rows


def rates(penalties: Any = "all", datasets: Any = (), **settings: Any) -> pd.DataFrame:
    """The rows of rates.csv."""
    return curves.rates(_run("rates", penalties, datasets, settings))


def recovery(penalties: Any = "all", datasets: Any = (), **settings: Any) -> pd.DataFrame:
    """The rows of recovery.csv."""
    return curves.recovery(_run("recovery", penalties, datasets, settings))


def _run(kind: StudyKind, penalties: Any, datasets: Any, settings: dict[str, Any]) -> Results:
    def take(owner: type) -> dict[str, Any]:
        return {f.name: settings.pop(f.name) for f in fields(owner) if f.name in settings}

    where, files = take(Runner), take(Source)
    if "X" in settings or "y" in settings:
        if datasets or files.keys() - {"task"}:
            raise InputError("give X and y, or other datasets, but not both")
        datasets = [
            _in_memory(settings.pop("X", None), settings.pop("y", None), files.pop("task", None))
        ]
    study = Study(kind=kind).but(penalties=penalties, datasets=datasets, files=files, **settings)
    runner = Runner(out=Path(out) if (out := where.pop("out", None)) else None, **where)
    results = runner.run(study.anchored(Path.cwd()))
    for sentence in [*findings.notes(results), *findings.problems(results)]:
        runner.say(sentence)
    runner.say(f"Report: {results.folder / 'report.html'}")
    return results


def _in_memory(X: Any, y: Any, task: str | None) -> Dataset:
    if X is None or y is None or len(X) != len(y):
        raise InputError("X and y go together, with the same number of rows")
    samples, schema = frames.training_samples(
        MKLRegressor(kernels="precomputed" if np.ndim(X) == 3 else "default"), X
    )
    target = pd.Series(np.asarray(y)).infer_objects()
    if target.isna().any() or target.nunique() < 2:
        raise InputError(
            "the target has a missing value"
            if target.isna().any()
            else "the target has only one value"
        )
    if task == "regression" or (
        task is None and pd.api.types.is_numeric_dtype(target) and target.nunique() > 2
    ):
        return Dataset(
            samples, schema, target.to_numpy(float), description=f"{len(target):,} rows, regression"
        )
    codes, classes = pd.factorize(target, sort=True)
    description = f"{len(target):,} rows, classification, {len(classes)} classes"
    return Dataset(samples, schema, codes, tuple(map(str, classes)), description=description)
