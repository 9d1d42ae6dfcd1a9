"""The recipe of a row: all that is done to a picture before its features are computed."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from featstore.errors import UsageError

SCALES = ("none", "minmax", "log", "asinh")
SOURCE_REDSHIFT = 1.0  # near the median of deep lensing surveys
ELLIPTICITY = 0.26  # dispersion of one component of galaxies' intrinsic ellipticity
MAX_SMOOTHING = 1000.0  # pixels
MAX_TILES = 10_000  # per picture


class ShapeNoise(NamedTuple):
    """A weak-lensing survey. Without a lens redshift, the lens is at the redshift of its snapshot."""

    galaxies: float  # per square arcminute
    source_redshift: float = SOURCE_REDSHIFT
    lens_redshift: float | None = None
    ellipticity: float = ELLIPTICITY


@dataclass(frozen=True)
class Recipe:
    """One row's preparation. `featstore.images.preparation.prepare` gives the order of the steps."""

    scale: str = "none"
    range: tuple[float, float] | None = None  # in place of the picture's own minimum and maximum
    noise_snr: float = math.inf
    smoothing: float = 0.0  # σ in pixels
    seed: int | None = None  # only where a draw is made
    region: tuple[int, int, int, int] | None = None  # x, y, width, height
    downsample: float | None = None  # per cent
    normalise: tuple[float, ...] | None = None  # the mean, and perhaps the standard deviation
    shape_noise: ShapeNoise | None = None
    shot_noise: float | None = None  # what one particle adds to a pixel
    beam: float | None = None  # FWHM in pixels
    tiles: tuple[int, int] | None = None  # columns, rows
    tile: int | None = None  # column × rows + row
    rotation: int | None = None  # clockwise quarter turns; 4 to 7 turn the mirror image
    # Set where the user has not said how to scale. It changes no pixel, so it is no part of the identity.
    refuse_floats: bool = field(default=False, compare=False)

    @property
    def draws(self) -> bool:
        """Whether the pixels depend on a random draw."""
        return self.noise_snr != math.inf or self.shape_noise is not None or self.shot_noise is not None

    @property
    def shrinks(self) -> bool:
        """Whether a row has fewer pixels than its picture."""
        return any((self.region, self.downsample, self.tiles))

    @lru_cache(MAX_TILES)  # noqa: B019  (asked for several times per row; recipes are few and small)
    def to_json(self) -> str:
        """The fields that change the pixels, as text that is equal for equal recipes."""
        values = {
            each.name: _plain(getattr(self, each.name))
            for each in fields(self)
            if each.compare and getattr(self, each.name) != each.default
        }
        if not self.rotation:
            values.pop("rotation", None)
        if not self.draws:
            values.pop("seed", None)
        return json.dumps(values, sort_keys=True, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "Recipe":
        """The recipe that `to_json` wrote."""
        values = json.loads(text)
        values.update({name: tuple(value) for name, value in values.items() if isinstance(value, list)})
        if "shape_noise" in values:
            values["shape_noise"] = ShapeNoise(*values["shape_noise"])
        return cls(**values)


def recipes(
    *,
    scale: str | None = None,
    range: Any = None,
    noise_snr: Any = None,
    smoothing: Any = None,
    seed: int = 0,
    tiles: Any = None,
    rotations: int | None = None,
    region: Any = None,
    downsample: float | None = None,
    normalise: Any = None,
    shape_noise: float | None = None,
    source_redshift: float | None = None,
    lens_redshift: float | None = None,
    ellipticity: float | None = None,
    shot_noise: float | None = None,
    beam: float | None = None,
) -> list[Recipe]:
    """Check users' options and expand them into one recipe per row of a picture.

    An option with several values is a sequence or the text typed on the command line, such as "0,1,2".

    Parameters
    ----------
    scale : {"none", "minmax", "log", "asinh"}, optional
        The stretch to 8 bits. With neither `scale` nor `range`, floating-point pictures are refused.
    range : (low, high), optional
        The values that become 0 and 255 in every picture.
    noise_snr, smoothing : float or sequence of float, optional
        Signal-to-noise ratios per pixel, and Gaussian σ in pixels. Every pair gives a row.
    seed : int
        Seed of the noise.
    tiles : int or (columns, rows) or "CxR", optional
    rotations : {4, 8}, optional
        The quarter turns, or those and their mirror images.
    region : (x, y, width, height), optional
    downsample : float, optional
        The size to shrink to, in per cent.
    normalise : mean or (mean, deviation), optional
    shape_noise : float, optional
        Source galaxies per square arcminute; see `ShapeNoise` for the next three.
    source_redshift, lens_redshift, ellipticity : float, optional
    shot_noise : float, optional
        The mass of one particle, or in general what one count adds to a pixel.
    beam : float, optional
        The FWHM of a Gaussian beam, in pixels.

    Returns
    -------
    list of Recipe
        By noise level, smoothing, rotation and tile (fastest), the order in which `prepare` reuses most.
    """
    if seed < 0:
        raise UsageError(f"--seed takes a whole number from 0, not {seed}.")
    base = Recipe(
        *_scaling(scale, range),
        region=_region(region),
        downsample=_downsample(downsample),
        normalise=_normalise(normalise),
        shape_noise=_survey(shape_noise, source_redshift, lens_redshift, ellipticity),
        shot_noise=_positive(shot_noise, "--shot-noise"),
        beam=_positive(beam, "--beam", MAX_SMOOTHING),
        tiles=_tiles(tiles),
        refuse_floats=scale is None and range is None,
    )
    grid = product(_noise_levels(noise_snr), _smoothings(smoothing), _turns(rotations), _pieces(base.tiles))
    rows = (
        replace(base, noise_snr=snr, smoothing=sigma, rotation=turn, tile=tile)
        for snr, sigma, turn, tile in grid
    )
    return [replace(row, seed=int(seed)) if row.draws else row for row in rows]


def _plain(value: Any) -> Any:
    """Whole numbers as integers, so that 1 and 1.0 are written alike."""
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str):
        return value
    return int(value) if value == int(value) else float(value)


