"""Where `mklbench ui` leads: to a study's logged page, or to one of several studies together."""

import json
from collections.abc import Sequence
from os.path import commonpath
from pathlib import Path
from typing import Any

from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.harness.caching.fingerprint import digest
from mklbench.output.dashboard import page, tabs
from mklbench.output.text import printable
from mklbench.records.store import Store
from mklbench.tracking import views
from mklbench.tracking.client import STUDY_TAG, Location, mlflow, pages, quiet, settings
from mklbench.tracking.tracker import INDEX_TAG

TOGETHER_TAG = "mklbench.together"


def links(location: Location, folders: Sequence[Path]) -> tuple[dict[str, str], list[str]]:
    """Titles and paths, the main one first, and any advice: of these studies, or of the latest."""
    named = _named(folders)
    if location.database and not location.database.exists():
        raise _empty(location)
    location.require_reachable()
    with settings(), quiet():
        client = location.client()
        found = [e for e in pages(client.search_experiments) if INDEX_TAG in e.tags]
        if not found:
            raise _empty(location)
        by_id, chosen = {experiment.tags[STUDY_TAG]: experiment for experiment in found}, {}
        for name, folder in named.items():
            if (study := Store(folder).manifest().id) not in by_id:
                raise InputError(f"{name} is not in {location}; `mklbench sync {folder}` sends it")
            chosen[name] = by_id[study]
        chosen = chosen or {"": max(found, key=lambda each: _index(each)["updated"])}
        try:
            each = {name: _pages(location, client, one) for name, one in chosen.items()}
            if len(chosen) > 1:
                return _together(location, client, named, chosen, each), []
        except (mlflow().MlflowException, OSError) as error:
            raise InputError(f"{location}: {location.explain(error)}") from None
    ((experiment,), (titled,)) = chosen.values(), each.values()
    if "dashboard" in titled:
        return titled | dict([*_views(experiment).items()][:1]), []
    advice = ["This study has no dashboard page in MLflow; `mklbench sync FOLDER` adds it."]
    if not (saved := _views(experiment)) and titled:  # nothing was fitted, so there is no page
        return titled, []
    return (saved | titled) or {"MLflow": "/"}, advice


def _empty(location: Location) -> InputError:
    return InputError(f"{location} holds no study; run `mklbench compare` first")


def _named(folders: Sequence[Path]) -> dict[str, Path]:
    """By their names, or by as much of their paths as tells them apart."""
    paths = {folder.resolve(): folder for folder in folders}
    if len({path.name for path in paths}) == len(paths):
        return {printable(path.name): folder for path, folder in paths.items()}
    shared = commonpath([path.parent for path in paths])
    return {printable(path.relative_to(shared)): folder for path, folder in paths.items()}


def _index(experiment: Any) -> dict[str, Any]:
    return dict(json.loads(experiment.tags[INDEX_TAG]))


def _link(location: Location, experiment: Any, run: str, name: str) -> str:
    if location.is_server:
        return views.artifact_link(experiment.experiment_id, run, name)
    return views.page_link(run, name)


def _pages(location: Location, client: Any, experiment: Any) -> dict[str, str]:
    run = _index(experiment)["report"]
    held = {file.path for file in client.list_artifacts(run)}
    return {
        Path(name).stem: _link(location, experiment, run, name)
        for name in (views.PAGE, views.REPORT)
        if name in held
    }


def _views(experiment: Any) -> dict[str, str]:
    """The first saved view of each dataset."""
    index, titled = _index(experiment), dict[str, str]()
    for dataset, tag in zip(index["datasets"], index["views"]):
        for key in (f"{tag}summary", f"{tag}learning"):
            if views.VIEW_TAG + key in experiment.tags:
                link = views.link(experiment.experiment_id, key)
                titled.setdefault(f"MLflow's charts of {dataset}", link)
    return titled


def _together(
    location: Location,
    client: Any,
    folders: dict[str, Path],
    experiments: dict[str, Any],
    own: dict[str, dict[str, str]],
) -> dict[str, str]:
    """The page is made from the folders, and kept in one run of the first study's experiment."""
    results = {name: Results(folder) for name, folder in folders.items()}
    if not (shown := tabs.of_studies(results)):
        raise InputError("these studies have no results to compare")
    alone = {f"{name} alone": next(iter(each.values())) for name, each in own.items() if each}
    first, key = next(iter(experiments.values())), digest([r.manifest.id for r in results.values()])
    found = client.search_runs([first.experiment_id], f"tags.`{TOGETHER_TAG}` = '{key}'")
    tags, name = {"level": "studies", TOGETHER_TAG: key}, " and ".join(folders)[:200]
    run = (found[0] if found else client.create_run(first.experiment_id, None, tags, name)).info
    client.log_text(run.run_id, page.page(list(folders), shown, {"": alone}, []), views.PAGE)
    client.set_terminated(run.run_id)
    return {"the studies together": _link(location, first, run.run_id, views.PAGE)} | alone
