"""The Fourier transform."""

import numpy as np

from featstore.features.fft import LARGEST_RADIX, fft, get, plan, put, unmix, work_arrays
from featstore.features.simd import LANES, first, fma, load, reverse, sqrt, store, transposed, where
from featstore.features.workspace import doubles
from featstore.jit import kernel


def fourier(values: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The magnitude of the discrete Fourier transform, with the zero frequency at [0, 0]."""
    height, width = values.shape
    out, free = doubles(free, height, width)
    down, across, half = plan(height), plan(width), height // 2 + 1
    if max(down[0][-1], across[0][-1]) > LARGEST_RADIX:
        np.abs(np.fft.rfft2(values, axes=(1, 0)), out=out[:half])
    else:
        _transform_rows(*_transform_columns(values, *down, free), *across, out[:half])
    _mirror(out)
    return out, free


@kernel("Tuple((f8[:, :], f8[:, :], u1[::1]))(f8[:, :], i8[::1], f8[:, ::1], i8[::1], u1[::1])")
def _transform_columns(
    values: np.ndarray, radices: np.ndarray, roots: np.ndarray, rows: np.ndarray, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The real and imaginary parts of the upper half of the frequencies."""
    height, width = values.shape
    real, free = doubles(free, height // 2 + LANES, width)
    imaginary, free = doubles(free, height // 2 + LANES, width)
    work, spare = work_arrays(free, height)
    for x in range(0, width, 2 * LANES):
        for y in range(height):
            put(work, y, load(values, y, x), load(values, y, x + LANES))
        fft(work, radices, roots, spare)
        for k in range(height // 2 + 1):
            parts = unmix(work, rows, k)
            store(real, k, x, parts[0])
            store(imaginary, k, x, parts[1])
            store(real, k, x + LANES, parts[2])
            store(imaginary, k, x + LANES, parts[3])
    return real, imaginary, free


@kernel("void(f8[:, :], f8[:, :], u1[::1], i8[::1], f8[:, ::1], i8[::1], f8[:, :])")
def _transform_rows(
    real: np.ndarray,
    imaginary: np.ndarray,
    free: np.ndarray,
    radices: np.ndarray,
    roots: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the magnitudes."""
    height, width = out.shape
    work, spare = work_arrays(free, width)
    for y in range(0, height, LANES):
        for x in range(0, width, LANES):
            reals, imaginaries = transposed(real, y, x), transposed(imaginary, y, x)
            for lane in range(LANES):
                put(work, x + lane, reals[lane], imaginaries[lane])
        fft(work, radices, roots, spare)
        for k in range(width):
            re, im = get(work, rows[k])
            store(spare, k, 0, sqrt(fma(re, re, im * im)))
        for x in range(0, width, LANES):
            magnitudes = transposed(spare, x, 0)
            for lane in range(LANES):
                if y + lane < height:
                    store(out, y + lane, x, where(first(width - x, magnitudes[lane]), magnitudes[lane], 0.0))


@kernel("void(f8[:, :])")
def _mirror(out: np.ndarray) -> None:
    """Fill the lower half from the upper: the magnitude at [-y, -x] is that at [y, x]."""
    height, width = out.shape
    for y in range(height // 2 + 1, height):
        for x in range(0, width, LANES):
            value = reverse(load(out, height - y, width - x - LANES + 1))
            store(out, y, x, where(first(width - x, value), value, 0.0))
        out[y, 0] = out[height - y, 0]
    for y in (0, height // 2 if height % 2 == 0 else 0):  # their own mirror images, to the last bit
        for x in range(width // 2 + 1, width):
            out[y, x] = out[y, width - x]
