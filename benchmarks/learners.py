"""Learners and prediction.

`auto` is trained on 16,000 × 2919 heavy-tailed synthetic features: four classes with a weak signal, in 200
groups like haloes and their counterparts. Its reference is one Gram matrix of those rows, which any exact
kernel method would have to compute. `predict` runs as a command on 200 textures of 256×256 pixels, against
extracting all their features in this process on the same cores, with no reading and no classifier.
"""

from pathlib import Path

import numpy as np
from harness import Row, best_of, command
from PIL import Image
from scipy.ndimage import gaussian_filter

import featstore
from featstore.classifiers import methods
from featstore.workers import usable_cores

ROWS, GROUPS, FACTORS = 16_000, 200, 100
IMAGES, SIDE = 200, 256


def run(scratch: Path) -> list[Row]:
    return [training(), *prediction(scratch)]


def training() -> Row:
    rng = np.random.default_rng(0)
    classes, groups = np.arange(ROWS) % 4, np.arange(ROWS) * GROUPS // ROWS
    factors = rng.normal(size=(GROUPS, FACTORS))[groups] + rng.normal(size=(ROWS, FACTORS))
    factors[np.arange(ROWS), classes] += 1
    matrix = (factors @ rng.normal(size=(FACTORS, 2919)) / FACTORS**0.5).astype(np.float32)
    matrix = np.exp(matrix + rng.standard_normal(matrix.shape, np.float32))
    seconds = best_of(lambda: methods.fit("auto", matrix, classes, groups=groups), 1)
    gram = best_of(lambda: matrix @ matrix.T, 1)
    return Row(f"Train auto on {ROWS:,} × 2919", "Python", seconds, "one Gram matrix", gram)


def prediction(scratch: Path) -> list[Row]:
    rng = np.random.default_rng(0)
    images = [gaussian_filter(rng.normal(size=(SIDE, SIDE)), 1 + n % 2 / 10) for n in range(IMAGES)]
    images = [(128 + 100 * image).clip(0, 255).astype(np.uint8) for image in images]
    for number, image in enumerate(images):
        (folder := scratch / "textures" / str(number % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.tif")
    store = featstore.open(scratch / "learners.store", create=True)
    store.ingest(scratch / "textures")
    each = best_of(lambda: [featstore.extract(image) for image in images[:10]]) / 10
    rows = []
    for name, options in {"wnd": {"top": 73}, "auto": {"method": "auto"}}.items():
        store.classify(save=name, folds=2, **options)
        seconds, peak = command("predict", store.path, name, scratch / "textures", "--format", "json")
        case = f"Predict {IMAGES} images by " + ("WND with 73 features" if name == "wnd" else name)
        rows.append(Row(case, "CLI", seconds, "bare extraction", each * IMAGES / usable_cores(), peak))
    return rows
