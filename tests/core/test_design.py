"""Every way of reading X, against plain NumPy."""

import numpy as np
import pytest
from scipy import sparse, special

from solvers import certificate
from solvers.column_view import ColumnView
from solvers.design import Design
from solvers.engine.curvature import Care, Curvature
from solvers.losses import Bend, row_loss
from solvers.problem import Loss, Penalty, Problem
from solvers.program import program_of

ROWS = np.arange(3, 150, 2)  # a count that four does not divide


def dense(X):
    """A sum that took this centre off last would keep only four digits."""
    return Design(X + 2.0**40, ROWS, np.full(X.shape[1], 2.0**40))


def compressed(X):
    return Design(sparse.csr_array(X)).take(ROWS)


def view(X):
    whole = Design(np.repeat(X, 2, axis=1) * np.tile([3, 1], X.shape[1]))
    return ColumnView(whole, np.arange(1, whole.d, 2)).take(ROWS)


@pytest.fixture(params=[3, 41, 1203], ids=["narrow", "middling", "wide"])
def X(request):
    rng = np.random.default_rng(0)
    shape = 150, request.param
    return rng.integers(-128, 128, shape) / 64 * (rng.random(shape) < 0.5)


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize("make", [dense, compressed, view])
def test_products_and_sums(make, X):
    design, plain = make(X), np.column_stack([X[ROWS], np.ones(len(ROWS))])
    rng = np.random.default_rng(1)
    weights, x = rng.random(design.n), rng.normal(size=(design.d + 1, 5))
    for right in (x, x[:, 0].copy()):
        close(design.times(right), plain @ right)
        close(design.transposed(plain @ right), plain.T @ (plain @ right))
    gram = plain.T * weights @ plain
    close(design.normal(weights, right), gram @ right)
    close(design.gram(weights), gram)
    close(design.gram(weights, only=np.array([0, 2])), gram[[0, 2]])
    close(design.moments(weights), [weights @ plain, gram.diagonal()])
    close(design.moments(weights, absolute=True)[0], weights @ np.abs(plain))
    close(design.absolute_times(right), np.abs(plain) @ np.abs(right))
    close(design.columns(np.array([0, 2])).explicit(), plain[:, [0, 2, -1]])


@pytest.mark.parametrize("make", [dense, compressed, view])
def test_losses_in_one_pass(make, X):
    design, plain = make(X), np.column_stack([X[ROWS], np.ones(len(ROWS))])
    rng = np.random.default_rng(1)
    x, labels = rng.normal(size=(design.d + 1, 5)) / 9, np.arange(design.n) % 5
    point = row_loss(Loss("multinomial"), labels).evaluate(design, x.ravel())
    shares = special.softmax(plain @ x, axis=1)
    close(point.loss, -np.log(shares[np.arange(design.n), labels]).mean())
    close(point.curvatures, shares)
    close(point.slopes, shares - np.eye(5)[labels])
    close(point.gradient, (plain.T @ point.slopes).ravel() / design.n)

    signs = np.sign(labels - 1.5)
    point = row_loss(Loss("logistic"), signs).evaluate(design, x[:, 0].copy())
    margins = signs * (plain @ x[:, 0])
    close(point.loss, np.logaddexp(0, -margins).mean())
    close(point.gradient, -(signs * special.expit(-margins)) @ plain / design.n)


@pytest.mark.parametrize("size", [1e-3, 30], ids=["within range", "clipped"])
@pytest.mark.parametrize("loss", ["logistic", "poisson", "squared", "multinomial"])
def test_bent_slopes_give_the_dual_point_that_they_would_alone(loss, size):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 6)), rng.integers(2, size=150) * 2.0 - (loss == "logistic")
    program = program_of(Problem(X, y, Loss(loss), weights=rng.random(150)))
    point, dual = program.evaluate(rng.normal(size=program.g.size) / 3), None
    for rows in (ROWS, ROWS, np.arange(40)):
        bend = Bend(point.curvatures[rows], size * rng.normal(size=program.g.size), 2.0)
        dual = certificate.bent(program, point, dual, rows, bend)
    alone = certificate.dual_point(program, point, dual.slopes)
    assert dual.loss_gap > 0
    for name in ("slopes", "gradient", "loss_gap"):
        close(getattr(dual, name), getattr(alone, name))


@pytest.mark.parametrize("rows", [1000, 600], ids=["every row", "a sample"])
def test_an_inherited_hessian_is_the_one_that_would_be_built(rows):
    rng = np.random.default_rng(0)
    X, curvatures = rng.normal(size=(1000, 400)), rng.random(1000)
    program = program_of(Problem(X, X[:, 0], Loss("squared"), Penalty(l1=0.1)))
    old, new = (np.append(np.flatnonzero(rng.random(400) < share), 400) for share in (0.85, 0.7))
    known = Curvature(program.on_columns(old), curvatures, Care(rows)).inheritance(old, new)
    assert 0 < len(known.new) < len(new)
    part = program.on_columns(new)
    extended = Curvature(part, curvatures, Care(rows), known)
    close(extended.hessian, Curvature(part, curvatures, Care(rows)).hessian)


def test_a_working_set_that_becomes_thin_still_inherits():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 400)) * (rng.random((1000, 400)) < 0.1)
    X[:, :50] = rng.normal(size=(1000, 50))
    program = program_of(Problem(sparse.csr_array(X), X[:, 0], Loss("squared"), Penalty(l1=0.1)))
    old, new, ones = np.append(np.arange(350), 400), np.arange(50, 401), np.ones(1000)
    before, part = program.on_columns(old), program.on_columns(new)
    assert part.design.is_thin and not before.design.is_thin
    known = Curvature(before, ones, Care(1000)).inheritance(old, new)
    extended = Curvature(part, ones, Care(1000), known)
    assert known
    close(extended.hessian, Curvature(part, ones, Care(1000)).hessian)
