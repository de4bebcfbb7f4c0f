"""Each dataset of a study with its kernels, loss and splits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mklbench.core.errors import InputError, UnsupportedError
from mklbench.data import splits
from mklbench.data.copies import copies, linked
from mklbench.data.dataset import Dataset
from mklbench.extension.registry import registry
from mklbench.fitting import wild
from mklbench.fitting.model_spec import ModelSpec, class_weights, make_kernels
from mklbench.harness.caching import code
from mklbench.harness.caching.fingerprint import Fingerprint, data_hash, digest
from mklbench.harness.execution import worker
from mklbench.harness.execution.repeat import offered_seeds
from mklbench.harness.execution.unit import Case, example
from mklbench.harness.measuring import scoring
from mklbench.harness.planning.designs import Design
from mklbench.harness.planning.sources import Labelled, design_dials
from mklbench.harness.planning.study import Study, plain
from mklbench.kernels.encoder import Encoder
from mklbench.kernels.functions import Linear
from mklbench.records.manifest import DatasetInfo, Resampling
from mklbench.records.record import FORMAT


@dataclass(frozen=True, eq=False)
class Planned:
    """A case, with what the parent process needs to plan and to describe it."""

    case: Case
    info: DatasetInfo
    example: Dataset
    looks: tuple[int, ...]  # the numbers of repeats at which it may stop
    training_rows: int


def plan_case(study: Study, labelled: Labelled) -> Planned:
    source, data = labelled.source, example(labelled.source)
    design = source if isinstance(source, Design) else None
    if not design and (dials := design_dials(study)):
        raise InputError(f"a sweep of {dials[0]} needs a synthetic dataset")
    if data.is_test is not None and study.split == "loo":
        raise InputError("leave-one-out cannot be combined with a separate test file")
    as_given, data = data, data if design else wild.without_stray_targets(data)
    own = design.dictionary() if design else "default"
    own_loss = study.losses.get(labelled.label, design.loss if design else None)
    model_spec = make_model_spec(study, data, own, own_loss)
    resampling: Resampling = "draws" if design else study.split if data.is_test is None else "fixed"
    looks = study.looks[:1] if resampling == "fixed" else study.looks
    seeds, most, rows = ((), looks[-1], design.n) if design else _splits(study, data, looks[-1])
    looks = (*(count for count in looks[:-1] if count < most and resampling != "loo"), most)
    case = Case(
        # Found once in the whole table, copies are then known in every part of it.
        design or replace(data, clusters=linked(data)),
        model_spec,
        bool(design) and model_spec.kernels == make_kernels(own, data),
        resampling,
        scoring.judged_by(study, model_spec, resampling),
        seeds,
    )
    info = _describe(study, labelled, case, data).but(looks=len(looks))
    if not design:
        # Named by all rows here, while each split's training rows decide what its own fit does.
        said = wild.on_wild_values(
            as_given, Encoder.fit(data.samples, data.schema), model_spec.kernels
        )
        info = info.but(notes=(*(f"{words}." for words in said), *info.notes))
    return Planned(case, info, data, looks, rows)


def make_model_spec(
    study: Study, data: Dataset, own_kernels: Any, own_loss: str | None = None
) -> ModelSpec:
    losses = [registry().create("losses", spec) for spec in study.loss]
    suited = [loss for loss in losses if loss.task == data.task]
    if len(suited) > 1:
        raise UnsupportedError(f"give one loss for {data.task}, not {len(suited)}")
    if data.classes:
        class_weights(study, data.classes)
    loss = next(iter(suited + losses), own_loss)
    return ModelSpec.of(data, study.protocol, study.kernels or own_kernels, loss, study.metric)


def _splits(study: Study, data: Dataset, repeats: int) -> tuple[tuple[int, ...], int, int]:
    """The holdouts' seeds, the number of repeats, and the training rows of the first."""
    if study.split == "loo":
        return (), int(splits.group_labels(data).max()) + 1, len(splits.leave_out(data, 0)[0])
    offers = [offered_seeds(study.seed, repeat) for repeat in range(repeats)]
    if data.is_test is None:
        seeds = splits.distinct_seeds(data, study.test_size, offers)
    else:
        seeds = [next(offer) for offer in offers]
    # Groups differ in size, and a point on a curve must fit into every repeat's training rows.
    rows = min(len(splits.holdout(data, study.test_size, seed)[0]) for seed in seeds)
    return tuple(seeds), len(seeds), rows


def _describe(study: Study, labelled: Labelled, case: Case, data: Dataset) -> DatasetInfo:
    design, model_spec, kernels = case.design, case.model_spec, case.model_spec.kernels
    content = digest(design.name, plain(dict(design))) if design else data_hash(data)
    shared = Fingerprint(
        worker.Worker, design, kernels, model_spec.loss, model_spec.metric, data.ids
    )
    libraries = code.versions(code.LIBRARIES.values())
    true = design.support() if design and case.knows_support else np.empty(0)
    margin = study.margin or {}
    return DatasetInfo(
        hash=content,
        basis=digest(FORMAT, content, study.protocol.stored(), str(shared), libraries),
        setup=_setup(study, case, content),
        family=labelled.family,
        setting=labelled.setting,
        axes=tuple(key for key in (design.axes if design else ()) if key in labelled.setting),
        task=data.task,
        classes=data.classes,
        rows=design.n if design else len(data),
        features=len(data.schema.columns),
        loss=model_spec.loss.spec,
        resampling=case.resampling,
        judged_by=case.judged_by,
        margins=margin if isinstance(margin, dict) else {case.judged_by[0]: margin},
        kernels=tuple(kernel.name for kernel in kernels),
        truth=tuple(kernels[m].name for m in np.flatnonzero(true)),
        rank_one=all(type(k.function) is Linear and k.is_univariate(data.schema) for k in kernels),
        description=data.description,
        notes=() if design else tuple(_notes(study, case, data)),
    )


def _setup(study: Study, case: Case, content: str) -> str:
    data = case.source
    tests = [
        splits.holdout(data, study.test_size, seed)[1].tolist()
        for seed in case.seeds
        if isinstance(data, Dataset)
    ]
    kernels = [(k.name, k.function, k.columns, k.scaling) for k in case.model_spec.kernels]
    return digest(content, tests, plain(kernels), case.model_spec.loss.spec)


def _notes(study: Study, case: Case, data: Dataset) -> Iterator[str]:
    copied, test = copies(data), data.is_test
    if copied is not None and test is None:
        extra = len(data) - copied.max() - 1
        yield f"{extra:,} row(s) are copies of others, and stay with them in every split."
    for labels, words in ((copied, "repeat"), (data.clusters, "share a group with")):
        if test is None or labels is None:
            continue
        if seen := np.isin(labels[test], labels[~test]).sum():
            yield (
                f"{seen:,} of the {test.sum():,} test rows {words} training rows, so the scores "
                "are too good for new data."
            )
    if case.resampling == "random" and len(case.seeds) < study.looks[-1]:
        yield f"It has only {len(case.seeds)} different split(s), and each is counted once."
    if (metric := case.model_spec.metric) and metric.name not in case.judged_by:
        yield f"One left-out row defines no {metric.name}, so no verdict rests on it."
