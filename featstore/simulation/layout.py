"""What lies where in a `simulate` folder.

::

    settings.json
    MODEL/zREDSHIFT/snapshot.hdf5   every particle
    MODEL/zREDSHIFT/haloes.csv      the host haloes, with their counterparts
    MODEL/zREDSHIFT/members.npz     the halo finder's own result, with the particles of each halo
    MODEL/checkpoint.npz            only while a run is unfinished
"""

import json
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from featstore.errors import FeatstoreError
from featstore.files import atomic_path
from featstore.simulation.presets import ALL_MODELS, Preset

SETTINGS = "settings.json"
CHECKPOINT = "checkpoint.npz"
STEP = ".step"  # holds the steps taken so far, for the progress bar


@dataclass(frozen=True)
class Settings:
    """What all the runs of a folder share."""

    simulation: str
    preset: str
    seed: int
    box: float
    particles: int
    steps: int
    haloes: int
    cube: float
    pixels: int

    @classmethod
    def of(cls, preset: Preset, seed: int) -> "Settings":
        """The settings of a preset and a seed."""
        sizes = (preset.box, preset.particles, preset.steps, preset.haloes, preset.cube, preset.pixels)
        return cls(f"{preset.name}-seed{seed}", preset.name, seed, *sizes)


@dataclass(frozen=True)
class Output:
    """The files of one model at one redshift."""

    model: str
    redshift: float
    snapshot: Path
    catalogue: Path
    members: Path

    @classmethod
    def at(cls, folder: Path, model: str, redshift: float) -> "Output":
        """Where an output belongs, whether or not it is there."""
        place = folder / model / f"z{redshift:g}"
        return cls(model, redshift, place / "snapshot.hdf5", place / "haloes.csv", place / "members.npz")


def settings(folder: str | Path) -> Settings | None:
    """The settings of a `simulate` folder, or None for any other path."""
    path = Path(folder) / SETTINGS
    try:
        return Settings(**json.loads(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError, TypeError, ValueError):
        return None


def fix_settings(folder: Path, wanted: Settings) -> None:
    """Record the settings of a new folder, or check that they are those of an old one."""
    path, found = folder / SETTINGS, settings(folder)
    if found is None:
        if any((folder / model).exists() for model in ALL_MODELS):
            raise FeatstoreError(f"{path} is missing or damaged; restore it, or give a new folder.")
        with atomic_path(path) as partial:
            partial.write_text(json.dumps(asdict(wanted), indent=2) + "\n")
    elif found != wanted:
        differences = [
            f"{name} {value}, not {getattr(wanted, name)}"
            for name, value in asdict(found).items()
            if name != "simulation" and value != getattr(wanted, name)
        ]
        raise FeatstoreError(
            f"{folder} holds runs with {differences[0]}; give a new folder for other settings."
        )


def runs(folder: str | Path) -> list[Output]:
    """The finished outputs of a folder, by model and then by redshift."""
    folder = Path(folder)
    outputs = [Output.at(folder, model, z) for model in ALL_MODELS for z in _redshifts(folder / model)]
    return [output for output in outputs if output.snapshot.is_file() and output.catalogue.is_file()]


def read_arrays(path: Path, *names: str) -> list[np.ndarray]:
    """Some arrays of a checkpoint or a members file."""
    try:
        with path.open("rb") as file, np.load(file) as saved:
            return [saved[name] for name in names]
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError):
        raise FeatstoreError(f"{path} is damaged; delete it, and simulate will make it again.") from None


def _redshifts(folder: Path) -> list[float]:
    names = (path.name[1:] for path in folder.glob("z*"))
    return sorted({float(name) for name in names if name.replace(".", "", 1).isdecimal()})
