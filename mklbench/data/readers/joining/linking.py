"""Which id in one file is which in another."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data.levels import natural


class Link(NamedTuple):
    wanted: str
    own: str
    suffix: str = ""  # what one of them has beyond the other


def links(wanted: Iterable[str], ids: Iterable[str]) -> list[Link]:
    """Ids that are equal, that are spelt otherwise, or that are equal once a suffix is cut."""
    wanted, ids = set(wanted) - {""}, set(ids) - {""}
    found = [Link(sample, sample) for sample in wanted & ids]
    left, right = _by_spelling(wanted - ids), _by_spelling(ids - wanted)
    found += [Link(left.pop(key), right.pop(key)) for key in left.keys() & right.keys()]
    found += [Link(short, long, suffix) for long, short, suffix in _cuts(right, left)]
    return sorted(found + [Link(*cut) for cut in _cuts(left, right)])


def overlap(wanted: Iterable[str], ids: Iterable[str]) -> int:
    return len({link.wanted for link in links(wanted, ids)})


def _spelling(text: str) -> str:
    return re.sub(r"[\W_]", "-", text.lower())


def _by_spelling(ids: Collection[str]) -> dict[str, str]:
    """R turns the id 1-a into X1.a, and a spreadsheet turns 007 into 7."""
    keys = {sample: re.sub(r"^x?0*(?=\d)", "", _spelling(sample)) for sample in ids}
    times = Counter(keys.values())
    return {key: sample for sample, key in keys.items() if times[key] == 1}


def _cuts(longer: dict[str, str], shorter: dict[str, str]) -> list[tuple[str, str, str]]:
    """A cut never falls inside a number or a word: S10 is not S1 with a suffix."""
    cuts = {
        sample: (sample, shorter[key[:k]], sample[k - len(key) :])
        for key, sample in longer.items()
        for k in range(1, len(key))
        if key[:k] in shorter and not re.fullmatch(r"\d\d|[a-z]{2}", key[k - 1 : k + 1])
    }
    return list(cuts.values())


def locate(
    wanted: Sequence[str], ids: Sequence[str], path: str, suffixes: Collection[str] = ()
) -> tuple[Array, list[str]]:
    """Where each wanted id is among a file's own, or -1, and what there is to say about it."""
    every, starts = links(wanted, ids), tuple(map(_spelling, suffixes))
    found = [link for link in every if not link.suffix or _spelling(link.suffix).startswith(starts)]
    if (cut := [link for link in every if link.suffix]) and not (suffixes and found):
        raise InputError(
            f"{path} has ids that match only once a suffix is cut, such as {cut[0].own!r} for "
            f"{cut[0].wanted!r}; give --id-suffix={_suffix(cut)} to cut those that start so"
        )
    if not found:
        raise InputError(
            f"{path} has none of the ids {some(wanted, 3)} (its own include {some(ids, 2)}); "
            "name the right column with --id"
        )
    own, times = {link.wanted: link.own for link in found}, Counter(ids)
    if rival := next((link for link in found if link.own != own[link.wanted]), None):
        raise InputError(
            f"{path} has both {rival.own!r} and {own[rival.wanted]!r} for {rival.wanted!r}; "
            "choose with a longer --id-suffix, or remove one"
        )
    if twice := sorted(sample for sample in own.values() if times[sample] > 1):
        raise InputError(
            f"{path} has the ids {some(twice)} more than once; "
            "remove the repeats, or name the right column with --id"
        )
    notes = []
    if other := next((link for link in found if link.own != link.wanted), None):
        notes.append(f"matched ids such as {other.own!r} in {path} to {other.wanted!r}")
    positions = {sample: i for i, sample in enumerate(ids)}
    return np.array([positions[own[s]] if s in own else -1 for s in wanted], int), notes


def _suffix(cut: list[Link]) -> str:
    """What all suffixes start with or, where samples have several, the commonest start."""
    suffixes = [link.suffix for link in cut]
    shared = os.path.commonprefix(suffixes)  # noqa: RUF071 (these are no paths)
    if shared and len({link.wanted for link in cut}) == len(cut):
        return shared
    return Counter(suffix[:3] for suffix in suffixes).most_common(1)[0][0]


def left_over(ids: Sequence[str], rows: Array, path: str) -> list[str]:
    """A note on the ids that no sample asked for."""
    extra = sorted(set(np.delete(np.array(ids, object), rows[rows >= 0])), key=natural)
    return [f"left out the ids {some(extra, 3)} of {path} (no such samples)"] if extra else []
