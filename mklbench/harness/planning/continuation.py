"""A run in a folder that holds a study adds to that study, and takes nothing from it."""

import tomllib
import uuid

import tomli_w

from mklbench.core.errors import InputError
from mklbench.harness.planning.plan import Plan
from mklbench.records.manifest import Manifest
from mklbench.records.record import Slot
from mklbench.records.store import Store


def continued(store: Store, plan: Plan) -> Manifest:
    """The whole study: the plan's units, and the earlier results that it does not replace."""
    new, old = plan.manifest(), store.claim()
    if old is None or (old.kind == new.kind and not old.units):
        return new.but(id=uuid.uuid4().hex[:8])
    if difference := _difference(old, new):
        raise InputError(f"{store.folder} holds a study with {difference}; choose another --out")
    slots = {unit.slot: unit.key for unit in plan.units}
    others = (key for key in set(old.units) - set(new.units))
    kept = {r.slot: key for key, r in store.records(others) if r.final and r.slot not in slots}
    # An edited method's other repeats are not its results any more.
    edited = {label for label, m in old.methods.items() if new.methods.get(label, m).code != m.code}
    for slot in kept:
        if old.datasets[slot.dataset].basis != new.datasets[slot.dataset].basis:
            raise InputError(
                f"{store.folder} holds more results of {slot.penalty}, from other versions of the "
                "code; run the whole study again, or choose another --out"
            )
    kept = {slot: key for slot, key in kept.items() if slot.penalty not in edited}
    if not kept:
        return new.but(id=old.id)
    labels = {slot.penalty for slot in kept}
    methods = {
        k: m for k, m in old.methods.items() if k in labels or k in new.methods
    } | new.methods
    places = [
        {label: place for place, label in enumerate(each)} for each in (new.datasets, methods)
    ]

    def order(slot: Slot) -> tuple[int, ...]:
        return places[0][slot.dataset], slot.repeat, slot.size or 0, places[1][slot.penalty]

    slots |= kept
    # Repeats that were added after a look at the verdicts stay so, whatever is asked for now.
    datasets = {
        label: info.but(looks=max(info.looks, old.datasets.get(label, info).looks))
        for label, info in new.datasets.items()
    }
    return new.but(
        id=old.id,
        datasets=datasets,
        methods=methods,
        metrics=old.metrics | new.metrics,
        study=_joined(old.study, new.study, {label.partition(" [")[0] for label in labels}),
        units=tuple(slots[slot] for slot in sorted(slots, key=order)),
    )


def _difference(old: Manifest, new: Manifest) -> str | None:
    before, now = (manifest.protocol | {"kind": manifest.kind} for manifest in (old, new))
    for key in sorted(before | now):
        if before.get(key) != now.get(key):
            return f"{key} {before.get(key, 'unset')}, not {now.get(key, 'unset')}"
    for label, dataset in old.datasets.items():
        if label not in new.datasets:
            return f"the dataset {label}"
        if new.datasets[label].hash != dataset.hash:
            return f"other data in {label}"
        if (loss := new.datasets[label].loss) != dataset.loss:
            return f"the {dataset.loss} loss on {label}, not {loss}"
    return None


def _joined(old_file: str, new_file: str, kept: set[str]) -> str:
    """A study file that covers both runs. `kept` names the earlier methods that still count."""
    old, new = tomllib.loads(old_file), tomllib.loads(new_file)
    for key in ("penalties", "baselines", "may_skip"):
        old[key] = [spec for spec in old.get(key, []) if spec in kept]
    for key in ("penalties", "baselines", "may_skip", "solvers", "plugins", "sizes"):
        if key in old and key in new:
            new[key] = list(dict.fromkeys(old[key] + new[key]))
        else:  # one of them took the default
            new.pop(key, None)
    if earlier := {label: spec for label, spec in old.get("labelled", {}).items() if label in kept}:
        new["labelled"] = earlier | new.get("labelled", {})
    for key, values in new.get("vary", {}).items():
        new["vary"][key] = list(dict.fromkeys(old.get("vary", {}).get(key, []) + values))
    if automatic := [file for file in (old, new) if file["repeats"] == "auto"]:
        most = max(file["max_repeats"] for file in automatic)
        return tomli_w.dumps(new | {"repeats": "auto", "max_repeats": most})
    return tomli_w.dumps(new | {"repeats": max(old["repeats"], new["repeats"])})
