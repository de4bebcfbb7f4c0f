"""Each reproduction, from its studies to its page, at a tiny size."""

import pytest
from support import stored

import mklbench as mb
from mklbench.studies.experiment import publish
from mklbench.studies.runner import Runner
from mklbench_papers import Kloft, Lv, Suzuki, ZhaoLiu
from mklbench_papers.zhao_liu import judge_baseline


class Tiny(mb.Lab):
    def study(self, name, **settings):
        small = {"repeats": 1, "test_rows": 200, "validation_rows": 50, "n_lams": 2}
        small["constant"] = settings.get("constant", 0.5)
        if len(settings.get("sizes") or ()) > 1:
            small["sizes"] = (30, 60)
        self.studies[name] = stored(self.folder / name, **settings | small)
        return self.studies[name]


@pytest.mark.parametrize("cls", [Kloft, Lv, Suzuki, ZhaoLiu])
def test_a_page_is_written(tmp_path, monkeypatch, cls):
    monkeypatch.setattr(mb.Picture, "render", lambda *_: b"")
    lab = Tiny(Runner(), tmp_path, True, None)
    finding = cls().run(lab)
    assert lab.sound
    page = publish(cls(), finding, lab, tmp_path).read_text()
    assert all(paragraph in page for paragraph in finding.verdict)


def test_the_published_baseline_is_judged_by_the_numbers():
    def verdict(published):
        return judge_baseline(published, constant=0.44, theirs=0.25, ours=0.26)

    assert "had learnt almost nothing" in verdict(0.43)
    assert "is above both" in verdict(0.35)
    assert "had learnt" not in verdict(0.35) + verdict(0.27)
    assert "not clearly above" in verdict(0.27)
