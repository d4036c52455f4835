"""Names the cause of a separation that the core cannot see: a level that is held at 0."""

import numpy as np

from dualgap.errors import listing
from dualgap.tasks.encoding import Encoding
from solvers.problem import Array, Problem


def held_cause(problem: Problem, encoding: Encoding) -> str:
    """A sentence to put before the core's message, or nothing."""
    names = []
    for position in encoding.held:
        first, *others = encoding.span(position)
        is_other = np.zeros(encoding.core_width)
        is_other[encoding.core_indices(np.array(others, np.intp))] = 1
        targets = problem.y[problem.X @ is_other == 0]
        if len(targets) and _lack_an_outcome(problem, targets):
            names.append(encoding.features[first])
    if not names:
        return ""
    return (
        f"Some outcome never occurs at {listing(names)}. A first level is held at 0, so its "
        "column's other levels and the intercept move in its place. "
    )


def _lack_an_outcome(problem: Problem, targets: Array) -> bool:
    if problem.loss.name == "poisson":
        return not targets.any()
    return len(np.unique(targets)) < max(problem.classes, 2)
