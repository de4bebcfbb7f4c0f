"""A study's folder: its finished units, a manifest that lists them, and the exported files.

A unit is a file in units/, written as soon as it ends. Finished units can also be *packed*: those
of a dataset then share a compressed file in packed/, one on each line, and have no predictions.
"""

import gzip
import json
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path

from mklbench.core.errors import InputError
from mklbench.records import migrations
from mklbench.records.files import visible, write_atomically
from mklbench.records.manifest import DatasetInfo, Manifest
from mklbench.records.migrations import Json
from mklbench.records.predictions import Predictions
from mklbench.records.record import FORMAT, Record

RESULTS_FOLDER = Path("mklbench-results")  # holds the studies that are given no folder
MANIFEST = "study.json"
STUDY_FILE = "study.toml"
LEDGER = "exports.txt"  # lists the files that were made from the records
DAMAGE = (ValueError, KeyError, TypeError, AttributeError)  # what reading a wrong file raises
# A file in the folder itself, or in figures/ or tables/. Other lines of a ledger are ignored.
EXPORT_NAME = re.compile(r"((figures|tables)/)?[\w-]+\.\w+")


class Store:
    """Reads and writes the files of one study. Each unit is known by its key."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._packed: dict[str, Mapping[str, Record]] = {}  # by dataset, once it has been read

    def manifest(self) -> Manifest:
        """The study that the folder holds, in the present format."""
        path = self.folder / MANIFEST
        if not path.is_file():
            raise InputError(f"{self.folder} holds no study")
        try:
            stored = json.loads(path.read_bytes())
            is_newer = stored["format"] > FORMAT and {"units", "protocol"} <= stored.keys()
            if not is_newer:
                return Manifest.model_validate(migrations.upgraded(stored, migrations.MANIFEST))
        except DAMAGE:
            raise InputError(f"{path} is not an mklbench study, or is damaged") from None
        raise InputError(f"{self.folder} was written by a newer mklbench; upgrade to open it")

    def claim(self) -> Manifest | None:
        """The manifest of the study in the folder, or None if the folder is new or empty.

        Raise InputError if the folder holds other files and no study.
        """
        names = [path.name for path in visible(self.folder)]
        if not names:
            return None
        if MANIFEST not in names:
            raise InputError(
                f"{self.folder} holds other files, such as {names[0]}; give --out a new or "
                "empty folder"
            )
        return self.manifest()

    def begin(self, manifest: Manifest) -> None:
        """Write the manifest, and the study file that runs it again."""
        write_atomically(self.folder / MANIFEST, manifest.model_dump_json(indent=1))
        write_atomically(self.folder / STUDY_FILE, manifest.study.to_toml())

    def _unit_path(self, key: str, suffix: str = "json") -> Path:
        return self.folder / "units" / f"{key}.{suffix}"

    def save(self, key: str, record: Record, predictions: Predictions | None = None) -> None:
        """Write a unit's files. The record comes last, since it marks the unit as done."""
        if predictions:
            write_atomically(self._unit_path(key, "npz"), predictions.to_bytes())
        write_atomically(self._unit_path(key), record.model_dump_json())

    def load(self, key: str) -> Record | None:
        """A unit's record, or None if it has yet to be run or its file was cut short."""
        path = self._unit_path(key)
        try:
            stored = json.loads(path.read_bytes())
        except FileNotFoundError:
            return self._load_packed(key)
        except ValueError:
            return None
        try:
            return _record(stored)
        except DAMAGE:
            raise InputError(f"{path} is not a result; delete it to run that unit again") from None

    def records(self, keys: Iterable[str]) -> Iterator[tuple[str, Record]]:
        """Yield the key and the record of each of `keys` whose unit has been run."""
        for key in keys:
            record = self.load(key)
            if record is not None:
                yield key, record

    def _packed_path(self, dataset: str) -> Path:
        stem = re.sub("[:=]", "-", dataset)  # Windows takes no colon in a name
        return self.folder / "packed" / f"{stem}.jsonl.gz"

    def pack(self, dataset: str, records: Mapping[str, Record]) -> None:
        """Replace a dataset's packed units. The same units give the same file."""
        ordered = dict(sorted(records.items(), key=lambda item: item[1].slot))
        lines = []
        for key, record in ordered.items():
            fields = record.model_dump_json(exclude={"format"}, exclude_defaults=True)
            # The record's JSON object, with the key and the format put in as its first fields.
            opening = f'{{"key":"{key}","format":{FORMAT},'
            lines.append(opening + fields.removeprefix("{") + "\n")
        content = gzip.compress("".join(lines).encode(), mtime=0)
        write_atomically(self._packed_path(dataset), content)
        self._packed[dataset] = ordered

    def packed(self, dataset: str) -> Mapping[str, Record]:
        """A dataset's packed units, by key."""
        if dataset not in self._packed:
            self._packed[dataset] = _read_packed(self._packed_path(dataset))
        return self._packed[dataset]

    @cached_property
    def _packed_datasets(self) -> list[str]:
        return [path.name.removesuffix(".jsonl.gz") for path in visible(self.folder / "packed")]

    def _load_packed(self, key: str) -> Record | None:
        """Look for a unit's record in every packed file. Return None if it is in none."""
        for dataset in [*self._packed_datasets, *self._packed]:
            if key in self.packed(dataset):
                return self.packed(dataset)[key]
        return None

    def predictions(self, key: str) -> Predictions | None:
        """A unit's predictions, or None if it has none that can be read."""
        return Predictions.read(self._unit_path(key, "npz"))

    def lacks_predictions(self, key: str, record: Record, info: DatasetInfo) -> bool:
        """Whether a unit had predictions, and they can no longer be read."""
        is_packed = not self._unit_path(key).exists()
        had_any = info.keeps_predictions and record.measured.tested is not None and not is_packed
        return had_any and self.predictions(key) is None

    def damaged(self, manifest: Manifest) -> Iterator[Path]:
        """The files of its units that are cut short, and the predictions that are lost."""
        for key in manifest.units:
            record = self.load(key)
            if record is None:
                if self._unit_path(key).exists():
                    yield self._unit_path(key)
            elif self.lacks_predictions(key, record, manifest.datasets[record.dataset]):
                yield self._unit_path(key, "npz")

    def exported(self) -> list[str]:
        """The files that were made from the records, by their paths within the folder."""
        ledger = self.folder / LEDGER
        names = ledger.read_text(errors="replace").split() if ledger.exists() else []
        if "results.csv" not in names:  # the ledger of format 1 listed only tables and figures
            names += migrations.unlisted_files(self.manifest().kind)
        return [name for name in names if EXPORT_NAME.fullmatch(name)]

    def export(self, files: Mapping[str, str | bytes]) -> None:
        """Write files that are made from the records, and list them in the ledger.

        Raise InputError, before any is written, if one would replace a file of the user's.
        """
        exported = self.exported()
        for name in files.keys() - set(exported):
            path = self.folder / name
            if path.exists():
                raise InputError(f"{path} is not this study's file; move it, and run this again")
        self._write_ledger([*exported, *files])
        for name, content in files.items():
            write_atomically(self.folder / name, content)

    def prune(self, current: Collection[str]) -> None:
        """Delete the exported files that are not among `current`, which an earlier report left."""
        for name in set(self.exported()) - set(current):
            (self.folder / name).unlink(missing_ok=True)
        self._write_ledger(current)

    def _write_ledger(self, names: Iterable[str]) -> None:
        write_atomically(self.folder / LEDGER, "\n".join(dict.fromkeys(names)) + "\n")


def _record(stored: Json) -> Record:
    """Make a record of stored JSON, in any format up to the present one."""
    return Record.model_validate(migrations.upgraded(stored, migrations.RECORD))


def _read_packed(path: Path) -> Mapping[str, Record]:
    """The records in a packed file, by key. A missing file has none."""
    if not path.is_file():
        return {}
    try:
        return _unpacked(path.read_bytes())
    except (*DAMAGE, EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{path} is damaged; restore it, or delete it") from None


@lru_cache(maxsize=256)  # planning, copying and reporting each read a board's files
def _unpacked(content: bytes) -> Mapping[str, Record]:
    """Parse the content of a packed file into its records, by key."""
    records = {}
    for line in gzip.decompress(content).splitlines():
        stored = json.loads(line)
        key = stored.pop("key")
        records[key] = _record(stored)
    return records
