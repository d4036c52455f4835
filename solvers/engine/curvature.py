"""The loss's Hessian as a dense matrix, from a sample of the rows or from all of them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from solvers.design import spread
from solvers.engine.linear import RIDGE
from solvers.engine.model import Model, Step, minimise
from solvers.engine.subproblem import curved
from solvers.kernels.matrices import principal
from solvers.kernels.softmax import softmax_bend
from solvers.kernels.vectors import sample_rows
from solvers.problem import Array, Indices
from solvers.program import Program
from solvers.regularizer import Regularizer
from solvers.run import current, over_rows

CHEAP = 3e6  # multiplications that cost less than the Python around them
DENSE_LIMIT = 1500  # entries of x up to which a dense Hessian is the first choice


@dataclass(frozen=True)
class Care:
    """How exact a Hessian is. Each step up costs more, and is taken when progress is poor."""

    rows: int
    single: bool = False  # float32
    root: bool = False  # QR in place of the Gram matrix
    effort: int = 0  # above 0, the Hessian is implicit, and solves are this thorough

    def more(self, n: int) -> "Care | None":
        if self.effort:
            return Care(n, effort=4 * self.effort) if self.effort < 256 else None
        if self.rows < n:
            return Care(n if 8 * self.rows > n else 4 * self.rows)
        return None if self.root else Care(n, root=not self.single)


def gram_cost(program: Program) -> float:
    """Multiplications per row for a Hessian, counting a scattered one as ten."""
    design, size = program.design, program.g.size
    classes = program.loss.classes
    return 10 * (design.row_size * classes) ** 2 / min(classes, 2) if design.is_thin else size**2


def first_care(program: Program) -> Care:
    design, size, classes = program.design, program.g.size, program.loss.classes
    if design.n * gram_cost(program) < CHEAP:
        return Care(design.n)
    if size > 3 * DENSE_LIMIT and program.g.separable and (classes == 1 or program.g.quadratic):
        return Care(design.n, effort=1)
    # About as much work as two passes, within what makes a useful sample.
    affordable = 40 * design.entries * classes**0.5 / gram_cost(program)
    # A step leaves size / rows of the error, and the proof multiplies it by n / rows. Aim at three.
    most = max(200 * size, (2e6 * design.n * size**3) ** 0.25)
    least = 14
    if program.loss.name == "squared":  # its one Hessian is the only error, and is built once
        least, most = 9, max(most, design.n / 16)
    rows = int(min(max(affordable, least * size / classes**0.3), most))
    rare = design.is_sparse and design.n * gram_cost(program) < 200 * design.entries
    return Care(design.n if rare or rows > design.n / 2 else rows, single=not design.is_sparse)


def spread_of(curvatures: Array) -> Array:
    """Each row's curvature as one number."""
    if curvatures.ndim == 1:
        return curvatures
    return np.maximum(1 - np.einsum("ic,ic->i", curvatures, curvatures), 0)


@lru_cache(16)
def glimpse(n: int) -> Indices:
    """The few rows on which drift is judged."""
    return spread(1000 if n > 4000 else n, n)


def drift(program: Program, old: Array, new: Array) -> float:
    """How much of the curvature has changed. Each array has every row, or just the glimpse."""
    if program.loss.name == "squared":
        return 0.0
    weights, old, new = (array[glimpse(len(array))] for array in (program.loss.weights, old, new))
    change = np.abs(new - old) if old.ndim == 1 else np.abs(new - old).sum(axis=1)
    return weights @ change / (weights @ spread_of(new) + 1e-300)


def slope_change(curvatures: Array, moved: Array) -> Array:
    """Each row's second derivative times its change of z, written over that change."""
    if curvatures.ndim == 1:
        moved *= curvatures
    else:
        over_rows(softmax_bend, 5 * moved.size, curvatures, moved)
    return moved


@dataclass(frozen=True)
class Known:
    """The last working set's Hessian, laid out for the next, in which the entries `new` lack."""

    hessian: Array
    new: Indices
    source: Array
    care: Care


