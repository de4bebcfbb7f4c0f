"""One attribute says what is a baseline, for penalties and methods alike."""

import mklbench as mb
from mklbench.harness.planning.study_methods import role_of


def test_the_attribute_does_what_the_base_class_does():
    class ByAttribute(mb.Penalty):
        baseline = True

    class Promoted(mb.Baseline):
        baseline = False

    assert role_of(ByAttribute) == role_of(mb.Baseline) == "baseline"
    assert role_of(Promoted) == role_of(mb.Penalty) == "penalty"
    assert not ByAttribute.by_default
