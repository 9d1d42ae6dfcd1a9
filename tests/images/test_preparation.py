from dataclasses import replace

import numpy as np
import pytest
from astropy import constants, units
from astropy.cosmology import FlatLambdaCDM
from astropy.visualization import AsinhStretch, LogStretch

from featstore.errors import FeatstoreError, UsageError
from featstore.images.preparation import prepare
from featstore.images.reading import Plane, as_plane
from featstore.images.recipe import Recipe, recipes

PICTURE = np.random.default_rng(0).integers(0, 256, (11, 14), np.uint8)
FLAT = np.full((400, 400), 50.0)
POINT = np.pad([[1.0]], 40)


def made(array, draw="picture", **options):
    plane = array if isinstance(array, Plane) else as_plane(array)
    return [prepare(plane, recipe, draw).pixels for recipe in recipes(**options)]


def second_moment(spot):
    return spot.sum(axis=0) @ (np.arange(81) - 40) ** 2


def test_integers_pass_as_stored_and_floats_need_a_choice():
    assert made(PICTURE)[0].dtype == np.uint8 and np.array_equal(made(PICTURE)[0], PICTURE)
    with pytest.raises(FeatstoreError, match=r"--range.*--scale"):
        made(PICTURE / 7)
    assert np.array_equal(made(PICTURE / 7, scale="none")[0], PICTURE / 7)


@pytest.mark.parametrize(
    "scale, curve", [("minmax", np.array), ("log", LogStretch()), ("asinh", AsinhStretch(0.01))]
)
def test_stretches_agree_with_astropy_in_any_unit(scale, curve):
    level = np.linspace(0, 1, 1002).reshape(6, -1) ** 3
    for faint in (level * 1e-6, level * 1e3, level * 1e14 - 3e12):
        assert np.array_equal(made(faint, scale=scale)[0], np.rint(255 * curve(level)))


def test_a_common_range_keeps_brightness():
    row = np.array([[-5.0, 0, 2, 10, 99]] * 3)
    assert made(row, range="0,10")[0][0].tolist() == [0, 0, 51, 255, 255]


def test_gaps_count_as_the_extremes_and_flat_pictures_are_black():
    gappy = np.array([[np.nan, 2, 4, np.inf, -np.inf, 12]] * 3)
    result = prepare(as_plane(gappy), Recipe("minmax"), "")
    assert result.pixels[0].tolist() == [0, 0, 51, 255, 0, 255]
    assert result[1:] == (8, 2, 12)
    assert not made(FLAT, scale="log")[0].any()
    with pytest.raises(FeatstoreError, match="no finite"):
        made(np.full((3, 3), np.nan), scale="minmax")


def test_white_noise_has_the_deviation_value_over_snr():
    (noisy,) = made(np.hstack([FLAT, 10 * FLAT]), scale="none", noise_snr=10)
    assert noisy[:, :400].std() == pytest.approx(5, rel=0.01)
    assert noisy[:, 400:].std() == pytest.approx(50, rel=0.01)
    assert noisy.mean() == pytest.approx(275, rel=1e-3)


def test_noise_makes_no_negative_mass_but_a_sky_stays_negative():
    (noisy,) = made(FLAT, scale="none", noise_snr=1)
    assert noisy.min() == 0 and (noisy == 0).mean() == pytest.approx(0.1587, abs=0.005)  # Φ(−1)
    assert made(-FLAT, scale="none", noise_snr=10)[0].mean() == pytest.approx(-50, rel=1e-3)


def test_a_draw_follows_from_seed_picture_and_level_alone():
    (alone,) = made(PICTURE, noise_snr=5)
    assert np.array_equal(alone, made(PICTURE, noise_snr="20,5", smoothing="1,0")[3])
    assert not np.array_equal(alone, made(PICTURE, noise_snr=5, seed=1)[0])
    assert not np.array_equal(alone, made(PICTURE, "another", noise_snr=5)[0])
    low, high = made(FLAT, scale="none", noise_snr=[10, 20])
    assert abs(np.corrcoef(low.ravel(), high.ravel())[0, 1]) < 0.01


def test_smoothing_follows_noise_and_scaling_comes_last():
    (noisy,) = made(PICTURE, noise_snr=2)
    (smooth,) = made(noisy, scale="none", smoothing=1.5)
    expected = np.rint(255 * (smooth - smooth.min()) / np.ptp(smooth))
    assert np.array_equal(made(PICTURE, noise_snr=2, smoothing=1.5, scale="minmax")[0], expected)


def test_smoothing_and_beam_have_their_widths():
    (spot,) = made(POINT, scale="none", smoothing=3)
    assert spot.sum() == pytest.approx(1) and second_moment(spot) == pytest.approx(9, rel=2e-3)
    (spot,) = made(POINT, scale="none", beam=10)
    assert spot[40, 45] / spot[40, 40] == pytest.approx(0.5)


def test_shot_noise_is_poisson():
    (noisy,) = made(FLAT, scale="none", shot_noise=25)
    assert set(np.unique(noisy % 25)) == {0}
    assert noisy.mean() == pytest.approx(50, rel=0.01) and noisy.var() == pytest.approx(25 * 50, rel=0.02)
    assert (noisy == 0).mean() == pytest.approx(np.exp(-2), rel=0.03)


