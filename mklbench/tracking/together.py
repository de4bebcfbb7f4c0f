"""The dashboard's page for several studies side by side."""

from pathlib import Path
from typing import Any

from mklbench.analysis.results import Results
from mklbench.core.errors import InputError
from mklbench.harness.caching.fingerprint import digest
from mklbench.output.dashboard import page, tabs
from mklbench.tracking import addresses
from mklbench.tracking.addresses import Links
from mklbench.tracking.client import Location
from mklbench.tracking.layout import LONGEST_RUN_NAME

TOGETHER_TAG = "mklbench.together"


def links_of_several(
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
    client.log_text(run, page.page(list(folders), shown, {"": alone}, []), addresses.PAGE)
    client.set_terminated(run)
    return {
        "the studies together": addresses.file_link(location, experiment, run, addresses.PAGE)
    } | alone


def _run_of_several(client: Any, experiment: Any, studies: dict[str, Results]) -> str:
    """The id of the one run that holds these studies' page, which is created if it is missing."""
    key = digest([results.manifest.id for results in studies.values()])
    runs = client.search_runs([experiment.experiment_id], f"tags.`{TOGETHER_TAG}` = '{key}'")
    if runs:
        return str(runs[0].info.run_id)
    tags = {"level": "studies", TOGETHER_TAG: key}
    name = " and ".join(studies)[:LONGEST_RUN_NAME]
    return str(client.create_run(experiment.experiment_id, None, tags, name).info.run_id)
