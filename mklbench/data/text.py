"""Columns of words or sequences, and how their strings travel in a table of numbers.

The cell of such a column holds its string's *key*, a hash between 0 and 1, and `Samples.strings`
leads from the key back to the string. A key depends on nothing but its string. So whatever splits,
stacks, shuffles, compares or hashes a table treats text rightly without knowing of it, and a new
row may hold any string.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import TextKind
from mklbench.data.levels import MISSING, labels_of

KEY_BITS = 52  # a float holds this many exactly
_NUCLEOTIDES = re.compile(r"[ACGTUN]", re.I)
NUCLEOTIDE_SHARE = 0.95  # the other letters of DNA stand for bases that are in doubt
SAMPLE = 200  # this many strings show a column's kind


def key(string: str) -> float:
    """The number that stands for a string in a table. An empty string is a missing value."""
    if not string:
        return np.nan
    digest = hashlib.blake2b(string.encode(errors="surrogatepass"), digest_size=8).digest()
    return float((int.from_bytes(digest) % 2**KEY_BITS + 0.5) / 2**KEY_BITS)


def strings_in(cells: Iterable[Any]) -> list[str]:
    """Any cells as strings, with one form for accents and spaces. A missing one is empty."""
    return labels_of(cells, _in_one_form)


def _in_one_form(text: str) -> str:
    string = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip()
    return "" if string in MISSING else string


def keys(strings: Iterable[str]) -> Array:
    """(n,) The key of each string."""
    return np.array([key(string) for string in strings], float)


def by_key(strings: Iterable[str]) -> dict[float, str]:
    """The strings as `Samples.strings` holds them."""
    return {key(string): string for string in set(strings) if string}


def kind_of(strings: Sequence[str]) -> TextKind:
    """Tell words, most of which come with spaces, from DNA and from other runs of letters."""
    distinct = sorted(set(strings) - {""})
    sample = distinct[:: len(distinct) // SAMPLE + 1]
    with_spaces = [string for string in sample if len(string.split()) > 1]
    if 2 * len(with_spaces) > len(sample):
        return "words"
    letters = "".join(sample)
    is_dna = len(_NUCLEOTIDES.findall(letters)) > NUCLEOTIDE_SHARE * len(letters)
    return "dna" if is_dna else "letters"
