"""exp and log to about an ulp, with no calls or jumps, so that loops over rows vectorise.

The C library's versions take one number at a time, which costs more than reading the row.
"""

import math

from solvers.kernels.jit import inlined
from solvers.kernels.machine import bits_of, from_bits

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first times k is exact
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest whole number in the low bits
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, 1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(21, 1, -2))
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


@inlined
def exp_and_less_one(x: float) -> tuple[float, float]:
    """exp(x) and exp(x) - 1. The first is 0 below -708 and infinite above 709.4."""
    x = -709.0 if x < -709.0 else 710.0 if x > 710.0 else x
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    series = 0.0
    for term in _EXP_SERIES:
        series = series * r + term
    series, power = r + r * r * series, from_bits((bits_of(rounded) + 1023) << 52)
    value = power * (1 + series)
    return value, power * series + (power - 1) if k < 60 else value


@inlined
def _log_near_one(f: float) -> float:
    """log(1 + f) for 1 + f between the roots of a half and of two."""
    s = f / (2 + f)
    series = 0.0
    for term in _ATANH_SERIES:
        series = (series + term) * (s * s)
    return f - s * (f - series)


@inlined
def log(x: float) -> float:
    """For finite x above 0."""
    tiny = x < 1e-300
    bits = bits_of(x * 2.0**100 if tiny else x)
    k = (bits - _ROOT_HALF_BITS) >> 52
    power = k - (100.0 if tiny else 0.0)
    return power * _LN2_HIGH + (_log_near_one(from_bits(bits - (k << 52)) - 1) + power * _LN2_LOW)


@inlined
def log1p(x: float) -> float:
    """For x from 0 to 1."""
    high = x > 0.4142
    return _log_near_one((x - 1) / 2 if high else x) + (math.log(2) if high else 0.0)