@pytest.mark.parametrize("lens, options", [(0.5, {}), (0.3, {"lens_redshift": 0.3})])
def test_shape_noise_agrees_with_astropy(lens, options):
    cosmos, h, size = FlatLambdaCDM(H0=70, Om0=0.27, Tcmb0=0), 0.7, 10 / 256
    to_lens, to_source = cosmos.angular_diameter_distance([lens, 2])
    between = np.diff(cosmos.comoving_distance([lens, 2]))[0] / 3
    critical = constants.c**2 / (4 * np.pi * constants.G) * to_source / (to_lens * between)
    side = size / h / (1 + lens) * units.Mpc
    galaxies = 30 * ((side / to_lens) * units.rad).to_value(units.arcmin) ** 2
    expected = (0.26 / np.sqrt(galaxies) * critical * side**2).to_value(units.Msun) * h
    plane = Plane(FLAT, redshift=0.5, pixel_size=size, omega_m=0.27)
    (noisy,) = made(plane, scale="none", shape_noise=30, source_redshift=2, beam=3, **options)
    assert noisy.std() == pytest.approx(expected, rel=0.006)  # three standard errors


def test_shape_noise_needs_a_lens():
    with pytest.raises(FeatstoreError, match="--lens-redshift"):
        made(Plane(FLAT, redshift=0, pixel_size=0.04, omega_m=0.3), scale="none", shape_noise=30)
    with pytest.raises(FeatstoreError, match="project"):
        made(PICTURE, shape_noise=30)


def test_rotations_turn_clockwise_and_all_differ():
    turns = made(np.arange(9).reshape(3, 3), rotations=8)
    assert [turn[0].tolist() for turn in turns[:5]] == [[0, 1, 2], [6, 3, 0], [8, 7, 6], [2, 5, 8], [2, 1, 0]]
    assert len({turn.tobytes() for turn in turns}) == 8


def test_tiles_are_floored_and_run_down_each_column():
    tiles = made(PICTURE[:, :11], tiles=3)
    assert [tile.shape for tile in tiles] == [(3, 3)] * 9
    assert np.array_equal(made(PICTURE, tiles="3x2")[3], PICTURE[5:10, 4:8])
    with pytest.raises(FeatstoreError, match="Each tile is 2×2"):
        made(PICTURE, tiles=5)


def test_region():
    assert np.array_equal(made(PICTURE, region="2,1,12,4")[0], PICTURE[1:5, 2:14])
    with pytest.raises(FeatstoreError, match="outside"):
        made(PICTURE, region="3,1,12,4")


@pytest.mark.parametrize("percent", [30, 37, 50, 75, 99])
def test_downsampling_averages_over_areas(percent):
    fine = PICTURE.repeat(percent, 0).repeat(percent, 1)  # an output pixel is 100 × 100 of these
    rows, columns = (side // 100 for side in fine.shape)
    expected = fine[: 100 * rows, : 100 * columns].reshape(rows, 100, columns, 100).mean(axis=(1, 3))
    np.testing.assert_allclose(made(PICTURE, downsample=percent)[0], expected, rtol=1e-12)
    assert set(made(np.full((20, 20), 77), downsample=percent)[0].ravel()) == {77}


def test_normalisation_uses_the_whole_picture_and_clips():
    (even,) = made(PICTURE, normalise="100:20")
    assert (even.mean(), even.std(ddof=1)) == pytest.approx((100, 20))
    assert np.array_equal(made(PICTURE, normalise=(100, 20), tiles=2)[0], even[:5, :7])
    np.testing.assert_allclose(
        made(PICTURE, normalise=200)[0], np.minimum(PICTURE - PICTURE.mean() + 200, 255)
    )


def test_equal_recipes_have_equal_text():
    assert recipes(rotations=4, seed=5, tiles=1, downsample=100, smoothing="0,0.0")[0].to_json() == "{}"
    assert Recipe(smoothing=1).to_json() == Recipe(smoothing=np.float64(1)).to_json()
    grid = recipes(range="0,9.5", noise_snr=5, tiles="2x3", rotations=4, normalise=9, shape_noise=30, seed=3)
    assert len({recipe.to_json() for recipe in grid}) == 24
    assert all(Recipe.from_json(r.to_json()) == replace(r, rotation=r.rotation or None) for r in grid)


@pytest.mark.parametrize(
    "option, values",
    {
        "scale": ["sqrt"],
        "range": ["5", "5,5", "0,inf", "a,b"],
        "noise_snr": [0, "nan", "", []],
        "smoothing": [-1, "inf", "1;2"],
        "tiles": [0, "2x", 1.5, "2x2x2", 1000, "inf"],
        "rotations": [2],
        "region": ["1,2,3", "0,0,0,5", "-1,0,5,5"],
        "downsample": [0, 101],
        "normalise": ["1,0", "1,2,3"],
        "lens_redshift": [0.3],
        "shot_noise": [0, "inf"],
        "beam": [-1],
        "seed": [-1],
    }.items(),
)
def test_wrong_options_are_named(option, values):
    for value in values:
        with pytest.raises(UsageError, match="--" + option.replace("_", "-")):
            recipes(**{option: value})
