"""From a path to bytes and text."""

import bz2
import gzip
import importlib
import io
import lzma
import unicodedata
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from mklbench.core.errors import InputError
from mklbench.core.wording import cause, some

OPENING = 100_000  # the characters of a text in which to look for the signs of a format
_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_COMPRESSED = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}


class File(NamedTuple):
    """A file that has been read into memory."""

    path: str
    content: bytes  # decompressed
    part: str = ""  # the sheet or variable in FILE:PART
    members: tuple[str, ...] = ()  # of a zip file that is a format of its own, as xlsx and npz are

    def text(self) -> str:
        """Decode the content, with one form for accents and for line ends."""
        import ftfy

        # ftfy goes over the bytes one by one, which would be half the work on a large table.
        is_ascii = self.content.isascii()
        with parsing(self.path, "text"):
            text = self.content.decode() if is_ascii else ftfy.guess_bytes(self.content)[0]
        text = text.removeprefix("\ufeff")
        if "\0" in text:
            raise InputError(
                f"{self.path} holds NUL bytes, so it is neither text nor a format that can be "
                "read; save it as CSV in UTF-8"
            )
        return unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")

    @property
    def is_workbook(self) -> bool:
        """Whether it is a spreadsheet."""
        zipped = {"[Content_Types].xml", "mimetype"} & set(self.members)
        return bool(zipped) or self.content.startswith(_OLD_EXCEL)

    @property
    def is_npz(self) -> bool:
        """Whether it is an archive of NumPy's arrays."""
        return bool(self.members) and all(name.endswith(".npy") for name in self.members)


def split_path(path: str) -> tuple[str, str]:
    """Split FILE:PART into a file and its part, unless a file has that whole name."""
    file, _, part = path.rpartition(":")
    has_part = Path(file).is_file() and not Path(path).exists()
    return (file, part) if has_part else (path, "")


def same_file(one: str, other: str) -> bool:
    """Whether two paths lead to one file."""
    return Path(one).resolve() == Path(other).resolve()


def open_file(path: str) -> File:
    """Read FILE or FILE:PART, and undo any compression."""
    path, part = split_path(path)
    try:
        return _unpacked(File(path, Path(path).read_bytes(), part))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _unpacked(file: File) -> File:
    """Decompress a file, and take the one member or the named one from a plain zip file."""
    for magic, module in _COMPRESSED.items():
        if file.content.startswith(magic):
            with parsing(file.path, module.__name__):
                return _unpacked(file._replace(content=module.decompress(file.content)))
    if not file.content.startswith(_ZIP):
        return file
    with parsing(file.path, "xlsx, npz or zip"):
        archive = zipfile.ZipFile(io.BytesIO(file.content))
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        whole = file._replace(members=tuple(names))
        if whole.is_workbook or whole.is_npz:
            return whole
        # With one member, the part may be a sheet or a variable of that member.
        name = choose_part(names, file.part if len(names) > 1 else "", file.path)
        part = "" if file.part == name else file.part
        return _unpacked(File(file.path, archive.read(name), part))


def choose_part(parts: Collection[str], part: str, path: str, other_way: str = "") -> str:
    """The sheet, variable or member that was asked for, or the only one if none was.

    Anything else is an error, in which `other_way` names one more way to choose.
    """
    if part in parts:
        return part
    if not part and len(parts) == 1:
        return next(iter(parts))
    fault = f"has no part {part!r}; it holds" if part else "holds"
    example = f"{Path(path).name}:{next(iter(parts), 'PART')}"
    raise InputError(f"{path} {fault} {some(parts, 8)}; choose one{other_way} as in {example}")


def from_extra(module: str, extra: str, path: str) -> Any:
    """Import a module that a file's format needs, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"{path} needs an extra: pip install 'mklbench[{extra}]'") from None


@contextmanager
def parsing(path: str, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises on a damaged file into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} is not a readable {kind} file: {cause(error)}") from error
