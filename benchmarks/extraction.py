"""All 2919 features of one image on one core, beside `charmfeatures` 1.3.1 with its forking turned off.

The images are made from seeds. featstore's time is the median of repeated calls, and that of `charmfeatures`
one call, both as CPU time in the same process. The subset is 73 features of the kind that Merten et al. 2017
select. First use is the wall time of a new Python process up to its first vector.
"""

import math
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness import Row, command
from scipy import ndimage

import featstore
from featstore.features.catalogue import GROUPS

PEER = "charmfeatures"
SUBSET = {  # group: how many of its features
    "Haralick Textures (Edge ())": 20,
    "Zernike Coefficients (Fourier ())": 22,
    "Zernike Coefficients (Fourier (Edge ()))": 11,
    "Zernike Coefficients (Fourier (Wavelet ()))": 11,
    "Tamura Textures (Chebyshev ())": 3,
    "Tamura Textures (Chebyshev (Fourier ()))": 2,
    "Gini Coefficient ()": 1,
    "Gini Coefficient (Fourier ())": 1,
    "Gini Coefficient (Wavelet ())": 1,
    "Gini Coefficient (Edge ())": 1,
}


def quantised(field: np.ndarray, dtype: type = np.uint8) -> np.ndarray:
    return np.round((field - field.min()) / np.ptp(field) * np.iinfo(dtype).max).astype(dtype)


def halo(side: int, particles: int, smoothing: float) -> np.ndarray:
    places = np.random.default_rng(0).standard_t(2, (2, particles)) / 12
    counts = np.histogram2d(*places, bins=side, range=[(-0.5, 0.5)] * 2)[0]
    return quantised(ndimage.gaussian_filter(counts, smoothing))


def texture(*shape: int, dtype: type = np.uint8) -> np.ndarray:
    return quantised(
        ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), (1.5, 1.5, 0)[: len(shape)]),
        dtype,
    )


def cpu_time(function: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return statistics.median(times)


def beside_peer(case: str, image: np.ndarray) -> Row:
    from CharmFeatures import CharmFeatures

    peer = CharmFeatures(forking_executor=False, forking_gabor=False, forking_haralick=False, verbosity=0)
    swapped = image.astype("float32").reshape(image.shape[::-1])  # it takes the width for the height
    seconds = cpu_time(partial(featstore.extract, image), 5 if image.size > 10**6 else 25)
    return Row(f"Extract {case}", "Python", seconds, PEER, cpu_time(partial(peer.get_features, swapped), 1))


def subset(image: np.ndarray) -> Row:
    features = [index for group in GROUPS for index in group.indices[: SUBSET.get(group.name, 0)]]
    part, whole = (cpu_time(partial(featstore.extract, image, chosen), 25) for chosen in (features, None))
    return Row(f"Extract {len(features)} features, 256×256", "Python", part, "all 2919", whole)


def first_use(scratch: Path) -> list[Row]:
    rows = []
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(scratch / "kernels")):
        for case in "First image after installing (compiles)", "First image of a later process":
            seconds, peak = command(
                "-c", "import featstore, numpy; featstore.extract(numpy.eye(256))", program="python"
            )
            rows.append(Row(case, "Python", seconds, peak_bytes=peak))
    return rows


def run(scratch: Path) -> list[Row]:
    featstore.extract(np.eye(3))
    main = {
        "sparse map": halo(256, 20_000, 0),
        "smoothed map": halo(256, 20_000, 2),
        "texture": texture(256, 256),
    }
    others = {
        "256×256 white noise": np.random.default_rng(0).integers(0, 256, (256, 256)),
        "256×256 texture, 16 bits": texture(256, 256, dtype=np.uint16),
        "64×64 texture": texture(64, 64),
        "211×173 texture": texture(211, 173),
        "240×320 grey from RGB": texture(240, 320, 3) @ [0.2989, 0.5870, 0.1140],
        "300×300 texture": texture(300, 300),
        "300×300, 99.7 % zeros": np.pad(texture(16, 16), 142),
        "1024×1024 texture": texture(1024, 1024),
    }
    rows = [beside_peer(f"256×256 {case}", image) for case, image in main.items()]
    ours, theirs = (
        math.prod(times) ** (1 / 3)
        for times in zip(*((r.seconds, r.reference_seconds) for r in rows), strict=True)
    )
    rows.append(Row("Extract 256×256, geometric mean of these three", "Python", ours, PEER, theirs))
    rows += [beside_peer(case, image) for case, image in others.items()]
    return [*rows, subset(main["smoothed map"]), *first_use(scratch)]
