"""SimpleMKL's accuracy and kernels kept on three UCI sets, beside the published ones."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mklbench import Experiment, Finding, InputError, Lab, Picture, Table, panels


class PublishedResult(NamedTuple):
    """Where one of the paper's datasets is found, and the paper's result on it."""

    file: str
    openml: int | None
    accuracy: float  # in per cent
    deviation: float
    kept: float


PUBLISHED = {
    "liver": PublishedResult("bupa.data", None, 65.9, 2.3, 11.2),
    "ionosphere": PublishedResult("ionosphere.csv", 59, 91.5, 2.5, 23.6),
    "sonar": PublishedResult("sonar.csv", 40, 80.6, 5.1, 36.7),
}
C = 100
MARGIN = 3  # points between two accuracies that agree


def _files(published: PublishedResult, lab: Lab) -> dict[str, Any] | None:
    """A study's `files` for this dataset: the UCI file in the data folder, if one was given.

    Without a folder it is OpenML's copy, or None if OpenML has none.
    """
    if lab.data_dir is None:
        return {"data": f"openml:{published.openml}"} if published.openml else None
    if not (lab.data_dir / published.file).is_file():
        raise InputError(
            f"{lab.data_dir} has no {published.file}, which is the UCI file without a header"
        )
    return {"data": str(lab.data_dir / published.file), "target": "last"}


class SimpleMKL(Experiment):
    """SimpleMKL: accuracy and kernels kept on three UCI sets"""

    name = "simplemkl"
    source = "Rakotomamonjy, Bach, Canu and Grandvalet, SimpleMKL, JMLR 9, 2008"

    def run(self, lab: Lab) -> Finding:
        repeats = 2 if lab.quick else 20
        cells = _cells(lab, repeats)
        verdict = [_agreement(cells)]
        if not lab.data_dir:
            verdict.append("Liver is left out: its target needs the UCI file, through --data-dir.")
        return Finding(
            verdict,
            [],
            f"{repeats} stratified splits of 70/30, standardised features, C = {C}, hinge loss, "
            "`lp` at p = 1. On all features and on each one: ten Gaussian kernels and three "
            "polynomials, of unit trace and not centred. The paper stops at a gap of 0.01 and we "
            "at 1e-6, which changes how many kernels are kept. DIR holds bupa.data (BUPA Medical "
            "Research; its last column is a selector, not a diagnosis), ionosphere.csv "
            "(Sigillito, Wing, Hutton and Baker) and sonar.csv (Gorman and Sejnowski), from the "
            "UCI repository.",
            opening=[_table(cells), _figure(cells)],
        )


def _cells(lab: Lab, repeats: int) -> pd.DataFrame:
    """Run a study on each dataset that can be had, and set its result beside the paper's."""
    rows = []
    for name, published in PUBLISHED.items():
        files = _files(published, lab)
        if files is None:
            continue
        results = lab.study(
            name,
            files=files,
            penalties="lp:p=1",
            loss="hinge",
            kernels="simplemkl",
            normalize="scale",
            rank_tol=1e-8,
            # With unit traces lam is 1 / (2 n C); mean diagonal 1 multiplies the kernels by n.
            lam=1 / (2 * C),
            repeats=repeats,
        )
        converged = results.rows.query("status == 'ok'")
        percent = 100 * converged["accuracy"]
        rows.append(
            {
                "set": name,
                "paper": published.accuracy,
                "paper_sd": published.deviation,
                "paper_kept": published.kept,
                "ours": percent.mean(),
                "our_sd": percent.std(),
                "kept": converged["n_selected"].mean(),
            }
        )
    return pd.DataFrame(rows)


def _agreement(cells: pd.DataFrame) -> str:
    distance = (cells["ours"] - cells["paper"]).abs()
    close = distance <= MARGIN
    opening = "Reproduced" if close.all() else "Not wholly reproduced"
    return (
        f"{opening}: {close.sum()} of {len(cells)} accuracies are within {MARGIN} points of the "
        f"paper's; the largest difference is {distance.max():.1f}."
    )


def _table(cells: pd.DataFrame) -> Table:
    """The published and the measured results side by side."""
    words = [
        (
            c.set,
            f"{c.paper:.1f} ± {c.paper_sd:.1f}",
            f"{c.ours:.1f} ± {c.our_sd:.1f}",
            f"{c.paper_kept:.1f}",
            f"{c.kept:.1f}",
            "reproduced" if abs(c.ours - c.paper) <= MARGIN else "not reproduced",
        )
        for c in cells.itertuples()
    ]
    headings = ["set", "published %", "measured %", "published kept", "measured kept", "verdict"]
    return Table(
        "accuracy",
        "Accuracy with its standard deviation, and kernels kept. An accuracy is reproduced if it "
        f"is within {MARGIN} points",
        pd.DataFrame(words, columns=headings),
    )


def _figure(cells: pd.DataFrame) -> Picture:
    """The published and the measured accuracy on each set, with their deviations."""
    figure, (axes,) = panels(1, height=2.4)
    rows = np.arange(len(cells))
    axes.errorbar(
        cells["paper"],
        rows - 0.1,
        xerr=cells["paper_sd"],
        fmt="x",
        color="#D55E00",
        label="published",
    )
    axes.errorbar(
        cells["ours"],
        rows + 0.1,
        xerr=cells["our_sd"],
        fmt="o",
        color="#0072B2",
        label="measured",
    )
    axes.set_yticks(rows, cells["set"])
    axes.set(xlabel="test accuracy, %", ylim=(len(cells) - 0.5, -0.5))
    axes.legend(frameon=False)
    return Picture("accuracy", "Means, and standard deviations over the splits.", figure)
