"""What every snapshot reader returns: a header and particles, in the file's own units."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from featstore.errors import FeatstoreError

SPECIES = ("dark", "gas", "stars")
BLOCK = 1 << 21  # particles converted at a time, so that no file is ever held twice


@dataclass
class Header:
    """What a file says about itself. None stands for anything that it does not say."""

    files: list[Path]
    box: float | None = None
    redshift: float | None = None
    omega_m: float | None = None
    hubble: float | None = None  # h
    length_unit: float | None = None  # Mpc/h
    mass_unit: float | None = None  # Msun/h
    without_h: bool = False  # those two are in Mpc and Msun instead
    total_mass: float = 0.0  # of every species, read or not
    plain: bool = False  # bare arrays, which are in our units unless the user says otherwise
    scale_free: bool = False  # positions are fractions of the box, so its size sets the units
    periodic: bool = True  # unless the user gives the box a size
    centred: bool = False  # the origin is the middle of the box
    notes: list[str] = field(default_factory=list)


class Particles:
    """Collects particles from any number of files into compact arrays.

    Positions are float32. Masses stay one number for as long as they are equal, and IDs, which serve
    only to recognise a halo in another run, are folded into 32 bits.
    """

    def __init__(self, capacity: int) -> None:
        self.count = 0
        self._positions = np.empty((capacity, 3), np.float32)
        self._masses: float | NDArray[np.float32] = 0.0
        self._ids: NDArray[np.uint32] | None = np.empty(capacity, np.uint32)

    def add(self, positions: Any, masses: Any, ids: Any = None) -> None:
        """Append arrays, or anything that can be sliced like one. `masses` may be one number."""
        count = len(positions)
        if any(getattr(values, "shape", ()) not in ((), (count,)) for values in (masses, ids)):
            raise ValueError("its positions, masses and IDs differ in number")
        for block in blocks(count):
            target = slice(self.count, self.count + block.stop - block.start)
            self._positions[target] = positions[block]
            self._add_masses(np.asarray(masses[block] if getattr(masses, "shape", ()) else masses), target)
            if ids is None:
                self._ids = None
            elif self._ids is not None:
                wide = np.asarray(ids[block]).astype(np.uint64)
                self._ids[target] = wide + (wide >> np.uint64(32)) * np.uint64(0x9E3779B1)
            self.count = target.stop

    def arrays(self) -> tuple[NDArray[np.float32], float | NDArray[np.float32], NDArray[np.uint32] | None]:
        """The positions, masses and IDs so far."""
        masses = self._masses if isinstance(self._masses, float) else self._masses[: self.count]
        return self._positions[: self.count], masses, None if self._ids is None else self._ids[: self.count]

    def _add_masses(self, masses: NDArray, target: slice) -> None:
        if isinstance(self._masses, float):
            if target.start == 0:
                self._masses = float(masses.flat[0])
            if (masses == self._masses).all():
                return
            self._masses = np.full(len(self._positions), self._masses, np.float32)
        self._masses[target] = masses


def blocks(count: int) -> Iterator[slice]:
    """Slices that cover `count` particles in bounded memory."""
    return (slice(start, min(start + BLOCK, count)) for start in range(0, count, BLOCK))


def total(values: Any) -> float:
    """The sum of an array, or of anything that can be sliced like one."""
    return sum(float(np.sum(values[block], dtype=np.float64)) for block in blocks(len(values)))


def numbered_files(path: Path, count: int) -> list[Path]:
    """All the files of a set such as snap.0, snap.1 or snap.0.hdf5, snap.1.hdf5, given any one."""
    if count <= 1:
        return [path]
    words = path.name.split(".")
    numbers = [at for at, word in enumerate(words) if at and word.isdecimal()]
    if not numbers:
        raise FeatstoreError(
            f"{path} is one of {count} files, but its name has no .0, .1, ... to find the rest by."
        )
    before, after = words[: numbers[-1]], words[numbers[-1] + 1 :]
    return existing((path.with_name(".".join([*before, str(n), *after])) for n in range(count)), count)


def existing(paths: Iterator[Path], count: int) -> list[Path]:
    """The files of one snapshot or catalogue, all of which must be there."""
    files = []
    for path in paths:
        if not path.is_file():
            raise FeatstoreError(
                f"{path} is missing: the header speaks of {count} files, and a part of them is not supported."
            )
        files.append(path)
    return files


def positive(value: Any) -> float | None:
    """A header value, or None for the 0 that codes write when they have none."""
    return float(value) if value is not None and 0 < value < np.inf else None


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Name the file in whatever goes wrong with its contents, which libraries report in many ways."""
    try:
        with np.errstate(all="ignore"):
            yield
    except FeatstoreError:
        raise
    except MemoryError:
        raise FeatstoreError(f"The {kind} {path} does not fit in memory, or its header is damaged.") from None
    except Exception as error:
        raise FeatstoreError(f"Cannot read the {kind} {path}: {str(error).rstrip('.')}.") from error
