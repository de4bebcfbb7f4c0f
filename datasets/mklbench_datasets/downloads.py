"""Files that are known by address and checksum."""

import hashlib
import os
from pathlib import Path

from mklbench import InputError, UnavailableError

GITHUB = "https://raw.githubusercontent.com"
FOLDER = "MKLBENCH_DATA"  # the environment variable that names a folder of the user's own
RETRIES = 2  # after one second, and then after two more


def fetch(address: str, sha256: str) -> Path:
    """Give the local path of the file at this address, which must have this checksum.

    If MKLBENCH_DATA names a folder, the file is looked for there, and nothing is written.
    Otherwise it is downloaded to the cache.
    """
    name = address.rpartition("/")[2]
    folder = os.environ.get(FOLDER)
    if folder:
        return _among(Path(folder).expanduser(), name, sha256)
    return _download(address, name, sha256)


def _download(address: str, name: str, sha256: str) -> Path:
    """The file in the user's cache, which is downloaded if it is not there."""
    try:
        import pooch
    except ImportError:
        raise UnavailableError(
            f"downloading {name} needs an extra: pip install 'mklbench[leaderboard]'"
        ) from None
    cache = pooch.create(
        pooch.os_cache("mklbench"),
        base_url="",
        registry={name: sha256},
        urls={name: address},
        retry_if_failed=RETRIES,
    )
    try:
        return Path(cache.fetch(name))
    except OSError as error:  # first, since some failures to connect are ValueErrors too
        raise UnavailableError(
            f"{address} could not be downloaded ({error}); {FOLDER} can name a folder that holds "
            "the file"
        ) from None
    except ValueError:
        raise InputError(f"{address} gave a file with the wrong checksum") from None


def _among(folder: Path, name: str, sha256: str) -> Path:
    """The file with this name and checksum, anywhere under the folder."""
    namesakes = sorted(folder.rglob(name))
    if not namesakes:
        raise UnavailableError(f"there is no {name} under {folder}, which {FOLDER} names")
    for path in namesakes:
        if hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
            return path
    raise InputError(f"{namesakes[0]} is not the expected file: its checksum differs")
