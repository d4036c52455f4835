"""Least squares sees its rows only through means and covariances, so d + 2 rows can stand in.

That costs one exact Gram matrix, which pays when the same rows are solved many times.
"""

from dataclasses import dataclass, replace

import numpy as np

from solvers.certificate import EPS
from solvers.design import Design
from solvers.outcome import Solution
from solvers.problem import Array
from solvers.program import Program


@dataclass(frozen=True)
class Condensed:
    program: Program
    sizes: Array  # root mean squares of the columns and the target

    def is_faithful(self, solution: Solution, tolerance: float) -> bool:
        """Whether the Gram matrix's rounding is far below what this answer claims."""
        if solution.coefficients is None or solution.objective is None:
            return True
        noise = 16 * EPS * (np.abs(solution.coefficients) @ self.sizes[:-1] + self.sizes[-1]) ** 2
        return bool(noise <= min(1e-3 * tolerance, 1e-9) * solution.objective)


def condense(program: Program) -> Condensed | None:
    """None where it does not pay, or would lose a direction that the penalty leaves loose."""
    design, loss, g, d = program.design, program.loss, program.g, program.design.d
    if loss.name != "squared" or d > 2000 or design.entries < 4 * (d + 2) ** 2:
        return None
    targets = -loss.shifted(-loss.y)
    level = loss.weights @ targets
    targets = targets - level
    gram, cross = design.gram(loss.weights), loss.gradient(design, targets)
    mean, variance = gram[-1, :-1], loss.weights @ targets**2
    covariance = np.block(
        [[gram[:-1, :-1] - np.outer(mean, mean), cross[:-1, None]], [cross[:-1], variance]]
    )
    sizes = np.sqrt(np.append(gram.diagonal()[:-1], variance))
    units = np.where(sizes > 0, sizes, 1.0)
    covariance /= np.outer(units, units)
    firm = (g.l1[:-1] + g.group_weights[:-1] > 1e-6 * units[:-1] * units[-1]) | (
        g.l2[:-1] > 1e-7 * units[:-1] ** 2
    )
    loose = np.flatnonzero(~firm)
    if not np.isfinite(covariance).all() or (
        np.linalg.eigvalsh(covariance[np.ix_(loose, loose)]).min(initial=1) < 1e-6
    ):
        return None
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(np.maximum(values, 0))).T * sizes
    # A reflection spreads the root over one more row, so that every column has mean 0.
    count = d + 2
    total = root.sum(axis=0) / np.sqrt(count)
    rows = np.sqrt(count) * np.vstack([total, root - total / (np.sqrt(count) - 1)])
    small = replace(loss, y=rows[:, -1] + level, weights=np.full(count, 1 / count), offset=None)
    stand_in = Design(rows[:, :-1] + mean + design.centre, centre=design.centre)
    return Condensed(replace(program, design=stand_in, loss=small, memory={}), sizes)
