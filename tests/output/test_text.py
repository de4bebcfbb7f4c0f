"""Names from users' files stay text everywhere."""

import csv
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from support import runs

from mklbench.output import text
from mklbench.output.terminal import MOST_COMPONENTS

NAMES = ["<script>", "=1+1", "a_b & 5%", "$x^2$ [red]"]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.words = set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.words += data


def test_awkward_names_are_harmless_and_legible(cli, here):
    x = np.random.default_rng(0).normal(size=(60, 4))
    pd.DataFrame(x, columns=NAMES).assign(y=np.sin(x).sum(axis=1)).to_csv(
        "=a'b [c] <i>.csv", index=False
    )
    words = (
        "compare --target y --penalties l1 --baselines none --kernels additive --repeats 2 --out "
        "out --data"
    )
    terminal = " ".join(cli(words, "=a'b [c] <i>.csv").split())

    page = Page(Path("out/report.html").read_text())
    assert not {"script", "i"} & page.tags
    drawn = set(
        ElementTree.parse(next(Path("out/figures").glob("*selection.svg"))).getroot().itertext()
    )
    assert sum(name in terminal for name in NAMES) == MOST_COMPONENTS
    for name in NAMES:
        assert name in page.words
        assert name in drawn
    for path in Path("out").rglob("*.csv"):
        assert not any(
            cell.startswith("=")
            for row in csv.reader(path.read_text().splitlines())
            for cell in row
        )
    latex = next(Path("out/tables").glob("*kernels.tex")).read_text()
    for escaped in (
        r"a\_b \& 5\%",
        r"\textless{}script\textgreater{}",
        r"\$x\textasciicircum{}2\$",
        r"\toprule",
    ):
        assert escaped in latex
    assert r"\<script\>" in next(Path("out/tables").glob("*kernels.md")).read_text()
    assert "l1 | =a'b [c] <i>" in {run.info.run_name for run in runs()}


def test_numbers_are_not_taken_for_formulas_and_control_characters_go():
    assert [text.spreadsheet(c) for c in ("-1", "+1", "-1+A1", "@x", " =x")] == [
        "-1",
        "+1",
        "'-1+A1",
        "'@x",
        "' =x",
    ]
    assert [text.spreadsheet(c) for c in ("+", "-", "+/-")] == ["+", "-", "+/-"]
    assert text.printable("a\x1b[31m\nb") == "a [31m b"
