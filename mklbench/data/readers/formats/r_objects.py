"""R's objects as those of pandas and xarray, for the classes that rdata leaves as bare numbers."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

from mklbench.data.readers.formats.files import File, from_extra

Attributes = Mapping[str, Any]
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}


def stored_objects(file: File) -> Any:
    """The object of an .rds file, or by name those of an .RData file that can hold data."""
    rdata = from_extra("rdata", "r", file.path)
    own = rdata.conversion.DEFAULT_CLASS_MAP
    classes = {
        **own,
        "data.frame": lambda columns, attrs: own["data.frame"](_plain_columns(columns), attrs),
        "factor": _factor,
        "ordered": _factor,
        "Date": lambda days, attrs: _times(days, "D"),
        "POSIXct": lambda seconds, attrs: _times(seconds, "s"),
        "difftime": _durations,
        "dist": _distances,
    }
    is_workspace = file.content.startswith(b"RD")
    parsed = rdata.parser.parse_data(file.content, extension=".rda" if is_workspace else ".rds")

    def convert(stored: Any) -> Any:
        return rdata.conversion.convert(replace(parsed, object=stored), classes)

    if not is_workspace:
        return convert(parsed.object)
    # One by one, since rdata fails an assertion on some functions, and on models that hold them.
    objects = {}
    node = parsed.object
    while node.info.type is rdata.parser.RObjectType.LIST:
        name = str(convert(node.tag))
        stored, node = node.value
        with suppress(AssertionError):
            objects[name] = convert(stored)
    return objects


def _plain_columns(columns: Mapping[str, Any]) -> dict[str, Any]:
    """A data frame's columns without labels of their own. A matrix `m` gives `m.1`, `m.2`, ..."""
    plain = {}
    for name, column in columns.items():
        if isinstance(column, pd.Series):
            plain[name] = column.array
        elif getattr(column, "ndim", 1) == 1:
            plain[name] = column
        elif column.shape[1] == 1:  # as scale() leaves it
            plain[name] = np.asanyarray(column)[:, 0]
        else:
            plain |= {f"{name}.{k}": part for k, part in enumerate(np.asanyarray(column).T, 1)}
    return plain


def _floats(numbers: Any) -> Any:
    """R's integers or doubles, with NaN for NA."""
    return np.ma.filled(np.ma.asarray(numbers, float), np.nan)


def _factor(codes: Any, attrs: Attributes) -> Any:
    """A factor, with the names of its elements."""
    levels = dict(enumerate(attrs["levels"], 1))
    return pd.Series(_floats(codes), attrs.get("names")).map(levels).astype("category")


def _times(numbers: Any, unit: str) -> Any:
    return pd.Series(pd.to_datetime(_floats(numbers), unit=unit))


def _durations(numbers: Any, attrs: Attributes) -> Any:
    return pd.Series(pd.to_timedelta(_floats(numbers) * _SECONDS[attrs["units"][0]], unit="s"))


def _distances(triangle: Any, attrs: Attributes) -> Any:
    """The whole matrix of a `dist`, with any labels."""
    from xarray import DataArray  # rdata's own type for a labelled matrix

    matrix = squareform(_floats(triangle))
    labels = attrs.get("Labels")
    return matrix if labels is None else DataArray(matrix, [labels, labels])
