"""Calls each of the engine's kernels once with the types that real solves give it."""

import numpy as np
from scipy import sparse

from solvers.column_view import ColumnView
from solvers.design import Design
from solvers.engine.curvature import Care
from solvers.engine.dual_ascent import dual_ascent
from solvers.engine.guesses import descend
from solvers.engine.implicit import ImplicitCurvature
from solvers.engine.quasi_newton import quasi_newton
from solvers.engine.subproblem import Model
from solvers.kernels import descent, elimination, matrices, softmax, vectors
from solvers.problem import Loss, Penalty, Problem
from solvers.program import program_of


def _exercise_design(design: Design) -> None:
    x, weights = np.ones(design.d + 1), np.ones(design.n)
    design.times(x)
    design.transposed(weights)
    design.normal(weights, x)
    design.squares(weights)
    design.absolute_times(x)
    design.columns(np.arange(2))
    design.explicit()
    design.gram(weights)
    design.root(weights)
    design.gram(weights, np.float32, np.ones((design.n, 2)))
    _ = design.sizes, design.smallest
    design.transposed(design.times(np.ones((design.d + 1, 2))))


def exercise_kernels() -> None:
    X, y = np.eye(20), np.arange(20.0) % 2
    for matrix in (X, sparse.csr_array(X)):
        program = program_of(Problem(matrix, y, Loss("squared"), Penalty(l1=1e-3)))
        _exercise_design(program.design)
        point = program.evaluate(np.zeros(21))
        classes = program_of(Problem(matrix, y, Loss("multinomial")))
        several = classes.evaluate(np.zeros(42))
        if program.design.is_sparse:
            ridge = program_of(Problem(matrix, y, Loss("absolute"), Penalty(l2=1.0)))
            next(dual_ascent(ridge, point.x, 1.0))
        implicit = ImplicitCurvature(program, point.curvatures, Care(20, effort=1))
        implicit.minimise(point.gradient, point.x, program.g, 1.0, None)
    g = program.g
    ColumnView(Design(X), np.arange(2)).gram(np.ones(20), np.float32)
    program.loss.value(point.z)
    program.loss.young_gap(point.z, point.slopes)
    classes.loss.young_gap(several.z, several.slopes)
    softmax.softmax_bend(several.curvatures, several.z)
    vectors.sample_rows(np.ones(4), 2, 0.5)
    at, terms = np.arange(1), (g.l1, g.l2, g.group_weights)
    descent.group_sweeps(np.eye(21), np.ones(21), point.x.copy(), terms, at, at, np.ones(21), 1)
    g.subgradients(point.x)
    descent.tie_stiffness(np.ones((1, 21)), g.l1, g.l1, point.x, g.terms)
    g.ball_norms(point.x)
    elimination.eliminate(np.eye(2), np.ones(2))
    for dtype in (np.float32, np.float64):
        model = Model(np.eye(21, dtype=dtype), np.ones(21), point.x, g)
        descend(model, point.x, 1)
        for kind in (dtype, np.float64):
            matrices.principal(model.hessian, at, np.empty((1, 1), kind))
    list(quasi_newton(program, point.x, 1.0, 1))
