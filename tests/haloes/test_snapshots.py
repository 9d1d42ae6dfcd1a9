import itertools

import h5py
import numpy as np
import pytest

from featstore import FeatstoreError
from featstore.haloes.snapshots import SnapshotOptions, read_snapshot

EIGHT = np.array(list(itertools.product((12.5, 37.25), repeat=3)))
EIGHTH = 0.3 * 2.77536627e11 * 50**3 / 8  # of the mass in a box of 50 Mpc/h


def read(path, **options):
    return read_snapshot(path, SnapshotOptions(**options))


@pytest.mark.parametrize(
    ("name", "options", "count", "mean", "box", "redshift", "mass"),
    [
        (
            "snapshots/gadget4_lcdm_gas/snapshot_004.hdf5",
            {},
            32768,
            (28.149307, 25.544850, 21.275304),
            50,
            0,
            27.527996e10,
        ),
        (
            "snapshots/gadget4_lcdm_gas/snapshot_003.hdf5",
            {},
            32768,
            (26.545764, 25.347877, 22.586057),
            50,
            1,
            27.527996e10,
        ),
        (
            "snapshots/gadget_format1/snapshot_001",
            {},
            32768,
            (7.654175, 7.762263, 7.953664),
            15,
            2.948,
            0.74325593e10,
        ),
        ("snapshots/gadget_format1/ic1", {}, 32768, (7.587433, 7.593842, 7.695465), 15, 100, 0.74325593e10),
        ("snapshots/gadget_format2", {}, 4096, (1.482803, 1.405124, 1.424206), 3, 2.6, 0.04061608e10),
        (
            "snapshots/gadget_format2/test_g2_snap.1",
            {},
            4096,
            (1.482803, 1.405124, 1.424206),
            3,
            2.6,
            0.04061608e10,
        ),
        (
            "snapshots/gadget_format1_glass/dummy_glass_big_endian.dat",
            {"box": 100},
            4096,
            [46.875] * 3,
            100,
            0,
            None,
        ),
        (
            "snapshots/gadget_format1_glass/dummy_glass_little_endian.dat",
            {"box": 100},
            4096,
            [46.875] * 3,
            100,
            0,
            None,
        ),
        (
            "snapshots/tipsy_dark/dark.std",
            {"box": 100},
            32768,
            (62.038, 47.465, 53.655),
            100,
            0,
            2.77536627e17 / 32768,
        ),
        ("snapshots/ramses/output_00010", {}, 3200, (0.50407e-3, 0.50292e-3, 0.50472e-3), None, 0, None),
        (
            "snapshots/single_halo/dm_halo.h5py",
            {"particle_mass": 1e6},
            174312,
            (0.00410, 0.00660, 0.00107),
            None,
            None,
            1e6,
        ),
        ("pysco/lcdm_z0.hdf5", {}, 128**3, (34.168, 29.187, 34.842), 64, 0, 0.92628e10),
    ],
)
def test_real_snapshots_give_their_published_facts(shared, name, options, count, mean, box, redshift, mass):
    snapshot = read(shared / "real" / name, **options)
    assert (len(snapshot.positions), snapshot.box, snapshot.redshift) == (count, box, redshift)
    tolerance = 5e-6 if "single_halo" in name else 0
    np.testing.assert_allclose(snapshot.positions.mean(axis=0, dtype=float), mean, rtol=3e-5, atol=tolerance)
    assert mass is None or snapshot.masses == pytest.approx(mass, rel=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "length", "mass", "shift"),
    [
        ("gadget_format2/test_g2_snap", 1e-3, 1e10, 0),
        ("tipsy_tiny_ahf/tiny.000640", 50 * 0.6727, 1.57138e16 * 0.6727, 0.5),
    ],
)
@pytest.mark.parametrize("species", ["dark", "gas", "stars"])
def test_every_species_agrees_with_pynbody(shared, name, length, mass, shift, species):
    path = shared / "real/snapshots" / name
    theirs = getattr(pytest.importorskip("pynbody").load(str(path)), species)
    ours = read(path, particles=(species,))
    np.testing.assert_allclose(ours.positions, (np.array(theirs["pos"], float) + shift) * length, rtol=1e-6)
    np.testing.assert_allclose(ours.masses, np.array(theirs["mass"], float) * mass, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("snapshots/abacus/Mini_N64_L32", "Abacus's ASDF format, which is not supported"),
        ("snapshots/abacus/Mini_N64_L32/slices/z0.000/L0_pack9/slab000.L0.pack9.asdf", "Abacus"),
        ("snapshots/tipsy_dark/dark.std", "--box"),
        ("snapshots/single_halo/dm_halo.h5py", "--box"),
        ("snapshots/gadget_format1_glass/dummy_glass_big_endian.dat", "--length-unit"),
        ("snapshots/gadget4_lcdm_gas", "name one in it, such as snapshot_003"),
        ("snapshots/ramses", "such as output_00010"),
        ("catalogues/subfind_binary/sub_002.0", "catalogue, not a snapshot"),
        ("catalogues/gadget4_subfind/fof_subhalo_tab_264.19.hdf5", "catalogue, not a snapshot"),
        ("catalogues/rockstar_100mpc/out_64.list", "not a snapshot in a supported format"),
    ],
)
def test_real_files_that_cannot_be_read_say_why(shared, name, message):
    with pytest.raises(FeatstoreError, match=message):
        read(shared / "real" / name)


