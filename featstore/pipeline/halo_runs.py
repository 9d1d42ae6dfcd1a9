"""A snapshot's way into the store: choosing its haloes, and making the images that are missing."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from featstore import workers
from featstore.errors import FeatstoreError
from featstore.features.extraction import ensure_compiled
from featstore.haloes import selection
from featstore.haloes.catalogues import CatalogueOptions, catalogue_redshift, hosts_of, read_catalogue
from featstore.haloes.neighbours import CellIndex
from featstore.haloes.projection import HALF_DIAGONAL, project
from featstore.haloes.snapshots import Snapshot, SnapshotOptions, read_snapshot, redshift_key
from featstore.images.lensing import shape_noise_deviation
from featstore.images.plane import Plane
from featstore.pipeline import provenance
from featstore.pipeline.provenance import FOUND, Record
from featstore.pipeline.sightlines import Imaging, RunKey, Task, View, batches, make_rows, missing_views
from featstore.progress import progress, say
from featstore.store.database import Database
from featstore.store.row import digest
from featstore.store.writer import Tally, Writer


@dataclass(frozen=True)
class Request:
    """A snapshot, where its haloes come from, and the keys that the user chose for it."""

    snapshot: Any  # a path, or an array of positions
    model: str
    haloes: int
    simulation: str | None = None
    catalogue: Any = None  # a path or a frame
    centres: np.ndarray | None = None
    masses: Any = None
    trust_catalogue: bool = False
    snapshot_options: SnapshotOptions = field(default_factory=SnapshotOptions)
    catalogue_options: CatalogueOptions = field(default_factory=CatalogueOptions)

    @property
    def source(self) -> str | None:
        return _resolved(self.snapshot)

    @property
    def name(self) -> str:
        return str(self.snapshot) if self.source else "The array"

    def digest(self) -> str | None:
        """Equal for requests that read the same files in the same way. None if some input is in memory."""
        if not self.source or isinstance(self.catalogue, pl.DataFrame):
            return None
        centres = None if self.centres is None else self.centres.tolist()
        options = asdict(self.snapshot_options), asdict(self.catalogue_options)
        return digest(self.source, _resolved(self.catalogue), centres, self.model, self.simulation, *options)


def project_runs(db: Database, requests: list[Request], imaging: Imaging, **pool: Any) -> Tally:
    """Add the images that the store lacks. `pool` goes to `workers.run`.

    The snapshots are read one at a time, and all feed one set of workers.
    """
    # The writer commits as it leaves, while the runs' keys are still claimed.
    with ExitStack() as claims, Writer(db) as writer:
        expected = [(request, _expected(db, writer.tally, request, imaging)) for request in requests]
        pending = [(request, count) for request, count in expected if count]
        if not pending:
            return writer.tally
        runs = (_prepare(db, writer.tally, claims, request, imaging) for request, _ in pending)
        count, first = next(runs)
        total = count + sum(count for _, count in pending[1:])
        if total:
            ensure_compiled()
            project(np.zeros((1, 3)))  # compiled here, rather than once in each worker
        tasks = chain(first, chain.from_iterable(tasks for _, tasks in runs))
        with progress("Projecting", total) as advance:
            for _, rows in workers.run(make_rows, tasks, **pool):
                writer.add(rows)
                advance(len(rows))
    return writer.tally


def _expected(db: Database, tally: Tally, request: Request, imaging: Imaging) -> int:
    """At most how many images are missing, as far as can be told without a look inside the files."""
    if not (key := request.digest()) or not (recalled := provenance.recall(db, key)):
        return request.haloes * imaging.images
    run, record = recalled
    haloes = provenance.stored_haloes(db, run).head(request.haloes)
    unseen = min(request.haloes, record.hosts) - len(haloes)
    count = unseen * imaging.images + _count(missing_views(db, run, haloes["halo"], imaging))
    if not count:
        tally.unchanged += len(haloes) * imaging.images
    return count


def _prepare(
    db: Database, tally: Tally, claims: ExitStack, request: Request, imaging: Imaging
) -> tuple[int, Iterator[Task]]:
    """Read a snapshot and note its haloes. Returns how many images are missing, and the tasks for them."""
    snapshot, hosts, files = _read(request)
    run = RunKey(
        request.simulation or _simulation_name(snapshot.box), request.model, snapshot.redshift or 0.0
    )
    _check_imaging(snapshot, run, imaging, request.name)
    particles = provenance.particles_digest(snapshot)
    catalogue = FOUND if hosts is None else provenance.hosts_digest(hosts)
    claims.enter_context(provenance.claimed(db, run))
    earlier = provenance.same_run(db, run, particles, catalogue)

    hosts, count = (hosts, len(hosts)) if hosts is not None else _find(db, run, earlier, snapshot, request)
    haloes = hosts.head(request.haloes)
    index = CellIndex(snapshot.positions, snapshot.box, HALF_DIAGONAL * imaging.cube)
    _check_haloes(haloes, snapshot, index, request, imaging.cube)

    numbered = request.catalogue is not None and not hosts["counterpart"].has_nulls()
    record = Record(request.digest() or "", files, particles, catalogue, count, snapshot.box, numbered)
    members = pl.Series("ids", selection.member_samples(haloes, snapshot, index), pl.List(pl.Int64))
    provenance.register(db, run, request.source, record, haloes.with_columns(members), fresh=earlier is None)

    missing = missing_views(db, run, haloes["halo"], imaging)
    tally.unchanged += len(haloes) * imaging.images - _count(missing)
    return _count(missing), _tasks(run, request.source, snapshot, index, haloes, missing, imaging)


def _count(missing: dict[int, list[View]]) -> int:
    return sum(len(view.rows) for views in missing.values() for view in views)


def _read(request: Request) -> tuple[Snapshot, pl.DataFrame | None, dict[str, list[int]]]:
    """The snapshot, its hosts unless they are left to the finder, and the stamps of the files read."""
    listing = None if request.catalogue is None else read_catalogue(request.catalogue)  # the quicker to fail
    snapshot = read_snapshot(request.snapshot, request.snapshot_options, request.masses)
    if snapshot.redshift is None and listing:
        snapshot = replace(snapshot, redshift=redshift_key(catalogue_redshift(listing), "The catalogue"))
    hosts = None if request.centres is None else selection.given_centres(request.centres)
    if listing:
        hosts = hosts_of(listing, snapshot, request.catalogue_options)
    for note in snapshot.notes + (listing.notes if listing else []):
        say(note)
    if snapshot.redshift is None:
        say(f"{request.name} gives no redshift; taking 0 (see --redshift).")
    box = f"a box of {snapshot.box:g} Mpc/h" if snapshot.box else "no periodic box"
    say(f"{request.model} at z = {snapshot.redshift or 0:g}: {len(snapshot.positions):,} particles in {box}.")
    return snapshot, hosts, provenance.stamps(snapshot.files + (listing.files if listing else []))


def _simulation_name(box: float | None) -> str:
    """Runs in boxes of one size are taken for one simulation, so their haloes are matched."""
    return f"box{box:.4g}" if box else "isolated"


def _check_imaging(snapshot: Snapshot, run: RunKey, imaging: Imaging, name: str) -> None:
    if snapshot.box and imaging.cube > snapshot.box:
        raise FeatstoreError(
            f"{name} has a box of {snapshot.box:g} Mpc/h, too small for a cube of {imaging.cube:g} Mpc/h: "
            f"pass a smaller one, such as --cube {snapshot.box / 2:.2g}, or check the units (--length-unit)."
        )
    size = imaging.cube / imaging.pixels
    if 0 < snapshot.span < 2 * size:
        raise FeatstoreError(
            f"{name} spans {snapshot.span:.3g} Mpc/h, so it would be a dot in a cube of "
            f"{imaging.cube:g} Mpc/h: pass a smaller one, such as --cube {snapshot.span:.2g}, or check the "
            "units (--length-unit)."
        )
    blank = Plane(np.empty((0, 0)), redshift=run.redshift, pixel_size=size, omega_m=snapshot.omega_m)
    for survey in {recipe.shape_noise for recipes in imaging.recipes.values() for recipe in recipes}:
        if survey:
            shape_noise_deviation(blank, survey)  # refuses a halo that lenses nothing


def _find(
    db: Database, run: RunKey, earlier: Record | None, snapshot: Snapshot, request: Request
) -> tuple[pl.DataFrame, int]:
    """Enough of the finder's hosts, from the store if it has them, and how many there are in all."""
    stored = provenance.stored_haloes(db, run)
    if earlier and len(stored) >= min(request.haloes, earlier.hosts):
        return stored, earlier.hosts
    hosts = selection.found_hosts(snapshot, request.name)
    return hosts, len(hosts)


def _check_haloes(
    haloes: pl.DataFrame, snapshot: Snapshot, index: CellIndex, request: Request, cube: float
) -> None:
    if request.catalogue is not None and not request.trust_catalogue:
        selection.check_overdense(haloes, snapshot, index, request.name)
    if request.catalogue is not None and len(haloes) < request.haloes:
        say(f"The catalogue has only {len(haloes):,} host haloes.")
    selection.check_cubes(haloes, index, cube, request.name)


def _tasks(
    run: RunKey,
    source: str | None,
    snapshot: Snapshot,
    index: CellIndex,
    haloes: pl.DataFrame,
    missing: dict[int, list[View]],
    imaging: Imaging,
) -> Iterator[Task]:
    for halo, *centre in haloes.select("halo", "x", "y", "z").rows():
        if halo in missing:
            rows, offsets = index.around(centre, HALF_DIAGONAL * imaging.cube)
            masses = snapshot.masses_of(rows)
            for views in batches(missing[halo], imaging.pixels):
                yield Task(run, source, snapshot.omega_m, halo, offsets, masses, imaging, views)


def _resolved(source: Any) -> str | None:
    return str(source.resolve()) if isinstance(source, Path) else None
