"""What a study shows, and what its reader must know, in sentences."""

from collections.abc import Iterator

from mklbench.analysis import curves, statistics
from mklbench.analysis.comparison import Comparison, ranking
from mklbench.analysis.results import Results, converged

NAMES = {
    "accuracy": "Accuracy",
    "rmse": "RMSE",
    "mse": "MSE",
    "support_f1": "Support F1",
    "support_ap": "Ranking of kernels (AP)",
}


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def answers(comparison: Comparison) -> Iterator[str]:
    if len(comparison.scores(comparison.headline)) < 2:
        yield "One repeat cannot show whether the methods differ; raise --repeats."
        return
    for metric in (comparison.headline, "support_f1", "support_ap"):
        if (standing := comparison.standing(metric)) is None:
            continue
        mean = comparison.summary.loc[(metric, standing.leader), "mean"]
        leader = f"{standing.leader} ({mean:#.3g})"
        if standing.winner:
            answer = f"{leader} is clearly ahead of every other penalty"
        elif standing.behind:
            answer = (
                f"no single winner. {leader} leads, within noise of {listed(standing.level)}, "
                f"and clearly ahead of {listed(standing.behind)}"
            )
        else:
            answer = f"no winner; all penalties are within noise of {leader}"
        yield f"{NAMES[metric]}: {answer}."
    yield from _against_baselines(comparison)


def _against_baselines(comparison: Comparison) -> Iterator[str]:
    metric, methods = comparison.headline, comparison.results.methods
    merits, pairs = comparison.merits(metric), comparison.pairs(metric)
    penalties = [label for label in merits.index if methods[label]["role"] == "penalty"]
    baselines = [label for label in merits.index if label not in penalties]
    if not (penalties and baselines):
        return
    best, relations = merits[penalties].idxmax(), dict[str, list[str]]()
    for label in baselines:
        pair = statistics.standing(merits[[best, label]], pairs)
        relation = {None: "within noise of", best: "clearly ahead of", label: "clearly behind"}[
            pair.winner
        ]
        relations.setdefault(relation, []).append(label)
    parts = "; ".join(f"{relation} {listed(labels)}" for relation, labels in relations.items())
    yield f"Baselines: {best} is {parts}."


def across_datasets(each: list[Comparison]) -> str | None:
    if (ranks := ranking(each)) is None:
        return None
    opening = f"Across the {ranks.datasets} datasets, Friedman's test"
    if ranks.p >= statistics.LEVEL:
        return f"{opening} finds no difference between the methods (p = {ranks.p:.2g})."
    behind = list(ranks.ranks.index[ranks.ranks - ranks.ranks.iloc[0] > ranks.critical_difference])
    ending = (
        f"clearly ahead of {listed(behind)}"
        if behind
        else "but within the critical difference of all"
    )
    return (
        f"{opening} finds differences (p = {ranks.p:.2g}). {ranks.ranks.index[0]} ranks first, "
        f"{ending}."
    )


def notes(results: Results) -> Iterator[str]:
    rows = converged(results.rows)
    if results.missing:
        yield (
            f"The study is unfinished: {results.missing} units are missing. Run it again to resume."
        )
    if edges := int(rows["lam_at_edge"].eq(True).sum()):
        where = rows.loc[rows["lam_at_edge"].eq(True), "dataset"].unique()[:5]
        yield (
            f"Tuning chose the smallest lam in {edges} of {len(rows)} units "
            f"({listed(list(where))}), where a smaller one might do better. The column "
            "lam_at_edge marks them."
        )
    for dataset, group in rows.groupby("dataset", sort=False):
        if (worst := group["factor_error"].max()) > 1e-3:
            yield (
                f"On {dataset} the rank limit left out up to {worst:.1%} of a kernel's trace; "
                "--max-rank raises the limit."
            )
    if linear := [label for label, info in results.datasets.items() if info["rank_one"]]:
        yield (
            f"The kernels of {listed(linear[:3])}{' and others' * (len(linear) > 3)} have rank "
            "one. There, penalties that add up norms of the components are one estimator up to "
            "the scale of lam, so these data cannot rank them."
        )
    for label, solver in rows.groupby("penalty", sort=False)["solver"].first().items():
        if results.methods[label]["auto"] and solver == "cvxpy":
            yield (
                f"{label} took the slow path through cvxpy, and its gap is Clarabel's own. Add a "
                "`regulariser` method to put it on a fast solver: see docs/plugins.md."
            )


def opening(results: Results, each: list[Comparison]) -> dict[str, list[str]]:
    """The answer, by topic."""
    found = {comparison.dataset: list(answers(comparison)) for comparison in each}
    found["All datasets"] = list(filter(None, [across_datasets(each)]))
    if results.kind == "recovery":
        for family, cells in curves.recovery(results).groupby("family", sort=False):
            means = cells.groupby("penalty", sort=False)[["support_f1", "support_f1_best"]].mean()
            found[family] = [
                f"{label}: mean support F1 {tuned:.2f} at the tuned lam, and {best:.2f} at the "
                "best point on the path."
                for label, (tuned, best) in means.iterrows()
            ]
    else:
        rates = curves.rates(results)
        claimed = rates[(rates["metric"] == "excess_risk") & (rates["verdict"] != "")]
        words = {
            "consistent": "consistent with the claim",
            "slower": "slower than claimed",
            "undecided": "undecided",
        }
        for (dataset, axis, verdict), group in claimed.groupby(
            ["dataset", "axis", "verdict"], sort=False
        ):
            slopes = [
                f"{r.penalty} ({r.slope:.2f} against {r.theory:.2f})" for r in group.itertuples()
            ]
            found.setdefault(dataset, []).append(
                f"Rate in {axis}, {words[verdict]}: {listed(slopes)}."
            )
    return {topic: sentences for topic, sentences in found.items() if sentences}


def problems(results: Results) -> Iterator[str]:
    for dataset, label, status, count, reason in results.problems.to_numpy():
        yield f"{status}: {label} on {dataset}, {count} unit(s), left out of every mean: {reason}"
