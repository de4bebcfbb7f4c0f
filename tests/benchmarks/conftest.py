"""Benchmarks record their ratios and gaps, and print them at the end. They assert only results."""

import pytest
from threadpoolctl import threadpool_limits

from mklbench.solvers.native import warm_up


@pytest.fixture(autouse=True)
def one_warm_thread():
    warm_up()
    with threadpool_limits(1):
        yield


@pytest.fixture
def record(benchmark, record_property):
    def add(**figures):
        benchmark.extra_info.update(figures)
        record_property("figures", figures)

    return add


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures")
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for figures in (value for key, value in report.user_properties if key == "figures"):
            words = (
                f"{k} {v:.3g}" if isinstance(v, float) else f"{k} {v}" for k, v in figures.items()
            )
            terminalreporter.line(f"{report.head_line}: {', '.join(words)}")
