"""Writes the package that a new penalty starts from."""

import re
from pathlib import Path

import jinja2

from mklbench.core.errors import InputError
from mklbench.extension.registry import registry

# Words of letters and digits, joined by - or _. The first begins with a letter.
VALID_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")


def write_package(name: str, folder: Path) -> Path:
    """Write a package with a working penalty of this name, and return the path of its module."""
    if not VALID_NAME.fullmatch(name):
        raise InputError("a name begins with a letter, and has only letters, digits, - and _")
    if name in ("all", "none", *registry().names("penalties")):
        raise InputError(f"the name {name!r} is taken")
    if folder.exists():
        raise InputError(f"{folder} exists")
    module = f"mklbench_plugin_{name.replace('-', '_').lower()}"
    class_name = "".join(word.capitalize() for word in re.split("[-_]", name)) + "Penalty"
    template_of = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}.py": "penalty.py",
        f"tests/test_{module}.py": "test.py",
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mklbench.authoring"), keep_trailing_newline=True
    )
    (folder / "tests").mkdir(parents=True)
    for path, template in template_of.items():
        text = templates.get_template(f"{template}.jinja").render(
            name=name, module=module, cls=class_name
        )
        (folder / path).write_text(text)
    return folder / f"{module}.py"
