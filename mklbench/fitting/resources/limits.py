"""The caps on this process's memory, which the machine's free memory does not show."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class Room(NamedTuple):
    gigabytes: float
    under: str = ""  # the cap that leaves this much


def rooms() -> list[Room]:
    """What is left under each cap."""
    caps = {"the container's limit": _cgroups(), "SLURM's limit": _slurm(), "ulimit": _ulimits()}
    return [Room(max(left, 0) / 1e9, name) for name, cap in caps.items() for left in cap]


def _cgroups() -> Iterator[int]:
    """A group is held to its ancestors' limits too, and a container may show only the last."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # version 2
            limit, usage, prefix = "memory.max", "memory.current", ""
        elif "memory" in controllers.split(","):
            limit, usage, prefix = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
        else:
            continue
        own = PurePosixPath(path.lstrip("/"))
        for folder in (CGROUPS / controllers / group for group in (own, *own.parents)):
            with suppress(OSError, ValueError):  # no such group, or the limit is `max`
                left = int((folder / limit).read_text()) - int((folder / usage).read_text())
                yield left + _cached(folder / "memory.stat", prefix)


def _cached(statistics: Path, prefix: str) -> int:
    """Cached files count as used, but give way."""
    lines = statistics.read_text().splitlines() if statistics.exists() else []
    counts = dict(line.split() for line in lines)
    return sum(int(counts.get(f"{prefix}{state}_file", 0)) for state in ("active", "inactive"))


def _slurm() -> Iterator[int]:
    """Some clusters enforce it by polling, with no cgroup. Zero means the whole node."""

    def number(name: str) -> int:
        text = os.environ.get(f"SLURM_{name}", "")
        return int(text) if text.isdecimal() else 0

    cpus = number("CPUS_ON_NODE") or number("CPUS_PER_TASK") or 1
    if megabytes := number("MEM_PER_NODE") or number("MEM_PER_CPU") * cpus:
        yield megabytes * 2**20 - psutil.Process().memory_info().rss


def _ulimits() -> Iterator[int]:
    """`ulimit -v` and `-d`, which only Linux enforces."""
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (soft := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield soft - taken
