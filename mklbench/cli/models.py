"""The commands `fit` and `predict`, which make a model and apply it."""

import gc
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from mklbench.cli import file_options, options
from mklbench.cli.declare import listed
from mklbench.core.errors import InputError

ALL_CORES = -1
jobs_option = click.option(
    "--jobs",
    "--n-jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Threads, which speed up work on many rows [all cores].",
)


@click.command()
@click.option(
    "--penalty",
    metavar="METHOD",
    help="Any that `compare` takes, such as l1, lp:p=4/3 or forest [the estimators' default].",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A new folder for the model. Without it, the method is only scored.",
)
@click.option("--solver", default="auto", metavar="NAME", help="[auto]")
@jobs_option
@file_options.training_files
@options.fitting
def fit(penalty: str | None, out: Path | None, solver: str, jobs: int | None, **given: Any) -> None:
    """Tune and fit one method on all rows, save the model, and score it on held-out rows."""
    from mklbench.core.threads import threads
    from mklbench.data.dataset import Dataset
    from mklbench.data.readers import read_dataset
    from mklbench.data.source import Source
    from mklbench.extension.registry import registry
    from mklbench.fitting.assessment import assess
    from mklbench.fitting.coefficients import coefficients
    from mklbench.fitting.methods.all_rows import FullFit, fit_all_rows, lesson_on_all_rows
    from mklbench.fitting.methods.naming import make_learner, make_method, split_loss
    from mklbench.fitting.model import KernelModel
    from mklbench.fitting.model_spec import DEFAULT_PENALTY
    from mklbench.harness.planning.cases import make_model_spec
    from mklbench.harness.planning.study import Study
    from mklbench.output.fit_summary import coefficient_lines, headline, held_out_lines, share_lines
    from mklbench.output.text import printable
    from mklbench.tracking.saving import describe_fit, require_storable, save_model

    if out and out.exists():
        raise InputError(f"{out} exists; choose another --out")
    settings = options.given(given)
    source = Source(**options.take(settings, Source))
    study = Study(**settings)
    registry().load_files(study.plugins)
    spec = penalty or DEFAULT_PENALTY
    learner_spec, own_loss = split_loss(spec)
    name = make_learner(learner_spec).name  # refuses a bad name before any file is read
    if own_loss:
        name += f"@{own_loss}"
    data = read_dataset(source)
    click.echo(printable(data.description), err=True)
    method = make_method(spec, data.task, solver)
    model_spec = make_model_spec(study, data, "default")
    click.get_current_context().with_resource(threads(jobs or ALL_CORES))
    if out:  # refuse a model that cannot be saved before any time goes into fitting it
        require_storable(
            method, lesson_on_all_rows(method, data, model_spec, study.seed, study.lam), name
        )

    def learn(training_data: Dataset) -> FullFit:
        return fit_all_rows(method, training_data, model_spec, study.seed, study.lam)

    final = learn(data)
    model = final.model
    click.echo(headline(final.fitted, name))
    description = describe_fit(final.fitted, spec)
    final = final.without_factors()  # which make room for those of the fits that score it
    gc.collect()
    try:
        assessment = assess(final, learn, study.seed)
        lines = list(held_out_lines(assessment, final, name))
        # A method that brings no held-out errors of its own takes those that scored it.
        model = replace(model, intervals=model.intervals or assessment.intervals)
    except InputError as reason:
        caution = ", so the kernels kept are no finding" if final.model.kernels else ""
        lines = [f"There is no held-out score{caution}: {reason}"]
    finally:  # a fit is not lost because its scoring failed, or was interrupted
        if out:
            save_model(model, out, description)
    if final.fitted.variance_shares:
        lines += share_lines(final.fitted.variance_shares(), model)
    if isinstance(final.model, KernelModel):
        lines += coefficient_lines(coefficients(final.model, data.samples), final.model)
    click.echo("\n".join(lines))
    click.echo(f"Model: {out}" if out else "No model was saved, since there is no --out.")
    sys.exit(1 if final.fitted.shortfall else 0)


@click.command()
@click.argument("model", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="A new CSV or .parquet file [standard output].",
)
@click.option(
    "--interval",
    type=float,
    metavar="LEVEL",
    help="Add the columns low and high, which hold this share of a regression's targets.",
)
@listed("--times", "TIMES", "For survival: add the chance of outliving each of these times.")
@jobs_option
@file_options.new_files
@options.plugin_files
def predict(
    model: Path,
    out: Path | None,
    interval: float | None,
    times: tuple[str, ...] | None,
    jobs: int | None,
    plugins: tuple[str, ...],
    **given: Any,
) -> None:
    """Apply a saved model to new files."""
    from mklbench.core.threads import threads
    from mklbench.data.readers import read_samples
    from mklbench.data.source import Source
    from mklbench.extension.registry import registry
    from mklbench.output.text import printable
    from mklbench.tracking.saved_model import load_model
    from mklbench.tracking.serving import predictions

    if out and out.exists():
        raise InputError(f"{out} exists; choose another --out")
    registry().load_files(plugins)
    loaded = load_model(model)
    source = Source(**options.given(given))
    new = read_samples(source, loaded.schema, loaded.columns, loaded.gram_anchors)
    click.echo(printable(new.description), err=True)
    with threads(jobs or ALL_CORES):
        table = predictions(loaded, new.samples, interval, times or ())
    table.insert(0, "id", new.ids)
    _write(table, out)


def _write(table: Any, out: Path | None) -> None:
    """Write the predictions as Parquet or CSV, or print them as CSV."""
    from mklbench.output.text import spreadsheet, to_csv
    from mklbench.records.files import write_atomically

    if out and out.suffix == ".parquet":
        write_atomically(out, table.to_parquet(index=False))
        return
    words = table.select_dtypes(exclude="number")  # the ids, and any classes
    texts = (text for _, column in words.items() for text in column.unique().tolist())
    # `spreadsheet` changes only text that a spreadsheet would run as a formula.
    formula = next((text for text in texts if spreadsheet(text) is not text), None)
    if formula:
        click.echo(
            f"A spreadsheet would run {formula!r}, so the CSV has an apostrophe before such text; "
            "--out FILE.parquet keeps it as it is.",
            err=True,
        )
    if out:
        write_atomically(out, to_csv(table))
    else:
        click.echo(to_csv(table), nl=False)
