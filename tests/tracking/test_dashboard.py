"""The dashboard in a real browser, on a local store and on a tracking server."""

import re
import shutil
import signal
import socket
from contextlib import chdir
from itertools import takewhile
from urllib.parse import parse_qs, urlsplit

import pytest
from support import chromium, gone, started, stored, wait_for

from mklbench.output.report.sections import Section
from mklbench.studies import outputs
from mklbench.studies.runner import Runner
from mklbench.tracking import dashboard
from mklbench.tracking.client import Location
from mklbench.tracking.server import free_port

LAPTOP = {"width": 1440, "height": 800}
CLASSES, NUMBERS = "additive:n=40:M=4", "additive-regression:n=40:M=4"
PENALTIES = ["l1", "mixed", *(f"elastic-net:a={a / 20}" for a in range(6, 20))]
SMALL = {"lam": 0.05, "repeats": 2, "test_rows": 200}


@pytest.fixture(scope="module")
def project(tmp_path_factory, empty_store):
    """Two studies, which do not share the first dataset of the second."""
    folder = tmp_path_factory.mktemp("project")
    shutil.copy(empty_store, folder)
    plans = {
        "wide": {"penalties": PENALTIES, "baselines": "uniform", "datasets": CLASSES},
        "pair": {"penalties": PENALTIES[:2], "datasets": [NUMBERS, CLASSES], "lam": 0.2},
    }
    plans["pair"] |= {"baselines": "uniform", "sizes": (20, 30)}
    studies = {}
    for name, plan in plans.items():
        results = stored(folder / name, **SMALL | plan)
        results.store.begin(results.manifest.but(id=name))
        studies[name] = results
    bare = [Section(name, "", "", [], gist="Scores", dataset=name) for name in (NUMBERS, CLASSES)]
    with pytest.MonkeyPatch.context() as patch:  # tests/output/ draws the report's figures
        patch.setattr("mklbench.studies.kinds.compare.Compare.sections", lambda *_: bare)
        outputs.write(studies["pair"])
    with chdir(folder):
        for name in studies:
            Runner().sync(folder / name)
    return folder, studies


