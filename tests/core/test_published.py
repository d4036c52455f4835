"""Answers from the literature, at default settings."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.core.solving import optimal

NIST = "Norris Pontius NoInt1 NoInt2 Longley Filip Wampler1 Wampler2 Wampler3 Wampler4 Wampler5"


@pytest.fixture
def published(shared):
    def load(name):
        facts = json.loads((shared / "data/published.json").read_text())[name]
        return pd.read_csv(shared / "data" / facts["file"]), facts

    return load


def with_intercept(found):
    return [found.intercept, *found.coefficients]


@pytest.mark.parametrize("name", NIST.split())
def test_nist(name, shared):
    facts = json.loads((shared / "data/nist/certified.json").read_text())[name]
    table = pd.read_csv(shared / "data/nist" / facts["file"], dtype=str).map(float)
    y, X = table.pop("y"), table.to_numpy(float)
    X = X ** np.arange(1, facts["degree"] + 1) if X.shape[1] == 1 else X
    found = optimal(X, y, intercept=facts["intercept"])
    coefficients = with_intercept(found) if facts["intercept"] else found.coefficients
    digits = {"Filip": 6, "Wampler4": 7, "Wampler5": 5}.get(name, 9)
    assert coefficients == pytest.approx(facts["coefficients"], rel=10.0**-digits, abs=0)
    best = facts["residual_sum_of_squares"] / (2 * len(y))
    assert found.lower_bound <= best * (1 + 1e-13) + found.rounding


def test_engel(published):
    table, facts = published("engel")
    median = optimal(table.income, table.foodexp, {"type": "quantile", "tau": 0.5})
    assert with_intercept(median) == pytest.approx(list(facts["median"].values()), abs=1e-7)
    for tau, line in facts["centred_income_by_tau"].items():
        loss = {"type": "quantile", "tau": float(tau)}
        found = optimal(table.income - table.income.mean(), table.foodexp, loss)
        assert with_intercept(found) == pytest.approx(list(line.values()), abs=5e-4)


def test_stackloss(published):
    table, facts = published("stackloss")
    y = table.pop("stack.loss")
    expected = list(facts["coefficients"].values())
    assert with_intercept(optimal(table, y, "absolute")) == pytest.approx(expected, abs=1e-8)


def test_prostate(published):
    table, facts = published("prostate")
    X, train = table[facts["order"][1:]], table.train == "T"
    X = (X - X.mean()) / X.std()
    only_two = [{"type": "box", "on": list(range(2, 8)), "lower": 0, "upper": 0}]
    for name, constraints in (("least_squares", []), ("best_subset", only_two)):
        found = optimal(X[train], table.lpsa[train], constraints=constraints)
        assert with_intercept(found) == pytest.approx(facts[name]["coefficients"], abs=5e-4)
        errors = (table.lpsa - X @ found.coefficients - found.intercept)[~train]
        assert (errors**2).mean() == pytest.approx(facts[name]["test_mse"], abs=5e-4)


def test_diabetes(published):
    table, facts = published("diabetes")
    table -= table.mean()
    y = table.pop("target")
    X = table / np.sqrt((table**2).sum())
    norm = np.abs(optimal(X, y, intercept=False).coefficients).sum()
    assert norm == pytest.approx(facts["l1_norm_at_least_squares"], abs=0.05)
    found = optimal(X, y, intercept=False, constraints=[{"type": "l1_ball", "radius": 1000}])
    nonzero = {name: w for name, w in zip(X, found.coefficients, strict=True) if w}
    assert set(nonzero) == set(facts["nonzero_at_t_1000"])
    assert nonzero == pytest.approx(facts["recomputed"]["coefficients_at_t_1000"], abs=1e-4)


def test_proposition_99(published):
    table, facts = published("california_prop99")
    before, y = table.pop("Year") <= 1988, table.pop("California")
    found = optimal(table[before], y[before], intercept=False, constraints=[{"type": "simplex"}])
    weights = {state: w for state, w in zip(table, found.coefficients, strict=True) if w}
    assert weights == pytest.approx(facts["outcomes_only"]["weights"], abs=5e-4)
    effect = (y - table @ found.coefficients)[~before].mean()
    assert effect == pytest.approx(facts["outcomes_only"]["mean_gap_1989_2000"], abs=0.05)
