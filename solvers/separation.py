"""Find a direction along which the objective falls for ever, or show that there is none.

Logistic, multinomial and Poisson losses have margins that, as they grow, take a row's loss to its
infimum. A direction runs away if it raises some margins, lowers none, and meets no penalty or
constraint. A margin on which a feasible dual point puts real weight cannot be one that rises, so
only the null space of those margins needs searching, and it is nearly always empty.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, sparse

from solvers.design import spread
from solvers.feasibility import restore
from solvers.problem import Array, Indices, Matrix
from solvers.program import Program
from solvers.run import current

_NULL_SPACE_LIMIT = 2500  # entries; past it the linear program takes the rows themselves
_ZERO = 1e-7  # of a margin's terms


class Undecided(Exception):
    """The linear program did not finish, or offers a direction that fails the check."""


@dataclass(frozen=True)
class Runaway:
    direction: Array
    rises: Array  # of each margin per unit of the direction; 0 where it stays put


def can_run_away(program: Program) -> bool:
    loss, loose = program.loss, program.g.loose
    if loss.name not in ("logistic", "multinomial", "poisson") or not loose.any():
        return False
    if loose[: -loss.classes].any():
        return True
    # The intercept alone runs away only from a class that has no rows, or from counts all 0.
    if loss.classes > 1:
        return not np.bincount(loss.y.astype(int), minlength=loss.classes).all()
    return not loss.y.any() if loss.name == "poisson" else loss.y.min() == loss.y.max()


def margins(program: Program, z: Array) -> Array:
    """One per row, or per row and class."""
    y = program.loss.y
    if z.ndim == 2:
        return (z[np.arange(len(y)), y.astype(int)][:, None] - z).ravel()
    return -z if program.loss.name == "poisson" else y * z


def _rises(program: Program, direction: Array) -> Array:
    """How a direction moves the margins, with moves that are mere cancellation set to 0."""
    shaped = program.loss.shaped(direction)
    rises = margins(program, program.design.times(shaped))
    sizes = np.abs(shaped).reshape(len(shaped), -1).max(axis=1)
    terms = np.repeat(program.design.absolute_times(sizes), program.loss.classes)
    return np.where(np.abs(rises) > _ZERO * terms, rises, 0.0)


def _margin_rows(program: Program, which: Indices, entries: Indices) -> Matrix:
    """The matrix from `entries`, in units of their scales, to the margins `which`."""
    classes, y = program.loss.classes, program.loss.y
    rows, others = np.divmod(which, classes)
    columns, of_class = np.divmod(entries, classes)
    block = program.design.take(rows).explicit()[:, columns] / program.scales[entries]
    if classes == 1:
        return block * (-1.0 if program.loss.name == "poisson" else y[rows, None])
    if not sparse.issparse(block):
        return block * ((y[rows, None] == of_class) * 1.0 - (others[:, None] == of_class))
    block = block.tocoo()
    kind = of_class[block.col]
    block.data *= (y[rows][block.row] == kind) * 1.0 - (others[block.row] == kind)
    return block


def _as_direction(program: Program, entries: Indices, scaled: Array) -> Array:
    direction = np.zeros(program.g.size)
    direction[entries] = scaled / program.scales[entries]
    return direction


def _verified(program: Program, direction: Array) -> Runaway | None:
    g, rises = program.g, _rises(program, direction)
    drift, terms = g.A @ direction, g.absolute_A @ np.abs(direction)
    blocked = (
        direction[~program.g.loose].any()
        or (direction[np.isfinite(g.lower)] < 0).any()
        or (direction[np.isfinite(g.upper)] > 0).any()
        or (np.where(g.equal, np.abs(drift), drift) > 1e-9 * terms).any()
        or (program.loss.name == "poisson" and rises[program.loss.y > 0].any())
    )
    return None if blocked or (rises < 0).any() or not rises.any() else Runaway(direction, rises)


def _null_space(program: Program, solid: Array, entries: Indices) -> tuple[Matrix, Indices, Array]:
    """Equalities that keep the solid margins still, the entries left free, and what those move."""
    rng, candidates = np.random.default_rng(0), np.flatnonzero(solid)
    gram, batch = np.zeros((len(entries), len(entries))), 4 * len(entries) + 50
    while True:
        current().check()
        rows = _margin_rows(program, candidates[spread(batch, len(candidates))], entries)
        gram += rows.T @ rows
        values, vectors = np.linalg.eigh(gram)
        null = vectors[:, values <= 1e-13 * max(values[-1], 1e-300)]
        used = np.abs(null).max(axis=1, initial=0) > _ZERO
        if not used.any():
            return null, entries[used], np.zeros(len(solid), bool)
        mixed = null[used] @ rng.standard_normal(null.shape[1])
        moved = _rises(program, _as_direction(program, entries[used], mixed)) != 0
        missed = np.flatnonzero(moved & solid)
        if not len(missed) or (len(candidates) <= batch and len(missed) >= len(candidates)):
            basis = np.linalg.svd(null[used])[0]
            return basis[:, null.shape[1] :].T, entries[used], moved & ~solid
        candidates = missed


def _linear_program(program: Program, still: Matrix, entries: Indices, weak: Indices) -> Array:
    """The direction that raises all the weak margins that can rise, with the fewest entries."""
    g, count = program.g, len(weak)
    rows = sparse.csr_array(_margin_rows(program, weak, entries))
    A = sparse.csr_array(g.A[:, entries] / program.scales[entries])
    if A.shape[0]:
        A = sparse.diags_array(1 / np.maximum(abs(A).max(axis=1).toarray(), 1e-300)) @ A
    equal = sparse.vstack([sparse.csr_array(still), A[g.equal]])
    below = sparse.vstack([-rows, A[~g.equal]])
    caps = np.where(np.isinf([g.upper[entries], g.lower[entries]]), np.inf, 0).ravel()

    def solve(cost: Array, rise: tuple[Array, Array]) -> Array | None:
        """Variables are the direction's positive part, its negative part, and the rises."""
        current().check()
        answer = optimize.linprog(
            cost,
            sparse.hstack([below, -below, sparse.eye_array(below.shape[0], count)]),
            np.zeros(below.shape[0]),
            sparse.hstack([equal, -equal, sparse.csr_array((equal.shape[0], count))]),
            np.zeros(equal.shape[0]),
            np.column_stack([np.append(0 * np.isinf(caps), rise[0]), np.append(caps, rise[1])]),
            options={"time_limit": current().seconds_left()},
        )
        if answer.status == 1:  # out of time, which must not pass for "no direction"
            current().check()
            raise Undecided
        return answer.x

    parts = np.append(np.ones(len(caps)), np.zeros(count))
    found = solve(parts - 1, (np.zeros(count), np.ones(count)))
    if found is None or found[len(caps) :].max() < 0.5:
        return np.zeros(g.size)
    rising = 1.0 * (found[len(caps) :] > 0.5)
    sparsest = solve(parts, (rising, rising))
    scaled = np.subtract(*np.split((found if sparsest is None else sparsest)[: len(caps)], 2))
    return _as_direction(program, entries, scaled * (np.abs(scaled) > 1e-11 * np.abs(scaled).max()))


