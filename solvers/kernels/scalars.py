"""Each loss of one row, written once."""

import math
from typing import NamedTuple

from solvers.kernels.elementary import exp_and_less_one, log, log1p
from solvers.kernels.jit import exact_kernel, inlined
from solvers.problem import Array

PIECEWISE, LOGISTIC, POISSON, GAMMA = range(4)
Terms = tuple[float, float, float]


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


@inlined
def _piecewise(loss: Formula, y: float, z: float) -> Terms:
    sign = y if loss.signed else 1.0
    r, kinked = sign * (z - y), loss.softness == 0
    free = r / loss.softness if r != 0 else 0.0
    t = loss.low if free < loss.low else loss.high if free > loss.high else free
    curvature = 1 / loss.softness if (t == free) & (not kinked) else 0.0
    return t * (r - 0.5 * loss.softness * t), sign * t, curvature


@inlined
def _logistic(y: float, z: float) -> Terms:
    margin = y * z
    e = exp_and_less_one(-abs(margin))[0]
    large = 1 / (1 + e)
    wrong = e * large if margin > 0 else large
    return (0.0 if margin > 0 else -margin) + log1p(e), -y * wrong, e * large * large


@inlined
def _poisson(y: float, z: float) -> Terms:
    unit = y if y > 0 else 1.0
    u = z - log(unit)
    ratio, excess = exp_and_less_one(u)
    excess = y * excess if y > 0 else ratio
    return excess - y * u, excess, unit * ratio


@inlined
def _gamma(y: float, z: float) -> Terms:
    u = log(y) - z
    ratio, excess = exp_and_less_one(u)
    return excess - u, -excess, ratio


@inlined
def terms(loss: Formula, y: float, z: float) -> Terms:
    """The value, and its first and second derivatives in z."""
    if loss.family == PIECEWISE:
        return _piecewise(loss, y, z)
    if loss.family == LOGISTIC:
        return _logistic(y, z)
    return _poisson(y, z) if loss.family == POISSON else _gamma(y, z)


@exact_kernel
def fill_terms(
    y: Array, z: Array, values: Array, slopes: Array, curvatures: Array, loss: Formula
) -> None:
    """`terms` of many rows. Only a loop with no choice inside it vectorises."""
    if loss.family == PIECEWISE:
        for i in range(len(y)):
            values[i], slopes[i], curvatures[i] = _piecewise(loss, y[i], z[i])
    elif loss.family == LOGISTIC:
        for i in range(len(y)):
            values[i], slopes[i], curvatures[i] = _logistic(y[i], z[i])
    elif loss.family == POISSON:
        for i in range(len(y)):
            values[i], slopes[i], curvatures[i] = _poisson(y[i], z[i])
    else:
        for i in range(len(y)):
            values[i], slopes[i], curvatures[i] = _gamma(y[i], z[i])


@inlined
def slope_range(loss: Formula, y: float) -> tuple[float, float]:
    """The domain of the conjugate: every slope that the loss takes or approaches."""
    if loss.family == POISSON:
        return -y, math.inf
    if loss.family == GAMMA:
        return -math.inf, 1.0
    low, high = (-1.0, 0.0) if loss.family == LOGISTIC else (loss.low, loss.high)
    return (-high, -low) if loss.signed and y < 0 else (low, high)


@inlined
def divergence(mass: float, log_other: float) -> float:
    """mass log(mass / other) - mass + other, without cancellation."""
    v = log_other - log(mass if mass > 0 else 1.0)
    plain = (mass <= 0) | (v >= 30)
    other, excess = exp_and_less_one(log_other if plain else v)
    return other - mass * (1 + v) if plain else mass * (excess - v)


@exact_kernel
def fill_young_gaps(y: Array, z: Array, slopes: Array, out: Array, loss: Formula) -> None:
    """loss(z) + conjugate(slope) - slope z, for slopes in `slope_range`."""
    if loss.family == PIECEWISE:
        for i in range(len(y)):
            linear = slopes[i] * (z[i] - y[i] - 0.5 * loss.softness * slopes[i])
            out[i] = _piecewise(loss, y[i], z[i])[0] - linear
    elif loss.family == LOGISTIC:
        for i in range(len(y)):
            value, wrong = _logistic(y[i], z[i])[0], -y[i] * slopes[i]
            out[i] = divergence(wrong, -value - y[i] * z[i]) + divergence(1 - wrong, -value)
    elif loss.family == POISSON:
        for i in range(len(y)):
            out[i] = divergence(slopes[i] + y[i], z[i])
    else:
        for i in range(len(y)):
            out[i] = divergence(1 - slopes[i], log(y[i]) - z[i])
