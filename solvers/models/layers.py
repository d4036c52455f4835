"""A network's hidden layers. Each is a matrix of weights whose last row is the biases."""

import numpy as np
from scipy import sparse, special

from solvers.problem import Array, Matrix

ACTIVATIONS = {"tanh": np.tanh, "sigmoid": special.expit, "relu": lambda v: np.maximum(v, 0)}


def derivative(activation: str, output: Array) -> Array:
    """The activation's slope, from its output."""
    if activation == "relu":
        return 1.0 * (output > 0)
    return 1 - output * output if activation == "tanh" else output * (1 - output)


def standardized(X: Matrix, mean: Array, deviation: Array) -> tuple[Matrix, Array]:
    """X over its deviations, and what is still to be taken off it to give columns of mean 0."""
    if sparse.issparse(X):
        return sparse.csr_array(X) @ sparse.diags_array(1 / deviation), mean / deviation
    return (X - mean) / deviation, np.zeros(len(mean))


def outputs(activation: str, layers: list[Array], X: Matrix, centre: Array) -> list[Array]:
    """What each layer gives for the rows of X less `centre`."""
    found: list[Array] = []
    for layer in layers:
        bias = layer[-1] if found else layer[-1] - centre @ layer[:-1]
        found.append(ACTIVATIONS[activation]((found[-1] if found else X) @ layer[:-1] + bias))
    return found
