"""A unit's scores for each test row of real data."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mklbench.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Predictions:
    rows: Array  # (n,) ids as text, or positions from 0
    truth: Array  # (n,) values, or positions among the classes
    scores: Array  # (n, outputs)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, rows=self.rows, truth=self.truth, scores=self.scores)
        return buffer.getvalue()

    @classmethod
    def read(cls, path: Path) -> "Predictions":
        with np.load(path) as arrays:
            return cls(**arrays)
