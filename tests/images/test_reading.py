import gzip
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from imagecodecs import png_encode
from PIL import Image

from featstore.errors import FeatstoreError, UsageError
from featstore.images.reading import Reading, as_plane, read_planes

GREY = np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8)
RGB = np.random.default_rng(1).integers(0, 256, (20, 30, 3), np.uint8)
WEIGHTS = [0.2989, 0.5870, 0.1140]
EVERYTHING = Reading("all", "all", "all")


def save(path, array):
    if path.suffix == ".npy":
        np.save(path, array)
    elif path.suffix == ".fits":
        fits.writeto(path, array)
    elif path.suffix == ".gz":
        path.write_bytes(gzip.compress(save(path.with_suffix(""), array).read_bytes()))
    elif path.suffix == ".tif":
        tifffile.imwrite(path, array)
    else:
        Image.fromarray(array).save(path, lossless=True)
    return path


def pixels(path, **choices):
    return [plane.pixels for plane in read_planes(path, Reading(**choices))]


@pytest.mark.parametrize("ending", ["tif", "png", "bmp", "npy", "fits", "fits.gz"])
def test_grey_is_read_as_stored(tmp_path, ending):
    (plane,) = read_planes(save(tmp_path / f"a.{ending}", GREY))
    assert plane.pixels.dtype == np.uint8 and np.array_equal(plane.pixels, GREY)
    assert (plane.bit_depth, plane.page, plane.channel, plane.hdu) == (8, None, None, None)


@pytest.mark.parametrize("ending", ["tif", "png", "bmp", "webp", "npy"])
def test_rgb_becomes_unrounded_luminance(tmp_path, ending):
    path = save(tmp_path / f"a.{ending}", RGB)
    (plane,) = read_planes(path)
    np.testing.assert_allclose(plane.pixels, RGB @ WEIGHTS, rtol=1e-14)
    assert plane.bit_depth == 8 and np.array_equal(plane.pixels, as_plane(RGB).pixels)
    assert np.array_equal(pixels(path, channel="green")[0], RGB[..., 1])


def test_jpeg_and_a_misnamed_file(tmp_path):
    path = save(tmp_path / "a.jpg", GREY)
    expected = np.asarray(Image.open(path))
    assert np.array_equal(pixels(path.rename(tmp_path / "a.tif"))[0], expected)


def test_16_bit_colour_is_narrowed_only_on_request(tmp_path):
    deep = RGB.astype(np.uint16) * 100 + 7
    (tmp_path / "a.png").write_bytes(png_encode(deep))
    np.testing.assert_allclose(pixels(tmp_path / "a.png")[0], deep @ WEIGHTS, rtol=1e-14)
    narrowed = np.floor((deep - deep.min()) * (255 / int(np.ptp(deep))))
    np.testing.assert_allclose(pixels(tmp_path / "a.png", channel="grey8")[0], narrowed @ WEIGHTS, rtol=1e-14)


@pytest.mark.parametrize("kind", ["i1", "i2", "u2", "i4", "u4", "i8", "f4", "f8"])
@pytest.mark.parametrize("ending", ["tif", "fits", "npy"])
def test_sign_and_width_are_kept(tmp_path, kind, ending):
    limits = np.finfo(kind) if kind[0] == "f" else np.iinfo(kind)
    array = np.tile(np.array([limits.min, 0, 1, limits.max, 5], kind), (3, 1))
    (plane,) = read_planes(save(tmp_path / f"a.{ending}", array))
    assert np.array_equal(plane.pixels, array) and plane.pixels.dtype.isnative
    assert plane.bit_depth == (None if kind[0] == "f" else limits.bits)


def test_blank_fits_pixels_are_gaps(tmp_path):
    hdu = fits.PrimaryHDU(np.array([[-99, 5, 6]] * 3, np.int16))
    hdu.header["BLANK"] = -99
    hdu.writeto(tmp_path / "a.fits")
    np.testing.assert_array_equal(pixels(tmp_path / "a.fits")[0][0], [np.nan, 5, 6])


def test_signal_in_a_channel_tagged_as_alpha_is_not_dropped(tmp_path):
    array = np.zeros((20, 30, 4), np.uint16)
    array[..., 3] = GREY
    tifffile.imwrite(tmp_path / "a.tif", array, photometric="rgb", extrasamples=["unassalpha"])
    with pytest.raises(FeatstoreError, match=r"4 channels.*--channel"):
        read_planes(tmp_path / "a.tif")
    assert np.array_equal(pixels(tmp_path / "a.tif", channel=3)[0], GREY)
    assert [plane.channel for plane in read_planes(tmp_path / "a.tif", EVERYTHING)] == [0, 1, 2, 3]
    assert not pixels(tmp_path / "a.tif", channel="grey")[0].any()


