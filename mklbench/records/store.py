"""A study's folder: one file for each finished unit, a manifest that lists them, and exports."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from mklbench.core.errors import InputError
from mklbench.records import migrations
from mklbench.records.files import visible, write_atomically
from mklbench.records.manifest import DatasetInfo, Manifest
from mklbench.records.predictions import Predictions
from mklbench.records.record import FORMAT, Record

MANIFEST, STUDY_FILE, LEDGER = "study.json", "study.toml", "exports.txt"
DAMAGE = (ValueError, KeyError, TypeError, AttributeError)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def manifest(self) -> Manifest:
        path = self.folder / MANIFEST
        if not path.is_file():
            raise InputError(f"{self.folder} holds no study")
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] <= FORMAT or not {"units", "protocol"} <= stored.keys():
                return Manifest.model_validate(migrations.upgraded(stored, migrations.MANIFEST))
        except DAMAGE:
            raise InputError(f"{path} is not an mklbench study, or is damaged") from None
        raise InputError(f"{self.folder} was written by a newer mklbench; upgrade to open it")

    def claim(self) -> Manifest | None:
        """The study that is there, or None if the folder is new or empty. Others are refused."""
        names = [entry.name for entry in visible(self.folder)]
        if names and MANIFEST not in names:
            raise InputError(
                f"{self.folder} holds other files, such as {names[0]}; give --out a new or "
                "empty folder"
            )
        return self.manifest() if names else None

    def begin(self, manifest: Manifest) -> None:
        write_atomically(self.folder / MANIFEST, manifest.model_dump_json(indent=1))
        write_atomically(self.folder / STUDY_FILE, manifest.study)

    def _path(self, key: str, suffix: str = "json") -> Path:
        return self.folder / "units" / f"{key}.{suffix}"

    def save(self, key: str, record: Record, predictions: Predictions | None = None) -> None:
        """The record comes last, since it marks the unit as done."""
        if predictions:
            write_atomically(self._path(key, "npz"), predictions.to_bytes())
        write_atomically(self._path(key), record.model_dump_json())

    def load(self, key: str) -> Record | None:
        """None for a unit that has yet to be run, or whose file was cut short."""
        try:
            stored = json.loads((path := self._path(key)).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        try:
            return Record.model_validate(migrations.upgraded(stored, migrations.RECORD))
        except DAMAGE:
            raise InputError(f"{path} is not a result; delete it to run that unit again") from None

    def predictions(self, key: str) -> Predictions | None:
        return Predictions.read(self._path(key, "npz"))

    def lacks_predictions(self, key: str, record: Record, info: DatasetInfo) -> bool:
        """Whether a unit had predictions, and they can no longer be read."""
        had_any = info.keeps_predictions and record.measured.tested is not None
        return had_any and self.predictions(key) is None

    def damaged(self, manifest: Manifest) -> Iterator[Path]:
        """The files of its units that are cut short, and the predictions that are lost."""
        for key in manifest.units:
            record = self.load(key)
            if record is None:
                if self._path(key).exists():
                    yield self._path(key)
            elif self.lacks_predictions(key, record, manifest.datasets[record.dataset]):
                yield self._path(key, "npz")

    def records(self, keys: Iterable[str]) -> Iterator[tuple[str, Record]]:
        return ((key, record) for key in keys if (record := self.load(key)))

    def exported(self) -> list[str]:
        """The files that were made from the records, by their paths within the folder."""
        ledger = self.folder / LEDGER
        names = ledger.read_text(errors="replace").split() if ledger.exists() else []
        if "results.csv" not in names:
            names += migrations.unlisted_files(self.manifest().kind)
        return [name for name in names if re.fullmatch(r"((figures|tables)/)?[\w-]+\.\w+", name)]

    def export(self, files: Mapping[str, str | bytes]) -> None:
        """Write files that are made from the records, but over none that the user has put here."""
        own = self.exported()
        for name in files.keys() - set(own):
            if (path := self.folder / name).exists():
                raise InputError(f"{path} is not this study's file; move it, and run this again")
        self._list([*own, *files])
        for name, content in files.items():
            write_atomically(self.folder / name, content)

    def prune(self, current: Collection[str]) -> None:
        """Delete what an earlier report exported, lest it stand beside the new files."""
        for name in set(self.exported()) - set(current):
            (self.folder / name).unlink(missing_ok=True)
        self._list(current)

    def _list(self, names: Iterable[str]) -> None:
        write_atomically(self.folder / LEDGER, "\n".join(dict.fromkeys(names)) + "\n")
