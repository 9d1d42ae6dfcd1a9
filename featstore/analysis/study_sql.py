"""The predicates of the study's runs, and the queries by which a user can repeat its tables."""

import math
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from string import Template
from typing import Any

import polars as pl

from featstore.analysis.sides import Sides, both
from featstore.analysis.study_plan import Case, Plan
from featstore.classifiers.methods import NEIGHBOUR_METHODS
from featstore.store.quoting import literal

Point = Mapping[str, Any]  # the fields of a `Case`, `n_features`, `run`, and the keys of its table

SETTINGS = ("models", "redshift", "smoothing", "noise_snr", "n_features", "method", "mass_bin")
# The axes of a grid, each listed once if every value of it meets every value of the rest.
AXES = {"fractions": ("fraction", "n_features"), "methods": ("method",), "noise": ("noise_snr",)}
EXACT_DIGITS = 12  # DuckDB reads 0.1 as a decimal, which becomes the nearest double only if it is short


def constant(value: Any) -> str:
    """A value as SQL that is exact and easy to read."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(constant, value))}]"
    if isinstance(value, float) and math.isfinite(value) and len(repr(value)) <= EXACT_DIGITS:
        return repr(value).removesuffix(".0")
    return literal(value)


def template(name: str, **values: Any) -> str:
    """The query in sql/study/NAME.sql."""
    text = files("featstore.sql").joinpath("study", f"{name}.sql").read_text(encoding="utf-8")
    return Template(text).substitute(values).strip()


def sides(plan: Plan, case: Case, varying: Sequence[str] = ()) -> Sides:
    """The predicates of a run. Its `varying` settings are read from a row of the table `point`."""
    value = {name: f"point.{name}" if name in varying else constant(v) for name, v in case._asdict().items()}
    where = f"{_snapshots(case, value['models'], value['redshift'])} and smoothing = {value['smoothing']}"
    where = str(both(plan.sides.where, where))
    if case.mass_bin or "mass_bin" in varying:
        inside = _in_mass_bin(plan.options.mass_bins, value["mass_bin"])
        where += "\n    and " + (inside if case.mass_bin else f"(point.mass_bin is null or {inside})")
    training, testing = (f"noise_snr = {snr}" for snr in (constant(plan.training_snr), value["noise_snr"]))
    if plan.sides.train is None and training == testing:
        return Sides(f"{where} and {training}", None, None)
    return Sides(where, both(plan.sides.train, training), both(plan.sides.test, testing))


def grid_sides(plan: Plan, case: Case, cells: Sequence[tuple[float, float]]) -> Sides:
    """The predicates of a sweep of a run over some pairs of smoothing and noise level."""
    where = both(plan.sides.where, _snapshots(case, constant(case.models), constant(case.redshift)))
    training = f"noise_snr = {constant(plan.training_snr)}"
    levels = {smoothing: [snr for own, snr in cells if own == smoothing] for smoothing, _ in cells}
    testing = " or ".join(f"smoothing = {constant(s)} and noise_snr in {constant(levels[s])}" for s in levels)
    if plan.sides.train is None:
        return Sides(both(where, f"{training} or {testing}"), None, None)
    return Sides(where, both(plan.sides.train, training), both(plan.sides.test, testing))


def repeatable(plan: Plan, points: Sequence[Point]) -> bool:
    """Whether the macros can do these runs: WND or WNN on a given split, with a row for each image."""
    methods = {point["method"] for point in points}
    return plan.plain and plan.sides.train is not None and methods <= set(NEIGHBOUR_METHODS)


def of_runs(plan: Plan, name: str, points: Sequence[Point], keys: Sequence[str]) -> str:
    """The query `name` over `cells`, the confusion tables of some runs, which `keys` tell apart."""
    query = template(name, keys=", ".join(keys))
    settings = SETTINGS if repeatable(plan, points) else ("run",)
    listed = keys if len(points) > 1 else ()  # so that a change to the list takes effect
    varying = [name for name in settings if name in listed or len({point[name] for point in points}) > 1]
    steps = _similarities(plan, points, varying)
    if len(points) == 1:
        named = ", ".join(f"{constant(points[0][key])} as {key}" for key in keys)
        return _joined([*steps, _step("cells", f"select {named}, * from confusion('similarities')")], query)
    each = _indented(_joined(steps, "select * from confusion('similarities')"))
    cells = _step("cells", f"select * from points as point, lateral (\n{each}\n)")
    return _joined([_points(points, list(dict.fromkeys([*keys, *varying]))), cells], query)


def of_grid(plan: Plan, name: str, points: Sequence[Point], keys: Sequence[str]) -> str:
    """The same for the points of a sweep, of which the store keeps the rates but not the predictions."""
    if repeatable(plan, points):
        return of_runs(plan, name, points, keys)
    return _joined([_points(points, [*keys, "run"])], template("saved_rates", keys=", ".join(keys)))


def of_similarities(plan: Plan, name: str, point: Point) -> str:
    """The query `name` over one run's `similarities`."""
    return _joined(_similarities(plan, [point], []), template(name))


