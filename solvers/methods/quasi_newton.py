"""BFGS and L-BFGS on any smooth function, convex or not."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import blas

from solvers.engine.quasi_newton import Secants
from solvers.problem import Array

Oracle = Callable[[Array], tuple[float, Array]]
Visit = tuple[Array, float, Array]  # a point, its value and its gradient


def wolfe(oracle: Oracle, here: Visit, direction: Array) -> Visit | None:
    """A step that lowers the value enough and flattens the slope; None if none lowers it."""
    x, value, gradient = here
    slope, short, long, length, best = gradient @ direction, 0.0, math.inf, 1.0, None
    for _ in range(60 if slope < 0 else 0):
        ahead = x + length * direction
        reached, there = oracle(ahead)
        # Where rounding hides the fall, the slope still shows whether the step overshot.
        level = abs(reached - value) <= 1e-14 * abs(value) and there @ direction < -0.9 * slope
        if not (level or reached < value + 1e-4 * length * slope):
            long = length
        elif there @ direction >= 0.9 * slope:
            return ahead, reached, there
        else:
            short, best = length, (ahead, reached, there) if reached < value else best
        length = 4 * length if long == math.inf else (short + long) / 2 if short else long / 4
    return best


class _Recent:
    """L-BFGS's inverse Hessian: the last few moves, and how each changed the gradient."""

    def __init__(self, size: int, memory: int):
        self.secants, self.free = Secants(size, memory), np.ones(size, bool)

    def learn(self, move: Array, change: Array, inner: float) -> None:
        self.secants.add(move, change)

    def times(self, gradient: Array) -> Array:
        return self.secants.direction(gradient, self.free, lambda vectors, free: vectors)


class _Whole:
    """BFGS's inverse Hessian, as the upper triangle of a matrix."""

    def __init__(self, size: int, scale: float):
        # Too long a step is soon unlearned, and too short a one is not.
        self.upper = max(scale, 1.0) * np.eye(size, order="F")

    def learn(self, move: Array, change: Array, inner: float) -> None:
        expected = self.times(change)
        other = (1 + change @ expected / inner) / 2 * move - expected
        self.upper = blas.dsyr2(1 / inner, move, other, a=self.upper, overwrite_a=True)

    def times(self, gradient: Array) -> Array:
        return blas.dsymv(1.0, self.upper, gradient)


def descend(oracle: Oracle, x: Array, step: float | None, memory: int | None) -> Iterator[Visit]:
    """BFGS that remembers all moves (None), some, or none, which is steepest descent.

    `step` replaces the line search.
    """
    here: Visit = (x, *oracle(x))
    scale = here[1] / max(float(here[2] @ here[2]), 1e-300) if step is None else 1.0
    inverse: _Recent | _Whole | None = None
    yield here
    while here[2].any():
        x, _, gradient = here
        direction = -inverse.times(gradient) if inverse else -scale * gradient
        if step is None:
            there = wolfe(oracle, here, direction)
        else:
            there = (x + step * direction, *oracle(x + step * direction))
        if there is None or np.array_equal(there[0], x):
            if inverse is None:
                return
            inverse = None
            continue
        move, change, here = there[0] - x, there[2] - gradient, there
        if (inner := move @ change) > 0 and (memory != 0 or step is None):
            scale = inner / (change @ change)
            if memory != 0:
                inverse = inverse or (
                    _Whole(len(x), scale) if memory is None else _Recent(len(x), memory)
                )
                inverse.learn(move, change, inner)
        yield here
