"""L-BFGS's loops, on the entries that l1 and the bounds leave free to move."""

import numpy as np

from solvers.kernels.descent import Separable
from solvers.kernels.jit import kernel
from solvers.problem import Array, Indices


@kernel
def steepest(x: Array, gradient: Array, terms: Separable, out: Array) -> tuple[float, float]:
    """Fill `out` with the smallest subgradient, the ends of each entry's smooth piece, and
    whether it is free. Gives the gap that l2 would leave, and the worst slope relative to l1.
    """
    l1, l2, lower, upper = terms
    slopes, lows, highs, free = out[0], out[1], out[2], out[3]
    gap = worst = 0.0
    for j in range(len(x)):
        smooth = gradient[j] + l2[j] * x[j]
        rising = smooth + (l1[j] if x[j] >= 0 else -l1[j])
        falling = smooth + (l1[j] if x[j] > 0 else -l1[j])
        up, down = (rising < 0) & (x[j] < upper[j]), (falling > 0) & (x[j] > lower[j])
        slope = slopes[j] = rising if up else falling if down else 0.0
        positive, cornered = (x[j] > 0) | ((x[j] == 0) & up), l1[j] > 0
        lows[j] = 0.0 if cornered & positive & (lower[j] < 0) else lower[j]
        highs[j] = 0.0 if cornered & (not positive) & (upper[j] > 0) else upper[j]
        free[j] = 1.0 if up | down | ((x[j] > lows[j]) & (x[j] < highs[j])) else 0.0
        gap += slope * slope / (2 * l2[j]) if l2[j] > 0 else 0.0
    for j in range(len(x)):
        if l2[j] == 0 and abs(slopes[j]) > worst * l1[j] and l1[j] > 0:
            worst = abs(slopes[j]) / l1[j]
    return gap, worst


@kernel
def unwind(moves: Array, turns: Array, order: Indices, free: Array, q: Array) -> Array:
    """The first loop, newest pair first. Gives each pair's share and its move . turn."""
    found = np.zeros((len(order), 2))
    for k in range(len(order)):
        move, turn = moves[order[k]], turns[order[k]]
        along = bend = 0.0
        for j in range(len(q)):
            along += move[j] * q[j]
            bend += move[j] * free[j] * turn[j]
        if bend > 0:
            share = found[k, 0] = along / bend
            found[k, 1] = bend
            for j in range(len(q)):
                q[j] -= share * free[j] * turn[j]
    return found


@kernel
def rewind(moves: Array, turns: Array, order: Indices, free: Array, q: Array, found: Array) -> None:
    for k in range(len(order) - 1, -1, -1):
        if found[k, 1] > 0:
            move, turn = moves[order[k]], turns[order[k]]
            along = 0.0
            for j in range(len(q)):
                along += turn[j] * q[j]
            share = found[k, 0] - along / found[k, 1]
            for j in range(len(q)):
                q[j] += share * free[j] * move[j]
