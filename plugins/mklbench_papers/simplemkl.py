from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mklbench import Experiment, Finding, InputError, Lab, Picture, Table, panels


class Entry(NamedTuple):
    file: str
    openml: int | None
    accuracy: float
    deviation: float
    kept: float


PUBLISHED = {
    "liver": Entry("bupa.data", None, 65.9, 2.3, 11.2),
    "ionosphere": Entry("ionosphere.csv", 59, 91.5, 2.5, 23.6),
    "sonar": Entry("sonar.csv", 40, 80.6, 5.1, 36.7),
}
C = 100


def _files(entry: Entry, lab: Lab) -> dict[str, Any] | None:
    if lab.data_dir is None:
        return {"data": f"openml:{entry.openml}"} if entry.openml else None
    if not (lab.data_dir / entry.file).is_file():
        raise InputError(
            f"{lab.data_dir} has no {entry.file}, which is the UCI file without a header"
        )
    return {"data": str(lab.data_dir / entry.file), "target": "last"}


class SimpleMKL(Experiment):
    """SimpleMKL: accuracy and kernels kept on three UCI sets"""

    name = "simplemkl"
    source = "Rakotomamonjy, Bach, Canu and Grandvalet, SimpleMKL, JMLR 9, 2008"

    def run(self, lab: Lab) -> Finding:
        repeats, rows = 2 if lab.quick else 20, []
        for name, entry in PUBLISHED.items():
            if files := _files(entry, lab):
                # With unit traces lam is 1 / (2 n C); mean diagonal 1 multiplies the kernels by n.
                found = lab.study(
                    name,
                    files=files,
                    penalties="lp:p=1",
                    loss="hinge",
                    kernels="simplemkl",
                    normalize="scale",
                    rank_tol=1e-8,
                    lam=1 / (2 * C),
                    repeats=repeats,
                ).rows.query("status == 'ok'")
                percent = 100 * found["accuracy"]
                rows.append(
                    (name, *entry[2:], percent.mean(), percent.std(), found["n_selected"].mean())
                )
        cells = pd.DataFrame(
            rows, columns=["set", "paper", "paper_sd", "paper_kept", "ours", "our_sd", "kept"]
        )
        distance = (cells["ours"] - cells["paper"]).abs()
        verdict = (
            f"{'Reproduced' if (distance <= 3).all() else 'Not wholly reproduced'}: "
            f"{(distance <= 3).sum()} of {len(cells)} accuracies are within 3 points of the "
            f"paper's; the largest difference is {distance.max():.1f}."
        )
        left_out = (
            []
            if lab.data_dir
            else ["Liver is left out: its target needs the UCI file, through --data-dir."]
        )
        return Finding(
            [verdict, *left_out],
            [_table(cells), _figure(cells)],
            f"{repeats} stratified splits of 70/30, standardised features, C = {C}, hinge loss, "
            "`lp` at p = 1. On all features and on each one: ten Gaussian kernels and three "
            "polynomials, of unit trace and not centred. The paper stops at a gap of 0.01 and we "
            "at 1e-6, which changes how many kernels are kept. DIR holds bupa.data (BUPA Medical "
            "Research; its last column is a selector, not a diagnosis), ionosphere.csv "
            "(Sigillito, Wing, Hutton and Baker) and sonar.csv (Gorman and Sejnowski), from the "
            "UCI repository.",
        )


def _table(cells: pd.DataFrame) -> Table:
    words = [
        (
            c.set,
            f"{c.paper:.1f} ± {c.paper_sd:.1f}",
            f"{c.ours:.1f} ± {c.our_sd:.1f}",
            f"{c.paper_kept:.1f}",
            f"{c.kept:.1f}",
        )
        for c in cells.itertuples()
    ]
    headings = ["set", "published %", "measured %", "published kept", "measured kept"]
    return Table(
        "accuracy",
        "Accuracy with its standard deviation, and kernels kept",
        pd.DataFrame(words, columns=headings),
    )


def _figure(cells: pd.DataFrame) -> Picture:
    figure, (axes,) = panels(1, height=2.4)
    places = np.arange(len(cells))
    axes.errorbar(
        cells["paper"],
        places - 0.1,
        xerr=cells["paper_sd"],
        fmt="x",
        color="#D55E00",
        label="published",
    )
    axes.errorbar(
        cells["ours"],
        places + 0.1,
        xerr=cells["our_sd"],
        fmt="o",
        color="#0072B2",
        label="measured",
    )
    axes.set_yticks(places, cells["set"])
    axes.set(xlabel="test accuracy, %", ylim=(len(cells) - 0.5, -0.5))
    axes.legend(frameon=False)
    return Picture("accuracy", "Means, and standard deviations over the splits.", figure)
