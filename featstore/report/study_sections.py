"""What the report shows of each analysis of the study."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from featstore.analysis.result import Result
from featstore.analysis.study import BY_TEST, HARD_TO_TELL, Finding, Study
from featstore.analysis.study_plan import FIDUCIAL_MODELS, Case
from featstore.analysis.study_runs import Outcome
from featstore.analysis.study_tables import three_rates
from featstore.report import galleries, paper, plots, rankings, rates, study_curves
from featstore.report.blocks import Block, Card, Cell, Figure, HeatMap, Row, Table, Text
from featstore.report.study_curves import SWEPT
from featstore.report.wording import DASH, counted, listed, number, percent, rate_cell, share_cell, span
from featstore.store.snapshot import Snapshot

RATE_HEADER = ["Paper's protocol", "Held out", "Shuffled", "Chance"]
INTERVALS = "Success rates, with 95 % intervals that count haloes."


def rate_figure(
    runs: Mapping[str, Result], published: Mapping[str, float], name: str, width: float
) -> Figure:
    """The three rates of some runs."""
    rows = [
        (title, run.chance, {**three_rates(run), "published": published.get(title)})
        for title, run in runs.items()
    ]
    return Figure(INTERVALS, [plots.rates(rows, width=width)], name)


def rate_table(runs: Mapping[str, Result], caption: str = INTERVALS, folded: bool = False) -> Table:
    """The same as numbers."""
    rows: list[Row] = [
        [title, *map(rate_cell, three_rates(run).values()), percent(run.chance)]
        for title, run in runs.items()
    ]
    return Table(caption, ["Run", *RATE_HEADER], rows, folded=folded)


def is_the_papers(study: Study) -> bool:
    """Whether the fiducial run is the paper's, so that its rates can stand beside ours."""
    case = study.plan.fiducial
    same_models = set(map(str.lower, case.models)) == set(map(str.lower, FIDUCIAL_MODELS))
    return same_models and case == Case(case.models, 0, 0, math.inf, 1, "wnd")


def setting(outcome: Outcome) -> str:
    """A run's noise, smoothing and features, in words."""
    case, result = outcome.case, outcome.result
    noise = "no noise" if case.noise_snr == math.inf else f"SNR {case.noise_snr:g}"
    smoothing = f"{counted(case.smoothing, 'pixel')} of smoothing" if case.smoothing else "no smoothing"
    return f"{noise}, {smoothing}, {case.method.upper()} on {counted(result.n_features, 'feature')}"