@pytest.fixture(scope="module")
def printed(project):
    """What `mklbench ui` prints while its port is busy. At the end it is stopped by Ctrl-C."""
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        words = ("ui", "wide", "pair", "--no-browser", "--port", port)
        with started("mklbench", *words, cwd=project[0]) as ui:
            text = "".join(takewhile(lambda line: "Ctrl-C" not in line, ui.stdout))
            links = dict(re.findall(r"(.+):\n  (http://127\.0\.0\.1:\S+)", text))
            assert links, text
            assert f":{port}/" not in text
            yield links
            family, port = ui.children(recursive=True), urlsplit(links["wide alone"]).port
            ui.send_signal(signal.SIGINT)
            assert ui.wait() == 0
            wait_for(lambda: gone(family))
            assert free_port(port) == port  # for a restart at once


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Of a browser that has never seen MLflow."""
    page = browser.new_page(viewport=LAPTOP, reduced_motion="reduce")
    page.set_default_timeout(60_000)
    yield page
    page.close()


def panel(frame, title):
    """Its values by row."""
    found = frame.locator(".tab:not([hidden]) .panel", has_text=title).first
    found.wait_for()
    return dict(
        found.evaluate(
            """panel => [...panel.querySelectorAll(".row:not(.axis)")].map(row => [
                row.querySelector(".name").textContent,
                [...row.querySelectorAll(".value")].map(value => value.textContent)])"""
        )
    )


def assert_first_screen(frame, results):
    rows = results.displayed().comparison.groupby("penalty")
    for title, column, places in (
        ("AUC", "auc", 3),
        ("Accuracy", "accuracy", 3),
        ("Support F1", "support_f1", 3),
        ("Convergence", "iterations", 0),
    ):
        shown = {name: float(value) for name, (value,) in panel(frame, title).items()}
        assert len(shown) == 17
        assert shown == pytest.approx(rows[column].mean().to_dict(), abs=0.51 * 10**-places)
    assert frame.locator(".curve polyline, .curve .dot").count() == 17
    faults = frame.locator("body").evaluate(
        """() => [...document.querySelectorAll(".names .name, h2, .value, .mark, .key")]
            .filter(each => each.textContent || each.children.length).filter(each => {
                const box = each.getBoundingClientRect();
                return box.bottom > innerHeight || box.right > innerWidth
                    || parseFloat(getComputedStyle(each).fontSize) < 10.5
                    || each.matches(".panel:not(.minor) .mark") && box.width < 40;
            }).map(each => each.outerHTML)"""
    )
    assert not faults


def assert_moves_between_datasets(frame, results):
    rows = results.displayed().comparison
    for dataset, title in ((CLASSES, "Accuracy"), (NUMBERS, "RMSE")):
        frame.get_by_role("button", name=dataset, exact=True).click()
        means = rows[rows["dataset"] == dataset].groupby("penalty")[title.lower()].mean()
        shown = {name: float(value) for name, (value,) in panel(frame, title).items()}
        assert shown == pytest.approx(means.to_dict(), rel=0.006)


def assert_together(frame, studies):
    wide, pair = (
        each.comparison.query("dataset == @CLASSES").groupby("penalty")["auc"].mean()
        for each in studies.values()
    )
    both = panel(frame, "AUC")
    assert len(both) == 17
    assert sum(bool(value) for values in both.values() for value in values) == 20
    assert list(map(float, both["L1-MKL"])) == pytest.approx([wide["l1"], pair["l1"]], abs=6e-4)
    (difference,) = panel(frame, "from itself in wide")["L1-MKL"]
    assert float(difference.split()[0]) == pytest.approx(pair["l1"] - wide["l1"], abs=6e-4)
    assert all(all(values) for values in [*both.values()][:3])
    assert "each method against itself in wide" in frame.locator(".finding").first.text_content()
    frame.get_by_role("button", name=f"{NUMBERS} (pair only)").click()
    assert len(panel(frame, "RMSE")) == 3


def follow(page, link):
    """Wait for the new page, or the next look could still find the old one."""
    old_path = urlsplit(page.url).path
    with page.expect_navigation(url=lambda url: urlsplit(url).path != old_path):
        page.get_by_role("link", name=link).click()


def test_on_a_local_store(project, printed, page):
    _, studies = project
    page.goto(printed["the studies together"])
    assert_together(page, studies)
    page.go_back()
    follow(page, "pair alone")
    assert page.locator("button[aria-pressed=true]").text_content() == CLASSES  # its second tab
    page.go_back()
    follow(page, "wide alone")
    assert_first_screen(page, studies["wide"])
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    # Where the ticks fall depends on measured times, so try the worst place too.
    page.locator(".axis .plot span:last-child").evaluate_all(
        """ticks => ticks.forEach(tick => {
            tick.textContent = "0.00025";
            tick.style.setProperty("--at", "100%");
        })"""
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.set_viewport_size(LAPTOP)

    page.goto(printed["pair alone"])
    assert_moves_between_datasets(page, studies["pair"])
    page.go_back()
    assert panel(page, "AUC")
    page.get_by_role("link", name="Report").click()
    assert CLASSES in page.locator("[data-dataset]:has(> details[open]) h2").text_content()


def test_only_the_key_opens_the_server(printed, page):
    link = printed["wide alone"]
    bare, _, _ = link.partition("?")
    server = f"http://{urlsplit(link).netloc}"
    run = urlsplit(link).path.split("/")[2]
    files = f"{server}/get-artifact?run_id={run}&path=dashboard.html"
    for address in (bare, f"{bare}?key=é", files, f"{server}/"):
        assert page.request.get(address).status == 403
    page.goto(link)
    assert page.url == bare
    assert page.request.get(files).status == 200


def test_an_old_link_leads_to_the_page_that_replaced_it(project, printed, page):
    folder, studies = project
    old = printed["pair alone"]
    with (studies["pair"].folder / "report.html").open("a") as report:
        report.write("<!-- written again -->")
    with chdir(folder):
        Runner().sync(folder / "pair")
    page.goto(old)
    assert urlsplit(page.url).path != urlsplit(old).path
    page.get_by_role("link", name="Report").click()
    page.wait_for_url(re.compile("report.html"))
    assert "written again" in page.request.get(page.url).text()


def test_mlflows_own_views(printed, page):
    page.goto(printed["pair alone"])
    page.get_by_role("link", name="Learning curves").click()
    chart = page.locator(".js-plotly-plot").first
    chart.locator("path.js-line").nth(1).wait_for(state="attached")
    assert set(chart.evaluate("plot => plot.data.map(line => line.x.join())")) == {"20,30"}
    assert "training_rows" in chart.locator(".xtitle").text_content()
    assert not page.get_by_text("uniform |").count()  # it has no curve
    assert page.locator("main").bounding_box()["width"] > 1200  # no assistant's panel
    assert page.get_by_role("link", name="report", exact=True).is_visible()

    page.get_by_role("button", name=f"{NUMBERS}: learning curves").click()
    page.get_by_text(f"{CLASSES}: means").click()
    page.get_by_role("heading", name="test/auc").wait_for()
    page.go_back()
    page.get_by_role("heading", name="learning/excess_risk").wait_for()
    assert "training_rows" in chart.locator(".xtitle").text_content()
    page.get_by_text(f"l1 | {NUMBERS}").first.wait_for()

    page.goto(printed["wide alone"])
    page.get_by_role("link", name="Single repeats").click()
    page.get_by_role("columnheader", name="lam", exact=True).first.wait_for()
    page.get_by_role("gridcell", name="0.05", exact=True).first.wait_for()
    page.get_by_role("columnheader", name="chosen.a").first.wait_for()

    search = page.get_by_test_id("search-box")
    search.fill("tags.penalty = 'mixed'")
    search.press("Enter")
    page.get_by_text("elastic-net:a=0.3 |").first.wait_for(state="detached")
    page.get_by_role("link", name="mixed |").first.click()
    page.get_by_role("tab", name="Artifacts").wait_for()
    page.go_back()
    page.get_by_role("gridcell", name="mixed |").first.wait_for()
    assert search.input_value() == "tags.penalty = 'mixed'"

    page.goto(f"http://{urlsplit(page.url).netloc}/")
    page.get_by_text("Welcome to MLflow").wait_for()
    page.get_by_role("link", name="pair (pair)").first.click()
    page.get_by_text("l1 | additive").first.wait_for()


def test_on_a_tracking_server(project, printed, page, monkeypatch):
    """These links use nothing but MLflow's own pages, here with its assistant in the way."""
    (folder, studies), frame = project, page.frame_locator("iframe")
    server = f"http://{urlsplit(printed['wide alone']).netloc}"
    (key,) = parse_qs(urlsplit(printed["wide alone"]).query)["key"]
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", key)
    page.goto(printed["wide alone"])
    page.add_init_script("try { localStorage.setItem('mklbench.settled', 'true') } catch {}")
    links, _ = dashboard.links(Location(server), [folder / name for name in studies])
    page.goto(server + links["the studies together"])
    assert_together(frame, studies)
    page.goto(server + links["wide alone"])
    frame.get_by_role("heading", name="wide", exact=True).wait_for()
    assert_first_screen(frame, studies["wide"])
    page.goto(server + links["pair alone"])
    frame.get_by_role("heading", name="pair", exact=True).wait_for()
    assert_moves_between_datasets(frame, studies["pair"])
