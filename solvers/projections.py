"""Projection onto any intersection of constraints, and the prox of the penalties beside them."""

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import piqp
from scipy import sparse

from solvers.design import Design
from solvers.driver import Stop
from solvers.engine import auto
from solvers.engine.curvature import DENSE_LIMIT
from solvers.engine.model import Model, Step, minimise
from solvers.feasibility import is_feasible, restore
from solvers.losses import row_loss
from solvers.methods import proximal
from solvers.methods.counting import uncounted
from solvers.problem import Array, Constraint, Indices, Loss, Penalty
from solvers.program import Program
from solvers.regularizer import Regularizer, regularizer
from solvers.run import current

_SEARCHED_ROWS = 24  # with more, one multiplier at a time is slower than the model solver


def _chains(g: Regularizer, constraints: tuple[Constraint, ...]) -> tuple[list[Indices], tuple]:
    """The monotone chains, rising, that meet no group or other chain; and the other constraints."""
    taken, chains, others = g.group_weights > 0, [], []
    for constraint in constraints:
        if constraint.kind == "monotone" and not taken[constraint.on].any():
            chains.append(constraint.on[::-1] if constraint.decreasing else constraint.on)
            taken[constraint.on] = True
        else:
            others.append(constraint)
    return chains, tuple(others)


def _groups(g: Regularizer) -> list[Indices]:
    members = np.flatnonzero(g.group_weights)
    members = members[np.argsort(g.group_of[members], kind="stable")]
    return np.split(members, np.flatnonzero(np.diff(g.group_of[members])) + 1) if g.grouped else []


def _unit_rows(A: Array, b: Array, equal: Array) -> tuple[Array, Array, Array]:
    """Rows of length 1. Equalities are made orthogonal, so their multipliers do not interfere."""
    lengths = np.linalg.norm(A, axis=1)
    kept = lengths > 0
    A, b, equal = A[kept] / lengths[kept, None], b[kept] / lengths[kept], equal[kept]
    if equal.sum() > 1:
        left, values, _ = np.linalg.svd(A[equal], full_matrices=False)
        rank = np.count_nonzero(values > 1e-12 * values[0])
        mix = (left[:, :rank] / values[:rank]).T
        A, b = np.vstack([mix @ A[equal], A[~equal]]), np.append(mix @ b[equal], b[~equal])
        equal = np.arange(len(b)) < rank
    return A, b, equal


def _by_sparse_qp(g: Regularizer, v: Array) -> Array | None:
    """A quadratic program in x and a cap on each entry that has an l1 term."""
    current().check()
    shrunk, unit = np.flatnonzero(g.l1), np.abs(np.append(v, g.b)).max() or 1.0
    count, rows = len(shrunk), sparse.csr_array(g.A)
    own = sparse.eye_array(g.size, g.size + count, format="csr")
    caps = sparse.eye_array(count, g.size + count, k=g.size)
    below = sparse.vstack([rows[~g.equal] @ own, own[shrunk] - caps, -own[shrunk] - caps])
    solver = piqp.SparseSolver()
    solver.settings.eps_abs = solver.settings.eps_rel = 1e-11
    solver.setup(
        sparse.csc_matrix(sparse.diags_array(np.append(1 + g.l2, np.zeros(count)))),
        np.append(-v, g.l1[shrunk]) / unit,
        *(sparse.csc_matrix(rows[g.equal] @ own), g.b[g.equal] / unit),
        *(sparse.csc_matrix(below), None, np.append(g.b[~g.equal] / unit, np.zeros(2 * count))),
        np.append(g.lower / unit, np.full(count, -np.inf)),
        np.append(g.upper / unit, np.full(count, np.inf)),
    )
    if solver.solve() != piqp.PIQP_SOLVED:
        return None
    x = solver.result.x[: g.size]
    return restore(g, unit * np.where(np.abs(x) < 1e-10, 0.0, x))


