"""Preconditioned L-BFGS within an orthant, where a Hessian would cost more than many passes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from solvers import certificate
from solvers.engine.balance import balanced
from solvers.engine.curvature import DENSE_LIMIT, drift, slope_change
from solvers.engine.preconditioners import Inverse, preconditioner
from solvers.engine.progress import Progress, between_proofs, progress
from solvers.kernels import secants
from solvers.losses import Point
from solvers.problem import Array
from solvers.program import Program
from solvers.run import current

LOOSE_LIMIT = 200  # entries with no penalty; each is an equality that the dual must meet


class Secants:
    """The last few moves and the changes of gradient over them."""

    def __init__(self, size: int, length: int):
        self.moves, self.turns = np.empty((2, length, size), np.float32)
        self.count = 0

    def add(self, move: Array, turn: Array) -> None:
        at = self.count % len(self.moves)
        self.moves[at], self.turns[at] = move, turn
        self.count += 1

    def direction(self, slope: Array, free: Array, inverse: Inverse) -> Array:
        """The estimate of the inverse Hessian, times the slope."""
        length = len(self.moves)
        order = (self.count - 1 - np.arange(min(self.count, length))) % length
        pair = np.empty((2, len(slope)))
        pair[0], pair[1] = slope, self.turns[order[0]] * free if self.count else 0.0
        found = secants.unwind(self.moves, self.turns, order, free, pair[0])
        q, turned = inverse(pair)
        q *= free * (found[0, 1] / (turned @ pair[1]) if self.count and found[0, 1] else 0.3)
        secants.rewind(self.moves, self.turns, order, free, q, found)
        return q


def _certified(program: Program, point: Point) -> Progress:
    return balanced(program, point, certificate.dual_point(program, point))


def _backtrack(program: Program, here: Progress, move: Array, piece: Array) -> Point | None:
    g, length = program.g, 1.0
    for _ in range(12):
        x = np.minimum(np.maximum(here.x - length * move, piece[1]), piece[2])
        trial, promised = program.evaluate(x), piece[0] @ (here.x - x)
        fall = here.objective - trial.loss - g.value(x)
        if fall >= 1e-4 * max(promised, 0) - 1e-14 * here.objective:
            return trial
        length *= np.clip(np.nan_to_num(promised / (promised - fall) / 2), 0.02, 0.5)
    return None


def quasi_newton(program: Program, x: Array, accuracy: float, steps: int) -> Iterator[Progress]:
    """For a smooth loss and a separable g. It gives up after `steps`, or when a step fails."""
    current().mechanism = "lbfgs"
    g, piece = program.g, np.empty((4, program.g.size))
    point: Point | None = program.recall(x)
    history = Secants(g.size, 10 if g.size < program.design.entries / 30 or g.l1.any() else 5)
    inverse, source = program.memory.get("inverse", (None, None))
    wait = 5 + 2 * between_proofs(program, True) / program.design.entries
    due, doubt, proved = 0, 1.0, 0
    for count in range(steps):
        assert point is not None
        found = progress(program, point)
        gap, worst = secants.steepest(point.x, point.gradient, g.terms, piece)
        gap += min(worst, 1.0) * found.objective
        if doubt * gap <= accuracy * found.objective or (accuracy and count > 1.5 * proved + wait):
            found, proved = _certified(program, point), count
            doubt = min(max(found.estimate / (gap + 1e-300), 1.0), 2 * doubt)
            if found.within(accuracy):
                yield found
        if count >= due:
            if source is None or drift(program, source, point.curvatures) > 0.25:
                inverse, source = preconditioner(program, point.curvatures), point.curvatures
                program.memory["inverse"] = inverse, source
            due = 2 * count + 3
        move = history.direction(piece[0], piece[3], inverse)
        if not count:  # with no secant yet, the curvature along the move sets its length
            moved = program.design.times(program.loss.shaped(move))
            bend = np.sum(
                program.loss.weights @ (moved * slope_change(point.curvatures, moved.copy()))
            )
            move *= np.clip(np.nan_to_num(move @ piece[0] / (bend + g.l2 @ move**2)), 1e-9, 1e3)
        if count % 3 == 0 or count == proved or not accuracy:
            yield replace(found, estimate=abs(move @ piece[0]))
        if g.size <= DENSE_LIMIT and abs(move @ piece[0]) < 1e-3 * accuracy * found.objective:
            return  # only the proof is missing, and Newton's dual point is far tighter
        before, point = point, _backtrack(program, found, move, piece)
        if point is None or np.array_equal(point.x, before.x):
            yield _certified(program, before)
            return
        program.memory["point"], move = point, point.x - before.x
        history.add(move, point.gradient - before.gradient + g.l2 * move)
