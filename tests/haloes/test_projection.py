import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.spatial.transform import Rotation

import featstore
from featstore.haloes.neighbours import CellIndex
from featstore.haloes.projection import camera_axes, line_of_sight

IMAGES = np.array(list(itertools.product((-1, 0, 1), repeat=3)))


def rotated(offsets, direction, roll=0.0):
    """By scipy: the shortest rotation that takes the direction to z, then the roll."""
    return (Rotation.from_euler("z", -roll) * Rotation.align_vectors([[0, 0, 1]], [direction])[0]).apply(
        offsets
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from([10.0, 12.0, 40.0]), st.booleans())
def test_a_map_is_the_histogram_of_the_rotated_periodic_cube(seed, box, on_corner):
    rng = np.random.default_rng(seed)
    centre = np.zeros(3) if on_corner else rng.uniform(0, box, 3)
    positions, masses = rng.normal(centre, 4, (2000, 3)) % box, rng.uniform(1e9, 1e10, 2000)
    direction, roll = rng.normal(size=3), rng.uniform(0, 7)

    image = featstore.project(
        positions, centre=centre, direction=direction, cube=10, pixels=16, box=box, masses=masses, roll=roll
    )

    copies = (positions + box * IMAGES[:, None]).reshape(-1, 3)
    x, y, z = rotated(copies - centre, direction, roll).T
    weights = np.tile(masses, 27) * (abs(z) < 5)
    expected = np.histogram2d(y, x, 16, [(-5, 5)] * 2, weights=weights)[0]
    np.testing.assert_allclose(image * (10 / 16) ** 2, expected, rtol=1e-9)


def test_an_nfw_halo_has_the_analytic_profile():
    rng = np.random.default_rng(1)
    scale, edge, mass = 0.4, 2.0, 1e15

    def enclosed(r):
        return np.log1p(r / scale) - r / (r + scale)

    grid = np.linspace(0, edge, 10_000)
    radii = np.interp(rng.uniform(0, enclosed(edge), 400_000), enclosed(grid), grid)
    positions = radii[:, None] * stats.uniform_direction(3).rvs(len(radii), random_state=rng) % 100

    image = featstore.project(
        positions,
        centre=(0, 0, 0),
        direction=(1, 2, 3),
        cube=5,
        pixels=200,
        box=100,
        masses=mass / len(radii),
    )

    def surface_density(distance):
        def density(z):
            r = np.hypot(distance, z)
            return mass / enclosed(edge) / (4 * np.pi * r * (r + scale) ** 2)

        return 2 * integrate.quad(density, 0, np.sqrt(edge**2 - distance**2))[0]

    distance = np.hypot(*(np.indices(image.shape) - 99.5)) * 5 / 200
    for low, high in itertools.pairwise(np.geomspace(0.1, 1.8, 8)):
        ring = (low <= distance) & (distance < high)
        values, counts = np.unique(distance[ring], return_counts=True)
        expected = np.average([surface_density(value) for value in values], weights=counts)
        assert image[ring].mean() == pytest.approx(expected, rel=0.025)


def test_without_masses_or_a_box_particles_are_counted_and_nothing_wraps():
    image = featstore.project([[0.5, -0.5, 0], [0.5, -0.5, 0.9], [100.5, 0, 0]], cube=2, pixels=2)
    assert image.tolist() == [[0, 2], [0, 0]]


@pytest.mark.parametrize("direction", [(0, 0, 1), (0, 0, -1), (1, 0, 0), (1e-200, 0, 1e-200)])
def test_the_camera_is_a_rotation_at_the_poles_too(direction):
    axes = camera_axes(direction, 0.3)
    np.testing.assert_allclose(axes @ axes.T, np.eye(3), atol=1e-12)
    assert np.linalg.det(axes) == pytest.approx(1)


def test_lines_of_sight_are_isotropic_with_a_uniform_roll():
    directions, rolls = zip(
        *(line_of_sight(0, halo, "train", los) for halo in range(100) for los in range(20)), strict=True
    )
    for component in np.transpose(directions):
        assert stats.kstest(component, "uniform", (-1, 2)).pvalue > 0.001
    assert stats.kstest(rolls, "uniform", (0, 2 * np.pi)).pvalue > 0.001
    assert len({line_of_sight(seed, 0, split, 0) for seed in (0, 1) for split in ("train", "test")}) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"positions": np.zeros((3, 5))}, "shape"),
        ({"positions": [[0, np.nan, 0]]}, "finite"),
        ({"masses": [1, 2]}, "one for each"),
        ({"direction": (0, 0, 0)}, "direction"),
        ({"centre": (1, 2)}, "centre"),
        ({"cube": 0}, "positive"),
        ({"pixels": 2.5}, "whole number"),
        ({"box": 0.05}, "does not fit"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(featstore.UsageError, match=message):
        featstore.project(**{"positions": np.zeros((3, 3))} | arguments)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.floats(0.5, 17), st.sampled_from([20.0, None]))
def test_the_cell_index_finds_what_brute_force_does(seed, radius, box):
    rng = np.random.default_rng(seed)
    positions, centre = rng.uniform(0, 20, (3000, 3)).astype(np.float32), rng.uniform(-5, 25, 3)
    centre = centre % box if box else centre

    rows, offsets = CellIndex(positions, box, 4.0).around(centre, radius)

    everything = positions + (box * IMAGES[:, None] if box else np.zeros((1, 1, 3))) - centre
    inside = np.linalg.norm(everything, axis=2) <= radius
    assert sorted(rows) == sorted(np.nonzero(inside)[1])
    np.testing.assert_allclose(np.sort(offsets, axis=0), np.sort(everything[inside], axis=0), atol=1e-9)
