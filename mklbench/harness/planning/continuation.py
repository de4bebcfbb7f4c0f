"""A run in a folder that holds a study adds to that study, and takes nothing from it."""

import uuid
from collections.abc import Collection, Iterable
from typing import TypeVar

from mklbench.core.errors import InputError
from mklbench.harness.planning.plan import Plan
from mklbench.records.manifest import Manifest
from mklbench.records.record import Slot
from mklbench.records.store import Store
from mklbench.records.study_file import StudyFile

T = TypeVar("T")


def continued(store: Store, plan: Plan) -> Manifest:
    """The manifest of the whole study: the plan's units, and earlier results that still count.

    Raise InputError if the folder holds a study that the plan cannot add to.
    """
    new = plan.manifest()
    old = store.claim()
    if old is None or (old.kind == new.kind and not old.units):  # there is nothing to add to
        return new.but(id=uuid.uuid4().hex[:8])
    difference = _difference(old, new)
    if difference:
        raise InputError(f"{store.folder} holds a study with {difference}; choose another --out")
    planned = {unit.slot: unit.key for unit in plan.units}
    kept = _kept_units(store, old, new, planned)
    if not kept:
        return new.but(id=old.id)

    kept_labels = {slot.penalty for slot in kept}
    wanted = kept_labels | new.methods.keys()
    methods = {label: info for label, info in old.methods.items() if label in wanted} | new.methods
    # Repeats that were added after a look at the verdicts stay so, whatever is asked for now.
    datasets = {
        label: info.but(looks=max(info.looks, old.datasets.get(label, info).looks))
        for label, info in new.datasets.items()
    }
    kept_names = {old.methods[label].listed for label in kept_labels}
    return new.but(
        id=old.id,
        datasets=datasets,
        methods=methods,
        metrics=old.metrics | new.metrics,
        study=_joined(old, new, kept_names),
        units=_in_order(planned | kept, datasets, methods),
    )


def _difference(old: Manifest, new: Manifest) -> str | None:
    """Say what the old study has that keeps the new one from adding to it, or None if nothing."""
    before = old.protocol | {"kind": old.kind}
    now = new.protocol | {"kind": new.kind}
    for key in sorted(before | now):
        if before.get(key) != now.get(key):
            return f"{key} {before.get(key, 'unset')}, not {now.get(key, 'unset')}"
    for label, old_info in old.datasets.items():
        new_info = new.datasets.get(label)
        if new_info is None:
            return f"the dataset {label}"
        if new_info.hash != old_info.hash:
            return f"other data in {label}"
        if new_info.loss != old_info.loss:
            return f"the {old_info.loss} loss on {label}, not {new_info.loss}"
    return None


def _kept_units(
    store: Store, old: Manifest, new: Manifest, planned: Collection[Slot]
) -> dict[Slot, str]:
    """The keys of the earlier units that still count, by slot.

    A unit counts if it is finished, the plan has nothing for its slot, and its method is unchanged.
    Raise InputError if such a result comes from another version of the shared code.
    """
    kept = {}
    for key, record in store.records(set(old.units) - set(new.units)):
        if not record.final or record.slot in planned:
            continue
        if old.datasets[record.dataset].basis != new.datasets[record.dataset].basis:
            raise InputError(
                f"{store.folder} holds more results of {record.penalty}, from other versions of "
                "the code; run the whole study again, or choose another --out"
            )
        before = old.methods[record.penalty]
        # An edited method's other repeats are not its results any more.
        if new.methods.get(record.penalty, before).code == before.code:
            kept[record.slot] = key
    return kept


def _in_order(keys: dict[Slot, str], datasets: Iterable[str], methods: Iterable[str]) -> list[str]:
    """The keys by dataset, repeat, size and method."""
    dataset_position = {label: position for position, label in enumerate(datasets)}
    method_position = {label: position for position, label in enumerate(methods)}

    def order(slot: Slot) -> tuple[int, ...]:
        size = slot.size or 0
        return dataset_position[slot.dataset], slot.repeat, size, method_position[slot.penalty]

    return [keys[slot] for slot in sorted(keys, key=order)]


def _joined(old_study: Manifest, new_study: Manifest, kept: set[str]) -> StudyFile:
    """A study file that covers both runs. `kept` names the earlier methods that still count."""
    old, new = old_study.study, new_study.study

    def methods(before: Iterable[str] | None, now: Iterable[str] | None) -> list[str]:
        still_counted = [name for name in before or () if name in kept]
        return _union(still_counted, now or ())

    both_give_sizes = old.sizes is not None and new.sizes is not None
    kept_labels = {label: spec for label, spec in old.labelled.items() if label in kept}
    joined = new.but(
        penalties=methods(old.penalties, new.penalties),
        baselines=methods(old.baselines, new.baselines),
        may_skip=methods(old.may_skip, new.may_skip),
        solvers=_union(old.solvers, new.solvers),
        plugins=_union(old.plugins, new.plugins),
        sizes=_union(old.sizes or (), new.sizes or ()) if both_give_sizes else None,
        labelled=kept_labels | new.labelled,
        vary={key: _union(old.vary.get(key, ()), values) for key, values in new.vary.items()},
    )
    auto_limits = [file.max_repeats or 0 for file in (old, new) if file.repeats == "auto"]
    if auto_limits:
        return joined.but(repeats="auto", max_repeats=max(auto_limits))
    if isinstance(old.repeats, int) and isinstance(new.repeats, int):
        return joined.but(repeats=max(old.repeats, new.repeats))
    by_dataset = {label: _repeats(new, label) for label in new_study.datasets}
    by_dataset |= {
        label: max(_repeats(old, label), by_dataset[label]) for label in old_study.datasets
    }
    return joined.but(repeats=None, dataset_repeats=by_dataset)


def _repeats(file: StudyFile, dataset: str) -> int:
    """The repeats that a study file asks for on one of its datasets, unless they are `auto`."""
    return file.repeats if isinstance(file.repeats, int) else file.dataset_repeats[dataset]


def _union(first: Iterable[T], second: Iterable[T]) -> list[T]:
    return list(dict.fromkeys([*first, *second]))
