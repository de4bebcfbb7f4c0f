"""A model's predictions as a table, and the model as MLflow serves it."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.core.wording import some
from mklbench.data import cells
from mklbench.data.dataset import Column, Samples, Schema
from mklbench.data.in_memory import frames
from mklbench.data.levels import label
from mklbench.data.targets.classes import predicted_class
from mklbench.fitting.model import Model
from mklbench.fitting.wild import wild_cells
from mklbench.tracking import gaps
from mklbench.tracking.client import mlflow
from mklbench.tracking.model_format import blank_row

NOTE = "note"
MAX_SIGNATURE = 30_000  # columns; MLflow takes too long to write and read a longer list


def predictions(model: Model, samples: Samples) -> pd.DataFrame:
    scores = model.scores(samples)
    if not model.classes:
        return pd.DataFrame({"prediction": scores[:, 0]})
    columns: dict[str, Array] = {"prediction": np.array(model.classes)[predicted_class(scores)]}
    columns |= {
        f"score {name}": score for name, score in zip(model.classes[-scores.shape[1] :], scores.T)
    }
    if model.log_odds:
        columns |= {
            f"probability {name}": p
            for name, p in zip(model.classes, model.probabilities(scores).T)
        }
    return pd.DataFrame(columns)


def _refusal(message: str) -> InputError:
    """An InputError that is MLflow's too, since its server hides the message of any other."""
    both: Any = type("InputError", (mlflow().exceptions.MlflowException, InputError), {})
    error: InputError = both.invalid_parameter_value(message)
    return error


def _spellings(codes: tuple[str, ...]) -> list[str]:
    """A code such as -9.00 arrives as a number, which has lost its spelling."""
    return [*codes, *(label(cells.number(code)) for code in codes if cells.is_number(code))]


class Served:
    """Takes a DataFrame with the training columns. A view's are named `VIEW: COLUMN`, and a Gram
    matrix is like a view with a column for each training sample.
    """

    def __init__(self, model: Model) -> None:
        self.model, schema = model, model.schema
        similarities = [Column(i, view=name) for name in schema.grams for i in schema.gram_ids]
        self.inputs = (*schema.columns, *similarities)

    @cached_property
    def used(self) -> set[Column]:
        """The inputs that predictions depend on."""
        schema, kernels = self.model.schema, [part.kernel for part in self.model.components]
        columns = set(schema.covariates).union(*(kernel.columns for kernel in kernels))
        grams = {schema.grams[kernel.gram] for kernel in kernels if kernel.function is None}
        return {c for j, c in enumerate(self.inputs) if j in columns or c.view in grams}

    def signature(self) -> Any:
        """Inputs may be of any type, or MLflow would refuse integers and booleans."""
        types = mlflow().types
        anything, inputs = types.schema.AnyType(), None
        if len(self.inputs) <= MAX_SIGNATURE:
            inputs = types.Schema(
                [
                    types.ColSpec(anything, c.full_name, required=c in self.used and not c.view)
                    for c in self.inputs
                ]
            )
        example = predictions(self.model, blank_row(self.model.schema))
        outputs = [
            types.ColSpec("double" if dtype.kind == "f" else "string", name)
            for name, dtype in example.dtypes.items()
        ]
        outputs.append(types.ColSpec("string", NOTE, required=False))
        return mlflow().models.ModelSignature(inputs, types.Schema(outputs))

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        try:
            return self._answer(pd.DataFrame(model_input))
        except InputError as error:
            raise _refusal(str(error)) from None

    def _answer(self, frame: pd.DataFrame) -> pd.DataFrame:
        named = frame.rename(columns=str).reset_index(drop=True)
        samples = self._samples(named)
        doubts = self._doubtful_gaps(named, samples)
        table = predictions(self.model, samples)
        # A server's warnings never reach its client, so they go into the answer.
        notes = self._notes(samples, doubts)
        if any(notes):
            table[NOTE] = notes
        return table.set_index(frame.index)

    def _samples(self, frame: pd.DataFrame) -> Samples:
        schema = self.model.schema
        given = {column.view for column in self.inputs if column.full_name in frame}
        lacking = [c for c in self.inputs if c in self.used and c.full_name not in frame]
        if len(lacking) < len(self.used):
            lacking = [column for column in lacking if column.view in {"", *given}]
        if lacking:
            raise InputError(f"the input lacks the columns {some(c.full_name for c in lacking)}")
        if schema.missing:
            frame = frame.mask(frame.map(label).isin(_spellings(schema.missing)))
        views = {
            view: frame.reindex(columns=[c.full_name for c in columns]).set_axis(
                [c.name for c in columns], axis=1
            )
            for view, columns in frames.by_view(Schema(self.inputs)).items()
        }
        samples = frames.new_samples(views, Schema(self.inputs))
        if not schema.grams:
            return samples
        table, similarities = np.hsplit(samples.table, [len(schema.columns)])
        grams = similarities.reshape(len(frame), len(schema.grams), -1).transpose(0, 2, 1)
        for m, name in enumerate(schema.grams):
            holes = np.isnan(grams[:, :, m]).any(axis=1) & ~samples.absent.get(name, np.False_)
            if holes.any() and any(column.view == name for column in self.used):
                raise InputError(f"the Gram matrix {name!r} has a missing value")
        return replace(samples, table=table, grams=np.nan_to_num(grams))

    def _doubtful_gaps(self, frame: pd.DataFrame, samples: Samples) -> dict[str, Array]:
        """Refuses a gap that may be a level. One that may only be another spelling of a level, as
        `None` is of `none`, gets a note, which is returned with the rows that it is for.
        """
        doubts: dict[str, Array] = {}
        coded = [c for c in self.inputs if c.levels and c in self.used and c.full_name in frame]
        if not coded or not gaps.could_be_csv(frame):
            return doubts
        for column in coded:
            name, lacks_view = column.full_name, samples.absent.get(column.view, np.False_)
            rows = frame[name].isna().to_numpy() & ~lacks_view
            for word in gaps.lost_words(column) if rows.any() else ():
                if word in column.levels:
                    raise InputError(
                        f"a gap in {name!r} may be the level {word!r}, which MLflow reads as "
                        'missing in CSV; send JSON, with "" for a missing value'
                    )
                doubts[f"{name!r} is taken as missing, as {word!r} is in CSV"] = rows
        return doubts

    def _wild_values(self, samples: Samples) -> dict[str, Array]:
        model, every_row = self.model, np.arange(len(samples))
        kernels = [part.kernel for part in model.components]
        rows, columns = wild_cells(samples, model.schema, model.encoder, kernels)
        marks = {}
        for j in np.unique(columns):
            note = f"the wild value in {model.schema.columns[j].full_name!r} counts as missing"
            marks[note] = np.isin(every_row, rows[columns == j])
        return marks

    def _notes(self, samples: Samples, doubts: dict[str, Array]) -> list[str]:
        unseen = frames.unseen_levels(samples, self.model.schema)
        marks = doubts | {f"new level in {name!r}": rows for name, rows in unseen.items()}
        marks |= self._wild_values(samples)
        used = {column.view for column in self.used}
        marks |= {f"lacks {name!r}": rows for name, rows in samples.absent.items() if name in used}
        return ["; ".join(n for n, rows in marks.items() if rows[i]) for i in range(len(samples))]
