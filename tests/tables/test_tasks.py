"""From a spec and its data to the core's problem and back to names."""

import io

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse

from dualgap import tasks
from dualgap.errors import InvalidInput, TooLarge
from dualgap.settings import Limits
from dualgap.spec import JobSpec

TABLE = """size,town,band,w,day,y
1,Rome,10,1,2024-01-01,3
2,Oslo,9,2,2024-01-02,1
4,Bern,10,0,2024-01-03,-4
,Rome,2,1,2024-02-01,2
3,,9,3,2024-02-02,6
7,Oslo,2,1,2024-03-01,0
"""
X = [[1, 2], [3, 5], [4, 1]]


def stored(**data):
    return {"target": "y", "features": ["size", "town"], "missing": "drop"} | data


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def on(kind, *features, **options):
    return {"constraints": [{"type": kind, "on": list(features), **options}]}


@pytest.mark.parametrize(
    ("loss", "data", "spec", "pointer", "detail"),
    [
        ("squared", {"y": [1, 2]}, {}, "/data/y", "2 values for 3 rows"),
        ("squared", {"y": ["a", "b", "a"]}, {}, "/data/y/0", "needs numbers"),
        ("logistic", {"y": [1, 1, 1]}, {}, "/data/y", "only one class"),
        ("multinomial", {"y": ["a"] * 3}, {}, "/data/y", "only one class"),
        ("hinge", {"y": [0, 1, 2]}, {}, "/data/y", "exactly two classes"),
        ("logistic", {"y": [0, 0, 1], "weights": [1, 1, 0]}, {}, "/data/y", "only one class"),
        ("logistic", {"y": [0, 2**53, 2**53 + 1]}, {}, "/data/y/1", "told apart"),
        ("poisson", {"y": [0, -1, 2]}, {}, "/data/y/1", "-1 in row 1"),
        ("poisson", {"y": [-5, 1, -2], "weights": [0, 1, 1]}, {}, "/data/y/2", "negative"),
        ("gamma", {"y": [1, 2, 0]}, {}, "/data/y/2", "positive"),
        ("squared", {"weights": [1, -1, 1]}, {}, "/data/weights/1", "negative"),
        ("squared", {"weights": [0, 0, 0]}, {}, "/data/weights", "Every weight is 0"),
        ("max_absolute", {"weights": [1, 1, 1]}, {}, "/data/weights", "no weights"),
        ("poisson", {"exposure": [1, 0, 1]}, {}, "/data/exposure/1", "positive"),
        ("multinomial", {"offset": [1, 0, 1]}, {}, "/data/offset", "every class"),
        ("squared", {"features": ["a"]}, {}, "/data/features", "1 names"),
        ("squared", {"features": ["a", "a"]}, {}, "/data/features", "more than once"),
        ("squared", {}, on("box", 2), "/constraints/0/on/0", "from 0 to 1"),
        ("squared", {}, on("box", 1, "x1"), "/constraints/0/on/1", "more than once"),
        ("squared", {}, on("box", 0, lower=[0, 1]), "/constraints/0/lower", "2 values for 1"),
        ("squared", {}, on("box", 1, lower=1, upper=0), "/constraints/0/lower", "'x1'"),
        ("squared", {}, on("halfspace", 0, a=[1, 1], b=0), "/constraints/0/a", "2 values"),
        ("squared", {}, on("linear_equality", 0, A=[[1, 1]], b=[0]), "/constraints/0/A", "2 col"),
        ("multinomial", {}, on("simplex", 0), "/constraints/0", "With multinomial"),
        ("squared", {}, {"penalty": {"groups": [[0], [1, 0]]}}, "/penalty/groups/1/1", "once"),
        ("squared", {}, {"penalty": {"factors": [1]}}, "/penalty/factors", "for 2 features"),
        ("squared", {}, {"penalty": {"factors": {"a/b": 1}}}, "/penalty/factors/a~1b", "Unknown"),
        ("squared", {}, {"start": {"coefficients": [1]}}, "/start/coefficients", "needs 2"),
        ("multinomial", {}, {"start": {"coefficients": [1, 2]}}, "/start/coefficients", "class"),
        ("squared", {}, {"start": {"job": "j"}}, "/start/job", "no coefficients"),
        ("absolute", {}, {"solver": "gd"}, "/solver", "subgradient"),
    ],
)
def test_inline_refusals(loss, data, spec, pointer, detail):
    job = JobSpec(data={"X": X, "y": [1, 0, 1]} | data, loss=loss, **spec)
    with pytest.raises(InvalidInput, match=detail) as raised:
        tasks.check(job, None, Limits())
    assert raised.value.pointer == pointer


