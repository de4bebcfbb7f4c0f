"""Where `mklbench ui` leads: to a study's logged page, or to one of several studies together."""

import json
from collections.abc import Sequence
from itertools import islice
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
from mklbench.tracking.layout import LONGEST_RUN_NAME
from mklbench.tracking.mirror import INDEX_TAG

TOGETHER_TAG = "mklbench.together"
Links = dict[str, str]  # paths on the server by their titles, the main one first


def links(location: Location, folders: Sequence[Path]) -> tuple[Links, list[str]]:
    """The links to the pages of the studies in `folders`, and sentences of advice to print.

    With no folders, they lead to the latest study. Several folders also get a page together.
    """
    named = _by_short_name(folders)
    if location.database and not location.database.exists():
        raise _no_study_error(location)
    location.require_reachable()
    with settings(), quiet():
        client = location.client()
        experiments = _experiments(location, client, named)
        try:
            logged = {
                name: _logged_pages(location, client, one) for name, one in experiments.items()
            }
            if len(experiments) > 1:
                first = next(iter(experiments.values()))
                return _links_of_several(location, client, first, named, logged), []
        except (mlflow().MlflowException, OSError) as error:
            raise InputError(f"{location}: {location.explain(error)}") from None
    (name,) = experiments
    return _links_of_one(logged[name], _saved_views(experiments[name]))


def _experiments(location: Location, client: Any, folders: dict[str, Path]) -> dict[str, Any]:
    """Each study's MLflow experiment, by the name that its folder has in `folders`.

    With no folders, it is the latest study's alone, under the name "".
    """
    finished = [each for each in pages(client.search_experiments) if INDEX_TAG in each.tags]
    if not finished:
        raise _no_study_error(location)
    if not folders:
        return {"": max(finished, key=lambda experiment: _index(experiment)["updated"])}
    by_study = {experiment.tags[STUDY_TAG]: experiment for experiment in finished}
    chosen = {}
    for name, folder in folders.items():
        study = Store(folder).manifest().id
        if study not in by_study:
            raise InputError(f"{name} is not in {location}; `mklbench sync {folder}` sends it")
        chosen[name] = by_study[study]
    return chosen


def _links_of_one(logged: Links, saved: Links) -> tuple[Links, list[str]]:
    """The links and the advice for one study, from its logged pages and its saved views."""
    if "dashboard" in logged:
        first_view = dict(islice(saved.items(), 1))
        return logged | first_view, []
    if logged and not saved:  # nothing was fitted, so there is no page
        return logged, []
    advice = "This study has no dashboard page in MLflow; `mklbench sync FOLDER` adds it."
    return (saved | logged) or {"MLflow": "/"}, [advice]


def _no_study_error(location: Location) -> InputError:
    return InputError(f"{location} holds no study; run `mklbench compare` first")


def _by_short_name(folders: Sequence[Path]) -> dict[str, Path]:
    """The folders by their names, or by as much of their paths as tells them apart."""
    paths = {folder.resolve(): folder for folder in folders}
    if len({path.name for path in paths}) == len(paths):
        return {printable(path.name): folder for path, folder in paths.items()}
    shared = commonpath([path.parent for path in paths])
    return {printable(path.relative_to(shared)): folder for path, folder in paths.items()}


def _index(experiment: Any) -> dict[str, Any]:
    """What the tracker noted of a finished study: its datasets, its report's run and the time."""
    return dict(json.loads(experiment.tags[INDEX_TAG]))


def current_run(client: Any, run: str) -> str | None:
    """The run itself, or if it was deleted, the one that now holds its study's pages, if any."""
    logged = client.get_run(run)
    if logged.info.lifecycle_stage == "active":
        return run
    experiment = client.get_experiment(logged.info.experiment_id)
    if logged.data.tags.get("level") != "study" or INDEX_TAG not in experiment.tags:
        return None
    latest = str(_index(experiment)["report"])
    return latest if client.get_run(latest).info.lifecycle_stage == "active" else None


def _link(location: Location, experiment: Any, run: str, name: str) -> str:
    """The path of a run's file: at full size on our own server, and else in MLflow's viewer."""
    if location.is_server:
        return views.artifact_link(experiment.experiment_id, run, name)
    return views.page_link(run, name)


def _logged_pages(location: Location, client: Any, experiment: Any) -> Links:
    """The study's dashboard and report, as far as they were logged."""
    run = _index(experiment)["report"]
    held = {file.path for file in client.list_artifacts(run)}
    return {
        Path(name).stem: _link(location, experiment, run, name)
        for name in (views.PAGE, views.REPORT)
        if name in held
    }


def _saved_views(experiment: Any) -> Links:
    """A link to one saved view of each dataset: its means, or else its learning curves."""
    index = _index(experiment)
    titled: Links = {}
    for dataset, tag in zip(index["datasets"], index["views"]):
        for key in (f"{tag}summary", f"{tag}learning"):
            if views.VIEW_TAG + key in experiment.tags:
                link = views.link(experiment.experiment_id, key)
                titled.setdefault(f"MLflow's charts of {dataset}", link)
    return titled


def _links_of_several(
    location: Location,
    client: Any,
    experiment: Any,
    folders: dict[str, Path],
    logged: dict[str, Links],
) -> Links:
    """Make one page for several studies, and log it in `experiment`.

    Returns the link to that page, and then the link to each study's own main page.
    """
    results = {name: Results(folder) for name, folder in folders.items()}
    shown = tabs.of_studies(results)
    if not shown:
        raise InputError("these studies have no results to compare")
    alone = {f"{name} alone": next(iter(paths.values())) for name, paths in logged.items() if paths}
    run = _run_of_several(client, experiment, results)
    client.log_text(run, page.page(list(folders), shown, {"": alone}, []), views.PAGE)
    client.set_terminated(run)
    return {"the studies together": _link(location, experiment, run, views.PAGE)} | alone


def _run_of_several(client: Any, experiment: Any, studies: dict[str, Results]) -> str:
    """The id of the one run that holds these studies' page, which is created if it is missing."""
    key = digest([results.manifest.id for results in studies.values()])
    runs = client.search_runs([experiment.experiment_id], f"tags.`{TOGETHER_TAG}` = '{key}'")
    if runs:
        return str(runs[0].info.run_id)
    tags = {"level": "studies", TOGETHER_TAG: key}
    name = " and ".join(studies)[:LONGEST_RUN_NAME]
    return str(client.create_run(experiment.experiment_id, None, tags, name).info.run_id)
