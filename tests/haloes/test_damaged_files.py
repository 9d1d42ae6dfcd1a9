"""Whatever is done to a file, its reader gives a result or a message."""

from contextlib import suppress

import h5py
import numpy as np
import pytest

from featstore import FeatstoreError
from featstore.haloes.catalogues import hosts_of, read_catalogue
from featstore.haloes.snapshots import SnapshotOptions, read_snapshot

pytestmark = pytest.mark.filterwarnings("error")

ROUNDS = 150
POSITIONS = np.random.default_rng(0).uniform(0, 1, (8, 3))
WORDS = [b"nan", b"-1", b"0", b"1e999", b"", b" ", b"\n", b"#", b".", b'"', b"\xff" * 4, b"\0" * 8, b"9" * 25]
TEXTS = {
    "out_1.list": "#ID Mvir Vmax Rvir X Y Z PID\n#a = 1.0\n#Box size: 50.0 Mpc/h\n"
    "1 1e14 7 950 1 2 3 -1\n2 1e13 7 400 9 8 7 1\n",
    "hlist.list": "#scale(0) id(1) mvir(2) rvir(3) vmax(4) x(5) y(6) z(7)\n"
    "1.0 5 2e14 1200 9 1 2 3\n0.5 3 1e14 900 9 4 5 6\n",
    "a.z0.000.AHF_halos": "#ID(1) hostHalo(2) Mvir(3) Xc(4) Yc(5) Zc(6) Rvir(7)\n"
    "1 0 2e14 1000 2000 3000 1200\n",
    "haloes.csv": "id,x,y,z,mass,radius,counterpart,redshift\n1,1,2,3,1e14,0.9,4,0\n2,9,8,7,1e13,0.4,5,0\n",
}


def damaged(path):
    """Rewrite a file again and again: cut short, or with bytes changed, replaced or inserted."""
    rng, whole = np.random.default_rng(0), path.read_bytes()
    for _ in range(ROUNDS):
        at, word = rng.integers(len(whole)), WORDS[rng.integers(len(WORDS))]
        endings = [
            b"",
            rng.bytes(1) + whole[at + 1 :],
            word + whole[at + len(word) :],
            word + whole[at + rng.integers(5) :],
        ]
        path.write_bytes(whole[:at] + endings[rng.integers(len(endings))])
        yield


@pytest.fixture(params=["gadget", "tipsy", "parameters", "ramses", "info", "npy", "hdf5"])
def snapshot(request, tmp_path, write_gadget, write_tipsy, write_ramses, write_hdf5):
    """A snapshot, and the one of its files to damage."""
    match request.param:
        case "gadget":
            path = write_gadget(tmp_path / "snap", 50 * POSITIONS, 50.0, after_ids=[np.full(8, 1.3e5)])
        case "hdf5":
            path = write_hdf5(tmp_path / "snap.hdf5", 50 * POSITIONS, 1.3e5, 50.0)
        case "npy":
            np.save(path := tmp_path / "snap.npy", 50 * POSITIONS)
        case "tipsy" | "parameters":
            path = write_tipsy(tmp_path / "run.00010", POSITIONS - 0.5, 0.3 / 8)
            (other := tmp_path / "run.param").write_text(
                "dKpcUnit = 5e4\ndMsolUnit = 1.6e16\ndHubble0 = 2.89\n"
            )
            return path, other if request.param == "parameters" else path
        case _:
            path = write_ramses(tmp_path, POSITIONS, np.full(8, 1 / 8), after_level=[np.zeros(8)])
            return path, path / ("info_00007.txt" if request.param == "info" else "part_00007.out00001")
    return path, path


def test_snapshots(snapshot):
    path, file = snapshot
    options = SnapshotOptions(box=50 if path.suffix == ".npy" else None)
    assert len(read_snapshot(path, options).positions) == 8
    for _ in damaged(file):
        with suppress(FeatstoreError):
            result = read_snapshot(path, options)
            assert np.isfinite(result.positions).all() and 0 < result.total_mass < np.inf
            assert result.box is None or 0 <= result.positions.min() <= result.positions.max() < result.box


@pytest.mark.parametrize("name", [*TEXTS, "groups.hdf5"])
def test_catalogues(tmp_path, name):
    particles = read_snapshot(50 * POSITIONS, SnapshotOptions(box=50, redshift=0, particle_mass=1e9))
    path = tmp_path / name
    if name in TEXTS:
        path.write_text(TEXTS[name])
    else:
        with h5py.File(path, "w") as file:
            file.create_group("Header").attrs.update(BoxSize=50.0, Redshift=0.0)
            file["Group/GroupPos"], file["Group/GroupMass"] = 50 * POSITIONS, np.full(8, 1e3)
    assert len(hosts_of(read_catalogue(path), particles))
    for _ in damaged(path):
        with suppress(FeatstoreError):
            centres = hosts_of(read_catalogue(path), particles).select("x", "y", "z").to_numpy()
            assert 0 <= centres.min() <= centres.max() < 50
