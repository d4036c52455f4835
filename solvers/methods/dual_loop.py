"""The row loop of the methods that keep a dual value for each row and read x off them."""

import math

from solvers.kernels.jit import bare
from solvers.kernels.rows import Store, row_add, row_dot, row_entry, row_span
from solvers.kernels.scalars import LOGISTIC, PIECEWISE, Formula, slope_range, terms
from solvers.methods.proximal import aim, shrink
from solvers.methods.sampled import MEMORY, OFFSET, SHARE, TARGET, SampledRows, look_ahead
from solvers.problem import Array
from solvers.regularizer import Regularizer

Entries = tuple[Array, Array, Array, Array]  # l1, 1 / l2, lower, upper


def uniform_inverse(g: Regularizer) -> float:
    """1 / l2 if g is one l2 on every feature and nothing else, and otherwise 0."""
    is_uniform = g.quadratic and not g.fixed[:-1].any() and (g.l2[:-1] == g.l2[0]).all()
    return float(1 / g.l2[0]) if is_uniform else 0.0


@bare
def _best_slope(loss: Formula, y: float, z: float, old: float, stiffness: float) -> float:
    """The slope t that is the loss's own at z - stiffness (t - old), which maximises the dual."""
    if loss.family == PIECEWISE:
        low, high = slope_range(loss, y)
        free = (z - y + stiffness * old) / max(stiffness + loss.softness, 1e-300)
        return min(max(free, low), high)
    u, low, high, wrong = min(max(z, -30.0), 30.0), -math.inf, math.inf, -y * old
    if loss.family == LOGISTIC and 0 < wrong < 1:  # begin where the old slope was the loss's own
        u, slope, curvature = y * math.log((1 - wrong) / wrong), old, wrong * (1 - wrong)
    else:
        _, slope, curvature = terms(loss, y, u)
    for round_ in range(100):
        over, rate = z - u - stiffness * (slope - old), 1 + stiffness * curvature
        if abs(over) <= 0.1 * rate:  # so near that the tangent will do, and it stays in range
            return slope + curvature * over / rate
        (low, high, _), u = aim((low, high, rate), u, over, round_)
        _, slope, curvature = terms(loss, y, u)
    return slope


@bare
def dual_steps(
    store: Store,
    sampled: SampledRows,
    stiffness: Array,
    share: float,
    is_exact: bool,
    uniform: float,
    entries: Entries,
    pull: Array,
    x: Array,
) -> None:
    """Move each row's slope by `share` of the way to the best one, or to the loss's own.

    `pull` is kept at -X' S slopes, and x at the regularizer's answer to it. With `uniform`,
    x alone is. The intercept moves with its pull, by the last of the inverses.
    """
    table, (l1, inverse, lower, upper) = sampled.table, entries
    for s in range(len(sampled.rows)):
        look_ahead(store, sampled, s)
        i, row = sampled.picks[s], sampled.rows[s]
        y, old, z = (
            table[i, TARGET],
            table[i, MEMORY],
            row_dot(store, row, x) + x[-1] + table[i, OFFSET],
        )
        if is_exact:
            change = share * (_best_slope(sampled.loss, y, z, old, stiffness[i]) - old)
        else:
            change = share * (terms(sampled.loss, y, z)[1] - old)
        if change == 0:
            continue
        table[i, MEMORY] = old + change
        change *= table[i, SHARE] / len(table)
        pull[-1] -= change
        x[-1] -= change * inverse[-1]
        if uniform:
            row_add(store, row, -change * uniform, x)
            continue
        start, stop = row_span(store, row)
        for position in range(start, stop):
            j, value = row_entry(store, row, position)
            pull[j] -= change * value
            x[j] = shrink(pull[j], l1[j], inverse[j], lower[j], upper[j])