class Sections:
    """A method for each analysis, of the same name, that lays out its finding."""

    def __init__(self, snap: Snapshot, study: Study) -> None:
        self.snap, self.study, self.case = snap, study, study.plan.fiducial

    def fiducial(self, found: Finding) -> list[Block]:
        (outcome,) = found.outcomes
        result, blocks = outcome.result, rates.confusion(outcome.result, name="fiducial")
        text = f"{result.n_train:,} training and {result.n_test:,} test images; {setting(outcome)}."
        if is_the_papers(self.study):
            published = {name.lower(): share for name, share in paper.FIDUCIAL_CLASSES.items()}
            rows = [
                [name, share_cell(*rate), percent(published[name.lower()], 0)]
                for name, *rate in result.per_class["class", "accuracy", "low", "high"].rows()
            ]
            blocks.append(Table("Each model's success rate.", ["Model", "Here", "Published"], rows))
        rest = [rate_table({"All classes": result}), *rates.dendrogram(result, "dendrogram")]
        return [Text(text), Card("", "", blocks), Card("", "", rest)]

    def pairwise(self, found: Finding) -> list[Block]:
        models = self.study.plan.models
        cells = [[Cell("")] * len(models) for _ in models]
        for _, case, result in found.outcomes:
            first, second = map(models.index, case.models)
            for row, column, rate in ((first, second, result.rate), (second, first, result.held_out)):
                if rate:
                    hard = row < column and rate.accuracy < HARD_TO_TELL
                    shade = max(2 * rate.accuracy - 1, 0)
                    cells[row][column] = Cell(
                        f"{100 * rate.accuracy:.0f}", span(rate.low, rate.high), shade, hard
                    )
        caption = (
            "Success rates of two-class runs, in per cent; chance is 50. Above the diagonal: the paper's "
            f"protocol, with * under {100 * HARD_TO_TELL:g}. Below it: held-out haloes."
        )
        title = "Protocol above, held out below"
        heat_map = HeatMap(title, caption, models, cells, name="pairwise")
        runs = _titled(found, lambda keys: f"{keys['model_a']} against {keys['model_b']}")
        wide = len(models) > plots.MOST_ANNOTATED
        shown = Figure(caption, [plots.heat_map(heat_map)], "pairwise") if wide else heat_map
        return [shown, rate_table(runs, "Every pair, with its shuffled rate", folded=True)]

    def sweep(self, found: Finding) -> list[Block]:
        levels, smoothings = (listed(map(number, found.table[name].unique().sort())) for name in SWEPT[1:])
        text = (
            f"{counted(len(found.table), 'run')} over the share of features kept, at SNR {levels}, "
            f"with smoothing {smoothings}. Smoothing is a Gaussian's σ, in pixels."
        )
        return [Text(text), *study_curves.sweep(found.table, self.case)]

    def best(self, found: Finding) -> list[Block]:
        text = (
            "The paper takes the point with the best test rate, which flatters it. The other is chosen "
            "by cross-validation over the training haloes, which never sees the test images."
        )
        if found.outcomes[0].result.folds:
            text = "The haloes are cross-validated, so both choices have seen every image and are optimistic."
        titles = ["Chosen " + outcome.keys["chosen"] for outcome in found.outcomes]
        names = [
            "best_on_test" if outcome.keys["chosen"] == BY_TEST else "best" for outcome in found.outcomes
        ]
        points = [
            Text(f"{title}: {setting(run)}.") for title, run in zip(titles, found.outcomes, strict=True)
        ]
        return [Text(text), *points, *_confusions(found.outcomes, titles, names)]

    def wnd_vs_wnn(self, found: Finding) -> list[Block]:
        points = found.table.unique("run", maintain_order=True)
        line = found.table.filter(smoothing=self.case.smoothing, fraction=self.case.fraction)
        noisiest = line.filter(pl.col("noise_snr") == pl.col("noise_snr").min())
        rows = [
            [
                row["label"],
                row["method"].upper(),
                share_cell(row["class_accuracy"], row["class_low"], row["class_high"]),
                Cell(row["mistaken_for"], f"{row['mistaken']} of {row['class_images']}")
                if row["mistaken"]
                else DASH,
            ]
            for row in noisiest.sort("label", "method").iter_rows(named=True)
        ]
        caption = (
            f"Each model at SNR {number(noisiest['noise_snr'][0])} and the fiducial smoothing, by the "
            f"paper's protocol. Chance is {percent(noisiest['chance'][0])}."
        )
        table = Table(caption, ["Model", "Method", "Success", "Most often taken for"], rows, names=2)
        return [*study_curves.methods(points, self.case), table]

    def noise_bias(self, found: Finding) -> list[Block]:
        return study_curves.noise_bias(found.table)

    def mass_bins(self, found: Finding) -> list[Block]:
        text = (
            "Each model's haloes are cut into bins of equal count, and each bin is trained and tested alone."
        )
        ends = {1: ", heaviest", len(found.outcomes): ", lightest"}
        runs = _titled(found, lambda keys: f"Bin {keys['mass_bin']}{ends.get(keys['mass_bin'], '')}")
        return [Text(text), _rates(runs, "mass_bins")]

    def by_redshift(self, found: Finding) -> list[Block]:
        return [_rates(_titled(found, lambda keys: f"z = {keys['redshift']:g}"), "by_redshift")]

    def redshift_classes(self, found: Finding) -> list[Block]:
        result = found.outcomes[0].result
        return [
            Text(f"Haloes of {self.study.plan.reference} alone, classified by their redshift."),
            *rates.confusion(result, name="redshift_classes"),
            rate_table({"All classes": result}),
        ]

    def sigma8(self, found: Finding) -> list[Block]:
        titles = [
            f"SNR {number(case.noise_snr)}, smoothing {case.smoothing:g}" for _, case, _ in found.outcomes
        ]
        text = (
            f"{listed(found.outcomes[0].case.models)}, which differ in the amplitude of their fluctuations."
        )
        return [Text(text), *_confusions(found.outcomes, titles, ["sigma8", "sigma8_noisy"])]

    def model_swaps(self, found: Finding) -> list[Block]:
        titles = [outcome.keys["swap"] for outcome in found.outcomes]
        names = [f"model_swaps_{place}" for place in range(1, len(titles) + 1)]
        curves = study_curves.swaps(found.table.unique("run", maintain_order=True))
        return [*_confusions(found.outcomes, titles, names), *curves]

    def all_models(self, found: Finding) -> list[Block]:
        result, runs = found.outcomes[0].result, _titled(found, lambda keys: keys["analysis"])
        if self.study.plan.models == self.case.models:
            text = "The store has no other models than the fiducial ones, so these are the runs above."
            return [Text(text), rate_table(runs, "The runs", folded=True)]
        tree = rates.dendrogram(result, "all_models_dendrogram")
        return [*rates.confusion(result, name="all_models"), *tree, _rates(runs, "all_models_rates")]

    def prototypes(self, found: Finding) -> list[Block]:
        return galleries.prototypes(self.snap, found.outcomes[0].result, found.table, named=True)

    def top_features(self, found: Finding) -> list[Block]:
        (outcome,) = found.outcomes
        text = (
            f"The ranking in the best run: {setting(outcome)}. A score counts every view of a halo, so with "
            "few haloes a feature can rank high by their accidents alone."
        )
        return [Text(text), *rankings.features(self.snap, outcome.result, found.table, "top_features")]

    def family_stats(self, found: Finding) -> list[Block]:
        return rankings.families(found.table, "family_stats")

    def feature_catalogue(self, found: Finding) -> list[Block]:
        families = found.table.group_by("family", maintain_order=True).agg(
            pl.col("algorithm").unique(maintain_order=True), pl.len(), pl.sum("n")
        )
        rows: list[Row] = [
            [Cell(name, ", ".join(kinds)), str(groups), str(n)] for name, kinds, groups, n in families.rows()
        ]
        caption = "A group is one algorithm applied to one transform of the image."
        return [Table(caption, ["Family", "Groups", "Features"], rows)]


def _titled(found: Finding, title: Callable[[Mapping[str, Any]], str]) -> dict[str, Result]:
    return {title(outcome.keys): outcome.result for outcome in found.outcomes}


def _rates(runs: Mapping[str, Result], name: str) -> Card:
    table = rate_table(runs, "The same as numbers.")
    return Card("", "", [rate_figure(runs, {}, name, plots.WIDTH), table])


def _confusions(outcomes: Sequence[Outcome], titles: Sequence[str], names: Sequence[str]) -> list[Block]:
    """The rates of some runs in one table, and their heat maps side by side."""
    table = rate_table({title: outcome.result for title, outcome in zip(titles, outcomes, strict=True)})

    maps = [
        block
        for outcome, title, name in zip(outcomes, titles, names, strict=False)
        for block in rates.confusion(outcome.result, title, name)
    ]
    return [table, Card("", "", maps)]
