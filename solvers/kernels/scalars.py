"""Each loss of one row, written once."""

import math
from typing import NamedTuple

from solvers.kernels.jit import exact_kernel

PIECEWISE, LOGISTIC, POISSON, GAMMA = range(4)


class Formula(NamedTuple):
    """A loss as the kernels take it.

    The piecewise family is the largest t r - softness t^2 / 2 over t in [low, high], where r is
    z - y, or y z - 1 if `signed`. That covers six losses, and softness smooths a kinked one.
    """

    family: int
    low: float = 0.0
    high: float = 0.0
    softness: float = 0.0
    signed: bool = False


@exact_kernel
def terms(loss: Formula, y: float, z: float) -> tuple[float, float, float]:
    """The value, and its first and second derivatives in z."""
    if loss.family == PIECEWISE:
        sign = y if loss.signed else 1.0
        r = sign * (z - y)
        if loss.softness == 0:
            t = loss.high if r > 0 else loss.low if r < 0 else 0.0
            return t * r, sign * t, 0.0
        free = r / loss.softness
        t = min(max(free, loss.low), loss.high)
        return t * (r - 0.5 * loss.softness * t), sign * t, (t == free) / loss.softness
    if loss.family == LOGISTIC:
        margin = y * z
        e = math.exp(-abs(margin))
        large = 1 / (1 + e)
        wrong = e * large if margin > 0 else large
        # log is twice as fast as log1p, and the series is exact where log is not.
        tail = math.log(1 + e) if e > 1e-3 else e * (1 - e * (0.5 - e * (1 / 3 - e * 0.25)))
        return max(-margin, 0.0) + tail, -y * wrong, e * large * large
    if loss.family == POISSON:
        mean = math.exp(z)
        if y == 0:
            return mean, mean, mean
        u = z - math.log(y)
        excess = mean - y if y < 100 else y * math.expm1(u)
        return excess - y * u, excess, mean
    u = math.log(y) - z
    excess = math.expm1(u)
    return excess - u, -excess, excess + 1


@exact_kernel
def slope_range(loss: Formula, y: float) -> tuple[float, float]:
    """The domain of the conjugate: every slope that the loss takes or approaches."""
    if loss.family == POISSON:
        return -y, math.inf
    if loss.family == GAMMA:
        return -math.inf, 1.0
    low, high = (-1.0, 0.0) if loss.family == LOGISTIC else (loss.low, loss.high)
    return (-high, -low) if loss.signed and y < 0 else (low, high)


@exact_kernel
def _divergence(mass: float, log_other: float) -> float:
    """mass log(mass / other) - mass + other, without cancellation."""
    if mass <= 0:
        return math.exp(log_other)
    v = log_other - math.log(mass)
    return mass * (math.expm1(v) - v) if v < 30 else math.exp(log_other) - mass * (1 + v)


@exact_kernel
def young_gap(loss: Formula, y: float, z: float, slope: float) -> float:
    """loss(z) + conjugate(slope) - slope z, for a slope in `slope_range`."""
    if loss.family == PIECEWISE:
        return terms(loss, y, z)[0] - slope * (z - y - 0.5 * loss.softness * slope)
    if loss.family == LOGISTIC:
        value = terms(loss, y, z)[0]
        return _divergence(-y * slope, -value - y * z) + _divergence(1 + y * slope, -value)
    if loss.family == POISSON:
        return _divergence(slope + y, z)
    return _divergence(1 - slope, math.log(y) - z)
