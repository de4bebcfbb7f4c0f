"""Categories code alike whether they come as text or as parsed values."""

import io

import numpy as np
import pandas as pd
import pytest

from mklbench.core.errors import InputError
from mklbench.data.levels import code, levels_of


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    "cells",
    [["TRUE", "FALSE", ""], ["2", "10", ""], ["1.0", "2.0", "2.0"], ["01", "1.50", "7"], ["b", ""]],
)
def test_text_and_its_parsed_values_code_alike(cells, declared):
    levels = levels_of(cells, declared)
    parsed = pd.read_csv(io.StringIO("x,y\n" + "".join(f"{cell},0\n" for cell in cells)))["x"]
    as_text = code(cells, levels, declared)
    assert len(levels) == len(set(cells) - {""}) and not (as_text == -1).any()
    np.testing.assert_array_equal(code(parsed, levels, declared), as_text)


def test_undeclared_spellings_are_one_level():
    cells = ["Yes", "yes", "YES", "yes", "no.", "no", "no", "1.0", "+1"]
    assert levels_of(cells) == ("1", "no", "yes")
    assert code(cells, levels_of(cells)).tolist() == [2, 2, 2, 2, 1, 1, 1, 0, 0]


def test_genotypes_and_codes_stay_apart():
    cells = ["1.1", "1.10", "AA", "Aa", "aa"]
    assert levels_of(cells) == tuple(cells)
    assert code(cells, tuple(cells)).tolist() == [0, 1, 2, 3, 4]
    assert levels_of(["AA", "aa"]) == ("AA", "aa")
    assert levels_of(["I", "II", "II", "ii"]) == ("I", "II")


def test_declared_levels_are_never_merged():
    cells = ["250", "250.0", "NA", "Yes", "yes"]
    levels = levels_of(cells, declared=True)
    assert code([*cells, "YES"], levels, declared=True).tolist() == [0, 1, 2, 3, 4, -1]
    assert code(["250.10", "2.0"], ("250.1", "2"), declared=True).tolist() == [-1, 1]
    with pytest.raises(InputError, match="give the column as text"):
        code([250.0], levels, declared=True)


def test_levels_that_an_older_model_merged_still_match():
    found = code(["aa", "1.10", "01", "NA", None, "new"], ("1", "1.1", "AA"))
    np.testing.assert_array_equal(found, [2, 1, 0, np.nan, np.nan, -1])
