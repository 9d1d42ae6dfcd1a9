"""Elementary functions of vectors, where the C library would take one number at a time."""

import math
from typing import Any

import numpy as np

from featstore.features.simd import convert, fma, reinterpret, rough_reciprocal_root, where
from featstore.jit import leaf

_TAN_EIGHTH = math.tan(math.pi / 8)
_ROOT_HALF = int(np.float32(math.sqrt(0.5)).view(np.int32))
_MANTISSA_BITS = 23


@leaf
def arctan2(y: Any, x: Any) -> Any:
    """The angle of (x, y) ≠ (0, 0) in float64 within 1e-11, and to the last bit at multiples of π/4."""
    small, large = min(abs(x), abs(y)), max(abs(x), abs(y))
    turned = small > _TAN_EIGHTH * large  # then measure from the diagonal
    t = where(turned, small - large, small) / where(turned, small + large, large)
    square = t * t
    series = fma(square, -1 / 23, 1 / 21)
    for coefficient in (-1 / 19, 1 / 17, -1 / 15, 1 / 13, -1 / 11, 1 / 9, -1 / 7, 1 / 5, -1 / 3, 1.0):
        series = fma(series, square, coefficient)
    angle = t * series
    angle = where(turned, angle + math.pi / 4, angle)
    angle = where(abs(y) > abs(x), math.pi / 2 - angle, angle)
    angle = where(x < 0, math.pi - angle, angle)
    return where(y < 0, -angle, angle)


@leaf
def log1p(x: Any) -> Any:
    """ln(1 + x) of float32 values x ≥ 0, as e ln 2 + 2 artanh((m - 1) / (m + 1)) where 1 + x = m 2^e."""
    bits = reinterpret(x + 1, np.int32)
    exponent = (bits - _ROOT_HALF) >> _MANTISSA_BITS
    excess = where(exponent == 0, x, reinterpret(bits - (exponent << _MANTISSA_BITS), np.float32) - 1)
    t = excess / (excess + 2)
    square = t * t
    series = fma(fma(fma(square, 2 / 7, 2 / 5), square, 2 / 3), square, 2)
    return fma(convert(exponent, np.float32), math.log(2), t * series)


@leaf
def reciprocal_root(x: Any) -> Any:
    """1 / √x within 1e-12, of float64 values in the range of float32: an estimate, then one cubic step."""
    estimate = rough_reciprocal_root(x)
    error = fma(-x * estimate, estimate, 1)
    return fma(estimate * error, fma(error, 3 / 8, 1 / 2), estimate)
