"""report.html, and each of its tables and figures as a file of its own."""

import base64
import shlex
from collections import Counter
from collections.abc import Iterable

import jinja2

from mklbench.analysis import findings
from mklbench.analysis.results import Results
from mklbench.output import text
from mklbench.output.sections import Section
from mklbench.output.style import Picture


def report_files(
    results: Results, answers: Iterable[findings.Answer], sections: list[Section], pdf: bool
) -> dict[str, str | bytes]:
    """By their paths within the study's folder."""
    files, images, times = dict[str, str | bytes](), {}, Counter[str]()
    for section in sections:
        for item in section.items:
            times[name := section.prefix + text.slug(item.name)] += 1
            name += f"-{times[name]}" if times[name] > 1 else ""  # slugs are cut short
            if isinstance(item, Picture):
                svg = files[f"figures/{name}.svg"] = item.render()
                images[item] = base64.b64encode(svg).decode()
                files |= {f"figures/{name}.pdf": item.render("pdf")} if pdf else {}
            else:
                forms = {"tex": item.latex(), "md": item.markdown(), "csv": item.csv()}
                files |= {f"tables/{name}.{suffix}": content for suffix, content in forms.items()}
    by_topic: dict[str, list[str]] = {}
    for topic, sentence in answers:
        by_topic.setdefault(topic, []).append(sentence)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("mklbench.output", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = pages.get_template("report.html.jinja").render(
        results=results,
        answers=by_topic,
        notes=list(findings.notes(results)),
        problems=list(findings.problems(results)),
        sections=sections,
        images=images,
        command=shlex.join(["mklbench", results.manifest.kind, "--config", "study.toml"]),
    )
    return files | {"report.html": page}
