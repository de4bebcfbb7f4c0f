"""Brings stored JSON of an earlier format up to the present one, as it is read.

A step takes format n to n + 1. It states what was true of format n, and so never changes.
"""

import tomllib
from collections.abc import Callable
from typing import Any

from mklbench.records.columns import GROUPS, of_metric
from mklbench.records.record import FORMAT

Json = dict[str, Any]
_RANK_WARNING_1 = 1e-3  # the share of a trace above which a cut factor is remarked on
# The name, the heading, and whether more is better.
_METRICS_1 = (
    ("accuracy", "accuracy", True),
    ("balanced_accuracy", "balanced", True),
    ("auc", "AUC", True),
    ("rmse", "RMSE", False),
    ("mse", "MSE", False),
    ("r2", "R2", True),
)


def unlisted_files(kind: str) -> list[str]:
    """What a study of format 1 wrote, beside the tables and figures in its exports.txt."""
    by_kind = {
        "compare": ["rates.csv", "curves.csv"],
        "rates": ["rates.csv"],
        "recovery": ["recovery.csv"],
    }
    return ["results.csv", "report.html", *by_kind.get(kind, [])]


def study_file(settings: Json) -> Json:
    """Name the default losses of format 1, which its resolved study files left unsaid."""
    if settings.get("loss") == [] and "losses" not in settings:
        return settings | {"loss": ["hinge", "squared"]}
    return settings


def _manifest_1(old: Json) -> Json:
    """Format 2 added the metrics, the hashes of code, and each dataset's judged scores."""
    grouped = "split_by" in tomllib.loads(old["study"]).get("files", {})
    warning = "An earlier version drew these grouped splits, and could repeat one; run it anew."

    def dataset(info: Json) -> Json:
        error = "mse" if info["resampling"] in ("loo", "fixed") else "rmse"
        may_repeat_a_split = grouped and info["resampling"] == "random"
        return info | {
            "basis": "",
            "axes": [key for key in ("M", "sparsity") if key in info["setting"]],
            "judged_by": ["accuracy" if info["task"] == "classification" else error],
            "notes": [warning] if may_repeat_a_split else [],
        }

    return old | {
        "protocol": study_file(old["protocol"]),
        "main": "comparison" if old["kind"] == "compare" else "curve",
        "datasets": {label: dataset(info) for label, info in old["datasets"].items()},
        "methods": {label: info | {"code": ""} for label, info in old["methods"].items()},
        "metrics": {metric[0]: of_metric(*metric) for metric in _METRICS_1},
    }


def _manifest_2(old: Json) -> Json:
    """Format 2 kept the study file as text, and a method's listed name only in its label."""
    methods = {
        label: info | {"listed": label.partition(" [")[0]} for label, info in old["methods"].items()
    }
    return old | {"study": tomllib.loads(old["study"]), "methods": methods, "board": None}


def _record_1(old: Json) -> Json:
    """Format 1 kept one flat row, which format 2 parts into scores, groups and details."""
    row = dict(old["row"])  # cells are popped as they find their places, which leaves the scores
    names = ("dataset", "penalty", "role", "repeat", "lam_rule", "status", "reason")
    new = {name: row.pop(name) for name in names}
    new["size"] = row["n_train"] if old["part"] == "curve" else None
    if "n_test" not in row:  # it has no fit
        return new
    row["slow_solver"] = True if row["solver"] == "cvxpy" else None
    new["remarks"] = {}
    if not row["n_selected"]:
        new["remarks"]["EmptyModelWarning"] = "no kernel was selected"
    lost = row["factor_error"] or 0
    if lost > _RANK_WARNING_1:
        new["remarks"]["RankWarning"] = f"the rank limit left out {lost:.1%} of a kernel's trace"
    groups = {
        name: {column: row.pop(column) for column in group.model_fields if column in row}
        for name, group in GROUPS.items()
    }
    reliance = {
        key: old[key] for key in ("components", "classes", "views", "effects") if key in old
    }
    score = "accuracy" if "accuracy" in row else "mse"
    return new | {
        "scores": row,
        "measured": {name: cells for name, cells in groups.items() if cells},
        "details": {
            "trace": old["trace"],
            "reliance": reliance,
            "path": old.get("path"),
            "parts": {score: old["test_rows"]} if "test_rows" in old else {},
        },
    }


def _record_2(old: Json) -> Json:
    """Format 3 only added fields that have defaults."""
    return old


Steps = dict[int, Callable[[Json], Json]]
MANIFEST: Steps = {1: _manifest_1, 2: _manifest_2}
RECORD: Steps = {1: _record_1, 2: _record_2}


def upgraded(stored: Json, steps: Steps) -> Json:
    """Take every step from the stored format to the present one."""
    for old in range(stored["format"], FORMAT):
        stored = steps[old](stored) | {"format": old + 1}
    return stored
