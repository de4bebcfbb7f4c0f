"""report.html, and each of its tables and figures as a file of its own."""

import re
import shlex
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from hashlib import sha256
from urllib.parse import quote

import jinja2

from mklbench.analysis import findings
from mklbench.analysis.results import Results
from mklbench.output import text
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
MOST_SHOWN, MOST_EMBEDDED = 30_000, 1_000_000  # characters of a table's file in the page
# The page's only script, allowed by its hash. MLflow's frame blocks links within a page.
JUMP = (
    "const link = event.target.closest('a[href^=\"#\"]');"
    "if (link) {"
    "const part = document.querySelector(link.hash), fold = part.closest('details');"
    "if (fold) fold.open = true;"
    "part.scrollIntoView(); event.preventDefault(); }"
)
METHOD_COLUMNS = ("penalty", "first", "second")
Files = dict[str, str | bytes]  # by their paths within the study's folder


def report_files(
    results: Results, answers: Iterable[findings.Answer], sections: list[Section], pdf: bool
) -> Files:
    """`results` has the methods under their display names."""
    labels = {name: label for label, name in results.manifest.display_names.items()}
    made: dict[Table | Picture, Files] = {}
    times = Counter[tuple[type, str]]()
    for section in sections:
        for item in (*section.items, *section.details):
            name = section.prefix + text.slug(item.name, 160)
            times[key := (type(item), name)] += 1
            name += f"-{times[key]}" if times[key] > 1 else ""  # two names may have one slug
            made[item] = _files(item, name, labels, pdf)
    by_topic: dict[str, list[str]] = {}
    for topic, sentence in answers:
        by_topic.setdefault(topic, []).append(sentence)
    page = _template().render(
        results=results,
        labels=labels,
        sections=[(each, by_topic.pop(each.topic or each.title, [])) for each in sections],
        answers=by_topic,  # those that no section has taken
        notes=list(findings.notes(results)),
        problems=list(findings.problems(results)),
        made=made,
        command=shlex.join(["mklbench", results.manifest.kind, "--config", "study.toml"]),
    )
    files = {path: content for each in made.values() for path, content in each.items()}
    return files | {"report.html": page}


def _files(item: Table | Picture, name: str, labels: Mapping[str, str], pdf: bool) -> Files:
    if isinstance(item, Picture):
        return {f"figures/{name}.{kind}": item.render(kind) for kind in ["svg", *["pdf"] * pdf]}
    if item.numbers is not None:  # for programs, which know the methods by their labels
        named = {column: labels for column in METHOD_COLUMNS if column in item.numbers}
        item = replace(item, numbers=item.numbers.replace(named) if named else item.numbers)
    forms = {"tex": item.latex(), "md": item.markdown(), "csv": item.csv()}
    return {f"tables/{name}.{suffix}": content for suffix, content in forms.items()}


def _address(path: str, content: str | bytes) -> str:
    """The file itself, so that the page needs no other. A huge table stays beside the page."""
    if isinstance(content, str) and len(content) > MOST_EMBEDDED:
        return path
    return f"data:{FORMS[path.rpartition('.')[2]][1]},{quote(content, safe=' /=:;,()')}"


@cache
def _template() -> jinja2.Template:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("mklbench.output.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals |= {"address": _address, "forms": FORMS, "most_shown": MOST_SHOWN}
    pages.globals |= {"jump": JUMP, "jump_hash": b64encode(sha256(JUMP.encode()).digest()).decode()}
    pages.tests["picture"] = lambda item: isinstance(item, Picture)
    pages.filters["opening"] = lambda caption: re.split(r"[:.,] |\.$", caption)[0]
    return pages.get_template("report.html.jinja")
