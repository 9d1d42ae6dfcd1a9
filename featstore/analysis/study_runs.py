"""The runs and sweeps of a study. Each is made once, however many analyses read it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from featstore.analysis import study_sql
from featstore.analysis.classify import evaluate
from featstore.analysis.experiment import Experiment
from featstore.analysis.grid import Grid
from featstore.analysis.result import Result
from featstore.analysis.runs import Run
from featstore.analysis.selection import Selection, select
from featstore.analysis.settings import Settings
from featstore.analysis.sides import both, enclosed
from featstore.analysis.study_plan import Case, Plan
from featstore.analysis.sweep import sweep_on
from featstore.analysis.sweep_result import Sweep
from featstore.features.catalogue import N_FEATURES
from featstore.store.snapshot import Snapshot


class Outcome(NamedTuple):
    """A run of an analysis, with the keys that tell it from the others there."""

    keys: dict[str, Any]
    case: Case
    result: Result

    @property
    def point(self) -> study_sql.Point:
        return {
            **self.case._asdict(),
            "n_features": self.result.n_features,
            "run": self.result.run,
            **self.keys,
        }


class Runner:
    """Runs the cases of a plan on one version of a store."""

    def __init__(self, snap: Snapshot, plan: Plan) -> None:
        self.snap, self.plan = snap, plan
        self._results: dict[Case, Result] = {}
        self._sweeps: dict[tuple, Sweep] = {}

    def run(self, case: Case, **keys: Any) -> Outcome:
        """Classify, with the held-out and shuffled rates too."""
        if case not in self._results:
            settings = self._settings(case, study_sql.sides(self.plan, case)._asdict())
            selection = select(self.snap, settings)
            self._results[case] = evaluate(
                self.snap, Experiment(selection, self._matrix(selection), settings)
            )
        return Outcome(keys, case, self._results[case])

    def sweep(self, case: Case, methods: Sequence[str], fractions: Sequence[float]) -> Sweep:
        """Repeat a run at every smoothing and noise level at which all its models have images."""
        key = (case, *methods, *fractions)
        if key not in self._sweeps:
            cells = self.plan.grid(case)
            grid = Grid(
                smoothing=sorted({smoothing for smoothing, _ in cells}), fractions=fractions, methods=methods
            )
            settings = self._settings(case, study_sql.grid_sides(self.plan, case, cells)._asdict())
            self._sweeps[key] = replace(sweep_on(self.snap, settings, grid), details=[])  # which are large
        return self._sweeps[key]

    def has_mass_bins(self, case: Case) -> bool:
        """Whether each model has training and test images in every bin."""
        for mass_bin in range(1, self.plan.options.mass_bins + 1):
            where, *predicates = study_sql.sides(self.plan, case._replace(mass_bin=mass_bin))
            counts = ", ".join(
                f"count(distinct model) filter {enclosed(side or 'true')}" for side in predicates
            )
            if min(self.snap.sql(f"select {counts} from images where {where}").row(0)) < len(case.models):
                return False
        return True

    @property
    def saved(self) -> list[Run]:
        """Everything that was run, for the views `runs` and `predictions`."""
        single = [
            result.saved_as._replace(similarities=result.similarities) for result in self._results.values()
        ]
        swept = [run for sweep in self._sweeps.values() for run in sweep.runs]
        return list({run.name: run for run in (*swept, *single)}.values())

    def _settings(self, case: Case, sides: dict[str, Any]) -> Settings:
        return replace(self.plan.settings, by=case.by, fraction=case.fraction, method=case.method, **sides)

    @cached_property
    def _fiducial_images(self) -> tuple[np.ndarray, np.ndarray]:
        """The ids and features of every model at the fiducial settings, of which most runs are a part."""
        where, train, test = study_sql.sides(self.plan, self.plan.fiducial._replace(models=self.plan.models))
        either = f"{enclosed(train)} or {enclosed(test)}" if train and test else None
        ids = self.snap.select(["id"], both(where, either))["id"].sort().to_numpy()
        return ids, self.snap.matrix(ids)

    def _matrix(self, selection: Selection) -> np.ndarray:
        ids, matrix = self._fiducial_images
        if (
            selection.n_columns == len(selection.features) == N_FEATURES
            and np.isin(selection["id"], ids).all()
        ):
            return matrix[np.searchsorted(ids, selection["id"])]
        return selection.matrix(self.snap)