class Curvature:
    """X' S D X. A sample's rows stand for the rest, so the dual point changes only in them."""

    def __init__(self, program: Program, curvatures: Array, care: Care, known: Known | None = None):
        current().calls["hessian"] += 1
        self.care, self.source, self.design = care, curvatures, program.design
        self.loss, weights = program.loss, program.loss.weights
        self.rows: Indices | None = None
        self.inflation: Any = 1.0
        if care.rows < self.design.n:
            importance = spread_of(curvatures)
            # The uniform part caps the inflation, which keeps changed slopes in their domain.
            importance = weights * (importance + 0.3 * (weights @ importance) + 1e-300)
            self.rows, self.inflation = sample_rows(importance, care.rows, 0.5)
            self.design, curvatures = self.design.take(self.rows), curvatures[self.rows]
            weights = weights[self.rows] * self.inflation
        self.curvatures = curvatures
        self.root = self._root(weights) if care.root else None
        if known:
            self.hessian = self._extended(weights, known)
        else:
            self.hessian = self._gram(weights) if self.root is None else self.root.T @ self.root
        if self.rows is not None:  # a column that the sample missed gets a typical curvature
            missed = np.flatnonzero(self.hessian.diagonal() == 0)
            if len(missed):
                typical = self.hessian[-1, -1] * program.scales[missed] ** 2
                self.hessian[missed, missed] = typical
        self.factors: dict[Any, Any] = {}

    def _gram(self, weights: Array) -> Array:
        dtype = np.float32 if self.care.single else np.float64
        if self.curvatures.ndim == 1:
            return self.design.gram(weights * self.curvatures, dtype)
        # Each block row sums to 0, which gives the diagonal blocks without cancellation.
        classes = np.arange(self.loss.classes)
        hessian = self.design.gram(weights, dtype, self.curvatures).astype(float, copy=False)
        hessian *= -1
        blocks = hessian.reshape(self.design.d + 1, len(classes), -1, len(classes))
        blocks[:, classes, :, classes] = 0
        blocks[:, classes, :, classes] = -(blocks @ np.ones(len(classes))).transpose(1, 0, 2)
        return hessian

    def _extended(self, weights: Array, known: Known) -> Array:
        hessian, new = known.hessian, known.new
        cross = self.design.gram(weights * self.curvatures, hessian.dtype, only=new)
        cross[:, new] = (cross[:, new] + cross[:, new].T) / 2
        hessian[new], hessian[:, new] = cross, cross.T
        return hessian

    def inheritance(self, old: Indices, entries: Indices) -> Known | None:
        """What a working set with other entries can reuse, if that is most of its Hessian."""
        size, design = len(entries), self.design
        if self.loss.classes > 1 or self.care.root or design.is_thin:
            return None
        at = np.searchsorted(old, entries)  # both end with the intercept
        new = np.flatnonzero(old[at] != entries)
        # Old curvatures can cost one more step, so the saving must be larger than that.
        least = CHEAP * (10 if self.loss.name == "squared" else 50)
        if 3 * len(new) > size or design.n * size**2 < least:
            return None
        hessian = principal(self.hessian, at, np.empty((size, size), self.hessian.dtype))
        return Known(hessian, new, self.source, self.care)

    def _root(self, weights: Array) -> Array:
        shares = self.curvatures
        if shares.ndim == 1:
            return self.design.root(weights * shares)
        mixing = np.sqrt(shares)[:, :, None] * (np.eye(shares.shape[1]) - shares[:, None, :])
        return self.design.root(weights, mixing=mixing)

    def times(self, move: Array) -> Array:
        return curved(self.hessian, self.root, move)

    def slope_change(self, move: Array) -> Array:
        """For a Hessian of every row."""
        return slope_change(self.curvatures, self.design.times(self.loss.shaped(move)))

    def minimise(
        self,
        gradient: Array,
        x: Array,
        g: Regularizer,
        size: float | None,
        warm: Step | None,
        rough: bool = False,
    ) -> Step | None:
        ridge = 2e-7 if self.care.single else RIDGE
        # Cones lose the dual's digits if they are solved further than the proof needs.
        accuracy = 1e-8 if rough else 1e-12 if g.polyhedral or self.care.root else 1e-10
        model = Model(
            self.hessian,
            gradient,
            x,
            g,
            size,
            root=self.root,
            ridge=ridge,
            accuracy=accuracy,
            rough=rough,
            factors=self.factors,
        )
        return minimise(model, warm)

    settle = minimise
