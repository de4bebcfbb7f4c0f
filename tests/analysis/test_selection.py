"""The sentences on a selection."""

import pytest

from mklbench.analysis.selection import Selected, finding
from mklbench.records.selection import Block, Choice, Estimate, NormPath, Selection


@pytest.mark.parametrize(
    ("lost", "half_width", "dispensable"),
    [(0.008, 0.022, True), (0.008, 0.2, False), (0.2, 0.02, False)],
)
def test_a_block_is_dispensable_only_if_its_whole_interval_is_small(lost, half_width, dispensable):
    gain = Estimate(value=0.49, half_width=0.01)
    loss = Estimate(value=lost, half_width=half_width)
    block = Block(name="mrna", selected=True, gain=gain, lost=loss)
    selection = Selection(
        choice=Choice(rule="test", bound=0.05, blocks=(block,), simulated=True),
        rows=100,
        metric="auc",
        everything=gain,
        baseline=gain,
        effects={},
        path=NormPath(lam=(), chosen=1, norms={}),
        reliability={},
    )
    sentences = finding(Selected("data", "l1", selection, "AUC", "data"))
    sentence = "Without mrna, the other blocks together score about as well."
    assert (sentence in sentences) == dispensable
