"""A study's folder: one file for each finished unit, and a manifest that lists them."""

import json
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mklbench.core.errors import InputError
from mklbench.harness.unit import FORMAT, Record

RETRIED = ("failed", "unconverged")


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers find the old file or the new one, whatever stops the write."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not abs(value) < float("inf") else value


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def manifest(self) -> dict[str, Any]:
        path = self.folder / "study.json"
        if not path.is_file():
            raise InputError(f"{self.folder} holds no study")
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        if manifest["format"] > FORMAT:
            raise InputError(f"{self.folder} was written by a newer mklbench; upgrade to open it")
        return manifest

    def check(self, manifest: dict[str, Any]) -> dict[str, Any] | None:
        """The manifest that is there, if any. It must be of the same study, or of a part of it."""
        if not (self.folder / "study.json").exists():
            for name in ("results.csv", "report.html"):
                if (self.folder / name).exists():
                    raise InputError(f"{self.folder} has a {name} of its own; choose another --out")
            return None
        old = self.manifest()
        before, now = (m["protocol"] | {"kind": m["kind"]} for m in (old, manifest))
        changes = [
            f"{key} {before.get(key, 'unset')}, not {now.get(key, 'unset')}"
            for key in sorted(before | now)
            if before.get(key) != now.get(key)
        ] + [
            f"other data in {label}" if label in manifest["datasets"] else f"the dataset {label}"
            for label, dataset in old["datasets"].items()
            if manifest["datasets"].get(label, {}).get("hash") != dataset["hash"]
        ]
        if changes:
            raise InputError(f"{self.folder} holds a study with {changes[0]}; choose another --out")
        return old

    def begin(self, manifest: dict[str, Any]) -> dict[str, Any]:
        old = self.check(manifest)
        manifest = manifest | {"id": old["id"] if old else uuid.uuid4().hex[:8]}
        write_atomically(self.folder / "study.json", json.dumps(manifest, indent=1))
        return manifest

    def _path(self, key: str) -> Path:
        return self.folder / "units" / f"{key}.json"

    def save(self, key: str, record: Record) -> None:
        stamped = record | {"key": key, "finished": time.time()}
        write_atomically(self._path(key), json.dumps(_finite(stamped), default=float))

    def load(self, key: str) -> Record | None:
        try:
            record: Record = json.loads(self._path(key).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return record

    def is_done(self, key: str) -> bool:
        record = self.load(key)
        return record is not None and record["row"]["status"] not in RETRIED

    def records(self, keys: list[str]) -> Iterator[Record]:
        return filter(None, map(self.load, keys))
