"""Each dataset of a study with its kernels, loss and splits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError, UnsupportedError
from mklbench.data import splits
from mklbench.data.copies import copies, linked
from mklbench.data.dataset import Dataset
from mklbench.data.decoys import Decoys
from mklbench.extension.registry import registry
from mklbench.fitting import wild
from mklbench.fitting.model_spec import ModelSpec, class_weights, make_kernels
from mklbench.harness.caching import code
from mklbench.harness.caching.fingerprint import Fingerprint, data_hash, digest
from mklbench.harness.execution import worker
from mklbench.harness.execution.repeat import offered_seeds
from mklbench.harness.execution.unit import Case, example
from mklbench.harness.measuring import scoring
from mklbench.harness.measuring.decoys import seen_alone
from mklbench.harness.planning.designs import Design
from mklbench.harness.planning.sources import LabelledSource, design_dials
from mklbench.harness.planning.study import Study, plain
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.functions import Linear
from mklbench.records.manifest import DatasetInfo, Resampling
from mklbench.records.record import FORMAT


@dataclass(frozen=True, eq=False)
class PlannedCase:
    """A case, with what the parent process needs to plan and to describe it."""

    case: Case
    info: DatasetInfo
    example: Dataset  # the data itself with any decoys, or a draw from the design
    looks: tuple[int, ...]  # the numbers of repeats at which it may stop
    training_rows: int


def plan_case(study: Study, labelled: LabelledSource) -> PlannedCase:
    """Settle the kernels, the loss and the splits of one dataset."""
    study = study.on_dataset(labelled.label, isinstance(labelled.source, Design))
    if isinstance(labelled.source, Design):
        return _plan_design(study, labelled, labelled.source)
    return _plan_real_data(study, labelled, labelled.source)


def _plan_design(study: Study, labelled: LabelledSource, design: Design) -> PlannedCase:
    data = example(design)
    own_kernels = design.dictionary()
    own_loss = study.losses.get(labelled.label, design.loss)
    model_spec = make_model_spec(study, data, own_kernels, own_loss)
    case = Case(
        source=design,
        model_spec=model_spec,
        knows_support=model_spec.kernels == make_kernels(own_kernels, data),
        resampling="draws",
        judged_by=scoring.judged_by(study, model_spec, "draws", data.target_type),
        seeds=(),
    )
    notes = ["It is a design, and so gets no decoys."] if study.decoys else []
    info = _describe(study, labelled, case, data).but(looks=len(study.looks), notes=notes)
    return PlannedCase(case, info, data, study.looks, design.n)


def _plan_real_data(study: Study, labelled: LabelledSource, as_given: Dataset) -> PlannedCase:
    dials = design_dials(study)
    if dials:
        raise InputError(f"a sweep of {dials[0]} needs a synthetic dataset")
    if as_given.is_test is not None and study.split == "loo":
        raise InputError("leave-one-out cannot be combined with a separate test file")
    data = wild.without_stray_targets(as_given)
    own_loss = study.losses.get(labelled.label)
    model_spec = make_model_spec(study, data, "default", own_loss)
    resampling: Resampling = study.split if data.is_test is None else "fixed"
    test_size = _test_size(study.test_size, len(data), labelled.train_rows)
    seeds, looks, training_rows = _splits(study, data, resampling, test_size)
    case = Case(
        # Found once in the whole table, copies are then known in every part of it.
        source=replace(data, clusters=linked(data)),
        model_spec=model_spec,
        knows_support=False,
        resampling=resampling,
        judged_by=scoring.judged_by(study, model_spec, resampling, data.target_type),
        seeds=seeds,
        test_size=test_size,
    )
    # The notes name the wild values of the whole table. Each split's fit finds its own anew.
    encoder = Encoder.fit(data.samples, data.schema)
    notes = [f"{words}." for words in wild.on_wild_values(as_given, encoder, model_spec.kernels)]
    notes += _notes(study, case, data)

    as_fitted = data
    n_decoys = study.decoys if labelled.decoys is None else labelled.decoys
    if n_decoys:
        decoys = Decoys.of(data.schema, n_decoys, study.seed, labelled.decoy_draw)
        seen = data if data.is_test is None else data.take(np.flatnonzero(~data.is_test))
        as_fitted = decoys.added_to(seen, np.random.default_rng(study.seed))
        model_spec = make_model_spec(study, as_fitted, "default", own_loss)
        case = replace(case, model_spec=model_spec, decoys=decoys)
        if not seen_alone(decoys, model_spec.kernels):
            notes.append("No kernel sees a decoy alone, so the decoys kept are not counted.")
    info = _describe(study, labelled, case, data).but(looks=len(looks), notes=notes)
    return PlannedCase(case, info, as_fitted, looks, training_rows)


def make_model_spec(
    study: Study, data: Dataset, own_kernels: Any, own_loss: str | None = None
) -> ModelSpec:
    """The kernels, loss and metric for this data.

    The study's kernels and loss win over `own_kernels` and `own_loss`, which are the dataset's.
    """
    losses = [registry().create("losses", spec) for spec in study.loss]
    suited = [loss for loss in losses if loss.task == data.task]
    if len(suited) > 1:
        raise UnsupportedError(f"give one loss for {data.task}, not {len(suited)}")
    if data.classes:
        class_weights(study, data.classes)  # refuses a weight for a class that is not there
    # A loss for another task is passed on, to be refused with its name.
    candidates = suited or losses or [own_loss]
    loss = candidates[0]
    kernels = study.kernels or own_kernels
    return ModelSpec.of(data, study.protocol, kernels, loss, study.metric).at(study.lam)


def _test_size(asked: float, n_rows: int, most_training_rows: int | None) -> float:
    """The study's test size, or as many test rows as a limit on the training rows leaves over."""
    if most_training_rows is None:
        return asked
    n_asked = asked if asked >= 1 else asked * n_rows
    left_over = n_rows - most_training_rows
    return left_over if left_over > n_asked else asked


