"""Writes a study's CSV files, report.html, and each table and figure on its own."""

import base64
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import jinja2

from mklbench.analysis import curves, findings
from mklbench.analysis.comparison import Comparison, comparisons, ranking
from mklbench.analysis.results import COLUMNS, Results
from mklbench.harness.store import write_atomically
from mklbench.output import comparison_figures, curve_figures, tables, text
from mklbench.output.style import Picture
from mklbench.output.tables import Table

RESAMPLING = {
    "draws": "Each repeat is an independent draw, so the intervals are Student's.",
    "random": "Repeats are random splits, so the intervals carry Nadeau and Bengio's correction.",
    "loo": "Each row or group is left out once; intervals carry Nadeau and Bengio's correction.",
    "fixed": "The test rows are fixed, so the interval is over those rows, for this training set.",
}


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    prefix: str  # of its files
    text: str
    items: list[Table | Picture]


def _present(items: Iterable[Table | Picture | None]) -> list[Table | Picture]:
    return [item for item in items if item is not None]


def _dataset_section(comparison: Comparison, number: int) -> Section:
    info = comparison.results.datasets[comparison.dataset]
    extra = [metric for metric in comparison.metrics if metric not in COLUMNS]
    scores = ["accuracy", "balanced_accuracy", "auc", "rmse", "mse", "r2", *extra]
    recovery = ["support_precision", "support_recall", "support_f1", "support_ap"]
    items = [
        tables.scores(comparison, [*scores, "n_selected", "gap", "seconds"]),
        tables.scores(comparison, recovery, "recovery")
        if "support_f1" in comparison.metrics
        else None,
        comparison_figures.accuracy(comparison),
        tables.views(comparison),
        tables.kernels(comparison),
        tables.kernels_by_class(comparison),
        comparison_figures.selection(comparison),
        comparison_figures.paths(comparison),
        comparison_figures.effects(comparison),
        comparison_figures.convergence(comparison),
        tables.pairs(comparison) if len(comparison.methods) > 1 else None,
    ]
    about = (
        info["description"]
        or f"{info['rows']:,} rows, {info['features']:,} features, {info['task']}"
    )
    kernels = f"{len(info['kernels']):,} kernels, {info['loss']} loss"
    words = f"{about.rstrip('.')}. {kernels}. {RESAMPLING[info['resampling']]}"
    return Section(
        comparison.dataset, f"{number}-{text.slug(comparison.dataset)}-", words, _present(items)
    )


def _sections(results: Results, each: list[Comparison]) -> Iterator[Section]:
    yield from (_dataset_section(comparison, number) for number, comparison in enumerate(each, 1))
    if ranks := ranking(each):
        yield Section(
            "Across datasets",
            "",
            findings.across_datasets(each) or "",
            [comparison_figures.critical_difference(ranks)],
        )
    if results.kind == "recovery":
        if len(curves.recovery(results)):
            yield Section(
                "Support recovery",
                "",
                "",
                [tables.recovery(results), *curve_figures.phase_diagrams(results)],
            )
        return
    found = curves.rates(results)
    for number, dataset in enumerate(found["dataset"].unique(), 1):
        rates = found[found["dataset"] == dataset]
        items = [
            curve_figures.learning_curves(results, dataset),
            tables.rates(rates),
            tables.assumptions(rates),
        ]
        words = (
            "A claim is an upper bound on the excess risk, for large n. The measurement is slower "
            "if its whole interval lies above the claim, and else consistent if no part of the "
            f"interval lies more than {curves.MARGIN} above it."
        )
        prefix = f"{number}-{text.slug(dataset)}-"
        yield Section(
            f"Learning rates: {dataset}",
            prefix,
            words if rates["theory"].notna().any() else "",
            _present(items),
        )


def write_csv_files(results: Results) -> None:
    files = {"results.csv": results.rows, "rates.csv": curves.rates(results)}
    if results.kind == "compare":
        files["curves.csv"] = results.curves
    elif results.kind == "recovery":
        files = {"results.csv": results.rows, "recovery.csv": curves.recovery(results)}
    for name, table in files.items():
        write_atomically(results.folder / name, text.to_csv(table))


def write_report(results: Results, pdf: bool = False) -> None:
    each, images = comparisons(results), {}
    sections = list(_sections(results, each))
    files: dict[str, str | bytes] = {}
    for section in sections:
        for item in section.items:
            name = section.prefix + text.slug(item.name)
            if isinstance(item, Picture):
                svg = files[f"figures/{name}.svg"] = item.render()
                images[item] = base64.b64encode(svg).decode()
                files |= {f"figures/{name}.pdf": item.render("pdf")} if pdf else {}
            else:
                forms = {"tex": item.latex(), "md": item.markdown(), "csv": item.csv()}
                files |= {f"tables/{name}.{suffix}": content for suffix, content in forms.items()}
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("mklbench.output", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    files["report.html"] = pages.get_template("report.html.jinja").render(
        results=results,
        answers=findings.opening(results, each),
        notes=list(findings.notes(results)),
        problems=list(findings.problems(results)),
        sections=sections,
        images=images,
        command=shlex.join(["mklbench", results.kind, "--config", "study.toml"]),
    )
    # What an earlier report exported would otherwise stand beside the new files, out of date.
    index = results.folder / "exports.txt"
    for name in set(index.read_text().split() if index.exists() else ()) - set(files):
        if name.startswith(("figures/", "tables/")) and name.count("/") == 1:
            (results.folder / name).unlink(missing_ok=True)
    for name, content in (files | {index.name: "\n".join(files) + "\n"}).items():
        write_atomically(results.folder / name, content)
