"""The certificate's share of l1, l2 and the bounds, entry by entry."""

import math

from solvers.kernels.descent import Separable
from solvers.kernels.jit import exact_kernel
from solvers.problem import Array


@exact_kernel
def separable_gap(terms: Separable, x: Array, pull: Array, noise: Array) -> float:
    """The Fenchel-Young gap of the pull that these terms can take. The rest is left in `pull`.

    A pull may first move by its `noise` toward the subdifferential at x.
    """
    gap = 0.0
    for j in range(len(x)):
        l1, l2, lower, upper, at = terms[0][j], terms[1][j], terms[2][j], terms[3][j], x[j]
        low = -math.inf if at <= lower else l2 * at + (l1 if at > 0 else -l1)
        high = math.inf if at >= upper else l2 * at + (-l1 if at < 0 else l1)
        whole = pull[j]
        if whole < low:
            whole = min(whole + noise[j], low)
        elif whole > high:
            whole = max(whole - noise[j], high)
        taken = whole
        if l2 == 0 and abs(whole) > l1 and math.isinf(upper if whole > 0 else lower):
            taken = math.copysign(l1, whole)
        beyond = taken - min(max(taken, -l1), l1)
        best = min(max(beyond / l2 if beyond != 0 else 0.0, lower), upper)
        gap += (best - at) * (taken - l2 * (best + at) / 2) - l1 * (abs(best) - abs(at))
        pull[j] = whole - taken
    return gap
