import pandas as pd

from mklbench.output import style
from mklbench.output.report.curve_figures import error_curve


def test_panels_that_share_their_errors_each_have_log_axes():
    curve = pd.DataFrame({"n_train": [10, 10, 100, 100], "l2_error": [4.0, 5, 1, 2]})
    _, grid = style.panels(2, sharey=True)
    for axes in grid:
        error_curve(axes, curve, "n_train", "l2_error", color="black")
    assert {(axes.get_xscale(), axes.get_yscale()) for axes in grid} == {("log", "log")}
