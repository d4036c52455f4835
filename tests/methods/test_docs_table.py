"""The table in "Choosing a solver" says what the service accepts."""

import re

import pytest

from solvers.catalogue import BALLS, BOUNDS, LINEAR, LOSSES, METHODS
from tests.harness import ROOT
from tests.methods.problems import case

PAGE = (ROOT / "docs" / "solvers.md").read_text().split("## What each accepts")[1].split("##")[0]
ROWS = {
    name: [cell.strip() for cell in line.split("|")[2:6]]
    for line in PAGE.splitlines()[1:]
    if line.startswith("| `") and "`solver`" not in line
    for name in re.findall(r"`(\w+)`", line.split("|")[1])
}
SMOOTH = set(re.findall(r"\w+", re.search(r"\*smooth\* is ([^.]+)", PAGE)[1])) - {"and"}
SUMS = set(LOSSES) - {"max_absolute"}
KINDS = BOUNDS | BALLS | LINEAR
STRONG = {"penalty": {"l2": 1}, "intercept": False}


def meaning(cell, everything):
    named = {"all": everything, "none": set(), "smooth": SMOOTH, "sums": SUMS, "bounds": BOUNDS}
    named["sums but multinomial"] = SUMS - {"multinomial"}
    return set(named.get(cell, cell.split(", ")))


def test_every_method_has_a_row():
    assert set(ROWS) == set(METHODS)


@pytest.mark.parametrize("name", METHODS)
def test_a_row_is_true(name):
    losses, penalties, constraints, needs = ROWS[name]

    def accepts(loss="squared", **spec):
        return case(loss, **STRONG | spec).accepts(name)

    terms = {"l1", "l2", "group"}
    assert set(filter(accepts, LOSSES)) == meaning(losses, LOSSES)
    assert {each for each in terms if accepts(penalty={"l2": 1, each: 1})} == meaning(
        penalties, terms
    )
    assert {kind for kind in KINDS if accepts(constraints=[{"type": kind}])} == meaning(
        constraints, KINDS
    )
    factors = {"penalty": {"l2": 1, "factors": [0, 1, 1, 1, 1, 1]}}
    for weaker in ({"penalty": {}}, {"intercept": True}, {"standardize": True}, factors):
        assert accepts(**weaker) == (needs != "mu")
