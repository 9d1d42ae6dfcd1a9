"""A mixed-radix FFT (decimation in frequency, in place) of as many sequences at once as a vector has lanes.

Libraries transform one or two sequences at a time, and take three times as long at the size of images. A work
array has a row for each sample: a vector of real parts, then one of imaginary parts.
"""

from typing import Any

import numpy as np

from featstore.features.simd import LANES, fma, load, peek, spread, store
from featstore.features.workspace import table, unpadded
from featstore.jit import helper, kernel, leaf

LARGEST_RADIX = 400  # a prime factor p costs p operations per sample; past this, the chirp method wins


@table
def plan(length: int) -> tuple[np.ndarray, ...]:
    """The radices, the roots of unity, and the row of the work array in which each frequency ends up."""
    radices, rest = [], length
    for radix in (4, 2, *range(3, LARGEST_RADIX, 2)):
        while rest % radix == 0:
            radices.append(radix)
            rest //= radix
    radices += [rest] * (rest > 1)
    roots = np.exp(-2j * np.pi * np.arange(length) / length).view(np.float64).reshape(length, 2)
    return np.array(radices, np.int64), roots, np.arange(length, dtype=np.int64).reshape(radices).T.flatten()


@helper
def work_arrays(free: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """A work array, and the spare one that `fft` needs."""
    work, free = unpadded(free, length + LANES, 2 * LANES, np.float64)
    return work, unpadded(free, length + LANES, 2 * LANES, np.float64)[0]


@leaf
def get(work: np.ndarray, row: int) -> tuple[Any, Any]:
    """The real and imaginary parts in a row."""
    return load(work, 0, 2 * LANES * row), load(work, 0, 2 * LANES * row + LANES)


@leaf
def put(work: np.ndarray, row: int, real: Any, imaginary: Any) -> None:
    """Write a row."""
    store(work, 0, 2 * LANES * row, real)
    store(work, 0, 2 * LANES * row + LANES, imaginary)


@leaf
def _put_turned(work: np.ndarray, row: int, real: Any, imaginary: Any, roots: np.ndarray, power: int) -> None:
    if power:
        cos, sin = peek(roots, 0, 2 * power), peek(roots, 0, 2 * power + 1)
        real, imaginary = fma(real, cos, -(imaginary * sin)), fma(real, sin, imaginary * cos)
    put(work, row, real, imaginary)


@leaf
def _butterfly_two(work: np.ndarray, row: int, gap: int, roots: np.ndarray, power: int) -> None:
    (ar, ai), (br, bi) = get(work, row), get(work, row + gap)
    put(work, row, ar + br, ai + bi)
    _put_turned(work, row + gap, ar - br, ai - bi, roots, power)


@leaf
def _butterfly_four(work: np.ndarray, row: int, gap: int, roots: np.ndarray, power: int) -> None:
    (ar, ai), (br, bi) = get(work, row), get(work, row + gap)
    (cr, ci), (dr, di) = get(work, row + 2 * gap), get(work, row + 3 * gap)
    put(work, row, (ar + cr) + (br + dr), (ai + ci) + (bi + di))
    _put_turned(work, row + gap, (ar - cr) + (bi - di), (ai - ci) - (br - dr), roots, power)
    _put_turned(work, row + 2 * gap, (ar + cr) - (br + dr), (ai + ci) - (bi + di), roots, 2 * power)
    _put_turned(work, row + 3 * gap, (ar - cr) - (bi - di), (ai - ci) + (br - dr), roots, 3 * power)


@leaf
def _butterfly_odd(
    work: np.ndarray, row: int, gap: int, roots: np.ndarray, power: int, radix: int, spare: np.ndarray
) -> None:
    """A direct transform. Opposite samples share a cosine by their sum, and a sine by their difference."""
    first_real, first_imaginary = real, imaginary = get(work, row)
    for j in range(1, radix // 2 + 1):
        (ar, ai), (br, bi) = get(work, row + j * gap), get(work, row + (radix - j) * gap)
        put(spare, 2 * j, ar + br, ai + bi)
        put(spare, 2 * j + 1, ar - br, ai - bi)
        real, imaginary = real + (ar + br), imaginary + (ai + bi)
    put(work, row, real, imaginary)
    unit = len(roots) // radix
    for k in range(1, radix // 2 + 1):
        real, imaginary, odd_real, odd_imaginary = first_real, first_imaginary, spread(0.0), spread(0.0)
        angle = 0
        for j in range(1, radix // 2 + 1):
            angle = angle + k * unit if angle + k * unit < len(roots) else angle + k * unit - len(roots)
            cos, sin = peek(roots, angle, 0), peek(roots, angle, 1)
            (sr, si), (dr, di) = get(spare, 2 * j), get(spare, 2 * j + 1)
            real, imaginary = fma(sr, cos, real), fma(si, cos, imaginary)
            odd_real, odd_imaginary = fma(-di, sin, odd_real), fma(dr, sin, odd_imaginary)
        _put_turned(work, row + k * gap, real + odd_real, imaginary + odd_imaginary, roots, k * power)
        _put_turned(
            work,
            row + (radix - k) * gap,
            real - odd_real,
            imaginary - odd_imaginary,
            roots,
            (radix - k) * power,
        )


@kernel("void(f8[:, :], i8[::1], f8[:, ::1], f8[:, :])")
def fft(work: np.ndarray, radices: np.ndarray, roots: np.ndarray, spare: np.ndarray) -> None:
    """Transform `work`. The frequencies end up in the order that `plan` gives."""
    blocks = 1
    for radix in radices:
        gap = len(roots) // (blocks * radix)
        for start in range(0, len(roots), radix * gap):
            if radix == 4:
                for j in range(gap):
                    _butterfly_four(work, start + j, gap, roots, j * blocks)
            elif radix == 2:
                for j in range(gap):
                    _butterfly_two(work, start + j, gap, roots, j * blocks)
            else:
                for j in range(gap):
                    _butterfly_odd(work, start + j, gap, roots, j * blocks, radix, spare)
        blocks *= radix


@leaf
def unmix(work: np.ndarray, rows: np.ndarray, frequency: int) -> tuple[Any, Any, Any, Any]:
    """Two real sequences go through as one complex sequence, and are told apart by their symmetry.

    Returns the real and imaginary parts of the first one's coefficient, then of the second one's.
    """
    (ar, ai), (br, bi) = get(work, rows[frequency]), get(work, rows[-frequency])
    return (ar + br) * 0.5, (ai - bi) * 0.5, (ai + bi) * 0.5, (br - ar) * 0.5
