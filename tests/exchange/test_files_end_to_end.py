"""From awkward folders of files into a store, out as TIFF, and in again."""

import numpy as np
import polars as pl
import pytest
import tifffile
from PIL import Image

import featstore
from featstore.exchange.exporting import export

RNG = np.random.default_rng(0)
PICTURES = {
    "=1+1/grey.tif": RNG.integers(0, 256, (16, 20), np.uint8),
    "=1+1/deep.tif": RNG.integers(0, 60_000, (16, 20), np.uint16),
    "b [é]/colour.png": RNG.integers(0, 256, (16, 20, 3), np.uint8),
}


def save(folder, pictures):
    for name, pixels in pictures.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name)
    return folder


def ingested(path, *sources, **options):
    store = featstore.open(path, create=True)
    assert store.ingest(*sources, jobs=1, **options).failures.is_empty()
    return store


def contents(store):
    columns = "label, noise_snr, smoothing, bit_depth, pixel_hash, features"
    return store.sql(f"select {columns} from features order by all").rows()


def test_exported_images_ingest_again_with_the_same_features(tmp_path):
    first = ingested(
        tmp_path / "first", save(tmp_path / "in", PICTURES), smoothing=[0, 1], set={"plate": "007"}
    )
    assert export(first, tmp_path / "out", images=True) == 6
    second = ingested(tmp_path / "second", manifest=tmp_path / "out" / "manifest.csv")
    assert contents(second) == contents(first)
    assert second.sql("select distinct plate, count(distinct picture) over () from images").rows() == [
        ("007", 3)
    ]
    assert "\n=" not in (tmp_path / "out" / "manifest.csv").read_text().replace(",", "\n")


def test_noise_on_export_equals_noise_on_ingest(tmp_path, cli):
    options = {"noise_snr": "inf,5", "smoothing": "0,2", "seed": 3}
    direct = ingested(tmp_path / "direct", save(tmp_path / "in", PICTURES), **options)
    ingested(tmp_path / "clean", tmp_path / "in")
    cli(
        "export",
        tmp_path / "clean",
        tmp_path / "out",
        "--images",
        "--noise-snr=inf,5",
        "--smoothing=0,2",
        "--seed=3",
    )
    assert contents(ingested(tmp_path / "again", manifest=tmp_path / "out" / "manifest.csv")) == contents(
        direct
    )
    with pytest.raises(featstore.FeatstoreError, match="already"):
        export(direct, tmp_path / "twice", images=True, noise_snr=2)


def test_halo_maps_keep_their_keys_and_haloes(empty, tmp_path):
    keys = {"model": ["../f5", "lcdm"], "redshift": [0.5] * 2, "halo": [3, 4], "los": [0, 0]}
    keys |= {"mass": [2e14, 1e14], "counterpart": [7, 7], "path": ["p", "q"]}
    empty.add(list(RNG.random((2, 12, 12))), keys, scale="minmax")
    export(empty, tmp_path / "out", images=True, smoothing=1)
    files = list((tmp_path / "out").glob("*/*.tif"))
    assert len(files) == 2 and {tifffile.imread(path).dtype.name for path in files} == {"uint8"}
    again = ingested(tmp_path / "again", manifest=tmp_path / "out" / "manifest.csv")
    for query in ("select * from haloes order by halo", "select model, halo, los from images order by halo"):
        assert again.sql(query).equals(empty.sql(query))


def test_degenerate_and_broken_files_do_not_stop_a_flat_folder(tmp_path, cli):
    flat = np.full((64, 64), 7, np.uint8)
    pictures = {
        "bits.png": RNG.integers(0, 2, (16, 16), np.uint8),
        "two levels.TIF": 255 * RNG.integers(0, 2, (32, 32), np.uint8),
        "flat.png": flat,
        "it's one up.png": flat + np.pad([[1]], (0, 63)).astype(np.uint8),
        "ordinary.png": PICTURES["=1+1/grey.tif"],
    }
    folder = save(tmp_path / "in", pictures)
    (folder / "cut.png").write_bytes((folder / "ordinary.png").read_bytes()[:-40])
    assert "cut.png" in cli("ingest", tmp_path / "s", folder, "--jobs", 1, status=1).stderr
    cli("export", tmp_path / "s", tmp_path / "table.csv")
    matrix = pl.read_csv(tmp_path / "table.csv")[featstore.FEATURE_NAMES].to_numpy()
    assert matrix.shape == (5, 2919) and np.isfinite(matrix).all()


def test_a_faint_float_image_scales_like_a_bright_one(tmp_path):
    faint = RNG.random((16, 16)) * 1e-6
    np.save(tmp_path / "faint.npy", faint)
    np.save(tmp_path / "bright.npy", faint * 1e9)
    store = ingested(tmp_path / "s", *tmp_path.glob("*.npy"), scale="minmax")
    assert store.sql("select count(*), count(distinct pixel_hash) from images").row(0) == (2, 1)


def test_one_row_per_object_of_a_mask(tmp_path):
    picture, mask = PICTURES["=1+1/grey.tif"], np.zeros((16, 20), np.uint8)
    mask[1:7, 1:9], mask[8:15, 10:19] = 1, 2
    folder = save(tmp_path / "in", {"a.png": picture, "a_mask.png": mask})
    store = ingested(tmp_path / "s", folder, mask="{stem}_mask.png")
    ids = store.sql("select id from images order by object")["id"]
    assert [store.image(id).tolist() for id in ids] == [
        picture[1:7, 1:9].tolist(),
        picture[8:15, 10:19].tolist(),
    ]
