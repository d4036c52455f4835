"""Which columns a working set should hold."""

import numpy as np

from solvers.problem import Array, Indices
from solvers.program import Program
from solvers.regularizer import Multipliers, Regularizer


def is_wide(program: Program, x: Array) -> bool:
    """Whether most columns may stay at 0, and there are enough of them to be worth leaving out."""
    g = program.g
    if g.size < 250 or 2 * np.count_nonzero(g.sparsifying & (x == 0)) < g.size:
        return False
    if (g.l1 + g.group_weights).any() or (g.ball_orders == 1).any():
        return g.size > min(program.design.n / 20, 500)
    has_budget = (2 * (g.A > 0).sum(axis=1) > g.size).any()  # as on a simplex
    return g.size > program.design.n / (8 if has_budget else 1)


def has_quick_rounds(program: Program) -> bool:
    """Where an interior-point method does the work, every round is dear."""
    return program.g.sweepable and not program.loss.kinked


def price(
    g: Regularizer, x: Array, gradient: Array, known: Multipliers, outside: Array
) -> tuple[Array, Multipliers]:
    """How far each entry is from optimal, and multipliers that cover the entries `outside`.

    Below 0, the first result is the room that an entry has left before it wants to move.
    """
    pull = -gradient - g.force(known)
    low, high = g.subgradients(x)
    room = np.minimum(high - pull, pull - low)
    excess = pull - np.clip(pull, low, high)
    balls, groups = known.balls.copy(), known.groups
    levels = g.ball_norms(balls, dual=True) * (g.ball_orders == 1)
    for ball, mask, level in zip(balls, g.ball_masks & outside, levels, strict=True):
        taken = np.clip(excess, -level, level) * mask
        ball += taken
        excess, room = excess - taken, room + level * mask
    if g.grouped:
        member = outside & (g.group_weights > 0)
        load = g.group_norms(np.where(member, excess / g.group_weights, 0))[g.group_of]
        groups = groups + np.where(member, excess / np.maximum(load, 1), 0)
        room = np.where(member, (1 - load) * g.group_weights, room)
    return -room, Multipliers(known.rows, balls, groups)


def _whole_groups(g: Regularizer, classes: int, chosen: Array) -> Array:
    group_of = g.group_of[::classes]
    return chosen | ((group_of > 0) & np.isin(group_of, group_of[chosen]))


def choose(program: Program, kept: Array, bids: Array, extra: int) -> Indices:
    """The columns kept, and the `extra` highest bids among the rest."""
    bids = np.where(kept, -np.inf, bids)
    chosen = kept.copy()
    chosen[np.argpartition(-bids, min(extra, len(bids) - 1))[:extra]] = True
    chosen[-1] = True
    if program.g.grouped:
        chosen = _whole_groups(program.g, program.loss.classes, chosen)
    return np.flatnonzero(chosen)
