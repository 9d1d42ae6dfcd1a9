"""Splitting a selection into haloes of known physics and those of an unknown universe."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from featstore.analysis.selection import Selection, select
from featstore.analysis.settings import Settings
from featstore.analysis.splits import Split, folded
from featstore.errors import FeatstoreError, UsageError
from featstore.store.snapshot import Snapshot

MIN_GROUPS = 5  # fewer leave no scatter to measure once one is held out


@dataclass(frozen=True)
class Survey:
    """Rows of known and of unknown haloes, which share no group."""

    selection: Selection
    known: np.ndarray  # masks of the selection's rows
    unknown: np.ndarray
    notes: list[str]

    @classmethod
    def of(cls, snap: Snapshot, settings: Settings, haloes: int | None) -> "Survey":
        """The unknown rows are those of `settings.test`, or of a seeded choice of `haloes` among them."""
        if haloes is not None and (haloes < 1 or not settings.test):
            raise UsageError("--haloes takes a number from 1, and chooses among the haloes of --test.")
        selection = select(snap, settings, training_only=not settings.test)
        groups, notes = selection["group"], list(selection.notes)
        chosen = np.unique(groups[selection["test"]]) if settings.test else np.empty(0, int)
        if haloes is not None:
            if haloes > len(chosen):
                raise FeatstoreError(f"--test selects only {len(chosen):,} haloes; lower --haloes.")
            chosen = np.random.default_rng(settings.seed).choice(chosen, haloes, replace=False)
        apart = np.isin(groups, chosen)
        if shared := len(np.unique(groups[selection["train"] & apart])):
            notes.append(f"Training leaves out {shared:,} of the unknown haloes, with their counterparts.")
        return cls(selection, selection["train"] & ~apart, selection["test"] & apart, notes)

    def require(self, rows: np.ndarray, subject: str) -> None:
        """Refuse too few known groups among `rows`."""
        if (count := len(np.unique(self.selection["group"][self.known & rows]))) < MIN_GROUPS:
            shared = (self.selection["train"] & ~self.known).any()
            remedy = "take fewer unknown ones, with --haloes N or a narrower --test" if shared else "add more"
            raise FeatstoreError(
                f"{subject} has {count} independent haloes or images left to train on, and needs "
                f"{MIN_GROUPS}; {remedy}."
            )

    def splits(self, settings: Settings) -> list[Split]:
        """Folds that test every row once, so that known and unknown haloes are scored alike."""
        everything = Split(np.flatnonzero(self.known), np.flatnonzero(self.known | self.unknown))
        return folded(self.selection, everything, settings.folds, settings.seed)


def check_level(level: Any) -> None:
    """Refuse a level of confidence that is not a probability above a half."""
    if not 0.5 < level < 1:
        raise UsageError(f"--level takes a probability between 0.5 and 1, such as 0.95, not {level}.")
