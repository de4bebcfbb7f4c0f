"""What the report shows, and how it behaves in a browser."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.text import Text
from support import chromium, stored

from mklbench.analysis import overview
from mklbench.analysis.comparison import comparisons
from mklbench.analysis.results import Results
from mklbench.extension.registry import registry
from mklbench.harness.planning.study import Study
from mklbench.output import style, text
from mklbench.output.report import comparison_figures
from mklbench.records.manifest import MethodInfo
from mklbench.studies.kind import kind_named, plan
from mklbench_penalties.l1 import L1

AS_IN_MLFLOW = """html => document.body.append(Object.assign(document.createElement("iframe"), {
    sandbox: "allow-scripts", height: 600,
    src: URL.createObjectURL(new Blob([html], {type: "text/html"})),
}))"""


def test_the_summary_has_the_ranks_and_counts_of_the_other_files(reported):
    folder, keys = reported.folder, ["dataset", "penalty"]
    summary = pd.read_csv(folder / "tables/summary.csv").set_index(keys).sort_index()
    means = pd.read_csv(folder / "results.csv").groupby(keys)["rmse"].mean()
    assert summary["mean"].tolist() == pytest.approx(means.tolist())
    assert summary["rank"].tolist() == means.groupby("dataset").rank().tolist()
    pairs = pd.read_csv(folder / "verdicts.csv").query("metric == 'rmse'")
    for (dataset, label), row in summary.iterrows():
        on = pairs[pairs["dataset"] == dataset]
        first, second = (on.loc[on[side] == label, "verdict"] for side in ("first", "second"))
        wins = (first == "ahead").sum() + (second == "behind").sum()
        losses = (first == "behind").sum() + (second == "ahead").sum()
        assert (row["wins"], row["ties"], row["losses"]) == (wins, 4 - wins - losses, losses)
    marks = summary.loc["data", "mark"].dropna()
    assert marks.to_dict() == {"ols": "best", "twin": "best", "lp:p=2": "tied"}


def test_scores_are_sorted_and_marked_and_keep_their_digits_beside_an_outlier(reported):
    rows = (reported.folder / "tables/1-data-scores.md").read_text().splitlines()[2:]
    names, scores = zip(*(row.split(" | ")[:2] for row in rows))
    assert [name[2:] for name in names] == ["ols", "twin", "Lp-MKL (p=2)", "mean", "wild"]
    assert [score.startswith("**") for score in scores] == [True, True, False, False, False]
    assert re.match(r"\*\*0\.\d{3} ±", scores[0])


def test_methods_that_cannot_be_told_apart_are_tied(reported):
    one_repeat = Results(reported.folder).displayed()
    one_repeat.comparison = one_repeat.comparison.query("repeat == 0")
    marks = overview.places(comparisons(one_repeat)[0], "rmse")["mark"]
    assert marks.tolist() == ["best", "best", "tied", "tied", "tied"]


def test_paired_differences_are_drawn_and_an_outlier_flattens_no_panel(reported):
    means, paired = comparison_figures.accuracy(comparisons(reported)[0]).figure.axes
    scores = reported.rows.query("dataset == 'data'").groupby("penalty")["rmse"].mean()
    near = scores.drop(["mean", "wild"]).sort_values().to_numpy()
    for axes, values in ((means, near), (paired, near - near[0])):
        assert [line.get_xdata()[0] for line in axes.lines[:3]] == pytest.approx(values)
        assert values[-1] < axes.get_xlim()[1] < scores["mean"]
        assert axes.texts[-1].get_text() == "1e+04 →"


def test_counts_of_kernels_start_at_zero(tmp_path):
    results = stored(tmp_path, datasets="additive:n=30:M=4", penalties="l1", repeats=1)
    assert comparison_figures.kept(comparisons(results)[0]).figure.axes[0].get_xlim()[0] == 0


def test_figures_suit_a_column_of_a_paper(reported):
    for path in (paths := list((reported.folder / "figures").glob("*.pdf"))):
        assert b"/Type3" not in path.read_bytes()
        assert b"/FontFile2" in path.read_bytes()
    sections = kind_named("compare").sections(reported)
    items = [item for section in sections for item in (*section.items, *section.details)]
    figures = [item.figure for item in items if isinstance(item, style.Picture)]
    assert len(figures) == len(paths) > 4
    for figure in figures:
        least = min(words.get_fontsize() for words in figure.findobj(Text) if words.get_text())
        assert least * 3.3 / figure.get_figwidth() > 6.5  # points, in a column of 3.3 inches


def test_every_colour_shows_on_a_dark_page_and_no_two_lines_are_alike_in_grey():
    classes = [e[0].cls for k in ("penalties", "methods") for e in registry().entries[k].values()]
    blank = {"role": "penalty", "formula": "", "origin": "", "code": ""}
    colours = {cls.name: cls.colour for cls in classes} | {"black": "#000000", "none": ""}
    methods = {k: MethodInfo(name=k, colour=colour, **blank) for k, colour in colours.items()}
    lines = style.line_styles(methods).values()
    assert len({(k["marker"], k["fillstyle"], k["linestyle"]) for k in lines}) == len(methods)
    for line in lines:
        luminance = np.array(to_rgb(line["color"])) ** 2.2 @ (0.2126, 0.7152, 0.0722)
        assert (luminance + 0.05) / (0.008 + 0.05) > 3


def test_display_names_belong_to_the_methods():
    class Heir(L1):
        name = "heir"

    class Impostor(L1):
        name, display_name = "impostor", "SCAD"

    penalties = ["lp:p=4/3@hinge", "l1", ("l1 again", "l1"), Heir(), Impostor(), "scad", "lp"]
    study = Study(datasets="additive", penalties=penalties, baselines=(), vary={"p": (1,)})
    assert list(plan(study).manifest().display_names.values()) == [
        "Lp-MKL (p=4/3, hinge)",
        "L1-MKL",
        "l1 again",
        "heir",
        "impostor",
        "scad",
        "Lp-MKL [p=1]",
    ]


def test_file_names_keep_the_swept_values():
    label = "additive-regression:n=300:M=20:noise=0.5:sparsity=4:correlation=0.25"
    assert text.file_stem(label).endswith("-sparsity-4-correlation-0-25")
    assert text.file_stem("additive:n=30") == "additive-n-30"
    assert len(text.file_stem("a" * 300 + ":b" * 300)) < 150


def test_the_page_alone_in_a_browser(reported, tmp_path):
    from playwright.sync_api import expect

    alone = tmp_path / "report.html"
    shutil.copy(reported.folder / alone.name, alone)
    with chromium() as browser:
        page, faults = browser.new_page(viewport={"width": 1440, "height": 800}, offline=True), []
        page.on("console", lambda message: faults.append(message.text))
        page.on("requestfailed", lambda request: faults.append(request.url))
        page.goto(alone.as_uri())
        expect(page.get_by_alt_text("Who is ahead where")).to_be_in_viewport(ratio=1)
        expect(page.locator(".summary table")).to_be_in_viewport(ratio=1)

        expect(scores := page.locator(".scores").last).to_be_hidden()
        page.get_by_role("link", name="data #2", exact=True).click()
        expect(scores).to_be_in_viewport()
        assert page.evaluate("'#' + document.activeElement.id") == "#" + page.url.partition("#")[2]
        page.reload()
        expect(scores).to_be_in_viewport()
        page.get_by_role("link", name="Protocol").click()
        page.go_back()
        expect(scores).to_be_in_viewport()

        control = scores.get_by_text("LaTeX", exact=True)
        control.click()
        place = control.bounding_box()
        scores.get_by_role("button", name="Copy").click()
        assert page.evaluate("getSelection().toString()").startswith("% Scores on data #2")
        expect(scores.get_by_role("button", name="Copied")).to_be_visible()
        control.click()
        expect(scores.locator("pre:visible")).to_have_count(0)
        assert control.bounding_box()["x"] == place["x"]
        for form, suffix in (("LaTeX", "tex"), ("Markdown", "md"), ("CSV", "csv")):
            scores.get_by_text(form, exact=True).click()
            written = (reported.folder / f"tables/2-data-2-scores.{suffix}").read_text()
            assert scores.locator("details[open] pre").text_content() == written
        for link, folder in (
            (scores.get_by_role("link"), "tables"),
            (page.get_by_role("link", name="Save SVG").first, "figures"),
            (page.get_by_role("link", name="Save PDF").first, "figures"),
        ):
            with page.expect_download() as saving:
                link.click()
            written = reported.folder / folder / saving.value.suggested_filename
            assert saving.value.path().read_bytes() == written.read_bytes()

        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        expect(page.locator(".pairs").first).to_be_visible()
        page.evaluate("dispatchEvent(new Event('afterprint'))")
        expect(page.locator(".pairs").first).to_be_hidden()

        page.set_viewport_size({"width": 375, "height": 700})
        page.get_by_role("link", name="data", exact=True).click()
        bar = page.locator("nav").bounding_box()
        heading = page.get_by_role("heading", name="data", exact=True).bounding_box()
        assert heading["y"] >= bar["y"] + bar["height"]
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        scales = page.evaluate("[...document.images].map(i => i.width / i.naturalWidth)")
        assert 9 < min(scales) * style.TEXT * 4 / 3 < 12  # pixels
        assert page.locator(".kernels td[style]").count() == 8

        page.goto("about:blank")
        page.evaluate(AS_IN_MLFLOW, alone.read_text())
        framed = page.frame_locator("iframe")
        framed.get_by_role("link", name="Protocol").click()
        expect(framed.locator("#protocol table")).to_be_in_viewport()
        assert not faults
