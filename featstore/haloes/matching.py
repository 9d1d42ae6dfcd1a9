"""Finding the same physical halo in another catalogue of the same initial conditions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from featstore.haloes.hosts import wrapped

UNMATCHED = -1
MIN_SHARE = 0.1  # of a halo's members; twins in two gravity models share most of theirs
MAX_DISTANCE = 1.5  # Mpc/h between the centres of twins


@dataclass(frozen=True)
class Members:
    """The particles of each halo of a catalogue: halo `i` has `ids[offsets[i]:offsets[i + 1]]`."""

    ids: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, haloes: list[np.ndarray]) -> "Members":
        """Pack one array of particles for each halo."""
        ids = np.concatenate(haloes) if haloes else np.empty(0, dtype=np.uint32)
        return cls(ids, np.cumsum([0, *map(len, haloes)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, halo: int) -> np.ndarray:
        return self.ids[self.offsets[halo] : self.offsets[halo + 1]]

    def renamed(self, particle_ids: np.ndarray) -> "Members":
        """Turn row numbers in a snapshot into that snapshot's particle IDs."""
        return Members(particle_ids[self.ids], self.offsets)


def match_members(members: Members, reference: Members) -> np.ndarray:
    """For each halo, the halo of `reference` that holds most of its particles.

    Parameters
    ----------
    members, reference : Members
        With IDs that name the same particles in both. A particle that lies in two reference haloes
        counts for the first, which is the heavier.

    Returns
    -------
    ndarray of int, shape (len(members),)
        Rows of `reference`; -1 where none holds a tenth of the particles.
    """
    matches = np.full(len(members), UNMATCHED)
    if not len(reference.ids):
        return matches
    known, first = np.unique(reference.ids.astype(np.int64), return_index=True)
    owner = np.repeat(np.arange(len(reference), dtype=np.int32), np.diff(reference.offsets))[first]
    for halo in range(len(members)):
        ids = np.sort(members[halo]).astype(np.int64)  # sorted keys are found faster
        places = np.searchsorted(known, ids).clip(max=len(known) - 1)
        holders, counts = np.unique(owner[places[known[places] == ids]], return_counts=True)
        if len(counts) and counts.max() / len(ids) >= MIN_SHARE:
            matches[halo] = holders[counts.argmax()]
    return matches


def match_centres(
    centres: ArrayLike, reference: ArrayLike, box: float, max_distance: float = MAX_DISTANCE
) -> np.ndarray:
    """For each centre, the nearest one of `reference` in the periodic box.

    Returns
    -------
    ndarray of int, shape (len(centres),)
        Rows of `reference`; -1 where none is within `max_distance`.
    """
    from scipy.spatial import KDTree

    tree = KDTree(wrapped(reference, box).reshape(-1, 3), boxsize=box)
    distances, nearest = tree.query(wrapped(centres, box).reshape(-1, 3))
    return np.where(distances <= max_distance, nearest, UNMATCHED)