@pytest.mark.parametrize(
    ("data", "spec", "pointer", "detail"),
    [
        ({"target": None}, {}, "/data/target", "Name the column"),
        ({"features": ["sise"]}, {}, "/data/features/0", "Did you mean 'size'"),
        ({"features": ["size", "y"]}, {}, "/data/features/1", "is the target"),
        ({"features": None}, {}, "/data/features", "'day' holds dates.*row 1"),
        ({"features": ["size"], "target": "town"}, {}, "/data/target", "'Rome' in row 1"),
        ({"missing": "error"}, {}, "/data/missing", "'size' is missing in row 4"),
        ({"weights": "town"}, {}, "/data/weights", "must hold numbers"),
        ({}, {"loss": "poisson"}, "/data/target", "'y' is -4 in row 3"),
        (
            {"where": [{"column": "y", "op": "<", "value": 1}]},
            {"loss": "gamma"},
            "/data/target",
            "row 3",
        ),
        ({"where": [{"column": "y", "op": ">", "value": 9}]}, {}, "/data/where/0", "No row"),
        (
            {"where": [{"column": "town", "op": "!=", "value": "Olso"}]},
            {},
            "/data/where/0/value",
            "'Oslo'",
        ),
        ({}, on("nonnegative", "town=Olso"), "/constraints/0/on/0", "'town=Oslo'"),
        ({}, on("monotone", "town"), "/constraints/0/on", "List them in order"),
        ({"features": ["band"]}, on("monotone", "band"), "/constraints/0/on", "nothing to order"),
        ({}, {"constraints": ["monotone"]}, "/constraints/0/on", "List them in order"),
        (
            {"features": ["town", "band"], "categorical": ["band"]},
            on("monotone", "town=Rome", "band"),
            "/constraints/0/on",
            "cannot span",
        ),
    ],
)
def test_stored_refusals(run, data, spec, pointer, detail):
    with pytest.raises(InvalidInput, match=detail) as raised:
        run(TABLE, data=stored(**data), **spec)
    assert raised.value.pointer == pointer


WIDE = {"shape": [3, 10**12], "indptr": [0, 0, 0, 0], "indices": [], "data": []}


@pytest.mark.parametrize(
    ("spec", "limits", "setting"),
    [
        ({}, {"max_rows": 2}, "ROWS"),
        ({}, {"max_features": 1}, "FEATURES"),
        ({"data": {"X": WIDE, "y": [1, 2, 3]}}, {}, "FEATURES"),
        ({"constraints": [{"type": "linear_equality", "A": WIDE, "b": [0] * 3}]}, {}, "FEATURES"),
        ({"loss": "multinomial"}, {"max_classes": 2}, "CLASSES"),
        ({"loss": "multinomial"}, {"max_model_entries": 5}, "MODEL_ENTRIES"),
        ({"model": {"type": "polynomial", "degree": 3}}, {"max_features": 8}, "FEATURES"),
        ({"model": "kernel"}, {"max_model_entries": 8}, "MODEL_ENTRIES"),
        ({"model": {"type": "network", "hidden": [10**5, 10**5]}}, {}, "FEATURES"),
        ({"time_limit": 61}, {"max_run_seconds": 60}, "RUN_SECONDS"),
    ],
)
def test_limits(spec, limits, setting):
    job = JobSpec(**{"data": {"X": X, "y": [1, 2, 3]}, "loss": "squared"} | spec)
    with pytest.raises(TooLarge, match=f"DUALGAP_MAX_{setting}"):
        tasks.check(job, None, Limits(**limits))


@pytest.mark.parametrize(
    ("column", "op", "value", "targets"),
    [
        ("size", ">=", 3, [-4, 6, 0]),
        ("size", "!=", 1, [1, -4, 6, 0]),
        ("size", "==", None, [2]),
        ("band", "in", [2, "9"], [1, 2, 6, 0]),
        ("town", "eq", " Rome", [3, 2]),
        ("town", "not_in", ["Rome", "Bern"], [1, 0]),
        ("town", "!=", None, [3, 1, -4, 2, 0]),
        ("day", "<", "2024-02", [3, 1, -4]),
    ],
)
def test_where(run, column, op, value, targets):
    where = [{"column": column, "op": op, "value": value}]
    assert run(TABLE, data=stored(features=["w"], where=where)).task.problem.y.tolist() == targets


