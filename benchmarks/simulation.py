"""The simulator and the halo finder, on one core.

A time step is the last of the demo preset (128³ particles, clustered, on a 256³ mesh): deposit, potential,
kick and drift. Its reference is only the float32 transforms that it needs, by `scipy.fft.rfftn` and
`irfftn`. The finder works on that run's snapshot, and on eight copies of it side by side. Its reference
finds only the friends-of-friends groups, from the pairs of a periodic `scipy.spatial.KDTree`.
"""

import copy
from itertools import product
from pathlib import Path

import numpy as np
from harness import Row, best_of, command
from scipy import fft
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from featstore.haloes.finder import CRITICAL_DENSITY, LINKING_FRACTION, find_haloes
from featstore.simulation import stepping
from featstore.simulation.cosmology import OMEGA_M
from featstore.simulation.gravity import MODELS
from featstore.simulation.presets import PRESETS

DEMO = PRESETS["demo"]
SPACING = DEMO.box / DEMO.particles
TRANSFORMS = {"lcdm": (1, 1), "dgp56": (2, 1), "f5": (2, 2)}  # forward and inverse, in a step


def run(scratch: Path) -> list[Row]:
    state = stepping.start(DEMO, MODELS["lcdm"], seed=0)
    while state.step < DEMO.steps - 1:
        stepping.advance(state, DEMO, MODELS["lcdm"])
    rows = list(step_rows(state))
    stepping.advance(state, DEMO, MODELS["lcdm"])
    rows += finder_rows(stepping.positions_at(0, state, DEMO))
    seconds, peak = command("simulate", scratch / "simulation", "--preset", "demo")
    return [
        *rows,
        Row("simulate, the four runs of the demo preset, all cores", "CLI", seconds, peak_bytes=peak),
    ]


def step_rows(state):
    mesh = np.random.default_rng(0).standard_normal((DEMO.nodes,) * 3, dtype=np.float32)
    modes = fft.rfftn(mesh)
    forward, inverse = best_of(lambda: fft.rfftn(mesh)), best_of(lambda: fft.irfftn(modes))
    for model, (forwards, inverses) in TRANSFORMS.items():
        copies = [copy.deepcopy(state) for _ in range(3)]
        seconds = best_of(lambda m=model, c=copies: stepping.advance(c.pop(), DEMO, MODELS[m]))
        reference = f"its {forwards + inverses} FFTs alone"
        yield Row(
            f"a time step of {model}", "Python", seconds, reference, forwards * forward + inverses * inverse
        )


def finder_rows(positions):
    def find(points, box):
        return find_haloes(points, box, OMEGA_M * CRITICAL_DENSITY * SPACING**3, OMEGA_M, 0)

    seconds = best_of(lambda: find(positions, DEMO.box))
    tree_seconds = best_of(lambda: tree_groups(positions, DEMO.box), repeats=1)
    tiled = np.concatenate([positions + np.float32(shift) * DEMO.box for shift in product((0, 1), repeat=3)])
    tiled_seconds = best_of(lambda: find(tiled, 2 * DEMO.box), repeats=1)
    return [
        Row("halo finder, 128³ particles", "Python", seconds, "k-d tree, groups only", tree_seconds),
        Row("halo finder, 256³ particles", "Python", tiled_seconds, "8 × its time for 128³", 8 * seconds),
    ]


def tree_groups(positions, box):
    tree = KDTree(positions, boxsize=box, balanced_tree=False)
    pairs = tree.query_pairs(LINKING_FRACTION * SPACING, output_type="ndarray")
    links = coo_array((np.ones(len(pairs), dtype=bool), pairs.T), shape=(len(positions),) * 2)
    return connected_components(links, directed=False)[1]
