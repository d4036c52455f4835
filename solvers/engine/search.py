"""Where to go once a model has proposed a point."""

from typing import Any

import numpy as np

from solvers.feasibility import is_feasible, restore
from solvers.losses import Point
from solvers.problem import Array
from solvers.program import Program
from solvers.regularizer import Regularizer


class Anderson:
    """Mixes the last few proposals, to make up for a Hessian that is sampled or old."""

    def __init__(self, g: Regularizer):
        self.g = g
        self.history: list[tuple[Array, Array, Array]] = []

    def mix(self, x: Array, proposal: Array, curvature: Any) -> Array | None:
        g, move = self.g, proposal - x
        self.history = [*self.history[-4:], (proposal, move, curvature.times(move) + g.l2 * move)]
        if len(self.history) == 1:
            return None
        proposals, moves, pulls = (np.array(part) for part in zip(*self.history, strict=True))
        differences = pulls[-1] - pulls[:-1]
        inner = differences @ (move - moves[:-1]).T
        if not np.isfinite(inner).all():
            return None
        shares = np.linalg.lstsq(inner, differences @ move, rcond=1e-12)[0]
        mixed = proposal - shares @ (proposal - proposals[:-1])
        resting = (g.sparsifying & (proposal == 0)) | (proposal == g.lower) | (proposal == g.upper)
        mixed = g.clip(np.where(resting | (g.l1 * mixed * proposal < 0), proposal, mixed))
        return mixed if is_feasible(g, mixed, 1e-13) else None


def search(
    program: Program, point: Point, proposal: Array, gain: float, mixed: Array | None
) -> tuple[Point, float]:
    """A better point and the length of the step to it; a length of 0 if there is none."""
    g = program.g
    before = point.loss + g.value(point.x)
    noise = 1e-14 * before

    def fall(trial: Point) -> float:
        return before - trial.loss - g.value(trial.x)

    if mixed is not None and fall(trial := program.evaluate(mixed)) >= 0.3 * gain - noise:
        return trial, 1.0
    trial = program.recall(proposal)
    move = proposal - point.x

    def value(length: float) -> float:
        z = point.z + length * (trial.z - point.z)
        return program.loss.value(z) + g.value(point.x + length * move)

    length, best = 1.0, before - fall(trial)
    if (
        before - best > 1.15 * gain + noise and gain > 1e-3 * before
    ):  # the loss is flatter ahead than the model thought
        while (
            length < 1e6
            and is_feasible(g, point.x + 2 * length * move, 1e-13)
            and (further := value(2 * length)) < best
            and not (g.l1 * (proposal == 0) * move).any()
        ):
            length, best = 2 * length, further
    elif not before - best >= 0.2 * gain - noise:
        if gain < 1e-9 * before and best < before * (1 + 1e-6):
            return trial, 1.0  # too small a step for the objective's rounding to judge
        for _ in range(200):
            shorter = value(length / 2)
            if best < before and shorter >= best:
                break
            length, best = length / 2, shorter
            if length * gain < noise:
                return point, 0.0
    if length == 1:
        return trial, length
    x = restore(g, point.x + length * move)
    return (point, 0.0) if x is None else (program.evaluate(x), length)
