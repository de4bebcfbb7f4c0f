"""Studies side by side."""

import pytest
from scipy import stats
from support import stored

from mklbench.output.dashboard import page, tabs

SMALL = {"datasets": "additive:n=40:M=4", "repeats": 4, "test_rows": 2000, "lam": 0.03}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("first"), penalties="l1", **SMALL)


def differences(first, second):
    (found,) = tabs.of_studies({"a": first, "b": second})
    return found, {p.subtitle: p.marks for p in reversed(found.panels) if p.title == "Difference"}


def test_differences_are_paired_where_only_the_fits_differ(first, tmp_path):
    second = stored(tmp_path, penalties="l1,mixed", **SMALL | {"lam": 0.15})
    tab, found = differences(first, second)
    assert tab.rows[0].name == "L1-MKL"  # both studies have it
    assert tab.finding[0].startswith("AUC in b, each method against itself in a: L1-MKL is ")
    for subtitle, label in (("from itself in a", "l1"), ("from L1-MKL in a", "mixed")):
        later = second.rows.query("penalty == @label")["auc"]
        low, high = stats.ttest_rel(later, first.rows["auc"]).confidence_interval(1 - 0.05 / 3)
        mark = found[subtitle][second.manifest.display_names[label], 1]
        assert mark.value == pytest.approx((low + high) / 2)
        unskewed_end = min(mark.value - mark.low, mark.high - mark.value)
        assert unskewed_end == pytest.approx((high - low) / 2)


def test_other_splits_are_not_paired_and_names_stay_text(first, tmp_path):
    second = stored(tmp_path, penalties={"<img src=x>": "l1"}, seed=1, **SMALL)
    shown, found = differences(first, second)
    assert not found
    assert "its splits differ: b" in shown.key
    assert "<img" not in page.page(["<img>", "b"], [shown], {}, [])


def test_other_data_under_one_name_are_not_set_side_by_side(first, tmp_path):
    second = stored(tmp_path, penalties="l1", **SMALL)
    second.datasets = {name: info.but(hash="other") for name, info in second.datasets.items()}
    titles = [each.title for each in tabs.of_studies({"a": first, "b": second})]
    assert titles == ["additive:n=40:M=4 (a only)", "additive:n=40:M=4 (b only)"]
