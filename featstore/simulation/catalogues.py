"""The halo catalogues of a `simulate` folder, and their counterparts.

Counterparts are numbered after the haloes of the ΛCDM run, and depend on no other. So they do not
change with the models and redshifts that are asked for, or with the order of asking.
"""

from pathlib import Path

import numpy as np
import polars as pl

from featstore.files import atomic_path
from featstore.haloes.matching import UNMATCHED, Members, match_members
from featstore.simulation.gravity import MODELS
from featstore.simulation.layout import Output, read_arrays
from featstore.simulation.presets import STUDY_REDSHIFTS

REFERENCE = "lcdm"
REDSHIFT_DECIMALS = 3
# A halo without a match is numbered by its model, its redshift and its rank, in these decimal places.
MODEL_PLACE, REDSHIFT_PLACE = 10**12, 10**10


def reference_redshifts(redshift: float) -> list[float]:
    """Where a halo's match is sought in the ΛCDM run: at its own redshift, then among its descendants."""
    return [redshift, *(z for z in sorted(STUDY_REDSHIFTS, reverse=True) if z < redshift)]


def save_haloes(output: Output, table: pl.DataFrame, members: Members) -> None:
    """Keep what the halo finder found."""
    with atomic_path(output.members) as partial:
        np.savez(partial, table=table.to_numpy(structured=True), ids=members.ids, offsets=members.offsets)


def load_haloes(output: Output) -> tuple[pl.DataFrame, Members]:
    """The haloes of an output, and the IDs of their particles."""
    table, ids, offsets = read_arrays(output.members, "table", "ids", "offsets")
    return pl.from_numpy(table), Members(ids, offsets)


class Catalogues:
    """Writes the catalogues of a folder, matching each output once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[Output, np.ndarray] = {}

    def write_ready(self, outputs: list[Output]) -> None:
        """Write the missing catalogues whose own haloes and reference haloes have been found."""
        for output in outputs:
            ready = all(source.members.exists() for source in (output, *self._references(output)))
            if ready and not output.catalogue.exists():
                table = load_haloes(output)[0].with_columns(counterpart=self._counterparts(output))
                with atomic_path(output.catalogue) as partial:
                    table.write_csv(partial)

    def _references(self, output: Output) -> list[Output]:
        references = (Output.at(self._folder, REFERENCE, z) for z in reference_redshifts(output.redshift))
        return [reference for reference in references if reference != output]

    def _counterparts(self, output: Output) -> np.ndarray:
        if output not in self._known:
            members = load_haloes(output)[1]
            first = list(MODELS).index(output.model) * MODEL_PLACE + round(output.redshift * REDSHIFT_PLACE)
            counterparts = first + np.arange(len(members))
            pending = np.arange(len(members))
            for reference in self._references(output):
                matches = match_members(
                    Members.of([members[i] for i in pending.tolist()]), load_haloes(reference)[1]
                )
                found = matches != UNMATCHED
                counterparts[pending[found]] = self._counterparts(reference)[matches[found]]
                pending = pending[~found]
            self._known[output] = counterparts
        return self._known[output]
