import h5py
import numpy as np
import polars as pl
import pytest

from featstore import FeatstoreError
from featstore.haloes.catalogues import CatalogueOptions, hosts_of, read_catalogue
from featstore.haloes.formats.subfind import read_groups
from featstore.haloes.neighbours import CellIndex
from featstore.haloes.snapshots import SnapshotOptions, read_snapshot

ROCKSTAR = """#ID DescID Mvir Vmax Rvir X Y Z b_to_a c_to_a A[x] A[y] A[z]
#a = 1.000000
#Box size: 100.000000 Mpc/h
4 -1 1e14 700 950 100.00000 50 50 0 0 0 0 0
7 -1 3e14 900 1400 20 30 40 0.5 0.4 1 2 3
9 -1 2e14 800 1200 20.5 30 40 0.5 0.4 1 2 3
"""


def hosts(source, box=100, redshift=0.0, **options):
    snapshot = read_snapshot(np.zeros((1, 3)), SnapshotOptions(box=box, redshift=redshift, particle_mass=1e8))
    return hosts_of(read_catalogue(source), snapshot, CatalogueOptions(**options))


def saved(folder, text, name="haloes.csv"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    ("name", "box", "scale", "count", "heaviest"),
    [
        ("rockstar_100mpc/out_64.list", 100, 1, 342, (12, 4.5694e14, 1.583027, 4.40018, 6.72202, 95.69643)),
        ("rockstar_100mpc/out_8.list", 100, 0.214557, 1, ()),
        ("rockstar_320mpc/halos_0.0.ascii", 320, 1.030863, 126, (101, 1.959e15, 2.508621826)),
        ("rockstar_50mpc/out_13.list", 50, 0.254308, 4, (6, 1.1604e13, 0.581827)),
        ("consistent_trees/dummy_halocat_0.07812.list", 250, 0.07812, 436, (979917, 1.751e10, 0.065103)),
    ],
)
def test_real_catalogues_give_their_published_facts(shared, name, box, scale, count, heaviest):
    path = shared / "real/catalogues" / name
    assert len(read_catalogue(path).table) == count
    assert hosts(path, box, 1 / scale - 1).row(0)[: len(heaviest)] == pytest.approx(heaviest)


def test_a_real_parent_column_drops_the_subhaloes(shared):
    assert len(hosts(shared / "real/catalogues/consistent_trees", 250, 1 / 0.07812 - 1)) == 436 - 4


def test_a_real_ahf_catalogue_lies_on_its_tipsy_snapshot(shared):
    folder = shared / "real/snapshots/tipsy_tiny_ahf"
    snapshot = read_snapshot(folder / "tiny.000640", SnapshotOptions(("dark", "gas", "stars")))
    haloes = hosts_of(read_catalogue(folder / "tiny.000640.z2.964.AHF_halos"), snapshot).sort("halo")
    assert haloes.row(0)[:6] == pytest.approx((0, 2.34068e11, 0.1524, 18.494386, 24.530410, 15.219320))
    index = CellIndex(snapshot.positions, snapshot.box, 1.0)
    inside = [len(index.around(centre, r)[0]) for r, *centre in haloes.select("radius", "x", "y", "z").rows()]
    assert inside == [255, 50, 52, 40, 27, 22, 19, 19, 12]


def test_one_real_subfind_file_reads_despite_its_48_bit_integers(shared):
    groups = read_groups(shared / "real/catalogues/gadget4_subfind/fof_subhalo_tab_264.19.hdf5")
    assert (len(groups), groups.row(0)[:3]) == (1904, pytest.approx((199.94484, 219.85341, 378.94653)))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("catalogues/rockstar_100mpc/out_0.list", "lists no haloes"),
        ("catalogues/rockstar_320mpc/halos_0.0.bin", "Rockstar's binary format, which is not supported"),
        ("catalogues/rockstar_50mpc/halos_13.1.bin", "Rockstar's binary format"),
        ("catalogues/subfind_binary/sub_002.0", "Subfind catalogues are not supported"),
        (
            "catalogues/gadget4_subfind/fof_subhalo_tab_264.19.hdf5",
            "is missing: the header speaks of 20 files",
        ),
        ("snapshots/abacus/Mini_N64_L32/halos/z0.000/halo_info/halo_info_000.asdf", "Abacus"),
        ("pysco/lcdm_z0.hdf5", "not a Subfind catalogue"),
    ],
)
def test_real_files_that_cannot_be_read_say_why(shared, name, message):
    with pytest.raises(FeatstoreError, match=message):
        read_catalogue(shared / "real" / name)


