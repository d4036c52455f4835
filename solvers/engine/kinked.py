"""Losses with a kink: the rows near it are kept exactly, and the rest are frozen and rechecked."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from solvers import certificate
from solvers.design import spread
from solvers.engine.balance import balanced
from solvers.engine.model import Model, Step, minimise
from solvers.engine.newton import newton
from solvers.engine.progress import Progress, progress
from solvers.engine.start import better_of
from solvers.engine.subproblem import Kinks
from solvers.losses import LargestResidual, Point
from solvers.problem import Array, Indices
from solvers.program import Program
from solvers.run import current


def _band(program: Program) -> int:
    """How many rows to keep at first."""
    size, n = program.g.size, program.design.n
    band = int(max(6 * size + np.sqrt(n * size) / 3, 300))
    return n if 2 * band > n else band


def _smoothed_start(program: Program, x: Array, band: int) -> Array:
    """Newton on the loss with its kink rounded, ever more narrowly and on ever more rows."""
    n, loss = program.design.n, program.loss
    sizes = [n]
    while sizes[0] > 60 * program.g.size + 2000:
        sizes.insert(0, sizes[0] // 6)
    stages = [(sizes[0], 0.6), *((rows, np.sqrt(30 * program.g.size / rows) / 2) for rows in sizes)]
    for rows, share in [*stages, (n, 1.5 * band / n)]:
        part = program.take(spread(rows, n)) if rows < n else program
        probe = part.take(spread(2000, rows))
        width = np.quantile(np.abs(probe.predictions(x) - probe.loss.y), min(share, 0.6))
        if not width > 0:
            break
        # The rounded zone is moved to be centred on the kink, which cancels most of the bias.
        low, high = loss.formula.low, loss.formula.high
        softness = 2 * width / (high - low)
        shift = (
            softness * (low + high) / 2 * (part.loss.y if loss.formula.signed else np.ones(rows))
        )
        rounded = replace(
            part.loss,
            formula=loss.formula._replace(softness=softness),
            offset=part.loss.shifted(shift),
        )
        for count, found in enumerate(newton(Program(part.design, rounded, part.g), x, 0.0, False)):
            x = found.x
            if found.estimate <= 0.3 * width * (high - low) * program.g.size / rows:
                x = found.ahead
                break
            if count == 12:
                break
    return x


def _kinks(program: Program, point: Point, near: Indices, share: float) -> Kinks:
    """The near rows, and one more that stands for all the frozen ones.

    The slopes may use only `share` of their range.
    """
    loss, formula = program.loss.take(near), program.loss.formula
    matrix, residuals = program.design.take(near).explicit(), point.z[near] - loss.y
    low, high = share * formula.low * loss.weights, share * formula.high * loss.weights
    softness = formula.softness / loss.weights
    if isinstance(loss, LargestResidual):
        return Kinks(matrix, residuals, low, high, softness, largest=share)
    if formula.signed:  # turned so that the slopes start at 0
        matrix, residuals, low, high = matrix * -loss.y[:, None], residuals * -loss.y, -high, -low
    if len(near) == program.design.n:
        return Kinks(matrix, residuals, low, high, softness)
    # Frozen rows are linear, but their sum is never below 0, which keeps the model bounded.
    gradient = point.gradient - loss.gradient(program.design.take(near), point.slopes[near])
    value = max(point.loss - loss.value(point.z[near]), 0.0)
    stack = sparse.vstack if sparse.issparse(matrix) else np.vstack
    matrix, residuals = stack([matrix, gradient[None]]), np.append(residuals, value)
    return Kinks(matrix, residuals, np.append(low, 0), np.append(high, 1), np.append(softness, 0))


def _slopes(program: Program, point: Point, near: Indices, step: Step) -> Array:
    loss, found = program.loss, step.slopes
    assert found is not None
    slopes = point.slopes * (min(found[-1], 1.0) if len(found) > len(near) else 0.0)
    slopes[near] = found[: len(near)] / loss.weights[near]
    if loss.formula.signed:
        slopes[near] *= -loss.y[near]
    return slopes


def _nearest(distances: Array, count: int) -> Indices:
    if count >= len(distances):
        return np.arange(len(distances))
    return np.sort(np.argpartition(distances, count)[:count])


def kinked(program: Program, x: Array, accuracy: float, cold: bool = True) -> Iterator[Progress]:
    g, loss, n = program.g, program.loss, program.design.n
    largest, band = isinstance(loss, LargestResidual), _band(program)
    if band < n and loss.kinked and not largest and (cold or 8 * band < n):
        x = better_of(program, _smoothed_start(program, x, band), x)
    current().mechanism = "interior_point"
    point = program.recall(x)
    best = progress(program, point)
    yield best

    def distances(point: Point) -> Array:
        return np.abs(point.z - loss.y) * (-1 if largest else point.curvatures == 0)

    near = _nearest(distances(point), band + int(np.count_nonzero(point.curvatures)))
    # A looser solve can prove more, since near the end the dual values lose digits.
    usual = np.clip(accuracy / 100, 1e-13, 1e-8)
    first = 1e-13 if n * g.size**2 < 1e6 and g.polyhedral else usual
    attempts = [(first, False), (1e-13 if first == usual else usual, False), (1e-10, False)]
    attempts += [(usual, True), (1e-14, True)]
    share = 1.0
    while attempts and np.isfinite(best.objective):
        wanted, by_root = attempts[0]
        root = np.zeros((0, g.size)) if by_root else None
        size = max(point.loss + g.value(point.x), 1e-300)
        reach = max(np.abs(point.z - loss.y).mean(), size if loss.kinked else np.sqrt(size))
        model = Model(
            np.zeros((g.size, g.size)), np.zeros(g.size), point.x, g, size, reach / program.scales,
            _kinks(program, point, near, share), root, accuracy=wanted,
        )  # fmt: skip
        step, wrong = minimise(model), near[:0]
        if step is not None:
            ahead = program.evaluate(step.x)
            dual = certificate.dual_point(program, ahead, _slopes(program, point, near, step))
            found = balanced(program, ahead, dual, step.multipliers)
            yield found
            if largest:
                crossed = distances(ahead) < distances(ahead)[near].min()
            else:
                crossed = ahead.slopes != point.slopes
            crossed[near] = False
            wrong = np.flatnonzero(crossed)
            if len(wrong) > band / 4:  # the band was too narrow: widen it about the old point
                band *= 2
                order = distances(ahead if largest else point)[wrong]
                wrong = np.union1d(
                    wrong[_nearest(order, band // 4)], _nearest(distances(point), band)
                )
            near = np.union1d(near, wrong)
            if found.objective <= best.objective:
                point, best = ahead, found
        if not len(wrong) and not best.objective < size / 10:
            del attempts[0]
            if step is not None and len(near) == n and loss.kinked:
                # A perfect fit has slopes far inside their range, where they would have few digits.
                share = min(1.0, 1e3 * np.abs(_slopes(program, point, near, step)).max()) or 1.0
