"""Writing files without losing any."""

import os
from pathlib import Path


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


def visible(folder: Path) -> list[Path]:
    """What a folder holds, but for hidden files such as locks. A missing one holds nothing."""
    entries = folder.iterdir() if folder.exists() else ()
    return sorted(entry for entry in entries if not entry.name.startswith("."))
