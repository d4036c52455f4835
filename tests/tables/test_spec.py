"""Requests are read strictly, and each mistake is named once, at its field."""

from typing import get_args

import jsonschema_rs
import pytest
from pydantic import ValidationError

from dualgap import results
from dualgap.errors import field_errors
from dualgap.spec import JobSpec, PenaltySpec, PredictRequest, SparseMatrix, StoredData, StudySpec
from dualgap.spec.methods import AnySolver
from dualgap.spec.objective import AnyLoss
from solvers import catalogue, outcome

DATA = {"X": [[1, 2], [3, 4]], "y": [0, 1]}
JOB = {"data": DATA, "loss": "squared"}
CSR = {"shape": [2, 2], "indptr": [0, 1, 2], "indices": [0, 1], "data": [1, 2]}


def only_error(model, request):
    with pytest.raises(ValidationError) as raised:
        model.model_validate(request)
    (error,) = field_errors(raised.value)
    return error


def where(**test):
    return {"data": {"dataset": "d", "where": [{"column": "a", "op": "==", "value": 1} | test]}}


@pytest.mark.parametrize(
    ("change", "pointer", "detail"),
    [
        ({"penalti": {}}, "/penalti", "Did you mean 'penalty'?"),
        ({"penalty": {"L1": 1}}, "/penalty/L1", "Did you mean 'l1'?"),
        ({"tol": 1}, "/tol", "Did you mean 'tolerance'?"),
        ({"l2": 1}, "/l2", "belongs inside 'penalty'"),
        ({"target": "y"}, "/target", "belongs inside 'data'"),
        ({"tau": 0.9}, "/tau", "belongs inside 'loss'"),
        ({"a/b~": 1}, "/a~1b~0", "Unknown field"),
        ({"loss": "logistik"}, "/loss", "Did you mean 'logistic'?"),
        ({"loss": {"type": "hubert"}}, "/loss/type", "Did you mean 'huber'?"),
        ({"loss": {"tau": 0.5}}, "/loss/type", "needs a type"),
        ({"loss": {"type": "squared", "tau": 0.5}}, "/loss/tau", "Unknown field"),
        ({"loss": {"type": "quantile", "tau": 1}}, "/loss/tau", "less than 1"),
        ({"solver": {"type": "gd", "batch_size": 2}}, "/solver/batch_size", "Unknown field"),
        ({"solver": {"type": "sgd", "schedule": "const"}}, "/solver/schedule", "'constant'?"),
        ({"constraints": ["nonnegative", "l1_ball"]}, "/constraints/1/radius", "required"),
        ({"constraints": [{"type": "box", "on": [True]}]}, "/constraints/0/on/0", "integer"),
        ({"constraints": [{"type": "box", "lower": [0, "1"]}]}, "/constraints/0/lower/1", "number"),
        ({"penalty": {"group": 1}}, "/penalty/groups", "needs groups"),
        ({"penalty": {"factors": {"a": -1}}}, "/penalty/factors/a", "greater than"),
        ({"tolerance": "statistic"}, "/tolerance", "'statistical'?"),
        ({"tolerance": 0}, "/tolerance", "greater than 0"),
        ({"intercept": 1}, "/intercept", "boolean"),
        ({"seed": 10**30}, "/seed", "less than"),
        ({"max_iterations": 1.5}, "/max_iterations", "integer"),
        ({"start": {}}, "/start", "either coefficients or job"),
        ({"data": DATA | {"X": [[1, 2], [3]]}}, "/data/X/1", "length 1"),
        ({"data": DATA | {"X": []}}, "/data/X", "at least 1"),
        ({"data": DATA | {"y": ["a", 1]}}, "/data/y/1", "string"),
        ({"data": DATA | {"X": CSR | {"indices": [0, 2]}}}, "/data/X/indices/1", "outside"),
        ({"data": DATA | {"X": CSR | {"indptr": [0, 3, 2]}}}, "/data/X/indptr", "must rise"),
        ({"data": DATA | {"X": CSR | {"shape": [10**12, 2]}}}, "/data/X/indptr", "rows need"),
        ({"data": {"dataset": "../../etc"}}, "/data/dataset", "pattern"),
        ({"data": {"datset": "d", "target": "y"}}, "/data/datset", "'dataset'?"),
        (where(op="in"), "/data/where/0/value", "take a list"),
        (where(op="<", value=None), "/data/where/0/value", "null goes only"),
    ],
)
def test_a_mistake_is_named(change, pointer, detail):
    error = only_error(JobSpec, JOB | change)
    assert error["pointer"] == pointer
    assert detail in error["detail"]


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), True, "1", None, 10**400], ids=type)
def test_a_number_is_finite_and_nothing_else(bad):
    for pointer, change in {
        "/data/X/1/0": {"data": DATA | {"X": [[1, 2], [bad, bad]]}},
        "/data/X/data/1": {"data": DATA | {"X": CSR | {"data": [1, bad]}}},
        "/data/y/1": {"data": DATA | {"y": [0, bad]}},
        "/data/weights/0": {"data": DATA | {"weights": [bad, 1]}},
        "/penalty/l2": {"penalty": {"l2": bad}},
        "/start/coefficients/0": {"start": {"coefficients": [bad, 1]}},
    }.items():
        assert only_error(JobSpec, JOB | change)["pointer"] == pointer


@pytest.mark.parametrize(
    ("model", "request_", "pointer"),
    [
        (StudySpec, {"job": JOB}, ""),
        (StudySpec, {"job": JOB | {"loss": "x"}, "path": {}}, "/job/loss"),
        (StudySpec, {"job": JOB, "compare": ["gd"], "folds": 3}, "/folds"),
        (StudySpec, {"job": JOB, "path": {"count": 3, "values": [1]}}, "/path/values"),
        (StudySpec, {"job": JOB, "path": {"penalty": "group"}}, "/job/penalty/groups"),
        (PredictRequest, {"X": [[1]], "dataset": "d"}, ""),
        (PredictRequest, {"rows": [{"a": [1]}]}, "/rows/0/a"),
    ],
)
def test_other_requests(model, request_, pointer):
    assert only_error(model, request_)["pointer"] == pointer


def test_a_bare_string_is_short_for_its_type():
    short = {"loss": "huber", "solver": "sgd", "model": "kernel"}
    long = {field: {"type": name} for field, name in short.items()}
    assert JobSpec(data=DATA, constraints=["simplex"], **short) == JobSpec(
        data=DATA, constraints=[{"type": "simplex"}], **long
    )


@pytest.mark.parametrize(
    "model", [JobSpec, StudySpec, PredictRequest, StoredData, SparseMatrix, PenaltySpec]
)
def test_examples_meet_the_schema_and_survive_a_round_trip(model):
    schema = model.model_json_schema()
    for example in schema["examples"]:
        request = model.model_validate(example)
        assert jsonschema_rs.is_valid(schema, example)
        assert jsonschema_rs.is_valid(schema, request.model_dump(mode="json"))
        assert model.model_validate_json(request.model_dump_json()) == request
        assert not jsonschema_rs.is_valid(schema, example | {"unknown": 1})
    for part in [schema, *schema.get("$defs", {}).values()]:
        assert all(
            "description" in field or name == "type" for name, field in part["properties"].items()
        )


def test_names_agree_with_the_core():
    def names(union):
        return {
            n for each in get_args(union) for n in get_args(each.model_fields["type"].annotation)
        }

    assert results.Status == outcome.Status
    assert names(AnyLoss) == set(catalogue.LOSSES)
    assert names(AnySolver) - {"auto"} == set(catalogue.METHODS) - {"auto"}
