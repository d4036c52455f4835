"""Preconditioned L-BFGS within an orthant, where a Hessian would cost more than many passes."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from solvers import certificate
from solvers.design import spread
from solvers.engine.balance import balanced, levelled
from solvers.engine.curvature import DENSE_LIMIT, drift, glimpse, slope_change
from solvers.engine.preconditioners import Deflated, Inverse, preconditioner
from solvers.engine.progress import Progress, between_proofs, progress
from solvers.kernels import secants
from solvers.losses import Point
from solvers.problem import Array, Indices
from solvers.program import Program
from solvers.run import current

LOOSE_LIMIT = 200  # entries with no penalty; each is an equality that the dual must meet


class Secants:
    """The last few moves and the changes of gradient over them."""

    def __init__(self, size: int, length: int):
        self.moves, self.turns = np.zeros((2, length, size), np.float32)
        self.count = 0

    def add(self, move: Array, turn: Array) -> None:
        at = self.count % len(self.moves)
        self.moves[at], self.turns[at] = move, turn
        self.count += 1

    def add_step(self, old: Point, new: Point, l2: Array) -> bool:
        """As `add`, but conjugate to the last step where that helps. False if nothing moved."""
        at, last = (self.count - np.arange(2)) % len(self.moves)
        self.count += 1
        ends = old.x, new.x, old.gradient, new.gradient
        return secants.remember(self.moves, self.turns, at, last, ends, l2)

    def rearrange(self, old: Indices, new: Indices) -> None:
        """Follow a change of working set. Nothing is known yet of the entries that join it."""
        at = np.searchsorted(old, new)  # both end with the intercept
        self.moves, self.turns = (
            np.take(a, at, 1) * (old[at] == new) for a in (self.moves, self.turns)
        )

    def direction(self, slope: Array, free: Array, inverse: Inverse) -> Array:
        """The estimate of the inverse Hessian, times the slope."""
        length = len(self.moves)
        order = (self.count - 1 - np.arange(min(self.count, length))) % length
        pair = np.empty((2, len(slope)))
        pair[0] = slope
        turn = pair[1] = self.turns[(self.count - 1) % length] * free
        found = secants.unwind(self.moves, self.turns, order, free, pair[0])
        q, turned = inverse(pair, free)
        scale = found[0, 1] / (turned @ turn) if self.count and found[0, 1] else 0.3
        secants.rewind(self.moves, self.turns, order, free, q, found, scale)
        return q


def _certified(program: Program, point: Point) -> Progress:
    n = program.design.n
    if program.g.fixed[-1] or n * program.loss.classes < 20_000:
        return balanced(program, point, certificate.dual_point(program, point))
    return balanced(program, point, levelled(program, point, None, n // 8 + 1))


def _backtrack(
    program: Program, point: Point, value: float, slopes: Array, move: Array, inverse: Inverse
) -> tuple[Point, float] | None:
    """A lower point, with its objective."""
    length = 1.0
    for _ in range(12):
        x = np.empty(len(move))
        promised, penalty = secants.advance(point.x, slopes, move, length, program.g.terms, x)
        has_stopped = np.count_nonzero(x) < np.count_nonzero(move)
        if has_stopped and length > 0.01 and isinstance(inverse, Deflated):
            # Entries that stopped at 0 no longer cancel the others' change to the mean.
            moving = (x != 0) & (move != 0)
            lost = (point.x - length * move - x) * ~moving
            bent = length * move - inverse.making_up(lost, moving)
            promised, penalty = secants.advance(point.x, slopes, bent, 1.0, program.g.terms, x)
        trial = program.evaluate(x)
        fall = value - trial.loss - penalty
        if fall >= 1e-4 * max(promised, 0) - 1e-14 * value:
            return trial, trial.loss + penalty
        length *= np.clip(np.nan_to_num(promised / (promised - fall) / 2), 0.02, 0.5)
    return None


def _first_length(program: Program, point: Point, slopes: Array, move: Array) -> float:
    """With no secant yet, the curvature along the move sets its length."""
    rows = spread(20_000 // program.loss.classes, program.design.n)
    part = program.take(rows)
    moved = part.design.times(part.loss.shaped(move))
    change = slope_change(part.loss.curvatures(point.z[rows]), moved.copy())
    bend = np.sum(part.loss.weights @ (moved * change)) + program.g.l2 @ move**2
    return np.clip(np.nan_to_num(move @ slopes / bend), 1e-9, 1e3)


def _refresh(program: Program, point: Point) -> Inverse:
    """The preconditioner in the memory, or a new one if the curvature has changed too much."""
    inverse, source = program.memory.get("inverse", (None, None))
    rows = glimpse(program.design.n)
    now = program.loss.take(rows).curvatures(point.z[rows])
    if source is None or drift(program, source, now) > 0.25:
        inverse = preconditioner(program, point.curvatures)
        program.memory["inverse"] = inverse, now
    return inverse


def quasi_newton(
    program: Program, x: Array, accuracy: float, steps: int
) -> Generator[Progress, None, Array]:
    """For a smooth loss and a separable g. It returns x after `steps`, or when a step fails."""
    current().mechanism = "lbfgs"
    g, point = program.g, program.recall(x)
    value, slopes, free = point.loss + g.value(x), np.empty(g.size), np.empty(g.size, bool)
    history = program.memory["secants"] = program.memory.get("secants") or Secants(g.size, 5)
    wait = 5 + 2 * between_proofs(program, True) / program.design.entries
    due, doubt, proved = 0, 1.0, 0
    for count in range(steps):
        gap, worst = secants.steepest(point.x, point.gradient, g.terms, slopes, free)
        gap, found = gap + min(worst, 1.0) * value, None
        if doubt * gap <= accuracy * value or (accuracy and count > 1.5 * proved + wait):
            found, proved = _certified(program, point), count
            doubt = min(max(found.estimate / (gap + 1e-300), 1.0), 2 * doubt)
            if found.within(accuracy):
                yield found
        if count >= due:
            inverse, due = _refresh(program, point), 2 * count + 3
        move = history.direction(slopes, free, inverse)
        if not history.count:
            move *= _first_length(program, point, slopes, move)
        estimate = abs(float(move @ slopes))
        if count % 3 == 0 or found or not accuracy:
            yield replace(found or progress(program, point), estimate=estimate)
        if g.size <= DENSE_LIMIT and 1e3 * estimate < accuracy * value < doubt * gap / 300:
            break  # only the proof is missing, and Newton's dual point is far tighter
        lower = _backtrack(program, point, value, slopes, move, inverse)
        if lower is None or not history.add_step(point, lower[0], g.l2):
            del program.memory["secants"]
            yield _certified(program, point)
            break
        program.memory["point"], (point, value) = lower[0], lower
    return point.x
