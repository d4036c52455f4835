"""Seeded random problems: every loss, penalty and constraint, on awkward data."""

import numpy as np
from scipy import sparse

LOSSES = (
    "squared", "absolute", "quantile", "huber", "max_absolute", "logistic", "hinge",
    "squared_hinge", "multinomial", "poisson", "gamma",
)  # fmt: skip
NORM_CONSTRAINTS = ("nonnegative", "box", "l1_ball", "l2_ball")
CONSTRAINTS = (
    *NORM_CONSTRAINTS, "simplex", "halfspace", "linear_equality", "linear_inequality", "monotone",
)  # fmt: skip


def _targets(rng, loss, X, w):
    z = X @ w + rng.normal()
    if loss == "multinomial":
        scores = np.column_stack([z, -z, X @ rng.permutation(w)])
        y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
        y[:3] = 0, 1, 2
        return y.astype(float)
    if loss in ("logistic", "hinge", "squared_hinge"):
        y = np.sign(z + rng.logistic(size=len(z)))
        y[:2] = -1, 1
        return y
    if loss == "poisson":
        return rng.poisson(np.exp(np.clip(z, -3, 3))).astype(float)
    if loss == "gamma":
        return rng.gamma(2, np.exp(np.clip(z, -3, 3)) / 2)
    return z + 0.5 * rng.standard_t(4, len(z))


def _penalty(rng, d, strength):
    penalty = {}
    for name in ("l1", "l2", "group"):
        if rng.random() < (0.25 if name == "group" else 0.4):
            penalty[name] = strength * 10 ** rng.uniform(-3.5, -0.7)
    if "group" in penalty:
        grouped = rng.permutation(d)[: max(1, d - rng.integers(3))]
        penalty["groups"] = [g.tolist() for g in np.array_split(grouped, len(grouped) // 4 + 1)]
    if penalty and rng.random() < 0.25:
        penalty["factors"] = rng.choice([0, 0.5, 1, 1, 3], d).tolist()
    return penalty


def _constraint(rng, kind, sizes):
    """`sizes` are the natural sizes of the coefficients, which a user would write limits in."""
    d = len(sizes)
    on = np.arange(d) if rng.random() < 0.5 else rng.permutation(d)[: rng.integers(2, d + 1)]
    sizes, spec = sizes[on], {"type": kind, "on": on.tolist()}
    typical = np.exp(np.log(sizes).mean())
    if kind == "box":
        spec["lower"] = (sizes * rng.uniform(-1, 0.05, len(on))).tolist()
        if rng.random() < 0.7:
            spec["upper"] = (spec["lower"] + sizes * rng.uniform(0.1, 1.5, len(on))).tolist()
    elif kind.endswith("_ball"):
        spec["radius"] = typical * rng.uniform(0.3, 3)
    elif kind == "simplex":
        spec["total"] = typical * rng.uniform(0.5, 2)
    elif kind == "monotone":
        spec["direction"] = str(rng.choice(["increasing", "decreasing"]))
    elif kind != "nonnegative":
        count = 1 if kind == "halfspace" else rng.integers(1, min(len(on), 6))
        A = rng.normal(size=(count, len(on))) * (rng.random((count, len(on))) < 0.7)
        A /= sizes if rng.random() < 0.5 else typical
        b = A @ (0.2 * sizes * rng.random(len(on)))
        if kind == "halfspace":
            return spec | {"a": A[0].tolist(), "b": b[0]}
        if rng.random() < 0.3:  # a repeated row
            A, b = np.vstack([A, 2 * A[0]]), np.append(b, 2 * b[0])
        spec |= {"A": sparse.csr_array(A) if rng.random() < 0.3 else A, "b": b}
    return spec


def case(seed, rows=1, columns=1):
    """X, y and a job body. `rows` and `columns` multiply their numbers."""
    rng = np.random.default_rng(seed)
    loss = LOSSES[seed % len(LOSSES)]
    wide, is_sparse, badly_scaled = rng.random(3) < (0.35, 0.35, 0.4)
    n, d = rng.integers((12, 40), (35, 300)) if wide else rng.integers((40, 3), (900, 16))
    n, d = n * rows, d * columns
    X = rng.normal(size=(n, d)) + rng.normal(size=(n, 1)) * rng.random() + rng.normal(size=d) / 2
    if is_sparse:
        X *= rng.random((n, d)) < 0.25
    if rng.random() < 0.2:
        X[:, -1] = (X[:, 0], 0.0, 1.0)[rng.integers(3)]  # repeated, empty or constant
    w = rng.normal(size=d) * (rng.random(d) < 0.6) / np.sqrt(d) * 2
    y = _targets(rng, loss, X, w)

    scales, target = np.ones(d), 1.0
    if badly_scaled:
        ends = np.sort(rng.uniform(-8, 12, 2))
        scales = 10 ** rng.uniform(*ends, d)
        target = 10 ** rng.uniform(-8, 12) if loss in LOSSES[:5] else 1.0
    spec = {
        "loss": {"type": loss},
        "intercept": bool(rng.random() < 0.7),
        "standardize": bool(rng.random() < 0.2),
    }
    if loss in ("quantile", "huber"):
        parameter = {"tau": rng.uniform(0.05, 0.95), "delta": target * 10 ** rng.uniform(-2, 0.5)}
        name = "tau" if loss == "quantile" else "delta"
        spec["loss"][name] = parameter[name]

    # Penalties are as strong as a user would choose for a column of middling scale.
    height = target ** (2 if loss in ("squared", "huber") else 1)
    size = target / (1.0 if spec["standardize"] else np.exp(np.log(scales).mean()))
    spec["penalty"] = penalty = _penalty(rng, d, height / size)
    if "l2" in penalty:
        penalty["l2"] /= size
    kinds = NORM_CONSTRAINTS if loss == "multinomial" else CONSTRAINTS
    chosen = rng.choice(kinds, rng.integers(4))
    spec["constraints"] = [_constraint(rng, str(kind), target / scales) for kind in chosen]
    if loss != "max_absolute" and rng.random() < 0.4:
        spec["weights"] = rng.choice([0, 0.3, 1, 1, 2, 7.5], n)
        spec["weights"][:3] = 1
    if rng.random() < 0.15:
        spec["offset"] = target * rng.normal(size=n) / 3
    X *= scales
    return sparse.csr_array(X) if is_sparse else X, y * target, spec
