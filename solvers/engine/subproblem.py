"""The small problem that stands for the rows, and its answer."""

from dataclasses import dataclass, field, replace
from typing import Any

from solvers.engine.linear import RIDGE
from solvers.kernels.matrices import product
from solvers.problem import Array, Matrix
from solvers.regularizer import Multipliers, Regularizer


def curved(hessian: Array, root: Array | None, move: Array) -> Array:
    """The Hessian times a move, through its root if it has one."""
    return product(hessian, move) if root is None else root.T @ (root @ move)


@dataclass(frozen=True)
class Kinks:
    """Rows kept exactly. With r = residuals + matrix (v - x), each adds the largest
    t r - softness t^2 / 2 over t in [low, high]; or, if `largest`, all add `largest` times max |r|.
    """

    matrix: Matrix
    residuals: Array
    low: Array
    high: Array
    softness: Array
    largest: float = 0.0


@dataclass(frozen=True)
class Model:
    """Minimise gradient . (v - x) + (v - x)' hessian (v - x) / 2 + kinks + g(v) over v."""

    hessian: Array  # in float32 if it has no more digits than that
    gradient: Array
    x: Array
    g: Regularizer
    size: float | None = None  # the objective at x: no step can gain more
    spans: Array | None = None  # how far each entry might move, if the Hessian does not say
    kinks: Kinks | None = None
    root: Array | None = None  # hessian = root' root, to solve by SVD instead of Cholesky
    ridge: float = RIDGE  # of the diagonal: above the Hessian's own rounding
    accuracy: float = 1e-12  # of `size`, for the interior-point method
    rough: bool = False  # any good descent will do: no dual point will be built from it
    factors: dict[Any, Any] = field(default_factory=dict)  # may be shared while the Hessian lasts

    @property
    def diagonal(self) -> Array:
        """With l2."""
        return self.hessian.diagonal() + self.g.l2

    def times(self, move: Array) -> Array:
        return curved(self.hessian, self.root, move)

    def in_float64(self) -> "Model":
        return replace(self, hessian=self.hessian.astype(float, copy=False))


@dataclass(frozen=True)
class Step:
    """The minimiser, feasible and with exact zeros, and the dual values that go with `move`."""

    x: Array
    move: Array
    multipliers: Multipliers
    slopes: Array | None = None  # t of each kink
    rough: bool = False  # only a descent, because the model allowed that
