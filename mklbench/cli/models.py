"""fit and predict."""

import sys
from pathlib import Path
from typing import Any

import click

from mklbench.cli import file_options, options
from mklbench.core.errors import InputError


@click.command()
@click.option("--penalty", metavar="NAME", help="Such as l1 or lp:p=4/3 [the estimators' default].")
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A new folder for the model.",
)
@click.option("--solver", default="auto", metavar="NAME", help="[auto]")
@file_options.training_files
@options.fitting
def fit(penalty: str | None, out: Path, solver: str, **given: Any) -> None:
    """Tune and fit one penalty on all rows, save the model, and score it on held-out rows."""
    from mklbench.data.dataset import Dataset
    from mklbench.data.readers import read_dataset
    from mklbench.data.source import Source
    from mklbench.extension.registry import registry
    from mklbench.fitting.assessment import assess
    from mklbench.fitting.coefficients import coefficients
    from mklbench.fitting.methods.learning import TunedFit, learn
    from mklbench.fitting.model_spec import DEFAULT_PENALTY, make_solvers
    from mklbench.harness.planning.cases import make_model_spec
    from mklbench.harness.planning.study import Study
    from mklbench.output.fit_summary import coefficient_lines, headline, held_out_lines
    from mklbench.output.text import printable
    from mklbench.tracking.bundle import kernel_plugins
    from mklbench.tracking.saved_model import save_model

    if out.exists():
        raise InputError(f"{out} exists; choose another --out")
    settings = options.given(given)
    source, study = Source(**options.take(settings, Source)), Study(**settings)
    registry().load_files(study.plugins)
    chosen, data = registry().create("penalties", penalty or DEFAULT_PENALTY), read_dataset(source)
    click.echo(printable(data.description), err=True)
    model_spec = make_model_spec(study, data, "default")
    kernel_plugins(model_spec.kernels)  # refuses, before the fit, what could not be saved

    def learn_from(rows: Dataset) -> TunedFit:
        return learn(rows, model_spec, chosen, study.lam, make_solvers(solver), study.seed)

    tuned_fit = learn_from(data)
    result = tuned_fit.fit
    about = {
        "penalty": result.penalty.spec,
        "lam": result.lam,
        "gap": result.gap,
        "status": tuned_fit.status,
    }
    save_model(tuned_fit.model, out, about)
    click.echo(headline(tuned_fit))
    try:
        lines = list(held_out_lines(assess(tuned_fit, learn_from, study.seed), tuned_fit))
    except InputError as reason:
        lines = [f"There is no held-out score, so the kernels kept are no finding: {reason}"]
    lines += coefficient_lines(coefficients(tuned_fit.model, data.samples), tuned_fit.model)
    click.echo("\n".join(lines))
    click.echo(f"Model: {out}")
    sys.exit(1 if tuned_fit.status == "unconverged" else 0)


@click.command()
@click.argument("model", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="A new CSV or .parquet file [standard output].",
)
@file_options.new_files
@options.plugin_files
def predict(model: Path, out: Path | None, plugins: tuple[str, ...], **given: Any) -> None:
    """Apply a saved model to new files."""
    from mklbench.core.threads import one_thread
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
    columns = {j for part in loaded.components for j in part.kernel.columns}
    anchors = [(p.kernel.gram, p.anchors) for p in loaded.components if p.kernel.function is None]
    new = read_samples(Source(**options.given(given)), loaded.schema, columns, anchors)
    click.echo(printable(new.description), err=True)
    with one_thread():
        table = predictions(loaded, new.samples)
    table.insert(0, "id", new.ids)
    _write(table, out)


def _write(table: Any, out: Path | None) -> None:
    from mklbench.output.text import spreadsheet, to_csv
    from mklbench.records.files import write_atomically

    if out and out.suffix == ".parquet":
        write_atomically(out, table.to_parquet(index=False))
        return
    texts = [*table["id"], *table["prediction"].unique()]
    if formula := next((text for text in texts if spreadsheet(text) is not text), None):
        click.echo(
            f"A spreadsheet would run {formula!r}, so the CSV has an apostrophe before such text; "
            "--out FILE.parquet keeps it as it is.",
            err=True,
        )
    if out:
        write_atomically(out, to_csv(table))
    else:
        click.echo(to_csv(table), nl=False)
