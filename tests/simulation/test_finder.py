import h5py
import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from featstore.errors import FeatstoreError
from featstore.haloes.columns import TICKS, sort_into_columns, within
from featstore.haloes.finder import find_haloes, find_members, virial_density
from featstore.haloes.friends import friends_of_friends
from featstore.haloes.hosts import are_hosts
from featstore.haloes.matching import Members, match_centres, match_members

BOX, MASS = 50.0, 1e10


def clumpy(seed, centres=((0, 0, 0), (20, 30, 49.9)), sizes=(3000, 1000)):
    """Isothermal spheres in a uniform field, not wrapped into the box."""
    random = np.random.default_rng(seed)
    parts = []
    for centre, size in zip(centres, sizes, strict=True):
        directions = random.normal(size=(size, 3))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        parts.append(centre + directions * random.uniform(0, 1, (size, 1)))
    return np.concatenate([*parts, random.uniform(0, BOX, (8000, 3))])


def distances(points, centre):
    return np.linalg.norm((points - centre + BOX / 2) % BOX - BOX / 2, axis=-1)


def groups_of(positions, box, link, smallest=1):
    columns = sort_into_columns(positions, box, link)
    groups = friends_of_friends(columns, link / box * TICKS, smallest).renamed(columns.rows)
    return {frozenset(groups[i].tolist()) for i in range(len(groups))}


@pytest.mark.parametrize(
    ("every", "link"), [(1, 0.02), (1, 0.1), (1, 0.4), (1, 2.0), (40, 6.0), (1500, 20.0), (3000, 30.0)]
)
def test_groups_are_the_components_of_a_k_d_trees_pairs(every, link):
    positions = clumpy(every)[::every] % BOX
    pairs = KDTree(positions, boxsize=BOX).query_pairs(link, output_type="ndarray")
    count, labels = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(positions),) * 2))
    expected = {frozenset(np.flatnonzero(labels == label).tolist()) for label in range(count)}
    assert groups_of(positions, BOX, link) == expected


@pytest.mark.parametrize("radius", [0.05, 1.0, 10.0, 24.99])
@pytest.mark.parametrize("centre", [(0, 0, 0), (20, 30, 49.9), (49.99, 25, 0.3)])
def test_a_sphere_holds_the_particles_within_its_radius(centre, radius):
    positions = clumpy(0)
    columns = sort_into_columns(positions, BOX, 0.3)
    found, _ = within(columns, (np.array(centre) / BOX * TICKS).astype(np.int64), radius / BOX * TICKS)
    assert sorted(columns.rows[found]) == np.flatnonzero(distances(positions, centre) <= radius).tolist()


@pytest.mark.parametrize("varied", [False, True])
def test_a_halo_on_a_corner_has_its_centre_and_virial_mass(varied):
    positions = clumpy(1)
    masses = MASS * (np.random.default_rng(0).uniform(0.2, 3, len(positions)) if varied else 1)
    haloes, members = find_members(positions, BOX, masses, 0.3, 0.0)
    centres = haloes.select("x", "y", "z").to_numpy()
    assert haloes["halo"].to_list() == [0, 1]
    assert distances(centres, [(0, 0, 0), (20, 30, 49.9)]).max() < 0.02
    assert 0 <= centres.min() <= centres.max() < BOX
    for halo, mass, radius, *centre in haloes.iter_rows():
        inside = np.flatnonzero(distances(positions, centre) <= radius)
        assert sorted(members[halo]) == inside.tolist()
        assert mass == pytest.approx(np.broadcast_to(masses, len(positions))[inside].sum())
        assert mass == pytest.approx(4 / 3 * np.pi * radius**3 * virial_density(0.3, 0))


def test_the_virial_density_has_its_known_limits():
    mean = 0.3 * 2.77536627e11
    assert virial_density(0.3, 0) / mean == pytest.approx(337, abs=0.5)
    assert virial_density(0.3, 100) / mean == pytest.approx(18 * np.pi**2, rel=1e-4)


