"""L-BFGS on any smooth function, convex or not."""

import math
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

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


def _two_loops(pairs: deque[tuple[Array, Array, float]], gradient: Array) -> Array:
    direction, shares = -gradient, []
    for move, change, inner in reversed(pairs):
        shares.append(move @ direction / inner)
        direction -= shares[-1] * change
    _, change, inner = pairs[-1]
    direction *= inner / (change @ change)
    for (move, change, inner), share in zip(pairs, reversed(shares), strict=True):
        direction += (share - change @ direction / inner) * move
    return direction


def lbfgs(oracle: Oracle, x: Array, step: float | None, memory: int = 10) -> Iterator[Visit]:
    """`step` replaces the line search. With no memory, this is steepest descent."""
    pairs: deque[tuple[Array, Array, float]] = deque(maxlen=memory)
    here: Visit = (x, *oracle(x))
    scale = here[1] / max(here[2] @ here[2], 1e-300) if step is None else 1.0
    yield here
    while here[2].any():
        x, _, gradient = here
        direction = _two_loops(pairs, gradient) if pairs else -scale * gradient
        if step is None:
            there = wolfe(oracle, here, direction)
        else:
            there = (x + step * direction, *oracle(x + step * direction))
        if there is None or np.array_equal(there[0], x):
            if not pairs:
                return
            pairs.clear()
            continue
        move, change, here = there[0] - x, there[2] - gradient, there
        if (inner := move @ change) > 0:
            pairs.append((move, change, inner))
            scale = inner / (change @ change) if step is None else 1.0
        yield here
