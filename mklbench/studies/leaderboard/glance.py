"""The board's tables for the terminal, stored as text so that they print before any slow import.

A refresh writes them, and removes them while it changes the results. They are the tables that
would be computed anyway, so without them the command is only slower.
"""

import json
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path

GROUP = "mklbench.board"  # its entry point is the folder of the built-in board
FILE = "glance.json"
ALL = "all"  # in place of a track's name


def read(track: str) -> str:
    """The stored table of a track, or of all together. It is empty if there is none."""
    for point in entry_points(group=GROUP):
        path: Path = point.load() / FILE
        if path.is_file():
            return "\n".join(json.loads(path.read_bytes()).get(track, ()))
    return ""


def to_json(tables: Mapping[str, str]) -> str:
    """The content of the file for these tables, by track."""
    return json.dumps({track: text.splitlines() for track, text in tables.items()}, indent=1) + "\n"