def test_rockstar_radii_are_kpc_and_zero_shapes_or_a_centre_on_the_edge_do_no_harm(tmp_path):
    found = hosts(saved(tmp_path, ROCKSTAR, "out_1.list")).drop("counterpart").to_numpy()
    np.testing.assert_allclose(found, [[7, 3e14, 1.4, 20, 30, 40], [4, 1e14, 0.95, 0, 50, 50]])


def test_the_chunks_of_a_parallel_run_are_all_read(tmp_path):
    lines = ROCKSTAR.splitlines(keepends=True)
    first = saved(tmp_path, "".join(lines[:4]), "halos_3.0.ascii")
    second = saved(tmp_path, "".join(lines[:3] + lines[4:]), "halos_3.1.ascii")
    assert hosts(first)["halo"].to_list() == [7, 4]
    first.unlink()
    with pytest.raises(FeatstoreError, match="Chunk 0"):
        hosts(second)


def test_a_merger_tree_gives_the_haloes_of_the_snapshots_epoch(tmp_path):
    text = "#scale(0) id(1) pid(2) mvir(3) rvir(4) vmax(5) x(6) y(7) z(8)\n1\n#tree 5\n"
    text += "1.0 5 -1 2e14 1200 9 1 2 3\n0.5 3 -1 1e14 900 9 4 5 6\n0.5 2 3 9e13 800 9 40 5 6\n"
    assert hosts(saved(tmp_path, text, "tree_0_0_0.dat"), redshift=1.0)["halo"].to_list() == [3]


@pytest.mark.parametrize("nobody", [-1, 0])
def test_ahf_hosts_have_a_parent_of_minus_one_or_zero(tmp_path, nobody):
    text = "#ID(1)\thostHalo(2)\tMhalo(3)\tXc(4)\tYc(5)\tZc(6)\tRhalo(7)\n"
    text += f"{2**63 + 5} {nobody} 2e14 1000 2000 3000 1200\n8 {2**63 + 5} 1e13 9000 2000 3000 400\n"
    assert hosts(saved(tmp_path, text, "run.z0.000.AHF_halos")).select("x", "radius").rows() == [(1, 1.2)]


def test_subfind_groups_are_numbered_across_files_and_take_the_snapshots_unit(tmp_path):
    for part, x in enumerate(([10_000.0], [], [30_000.0])):
        with h5py.File(tmp_path / f"fof_subhalo_tab_009.{part}.hdf5", "w") as file:
            file.create_group("Header").attrs.update(BoxSize=1e5, Redshift=0.0, NumFiles=3, Ngroups_Total=2)
            if x:
                file["Group/GroupPos"] = [x * 3]
                file["Group/Group_M_Crit200"], file["Group/Group_R_Crit200"] = x, [1000.0]
    found = hosts(tmp_path / "fof_subhalo_tab_009.0.hdf5").select("halo", "mass", "radius", "x").rows()
    assert found == [(1, 3e14, 1, 30), (0, 1e14, 1, 10)]


