"""The report's sections on learning curves."""

from collections.abc import Iterable, Iterator

import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.findings import Answer
from mklbench.analysis.rate_findings import NO_THEOREM
from mklbench.analysis.results import Results
from mklbench.output import text
from mklbench.output.report import curve_figures, curve_tables
from mklbench.output.report.sections import Section

RATES = "Learning rates: {}"  # the title of a section, and so the topic of its answers
SLOPE = "A slope of -0.5 means that the error falls as n to the power -0.5; ± is a 95% interval."
EXCESS = "The excess risk is the loss on new rows, less that of the best possible function."
FORMULA = "lam by formula is the paper's choice, with its constants fitted on separate draws."
JUDGED = (
    f"A claim is an upper bound. A slope is consistent with it if no more than {curves.MARGIN} "
    "above it, and slower if further above. It is undecided if its interval allows both."
)


def how_to_read(rates: pd.DataFrame) -> str:
    """The words that a table of these rates needs explained."""
    sentences = [SLOPE]
    if rates["metric"].eq(curves.CLAIMED).any():
        sentences.insert(0, EXCESS)
    if rates["constant"].notna().any():
        sentences.append(FORMULA)
    if rates["theory"].notna().any():
        sentences.append(JUDGED)
    return " ".join(sentences)


def of_rates(results: Results, unfolded: int) -> Iterator[Section]:
    """A section on each dataset's learning curves. All but the first `unfolded` are folded."""
    by_dataset = curves.rates(results).groupby("dataset", sort=False)
    for number, (dataset, rates) in enumerate(by_dataset, 1):
        # The first axis and metric are the main ones.
        _, main = next(iter(rates.groupby(["axis", "metric"], sort=False)))
        items = [
            curve_tables.slopes(main),
            curve_figures.learning_curves(results, dataset),
            curve_figures.side_by_side(results, dataset),
        ]
        details = [curve_tables.rates(rates), curve_tables.assumptions(rates)]
        yield Section(
            title=RATES.format(dataset),
            prefix=f"{number}-{text.file_stem(dataset)}-",
            text=how_to_read(rates),
            items=[item for item in items if item],
            details=[table for table in details if table],
            gist=_gist(rates) if number > unfolded else "",
            dataset=dataset,
        )


def _gist(rates: pd.DataFrame) -> str:
    """The verdicts on these rates, counted."""
    verdicts = rates.loc[rates["verdict"] != "", "verdict"]
    counts = verdicts.replace(curves.OUTSIDE, f"where the {NO_THEOREM}").value_counts()
    return "; ".join(f"{count} {verdict}" for verdict, count in counts.items()) or "No claims"


def on_rates(answers: Iterable[Answer]) -> Iterator[Answer]:
    """Move answers on datasets to the sections on their learning curves."""
    return (Answer(RATES.format(topic), sentence) for topic, sentence in answers)
