"""Which id in one file is which in another.

The `wanted` ids are those of the samples, and the `own` ids are those of the file that is searched.
"""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data.levels import naturally_sorted

SUFFIX_START = 3  # the characters of a suffix that tell its kind, as -01 does in a TCGA barcode
_MARK = re.compile(r"[\W_]")
_PADDING = re.compile(r"^x?0*(?=\d)")


class IdMatch(NamedTuple):
    """An id that is wanted, and the id that a file has for the same sample."""

    wanted: str
    own: str
    suffix: str = ""  # what one of them has beyond the other


class Matches(NamedTuple):
    """The ids that are wanted and that a file has."""

    exact: set[str]
    loose: list[IdMatch]  # sorted


def id_matches(wanted: Iterable[str], own: Iterable[str]) -> Matches:
    """Pair the ids that are equal, are spelt otherwise, or are equal once a suffix is cut."""
    wanted, own = set(wanted), set(own)
    exact = wanted & own
    wanted -= exact
    own -= exact
    for ids in (wanted, own, exact):
        ids.discard("")
    return Matches(exact, _loose_matches(wanted, own) if wanted and own else [])


def _loose_matches(wanted: set[str], own: set[str]) -> list[IdMatch]:
    """Pair ids, of which no two are equal, by their spelling or by cutting a suffix."""
    matches = []
    wanted_left = _by_spelling(wanted)
    own_left = _by_spelling(own)
    for spelling in wanted_left.keys() & own_left.keys():
        matches.append(IdMatch(wanted_left.pop(spelling), own_left.pop(spelling)))
    matches += [
        IdMatch(short, long, suffix) for long, short, suffix in _cuts(own_left, wanted_left)
    ]
    matches += [
        IdMatch(long, short, suffix) for long, short, suffix in _cuts(wanted_left, own_left)
    ]
    return sorted(matches)


def overlap(wanted: Iterable[str], own: Iterable[str]) -> int:
    """Count the wanted ids that have a match among a file's own."""
    exact, loose = id_matches(wanted, own)
    return len(exact) + len({match.wanted for match in loose})


def locate(
    wanted: Sequence[str], own: Sequence[str], path: str, suffixes: Collection[str] = ()
) -> tuple[Array, list[str]]:
    """Find each wanted id among a file's own: its row or -1, and notes on the matching.

    Only suffixes that start like one of the `suffixes` may be cut.
    """
    exact, loose = _allowed(id_matches(wanted, own), path, suffixes)
    if not exact and not loose:
        raise InputError(
            f"{path} has none of the ids {some(wanted, 3)} (its own include {some(own, 2)}); "
            "name the right column with --id"
        )
    partners = _partners(loose, path)
    positions = dict(zip(own, range(len(own))))
    if len(positions) < len(own):
        _refuse_repeats(exact.union(partners.values()), own, path)
    positions.pop("", None)
    positions |= {sample: positions[partner] for sample, partner in partners.items()}
    rows = np.fromiter(map(positions.get, wanted, repeat(-1)), int, len(wanted))
    if not loose:
        return rows, []
    return rows, [f"matched ids such as {loose[0].own!r} in {path} to {loose[0].wanted!r}"]


def left_over(own: Sequence[str], rows: Array, path: str) -> list[str]:
    """Name the ids of a file that no sample asked for. `rows` are those that were located."""
    extra = naturally_sorted(np.delete(np.array(own, object), rows[rows >= 0]))
    return [f"left out the ids {some(extra, 3)} of {path} (no such samples)"] if extra else []


def _allowed(matches: Matches, path: str, suffixes: Collection[str]) -> Matches:
    """Keep the matches that cut no suffix, or that cut one which --id-suffix names.

    If some match needs a cut, it is an error to have no --id-suffix, or one that leaves no match.
    """
    starts = tuple(map(_spelling, suffixes))
    allowed = [m for m in matches.loose if not m.suffix or _spelling(m.suffix).startswith(starts)]
    cut = [match for match in matches.loose if match.suffix]
    if cut and not (suffixes and (allowed or matches.exact)):
        raise InputError(
            f"{path} has ids that match only once a suffix is cut, such as {cut[0].own!r} for "
            f"{cut[0].wanted!r}; give --id-suffix={_usual_suffix(cut)} to cut those that start so"
        )
    return matches._replace(loose=allowed)


def _partners(matches: list[IdMatch], path: str) -> dict[str, str]:
    """By wanted id, the file's id that matches it. There must be just one."""
    partners = {match.wanted: match.own for match in matches}
    for match in matches:
        if match.own != partners[match.wanted]:
            raise InputError(
                f"{path} has both {match.own!r} and {partners[match.wanted]!r} for "
                f"{match.wanted!r}; choose with a longer --id-suffix, or remove one"
            )
    return partners


def _refuse_repeats(matched: set[str], own: Sequence[str], path: str) -> None:
    """Refuse a file that has one of the `matched` ids in several rows."""
    repeated = sorted(sample for sample, n in Counter(own).items() if n > 1 and sample in matched)
    if repeated:
        raise InputError(
            f"{path} has the ids {some(repeated)} more than once; "
            "remove the repeats, or name the right column with --id"
        )


def _spelling(text: str) -> str:
    """The text without its case, and with a hyphen for every mark."""
    lower = text.lower()
    return lower if lower.isalnum() else _MARK.sub("-", lower)


def _by_spelling(ids: Collection[str]) -> dict[str, str]:
    """Map each id's loose spelling to the id. Ids that share a loose spelling are left out.

    The spelling ignores case, punctuation and a leading X or zeros, since R turns the id 1-a into
    X1.a, and a spreadsheet turns 007 into 7.
    """
    spellings = {sample: _PADDING.sub("", _spelling(sample)) for sample in ids}
    counts = Counter(spellings.values())
    return {spelling: sample for sample, spelling in spellings.items() if counts[spelling] == 1}


def _cuts(longer: dict[str, str], shorter: dict[str, str]) -> list[tuple[str, str, str]]:
    """Find the ids in `longer` that are an id in `shorter` plus a suffix, as (long, short, suffix).

    Both arguments map loose spellings to ids. The longest short id that fits is taken.
    """
    cuts = {}
    lengths = sorted(set(map(len, shorter)))
    for spelling, sample in longer.items():
        for k in lengths:
            if k >= len(spelling) or spelling[:k] not in shorter:
                continue
            # A cut never falls inside a number or a word: S10 is not S1 with a suffix.
            if not re.fullmatch(r"\d\d|[a-z]{2}", spelling[k - 1 : k + 1]):
                suffix_length = len(spelling) - k
                cuts[sample] = (sample, shorter[spelling[:k]], sample[-suffix_length:])
    return list(cuts.values())


def _usual_suffix(cut: list[IdMatch]) -> str:
    """The --id-suffix to suggest for matches that need a cut.

    It is the start that all suffixes share. If there is none, or a sample has several matches, it
    is the commonest start.
    """
    suffixes = [match.suffix for match in cut]
    shared = os.path.commonprefix(suffixes)  # noqa: RUF071 (these are no paths)
    if shared and len({match.wanted for match in cut}) == len(cut):
        return shared
    return Counter(suffix[:SUFFIX_START] for suffix in suffixes).most_common(1)[0][0]