@pytest.mark.parametrize("shift", [-25.0, 7.3, 50.0])
def test_haloes_move_with_the_particles_whatever_their_order_and_type(shift):
    positions = clumpy(2)
    before = find_haloes(positions, BOX, MASS, 0.3, 0.5)
    after = find_haloes(((positions % BOX)[::-1] + shift).astype(">f4"), BOX, MASS, 0.3, 0.5)
    assert after["mass"].to_list() == before["mass"].to_list()
    assert distances(after[:, 3:].to_numpy(), before[:, 3:].to_numpy() + shift).max() < 1e-4


@pytest.mark.parametrize("place", [0.0, BOX, BOX + 2e-6, -1e-9])
def test_many_particles_at_one_point_on_the_edge(place):
    haloes = find_haloes(np.full((200_000, 3), place), BOX, MASS, 0.3, 0.0)
    assert haloes["mass"].to_list() == [200_000 * MASS]
    assert distances(haloes[0, 3:].to_numpy(), 0) < 1e-5


def test_a_uniform_box_has_an_empty_catalogue():
    haloes, members = find_members(clumpy(0, (), ()), BOX, MASS, 0.3, 0.0)
    assert haloes.shape == (0, 6)
    assert len(members) == 0
    assert haloes.schema == find_haloes(clumpy(0), BOX, MASS, 0.3, 0.0).schema


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"positions": np.zeros((3, 5))}, "shape"),
        ({"positions": np.full((5, 3), np.nan)}, "NaN"),
        ({"masses": [1.0, 2.0]}, "one for each"),
        ({"masses": -1.0}, "masses"),
        ({"box": 0}, "box"),
        ({"linking_length": 0}, "linking length"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"positions": np.zeros((5, 3)), "box": BOX, "masses": MASS, "omega_m": 0.3, "redshift": 0}
    with pytest.raises(FeatstoreError, match=message):
        find_haloes(**arguments | change)


def test_only_a_host_removes_its_neighbours():
    centres = [(BOX, 0, 0), (49.2, 0, 0), (48.5, 0, 0), (10, 0, 0)]
    assert are_hosts(centres, [1, 0.9, 0.5, 0.5], BOX).tolist() == [True, False, True, True]


def test_a_halo_matches_the_holder_of_most_of_its_particles():
    reference = Members.of([np.arange(100), np.arange(90, 200)])
    haloes = Members.of([np.arange(80, 150), np.arange(90, 100), np.arange(190, 290), np.arange(191, 291)])
    assert match_members(haloes, reference).tolist() == [1, 0, 1, -1]
    assert match_members(haloes, Members.of([])).tolist() == [-1] * 4


def test_centres_match_across_the_edge():
    reference = [(10, 10, 10), (49.5, BOX, 0)]
    assert match_centres([(0.5, 0, 0), (10, 11, 10), (10, 12, 10)], reference, BOX).tolist() == [1, 0, -1]
    assert match_centres([(1, 1, 1)], [], BOX).tolist() == [-1]


def test_another_codes_snapshots_have_their_known_haloes(shared):
    expected = {
        "lcdm": ([3111, 908, 109], [39329, 26172], [(59.05, 20.70, 50.74), (22.76, 7.53, 41.08)]),
        "f5": ([3035, 888, 124], [37358, 25885], [(59.04, 20.82, 50.69), (22.87, 7.79, 41.21)]),
    }
    members = {}
    for model, (counts, particles, centres) in expected.items():
        with h5py.File(shared / "real" / "pysco" / f"{model}_z0.hdf5") as file:
            positions = file["PartType1/Coordinates"][:]
        sizes = np.array([len(group) for group in groups_of(positions, 64.0, 0.1, 20)])
        assert [(sizes >= least).sum() for least in (20, 100, 1000)] == counts
        haloes, members[model] = find_members(positions, 64.0, 0.92628e10, 0.267, 0.0)
        assert np.diff(members[model].offsets)[:2].tolist() == particles
        np.testing.assert_allclose(haloes[:2, 3:].to_numpy(), centres, atol=0.006)
    assert match_members(members["f5"], members["lcdm"])[:2].tolist() == [0, 1]
