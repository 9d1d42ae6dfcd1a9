"""`project`: from snapshots to the training and test images of their haloes."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from featstore.errors import FeatstoreError, UsageError
from featstore.haloes.catalogues import CatalogueOptions
from featstore.haloes.projection import CUBE, PIXELS, check_cube, unit_vector, vector
from featstore.haloes.snapshots import SnapshotOptions, redshift_key
from featstore.images.plane import MIN_SIDE
from featstore.images.recipe import Recipe, recipes
from featstore.pipeline.halo_runs import Request, project_runs
from featstore.pipeline.sightlines import Imaging
from featstore.simulation import layout
from featstore.store.database import Database
from featstore.store.writer import Tally

HALOES, TRAIN_LOS, TEST_LOS = 200, 20, 1  # the paper's
MAX_LOS = 10_000
LARGEST_SEED = 2**63 - 1


def project(
    db: Database,
    source: str | os.PathLike[str] | ArrayLike,
    *,
    model: str | Iterable[str] | None = None,
    redshift: float | str | Iterable[float] | None = None,
    simulation: str | None = None,
    catalogue: Any = None,
    centre: ArrayLike | None = None,
    haloes: int | None = None,
    cube: float | None = None,
    pixels: int | None = None,
    train_los: int | None = None,
    test_los: int | None = None,
    direction: ArrayLike | None = None,
    seed: int = 0,
    noise_snr: Any = None,
    train_noise_snr: Any = None,
    smoothing: Any = None,
    scale: str = "minmax",
    range: Any = None,
    rotations: int | None = None,
    shape_noise: float | None = None,
    source_redshift: float | None = None,
    lens_redshift: float | None = None,
    ellipticity: float | None = None,
    shot_noise: float | None = None,
    beam: float | None = None,
    clean_training: bool = False,
    particles: str | Iterable[str] = "dark",
    masses: ArrayLike | None = None,
    particle_mass: float | None = None,
    box: float | None = None,
    omega_m: float | None = None,
    hubble: float | None = None,
    length_unit: str | float | None = None,
    mass_unit: str | float | None = None,
    catalogue_length_unit: str | float | None = None,
    catalogue_mass_unit: str | float | None = None,
    trust_catalogue: bool = False,
    jobs: int | None = None,
    scheduler: Any = None,
) -> Tally:
    """Image the heaviest haloes of a snapshot, and store the images that are not there yet.

    Lengths are comoving Mpc/h and masses Msun/h. An option with several values is a sequence or
    comma-separated text.

    Parameters
    ----------
    source : path or array of shape (n, 3)
        A snapshot, a `simulate` folder, or particle positions.
    model, redshift
        The name of the run, and a redshift in place of the header's. In a `simulate` folder they choose
        among its runs.
    simulation : str, optional
        Names the initial conditions: haloes are matched across the runs of one simulation. Default: the
        size of the box, as in "box250".
    catalogue : path or polars.DataFrame, optional
        Without it or `centre`, the built-in finder chooses the haloes.
    centre : array of shape (3,) or (n, 3), optional
        Points to image in place of haloes.
    haloes, cube, pixels, train_los, test_los
        Default: the paper's 200, 10, 256, 20 and 1, or the preset's in a `simulate` folder.
    direction : array of shape (3,), optional
        One test line of sight in place of the random ones.
    seed : int
        Of the lines of sight and the noise.
    noise_snr, train_noise_snr
        Signal-to-noise ratios of the test and the training images. Default: no noise.
    smoothing, scale, range, rotations
        As for `ingest`, on both sets. A pixel holds a mass until it is scaled.
    shape_noise, source_redshift, lens_redshift, ellipticity, shot_noise, beam
        Realistic noise, as in `featstore.images.recipe.recipes`; on both sets, unless `clean_training`.
    particles
        Some of "dark", "gas" and "stars".
    masses : array of shape (n,), optional
        Of an array of positions.
    particle_mass, box, omega_m, hubble, length_unit, mass_unit
        In place of what the snapshot's header says.
    catalogue_length_unit, catalogue_mass_unit
        In place of what the catalogue's format implies.
    trust_catalogue : bool
        Image a catalogue's centres even if the snapshot has no haloes there.
    jobs, scheduler
        Local worker processes, or a Dask scheduler's address or `Client`.
    """
    source, catalogue = _expanded(source), _expanded(catalogue)
    folder = layout.settings(source) if isinstance(source, Path) else None
    cube = float((folder.cube if folder else CUBE) if cube is None else cube)
    pixels = (folder.pixels if folder else PIXELS) if pixels is None else pixels
    check_cube(cube, _whole(pixels, "--pixels", MIN_SIDE))
    both = {"smoothing": smoothing, "scale": scale, "range": range, "rotations": rotations}
    noise: dict[str, Any] = {
        "shape_noise": shape_noise,
        "source_redshift": source_redshift,
        "lens_redshift": lens_redshift,
        "ellipticity": ellipticity,
        "shot_noise": shot_noise,
        "beam": beam,
    }
    seed = _whole(seed, "--seed", 0, LARGEST_SEED)
    grids: dict[str, list[Recipe]] = {
        "train": recipes(noise_snr=train_noise_snr, seed=seed, **both, **({} if clean_training else noise)),
        "test": recipes(noise_snr=noise_snr, seed=seed, **both, **noise),
    }
    fixed = None if direction is None else tuple(unit_vector(direction).tolist())
    imaging = Imaging(cube, int(pixels), seed, _lines(train_los, test_los, fixed is not None), grids, fixed)

    species = tuple(name.lower() for name in _items(particles))
    request = Request(
        source,
        model="",
        haloes=_whole((folder.haloes if folder else HALOES) if haloes is None else haloes, "--haloes", 1),
        simulation=simulation,
        catalogue=catalogue,
        centres=_centres(centre, catalogue),
        masses=masses,
        trust_catalogue=trust_catalogue,
        snapshot_options=SnapshotOptions(
            species, box, None, omega_m, hubble, length_unit, mass_unit, particle_mass
        ),
        catalogue_options=CatalogueOptions(catalogue_length_unit, catalogue_mass_unit),
    )
    if request.centres is not None and haloes is None:
        request = replace(request, haloes=len(request.centres))
    redshifts = _redshifts(redshift)
    requests = (
        _in_folder(request, folder, model, redshifts) if folder else [_alone(request, model, redshifts)]
    )
    return project_runs(db, requests, imaging, jobs=jobs, scheduler=scheduler)


def _alone(request: Request, model: Any, redshifts: list[float]) -> Request:
    names = _items(model)
    if len(names) != 1 or not names[0] or len(redshifts) > 1:
        raise UsageError(
            f"{request.name} is not a `simulate` folder, so it is taken as a snapshot of one model and one "
            "redshift: name that model, as in --model lcdm."
        )
    options = replace(request.snapshot_options, redshift=redshifts[0] if redshifts else None)
    return replace(request, model=names[0], snapshot_options=options)


def _in_folder(
    request: Request, settings: layout.Settings, model: Any, redshifts: list[float]
) -> list[Request]:
    """A request for each of the chosen outputs of a `simulate` folder."""
    if request.catalogue is not None:
        raise UsageError("A `simulate` folder has its own catalogues; for another, name one snapshot in it.")
    outputs = layout.runs(request.snapshot)
    if not outputs:
        raise FeatstoreError(f"{request.snapshot} has no finished run; run `featstore simulate` on it again.")
    models = {name.lower() for name in _items(model)}
    for kind, chosen, there in (
        ("model", models, {output.model.lower(): output.model for output in outputs}),
        ("redshift", redshifts, {output.redshift: f"{output.redshift:g}" for output in outputs}),
    ):
        if absent := [each for each in chosen if each not in there]:
            raise FeatstoreError(
                f"{request.snapshot} has no {kind} {absent[0]}, only {', '.join(there.values())}."
            )
    requests = [
        replace(
            request,
            snapshot=output.snapshot,
            model=output.model,
            simulation=request.simulation or settings.simulation,
            catalogue=output.catalogue if request.centres is None else None,
            snapshot_options=replace(request.snapshot_options, redshift=output.redshift),
        )
        for output in outputs
        if (not models or output.model.lower() in models) and (not redshifts or output.redshift in redshifts)
    ]
    if not requests:
        raise FeatstoreError(f"{request.snapshot} has none of those models at those redshifts.")
    return requests


def _lines(train: int | None, test: int | None, fixed: bool) -> dict[str, int]:
    """How many lines of sight each split has."""
    if train is None:
        train = 0 if fixed else TRAIN_LOS
    if test is None:
        test = 0 if fixed and train else TEST_LOS
    lines = {
        "train": _whole(train, "--train-los", 0, MAX_LOS),
        "test": _whole(test, "--test-los", 0, MAX_LOS),
    }
    if fixed and train + test != 1:
        raise UsageError(
            "--direction is one line of sight: a test one, or with --train-los 1 a training one."
        )
    if not train + test:
        raise UsageError("--train-los and --test-los are both 0, so there is nothing to make.")
    return lines


def _centres(centre: ArrayLike | None, catalogue: Any) -> np.ndarray | None:
    if centre is None:
        return None
    if catalogue is not None:
        raise UsageError("Pass --catalogue or --centre, not both.")
    points: Any = centre
    return np.array([vector(point, "centre") for point in (points if np.ndim(points[0]) else [points])])


def _redshifts(given: Any) -> list[float]:
    try:
        return [redshift_key(float(item), "") or 0.0 for item in _items(given)]
    except (ValueError, FeatstoreError):
        raise UsageError(f"--redshift takes numbers above -1, not {given!r}.") from None


def _expanded(source: Any) -> Any:
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else source


def _items(given: Any) -> list[str]:
    if given is None:
        return []
    items = given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
    return [str(item).strip() for item in items]


def _whole(value: Any, option: str, least: int, most: float = np.inf) -> int:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        limit = f" to {most:,}" if most < np.inf else ""
        raise UsageError(f"{option} takes a whole number from {least}{limit}, not {value!r}.")
    return int(value)
