"""Labels that are coin tosses, in rows that are not independent, under the default protocol."""

import numpy as np
import pytest
from support import noise_study

STUDIES = 100


@pytest.mark.parametrize("rows", ["grouped", "repeated", "copied"])
def test_winners_are_rare_and_scores_are_at_chance(benchmark, record, tmp_path, rows):
    def run():
        return [noise_study(tmp_path / str(seed), rows, seed) for seed in range(STUDIES)]

    winners, accuracy = np.mean(benchmark.pedantic(run), axis=0)
    record(studies=STUDIES, winners=winners, accuracy=accuracy)
    assert winners <= 0.05
    assert accuracy == pytest.approx(0.5, abs=0.03)
