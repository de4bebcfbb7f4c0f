"""The exposure of counts, such as person-years, whose logarithm is added to a model's output.

It is one of the covariates, so it is read, split and served as they are. Only its coefficient is
not fitted.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import count
from mklbench.data.dataset import Dataset, Samples, Schema


def with_exposure(data: Dataset, j: int) -> Dataset:
    """Make the covariate at position j the exposure, once it is known to suit the target."""
    column = data.schema.columns[j]
    if not data.target_type.has_units:
        raise InputError("an exposure goes with one target that holds counts")
    if column.levels or column.time == "date":
        raise InputError(f"the exposure {column.full_name!r} must hold numbers or durations")
    schema = replace(data.schema, exposure=j)
    offsets(data.samples, schema)
    return replace(data, schema=schema)


def offsets(samples: Samples, schema: Schema) -> Array:
    """(n,) The logarithm of each row's exposure, or zeros if there is none."""
    if schema.exposure is None:
        return np.zeros(len(samples))
    cells: Any = samples.table[:, [schema.exposure]]
    exposures = (cells.toarray() if sparse.issparse(cells) else cells)[:, 0]
    column = schema.columns[schema.exposure]
    faulty = ~(exposures > 0) | samples.absent.get(column.view, np.False_)
    if faulty.any():
        raise InputError(
            f"the exposure {column.full_name!r} is missing or not positive in "
            f"{count(faulty.sum(), 'row')}; correct those, or leave them out"
        )
    return np.asarray(np.log(exposures))
