"""A symmetric matrix in float32 or float64, read without a converted copy."""

import numpy as np

from solvers.kernels.jit import kernel
from solvers.problem import Array, Indices


@kernel
def product(matrix: Array, vector: Array) -> Array:
    """Summed in float64. A row that meets a 0 is not read."""
    out = np.zeros(len(vector))
    for j in range(len(vector)):
        factor = vector[j]
        if factor != 0:
            for k in range(len(vector)):
                out[k] += factor * matrix[j, k]
    return out


@kernel
def principal(matrix: Array, at: Indices, out: Array) -> Array:
    """Fill `out` with the rows and columns `at`."""
    for i in range(len(at)):
        line = matrix[at[i]]
        for j in range(len(at)):
            out[i, j] = line[np.uint64(at[j])]
    return out