def test_a_box_gives_its_size_to_a_ramses_run_without_cosmology(shared):
    snapshot = read(shared / "real/snapshots/ramses/output_00010", box=20)
    assert snapshot.span == pytest.approx(20, rel=0.01)


def test_ramses_families_pick_out_the_dark_matter(shared):
    snapshot = read(shared / "real/snapshots/ramses/output_00010/info_00010.txt")
    assert snapshot.total_mass == pytest.approx(157.477792 * 1.66e-24 * 3.0857e21**3 / 1.989e33, rel=1e-6)


@pytest.mark.parametrize("unit", [1, 1000])
def test_the_mean_density_tells_kpc_from_mpc(tmp_path, write_gadget, write_hdf5, unit):
    for path in (
        write_gadget(tmp_path / "snap", EIGHT * unit, 50.0 * unit, EIGHTH / 1e10),
        write_hdf5(tmp_path / "snap.hdf5", EIGHT * unit, EIGHTH / 1e10, 50.0 * unit),
    ):
        snapshot = read(path)
        assert (snapshot.box, snapshot.masses) == (50, pytest.approx(EIGHTH))
        np.testing.assert_allclose(snapshot.positions, EIGHT)


@pytest.mark.parametrize(
    ("unit", "mass"), [(1, 1.0), (1000, 1.0), (1000, EIGHTH), (1 / 0.7, EIGHTH / 0.7e10)]
)
def test_a_density_that_fits_neither_unit_asks(tmp_path, write_gadget, unit, mass):
    path = write_gadget(tmp_path / "snap", EIGHT * unit, 50.0 * unit, mass)
    with pytest.raises(FeatstoreError, match="--length-unit kpc/h or"):
        read(path)
    np.testing.assert_allclose(read(path, length_unit=1 / unit, mass_unit=EIGHTH / mass).positions, EIGHT)


def test_units_without_h_are_converted(tmp_path, write_gadget):
    path = write_gadget(tmp_path / "snap", EIGHT / 0.7, 50 / 0.7, EIGHTH / 0.7)
    snapshot = read(path, length_unit="MPC", mass_unit="Msun")
    assert (snapshot.box, snapshot.masses) == (50, pytest.approx(EIGHTH))


def test_a_header_unit_that_is_wrong_by_1000_is_not_believed(tmp_path, write_hdf5):
    path = write_hdf5(tmp_path / "snap.hdf5", EIGHT, EIGHTH / 1e10, 50.0, UnitLength_in_cm=3.085678e21)
    with pytest.raises(FeatstoreError, match="mean density says Mpc/h"):
        read(path)
    assert read(path, length_unit="Mpc/h").box == 50


