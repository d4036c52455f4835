"""Categories and targets that trip other tools, sent over HTTP."""

import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx


@pytest.fixture
def post(service):
    def post(path, status, **request):
        reply = service.http.post(path, headers={"Prefer": "wait=60"}, **request)
        assert reply.status_code == status, reply.text
        return reply.json()

    return post


@pytest.fixture
def upload(post):
    return lambda content: post("/v1/datasets?name=a.csv", 201, content=content)["id"]


@pytest.fixture
def solve(post, upload):
    def solve(content, loss, status=200, *, data=None, **job):
        data = {"dataset": upload(content), "target": "y"} | (data or {})
        return post("/v1/jobs", status, json={"data": data, "loss": loss, **job})

    return solve


@pytest.mark.parametrize(
    ("levels", "order"), [([2, 9, 10, 11], ["g"]), ("dbca", ["g=d", "g=b", "g=c", "g=a"])]
)
def test_levels_constrained_to_increase(solve, post, levels, order):
    means = dict(zip(levels, [5, 1, 2, 3], strict=True))
    content = "g,y\n" + "".join(f"{g},{means[g] + noise}\n" for g in levels for noise in (-1, 1))
    rising = {"type": "monotone", "on": order}
    job = solve(content, "squared", data={"categorical": ["g"]}, constraints=[rising])
    reply = post(f"/v1/jobs/{job['id']}/predict", 200, json={"rows": [{"g": g} for g in levels]})
    assert job["result"]["status"] == "optimal"
    assert reply["predictions"] == approx([8 / 3, 8 / 3, 8 / 3, 3])


@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared_hinge", "multinomial"])
def test_a_classifier_given_one_class(solve, loss):
    (error,) = solve("x,y\n1,yes\n2,yes\n", loss, 422)["errors"]
    assert error["pointer"] == "/data/target"
    assert "only one class, 'yes'" in error["detail"]


def test_poisson_takes_zero_counts_but_names_a_negative_one(solve):
    content = "x,y\n0,0\n0,2\n1,0\n1,6\n"
    result = solve(content, "poisson", tolerance=1e-12)["result"]
    assert [result["intercept"], *result["coefficients"]] == approx([0, np.log(3)], abs=1e-5)
    (error,) = solve(content + "1,-1\n", "poisson", 422)["errors"]
    assert error["pointer"] == "/data/target"
    assert "'y' is -1 in row 5" in error["detail"]


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
@pytest.mark.parametrize("rare", ["a", "m", "z"])  # the first level is the one held at 0
def test_a_level_that_holds_only_zeros_is_named(solve, loss, rare):
    rows = [f"{g},{y}\n" for g in "kpq" for y in (0, 1, 1)] + [f"{rare},0\n"] * 2
    result = solve("g,y\n" + "".join(rows), loss)["result"]
    assert result["status"] == "no_minimizer"
    assert re.findall(r"g=(\w)", result["message"].split(". ")[0]) == [rare]


def test_adult_without_a_penalty_names_the_levels_that_hold_one_class(solve, post, upload, shared):
    path = shared / "data/tables/adult.csv"
    frame = pd.read_csv(path, skipinitialspace=True)
    pure = {
        f"{name}={level}"
        for name in frame.drop(columns="income").select_dtypes(exclude="number")
        for level, classes in frame.groupby(name)["income"].nunique().items()
        if classes == 1
    }
    job = solve(path.read_bytes(), "logistic", data={"target": "income"})
    result, test = job["result"], path.with_suffix(".test")
    assert result["status"] == "no_minimizer"
    assert {
        name for name in result["features"] if "=" in name and name in result["message"]
    } == pure
    reply = post(f"/v1/jobs/{job['id']}/predict", 200, json={"dataset": upload(test.read_bytes())})
    truth = pd.read_csv(test, header=None)[14].str.strip(" .")
    assert np.mean(reply["predictions"] == truth) > 0.85