def _splits(
    study: Study, data: Dataset, resampling: Resampling, test_size: float
) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    """Plan the splits of real data.

    Return the seed of each holdout, the numbers of repeats at which the study may stop, and the
    number of training rows.
    """
    if resampling == "loo":
        n_groups = int(splits.group_labels(data).max()) + 1
        return (), (n_groups,), len(splits.leave_out(data, 0)[0])
    # More repeats on a fixed test set would settle no verdict.
    looks = study.looks[:1] if resampling == "fixed" else study.looks
    offers = [offered_seeds(study.seed, repeat) for repeat in range(looks[-1])]
    if resampling == "fixed":
        seeds = [next(offer) for offer in offers]
    else:
        seeds = splits.distinct_seeds(data, test_size, offers)
    # Small data may have fewer different splits than were asked for.
    earlier_looks = [repeats for repeats in looks if repeats < len(seeds)]
    # Groups differ in size, and a point on a curve must fit into every repeat's training rows.
    training_rows = min(len(splits.holdout(data, test_size, seed)[0]) for seed in seeds)
    return tuple(seeds), (*earlier_looks, len(seeds)), training_rows


def _describe(study: Study, labelled: LabelledSource, case: Case, data: Dataset) -> DatasetInfo:
    """What the manifest says of a dataset, apart from its looks and notes."""
    design = case.design
    model_spec = case.model_spec
    kernels = model_spec.kernels
    content = digest(design.name, plain(dict(design))) if design else data_hash(data)
    schema = data.schema
    if case.decoys:
        content = digest(content, len(case.decoys), *case.decoys.stream)
        schema = case.decoys.schema
    test_rows = _test_rows(case)
    kernel_settings = [(k.name, k.function, k.columns, k.scaling) for k in kernels]
    shared_code = Fingerprint(
        worker.Worker, design, kernels, model_spec.loss, model_spec.metric, data.ids
    )
    libraries = code.versions(code.LIBRARIES.values())
    axes = design.axes if design else ()
    is_true = design.support() if design and case.knows_support else np.empty(0)
    margins = study.margin or {}
    if not isinstance(margins, dict):  # a lone number is the main score's
        margins = {case.judged_by[0]: margins}
    rank_one = all(type(k.function) is Linear and k.is_univariate(schema) for k in kernels)
    return DatasetInfo(
        hash=content,
        basis=digest(FORMAT, content, study.protocol.stored(), str(shared_code), libraries),
        setup=digest(content, test_rows, plain(kernel_settings), model_spec.loss.spec),
        splits=digest(content, test_rows),
        family=labelled.family,
        setting=labelled.setting,
        axes=tuple(key for key in axes if key in labelled.setting),
        task=data.task,
        classes=data.classes,
        targets=data.target_names,
        rows=design.n if design else len(data),
        features=len(schema.columns),
        covariates=len(schema.fitted_covariates),
        decoys=len(case.decoys or ()),
        loss=model_spec.loss.spec,
        resampling=case.resampling,
        judged_by=case.judged_by,
        margins=margins,
        kernels=tuple(kernel.name for kernel in kernels),
        truth=tuple(kernels[m].name for m in np.flatnonzero(is_true)),
        rank_one=rank_one,
        description=data.description,
        notes=(),
    )


def _test_rows(case: Case) -> list[list[int]]:
    """The test rows of each holdout. A design has none."""
    if isinstance(case.source, Design):
        return []
    return [splits.holdout(case.source, case.test_size, seed)[1].tolist() for seed in case.seeds]


def _notes(study: Study, case: Case, data: Dataset) -> Iterator[str]:
    """What a reader must know of the splits of real data."""
    copy_labels = copies(data)
    if data.is_test is not None:
        yield from _on_overlap(data.is_test, copy_labels, "repeat")
        yield from _on_overlap(data.is_test, data.clusters, "share a group with")
    elif copy_labels is not None:
        extra = len(data) - copy_labels.max() - 1
        yield f"{extra:,} row(s) are copies of others, and stay with them in every split."
    if case.resampling == "random" and len(case.seeds) < study.looks[-1]:
        yield f"It has only {len(case.seeds)} different split(s), and each is counted once."
    metric = case.model_spec.metric
    if metric and metric.name not in case.judged_by:
        yield f"One left-out row defines no {metric.name}, so no verdict rests on it."


def _on_overlap(is_test: Array, labels: Array | None, relation: str) -> Iterator[str]:
    """Yield a warning if rows of a fixed test set are tied to training rows.

    Two rows are tied if they have the same entry in `labels`. `relation` is the verb for that tie.
    """
    if labels is None:
        return
    seen = np.isin(labels[is_test], labels[~is_test]).sum()
    if seen:
        yield (
            f"{seen:,} of the {is_test.sum():,} test rows {relation} training rows, so the scores "
            "are too good for new data."
        )
