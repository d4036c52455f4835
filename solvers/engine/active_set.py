"""A primal-dual active-set method: a few factorisations and exact zeros, when it converges."""

import numpy as np
from scipy import sparse

from solvers.engine.linear import Factorisation
from solvers.engine.subproblem import Model, Step
from solvers.feasibility import restore
from solvers.kernels.matrices import principal
from solvers.problem import Array
from solvers.regularizer import Multipliers, Regularizer


def factorisation(model: Model, free: Array, rows: Array) -> Factorisation:
    key = (free.tobytes(), rows.tobytes(), model.g.l2.tobytes())
    if key not in model.factors:
        model.factors.clear()
        at = np.flatnonzero(free)
        matrix = principal(model.hessian, at, np.empty((len(at), len(at))))
        matrix.flat[:: len(at) + 1] += model.g.l2[at]
        root = model.root
        if root is not None:
            root = np.vstack([root[:, at], np.diag(np.sqrt(model.g.l2[at]))])
        model.factors[key] = Factorisation(matrix, rows[:, at], root, model.ridge)
    return model.factors[key]


def newton_step(model: Model) -> Step:
    """The whole answer when g is only l2 and entries held fixed."""
    g, none = model.g, model.g.no_multipliers()
    free, move = ~g.fixed, g.clip(model.x) - model.x
    factors = factorisation(model, free, g.A)
    slope = model.gradient + g.l2 * (model.x + move) + model.times(move)
    move[free] = factors.solve(slope[free], none.rows)[0]
    return Step(g.clip(model.x + move), move, none)


def ball_shares(g: Regularizer, x: Array, pull: Array, levels: Array) -> Array:
    """What each l1 ball, with a multiplier of this level, takes of the pull on each entry."""
    balls = np.zeros(g.ball_masks.shape)
    if len(balls):
        pull = pull - np.clip(pull, *(ends - g.l2 * x for ends in g.subgradients(x)))
    for ball, mask, level in zip(balls, g.ball_masks, levels, strict=True):
        ball += mask * np.where(x == 0, np.clip(pull, -level, level), level * np.sign(x))
        pull -= ball
    return balls


def active_set(model: Model, start: Array, warm: Multipliers | None, limit: int) -> Step | None:
    """Guess which entries and rows are at a corner, solve for the rest, and correct the guess.

    For polyhedral g. An l1 ball adds its multiplier to l1, and its face is one more row.
    """
    g, count = model.g, len(model.g.b)
    A = g.A.toarray() if sparse.issparse(g.A) else g.A
    masks, right = g.ball_masks, np.concatenate([g.b, g.ball_radii])
    equal = np.concatenate([g.equal, np.zeros(len(masks), bool)])
    duals = np.zeros(len(right))
    if warm is not None:
        duals = np.concatenate([warm.rows, g.ball_norms(warm.balls, dual=True)])
    active = equal | (duals > 0)
    x = g.clip(start)
    move, sign = x - model.x, np.sign(x)
    free = (x > g.lower) & (x < g.upper) & ((x != 0) | (g.l1 + duals[count:] @ masks == 0))
    units = np.sqrt(model.diagonal)
    nudged = np.zeros(g.size, bool)
    fewest, patience = g.size + len(right) + 1, 0

    def smooth_slope() -> Array:
        return model.gradient + model.times(move) + g.l2 * x

    slope = smooth_slope()
    for round_ in range(limit + 1):
        l1 = g.l1 + np.maximum(duals[count:], 0) @ masks
        cornered = (g.l1 > 0) | (active[count:] @ masks)
        low = np.where(cornered & (sign > 0), np.maximum(g.lower, 0), g.lower)
        high = np.where(cornered & (sign < 0), np.minimum(g.upper, 0), g.upper)
        # An entry that is only rounding away from its corner is tried there, once.
        noise = 1e-13 * np.abs(x * units).max()
        near = free & ~nudged & (np.minimum(x - low, high - x) * units <= noise) & (round_ > 0)
        crossed = free & ((x < low) | (x > high) | near)
        pull = -slope - duals[:count] @ A if count else -slope
        slack = np.where(nudged, 10 * noise * units, 0) + 1e-15 * np.abs(slope)
        up = ~free & (x < g.upper) & (pull > np.where(x < 0, -l1, l1) + slack)
        down = ~free & (x > g.lower) & (pull < np.where(x > 0, l1, -l1) - slack)
        entering = leaving = active[:0]
        if len(right):
            over = np.concatenate([A @ x, masks @ np.abs(x)]) - right
            terms = np.concatenate([g.absolute_A @ np.abs(x), g.ball_radii])
            entering, leaving = ~active & (over > 1e-14 * terms), active & ~equal & (duals < 0)
        blocked = np.count_nonzero(crossed) + np.count_nonzero(entering)
        changes = int(blocked + np.count_nonzero(up | down) + np.count_nonzero(leaving))
        if round_ and not changes:
            break
        if round_ == limit:
            return None
        fewest, patience = (changes, 0) if 0 < changes < fewest else (fewest, patience + 1)
        if not blocked or patience < 2:  # when it cycles, become feasible before letting go
            if round_ and np.count_nonzero(up | down) > (few := 8 + np.count_nonzero(free) // 10):
                # Too many at once can outnumber the rows, and leave the matrix singular.
                urge = np.where(up | down, (np.abs(pull) - l1) / units, -np.inf)
                strong = urge >= np.partition(urge, -few)[-few]
                up, down = up & strong, down & strong
            sign = np.where(up | down, np.where(x == 0, up * 2.0 - 1, np.sign(x)), sign)
            free, active = free | up | down, active & ~leaving
        if crossed.any():
            x = np.where(crossed, np.where(x - low < high - x, low, high), x)
            move = np.where(crossed, x - model.x, move)
            free, nudged, slope = free & ~crossed, nudged | near, smooth_slope()
        sign = np.where(cornered & free, sign, np.where(x == 0, sign * free, np.sign(x)))
        active = active | entering
        rows, duals = np.vstack([A, masks * sign])[active], np.zeros(len(right))
        factors = factorisation(model, free, rows)
        change, duals[active] = factors.solve((slope + g.l1 * sign)[free], right[active] - rows @ x)
        x[free] += change
        move[free] += change
        slope = smooth_slope()
        if not np.isfinite(slope).all():
            return None

    # The ridge and any wild rounds leave a residual: one more solve takes it out.
    residual = slope + g.l1 * sign + duals[active] @ rows
    change, extra = factors.solve(residual[free], right[active] - rows @ x)
    x[free] += change
    move[free] += change
    duals[active] += extra
    over = np.abs(rows @ x - right[active])
    feasible = restore(g, x)
    if feasible is None or (over > 1e-9 * (np.abs(rows) @ (np.abs(x) + np.abs(model.x)))).any():
        return None
    balls = ball_shares(g, x, -smooth_slope() - duals[:count] @ A, np.maximum(duals[count:], 0))
    return Step(feasible, move, Multipliers(duals[:count], balls, np.zeros(g.size)))
