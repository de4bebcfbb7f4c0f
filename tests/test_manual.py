"""The manual: its tutorials do what they show, and its links lead somewhere."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.kernel_ridge import KernelRidge
from support import manual_example

import mklbench as mb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
QUOTED_TABLE = re.compile(r"^<!-- (\S+) -->\n((?:\|.*\n)+)", re.M)  # under the name of its file
GAP_AND_SECONDS = re.compile(r"\de-\d\d +\d+\.\d *$", re.M)  # these depend on the machine
NUMBER = r"(\d+(?:\.\d+)?)"


def steady(text):
    """The text on one line, without its rules and the figures that change from run to run."""
    return " ".join(GAP_AND_SECONDS.sub("", text).replace("─", "").split())


def assert_shows(shown, printed):
    """Each passage between two `...` was printed, word for word, and with much the same numbers."""
    for passage in steady(shown).split("..."):
        parts = re.split(NUMBER, passage.strip())
        words, numbers = parts[::2], parts[1::2]
        found = re.search(NUMBER.join(map(re.escape, words)), steady(printed))
        assert found, f"{passage}\nis not in\n{printed}"
        expected = pytest.approx([float(number) for number in numbers], rel=0.05, abs=0.005)
        assert [float(number) for number in found.groups()] == expected, printed


@pytest.mark.parametrize("name", ["tutorial-penalty", "tutorial-blocks"])
def test_a_tutorial_does_what_it_shows(name, cli, here, unlogged, capsys):
    page = (ROOT / "docs" / f"{name}.md").read_text()
    printed = ""
    for language, block in FENCED.findall(page):
        if language == "python":
            file = block.splitlines()[0].removeprefix("# ")
            Path(file).write_text(block)
        elif language == "text":
            assert_shows(block, printed)
        elif language == "sh":
            program, *words = shlex.split(block.replace("\\\n", ""))
            if program == "mklbench":
                printed = cli("", *words)
            else:
                assert program == "python"
                runpy.run_path(*words)
                printed = capsys.readouterr().out
    pyplot.close("all")

    for file, table in QUOTED_TABLE.findall(page):
        assert_shows(table, Path(file).read_text())
    for file in re.findall(r"\\input\{(.*?)\}", page):
        assert Path(f"{file}.tex").is_file()
    drawn, shown = (pyplot.imread(folder / f"{name}.png") for folder in (Path(), ROOT / "docs"))
    assert drawn.shape == shown.shape


def test_the_readme_quotes_the_leaderboards_summary_as_it_stands():
    ((file, table),) = QUOTED_TABLE.findall((ROOT / "README.md").read_text())
    assert table.strip() == (ROOT / file).read_text().strip()


def test_the_method_that_uses_the_kernels_is_kernel_ridge_on_their_weighted_sum():
    method = manual_example("aligned.py")["AlignedRidge"]
    mb.check_plugin(method)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 3))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    y = 5 + x[:, 0] + rng.normal(size=50)
    weights = (x.T @ y) ** 2
    gram = (x * weights / weights.sum()) @ x.T
    wanted = y.mean() + KernelRidge(kernel="precomputed").fit(gram, y - y.mean()).predict(gram)
    model = mb.MKLRegressor(method, kernels="linear").fit(x, y)
    assert model.predict(x) == pytest.approx(wanted)
    assert model.norms_.argmax() == 0


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    """The anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(link, page):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_every_page_that_the_source_names_exists():
    sources = (path.read_text() for path in (ROOT / "mklbench").rglob("*.py"))
    links = {link for text in sources for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", text)}
    assert [link for link in links if not resolves(link, ROOT / "README.md")] == []