def _by_engine(g: Regularizer, v: Array) -> Array | None:
    """Least squares on the identity, where the column of ones is held at 0."""
    share, size = 1 / g.size, g.size
    padded = g.restrict(np.append(np.arange(size), size - 1))  # the intercept binds nothing
    padded = replace(
        padded,
        **{name: share * getattr(padded, name) for name in ("l1", "l2", "group_weights")},
        lower=np.append(g.lower, 0.0),
        upper=np.append(g.upper, 0.0),
    )
    identity = Design(sparse.eye_array(size, format="csr"))
    program, x = Program(identity, row_loss(Loss("squared"), v), padded), None
    for found in islice(auto.iterates(program, None, 1e-10), 200):
        x, value = found.x[:-1], program.objective(found.x)
        if value - found.lower <= 1e-10 * value:
            break
    return x


class Prox:
    """`prox(v, step)` minimises step g(x) + ||x - v||^2 / 2. With no penalty in g, it projects.

    Each call starts from the multipliers of the one before.
    """

    def __init__(self, g: Regularizer, constraints: tuple[Constraint, ...], classes: int = 1):
        self.g, self.is_trivial = g, g.quadratic and not g.fixed[:-classes].any()
        chains, others = _chains(g, constraints)
        rest = regularizer(Penalty(), others, np.ones(g.size - 1), True) if chains else g
        self.is_compiled = len(rest.b) <= _SEARCHED_ROWS
        rows = slice(None if self.is_compiled else 0)
        A = rest.A[rows].toarray() if sparse.issparse(rest.A) else rest.A[rows]
        A, b, equal = _unit_rows(A, rest.b[rows], rest.equal[rows])
        runs = [*chains, *_groups(g)]
        kinds = np.where(equal, proximal.EQUAL, proximal.BELOW)
        kinds = np.append(kinds, np.where(g.ball_orders == 1, proximal.L1_BALL, proximal.L2_BALL))
        self._slopes = np.append(np.ones(len(b)), np.where(g.ball_orders == 1, 1, g.ball_radii))
        self.terms = proximal.ProxTerms(
            *(g.l1, g.l2, g.lower, g.upper, g.group_weights),
            members=np.concatenate([np.zeros(0, np.int64), *runs]),
            starts=np.cumsum([0, *map(len, runs)]),
            chains=len(chains),
            normals=np.ascontiguousarray(np.vstack([A, g.ball_masks]), float),
            kinds=kinds,
            limits=np.append(b, g.ball_radii),
            multipliers=np.zeros(len(kinds)),
            slopes=self._slopes.copy(),
            work=np.empty((3, g.size)),
            system=np.empty((len(kinds), len(kinds) + 2)),
            known=np.empty((2, len(kinds))),
            pools=np.empty((max(map(len, chains), default=0), 7)),
        )
        has_sparse_rows = g.size > 200 and 10 * (g.A != 0).sum() < len(g.b) * g.size
        self._is_sparse_qp = has_sparse_rows and not (g.grouped or len(g.ball_radii))
        self._warm: Step | None = None
        self._factors: dict[float, dict[Any, Any]] = {}

    def __call__(self, v: Array, step: float = 0.0) -> Array:
        current().calls["projection"] += not self.is_trivial
        x = np.empty(len(v))
        if self.is_compiled and proximal.prox(self.terms, step, v, x):
            feasible = x if not self.g.coupled or is_feasible(self.g, x) else restore(self.g, x)
            if feasible is not None:
                return feasible
        return self.solve(v, step)

    def solve(self, v: Array, step: float) -> Array:
        """The same answer from the core's general solvers, for where the compiled search fails."""
        if not np.isfinite(v).all():
            return v
        self.terms.multipliers[:], self.terms.slopes[:] = 0.0, self._slopes
        g = self.g
        g = replace(g, l1=step * g.l1, l2=step * g.l2, group_weights=step * g.group_weights)
        with uncounted():
            x = _by_sparse_qp(g, v) if self._is_sparse_qp else None
            if x is None:
                x = self._by_model(g, v, step) if g.size <= DENSE_LIMIT else _by_engine(g, v)
        if x is None:
            raise Stop("stalled")
        return x

    def _by_model(self, g: Regularizer, v: Array, step: float) -> Array | None:
        x = g.clip(v if self._warm is None else self._warm.x)
        self._factors = {step: self._factors.get(step, {})}
        model = Model(np.eye(g.size), x - v, x, g, factors=self._factors[step])
        self._warm = minimise(model, self._warm)
        return None if self._warm is None else self._warm.x
