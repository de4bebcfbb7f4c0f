"""A model's predictions as a table, and the model as MLflow serves it."""

from collections.abc import Sequence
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
from mklbench.fitting.intervals import Intervals
from mklbench.fitting.model import KernelModel, Model, checked_times
from mklbench.fitting.wild import wild_cells
from mklbench.tracking import gaps
from mklbench.tracking.client import mlflow
from mklbench.tracking.model_format import example_row

NOTE = "note"
INTERVAL, ENDS = "interval", ("low", "high")  # a request's parameter, and the columns that it adds
TIMES = "times"  # the parameter that asks a survival model for its curves
MAX_SIGNATURE = 30_000  # columns; MLflow takes too long to write and read a longer list

Marks = dict[str, Array]  # for each note, (n,) booleans that mark the rows that get it


def predictions(
    model: Model, samples: Samples, level: float | None = None, times: Sequence[Any] = ()
) -> pd.DataFrame:
    """The table that `mklbench predict` writes.

    Classes also get scores, and any probabilities. With a `level`, numbers get their intervals.
    With `times`, a survival model gives the chance of outliving each.
    """
    target_type = model.target_type
    outputs = model.outputs_with_warning(samples)
    scores = model.scores_of(samples, outputs)
    columns = target_type.prediction_columns(scores, joint=" ")
    if len(times):
        if not target_type.is_censored:
            raise InputError(f"times are for survival, and this is {target_type.task}")
        at = checked_times(times)
        for time, chances in zip(at, model.survival(samples, outputs, at).T):
            columns[f"survival at {label(time)}"] = chances
    if level is not None:
        columns |= dict(zip(ENDS, intervals_of(model).around(scores[:, 0], level).T))
    if model.classes:
        # Two classes have one score, which speaks for the favoured class.
        scored = [target_type.favoured] if target_type.n_outputs == 1 else model.classes
        for name, values in zip(scored, scores.T):
            columns[f"score {name}"] = values
    if model.log_odds:
        for name, values in zip(model.classes, model.probabilities_of(outputs).T):
            columns[f"probability {name}"] = values
    return pd.DataFrame(columns)


def intervals_of(model: Model) -> Intervals:
    """A saved model's intervals, or an error that says why it has none."""
    if model.intervals:
        return model.intervals
    kind = model.target_type
    if kind.names:
        raise InputError(f"intervals are for one target, and this model has {kind.description}")
    if not kind.has_units:
        raise InputError(f"intervals are for regression, and this is {kind.task}")
    raise InputError(
        "the model has no intervals: an earlier mklbench saved it, or its rows were too few to "
        "hold any out; fit it again"
    )


def _refusal(message: str) -> InputError:
    """An error that is both an InputError and an MlflowException.

    MLflow's server shows its client the message of no other kind of error.
    """
    both: Any = type("InputError", (mlflow().exceptions.MlflowException, InputError), {})
    error: InputError = both.invalid_parameter_value(message)
    return error


def _spellings(codes: tuple[str, ...]) -> list[str]:
    """The codes for a missing value, as written and as MLflow parses them (-9.00 becomes -9)."""
    as_numbers = [label(cells.number(code)) for code in codes if cells.is_number(code)]
    return [*codes, *as_numbers]


