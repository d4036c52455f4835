"""A really sparse linear program goes to HiGHS; its dual values face the same certificate."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse

from solvers import certificate
from solvers.engine.balance import balanced
from solvers.engine.progress import Progress
from solvers.feasibility import restore
from solvers.losses import LargestResidual
from solvers.program import Program
from solvers.run import current


def is_sparse_lp(program: Program) -> bool:
    g = program.g
    linear = program.loss.kinked and not (g.l2.any() or g.grouped or len(g.ball_radii))
    return linear and program.design.is_sparse and g.size > 500 and program.design.row_size <= 8


def sparse_lp(program: Program) -> Iterator[Progress]:
    """Variables are x's positive and negative parts, then what measures the residuals."""
    current().mechanism = "highs"
    g, loss, n = program.g, program.loss, program.design.n
    X, A = sparse.csr_array(program.design.explicit()), sparse.csr_array(g.A)
    targets = -loss.shifted(-loss.y)
    lower = np.concatenate([np.maximum(g.lower, 0), np.maximum(-g.upper, 0)])
    upper = np.concatenate([np.maximum(g.upper, 0), np.maximum(-g.lower, 0)])
    largest = isinstance(loss, LargestResidual)
    if largest:
        cost, cap = np.ones(1), sparse.csr_array(-np.ones((n, 1)))
        rows = sparse.block_array([[X, -X, cap], [-X, X, cap]])
        targets = np.concatenate([targets, -targets])
    else:
        signs = sparse.diags_array(loss.y if loss.formula.signed else np.ones(n))
        cost = n * np.outer([loss.formula.high, -loss.formula.low], loss.weights).ravel()
        rows = sparse.hstack([X, -X, -signs, signs])
    unit = 1 if largest else n
    limits = sparse.hstack([A, -A, sparse.csr_array((len(g.b), len(cost)))])
    rows, right = sparse.vstack([rows, limits], format="csr"), np.concatenate([targets, g.b])
    equal = np.concatenate([np.full(len(targets), not largest), g.equal])
    current().check()
    answer = optimize.linprog(
        np.concatenate([unit * g.l1, unit * g.l1, cost]),
        rows[~equal],
        right[~equal],
        rows[equal],
        right[equal],
        np.column_stack([np.append(lower, 0 * cost), np.append(upper, cost + np.inf)]),
        method="highs-ds",
        options={
            "primal_feasibility_tolerance": 1e-10,
            "dual_feasibility_tolerance": 1e-10,
            "time_limit": current().seconds_left(),
        },
    )
    if answer.x is None:
        return
    x = answer.x[: g.size] - answer.x[g.size : 2 * g.size]
    x = restore(g, x * (np.abs(x) > 1e-13 * np.abs(x).max()))
    if x is None:
        return
    duals = np.empty(len(right))
    duals[equal], duals[~equal] = -answer.eqlin.marginals / unit, -answer.ineqlin.marginals / unit
    slopes = (duals[:n] - duals[n : 2 * n] if largest else duals[:n]) / loss.weights
    multipliers, point = g.no_multipliers(), program.evaluate(x)
    multipliers.rows = duals[len(targets) :]
    yield balanced(program, point, certificate.dual_point(program, point, slopes), multipliers)
