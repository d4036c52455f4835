"""The parts of the regularizer that every iteration asks for, each in one loop."""

import math

import numpy as np

from solvers.kernels.descent import Separable
from solvers.kernels.jit import exact_kernel, kernel
from solvers.problem import Array, Indices


@kernel
def ball_norms(masks: Array, orders: Indices, vectors: Array, dual: bool) -> Array:
    """`vectors` has a row for each ball, or one for all."""
    out = np.empty(len(masks))
    for ball in range(len(masks)):
        vector, total, square, largest = vectors[min(ball, len(vectors) - 1)], 0.0, 0.0, 0.0
        for j in range(len(vector)):
            size = abs(vector[j]) * masks[ball, j]
            total, square = total + size, square + size * size
        if dual and orders[ball] == 1:
            for j in range(len(vector)):
                size = abs(vector[j]) * masks[ball, j]
                largest = size if size > largest else largest
        first = largest if dual and not math.isnan(total) else total
        out[ball] = first if orders[ball] == 1 else math.sqrt(square)
    return out


@exact_kernel
def subgradients(terms: Separable, x: Array) -> tuple[Array, Array]:
    (l1s, l2s, lowers, uppers), low, high = terms, np.empty(len(x)), np.empty(len(x))
    for j in range(len(x)):
        at, l1, smooth = x[j], l1s[j], l2s[j] * x[j]
        low[j] = -math.inf if at <= lowers[j] else smooth + (l1 if at > 0 else -l1)
        high[j] = math.inf if at >= uppers[j] else smooth + (-l1 if at < 0 else l1)
    return low, high