def test_means_are_weighted_and_a_missing_category_is_a_level(run):
    job = run(TABLE, data=stored(missing="mean", weights="w"), penalty={"l2": 1})
    assert job.result.features == ["size", "town=Oslo", "town=Rome", "town=(missing)"]
    assert dense(job.task.problem.X)[2:4].tolist() == [[approx(21 / 7), 0, 1, 0], [3, 0, 0, 1]]
    assert job.result.rows == 5


def test_dropped_rows_are_reported(run):
    result = run(TABLE, data=stored(), penalty={"l2": 1}).result
    assert result.rows == 4
    assert result.warnings[0] == "Dropped 1 row where 'size' is missing."


@pytest.mark.parametrize(
    ("spec", "is_held"),
    [
        ({}, True),
        ({"intercept": False}, False),
        ({"penalty": {"l2": 1}}, False),
        ({"penalty": {"l1": 1, "factors": {"town": 0}}}, True),
        ({"penalty": {"l1": 1, "factors": {"town=Rome": 1, "town": 0}}}, False),
        ({"penalty": {"group": 1, "groups": [["size"]]}}, True),
        ({"penalty": {"group": 1, "groups": [["town"]]}}, False),
        (on("nonnegative", "size"), True),
        (on("nonnegative", "town=Rome"), False),
        ({"constraints": ["nonnegative"]}, False),
    ],
)
def test_the_first_level_is_held_only_when_nothing_else_pins_it(run, spec, is_held):
    job = run(TABLE, data=stored(features=["town", "size"]), **spec)
    assert job.task.problem.features == job.result.features[is_held:]
    assert job.result.features == ["town=Bern", "town=Oslo", "town=Rome", "size"]
    assert not is_held or job.result.coefficients[0] == 0


def test_indices_count_the_held_level_too(run):
    job = run(TABLE, data=stored(features=["town", "size"]), **on("box", 3, lower=5, upper=5))
    assert job.by_name["size"] == 5


@pytest.mark.parametrize("seed", range(30))
def test_the_design_matches_pandas(run, ingest, seed):
    random = np.random.default_rng(seed)
    rows = 2_500 if seed == 0 else 40
    frame = pd.DataFrame(
        {f"c{j}": random.integers(0, 4, rows).astype(float) for j in range(40 if seed == 0 else 6)}
    )
    frame = frame.mask(random.random(frame.shape) < 0.05).assign(y=random.normal(size=rows))
    buffer = io.BytesIO()
    if seed % 3 == 0:
        frame["c1"] = frame["c1"].map({0: "a", 1: "b", 2: "c", 3: "d"})
        _, table = ingest(frame.to_csv(index=False))
    else:
        matrix = frame.drop(columns="y").to_numpy()
        csr = sparse.csr_array(matrix)
        parts = (
            {"X": matrix}
            if seed % 3 == 1
            else {name: getattr(csr, name) for name in ("data", "indices", "indptr", "shape")}
        )
        np.savez(buffer, y=frame["y"], features=list(frame)[:-1], **parts)
        _, table = ingest(buffer.getvalue(), "a.npz")
    features = list(random.permutation(list(frame)[:-1])[random.integers(3) :])
    categorical = [name for name in features if name == "c1" or random.random() < 0.3]
    missing, l2 = random.choice(["drop", "mean"]) if seed else "mean", random.choice([0.0, 1.0])
    where = [{"column": "y", "op": ">", "value": -1}]
    data = {"target": "y", "features": features, "categorical": categorical, "where": where}
    job = run(table, data=data | {"missing": missing}, penalty={"l2": l2})

    kept = frame.loc[frame["y"] > -1, features]
    kept = kept.dropna() if missing == "drop" else kept
    parts = [
        pd.get_dummies(cells, dummy_na=cells.hasnans, drop_first=not l2)
        if name in categorical
        else cells.fillna(cells.mean())
        for name, cells in kept.items()
    ]
    assert dense(job.task.problem.X) == approx(pd.concat(parts, axis=1).to_numpy(float))
    assert sparse.issparse(job.task.problem.X) or not categorical


def test_a_fold_learns_its_own_means_but_keeps_every_level(ingest):
    spec = JobSpec(data=stored(dataset="d", missing="mean"), loss="squared", penalty={"l2": 1})
    selection = tasks.select(spec, ingest(TABLE)[1], Limits(), fold_column="band")
    task = selection.task(np.array([0, 1]))
    held_out = selection.sample(task, np.array([2, 3]))
    assert selection.folds.tolist() == [2, 1, 2, 0, 1, 0]
    assert dense(held_out.X).tolist() == [[4, 1, 0, 0, 0], [1.5, 0, 0, 1, 0]]
    assert held_out.y.tolist() == [-4, 2]


