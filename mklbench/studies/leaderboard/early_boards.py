"""Opens the leaderboard folders of mklbench 0.2.0, which kept no copy of the board.

They showed version 1 of it, which early_board.json describes. Its results are only in the folder's
own results.csv.
"""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mklbench.core.errors import InputError
from mklbench.records.board import BoardInfo
from mklbench.records.columns import Measured
from mklbench.records.details import Details
from mklbench.records.manifest import Manifest
from mklbench.records.record import Record

MADE_BY = "0.2.0"  # which stored no Brier score, and left factoring off the clock
SCORES = ("accuracy", "balanced_accuracy", "auc", "rmse", "mse", "r2")


def board_info() -> BoardInfo:
    """The board as every such folder saw it."""
    return BoardInfo.model_validate_json(Path(__file__).with_name("early_board.json").read_bytes())


def stored_records(folder: Path, manifest: Manifest) -> list[Record]:
    """Read the board's records back from a folder's results.csv.

    There are none if the file is missing, as it is when the study never ended.
    """
    path = folder / "results.csv"
    if not path.exists():
        return []
    try:
        with path.open(encoding="utf-8", newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["dataset"] in manifest.datasets]
        return [_record(row, manifest) for row in rows if row["stored"].lower() == "true"]
    except (KeyError, AttributeError, ValueError):
        raise InputError(
            f"{path} is damaged, and is the only copy of this study's stored results; restore it"
        ) from None


def _record(row: Mapping[str, str], manifest: Manifest) -> Record:
    """Rebuild a record from its row of results.csv."""
    cells = {name: cell for name, cell in row.items() if cell}

    def cells_of(*names: str) -> dict[str, Any]:
        """The row's cells in these columns, less the empty ones."""
        return {name: cells[name] for name in names if name in cells}

    measured = {}
    if "n_test" in cells:
        n_train = manifest.datasets[row["dataset"]].rows - int(float(cells["n_test"]))
        measured["tested"] = {"n_train": n_train} | cells_of("n_test")
    if "n_selected" in cells:
        measured["solved"] = {"gap": None} | cells_of("n_selected", "gap", "lam")
    if "seconds" in cells:
        measured["effort"] = {"parameters": ""} | cells_of("seconds", "parameters")
    return Record(
        **cells_of("dataset", "penalty", "repeat", "status", "reason"),
        role=manifest.methods[row["penalty"]].role,
        scores=cells_of(*SCORES),
        measured=Measured.model_validate(measured),
        details=Details(**cells_of("reference_seconds")),
    )
