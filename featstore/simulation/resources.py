"""The memory and disk that runs need, and how much there is."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from featstore.errors import FeatstoreError
from featstore.simulation.gravity import MODELS
from featstore.simulation.presets import NODES_PER_PARTICLE, Preset

GB = 1e9
PROCESS_BYTES = 0.4 * GB  # Python, its libraries and the compiler
# For each particle:
STATE_BYTES = 24
MESH_BYTES = 4 * NODES_PER_PARTICLE**3
OUTPUT_BYTES = 44  # the peak of the initial conditions, or of a snapshot and its halo finder
SNAPSHOT_BYTES = 12
MEMBER_BYTES = 2  # under half of the particles are in haloes

# By version: the folder of the memory controller, and its names for the limit, the usage and the part of
# the usage that is file cache, which the kernel gives back.
CGROUP_V1 = ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
CGROUP_V2 = ("", "memory.max", "memory.current", "inactive_file")


def memory_needed(preset: Preset, model: str) -> float:
    """The peak memory of one run, in bytes."""
    force = MODELS[model].fifth_force(1.0)
    meshes = 1 if force is None else 2 if force.critical_potential is None else 3
    return PROCESS_BYTES + preset.particles**3 * (STATE_BYTES + max(meshes * MESH_BYTES, OUTPUT_BYTES))


def processes_that_fit(preset: Preset, models: list[str], wanted: int) -> int:
    """How many of these runs, up to `wanted`, this machine can hold at once. Refuses if none."""
    needs = sorted((memory_needed(preset, model) for model in models), reverse=True)
    available = available_memory()
    if needs[0] > available:
        raise FeatstoreError(
            f"The preset {preset.name} needs {needs[0] / GB:.1f} GB of memory for one run, and "
            f"{available / GB:.1f} GB is available; choose a smaller preset or a larger machine."
        )
    return max(count for count in range(1, min(wanted, len(needs)) + 1) if sum(needs[:count]) <= available)


def disk_needed(preset: Preset, snapshots: int, catalogues: int, checkpoints: int) -> float:
    """The bytes of so many files. A checkpoint is there twice while it is replaced."""
    return preset.particles**3 * (
        snapshots * SNAPSHOT_BYTES + catalogues * MEMBER_BYTES + checkpoints * 2 * STATE_BYTES
    )


def check_disk(folder: Path, needed: float) -> None:
    """Refuse to start what would fill the disk."""
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    if needed > free:
        raise FeatstoreError(
            f"These runs need {needed / GB:.1f} GB of disk, and {folder} has {free / GB:.1f} GB free; "
            "ask for fewer --models or --redshifts, or give another folder."
        )


def available_memory(root: Path = Path("/")) -> int:
    """The bytes that can be had without swapping, within the limits of a container or a batch job."""
    return min([psutil.virtual_memory().available, *_cgroup_headroom(root)])


def _cgroup_headroom(root: Path) -> Iterator[int]:
    """What is left under the limit of this process's control group, and of each one above it."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, limit, usage, cache = CGROUP_V1 if controllers else CGROUP_V2
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / mount / level
            with suppress(OSError, ValueError):  # hidden from a container, or the limit is "max"
                headroom = int((folder / limit).read_text()) - int((folder / usage).read_text())
                statistics = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
                yield headroom + int(statistics.get(cache, 0))
