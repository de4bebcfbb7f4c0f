"""The caps on this process's memory, which the machine's free memory does not show."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

MEMBERSHIP = Path("/proc/self/cgroup")  # lists the control groups that this process is in
CGROUPS = Path("/sys/fs/cgroup")
GIGABYTE, MEBIBYTE = 1e9, 2**20


class Room(NamedTuple):
    """An amount of memory that is still free."""

    gigabytes: float
    under: str = ""  # the cap that leaves this much


def rooms() -> list[Room]:
    """Find how much memory is left under each cap."""
    caps = {"the container's limit": _cgroups(), "SLURM's limit": _slurm(), "ulimit": _ulimits()}
    return [Room(max(left, 0) / GIGABYTE, name) for name, cap in caps.items() for left in cap]


def _cgroups() -> Iterator[int]:
    """Yield the bytes left in each of the process's control groups.

    A group is held to its ancestors' limits too, and a container may show only the last.
    """
    if not MEMBERSHIP.exists():
        return
    for line in MEMBERSHIP.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # version 2
            limit, usage, prefix = "memory.max", "memory.current", ""
        elif "memory" in controllers.split(","):
            limit, usage, prefix = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
        else:
            continue
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):
            folder = CGROUPS / controllers / group
            with suppress(OSError, ValueError):  # no such group, or the limit is `max`
                left = int((folder / limit).read_text()) - int((folder / usage).read_text())
                yield left + _cached(folder / "memory.stat", prefix)


def _cached(statistics: Path, prefix: str) -> int:
    """The bytes of a group's cached files, which count as used but give way."""
    lines = statistics.read_text().splitlines() if statistics.exists() else []
    counts = dict(line.split() for line in lines)
    return sum(int(counts.get(f"{prefix}{state}_file", 0)) for state in ("active", "inactive"))


def _slurm() -> Iterator[int]:
    """Yield the bytes left under SLURM's limit, if there is one.

    Some clusters enforce it by polling, with no control group. Zero means the whole node.
    """

    def number(name: str) -> int:
        text = os.environ.get(f"SLURM_{name}", "")
        return int(text) if text.isdecimal() else 0

    cpus = number("CPUS_ON_NODE") or number("CPUS_PER_TASK") or 1
    mebibytes = number("MEM_PER_NODE") or number("MEM_PER_CPU") * cpus
    if mebibytes:
        yield mebibytes * MEBIBYTE - psutil.Process().memory_info().rss


def _ulimits() -> Iterator[int]:
    """Yield the bytes left under `ulimit -v` and `-d`, which only Linux enforces."""
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            soft, _ = process.rlimit(kind)
            if soft != psutil.RLIM_INFINITY:
                yield soft - taken