def test_swift_units_have_no_h(tmp_path):
    with h5py.File(tmp_path / "swift.hdf5", "w") as file:
        file.create_group("Header").attrs.update(
            BoxSize=[50 / 0.7] * 3, Redshift=[0.5], MassTable=np.zeros(7)
        )
        file.create_group("Cosmology").attrs.update(h=[0.7], Omega_m=[0.3])
        file.create_group("Parameters").attrs["Cosmology:h"] = b"0.7"
        units = {"Unit length in cgs (U_L)": [3.08567758e24], "Unit mass in cgs (U_M)": [1.98841e43]}
        file.create_group("Units").attrs.update(units)
        file["PartType1/Coordinates"], file["PartType1/Masses"] = EIGHT / 0.7, np.full(8, EIGHTH / 0.7e10)
    snapshot = read(tmp_path / "swift.hdf5")
    assert (snapshot.box, snapshot.redshift, snapshot.masses) == (50, 0.5, pytest.approx(EIGHTH))
    np.testing.assert_allclose(snapshot.positions, EIGHT)


def test_all_files_of_a_snapshot_are_read_or_the_missing_one_is_named(tmp_path, write_hdf5):
    for part in range(2):
        write_hdf5(
            tmp_path / f"snap_010.{part}.hdf5",
            EIGHT[4 * part :][:4],
            EIGHTH / 1e10,
            50.0,
            NumFilesPerSnapshot=2,
        )
    for name in ("snap_010.1.hdf5", "snap_010", ""):
        np.testing.assert_allclose(read(tmp_path / name).positions, EIGHT)
    (tmp_path / "snap_010.0.hdf5").unlink()
    with pytest.raises(FeatstoreError, match=r"snap_010\.0\.hdf5 is missing"):
        read(tmp_path / "snap_010.1.hdf5")


@pytest.mark.parametrize("extra", [np.zeros(8, "i4"), np.arange(1, 9, dtype="i4")])
def test_gizmos_integer_blocks_are_not_taken_for_masses(tmp_path, write_gadget, extra):
    masses = (EIGHTH / 1e10 * np.linspace(0.5, 1.5, 8)).astype("f4")
    path = write_gadget(tmp_path / "snap", EIGHT.astype("f4"), 50.0, after_ids=(extra, extra, masses))
    np.testing.assert_allclose(read(path).masses, masses * 1e10, rtol=1e-6)


@pytest.mark.parametrize(("real", "whole"), list(itertools.product(("f4", "f8"), ("u4", "u8"))))
def test_gadget_fields_of_any_width_read_alike(tmp_path, write_gadget, real, whole):
    ids = np.arange(11, 19, dtype=whole)
    for mass, block in ((EIGHTH / 1e10, ()), (0.0, [np.full(8, EIGHTH / 1e10, real)])):
        snapshot = read(write_gadget(tmp_path / "snap", EIGHT.astype(real), 50.0, mass, ids, block))
        assert snapshot.positions.tolist() == EIGHT.tolist()
        assert (snapshot.ids.tolist(), snapshot.masses) == (ids.tolist(), pytest.approx(EIGHTH))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "wide",
    [(), ("position",), ("position", "velocity"), ("mass", "position", "velocity", "softening", "potential")],
)
def test_tipsy_fields_of_any_width_read_alike(tmp_path, write_tipsy, wide, order):
    snapshot = read(write_tipsy(tmp_path / "run.00010", EIGHT / 50 - 0.5, 0.3 / 8, wide, order), box=50)
    np.testing.assert_allclose(snapshot.positions, EIGHT, rtol=1e-6)
    assert snapshot.masses == pytest.approx(EIGHTH)


@pytest.mark.parametrize("megaparsec", [3.08e24, 3.0856776e24])
def test_ramses_with_dark_matter_alone_and_no_header_file(tmp_path, write_ramses, megaparsec):
    snapshot = read(write_ramses(tmp_path, EIGHT / 50, np.full(8, 1 / 8), megaparsec=megaparsec))
    assert (snapshot.box, snapshot.redshift, snapshot.masses) == (100, 1, pytest.approx(8 * EIGHTH, rel=2e-3))
    np.testing.assert_allclose(snapshot.positions, 2 * EIGHT, rtol=1e-6)


