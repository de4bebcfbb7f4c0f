"""Tables compile under pdflatex with booktabs alone, and fit the page of an article."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from mklbench import Table
from mklbench.cli.look import WIDTHS
from mklbench.output.report import latex

NAMES = [
    *(
        "=cmd|calc!A1",
        "<b>x</b>",
        "a%_&#\\b",
        'it\'s "q"',
        "$x$ $\\frac$",
        "\\$5 {x}^~",
        "[1]",
        "*",
    ),
    *("TNF-\u03b1", "Bühlmann", "e\u0301", "🧬 基因 β", "Москва", "Łąka", "\u202e\x00\n", ""),
    *("L" * 700, "W" * 3000, "many words " * 200, "-0.123 ±0.456", "0.980 [0.93,1]", "-1e-05"),
]
# Each tabular is measured, and one that is too large stops the compiler.
DOCUMENT = r"""\documentclass[OPTIONS]{article}\usepackage{booktabs}
\newsavebox\piece
\newcommand\measure[1]{\sbox\piece{#1}%
  \ifdim\wd\piece>\columnwidth \errmessage{too wide: \the\wd\piece}\fi
  \ifdim\dimexpr\ht\piece+\dp\piece>\textheight \errmessage{too tall}\fi \typeout{MEASURED}}
\begin{document}BODY\end{document}"""


def compile_all(folder, sources, options=""):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    piece = re.compile(r"^\\noindent(\\begin\{tabular\}.*?^\\end\{tabular\})", re.M | re.S)
    measured = [piece.sub(r"\\measure{\1}", source) for source in sources]
    body = "\n\n".join([*measured, *sources])
    (folder / "paper.tex").write_text(DOCUMENT.replace("OPTIONS", options).replace("BODY", body))
    words = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=batchmode", "paper.tex"]
    status = subprocess.run(words, cwd=folder, capture_output=True).returncode
    log = (folder / "paper.log").read_text(errors="replace")
    assert status == 0, log[-1500:]
    assert log.count("\nMEASURED") == sum(source.count(r"\toprule") for source in sources) > 0
    assert not re.findall("Overfull.*|Missing character.*", log)


def test_a_studys_tables_compile(tmp_path, reported):
    sources = [path.read_text() for path in (reported.folder / "tables").glob("*.tex")]
    assert any(r"TNF-\ensuremath{\alpha}" in source for source in sources)
    compile_all(tmp_path, sources)


def test_a_main_table_is_one_tabular_in_one_of_two_columns(tmp_path):
    names = ["Lp-MKL (p=4/3)", "Sparse group", "Mixed norm (hinge)", *["Elastic net"] * 14]
    datasets = ["sparse (AUC)", "dense (RMSE)", "breast-cancer (AUC)", "diabetes (RMSE)"]
    tall = pd.DataFrame({"method": names} | dict.fromkeys(datasets, "0.938 ±0.010"))
    long = pd.DataFrame(
        {"dataset": ["mammographic*"] * 32} | dict.fromkeys(names[:3], "0.938 ±0.010")
    )
    sources = [
        Table("t", "", cells, marks=cells.iloc[:, 1:].map(lambda _: "best")).latex(WIDTHS["column"])
        for cells in (tall, long)
    ]
    assert [source.count(r"\toprule") for source in sources] == [1, 1]
    assert [source.count(r"$\pm$0.010") for source in sources] == [17 * 4, 32 * 3]
    assert all("Lp-MKL" in source for source in sources)
    compile_all(tmp_path, sources, "twocolumn")


def test_any_names_in_any_shape_compile(tmp_path):
    rng, sources = np.random.default_rng(0), []
    for rows, columns in [(0, 2), (1, 1), (140, 2), (3, 30), *rng.integers(1, 9, (8, 2))]:
        headings = [f"{name}{k}" for k, name in enumerate(rng.choice(NAMES, columns))]
        cells = pd.DataFrame(rng.choice(NAMES, (rows, columns)), columns=headings)
        marks = pd.DataFrame(rng.choice(["", "best", "tied"], cells.shape), columns=headings)
        table = Table("t", "".join(NAMES[:16]), cells, rule=2, keys=rng.integers(4), marks=marks)
        sources.append(table.latex())
    compile_all(tmp_path, sources)


def test_every_character_compiles_within_the_width_that_it_is_given(tmp_path):
    kept = [c for c in map(chr, range(33, 0x2300)) if c.isprintable() and latex.plain(c) == c]
    assert {"\u03b1", "é", "≤"} < set(kept)
    others = "".join(map(chr, [*range(0xA0, 0x500), *range(0x1F600, 0x1F610)]))
    cells = pd.DataFrame({"": [c * 140 for c in kept] + re.findall(".{1,20}", others)})
    compile_all(tmp_path, [Table("t", "", cells).latex()])


def test_a_split_table_keeps_every_cell_and_repeats_its_keys():
    cells = pd.DataFrame(np.arange(1000, 2800).reshape(60, 30)).astype(str).add_prefix("c")
    source = Table("t", "", cells).latex()
    parts = source.split(r"\toprule")[1:]
    assert len(parts) > 2
    found = {}
    for part in parts:
        head, *body = (line[:-3].split(" & ") for line in part.splitlines() if " & " in line)
        found |= {(row[0], name): cell for row in body for name, cell in zip(head, row)}
    assert found == cells.set_index("c0", drop=False).stack().to_dict()
