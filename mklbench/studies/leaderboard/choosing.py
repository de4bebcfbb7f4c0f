"""From the tracks, suites and datasets that a user names, to the datasets of a study."""

from collections.abc import Iterator, Sequence
from typing import Any

from mklbench.core.errors import InputError
from mklbench.core.settings import unknown
from mklbench.extension.registry import registry
from mklbench.harness.planning.designs import Suite
from mklbench.harness.planning.study import Study
from mklbench.records.board import Track
from mklbench.studies.leaderboard.board import Board
from mklbench.studies.leaderboard.glance import ALL


def tracks_named(board: Board, names: Sequence[str]) -> list[Track]:
    """The tracks with these names, in the board's order."""
    known = [track.name for track in board.info.main_tracks]
    for name in names:
        if name not in (ALL, *known):
            raise unknown("track", name, [ALL, *known])
    return [track for track in board.info.main_tracks if ALL in names or track.name in names]


def with_variants(board: Board, tracks: Sequence[Track]) -> list[Track]:
    """These tracks, and those that ask their questions again."""
    names = [track.name for track in tracks]
    return [track for track in board.tracks if (track.variant_of or track.name) in names]


def datasets_asked(board: Board, study: Study, tracks: Sequence[Track]) -> list[tuple[Any, bool]]:
    """The datasets that the study asks for, each with whether it was named by itself.

    With `tracks` they are those tracks' members, of which the study's datasets can pick some by
    their plain names.
    """
    asked = list(_expanded(study))
    if not tracks:
        return asked
    if study.reads_files:
        raise InputError("--track takes the board's own datasets, and no files")
    members = [name for track in tracks for name in track.members]
    if not asked:
        return [(name, False) for name in members]
    picked = []
    for spec, by_itself in asked:
        matches = [name for name in members if spec in (name, board.info.plain_name(name))]
        if by_itself and not matches:
            choices = set(map(board.info.plain_name, members))
            raise unknown("dataset of the track", str(spec)[:40], choices)
        picked += [(name, by_itself) for name in matches]
    return picked


def _expanded(study: Study) -> Iterator[tuple[Any, bool]]:
    """The study's datasets with the members in place of each suite, and False beside those."""
    for spec in study.datasets:
        source = registry().create("datasets", spec) if isinstance(spec, str) else None
        if isinstance(source, Suite):
            yield from ((name, False) for name in source.members)
        else:
            yield (source.spec if source else spec), True
