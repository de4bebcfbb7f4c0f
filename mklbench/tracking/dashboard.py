"""Where `mklbench ui` leads: to a study's logged page, or to one of several studies together.

Only named folders need the numerical code, so it is imported late.
"""

from collections.abc import Sequence
from itertools import islice
from os.path import commonpath
from pathlib import Path
from typing import Any

from mklbench.core.errors import InputError
from mklbench.output.text import printable
from mklbench.tracking import addresses
from mklbench.tracking.addresses import INDEX_TAG, Links
from mklbench.tracking.client import STUDY_TAG, Location, mlflow, pages, quiet, settings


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
                from mklbench.tracking.together import links_of_several

                first = next(iter(experiments.values()))
                return links_of_several(location, client, first, named, logged), []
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
        return {"": max(finished, key=lambda experiment: addresses.index(experiment)["updated"])}
    from mklbench.records.store import Store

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


def _logged_pages(location: Location, client: Any, experiment: Any) -> Links:
    """The study's dashboard and report, as far as they were logged."""
    run = addresses.index(experiment)["report"]
    held = {file.path for file in client.list_artifacts(run)}
    return {
        Path(name).stem: addresses.file_link(location, experiment, run, name)
        for name in (addresses.PAGE, addresses.REPORT)
        if name in held
    }


def _saved_views(experiment: Any) -> Links:
    """A link to one saved view of each dataset: its means, or else its learning curves."""
    index = addresses.index(experiment)
    titled: Links = {}
    for dataset, tag in zip(index["datasets"], index["views"]):
        for key in (f"{tag}summary", f"{tag}learning"):
            if addresses.VIEW_TAG + key in experiment.tags:
                link = addresses.link(experiment.experiment_id, key)
                titled.setdefault(f"MLflow's charts of {dataset}", link)
    return titled