@pytest.mark.parametrize(
    "text",
    [
        "id,x,y,z,mass,radius\n3,1.5,2,3,1e14,0.95\n",
        "\ufeffMy haloes\n\nHalo ID;X;Y;Z;Mvir;Rvir\n3;1,5;2;3;1E+14;0,95\n\n",
        "# id x y z mvir rvir vmax\n3.000e+00 1.5 2 3 1e14 0.95 700\n",
        "ID  X    Y  Z  Mass  Radius\n3   1.5  2  3  1e14  0.95\n",
        "id,x,y,z,mass,rvir\n3.0,1.5,2,3,1e14,950\n",
        "id,x [kpc/h],y [kpc/h],z [kpc/h],M200c (1e10 Msun/h),R200c (kpc/h)\n3,1500,2000,3000,1e4,950\n",
        "id,x,y,z,mass,radius,pid\n3,1.5,2,3,1e14,0.95,\n4,50,2,3,1e13,0.4,3\n",
    ],
)
def test_a_table_reads_alike_however_it_is_saved(tmp_path, text):
    assert hosts(saved(tmp_path, text)).rows() == [pytest.approx((3, 1e14, 0.95, 1.5, 2, 3, None))]


def test_without_radii_or_ids_the_masses_give_them(tmp_path):
    frame = pl.DataFrame({"x": [99.8, 0.2, 5], "y": 1.0, "z": 1.0, "mass": [1e13, 1e14, 1e12]})
    frame.write_parquet(tmp_path / "haloes.parquet")
    for source in (frame, tmp_path / "haloes.parquet"):
        found = hosts(source)
        assert found.select("halo", "x").rows() == [(0, 0.2), (1, 5)]
        assert found["radius"][0] == pytest.approx(0.95, rel=0.01)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (ROCKSTAR, {"box": 50}, "box of 100 Mpc/h, but the snapshot's box is 50"),
        (ROCKSTAR, {"redshift": 0.5}, "redshift 0, but the snapshot is of redshift 0.5"),
        (ROCKSTAR.replace("Vmax ", "Vmax\r"), {"box": 50}, "box of 100"),
        (ROCKSTAR[:-22], {}, "Line 6 .* cut short"),
        (ROCKSTAR.replace("3e14", "nan"), {}, "line 5: `mass` must be a number"),
        ("x,y,z,mass\n1500,2000,3000,1e14\n", {}, "--catalogue-length-unit kpc/h"),
        ("x,y,z,mass\n1,2,3,14.2\n", {}, "--catalogue-mass-unit"),
        ("x,y,z,mass\n1,2,3,1e14\n1,,3,1e14\n", {}, "line 3: `y` must be a number, not empty"),
        ("id,x,y,z,mass\n1,1,2,3,1e14\n1,9,2,3,1e14\n", {}, "halo 1 more than once"),
        ("x (pc),y (pc),z (pc)\n1,2,3\n", {}, "write its unit"),
        ("ra,dec,z\n1,2,3\n", {}, "needs a column named 'x'"),
    ],
)
def test_a_catalogue_that_is_wrong_or_of_another_snapshot_says_so(tmp_path, text, options, message):
    with pytest.raises(FeatstoreError, match=message):
        hosts(saved(tmp_path, text), **options)


def test_options_give_a_tables_units(tmp_path):
    path = saved(tmp_path, "x,y,z,mass,radius\n1500,2000,3000,1e4,950\n")
    found = hosts(path, length_unit="kpc/h", mass_unit="1e10Msun/h")
    assert found.row(0)[1:4] == pytest.approx((1e14, 0.95, 1.5))


@pytest.mark.parametrize("end", ["\r", "\r\n", "\r\r\n"])
def test_line_ends_do_not_matter(tmp_path, end):
    path = saved(tmp_path, ROCKSTAR.replace("\n", end), "out_0.list")
    assert hosts(path).select("halo", "radius").rows() == [(7, pytest.approx(1.4)), (4, pytest.approx(0.95))]
    with pytest.raises(FeatstoreError, match="box of 100 Mpc/h"):
        hosts(path, box=50, redshift=1)


def test_a_halo_inside_a_heavier_subhalo_is_no_host():
    table = pl.DataFrame({"x": [10.0, 11, 11.8, 20], "mass": [4e14, 3e14, 2e14, 1e14]})
    assert hosts(table.with_columns(y=5, z=5, radius=1.2))["x"].to_list() == [10, 20]