@pytest.mark.parametrize(
    ("content", "name", "options"),
    [
        ("a,b,y\n1,2,3\n4,5,6\n", "a.csv", {}),
        ("y,a,b\n1,2,3\n4,5,6\n", "a.csv", {}),
        ("a,price,b\n1,2,3\n4,5,6\n", "a.csv", {"target": "price"}),
        ("1 1:1 2:3\n2 2:1\n", "a.svm", {}),
    ],
)
def test_a_numeric_dataset_reaches_the_core_as_a_map(run, ingest, content, name, options):
    _, table = ingest(content, name, **options)
    values = run(table, data={"target": table.target or "y"}).task.problem.X
    values = values.data if sparse.issparse(values) else values
    assert values.flags.c_contiguous
    while not isinstance(values, np.memmap):
        values = values.base
    assert values.filename.name in ("matrix.npy", "data.npy")


def test_a_check_on_a_long_table_reads_no_cell(ingest):
    _, table = ingest("a,g,k,e,y\n" + "1.5,u,1,1,0\n2.5,v,2,2,1\n" * 15_000)
    table.matrix = np.broadcast_to(np.nan, table.matrix.shape)
    for column in table.columns.values():
        column.values = None
    data = {"dataset": "d", "target": "y", "categorical": ["k"], "exposure": "e", "weights": "e"}
    for loss in ("logistic", "poisson"):
        selection = tasks.select(JobSpec(data=data, loss=loss), table, Limits())
        assert list(selection.outline.encoding.features) == ["a", "g=u", "g=v", "k=1", "k=2"]


def test_a_start_is_matched_by_name_and_keeps_its_predictions(run):
    first = run(TABLE, data=stored(), penalty={"l2": 0.5})
    data = stored(features=["town", "w", "size"])
    start = run(TABLE, data=data, start={"job": "j"}, earlier=first.packed).task.options.start
    known, base = first.by_name, first.by_name["town=Bern"]
    expected = [known["town=Oslo"] - base, known["town=Rome"] - base, 0, known["size"]]
    assert start.coefficients == approx(expected)
    assert start.intercept == approx(first.result.intercept + base)


def test_terms_of_a_polynomial_reach_its_products(run):
    x = np.linspace(-1, 1, 9)
    data = {"X": x[:, None].tolist(), "y": (2 * x - 3 * x**2).tolist(), "features": ["a"]}

    def fitted(**spec):
        return run(None, data=data, model="polynomial", **spec).by_name

    assert fitted(constraints=["nonnegative"]) == approx({"a": 2, "a^2": 0})
    assert fitted(**on("box", "a^2", lower=-1)) == approx({"a": 2, "a^2": -1})
    assert fitted(**on("box", 1, lower=-2)) == approx({"a": 2, "a^2": -2})
    assert fitted(penalty={"l1": 9, "factors": {"a^2": 0}}) == approx({"a": 0, "a^2": -3})


def test_a_column_of_a_polynomial_stands_for_its_own_levels(run):
    job = run(TABLE, data=stored(), model="polynomial", **on("box", "town", "size*town=Rome"))
    bound = [job.result.features[j] for j in job.task.problem.constraints[0].on]
    assert bound == ["town=Bern", "town=Oslo", "town=Rome", "size*town=Rome"]


def test_an_array_of_weights_counts_only_when_named(run, ingest):
    buffer = io.BytesIO()
    np.savez(buffer, X=[[1], [1]], y=[0, 4], weights=[1, 3])
    _, table = ingest(buffer.getvalue(), "a.npz")
    unnamed = run(table, intercept=False).result
    named = run(table, data={"weights": "weights"}, intercept=False).result
    assert (unnamed.coefficients, named.coefficients) == (approx([2]), approx([3]))
    assert "'weights' is unused" in unnamed.warnings[0]
    assert not named.warnings


def test_a_stray_word_is_refused_until_it_is_dealt_with(run, ingest):
    content = "a,y\n1,1\n2,2\noops,3\n4,4\n"
    with pytest.raises(InvalidInput, match="Column 'a' holds numbers, but row 3 has 'oops'"):
        run(content, data={"target": "y"})
    assert run(content, data={"target": "y", "categorical": ["a"]}).task.encoding.width == 4
    _, table = ingest(content, missing_values="oops")
    assert run(table, data={"target": "y", "missing": "drop"}).by_name == {"a": approx(1)}
