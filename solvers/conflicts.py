"""Find a point that meets the constraints, or name the ones that conflict."""

from collections.abc import Callable

import clarabel
import numpy as np
from scipy import sparse

from solvers.feasibility import PROMISED, is_feasible, restore
from solvers.problem import Array, Constraint, Penalty
from solvers.regularizer import Regularizer, regularizer
from solvers.run import current


class Infeasible(Exception):
    """No point meets the constraints."""


def _conic_search(g: Regularizer) -> Array:
    """The constraints as a cone program in x and a bound on |x| for the l1 balls."""
    size = g.size
    extra = size if (g.ball_orders == 1).any() else 0
    pick = sparse.eye_array(size, size + extra, format="csr")
    lengths = np.asarray(sparse.csr_array(g.absolute_A).max(axis=1).todense()) if len(g.b) else g.b
    lengths = np.where(lengths > 0, lengths, 1.0)
    A, b = sparse.diags_array(1 / lengths) @ sparse.csr_array(g.A) @ pick, g.b / lengths
    low, high = np.isfinite(g.lower) & ~g.fixed, np.isfinite(g.upper) & ~g.fixed
    equal = [(A[g.equal], b[g.equal]), (pick[g.fixed], g.lower[g.fixed])]
    below = [(A[~g.equal], b[~g.equal]), (-pick[low], -g.lower[low]), (pick[high], g.upper[high])]
    if extra:
        caps = sparse.eye_array(size, 2 * size, k=size, format="csr")
        first = g.ball_orders == 1
        below += [(pick - caps, np.zeros(size)), (-pick - caps, np.zeros(size))]
        below += [(sparse.csr_array(g.ball_masks[first] * 1.0) @ caps, g.ball_radii[first])]
    cones = [
        clarabel.ZeroConeT(sum(len(right) for _, right in equal)),
        clarabel.NonnegativeConeT(sum(len(right) for _, right in below)),
    ]
    blocks = equal + below
    for ball in np.flatnonzero(g.ball_orders == 2):
        members = pick[g.ball_masks[ball]]
        blocks += [(0 * pick[[0]], g.ball_radii[[ball]]), (members, np.zeros(members.shape[0]))]
        cones.append(clarabel.SecondOrderConeT(members.shape[0] + 1))
    right = np.concatenate([right for _, right in blocks])
    sizes = np.abs(right[right != 0])
    unit = np.median(sizes) if len(sizes) else 1.0  # the solver's tolerances are absolute
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads, settings.tol_feas = False, 1, 1e-10
    matrix = sparse.vstack([rows for rows, _ in blocks], format="csc")
    no_cost = sparse.csc_matrix((size + extra, size + extra)), np.zeros(size + extra)
    for tolerance in (1e-10, 1e-8):
        settings.tol_infeas_rel = tolerance
        solver = clarabel.DefaultSolver(*no_cost, matrix, right / unit, cones, settings)
        solver.set_termination_callback(lambda _: current().is_stopping())
        answer = solver.solve()
        current().check()
        if answer.status != clarabel.SolverStatus.AlmostPrimalInfeasible:
            break
    if answer.status == clarabel.SolverStatus.PrimalInfeasible:
        raise Infeasible
    return unit * np.array(answer.x[:size])


def feasible_point(g: Regularizer, sizes: Callable[[], Array] | None = None) -> Array | None:
    """Raises Infeasible on a proof that there is none; None means that the search failed.

    `sizes` gives the cost of moving each entry, and is called only if something must move.
    """
    x = g.clip(np.zeros(g.size))  # no point within the bounds is shorter
    if (g.lower > g.upper).any() or (g.ball_norms(x) > (1 + PROMISED) * g.ball_radii).any():
        raise Infeasible
    if is_feasible(g, x):
        return x
    for cost in () if sparse.issparse(g.A) else (1.0,) if sizes is None else (sizes(), 1.0):
        if (near := restore(g, x, ~g.fixed / cost)) is not None:
            return near
    x = _conic_search(g)
    return restore(g, x)


def conflict(constraints: tuple[Constraint, ...], d: int, classes: int) -> list[int]:
    """Of constraints that cannot all hold, a set that still cannot but has none to spare."""

    def cannot_hold(numbers: list[int]) -> bool:
        chosen = tuple(constraints[number] for number in numbers)
        try:
            feasible_point(regularizer(Penalty(), chosen, np.ones(d), True, classes))
        except Infeasible:
            return True
        return False

    kept, stride = list(range(len(constraints))), len(constraints)
    while stride > 1:  # dropping halves first keeps this quick among many constraints
        stride = (stride + 1) // 2
        for dropped in [set(kept[at : at + stride]) for at in range(0, len(kept), stride)]:
            rest = [number for number in kept if number not in dropped]
            if cannot_hold(rest):
                kept = rest
    return kept
