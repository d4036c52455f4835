"""L-BFGS's loops, on the entries that l1 and the bounds leave free to move."""

import numpy as np

from solvers.kernels.descent import Separable
from solvers.kernels.jit import kernel
from solvers.kernels.machine import bits_of, from_bits
from solvers.problem import Array, Indices


@kernel
def steepest(
    x: Array, gradient: Array, terms: Separable, slopes: Array, free: Array
) -> tuple[float, float]:
    """Fill in the smallest subgradient, and whether each entry is free to move.

    Gives the gap that l2 would leave, and the worst slope relative to l1.
    """
    l1s, l2s, lowers, uppers = terms
    for j in range(len(x)):
        at, l1, lower, upper = x[j], l1s[j], lowers[j], uppers[j]
        smooth = gradient[j] + l2s[j] * at
        rising, falling = smooth + (l1 if at >= 0 else -l1), smooth + (l1 if at > 0 else -l1)
        up, down = (rising < 0) & (at < upper), (falling > 0) & (at > lower)
        slopes[j] = rising if up else falling if down else 0.0
        free[j] = up | down | ((at > lower) & (at < upper) & ((at != 0) | (l1 == 0)))
    gap, worst = 0.0, 0  # as whole numbers, the bits of the shares have a maximum that vectorises
    for j in range(len(x)):
        slope, l1, l2 = slopes[j], l1s[j], l2s[j]
        share = (slope * slope if l2 > 0 else abs(slope)) / (2 * l2 if l2 > 0 else l1)
        gap += share if l2 > 0 else 0.0
        worst = max(worst, bits_of(share if (l2 == 0) & (l1 > 0) else 0.0))
    return gap, from_bits(worst)


@kernel
def advance(
    x: Array, slopes: Array, move: Array, length: float, terms: Separable, out: Array
) -> tuple[float, float]:
    """Step against `move` within the orthant; give the fall that the slopes promise, and g."""
    l1s, l2s, lowers, uppers = terms
    promised = penalty = 0.0
    for j in range(len(x)):
        at, slope, l1, lower, upper = x[j], slopes[j], l1s[j], lowers[j], uppers[j]
        new = at - length * move[j]
        positive = (at > 0) | ((at == 0) & (slope < 0))
        new = 0.0 if (l1 > 0) & ((new > 0) != positive) else new
        out[j] = new = lower if new < lower else upper if new > upper else new
        promised += slope * (at - new)
        penalty += l1 * abs(new) + 0.5 * l2s[j] * new * new
    return promised, penalty


@kernel
def remember(
    moves: Array, turns: Array, at: int, last: int, ends: tuple[Array, ...], l2: Array
) -> bool:
    """Store the step between two points and their gradients; False if there was none.

    Where the objective is nearly quadratic, the pair is first made conjugate to pair `last`, which
    is what an exact line search would have done.
    """
    (x, new_x, gradient, new_gradient), move, turn = ends, moves[at], turns[at]
    size = 0.0
    for j in range(len(x)):
        step = new_x[j] - x[j]
        move[j], turn[j] = step, new_gradient[j] - gradient[j] + l2[j] * step
        size += abs(step)
    old_move, old_turn = moves[last], turns[last]
    own = old = forth = back = 0.0
    for j in range(len(x)):
        s, y = np.float64(move[j]), np.float64(turn[j])
        own, old = own + s * y, old + np.float64(old_move[j]) * old_turn[j]
        forth, back = forth + s * old_turn[j], back + y * old_move[j]
    if 0 < forth * back < 0.999 * own * old and (forth - back) ** 2 < 4e-4 * own * old:
        share = np.float32(forth / old)
        for j in range(len(x)):
            move[j] -= share * old_move[j]
            turn[j] -= share * old_turn[j]
    return size > 0


@kernel
def unwind(moves: Array, turns: Array, order: Indices, free: Array, q: Array) -> Array:
    """The first loop, newest pair first. Gives each pair's share and its move . turn."""
    found = np.zeros((len(order), 2))
    for k in range(len(order)):
        move, turn = moves[order[k]], turns[order[k]]
        along = bend = 0.0
        for j in range(len(q)):
            s, y = np.float64(move[j]), turn[j]
            along += s * q[j]
            bend += s * y if free[j] else 0.0
        if bend > 0:
            share = found[k, 0] = along / bend
            found[k, 1] = bend
            for j in range(len(q)):
                y = turn[j]
                q[j] -= share * y if free[j] else 0.0
    return found


@kernel
def rewind(
    moves: Array, turns: Array, order: Indices, free: Array, q: Array, found: Array, scale: float
) -> None:
    """Scale q, and run the second loop."""
    for j in range(len(q)):
        q[j] *= scale if free[j] else 0.0
    for k in range(len(order) - 1, -1, -1):
        if found[k, 1] > 0:
            move, turn = moves[order[k]], turns[order[k]]
            along = 0.0
            for j in range(len(q)):
                along += turn[j] * q[j]
            share = found[k, 0] - along / found[k, 1]
            for j in range(len(q)):
                s = move[j]
                q[j] += share * s if free[j] else 0.0


@kernel
def deflate(vector: Array, inverse: Array, means: Array, free: Array) -> None:
    """Solve, in place, with a diagonal given as its `inverse`, plus the means times themselves."""
    along, weight = 0.0, 1.0
    for j in range(len(vector)):
        mean, entry = means[j], vector[j] * inverse[j]
        along += mean * entry
        weight += mean * mean * inverse[j] * free[j]
    share = along / weight
    for j in range(len(vector)):
        vector[j] = (vector[j] - share * means[j] * free[j]) * inverse[j]