def test_an_opaque_alpha_channel_needs_no_choice(tmp_path):
    path = save(tmp_path / "a.png", np.dstack([RGB, np.full_like(GREY, 255)]))
    assert np.array_equal(pixels(path)[0], as_plane(RGB).pixels)
    assert len(pixels(path, channel="all")) == 3


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True}, {}, {"imagej": True, "truncate": True}])
def test_hyperstacks_have_pages_and_channels(tmp_path, kind):
    stack = np.random.default_rng(2).integers(0, 9999, (5, 2, 20, 30), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stack, metadata={"axes": "ZCYX"}, photometric="minisblack", **kind)
    with pytest.raises(FeatstoreError, match="5 pages"):
        read_planes(tmp_path / "a.tif")
    planes = read_planes(tmp_path / "a.tif", Reading(page="1,3", channel="all"))
    assert [(plane.page, plane.channel) for plane in planes] == [(1, 0), (1, 1), (3, 0), (3, 1)]
    assert all(np.array_equal(plane.pixels, stack[plane.page, plane.channel]) for plane in planes)
    (tmp_path / "cut.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:6000])
    with pytest.raises(FeatstoreError, match="truncated"):
        read_planes(tmp_path / "cut.tif", Reading(page=0, channel=0))


def test_a_private_tag_of_unknown_type_does_no_harm(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", GREY, extratags=[(65000, "H", 1, 7)])
    path.write_bytes(
        path.read_bytes().replace(struct.pack("<HH", 65000, 3), struct.pack("<HH", 65000, 99), 1)
    )
    assert np.array_equal(pixels(path)[0], GREY)


def test_a_wndchrm_data_set_is_not_taken_for_fits(tmp_path):
    (tmp_path / "a.fit").write_text("2\t4.2\n2919\n")
    with pytest.raises(FeatstoreError, match="featstore import"):
        read_planes(tmp_path / "a.fit")


def test_a_thumbnail_is_not_a_page(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(GREY[::4, ::4], subfiletype=1, metadata=None)
        writer.write(GREY, metadata=None)
    assert np.array_equal(pixels(tmp_path / "a.tif")[0], GREY)


@pytest.mark.parametrize("ending", ["gif", "png"])
def test_an_animation_has_pages(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    Image.fromarray(GREY).save(path, save_all=True, append_images=[Image.fromarray(255 - GREY)])
    with pytest.raises(FeatstoreError, match="2 pages"):
        read_planes(path)
    assert np.array_equal(pixels(path, page=1, channel=0)[0], 255 - GREY)


def test_hdus_are_chosen_by_number_or_name(tmp_path):
    hdus = [fits.PrimaryHDU(), fits.ImageHDU(GREY, name="SCI"), fits.ImageHDU(GREY // 2, name="ERR")]
    fits.HDUList(hdus).writeto(tmp_path / "a.fits")
    assert np.array_equal(pixels(tmp_path / "a.fits", hdu="sci")[0], GREY)
    assert np.array_equal(pixels(tmp_path / "a.fits", hdu=2)[0], GREY // 2)
    with pytest.raises(FeatstoreError, match="1 SCI, 2 ERR"):
        pixels(tmp_path / "a.fits", hdu=0)


def test_choices_are_checked_and_canonical(tmp_path):
    assert Reading(page="2, 0", channel="Blue") == Reading(page=[0, 2], channel=2)
    assert Reading.from_json(Reading("all", "gray", "SCI,1", "m").to_json()) == Reading(
        "all", "grey", [1, "sci"], "m"
    )
    for wrong in ({"page": -1}, {"page": "first"}, {"channel": "1.5"}, {"page": []}):
        with pytest.raises(UsageError):
            Reading(**wrong)
    with pytest.raises(FeatstoreError, match="one page"):
        pixels(save(tmp_path / "a.png", GREY), page=1)


@pytest.mark.parametrize("ending", ["tif", "png", "jpg", "bmp", "gif", "webp", "npy", "fits", "fits.gz"])
def test_truncated_files_are_refused(tmp_path, ending):
    data = save(tmp_path / f"a.{ending}", np.tile(GREY, (4, 4))).read_bytes()
    for size in np.linspace(0, 0.8 * len(data), 12, dtype=int):
        (tmp_path / "cut").write_bytes(data[:size])
        with pytest.raises(FeatstoreError):
            read_planes(tmp_path / "cut")


@pytest.mark.parametrize("ending", ["tif", "png", "jpg", "bmp", "npy", "fits"])
def test_damaged_headers_give_a_result_or_a_clear_error(tmp_path, ending):
    data = np.frombuffer(save(tmp_path / f"a.{ending}", GREY).read_bytes(), np.uint8)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(100):
        damaged = data.copy()
        damaged[rng.integers(0, 400 if ending == "fits" else 150, 3)] = rng.integers(0, 256, 3)
        (tmp_path / "b").write_bytes(damaged.tobytes())
        try:
            assert all(plane.pixels.ndim == 2 for plane in read_planes(tmp_path / "b"))
        except FeatstoreError:
            refused += 1
    assert refused


def test_the_size_limit_is_applied_from_the_header(tmp_path):
    png = bytearray(save(tmp_path / "a.png", GREY).read_bytes())
    png[16:24] = struct.pack(">II", 60_000, 60_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    with tifffile.TiffFile(save(tmp_path / "a.tif", GREY), mode="r+") as tiff:
        tiff.pages[0].tags["ImageWidth"].overwrite(60_000)
        tiff.pages[0].tags["ImageLength"].overwrite(60_000)
    bmp = bytearray(save(tmp_path / "a.bmp", GREY).read_bytes())
    bmp[18:26] = struct.pack("<II", 60_000, 60_000)
    (tmp_path / "a.bmp").write_bytes(bmp)
    header = fits.PrimaryHDU(GREY).header
    header.update(NAXIS1=60_000, NAXIS2=60_000)
    header.tofile(tmp_path / "a.fits")
    for path in tmp_path.iterdir():
        with pytest.raises(FeatstoreError, match="size limit"):
            read_planes(path)


def test_arrays_that_are_not_pictures(tmp_path):
    for array in (
        np.zeros(9),
        np.zeros((5, 5), complex),
        np.zeros((5, 9, 9)),
        np.zeros((0, 5)),
        [["a"] * 3] * 3,
    ):
        with pytest.raises(FeatstoreError):
            as_plane(array)
    np.save(tmp_path / "a.npy", np.array([[{}]]), allow_pickle=True)
    with pytest.raises(FeatstoreError):
        read_planes(tmp_path / "a.npy")


def test_reading_a_png_loads_no_other_decoder(tmp_path):
    code = (
        "import sys; from featstore.images import preparation, reading; reading.read_planes(sys.argv[1]);"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, save(tmp_path / "a.png", GREY)], text=True)
    assert not {"tifffile", "astropy", "PIL", "scipy", "polars"} & set(loaded.split())


class TestMasks:
    LABELS = np.zeros((20, 30), np.uint8)
    LABELS[2:8, 3:12], LABELS[2, 3], LABELS[10:18, 15:25], LABELS[19, 29] = 1, 0, 7, 9

    def objects(self, tmp_path, mask):
        return read_planes(save(tmp_path / "a.tif", GREY), Reading(mask=str(mask)))

    def test_each_object_is_its_box_without_its_surroundings(self, tmp_path):
        first, second, dot = self.objects(tmp_path, save(tmp_path / "m.png", self.LABELS))
        assert (first.object, second.object, dot.object) == (1, 7, 9)
        assert np.array_equal(first.pixels, (GREY * (self.LABELS == 1))[2:8, 3:12])
        assert np.array_equal(second.pixels, GREY[10:18, 15:25])
        assert dot.pixels.shape == (3, 3) and dot.pixels.sum() == GREY[19, 29]

    def test_a_palette_mask_gives_its_numbers(self, tmp_path):
        image = Image.fromarray(self.LABELS)
        image.putpalette(RGB.tobytes()[:768])
        image.save(tmp_path / "m.png")
        assert [plane.object for plane in self.objects(tmp_path, tmp_path / "m.png")] == [1, 7, 9]

    @pytest.mark.parametrize(
        "mask, cause",
        [(LABELS[1:], "19×30"), (0 * LABELS, "no object"), (LABELS / 2, "whole"), (RGB, "colour")],
    )
    def test_unusable_masks(self, tmp_path, mask, cause):
        with pytest.raises(FeatstoreError, match=cause):
            self.objects(tmp_path, save(tmp_path / "m.npy", mask))


def test_colour_that_grey8_has_narrowed_has_eight_bits(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([GREY.astype(np.uint16) * 200] * 3), photometric="rgb")
    (plane,) = read_planes(tmp_path / "a.tif", Reading(channel="grey8"))
    assert plane.bit_depth == 8 and 250 < plane.pixels.max() <= 255