def _numbers(given: Any, option: str, form: str, separators: str = ",") -> list[float]:
    if isinstance(given, str):
        items: Iterable[Any] = re.split(f"[{separators}]", given)
    else:
        items = given if isinstance(given, Iterable) else [given]
    try:
        numbers = [float(item) for item in items]
    except (TypeError, ValueError):
        numbers = []
    _require(bool(numbers) and not any(map(math.isnan, numbers)), option, form, given)
    return numbers


def _require(condition: bool, option: str, form: str, given: Any) -> None:
    if not condition:
        raise UsageError(f"{option} takes {form}, not {given!r}.")


def _positive(given: Any, option: str, most: float = math.inf) -> float | None:
    if given is None:
        return None
    form = "one number above 0" + (f", at most {most:g}" if most < math.inf else "")
    number, *more = _numbers(given, option, form)
    _require(not more and 0 < number <= most and math.isfinite(number), option, form, given)
    return number


def _scaling(scale: str | None, given: Any) -> tuple[str, tuple[float, float] | None]:
    name = scale.lower() if scale is not None else "none" if given is None else "minmax"
    _require(name in SCALES, "--scale", "one of " + ", ".join(SCALES), scale)
    if given is None:
        return name, None
    if name == "none":
        raise UsageError("--range scales the pixels, so it cannot go with --scale none.")
    form = "LOW,HIGH with LOW below HIGH"
    limits = _numbers(given, "--range", form)
    _require(len(limits) == 2 and 0 < limits[1] - limits[0] < math.inf, "--range", form, given)
    return name, (limits[0], limits[1])


def _noise_levels(given: Any) -> list[float]:
    form = "signal-to-noise ratios above 0 (inf for no noise)"
    levels = [math.inf] if given is None else _numbers(given, "--noise-snr", form)
    _require(min(levels) > 0, "--noise-snr", form, given)
    return list(dict.fromkeys(levels))


def _smoothings(given: Any) -> list[float]:
    form = f"widths from 0 to {MAX_SMOOTHING:g} pixels"
    widths = [0.0] if given is None else _numbers(given, "--smoothing", form)
    _require(min(widths) >= 0 and max(widths) <= MAX_SMOOTHING, "--smoothing", form, given)
    return list(dict.fromkeys(map(abs, widths)))


def _turns(given: int | None) -> Iterable[int | None]:
    _require(given in (None, 1, 4, 8), "--rotations", "4 or 8", given)
    return [None] if given is None or given == 1 else range(int(given))


def _pieces(grid: tuple[int, int] | None) -> Iterable[int | None]:
    return range(grid[0] * grid[1]) if grid else [None]


def _tiles(given: Any) -> tuple[int, int] | None:
    if given is None:
        return None
    form = f"N or COLUMNSxROWS, such as 3 or 3x2, for at most {MAX_TILES:,} tiles"
    counts = _numbers(given, "--tiles", form, "xX×,")
    whole = len(counts) <= 2 and all(count >= 1 and count.is_integer() for count in counts)
    _require(whole and counts[0] * counts[-1] <= MAX_TILES, "--tiles", form, given)
    return (int(counts[0]), int(counts[-1])) if max(counts) > 1 else None


def _region(given: Any) -> tuple[int, int, int, int] | None:
    if given is None:
        return None
    form = "X,Y,WIDTH,HEIGHT in whole pixels"
    box = _numbers(given, "--region", form)
    whole = len(box) == 4 and all(side >= 0 and side.is_integer() for side in box)
    _require(whole and min(box[2:]) > 0, "--region", form, given)
    return int(box[0]), int(box[1]), int(box[2]), int(box[3])


def _downsample(given: Any) -> float | None:
    percent = _positive(given, "--downsample", 100)
    return None if percent == 100 else percent


def _normalise(given: Any) -> tuple[float, ...] | None:
    if given is None:
        return None
    form = "MEAN or MEAN,DEVIATION with a deviation above 0"
    moments = _numbers(given, "--normalise", form, ",:")
    valid = len(moments) <= 2 and all(map(math.isfinite, moments)) and min(moments[1:], default=1) > 0
    _require(valid, "--normalise", form, given)
    return tuple(moments)


def _survey(galaxies: Any, source: Any, lens: Any, ellipticity: Any) -> ShapeNoise | None:
    density = _positive(galaxies, "--shape-noise")
    if density is None:
        if (source, lens, ellipticity) != (None, None, None):
            raise UsageError("--source-redshift, --lens-redshift and --ellipticity need --shape-noise.")
        return None
    survey = ShapeNoise(
        density,
        _positive(source, "--source-redshift") or SOURCE_REDSHIFT,
        _positive(lens, "--lens-redshift"),
        _positive(ellipticity, "--ellipticity") or ELLIPTICITY,
    )
    if survey.lens_redshift is not None and survey.lens_redshift >= survey.source_redshift:
        raise UsageError("The sources must lie behind the lens: raise --source-redshift.")
    return survey
