"""Least squares sees its rows only through means and covariances, so d + 2 rows can stand in.

That costs one exact Gram matrix, which pays when the same rows are solved many times.
"""

from dataclasses import dataclass, replace

import numpy as np

from solvers.certificate import EPS
from solvers.design import Design
from solvers.outcome import Solution
from solvers.problem import Array, Indices, Problem, Sums
from solvers.program import Program, program_of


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


def _sums(program: Program, rows: Indices) -> Sums:
    loss, design = program.loss, program.design.take(rows)
    targets = -loss.shifted(-loss.y)
    level = loss.weights @ targets
    targets, weights = targets[rows] - level, loss.weights[rows]
    cross = design.transposed(weights * targets)
    gram = np.insert(design.gram(weights), -1, cross, axis=0)
    gram = np.insert(gram, -1, np.insert(cross, -1, weights @ targets**2), axis=1)
    return Sums(np.append(design.centre, level), gram)


def sums_by_part(problem: Problem, parts: Indices) -> list[Sums]:
    """The sums of the rows in part 0, 1, ..., about one centre. No row may have weight 0."""
    program = program_of(replace(problem, standardize=False)).centred()
    return [_sums(program, np.flatnonzero(parts == part)) for part in range(parts.max() + 1)]


def condense(program: Program, sums: Sums | None = None) -> Condensed | None:
    """None where it does not pay, or would lose a direction that the penalty leaves loose."""
    design, loss, g, d = program.design, program.loss, program.g, program.design.d
    if loss.name != "squared" or d > 2000 or design.entries < 4 * (d + 2) ** 2:
        return None
    sums = sums or _sums(program, np.arange(design.n))
    gram = sums.gram / sums.gram[-1, -1]
    mean, sizes = gram[-1, :-1], np.sqrt(gram.diagonal()[:-1])
    covariance = gram[:-1, :-1] - np.outer(mean, mean)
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
    rows = rows + mean + sums.centre
    small = replace(loss, y=rows[:, -1].copy(), weights=np.full(count, 1 / count), offset=None)
    stand_in = Design(rows[:, :-1], centre=sums.centre[:-1].copy())
    return Condensed(replace(program, design=stand_in, loss=small, memory={}), sizes)
