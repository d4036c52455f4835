"""Coordinate descent on a quadratic with l1, l2 and bounds."""

from typing import NamedTuple

import numpy as np

from solvers.kernels.jit import kernel, part
from solvers.kernels.rows import Store, row_add, row_entry, row_span
from solvers.problem import Array, Indices

Separable = tuple[Array, Array, Array, Array]  # l1, l2, lower, upper


class Ties(NamedTuple):
    """Equalities rows x = right, and from `first_ball` on, l1 balls rows |x| <= right.

    An augmented Lagrangian keeps them, and moves their multipliers, the `levels`, after each sweep.
    """

    rows: Array
    right: Array
    first_ball: int
    stiffness: Array
    levels: Array


@kernel
def tie_stiffness(
    rows: Array, diagonal: Array, gradient: Array, x: Array, terms: Separable
) -> Array:
    """A tenth of the typical curvature along each tie, among the entries that are moving."""
    out = np.zeros(len(rows))
    for t in range(len(rows)):
        keenest, ease, count = np.abs(gradient * rows[t]).argmax(), 0.0, 0
        for j in range(len(x)):
            if rows[t, j] != 0 and (
                j == keenest or (x[j] != 0 and terms[2][j] < x[j] < terms[3][j])
            ):
                ease, count = ease + rows[t, j] ** 2 / (diagonal[j] + 1e-300), count + 1
        out[t] = 0.1 * count / ease if ease > 0 else 0.0
    return out


@part
def best_entry(
    terms: Separable, j: int, now: float, slope: float, curvature: float, extra_l1: float
) -> float:
    """The minimum over entry j, given the quadratic's slope and curvature where it is now."""
    l1, l2, lower, upper = terms[0][j] + extra_l1, terms[1][j], terms[2][j], terms[3][j]
    pull = curvature * now - slope
    shrunk = pull - min(max(pull, -l1), l1)
    return min(max(shrunk / (curvature + l2) if shrunk != 0 else 0.0, lower), upper)


@kernel
def gram_sweeps(
    hessian: Array,
    gradient: Array,
    x: Array,
    terms: Separable,
    ties: Ties,
    sweeps: int,
    enough: float,
    overshoot: float,
) -> float:
    """Update x and the gradient in place until a sweep gains under `enough`; give its gain.

    With an `overshoot` of 1 the order is random, since a fixed one crawls when the columns share
    a factor. Above 1 it is fixed, and then overshooting speeds up a nearly singular problem.
    """
    rows, right, first_ball, stiffness, levels = ties
    gain, order, state, over = 0.0, np.arange(len(x)), sweeps, -right
    for t in range(len(rows)):
        for j in range(len(x)):
            over[t] += rows[t, j] * (x[j] if t < first_ball else abs(x[j]))
    for _ in range(sweeps):
        gain = 0.0
        for at in range(len(x)):
            j = at
            if overshoot == 1:
                state = (state * 1103515245 + 12345) % 2**31
                drawn = at + (state * (len(x) - at) >> 31)
                j = order[drawn]
                order[drawn], order[at] = order[at], j
            slope, curvature, extra_l1 = gradient[j], hessian[j, j] / overshoot, 0.0
            for t in range(len(rows)):
                force = rows[t, j] * (levels[t] + stiffness[t] * over[t])
                slope += force if t < first_ball else 0.0
                extra_l1 += 0.0 if t < first_ball else max(force, 0.0)
                curvature += stiffness[t] * rows[t, j] ** 2
            best = best_entry(terms, j, x[j], slope, curvature, extra_l1)
            move = best - x[j]
            if move != 0:
                for t in range(len(rows)):
                    over[t] += rows[t, j] * (move if t < first_ball else abs(best) - abs(x[j]))
                x[j] = best
                gain += 0.5 * (hessian[j, j] + terms[1][j]) * move * move
                factor = gradient.dtype.type(move)
                for k in range(len(x)):
                    gradient[k] += factor * hessian[j, k]
        for t in range(len(rows)):
            change = max(stiffness[t] * over[t], -np.inf if t < first_ball else -levels[t])
            levels[t] += change
            gain += change * over[t]
        if gain <= enough:
            break
    return gain


@kernel
def group_sweeps(
    hessian: Array,
    gradient: Array,
    x: Array,
    terms: tuple[Array, Array, Array],
    order: Indices,
    ends: Indices,
    metric: Array,
    sweeps: int,
) -> float:
    """Proximal steps on one run of `order` at a time, in place; gives the last sweep's gain."""
    (l1, l2, weights), best, gain = terms, np.empty(len(x)), 0.0
    for _ in range(sweeps):
        gain, start = 0.0, 0
        for stop in ends:
            load = 0.0
            for j in order[start:stop]:
                pull = (metric[j] - l2[j]) * x[j] - gradient[j]
                best[j] = pull - min(max(pull, -l1[j]), l1[j])
                load += (best[j] / weights[j]) ** 2 if weights[j] > 0 else np.inf
            kept = 1 - 1 / np.sqrt(load) if load > 1 else 0.0
            for j in order[start:stop]:
                move = kept * best[j] / metric[j] - x[j]
                if move != 0:
                    x[j] += move
                    gain += 0.5 * metric[j] * move * move
                    line = hessian[j]
                    for k in range(len(x)):
                        gradient[k] += move * line[k]
            start = stop
    return gain


@kernel
def column_sweep(
    columns: Store,
    order: Indices,
    weights: Array,
    gradient: Array,
    diagonal: Array,
    x: Array,
    moved: Array,
    terms: Separable,
) -> float:
    """One sweep with the Hessian X' diag(weights) X left implicit; gives its gain.

    `columns` stores X's transpose, `gradient` is the one at the first x, and `moved` is kept
    equal to X times the change in x since then.
    """
    gain = 0.0
    for j in order:
        slope = gradient[j]
        start, stop = row_span(columns, j)
        for position in range(start, stop):
            i, value = row_entry(columns, j, position)
            slope += value * weights[i] * moved[i]
        best = best_entry(terms, j, x[j], slope, diagonal[j], 0.0)
        move = best - x[j]
        if move != 0:
            x[j] = best
            gain += 0.5 * (diagonal[j] + terms[1][j]) * move * move
            row_add(columns, j, move, moved)
    return gain