def test_old_ramses_tracers_stars_and_sinks_are_not_dark_matter(tmp_path, write_ramses):
    masses = np.array([0.25, 0, 0.25, 0.01, 0, 0.25, 0.01, 0.25])
    ids, born = np.array([1, 2, 3, 4, 5, 6, -1, 8], "i4"), np.array([0, 0, 0, -2.0, 0, 0, 0, 0])
    folder = write_ramses(tmp_path, EIGHT / 50, masses, ids, [born, np.zeros(8)], stars=1)
    assert read(folder).ids.tolist() == [1, 3, 6, 8]
    assert read(folder, particles=("stars",)).ids.tolist() == [4]


def test_particles_on_or_just_past_the_edge_are_wrapped():
    snapshot = read(np.array([[16.0000019, -16, 32], [-1e-9, 0, 31.5]]), box=32)
    np.testing.assert_allclose(snapshot.positions, [[16.0000019, 16, 0], [0, 0, 31.5]])


def test_plain_arrays_take_their_mass_from_the_box(tmp_path):
    np.save(tmp_path / "particles.npy", EIGHT * 1000)
    for options, message in (
        ({"box": 50}, "check the units"),
        ({"box": 50_000}, "--length-unit kpc/h --box 50;"),
    ):
        with pytest.raises(FeatstoreError, match=message):
            read(tmp_path / "particles.npy", **options)
    snapshot = read(tmp_path / "particles.npy", box=50, length_unit="kpc/h")
    assert snapshot.masses == pytest.approx(EIGHTH)
    assert "Ωm" in snapshot.notes[0]


def test_the_callers_arrays_are_left_alone():
    positions, masses = (EIGHT - 25).astype("f4"), np.linspace(1, 2, 8, dtype="f4")
    snapshot = read_snapshot(positions, SnapshotOptions(box=50, mass_unit=1e15), masses)
    assert (positions.min(), masses.max(), snapshot.masses.max()) == (-12.5, 2, pytest.approx(2e15))


@pytest.mark.parametrize("share", [1 / 8, 1 / 100])
@pytest.mark.parametrize("unit", [1, 1000])
def test_a_subsample_still_tells_kpc_from_mpc(tmp_path, write_gadget, unit, share):
    snapshot = read(write_gadget(tmp_path / "snap", EIGHT * unit, 50.0 * unit, share * EIGHTH / 1e10))
    assert (snapshot.box, snapshot.masses) == (50, pytest.approx(share * EIGHTH))
    assert "subsample" in snapshot.notes[0]


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_box_that_the_particles_fill_tells_the_unit_of_a_file_without_a_header(tmp_path, unit):
    positions = 2 * (EIGHT - 12.4)
    with h5py.File(tmp_path / "snap.hdf5", "w") as file:
        file["PartType1/Coordinates"] = positions * unit
    np.testing.assert_allclose(read(tmp_path / "snap.hdf5", box=50).positions, positions, rtol=1e-6)


def test_fractions_of_the_box_are_not_taken_for_mpc():
    fractions = np.random.default_rng(0).random((1000, 3))
    with pytest.raises(FeatstoreError, match="--length-unit 32;"):
        read(fractions, box=32)
    np.testing.assert_allclose(read(fractions, box=32, length_unit="32").positions, 32 * fractions, rtol=1e-6)


@pytest.mark.parametrize("unit", [1 / 50, 1])
def test_tipsy_with_its_origin_at_a_corner_is_not_moved(tmp_path, write_tipsy, unit):
    snapshot = read(write_tipsy(tmp_path / "run.00010", EIGHT * unit, 0.3 / 8), box=50)
    np.testing.assert_allclose(snapshot.positions, EIGHT, rtol=1e-6)
    assert snapshot.masses == pytest.approx(EIGHTH)


@pytest.mark.parametrize(("options", "h"), [({}, 0.7), ({"hubble": 0.35}, 0.35)])
def test_a_missing_h_comes_from_the_option_or_else_the_mean_density(tmp_path, write_tipsy, options, h):
    (tmp_path / "run.param").write_text(f"dKpcUnit = {50_000 / 0.7}\ndMsolUnit = {8 * EIGHTH / 0.3 / 0.7}\n")
    snapshot = read(write_tipsy(tmp_path / "run.00010", EIGHT / 50 - 0.5, 0.3 / 8), **options)
    assert (snapshot.box, snapshot.masses) == pytest.approx((50 * h / 0.7, EIGHTH * h / 0.7))