def of_training(plan: Plan, name: str, case: Case, **values: Any) -> str:
    """The query `name` over `train`, one run's training images."""
    own = sides(plan, case)
    return _joined([_images("train", case.by, own.where, own.train)], template(name, **values))


def _similarities(plan: Plan, points: Sequence[Point], varying: Sequence[str]) -> list[str]:
    value = {name: f"point.{name}" if name in varying else constant(v) for name, v in points[0].items()}
    if not repeatable(plan, points):
        return [_step("similarities", f"select * from predictions where run = {value['run']}")]
    case = Case(*(points[0][name] for name in Case._fields))
    own = sides(plan, case, varying)
    macro = "featstore_similarity(point.method, " if "method" in varying else f"{case.method}_similarity("
    return [
        _images("train", case.by, own.where, own.train),
        _images("test", case.by, own.where, own.test),
        _step("similarities", f"select * from {macro}'train', 'test', {value['n_features']})"),
    ]


def _snapshots(case: Case, models: str, redshift: str) -> str:
    relation = "in" if case.by == "redshift" else "is" if case.redshift is None else "="
    return f"model in {models} and redshift {relation} {redshift}"


def _in_mass_bin(count: int, mass_bin: str) -> str:
    return (
        f"id in (\n        select id from images join mass_bins({count}) as bins using (model, halo)\n"
        f"        where bins.mass_bin = {mass_bin} and bins.redshift is not distinct from images.redshift\n"
        "            and bins.simulation is not distinct from images.simulation\n    )"
    )


def _points(points: Sequence[Point], columns: Sequence[str]) -> str:
    """A table of the runs, written as a product of short lists where it is one."""
    table = pl.DataFrame([{name: constant(point[name]) for name in columns} for point in points])
    factors = {}
    for name, axis in AXES.items():
        if set(axis) < set(table.columns):
            values, rest = (part.unique(maintain_order=True) for part in (table[[*axis]], table.drop(axis)))
            if len(values) * len(rest) == len(table):
                factors[name], table = values, rest
    lists = []
    for name, part in {"settings": table, **factors}.items():
        lines = [""]
        for row in part.rows():  # broken between rows only, since a name may hold spaces
            lines += [""] * (len(lines[-1]) > 64)
            lines[-1] += f"({', '.join(row)}), "
        rows = _indented("\n".join(line.rstrip() for line in lines).removesuffix(","))
        lists.append(f"(values\n{rows}\n) as {name}({', '.join(part.columns)})")
    return _step("points", "select * from " + ", ".join(lists))


def _images(name: str, by: str, where: str | None, side: str | None) -> str:
    return _step(
        name, f"select id, {by} as label from images\nwhere {where}" + f"\n    and {side}" * bool(side)
    )


def _step(name: str, body: str) -> str:
    return f"{name} as (\n{_indented(body)}\n)"


def _indented(text: str) -> str:
    """Every line moved right, but for a line break within a quoted name."""
    return "    " + re.sub(r"--.*|'[^']*'|\n", lambda part: "\n    " if part[0] == "\n" else part[0], text)


def _joined(steps: Sequence[str], query: str) -> str:
    """`query` after some named steps, with its comment still on top."""
    comment, body = re.split(r"^(?!--)", query, maxsplit=1, flags=re.MULTILINE)
    ending = f",\n\n{body.removeprefix('with ')}" if body.startswith("with ") else f"\n\n{body}"
    return f"{comment}with " + ",\n\n".join(steps) + ending
