"""The scripts in examples/, against a running service."""

import json
import re
import runpy
import sys

import pytest

from tests.harness import ROOT


@pytest.fixture
def example(service, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setenv("DUALGAP_SERVER", service.url)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_max_flow(example, tmp_path):
    assert example("max_flow.py") == "The maximum flow is 5.\n"
    (tmp_path / "cut.max").write_text("p max 3 1\nn 1 s\nn 3 t\na 1 2 4\n")
    assert example("max_flow.py", tmp_path / "cut.max").startswith("The maximum flow is 0")


@pytest.mark.parametrize("graph", ["boost_genrmf_8.max", "boost_random_1000.max", "ak-4102.max"])
def test_max_flow_on_published_graphs(graph, example, shared):
    flow = json.loads((shared / "data/published.json").read_text())["maxflow"][graph]
    printed = example("max_flow.py", shared / "data/maxflow" / graph)
    assert printed == f"The maximum flow is {flow['recomputed']['directed']}.\n"


def test_synthetic_control(example):
    printed = example("synthetic_control.py")
    assert float(re.search(r"effect is (.*)\.", printed)[1]) == pytest.approx(-10, abs=0.5)


def test_synthetic_california(example, shared):
    panel = shared / "data/published/california_prop99_wide.csv"
    printed = example("synthetic_control.py", panel, "California", 1989)
    assert re.search(r"Utah +0.394", printed)
    assert "effect is -19.5." in printed


@pytest.mark.parametrize("real", [False, True])
def test_the_tariff_never_rises_with_age(real, example, request):
    files = [request.getfixturevalue("shared") / "data/tables/car_insurance.csv"] if real else []
    printed = example("insurance_tariff.py", *files)
    factors = [float(factor) for factor in re.findall(r"agecat=\d +(\S+)", printed)]
    assert printed.startswith("optimal")
    assert len(factors) == 6
    assert factors == sorted(factors, reverse=True)
    assert factors[0] == 1 > factors[-1] > 0.5
