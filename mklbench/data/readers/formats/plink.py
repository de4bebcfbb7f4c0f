"""PLINK's tables, whose first columns describe the person and whose -9 means no value."""

import re
from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.wording import some
from mklbench.data.readers.table import RawTable

_IDS = {"FID", "#FID", "IID", "#IID", "SID", "PAT", "MAT"}
_PHENOTYPE = re.compile(r"PHENOTYPE|PHENO\d*")


def with_conventions(table: RawTable) -> RawTable:
    """Apply PLINK's conventions to a table whose header starts as PLINK's do.

    Its codes for no value are emptied, and the columns that describe the person are set aside. Any
    other table is returned as it is.
    """
    header = table.header or []
    is_plink = header[:2] in (["FID", "IID"], ["#FID", "IID"]) or header[:1] == ["#IID"]
    if not is_plink:
        return table
    columns = list(table.columns)
    notes = list(table.notes)
    emptied: dict[int, list[str]] = {-9: [], 0: []}
    for j, name in enumerate(header):
        if name in _IDS:
            continue
        values = table.parsed(j)
        codes = [code for code in _missing_codes(name, values) if code in values]
        if codes:
            columns[j] = np.where(np.isin(values, codes), "", table.column(j))
        for code in codes:
            emptied[code].append(name)
    for code, names in emptied.items():
        if names:
            notes.append(f"took {code} in {some(names)} as missing, as PLINK does")
    return replace(table, columns=columns, notes=tuple(notes), aside=_not_markers(header))


def _missing_codes(name: str, values: Array) -> list[int]:
    """The codes for no value: -9, and 0 too where 1 and 2 are the sexes, or control and case."""
    if name != "SEX" and not _PHENOTYPE.fullmatch(name):
        return [-9]
    present = set(values[~np.isnan(values)])
    return [-9, 0] if present - {-9, 0} == {1, 2} else [-9]


def _not_markers(header: list[str]) -> frozenset[int]:
    """The columns that describe the person, in a file of genotypes."""
    # A file of covariates names no parents, and its SEX is there to be used.
    if not {"PAT", "MAT"} <= set(header):
        return frozenset()
    described = _IDS | {"SEX"}
    return frozenset(
        j for j, name in enumerate(header) if name in described or _PHENOTYPE.fullmatch(name)
    )
