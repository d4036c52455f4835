"""Wide problems whose answer is sparse: solve on a few columns, and let the rest bid to enter."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from solvers import certificate
from solvers.certificate import DualPoint
from solvers.engine.balance import balanced
from solvers.engine.progress import Progress, progress
from solvers.engine.subproblem import Step
from solvers.problem import Array, Indices
from solvers.program import Program
from solvers.regularizer import Multipliers, Regularizer

Solver = Callable[[Program, Array, float, bool], Iterator[Progress]]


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


def _choose(program: Program, kept: Array, bids: Array, extra: int) -> Indices:
    """The columns kept, and the `extra` highest bids among the rest."""
    bids = np.where(kept, -np.inf, bids)
    chosen = kept.copy()
    chosen[np.argpartition(-bids, min(extra, len(bids) - 1))[:extra]] = True
    chosen[-1] = True
    if program.g.grouped:
        chosen = _whole_groups(program.g, program.loss.classes, chosen)
    return np.flatnonzero(chosen)


def _roughly(part: Program, iterates: Iterator[Progress], accuracy: float) -> Progress | None:
    """Most of the way to the optimum on these columns, which will soon change."""
    found, first = None, np.inf
    for count, found in enumerate(iterates):
        first = first if count else found.estimate
        if (count and found.estimate <= 0.05 * first) or count == 10:
            break
        if found.estimate <= 1e-3 * accuracy * found.objective:
            break
        if found.ahead is not found.x:  # if the model was nearly right, there is no more to ask it
            trial = progress(part, part.recall(found.ahead), None, found.multipliers)
            if abs(found.objective - trial.objective - found.estimate) <= 0.15 * first:
                return trial
    return found


def working_set(
    program: Program, x: Array, accuracy: float, cold: bool, solve: Solver
) -> Iterator[Progress]:
    g, width = program.g, program.design.d + 1

    def by_column(values: Array) -> Array:
        return values.reshape(width, -1).max(axis=1)

    point = program.recall(x)
    dual, multipliers = certificate.dual_point(program, point), g.no_multipliers()
    required, inside = by_column(~g.sparsifying & ~g.fixed), np.zeros(width, bool)
    outside, inner, gain, rough, idle = x == 0, None, np.inf, True, 0
    # A Gram matrix of this many columns costs about what choosing them does.
    plenty = min(int(np.sqrt(30 * width)), program.design.n * 6 // 5 + 50)
    while idle < 2:
        bids, multipliers = price(g, point.x, dual.gradient, multipliers, outside)
        found = progress(program, point, dual, multipliers)
        if inner is not None and inner.lower > 0 == found.lower:  # feasible only to its rounding
            found = balanced(program, point, dual, multipliers)
        bids = by_column(bids / program.scales)
        support = required | by_column(point.x != 0)
        wanting = int(np.count_nonzero((bids > 0) & ~inside & ~support))
        if inner is not None:
            found.provisional = inner.provisional
            found.estimate = found.estimate if wanting else inner.estimate
        yield found

        # While much is still changing, solve roughly and let unused columns go.
        count = int(np.count_nonzero(support))
        rough = rough and cold and wanting > count / 25 and gain > 10 * accuracy * found.objective
        extra = min(max(count, 100, plenty - count), wanting + 10 + count // (20 if rough else 8))
        if wanting or inner is None:
            kept = support if rough and not (program.loss.kinked or len(g.b)) else support | inside
            columns = _choose(program, kept, bids, extra)
            entries = program.entries_of(columns)
            part = program  # lets go of the last copy before making the next
            part = program.on_columns(columns)
            inside = np.zeros(width, bool)
            inside[columns] = True
            outside = ~np.repeat(inside, program.loss.classes)
            if inner is not None:
                part.memory["step"] = Step(point.x[entries], x[:0], multipliers.restrict(entries))
            if dual.slopes is point.slopes:
                x, gradient = point.x[entries], dual.gradient[entries]
                part.memory["point"] = replace(point, x=x, gradient=gradient)
        if rough:
            inner = _roughly(part, solve(part, point.x[entries], 0.0, False), accuracy)
        else:
            wanted = accuracy / 3 if wanting or not idle else accuracy / 300
            for inner in solve(part, point.x[entries], wanted, False):
                if inner.within(wanted) and not inner.provisional:
                    break
                left = inner.objective if idle else min(inner.objective, inner.estimate)
                if left <= 1e-3 * accuracy * found.objective and (
                    inner.dual or left == inner.objective
                ):
                    break
        if inner is None:
            return
        x = np.zeros(g.size)
        x[entries] = inner.x
        point, gain = replace(inner.point, x=x), found.objective - inner.objective
        if inner.dual is None or inner.dual.slopes is point.slopes:
            dual = DualPoint(point.slopes, program.loss.gradient(program.design, point.slopes), 0.0)
        else:
            dual = certificate.dual_point(program, point, inner.dual.slopes)
        if inner.multipliers is not None:
            multipliers = inner.multipliers.spread(entries, g.size)
        else:
            multipliers = g.no_multipliers()
        idle = 0 if wanting or gain > found.objective / 2 else idle + 1
    yield progress(program, point, dual, price(g, point.x, dual.gradient, multipliers, outside)[1])