class Served:
    """A model as MLflow calls it, on a DataFrame with the training columns.

    A view's columns are named `VIEW: COLUMN`, and a Gram matrix is like a view with a column for
    each training sample.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        schema = model.schema
        similarities = [Column(i, view=name) for name in schema.grams for i in schema.gram_ids]
        self.inputs = (*schema.columns, *similarities)

    @cached_property
    def used(self) -> set[Column]:
        """The inputs that predictions depend on."""
        columns = set(self.model.columns)
        grams = {self.model.schema.grams[m] for m, _ in self.model.gram_anchors}
        return {
            column for j, column in enumerate(self.inputs) if j in columns or column.view in grams
        }

    def signature(self) -> Any:
        """The columns that MLflow is to expect in a request, and in an answer."""
        types = mlflow().types
        inputs = None
        if len(self.inputs) <= MAX_SIGNATURE:
            anything = types.schema.AnyType()  # or MLflow would refuse integers and booleans
            required = {column for column in self.used if not column.view}
            inputs = types.Schema(
                [types.ColSpec(anything, c.full_name, required=c in required) for c in self.inputs]
            )
        example = predictions(self.model, example_row(self.model))
        outputs = [
            types.ColSpec("double" if dtype.kind == "f" else "string", name)
            for name, dtype in example.dtypes.items()
        ]
        params = None
        if self.model.intervals:
            outputs += [types.ColSpec("double", end, required=False) for end in ENDS]
            params = types.ParamSchema([types.ParamSpec(INTERVAL, "double", 0.0)])
        if self.model.has_curves:
            params = types.ParamSchema([types.ParamSpec(TIMES, "double", [], shape=(-1,))])
        outputs.append(types.ColSpec("string", NOTE, required=False))
        return mlflow().models.ModelSignature(inputs, types.Schema(outputs), params)

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """Answer a request with the table of `predictions`, and a note for each doubtful row.

        The parameter `interval` asks for intervals of that level. Its default, 0, asks for none.
        The parameter `times` asks for the chance of outliving each.
        """
        level = (params or {}).get(INTERVAL) or None
        times = (params or {}).get(TIMES, ())
        try:
            return self._answer(pd.DataFrame(model_input), level, times)
        except InputError as error:
            raise _refusal(str(error)) from None

    def _answer(
        self, frame: pd.DataFrame, level: float | None, times: Sequence[Any]
    ) -> pd.DataFrame:
        """The predictions for a request's rows, with a column of notes if any row has one."""
        named = frame.rename(columns=str).reset_index(drop=True)
        samples = self._samples(named)
        doubts = self._doubtful_gaps(named, samples)
        table = predictions(self.model, samples, level, times)
        # A server's warnings never reach its client, so they go into the answer.
        notes = self._notes(samples, doubts)
        if any(notes):
            table[NOTE] = notes
        return table.set_index(frame.index)

    def _samples(self, frame: pd.DataFrame) -> Samples:
        """The request's rows, in the form that the model was fitted on."""
        self._require_columns(frame)
        missing_codes = self.model.schema.missing
        if missing_codes:
            frame = frame.mask(frame.map(label).isin(_spellings(missing_codes)))
        views = {}
        for view, columns in frames.by_view(Schema(self.inputs)).items():
            of_view = frame.reindex(columns=[column.full_name for column in columns])
            views[view] = of_view.set_axis([column.name for column in columns], axis=1)
        samples = frames.new_samples(views, Schema(self.inputs))
        return self._with_grams(samples) if self.model.schema.grams else samples

    def _require_columns(self, frame: pd.DataFrame) -> None:
        """Refuse a request that lacks a column that the model uses.

        A whole view may be left out, as long as the request has some column that is used.
        """
        given_views = {column.view for column in self.inputs if column.full_name in frame}
        lacking = [c for c in self.inputs if c in self.used and c.full_name not in frame]
        has_used_column = len(lacking) < len(self.used)
        if has_used_column:
            lacking = [column for column in lacking if column.view in {"", *given_views}]
        if lacking:
            raise InputError(f"the input lacks the columns {some(c.full_name for c in lacking)}")

    def _with_grams(self, samples: Samples) -> Samples:
        """Move the similarities, which came as the table's last columns, into Gram matrices."""
        schema = self.model.schema
        table, similarities = np.hsplit(samples.table, [len(schema.columns)])
        # (rows, training samples, Gram matrices)
        grams = similarities.reshape(len(samples), len(schema.grams), -1).transpose(0, 2, 1)
        for m, name in enumerate(schema.grams):
            lacks_view = samples.absent.get(name, np.False_)
            holes = np.isnan(grams[:, :, m]).any(axis=1) & ~lacks_view
            if holes.any() and any(column.view == name for column in self.used):
                raise InputError(f"the Gram matrix {name!r} has a missing value")
        return replace(samples, table=table, grams=np.nan_to_num(grams))

    def _doubtful_gaps(self, frame: pd.DataFrame, samples: Samples) -> Marks:
        """Check the gaps in categorical columns, since CSV turns words such as `None` into gaps.

        If such a word is one of the column's levels, raise InputError. If it is only another
        spelling of one, as `None` is of `none`, return a note for the rows with a gap.
        """
        doubts: Marks = {}
        categorical = [column for column in self.inputs if column.levels]
        to_check = [c for c in categorical if c in self.used and c.full_name in frame]
        if not to_check or not gaps.could_be_csv(frame):
            return doubts
        for column in to_check:
            name = column.full_name
            is_gap = frame[name].isna().to_numpy() & ~samples.absent.get(column.view, np.False_)
            if not is_gap.any():
                continue
            for word in gaps.lost_words(column):
                if word in column.levels:
                    raise InputError(
                        f"a gap in {name!r} may be the level {word!r}, which MLflow reads as "
                        'missing in CSV; send JSON, with "" for a missing value'
                    )
                doubts[f"{name!r} is taken as missing, as {word!r} is in CSV"] = is_gap
        return doubts

    def _wild_values(self, samples: Samples) -> Marks:
        """Mark the rows with a value that the model's kernels or covariates take as missing."""
        model = self.model
        encoders = [part.encoder for part in model.parts if isinstance(part, KernelModel)]
        if not encoders:
            return {}
        rows, columns = wild_cells(samples, model.schema, encoders[0], model.kernels)
        marks = {}
        for j in np.unique(columns):
            note = f"the wild value in {model.schema.columns[j].full_name!r} counts as missing"
            marks[note] = np.isin(np.arange(len(samples)), rows[columns == j])
        return marks

    def _notes(self, samples: Samples, doubts: Marks) -> list[str]:
        """Each row's note, which is empty if there is nothing to say."""
        unseen = frames.unseen_levels(samples, self.model.schema)
        marks = doubts | {f"new level in {name!r}": marked for name, marked in unseen.items()}
        marks |= self._wild_values(samples)
        used_views = {column.view for column in self.used}
        for view, lacking in samples.absent.items():
            if view in used_views:
                marks[f"lacks {view!r}"] = lacking
        notes = np.full(len(samples), "", object)
        for note, marked in marks.items():
            notes[marked] += f"; {note}"
        return [note.removeprefix("; ") for note in notes]
