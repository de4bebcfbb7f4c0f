"""report.html, and each of its tables and figures as a file of its own."""

import re
import shlex
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

import jinja2

from mklbench.analysis import findings
from mklbench.analysis.results import Results
from mklbench.core.wording import count
from mklbench.output import text
from mklbench.output.report.look import Look
from mklbench.output.report.sections import Section
from mklbench.output.style import Picture
from mklbench.output.tables import Table

# By suffix: the name of each form, and its media type.
FORMS = {
    "tex": ("LaTeX", "text/x-tex"),
    "md": ("Markdown", "text/markdown"),
    "csv": ("CSV", "text/csv"),
    "svg": ("SVG", "image/svg+xml"),
    "pdf": ("PDF", "application/pdf"),
}
MOST_SHOWN = 30_000  # characters of a table's file that the page shows as text
MOST_EMBEDDED = 1_000_000  # characters of a table's file that the page embeds for saving
LONGEST_NAME = 160  # of a table or a figure, within the name of its file
METHOD_COLUMNS = ("penalty", "first", "second")
Files = dict[str, str | bytes]  # by their paths within the study's folder


def report_files(
    results: Results,
    opening: Iterable[findings.Answer],
    answers: Iterable[findings.Answer],
    sections: list[Section],
    pdf: bool,
    look: Look,
) -> Files:
    """The page and the files of its tables and figures. `results` has the display names."""
    labels = {name: label for label, name in results.manifest.display_names.items()}
    sections = _as_asked(sections, look, findings.scope(results))
    files_of = {item: _files(item, stem, labels, pdf, look) for item, stem in _stems(sections)}
    by_topic: dict[str, list[str]] = {}
    for topic, sentence in answers:
        by_topic.setdefault(topic, []).append(sentence)
    answered = [(each, by_topic.pop(each.topic or each.title, [])) for each in sections]
    page = _template().render(
        results=results,
        size=_size(results),
        labels=labels,
        opening=list(opening),
        sections=answered,
        answers=by_topic,  # those that no section has taken
        notes=list(findings.notes(results)),
        problems=list(findings.problems(results)),
        made=files_of,
        command=shlex.join(["mklbench", results.manifest.kind, "--config", "study.toml"]),
    )
    files: Files = {}
    for item_files in files_of.values():
        files |= item_files
    return files | {"report.html": page}


def _size(results: Results) -> str:
    """The numbers of methods and datasets, less those that only add a rate or check a verdict."""
    compared = set(results.comparison["dataset"])
    for_rates = set(results.curves["dataset"]) - compared if compared else set()
    board = results.manifest.board
    for_checks = [name for name in results.datasets if board and board.track_of(name).variant_of]
    datasets = count(len(results.datasets) - len(for_rates) - len(for_checks), "dataset")
    words = f"{count(len(results.methods), 'method')} on {datasets}"
    return f"{words}, and {count(len(for_rates), 'design')} for rates" if for_rates else words


def _as_asked(sections: list[Section], look: Look, scope: str) -> list[Section]:
    """The sections with their tables trimmed, and with any `scope` in those tables' captions."""
    items = [item for section in sections for item in (*section.items, *section.details)]
    look.require_columns(item for item in items if isinstance(item, Table))

    def adapted(item: Table | Picture) -> Table | Picture:
        if isinstance(item, Picture):
            return item
        caption = f"{item.caption}. {scope}" if scope else item.caption
        return replace(look.trimmed(item), caption=caption)

    return [
        replace(each, items=[*map(adapted, each.items)], details=[*map(adapted, each.details)])
        for each in sections
    ]


def _stems(sections: list[Section]) -> Iterator[tuple[Table | Picture, str]]:
    """Each table and figure with the stem of its files, numbered if two names have one slug."""
    seen = Counter[tuple[type, str]]()
    for section in sections:
        for item in (*section.items, *section.details):
            stem = section.prefix + text.slug(item.name, LONGEST_NAME)
            seen[type(item), stem] += 1
            number = seen[type(item), stem]
            yield item, stem if number == 1 else f"{stem}-{number}"


def _files(
    item: Table | Picture, stem: str, labels: Mapping[str, str], pdf: bool, look: Look
) -> Files:
    """The files of a table or a figure. `labels` maps the methods' display names to labels."""
    if isinstance(item, Picture):
        kinds = ["svg", "pdf"] if pdf else ["svg"]
        return {f"figures/{stem}.{kind}": item.render(kind) for kind in kinds}
    if item.numbers is not None:  # for programs, which know the methods by their labels
        named = {column: labels for column in METHOD_COLUMNS if column in item.numbers}
        if named:
            item = replace(item, numbers=item.numbers.replace(named))
    forms = {"tex": item.latex(look.table_width), "md": item.markdown(), "csv": item.csv()}
    return {f"tables/{stem}.{suffix}": content for suffix, content in forms.items()}


def _address(path: str, content: str | bytes) -> str:
    """A data URL of the file, so that the page stands alone. A huge table gets its path."""
    if isinstance(content, str) and len(content) > MOST_EMBEDDED:
        return path
    _, media_type = FORMS[path.rpartition(".")[2]]
    return f"data:{media_type},{quote(content, safe=' /=:;,()')}"


@cache
def _template() -> jinja2.Template:
    """The page's template, with the names and filters that it uses."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mklbench.output.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"address": _address, "forms": FORMS, "most_shown": MOST_SHOWN}
    script = Path(__file__).with_name("report.js").read_text("utf-8")
    script_hash = b64encode(sha256(script.encode()).digest()).decode()  # no other script may run
    templates.globals |= {"script": script, "script_hash": script_hash}
    templates.tests["picture"] = lambda item: isinstance(item, Picture)
    # A caption's opening is its words before the first colon, comma or full stop.
    templates.filters["opening"] = lambda caption: re.split(r"[:.,] |\.$", caption)[0]
    return templates.get_template("report.html.jinja")
