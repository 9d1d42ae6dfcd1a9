"""The layouts of the study's tables."""

from collections.abc import Mapping, Sequence

import polars as pl

from featstore.analysis import study_sql
from featstore.analysis.intervals import Rate
from featstore.analysis.result import Result
from featstore.analysis.study_runs import Outcome
from featstore.analysis.sweep_result import Sweep
from featstore.store.snapshot import Snapshot

TOP_FEATURES = 73  # as many as the paper's best run kept
PREFIXES = {"protocol": "", "held-out": "held_out_", "shuffled": "shuffled_"}  # of each rate's columns
HONEST_RATES = [prefix + name for prefix in PREFIXES.values() for name in Rate._fields[:3]]
ABOUT_A_RUN = [*HONEST_RATES[:3], "chance", *HONEST_RATES[3:], "n_train", "n_test", "run"]
GRID_KEYS = ["method", "noise_snr", "smoothing", "fraction", "n_features"]
OF_A_CLASS = {"class": "label", "accuracy": "class_accuracy", "low": "class_low", "high": "class_high"}


def three_rates(result: Result) -> dict[str, Rate | None]:
    """A run's rates: by the paper's protocol, on held-out haloes, and with shuffled labels."""
    return dict(zip(PREFIXES, (result.rate, result.held_out, result.shuffled), strict=True))


def rates(outcomes: Sequence[Outcome]) -> pl.DataFrame:
    """A row per run: its keys, and its three rates with their intervals beside chance."""
    rows = []
    for keys, _, result in outcomes:
        values = [value for rate in three_rates(result).values() for value in (rate or [None] * 3)[:3]]
        about = dict(zip(HONEST_RATES, values, strict=True))
        rows.append(
            keys | {name: about[name] if name in about else getattr(result, name) for name in ABOUT_A_RUN}
        )
    return pl.DataFrame(rows, infer_schema_length=None).cast(dict.fromkeys(HONEST_RATES, pl.Float64))


def confusion(outcomes: Sequence[Outcome]) -> pl.DataFrame:
    """A row per run, true label and class: the layout of the paper's Table 3, beside the run's rates."""
    parts = []
    for (keys, _, result), run in zip(outcomes, rates(outcomes).iter_slices(1), strict=True):
        own = result.per_class.select(**{new: old for old, new in OF_A_CLASS.items()})
        cells = result.confusion.join(own, "label", maintain_order="left")
        parts.append(run.join(cells, how="cross").select(*keys, *cells.columns, *ABOUT_A_RUN))
    return pl.concat(parts)


def grid_rates(sweep: Sweep, methods: Sequence[str]) -> pl.DataFrame:
    """A row per point of a sweep: as `rates`, with the rate on held-out training images."""
    points = sweep.points.rename({"top": "n_features"}).filter(pl.col("method").is_in(methods))
    absent = (pl.lit(None, pl.Float64).alias(name) for name in HONEST_RATES if name not in points.columns)
    return points.with_columns(absent).select(*GRID_KEYS, *ABOUT_A_RUN, "validation_accuracy")


def grid_classes(snap: Snapshot, sweep: Sweep, points: pl.DataFrame) -> pl.DataFrame:
    """A row per class of some of a sweep's `points`: its success rate and its part in the mistakes."""
    cells = sweep.confusion.rename({"top": "n_features"}).join(points, GRID_KEYS, "semi")
    classes = snap.sql(study_sql.template("classes", keys=", ".join(GRID_KEYS)), cells=cells)
    intervals = sweep.per_class.rename({"top": "n_features", **OF_A_CLASS}).drop("class_accuracy")
    table = points.join(classes, GRID_KEYS, maintain_order="left_right")
    table = table.join(intervals, [*GRID_KEYS, "label"], maintain_order="left")
    mistakes = ["mistaken_for", "mistaken", "wrong_share"]
    return table.select(*GRID_KEYS, *OF_A_CLASS.values(), "class_images", *mistakes, *ABOUT_A_RUN)


def prototypes(snap: Snapshot, result: Result) -> pl.DataFrame:
    """Each class's most typical and most ambiguous test images."""
    return snap.sql(study_sql.template("prototypes"), similarities=result.similarities)


def top_features(snap: Snapshot, result: Result) -> pl.DataFrame:
    """The features of highest Fisher score, with what each measures."""
    about = snap.sql("select feature, family, description from feature_info")
    best = result.features.head(TOP_FEATURES).drop("weight")
    return best.join(about.cast({"feature": best.schema["feature"]}), "feature", maintain_order="left")


def headline(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """The three rates of a study's fiducial run, a row for each."""
    run = tables["fiducial"].row(0, named=True) if "fiducial" in tables else {}
    rows = [
        (name, *(run[prefix + column] for column in Rate._fields[:3]), run["chance"])
        for name, prefix in PREFIXES.items()
        if run.get(f"{prefix}accuracy") is not None
    ]
    return pl.DataFrame(rows, ["rate", *Rate._fields[:3], "chance"], orient="row")
