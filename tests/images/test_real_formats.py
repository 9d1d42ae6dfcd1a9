"""Published files, against the shapes and sums that independent readers give."""

import numpy as np
import pytest

from featstore.errors import FeatstoreError
from featstore.images.preparation import prepare
from featstore.images.reading import Reading, read_planes
from featstore.images.recipe import Recipe

# file: the option that it needs, shape, and the sum over all channels of the first page (all pages of a cube)
FILES = {
    "fits/1904-66_AZP.fits": (None, (192, 192), 865.940922),
    "fits/arange.fits": ("--page", (10, 11), 296056),
    "fits/blank.fits": (None, (1, 1), 0),
    "fits/compressed_with_nan.fits": (None, (12, 12), 10283.4825),
    "fits/dss.14.29.56-62.41.05.fits.gz": (None, (100, 100), 51011936),
    "fits/m13.fits": (None, (300, 300), 13293397),
    "fits/m13_gzip.fits": (None, (300, 300), 13293397),
    "fits/m13_rice.fits": (None, (300, 300), 13293397),
    "fits/scale.fits": (None, (21, 20), 223202.765),
    "fits/tbdsf_process_image.in_fits.pybdsf.ch0_I.fits": (None, (129, 129), 4.22786375),
    "fits/test0.fits": ("--hdu", (40, 40), 501021 + 557926 + 494052 + 515656),
    "tiff/10ct_32bit_128.tiff": (None, (128, 128), 2570.86317),
    "tiff/12bit.cropped.tif": (None, (100, 100), 25882),
    "tiff/16bit.cropped.tif": (None, (64, 64), 1573327),
    "tiff/16bit.deflate.tif": (None, (64, 64), 1573327),
    "tiff/16bit.MM.cropped.tif": (None, (64, 64), 1573327),
    "tiff/16bit.s.tif": (None, (10, 10), 327670),
    "tiff/coffee.tif": (None, (378, 504), 22668628),
    "tiff/hopper4.tif": (None, (128, 128), 81211),
    "tiff/hopper4I.tif": (None, (128, 128), 164549),
    "tiff/hopper_g4.tif": (None, (128, 128), 10014),
    "tiff/hopper_gray_4bpp.tif": (None, (128, 128), 82336),
    "tiff/multi-channel.ome.tif": ("--channel", (167, 439), 3481959),
    "tiff/multipage.tiff": ("--page", (10, 10), 0),
    "tiff/P1_T0.tif": (None, (256, 256), 582125680),
    "tiff/shapes_deflate.tif": (None, (72, 128), 5901990),
    "tiff/shapes_lzw.tif": (None, (72, 128), 5901990),
    "tiff/shapes_lzw_palette.tif": (None, (72, 128), 215925),
    "tiff/shapes_lzw_planar.tif": (None, (72, 128), 5901990),
    "tiff/shapes_lzw_predictor3.tif": (None, (72, 128), 23145.0589),
    "tiff/shapes_lzw_tiled.tif": (None, (72, 128), 5901990),
    "tiff/shapes_multi_size.tif": ("--page", (72, 128), 5901990),
    "tiff/shapes_uncompressed.tif": (None, (72, 128), 5901990),
    "tiff/tiff_16bit_RGB.tiff": (None, (40, 100), 95945893),
    "tiff/tiff_16bit_RGBa.tiff": ("--channel", (40, 100), 181214612),
    "png/basi0g16.png": (None, (32, 32), 37857070),
    "png/basn0g01.png": (None, (32, 32), 127500),
    "png/basn0g08.png": (None, (32, 32), 130056),
    "png/basn0g16.png": (None, (32, 32), 37857070),
    "png/basn2c16.png": (None, (32, 32), 78641960),
    "png/basn3p08.png": (None, (32, 32), 391232),
    "png/basn4a08.png": ("--channel", (32, 32), 260160),
    "png/basn6a08.png": ("--channel", (32, 32), 525984),
    "png/s01n3p01.png": (None, (1, 1), 255),
}
EVERYTHING = Reading("all", "all", "all")


@pytest.fixture
def formats(shared):
    return shared / "real" / "formats"


@pytest.mark.parametrize("name", FILES)
def test_pixels_are_as_published(formats, name):
    _, shape, total = FILES[name]
    page = 0 if name.startswith("tiff") else "all"
    planes = read_planes(formats / name, Reading(page, 0 if "ome" in name else "all", "all"))
    assert {plane.pixels.shape for plane in planes} == {shape}
    found = sum(np.nansum(plane.pixels, dtype=np.float64) for plane in planes)
    assert found == (total if isinstance(total, int) else pytest.approx(total, rel=1e-6))


@pytest.mark.parametrize("name", FILES)
def test_a_file_with_several_pictures_names_the_option(formats, name):
    if option := FILES[name][0]:
        with pytest.raises(FeatstoreError, match=option):
            read_planes(formats / name)
    else:
        assert len(read_planes(formats / name)) == 1


def test_a_table_and_a_single_pixel_are_refused(formats):
    with pytest.raises(FeatstoreError, match="no image"):
        read_planes(formats / "fits/tb.fits")
    with pytest.raises(FeatstoreError, match="1×1"):
        prepare(read_planes(formats / "png/s01n3p01.png")[0], Recipe(), "")


def test_every_layout_of_one_picture_reads_alike(formats):
    names = ("uncompressed", "lzw", "deflate", "lzw_tiled", "lzw_planar")
    first, *others = (read_planes(formats / f"tiff/shapes_{name}.tif")[0].pixels for name in names)
    assert all(np.array_equal(first, other) for other in others)


def test_white_is_zero_is_read_as_stored_and_says_so(formats):
    (plain,), (inverse,) = (read_planes(formats / f"tiff/hopper4{end}.tif") for end in ("", "I"))
    assert (plain.pixels + inverse.pixels == 15).all()
    assert plain.note is None and "as stored" in inverse.note


@pytest.mark.parametrize("name", FILES)
def test_a_cut_file_never_gives_other_pixels(formats, name, tmp_path):
    """Only a cut that loses no pixel, such as one in trailing metadata, may pass."""
    whole, data = read_planes(formats / name, EVERYTHING), (formats / name).read_bytes()
    for size in [*np.linspace(5, len(data), 7, endpoint=False, dtype=int), len(data) - 9]:
        (tmp_path / "cut").write_bytes(data[:size])
        try:
            planes = read_planes(tmp_path / "cut", EVERYTHING)
        except FeatstoreError:
            continue
        assert len(planes) == len(whole), size
        for plane, expected in zip(planes, whole, strict=True):
            np.testing.assert_array_equal(plane.pixels, expected.pixels, err_msg=f"cut at {size}")