def _mended(program: Program, direction: Array, solid: Array) -> Array:
    """The direction with its rows met exactly. The linear program overlooks tiny entries of A."""
    g = program.g
    if not direction.any() or sparse.issparse(g.A) or solid.sum() > g.size:
        return direction
    every, count = np.arange(g.size), int(solid.sum())
    still = sparse.csr_array(_margin_rows(program, np.flatnonzero(solid), every)).toarray()
    lower, upper = (np.where(g.loose & np.isinf(ends), ends, 0.0) for ends in (g.lower, g.upper))
    cone = replace(
        g,
        lower=lower,
        upper=upper,
        A=np.vstack([g.A, still * program.scales]),
        b=np.zeros(len(g.b) + count),
        equal=np.append(g.equal, np.ones(count, bool)),
    )
    mended = restore(cone, direction, g.loose / program.scales)
    return direction if mended is None else mended


def complete(program: Program, x: Array) -> Runaway | None:
    """The loose part of x itself, if it puts every row on its right side."""
    found = _verified(program, x * program.g.loose)
    own = len(program.loss.y) if program.loss.classes > 1 else 0
    return found if found and np.count_nonzero(found.rises == 0) == own else None


def find_runaway(program: Program, slopes: Array, doubt: float) -> Runaway | None:
    """`slopes` are dual values, which may be off by up to `doubt` once weighted."""
    loss = program.loss
    entries: Indices = np.flatnonzero(program.g.loose)
    mass = np.abs(slopes.T * loss.weights).T
    solid = (mass > max(doubt, 1e-10 * mass.sum())).ravel()
    if loss.name == "poisson":
        solid |= loss.y > 0
    if loss.classes > 1:  # a row's margin over its own class is always 0
        solid &= (loss.y[:, None] != np.arange(loss.classes)).ravel()
    elif solid.all():
        return None
    if len(entries) <= _NULL_SPACE_LIMIT:
        still, entries, weak = _null_space(program, solid, entries)
    else:
        still, weak = _margin_rows(program, np.flatnonzero(solid), entries), ~solid
    if not weak.any():
        return None
    direction = _linear_program(program, still, entries, np.flatnonzero(weak))
    found = _verified(program, direction) or _verified(program, _mended(program, direction, solid))
    if found is None and direction.any():
        raise Undecided
    return found


def far_along(program: Program, x: Array, runaway: Runaway, depth: float) -> Array:
    """x moved until every margin that rises is at least `depth`."""
    rising = runaway.rises > 0
    needed = (depth - margins(program, program.predictions(x))[rising]) / runaway.rises[rising]
    return x + max(needed.max(), 0.0) * runaway.direction
