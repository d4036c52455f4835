"""The contract of every loss, and the compiled functions under them."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from bench import workloads
from bench.cases import LOSSES
from solvers.engine.curvature import slope_change
from solvers.kernels import elementary
from solvers.losses import row_loss
from solvers.problem import Loss

SUMS = [name for name in LOSSES if name != "max_absolute"]
seeded = settings(derandomize=True, deadline=None, max_examples=300)


def rows(name):
    rng = np.random.default_rng(0)
    y, z = rng.integers(3, size=40) + 1.0 * (name == "gamma"), 2 * rng.normal(size=(40, 3))
    y = np.sign(y - 0.5) if name in ("logistic", "hinge", "squared_hinge") else y
    return row_loss(Loss(name, 0.3), y), z if name == "multinomial" else z[:, 0].copy()


def plain_values(name, y, z):
    return workloads.losses({"type": name, "tau": 0.3, "delta": 0.3}, y, z)


@pytest.mark.parametrize("name", SUMS)
def test_values_slopes_and_curvatures(name):
    loss, z = rows(name)
    values, slopes, curvatures = loss.terms(z)
    assert values == pytest.approx(plain_values(name, loss.y, z), rel=1e-12, abs=1e-14)
    move = np.random.default_rng(1).normal(size=z.shape)
    ahead, behind = loss.terms(z + 1e-6 * move), loss.terms(z - 1e-6 * move)
    along = (slopes * move).reshape(len(z), -1).sum(axis=1)
    assert (ahead[0] - behind[0]) / 2e-6 == pytest.approx(along, abs=1e-6)
    assert (ahead[1] - behind[1]) / 2e-6 == pytest.approx(slope_change(curvatures, move), abs=1e-6)


@pytest.mark.parametrize("name", SUMS)
def test_the_young_gap_is_the_distance_from_a_tangent(name):
    loss, z = rows(name)
    other = np.roll(z, 1, axis=0)
    slopes = loss.terms(other)[1]
    tangent = plain_values(name, loss.y, other) + (slopes * (z - other)).reshape(40, -1).sum(axis=1)
    expected = (plain_values(name, loss.y, z) - tangent).mean()
    assert loss.young_gap(z, slopes.copy()) == pytest.approx(expected, rel=1e-10)
    assert loss.young_gap(other, slopes) == pytest.approx(0, abs=1e-14)


@pytest.mark.parametrize("name", [name for name in SUMS if name != "multinomial"])
def test_the_constant_loss_is_the_least(name):
    loss, _ = rows(name)
    found = optimize.minimize_scalar(
        lambda z: plain_values(name, loss.y, z + 0 * loss.y).mean(), bounds=(-5, 5)
    )
    assert loss.constant_loss() == pytest.approx(found.fun, rel=1e-4)


@seeded
@given(st.floats(-700, 700))
def test_exp(x):
    expected = math.exp(x), math.expm1(x)
    assert elementary.exp_and_less_one(x) == pytest.approx(expected, rel=5e-16, abs=0)


@seeded
@given(st.floats(5e-324, 1e308), st.floats(1e-300, 1))
def test_logs(x, share):
    assert elementary.log(x) == pytest.approx(math.log(x), rel=5e-16, abs=0)
    assert elementary.log1p(share) == pytest.approx(math.log1p(share), rel=5e-16, abs=0)


def test_exp_beyond_its_range():
    assert elementary.exp_and_less_one(-1e9) == (0, -1)
    assert elementary.exp_and_less_one(1e9) == (math.inf, math.inf)
    assert math.isnan(elementary.exp_and_less_one(math.nan)[0])
