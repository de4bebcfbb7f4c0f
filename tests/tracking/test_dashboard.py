"""The dashboard and the report, in a real browser."""

import re
import shutil
import signal
import socket
from pathlib import Path

import pytest
from support import gone, runs, started, wait_for

PENALTIES = ["l1", "raskutti", "mixed", "lp", "zhao-liu"]
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 1700, "height": 1600})
        page.set_default_timeout(60_000)
        page.outside = []

        def only_local(route):
            if route.request.url.startswith(("http://127.0.0.1:", "file:")):
                return route.continue_()
            page.outside.append(route.request.url)
            return route.abort()

        page.route("**/*", only_local)
        yield page
        browser.close()


def test_the_printed_link_shows_every_penalty_after_more_than_100_runs(cli, here, page):
    words = (
        f"compare --penalties {','.join(PENALTIES)} --baselines none --datasets additive:n=40:M=4 "
        "--lam 0.05"
    )
    cli(f"{words} --seed 1 --repeats 2 --sizes none --out other")
    cli(f"{words} --repeats 21 --sizes 20,40 --out out")
    assert len(runs()) > 100 + 16

    errors = []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.goto(Path("out/report.html").resolve().as_uri())
    assert page.locator("h2").first.inner_text() == "The answer"
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 5
    assert all(widths)
    assert not errors
    assert not page.outside

    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with started("mklbench", "ui", "out", "other", "--no-browser", "--port", port) as ui:
            printed = "".join(
                iter(
                    lambda: ui.stdout.readline() or "Press Ctrl-C to stop.\n",
                    "Press Ctrl-C to stop.\n",
                )
            )
            together, summary, repeats, report = re.findall(r"http://127\.0\.0\.1:\S+", printed)
            assert f":{port}/" not in printed

            page.goto(summary)
            charts = page.locator(".js-plotly-plot")
            wait_for(lambda: page.wait_for_timeout(200) or charts.count() >= 6)
            for curves in (charts.nth(4), charts.nth(5)):
                curves.locator("path.js-line").nth(4).wait_for(state="attached")
                drawn = curves.evaluate("plot => plot.data.map(trace => trace.name).join()")
                assert all(f"{name} | " in drawn for name in PENALTIES), drawn
            assert charts.first.locator(".bars .point").count() == 5
            colours = charts.first.evaluate(
                "plot => plot.data.flatMap(trace => trace.marker.color)"
            )
            assert {c.upper() for c in colours} == {
                "#0072B2",
                "#E69F00",
                "#009E73",
                "#D55E00",
                "#CC79A7",
            }
            assert {
                "test/accuracy",
                "support/f1",
                "time/seconds",
                "convergence/gap",
                "learning/excess_risk",
            } <= set(page.locator("h4").all_inner_texts())
            for name in PENALTIES:
                page.get_by_text(f"{name} | additive").first.wait_for()

            for link, text in (
                (repeats, "l1 | additive:n=40:M=4 | 1"),
                (together, "zhao-liu | additive:n=40:M=4 | other"),
            ):
                page.goto("about:blank")
                page.goto(link)
                page.get_by_text(text).first.wait_for()
            page.goto(report)
            page.frame_locator("iframe").get_by_text("The answer").wait_for()

            family = ui.children(recursive=True)
            ui.send_signal(signal.SIGINT)
            assert ui.wait() == 0
            wait_for(lambda: gone(family))
