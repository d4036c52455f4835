"""Cheap stand-ins for the inverse Hessian.

Each takes a stack of vectors, which it may overwrite, and the entries that are free.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from solvers.engine.curvature import spread_of
from solvers.kernels import secants
from solvers.kernels.vectors import sample_rows
from solvers.problem import Array
from solvers.program import Program
from solvers.run import current

Inverse = Callable[[Array, Array], Array]
BLOCK_LIMIT = 1200  # columns up to which each class gets a dense block


class Deflated:
    """Each column's variance, and the outer product of their means.

    In sparse data of one sign, the means make one eigenvalue as large as a row has entries.
    """

    def __init__(self, program: Program, curvatures: Array):
        loss, spread = program.loss, spread_of(curvatures)
        weights = loss.weights * (spread + 0.02 * (loss.weights @ spread or 1.0)) / loss.classes
        # At full strength the diagonal would scatter the many eigenvalues that l2 has made equal.
        sums, squares = program.design.moments(0.1 * weights)
        self.classes, self.means = loss.classes, sums / np.sqrt(sums[-1])
        total = squares - 0.97 * self.means**2 + program.g.l2[:: loss.classes]
        self.diagonal = 1 / np.where(total > 0, total, total.max())

    def __call__(self, vectors: Array, free: Array) -> Array:
        # A row for each class: a copy, unless there is only one.
        out = np.ascontiguousarray(vectors.reshape(len(vectors), -1, self.classes).swapaxes(1, 2))
        for c, own in enumerate(np.ascontiguousarray(free.reshape(-1, self.classes).T)):
            for vector in out[:, c]:
                secants.deflate(vector, self.diagonal, self.means, own)
        return out.swapaxes(1, 2).reshape(vectors.shape)

    def making_up(self, lost: Array, free: Array) -> Array:
        """The move of the free entries that restores the mean prediction, after one was `lost`."""
        pull = np.outer(self.means, self.means @ lost.reshape(-1, self.classes)).ravel()
        return self(pull[None] * free, free)[0]


def _class_blocks(program: Program, shares: Array) -> Inverse:
    """Each class's own Hessian, from the rows in doubt about that class."""
    design, classes = program.design, program.loss.classes
    seen = shares[design.probe]
    typical, alike = np.mean(seen * (1 - seen)) + 1e-27, not np.ptp(seen, axis=0).any()
    count = int(np.clip(design.n * 60 / (design.d * classes), 2 * design.d, 30 * design.d))
    factors = []
    for c in range(1 if alike else classes):
        share = np.ascontiguousarray(shares[:, c])
        weights = program.loss.weights * (typical if alike else share * (1 - share) + typical / 1e3)
        rows, inflation = sample_rows(weights, count * (3 if alike else 1), 0.5)
        block = design.take(rows).gram(weights[rows] * inflation, np.float32)
        own = 1.0003 * block.diagonal() + program.g.l2[c::classes]
        own = np.where(own > 0, own, block[-1, -1] * design.sizes**2)
        np.fill_diagonal(block, own)
        lower, failed = lapack.spotrf(
            block.astype(np.float32, copy=False).T, lower=1, clean=0, overwrite_a=1
        )
        if failed:
            return Deflated(program, shares)
        factors.append(lower)

    def inverse(vectors: Array, free: Array) -> Array:
        out = vectors.reshape(len(vectors), -1, classes).astype(np.float32)
        for c in range(classes):
            lower = factors[c % len(factors)]
            for part in out[:, :, c]:
                part[:] = blas.strsv(lower, blas.strsv(lower, part, lower=1), lower=1, trans=1)
        if program.g.quadratic:  # a move shared by all classes changes no probability
            out -= out.mean(axis=2, keepdims=True) * np.float32(0.99)
        return out.reshape(vectors.shape).astype(float)

    return inverse


def has_blocks(program: Program) -> bool:
    return program.loss.classes > 1 and program.design.d < BLOCK_LIMIT


def preconditioner(program: Program, curvatures: Array) -> Inverse:
    current().calls["hessian"] += 1
    return (_class_blocks if has_blocks(program) else Deflated)(program, curvatures)
