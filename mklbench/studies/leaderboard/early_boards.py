"""Opens the leaderboard folders of mklbench 0.2.0, whose manifests have no snapshot.

They showed version 1 of the board, which early_board.json describes. Its results are in the sheets
until those are fitted again, and in the folder's own results.csv.
"""

import csv
from pathlib import Path

from mklbench.core.errors import InputError
from mklbench.records.board import Entry, Snapshot
from mklbench.records.manifest import Manifest
from mklbench.studies.leaderboard.board import the_board

VERSION = 1
SCORES = ("accuracy", "balanced_accuracy", "auc", "rmse", "mse", "r2")


def recovered(folder: Path, manifest: Manifest) -> Snapshot:
    """The board as the study in this folder saw it."""
    board, entries = the_board(), {}
    for dataset, info in manifest.datasets.items():
        sheet = board.sheet(dataset)
        if sheet and (sheet.version, sheet.info.setup) == (VERSION, info.setup):
            entries[dataset] = sheet.entries
        else:
            entries[dataset] = _exported(folder / "results.csv", dataset)
    layout = Snapshot.model_validate_json(Path(__file__).with_name("early_board.json").read_bytes())
    return layout.but(entries=entries)


def _exported(path: Path, dataset: str) -> tuple[Entry, ...]:
    """The stored results on a dataset. A study that never ended has exported none."""
    if not path.exists():
        return ()
    try:
        with path.open(encoding="utf-8", newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["dataset"] == dataset]
        return tuple(_entry(row) for row in rows if row["stored"].lower() == "true")
    except (KeyError, AttributeError, ValueError):
        raise InputError(
            f"{path} is damaged, and is the only copy of this study's stored results; restore it"
        ) from None


def _entry(row: dict[str, str]) -> Entry:
    cells = {name: cell for name, cell in row.items() if cell}
    fields = {name: cell for name, cell in cells.items() if name in Entry.model_fields}
    scores = {name: cells[name] for name in SCORES if name in cells}
    return Entry.model_validate({**fields, "scores": scores})
