"""The polynomial model's features: the given ones, then their products by rising degree."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from solvers.problem import Matrix


def names(features: Sequence[str], degree: int) -> list[str]:
    """Such as a, b, a^2, a*b, b^2."""
    return [
        "*".join(
            features[j] if power == 1 else f"{features[j]}^{power}"
            for j, power in Counter(factors).items()
        )
        for count in range(1, degree + 1)
        for factors in combinations_with_replacement(range(len(features)), count)
    ]


def expand(X: Matrix, degree: int, check: Callable[[], None] = lambda: None) -> Matrix:
    """The columns in the order of `names`. Sparse data stays sparse."""
    is_sparse, d = sparse.issparse(X), X.shape[1]
    X = sparse.csc_array(X, dtype=float) if is_sparse else np.asarray(X, float)
    stack = (lambda parts: sparse.hstack(parts, format="csc")) if is_sparse else np.hstack
    # Of the last degree's products, those with no factor before j begin at column starts[j].
    degrees, starts = [X], np.arange(d)
    for _ in range(degree - 1):
        blocks = []
        for j in range(d):
            check()
            blocks.append(degrees[-1][:, starts[j] :] * X[:, [j]])
        starts = np.cumsum([0, *(block.shape[1] for block in blocks)])
        degrees.append(stack(blocks))
    return sparse.csr_array(stack(degrees)) if is_sparse else stack(degrees)
