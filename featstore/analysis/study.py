"""The sixteen analyses of Merten, Llorens & Winther 2017 (arXiv:1704.05072), for any store with the keys."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import polars as pl

from featstore.analysis import study_sql, study_tables
from featstore.analysis.ranking import group_stats
from featstore.analysis.sides import NoImagesError
from featstore.analysis.study_plan import Case, Plan
from featstore.analysis.study_runs import Outcome, Runner
from featstore.analysis.study_tables import GRID_KEYS
from featstore.analysis.sweep_result import Sweep
from featstore.classifiers.methods import NEIGHBOUR_METHODS
from featstore.progress import progress

HARD_TO_TELL = 0.75  # the paper marks pairs under this rate
SIGMA8_NOISY: dict[str, Any] = {"noise_snr": 5.0, "smoothing": 2.0}
PAPER_GRID = "--noise-snr inf,20,10,5,2,1 --smoothing 0,1,2,3,4,5"
ABOUT_ADVICE = (
    "In those commands SOURCE is a `simulate` folder; project your own snapshots one at a time, each with "
    "its --model. Repeat the options that made the other images."
)
BY_VALIDATION, BY_TEST = "without the test set", "on the test set (the paper's way)"


@dataclass(frozen=True)
class Finding:
    """The table of an analysis, a query that gives it again, and the single runs in it."""

    table: pl.DataFrame
    sql: str
    outcomes: Sequence[Outcome] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Study:
    """What the analyses found, by name, and why the others were skipped."""

    plan: Plan
    findings: dict[str, Finding] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def analyse(runner: Runner) -> Study:
    """Make every analysis that the store has images for."""
    study = Study(runner.plan)
    with progress("Studying", len(ANALYSES), "analyses") as advance:
        for name, analysis in ANALYSES.items():
            try:
                study.findings[name] = analysis(runner)
            except NoImagesError as error:
                study.skipped[name] = str(error)
            advance(1)
    return study


def feature_catalogue(runner: Runner) -> Finding:
    query = study_sql.template("feature_catalogue")
    return Finding(runner.snap.sql(query), query)


def pairwise(runner: Runner) -> Finding:
    case, pairs = _fiducial(runner), combinations(runner.plan.models, 2)
    found = _rates(runner, [runner.run(case._replace(models=(a, b)), model_a=a, model_b=b) for a, b in pairs])
    return replace(found, table=found.table.with_columns(hard_to_tell=pl.col("accuracy") < HARD_TO_TELL))


def fiducial(runner: Runner) -> Finding:
    case = _fiducial(runner)
    return _confusion(runner, [runner.run(case, method=case.method)])


def sweep(runner: Runner) -> Finding:
    points = study_tables.grid_rates(_sweep(runner), [_fiducial(runner).method])
    flags = {"chosen": _choice(points, BY_VALIDATION), "best_on_test": _choice(points, BY_TEST)}
    table = points.with_columns(
        pl.col("run").is_in(best["run"].to_list()).alias(name) for name, best in flags.items()
    )
    found, case = _grid(runner, "rates", table), runner.plan.fiducial
    if len(runner.plan.grid(case)) > 1:
        return found
    advice = _project(case.models, PAPER_GRID, case)
    return replace(found, notes=[f"There are no images of other noise or smoothing to sweep over. {advice}"])


def wnd_vs_wnn(runner: Runner) -> Finding:
    found = runner.sweep(_fiducial(runner), NEIGHBOUR_METHODS, runner.plan.fractions)
    points = study_tables.grid_rates(found, NEIGHBOUR_METHODS)
    return _grid(runner, "classes", study_tables.grid_classes(runner.snap, found, points))


def mass_bins(runner: Runner) -> Finding:
    case, count = _fiducial(runner), runner.plan.options.mass_bins
    if not runner.has_mass_bins(case):
        advice = _project(case.models, f"--haloes {max(200, count)}")
        raise NoImagesError(
            f"It needs haloes of each model in all {count} mass bins. {advice} Masses may also come from "
            "a `mass` column in a manifest or in the keys."
        )
    return _rates(runner, [runner.run(case._replace(mass_bin=n), mass_bin=n) for n in range(1, count + 1)])


def by_redshift(runner: Runner) -> Finding:
    case = _fiducial(runner)
    return _rates(
        runner, [runner.run(case._replace(redshift=z), redshift=z) for z in _redshifts(runner, case)]
    )


def redshift_classes(runner: Runner) -> Finding:
    case = runner.plan.fiducial._replace(models=(runner.plan.reference,))
    case = case._replace(redshift=tuple(_redshifts(runner, case)))
    return _confusion(runner, [runner.run(case, reference=runner.plan.reference)])


def best(runner: Runner) -> Finding:
    return _confusion(runner, _best(runner))


def noise_bias(runner: Runner) -> Finding:
    case = _fiducial(runner)
    if len(runner.plan.grid(case)) < 2:
        raise NoImagesError(f"It needs noisy or smoothed images. {_project(case.models, PAPER_GRID, case)}")
    points = study_tables.grid_rates(_sweep(runner), [case.method]).filter(fraction=case.fraction)
    return _grid(runner, "classes", study_tables.grid_classes(runner.snap, _sweep(runner), points))


def sigma8(runner: Runner) -> Finding:
    plan = runner.plan
    clean = plan.fiducial._replace(models=(plan.reference, plan.sigma8))
    noisy = clean._replace(**SIGMA8_NOISY)
    advice = _project(clean.models, "--noise-snr inf,5 --smoothing 0,2", clean)
    cases = [case for case in dict.fromkeys([clean, noisy]) if plan.has(case)]
    if not cases or plan.reference == plan.sigma8:
        raise NoImagesError(
            f"It needs {plan.reference} and its twin of another σ8, which --sigma8 names. {advice}"
        )
    runs = [runner.run(case, noise_snr=case.noise_snr, smoothing=case.smoothing) for case in cases]
    notes = [] if noisy in cases else [f"The run at SNR 5 with 2 pixels of smoothing has no images. {advice}"]
    return replace(_confusion(runner, runs), notes=notes)


def model_swaps(runner: Runner) -> Finding:
    case, plan = _fiducial(runner), runner.plan
    tables, outcomes, missing = [], [], []
    for old, new in plan.swaps:
        swapped = case._replace(models=tuple(new if model == old else model for model in case.models))
        if not plan.has(swapped):
            missing.append(new)
            continue
        found = runner.sweep(swapped, [case.method], [case.fraction])
        classes = study_tables.grid_classes(runner.snap, found, study_tables.grid_rates(found, [case.method]))
        outcomes.append(runner.run(swapped, swap=f"{new} for {old}"))
        tables.append(classes.select(pl.lit(outcomes[-1].keys["swap"]).alias("swap"), pl.all()))
    advice = _project(missing or ["NAME"], PAPER_GRID, case)
    if not tables:
        raise NoImagesError(
            f"It needs a model to put in another's place, which --swaps OLD:NEW names. {advice}"
        )
    notes = [f"There are no images of {' or '.join(missing)} to swap in. {advice}"] if missing else []
    return replace(_grid(runner, "classes", pl.concat(tables), outcomes), notes=notes)


def prototypes(runner: Runner) -> Finding:
    outcome = runner.run(_fiducial(runner))
    query = study_sql.of_similarities(runner.plan, "prototypes", outcome.point)
    return Finding(study_tables.prototypes(runner.snap, outcome.result), query, [outcome])


def top_features(runner: Runner) -> Finding:
    outcome = _best(runner)[0]
    query = study_sql.of_training(runner.plan, "top_features", outcome.case, count=study_tables.TOP_FEATURES)
    return _ranking(study_tables.top_features(runner.snap, outcome.result), query, outcome)


def family_stats(runner: Runner) -> Finding:
    outcome = runner.run(_fiducial(runner))
    query = study_sql.of_training(runner.plan, "family_stats", outcome.case)
    return _ranking(group_stats(runner.snap, outcome.result.features), query, outcome)


def all_models(runner: Runner) -> Finding:
    plan = runner.plan
    case = _fiducial(runner)._replace(models=plan.models)
    cases = {"fiducial": case, "best": _best(runner)[0].case._replace(models=plan.models)}
    if runner.has_mass_bins(case):
        cases |= {f"mass bin {n}": case._replace(mass_bin=n) for n in range(1, plan.options.mass_bins + 1)}
    cases |= {f"z = {z:g}": case._replace(redshift=z) for z in plan.redshifts(case) if z != case.redshift}
    runs = [runner.run(each, analysis=name) for name, each in cases.items() if plan.has(each)]
    notes = []
    if not plan.has(cases["best"]):
        advice = _project(plan.models, _preparation(cases["best"]), case)
        notes.append(f"Not every model has images at the best point of the sweep. {advice}")
    return replace(_confusion(runner, runs), notes=notes)


ANALYSES: dict[str, Callable[[Runner], Finding]] = {
    analysis.__name__: analysis
    for analysis in (
        *(fiducial, pairwise, sweep, best, wnd_vs_wnn, noise_bias, mass_bins, by_redshift, redshift_classes),
        *(sigma8, model_swaps, all_models, prototypes, top_features, family_stats, feature_catalogue),
    )
}


def _fiducial(runner: Runner) -> Case:
    case = runner.plan.fiducial
    if len(case.models) < 2:
        raise NoImagesError(f"It needs a model beside {case.models[0]}. {_project(['NAME'], '', case)}")
    return case


def _redshifts(runner: Runner, case: Case) -> list[float]:
    if len(redshifts := runner.plan.redshifts(case)) < 2:
        raise NoImagesError(f"It needs two or more redshifts. {_project(case.models, '--redshifts 0,0.5,1')}")
    return redshifts


def _sweep(runner: Runner) -> Sweep:
    """The sweep of the fiducial method. WND and WNN share one; a learner trains anew for each fraction."""
    case, plan = _fiducial(runner), runner.plan
    if case.method in NEIGHBOUR_METHODS:
        return runner.sweep(case, NEIGHBOUR_METHODS, plan.fractions)
    return runner.sweep(case, [case.method], plan.fractions if plan.options.fractions else [case.fraction])


def _choice(points: pl.DataFrame, how: str) -> pl.DataFrame:
    """The best of some points, or none if nothing was held out to choose by. Ties go to the first."""
    score = "validation_accuracy" if how == BY_VALIDATION else "accuracy"
    return points.drop_nulls(score).sort(score, "noise_snr", descending=True, maintain_order=True).head(1)


def _best(runner: Runner) -> list[Outcome]:
    """The run at the best point of the sweep, chosen honestly if that can be done, and as the paper does."""
    case = _fiducial(runner)
    points = study_tables.grid_rates(_sweep(runner), [case.method])
    settings = ["noise_snr", "smoothing", "fraction"]
    return [
        runner.run(case._replace(**{name: point[name] for name in settings}), chosen=how, **point)
        for how in (BY_VALIDATION, BY_TEST)
        for point in _choice(points, how).select(*settings, "n_features").to_dicts()
    ]


def _rates(runner: Runner, outcomes: Sequence[Outcome]) -> Finding:
    return Finding(study_tables.rates(outcomes), _query(runner, "rates", outcomes), outcomes)


def _confusion(runner: Runner, outcomes: Sequence[Outcome]) -> Finding:
    return Finding(study_tables.confusion(outcomes), _query(runner, "confusion", outcomes), outcomes)


def _ranking(table: pl.DataFrame, query: str, outcome: Outcome) -> Finding:
    note = "The table scores each channel's features apart, but the query pools the channels."
    return Finding(table, query, [outcome], [note] * (len(outcome.result.selection.channels) > 1))


def _query(runner: Runner, layout: str, outcomes: Sequence[Outcome]) -> str:
    return study_sql.of_runs(
        runner.plan, layout, [outcome.point for outcome in outcomes], [*outcomes[0].keys]
    )


def _grid(runner: Runner, layout: str, table: pl.DataFrame, swaps: Sequence[Outcome] = ()) -> Finding:
    """The finding of a table of a sweep's points, or of the sweeps of some `swaps`."""
    keys = ["swap", *GRID_KEYS] if swaps else GRID_KEYS
    cases: dict[Any, Case] = {None: runner.plan.fiducial} | {swap.keys["swap"]: swap.case for swap in swaps}
    rows = table.select(*keys, "run").unique(maintain_order=True).to_dicts()
    points = [cases[row.get("swap")]._asdict() | row for row in rows]
    return Finding(table, study_sql.of_grid(runner.plan, layout, points, keys), swaps)


def _preparation(case: Case) -> str:
    return f"--noise-snr {case.noise_snr:g} --smoothing {case.smoothing:g}"


def _project(models: Sequence[str], options: str, case: Case | None = None) -> str:
    """How to add images."""
    redshift = f"--redshift {case.redshift:g}" if case and case.redshift is not None else ""
    given = " ".join(filter(None, [f"--model {shlex.quote(','.join(models))}", redshift, options]))
    return f"Add them with `featstore project STORE SOURCE {given}`."
