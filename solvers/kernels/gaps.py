"""The certificate's share of l1, l2 and the bounds, entry by entry."""

import math

from solvers.kernels.descent import Separable
from solvers.kernels.jit import exact_kernel
from solvers.problem import Array


@exact_kernel
def separable_gaps(terms: Separable, x: Array, pull: Array, noise: Array) -> None:
    """Each entry's Fenchel-Young gap for the pull that these terms can take, written over `noise`.

    A pull may first move by its noise toward the subdifferential at x. The rest is left in `pull`.
    """
    l1s, l2s, lowers, uppers = terms
    for j in range(len(x)):
        l1, l2, lower, upper, at = l1s[j], l2s[j], lowers[j], uppers[j], x[j]
        low = -math.inf if at <= lower else l2 * at + (l1 if at > 0 else -l1)
        high = math.inf if at >= upper else l2 * at + (-l1 if at < 0 else l1)
        whole, slack = pull[j], noise[j]
        raised, lowered = whole + slack, whole - slack
        raised, lowered = raised if raised < low else low, lowered if lowered > high else high
        whole = raised if whole < low else lowered if whole > high else whole
        is_over = (l2 == 0) & (abs(whole) > l1) & (abs(upper if whole > 0 else lower) == math.inf)
        taken = math.copysign(l1, whole) if is_over else whole
        beyond = taken - min(max(taken, -l1), l1)
        best = min(max(beyond / l2 if beyond != 0 else 0.0, lower), upper)
        noise[j] = (best - at) * (taken - l2 * (best + at) / 2) - l1 * (abs(best) - abs(at))
        pull[j] = whole - taken
