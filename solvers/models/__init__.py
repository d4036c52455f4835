"""What stands between the features and the loss. Predicting loads no compiled code."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from solvers.models import layers, monomials
from solvers.models.landmarks import Landmarks
from solvers.problem import Array, Matrix, Model

_BLOCK_ENTRIES = 2_000_000


def _in_blocks(features: Callable[[Matrix], Matrix], X: Matrix, rows: int, w: Array) -> Array:
    X = sparse.csr_array(X) if sparse.issparse(X) else X
    z, rows = np.zeros((X.shape[0], *w.shape[1:])), max(rows, 1)
    for first in range(0, X.shape[0] if len(w) else 0, rows):
        z[first : first + rows] = features(X[first : first + rows]) @ w
    return z


def _last_layer(model: Model, state: dict[str, Array], X: Matrix) -> Array:
    hidden = [state[f"layer{depth}"] for depth in range(len(model.hidden))]
    inputs = layers.standardized(X, state["mean"], state["deviation"])
    return layers.outputs(model.activation, hidden, *inputs)[-1]


def decision_values(
    model: Model, state: dict[str, Array], coefficients: Array, intercept: Array | float, X: Matrix
) -> Array:
    """z for new rows, without any offset."""
    w = coefficients
    if model.kind == "polynomial":
        rows = 10 * _BLOCK_ENTRIES // len(w)
        z = _in_blocks(lambda part: monomials.expand(part, model.degree), X, rows, w)
    elif model.kind == "kernel":
        landmarks = Landmarks.from_state(model.kernel, state)
        used = np.flatnonzero(w.reshape(len(w), -1).any(axis=1))
        rows, landmarks = landmarks.block_rows, replace(landmarks, points=landmarks.points[used])
        z = _in_blocks(landmarks.similarities, X, rows, w[used])
    elif model.kind == "network":
        rows = _BLOCK_ENTRIES // sum(model.hidden)
        z = _in_blocks(lambda part: _last_layer(model, state, part), X, rows, w)
    else:
        z = X @ w
    return z + intercept
