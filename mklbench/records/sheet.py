"""The file in which a leaderboard ships its results on one dataset."""

from pathlib import Path
from typing import Self

from pydantic import JsonValue, ValidationError

from mklbench.core.errors import InputError
from mklbench.records.board import Entry
from mklbench.records.files import write_atomically
from mklbench.records.frozen import Frozen
from mklbench.records.manifest import DatasetInfo


class Sheet(Frozen):
    version: int  # of the board's protocol
    protocol: dict[str, JsonValue]
    info: DatasetInfo  # with a hash of the data, the splits, the kernels and the loss
    splits: str = ""  # a hash of the data and the splits alone
    versions: dict[str, str]  # of the libraries that last added to it
    entries: tuple[Entry, ...]

    @classmethod
    def read(cls, path: Path) -> Self | None:
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise InputError(f"{path} is damaged; restore it, or delete it") from None

    def write(self, path: Path) -> None:
        """An entry on each line, in a fixed order, so that a change shows in a diff."""
        entries = sorted(self.entries, key=lambda entry: (entry.penalty, entry.repeat))
        lines = ",\n".join(entry.model_dump_json(exclude_defaults=True) for entry in entries)
        head = self.model_dump_json(exclude={"entries"}).removesuffix("}")
        write_atomically(path, f'{head},"entries":[\n{lines}\n]}}\n')
