"""A unit's scores for each test row of real data."""

import io
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from mklbench.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a fit says of each test row, beside the truth."""

    rows: Array  # (n,) ids as text, or positions from 0
    truth: Array  # (n,) values, or positions among the classes
    outputs: Array  # (n, outputs) what the loss is of
    scores: Array  # (n, outputs) what decides the class

    def to_bytes(self) -> bytes:
        """The content of an .npz file."""
        buffer = io.BytesIO()
        np.savez(buffer, **vars(self))
        return buffer.getvalue()

    @classmethod
    def read(cls, path: Path) -> "Predictions | None":
        """Read an .npz file. Returns None if it is missing, cut short or otherwise damaged."""
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                return cls(**arrays)
        except (FileNotFoundError, BadZipFile, EOFError, ValueError, TypeError):
            return None
