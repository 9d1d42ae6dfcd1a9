"""Options that say how a picture is prepared before its features are computed."""

from typing import Annotated, Any

import typer


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


Page = Annotated[str | None, _option("N|all", "Pages of a stack, from 0. Each is a row.")]
Channel = Annotated[
    str | None, _option("N|all", "Channels, from 0; or red, green, blue, grey. Each is a row.")
]
Hdu = Annotated[str | None, _option("N|NAME|all", "HDUs of a FITS file. Each is a row.")]
Scale = Annotated[
    str | None, _option("none|minmax|log|asinh", "Stretch to 8 bits. Default: integers as stored.")
]
Range = Annotated[str | None, _option("LOW,HIGH", "The values that become 0 and 255 in every image.")]
NoiseSnr = Annotated[
    str | None, _option("LIST", "Add white noise at these signal-to-noise ratios; inf is none.")
]
Smoothing = Annotated[str | None, _option("LIST", "Smooth by Gaussians of these σ, in pixels.")]
Tiles = Annotated[str | None, _option("N|CxR", "Cut each image into a grid of tiles.")]
Rotations = Annotated[
    int | None, _option("4|8", "Store the quarter turns, or those and their mirror images.")
]
Region = Annotated[str | None, _option("X,Y,W,H", "Keep only this rectangle.")]
Downsample = Annotated[float | None, _option("PERCENT", "Shrink to this size.")]
Normalise = Annotated[str | None, _option("MEAN[,SD]", "Shift to this mean, and scale to this deviation.")]
ShotNoise = Annotated[
    float | None, _option("VALUE", "Add shot noise of counts that each add this to a pixel.")
]
Beam = Annotated[float | None, _option("FWHM", "Blur by a Gaussian beam of this width, in pixels.")]
