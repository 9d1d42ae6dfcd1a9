"""Write the sample images in data/galaxies: noisy pictures of model galaxies, in three classes."""

from pathlib import Path

import numpy as np
from PIL import Image

SIDE = 64
PER_CLASS = 20
SKY, PEAK = 4.0, 90.0  # mean counts per pixel


def disc(rng: np.random.Generator, offset: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Radius, in scale lengths, and angle in the plane of a randomly tilted disc."""
    y, x = np.indices((SIDE, SIDE)) - SIDE / 2 + rng.normal(0, 1 + offset, (2, 1, 1))
    turned = (x + 1j * y) * np.exp(2j * np.pi * rng.random())
    plane = turned.real + 1j * turned.imag / rng.uniform(0.6, 1)
    return np.abs(plane) / rng.uniform(7, 10), np.angle(plane)


def elliptical(rng: np.random.Generator) -> np.ndarray:
    return np.exp(-(disc(rng)[0] ** rng.uniform(0.7, 1.1)))


def spiral(rng: np.random.Generator) -> np.ndarray:
    radius, angle = disc(rng)
    arms = np.cos(2 * angle - rng.uniform(4, 7) * np.log(radius + 0.3))
    return np.exp(-radius) * (1 + rng.uniform(0.4, 0.9) * arms * np.tanh(2 * radius))


def irregular(rng: np.random.Generator) -> np.ndarray:
    knots = sum(rng.uniform(0.2, 0.6) * np.exp(-4 * disc(rng, offset=7)[0]) for _ in range(8))
    return 0.6 * np.exp(-disc(rng)[0]) + knots


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for model in (elliptical, spiral, irregular):
        folder = Path(__file__).parent / "galaxies" / model.__name__
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(PER_CLASS):
            counts = rng.poisson(SKY + PEAK * rng.uniform(0.7, 1.5) * model(rng))
            Image.fromarray(counts.clip(0, 255).astype(np.uint8)).save(
                folder / f"{number:02}.png", optimize=True
            )
