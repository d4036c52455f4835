"""Sequential minimal optimisation: minimise a' (K + diag(ridge)) a / 2 - targets . a in a box."""

import math

import numpy as np

from solvers.kernels.jit import kernel
from solvers.problem import Array, Indices

_FLAT = 1e-12  # stands for the curvature along two equal rows


@kernel
def _line(K: Array, active: Indices, i: int, slots: Indices, cache: Array, spare: int) -> Array:
    """Row i of the active part of K, in single precision, which is enough to steer.

    `slots` says where each row is in the cache, and last how many are. The first two places
    are spares, for when it is full.
    """
    count, slot = len(active), slots[i]
    if slot == 0:
        slot = spare
        if (slots[-1] + 3) * count <= len(cache):
            slots[i] = slot = slots[-1] + 2
            slots[-1] += 1
        whole, line = K[active[i]], cache[slot * count :]
        for k in range(count):
            line[k] = whole[active[k]] if whole[active[k]] > 1e-30 else 0.0
    return cache[slot * count : (slot + 1) * count]


@kernel
def _largest(values: Array) -> int:
    """Where the largest is, of values not below 0. As integers, their bits vectorise."""
    bits, top = values.view(np.int64), 0
    for k in range(len(bits)):
        top = max(top, bits[k])
    for k in range(len(bits)):
        if bits[k] == top:
            return k
    return 0


@kernel
def pair_steps(
    K: Array,
    active: Indices,
    a: Array,
    gradient: Array,
    ridge: Array,
    box: tuple[Array, Array],
    keeps_sum: bool,
    limit: int,
    enough: float,
    cache: Array,
) -> int:
    """Update the `active` entries, which all but K hold, until none is `enough` from optimal.

    With `keeps_sum`, the steepest entry rises and the one that then gains most falls; otherwise
    one entry moves at a time. K's diagonal is 1. Gives the number of steps.
    """
    (low, high), count = box, len(active)
    scores, slots = np.empty(count), np.zeros(count + 1, np.int64)
    falling = np.zeros(count, np.float32)
    ceiling = np.abs(gradient).max()
    for step in range(limit):
        for k in range(count):
            up = max(ceiling * keeps_sum - gradient[k], 0.0) if a[k] < high[k] else 0.0
            down = gradient[k] if (a[k] > low[k]) & (not keeps_sum) else 0.0
            scores[k] = max(up, down)
        i = j = _largest(scores)
        if scores[i] == 0:
            return step
        rising = _line(K, active, i, slots, cache, np.int64(0))
        least, own = gradient[i], 2 + ridge[i] + _FLAT
        if keeps_sum:
            for k in range(count):
                fall = max(gradient[k] - least, 0.0) if a[k] > low[k] else 0.0
                scores[k] = fall * fall / (own + ridge[k] - 2 * rising[k]) if fall > enough else 0.0
            j = _largest(scores)
            if scores[j] == 0:
                return step
            falling = _line(K, active, j, slots, cache, np.int64(1))
            move = (gradient[j] - least) / (own + ridge[j] - 2 * rising[j])
            move = min(move, high[i] - a[i], a[j] - low[j])
            a[j] = low[j] if move == a[j] - low[j] else a[j] - move
            a[i] = high[i] if move == high[i] - a[i] else a[i] + move
            gradient[j] -= ridge[j] * move
        elif math.fabs(least) <= enough:
            return step
        else:
            before, a[i] = a[i], min(max(a[i] - least / (1 + ridge[i]), low[i]), high[i])
            move = a[i] - before
        gradient[i] += ridge[i] * move
        for k in range(count):
            gradient[k] += move * (rising[k] - falling[k])
    return limit
