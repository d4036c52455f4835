import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize, sparse
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from dualgap import Client, Interrupted, Refused
from tests.client.samples import ENDLESS, fitted_prices, houses, regression
from tests.harness import Service

FORMS = {
    "list": np.ndarray.tolist,
    "array": np.asarray,
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "float32": lambda X: X.astype(np.float32),
    "big-endian": lambda X: X.astype(">f8"),
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "coo": sparse.coo_array,
    "dok": sparse.dok_array,
    "pandas": lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1] * 2),
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("rows", [60, 6000], ids=["inline", "binary"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_data_gives_the_ridge_solution_and_its_predictions(client, form, rows):
    X, y = regression(rows)
    X, weights = X.astype(np.float32).astype(float), np.arange(rows) % 3
    ridge = Ridge(alpha=0.1 * weights.sum()).fit(X, y, weights)
    result = client.solve(
        FORMS[form](X), y, weights=weights, loss="squared", penalty={"l2": 0.1}, tolerance=1e-12
    )
    assert result.status == "optimal"
    assert isinstance(result.coefficients, np.ndarray)
    assert result.coefficients == pytest.approx(ridge.coef_, abs=1e-6)
    predictions = client.predict(result, FORMS[form](X)).predictions
    assert predictions == pytest.approx(ridge.predict(X), abs=1e-5)


@pytest.mark.parametrize("rows", [90, 6000], ids=["inline", "binary"])
@pytest.mark.parametrize("labels", [[False, True], [3, 7, 9], ["né", "oui", "peut-être"]])
def test_labels_come_back_as_they_went_in(client, labels, rows):
    X, z = regression(rows)
    y = pd.Series(np.array(labels)[pd.qcut(z, len(labels)).codes])
    expected = LogisticRegression(C=1 / (0.1 * rows), tol=1e-10).fit(X, y)
    loss = "logistic" if len(labels) == 2 else "multinomial"
    job = {"loss": loss, "penalty": {"l2": 0.1}, "tolerance": 1e-12}
    result = client.solve(X, y, features=list("abcd"), **job)
    assert (result.classes, result.features) == (labels, list("abcd"))
    assert result.intercept == pytest.approx(expected.intercept_.squeeze(), abs=1e-4)
    predicted = client.predict(result, X)
    assert predicted.probabilities == pytest.approx(expected.predict_proba(X), abs=1e-4)
    assert np.mean(predicted.predictions == expected.predict(X)) > 0.999


TABLES = {
    "path": lambda path: path,
    "text": str,
    "pandas": pd.read_csv,
    "pandas categories": lambda path: pd.read_csv(path, dtype={"town": "category"}),
    "pandas nullable": lambda path: pd.read_csv(path).convert_dtypes(),
    "polars": pl.read_csv,
    "polars categories": lambda path: pl.read_csv(path).cast({"town": pl.Categorical}),
    "polars lazy": pl.scan_csv,
    "columns": lambda path: pd.read_csv(path).to_dict("list"),
    "records": lambda path: pd.read_csv(path).to_dict("records"),
}


@pytest.mark.parametrize("form", [*TABLES, "dataset"])
def test_a_table_is_fitted_and_predicted_by_name(client, table, form):
    frame, data = houses(), TABLES.get(form, client.upload)(table)
    result = client.solve(data, "price", loss="squared")
    assert result.features == ["area", "rooms", "town=Ayr", "town=Bath", "town=Crewe"]
    for rows in (data, frame[frame.columns[::-1]], frame.to_dict("records")):
        assert client.predict(result, rows).predictions == pytest.approx(fitted_prices(frame))


def test_a_categorical_column_of_numbers_stays_categorical(client):
    frame = houses().astype({"rooms": "category"}).assign(area=pd.cut(houses()["area"], 3))
    for data in (frame, client.upload(frame)):
        result = client.solve(data, target="price", loss="squared")
        assert "rooms=3" in result.features
        assert client.predict(result, data).predictions == pytest.approx(fitted_prices(frame))


def test_a_column_given_by_its_values_is_not_a_feature_too(client):
    frame = houses().rename(columns={"area": 0, "town": 1})
    frame.loc[3, "price"] = np.nan
    job = {"loss": "squared", "missing": "drop", "exclude": 1}
    assert client.solve(frame, frame["price"], weights=frame["rooms"], **job).features == ["0"]
    assert client.solve(frame, 2 * frame[0], **job).features == ["0", "rooms", "price"]


def test_rows_without_a_label_can_be_dropped(client):
    frame = houses()
    towns = frame.pop("town").mask(frame["area"] > 140)
    assert client.solve(frame, towns, loss="multinomial", missing="drop").rows == towns.count()


@pytest.mark.parametrize("form", ["array", "pandas"])
def test_an_upload_keeps_its_target_and_weights(client, form):
    (X, y), weights = regression(), np.arange(60) % 3
    names = {"features": ["y", "weights", "X", "data"]} if form == "array" else {}
    dataset = client.upload(FORMS[form](X), y, weights=weights, **names)
    expected = Ridge(alpha=1e-12).fit(X, y, weights).coef_
    assert client.solve(dataset, loss="squared").coefficients == pytest.approx(expected)


@pytest.mark.parametrize("rows", [100, 6000], ids=["inline", "binary"])
@pytest.mark.parametrize("form", ["array", "pandas"])
def test_exposure_is_given_as_values(client, form, rows):
    X, z = regression(rows)
    years = np.linspace(0.5, 2, rows)
    y = np.random.default_rng(0).poisson(years * np.exp(z / 3))
    rates = PoissonRegressor(alpha=0, tol=1e-10).fit(X, y / years, years).predict(X)
    result = client.solve(FORMS[form](X), y, exposure=years, loss="poisson", tolerance=1e-12)
    predicted = client.predict(result, FORMS[form](X), exposure=2 * years)
    assert predicted.predictions == pytest.approx(2 * years * rates, rel=1e-4)


def test_constraints_take_numpy_and_scipy_values(client):
    X, y = regression()
    lower, upper = np.array([0.5, -np.inf, -np.inf, -np.inf]), np.array([np.inf, -0.1, np.inf, 0])
    expected = optimize.lsq_linear(X, y, (lower, upper), method="bvls").x
    job = {"loss": "squared", "intercept": np.False_, "tolerance": np.float32(1e-12)}
    box = {"type": "box", "lower": lower, "upper": upper, "on": np.arange(4)}
    A = sparse.csr_array([[-1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    rows = {"type": "linear_inequality", "A": A, "b": (-0.5, -0.1, 0)}
    for constraint in (box, rows):
        result = client.solve(X, y, constraints=[constraint], **job)
        assert result.coefficients == pytest.approx(expected, abs=1e-5)


X, y = regression(6)
BAD = {
    "/data/X/0/0": (np.full((6, 2), np.nan), y, {}),
    "/data/X/1/0": (np.ma.masked_equal(np.arange(6)[:, None], 1), y, {}),
    "/data/X: X needs rows and columns": (y, y, {}),
    "/data/X: The values must be real": (X + 1j, y, {}),
    "/data/y: 6 rows": (X, y[:5], {}),
    "/data/y: An array has no named": (X, "price", {}),
    "/data/y/2: Among text labels": (X, ["a", "b", np.nan, "a", "b", "a"], {"loss": "logistic"}),
    "/constraints/0/lower": (X, y, {"constraints": [{"type": "box", "lower": np.nan}]}),
    "/constraints/0/upper/1": (X, y, {"constraints": [{"type": "box", "upper": [1, -np.inf]}]}),
    "/seed: A set": (X, y, {"seed": {1}}),
    "Did you mean 'penalty'": (X, y, {"penalti": {"l2": 1}}),
    "Did you mean 'price'": (houses(), "prise", {}),
    "column mixed": (pd.DataFrame({"mixed": [1, "a"], "y": [1, 2]}), "y", {}),
    "No such file": ("absent.csv", "y", {}),
    "only a file": (X, y, {"header": False}),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_refused_by_name(client, message):
    data, target, job = BAD[message]
    with pytest.raises(Refused, match=message) as refusal:
        client.solve(data, target, **{"loss": "squared", **job})
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)


def test_only_datasets_that_were_asked_for_are_kept(client, table):
    before = {dataset.id for dataset in client.datasets()}
    client.predict(client.solve(table, "price", loss="squared"), table)
    client.wait(client.submit(table, "price", loss="squared"))
    with pytest.raises(Refused):
        client.solve(table, "town", loss="squared")
    kept = client.upload(*regression(), name="mine.npz")
    assert client.solve(kept, loss="squared").status == "optimal"
    assert {dataset.id for dataset in client.datasets()} == before | {kept.id}
    assert client.dataset(kept.id) == kept
    client.delete(kept.id)
    assert {dataset.id for dataset in client.datasets()} == before


def test_a_job_is_followed_cancelled_restarted_and_deleted(client):
    job, seen = client.submit(X, y, **ENDLESS), []
    with pytest.raises(TimeoutError):
        client.wait(job.id, timeout=1, on_progress=seen.append)
    assert seen[-1].progress.iteration > 0
    assert job.id in [other.id for other in client.jobs("running")]
    job = client.cancel(job)
    assert (job.state, job.result.status) == ("cancelled", "cancelled")
    trace = client.trace(job)
    assert client.trace(job.id, after=trace[-2].iteration) == trace[-1:]
    again = client.solve(X, y, **{**ENDLESS, "max_iterations": 0}, start=job.result)
    assert again.objective == pytest.approx(job.result.objective)
    assert client.get(job.result).id == job.id
    client.delete(job.result)
    with pytest.raises(Refused, match="no job or study"):
        client.get(job.id)


@pytest.mark.parametrize("on_progress", [None, lambda job: None], ids=["held", "polling"])
def test_ctrl_c_cancels_the_job(client, on_progress, request):
    ctrl_c = threading.Timer(0.7, os.kill, [os.getpid(), signal.SIGINT])
    request.addfinalizer(ctrl_c.cancel)
    ctrl_c.start()
    with pytest.raises(Interrupted) as interruption:
        client.solve(X, y, on_progress=on_progress, **ENDLESS)
    assert interruption.value.work.result.status == "cancelled"
    assert next(client.jobs()).id == interruption.value.work.id
    assert not list(client.jobs("running"))


@pytest.mark.parametrize("id", ["", "..", "../datasets", "a?b", "a#b", "é \n"])
def test_an_id_cannot_name_another_route(client, id):
    with pytest.raises(Refused, match="no job or study"):
        client.get(id)


def test_listing_follows_the_pages(client):
    ids = [client.submit(X, y, loss="squared").id for _ in range(52)]
    client.wait(ids[-1])
    assert [job.id for job in client.jobs()][:52] == ids[::-1]


def test_the_client_is_light_and_works_beside_packages_named_like_ours(shell, service):
    script = f"""
import sys
from dualgap import Client
print(Client({service.url!r}).solve([[0], [1], [2]], [1, 3, 5], loss="squared").coefficients[0])
print(*sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=shell.folder, capture_output=True)
    slope, *modules = run.stdout.decode().split()
    assert float(slope) == pytest.approx(2)
    assert not {"numba", "scipy", "fastapi", "sqlalchemy", "celery", "pyarrow"} & set(modules)


def test_the_key_comes_from_the_environment(monkeypatch, keyed_service):
    monkeypatch.setenv("DUALGAP_SERVER", keyed_service.url)
    with Client() as anonymous, pytest.raises(Refused) as refusal:
        anonymous.solve(X, y, loss="squared")
    assert refusal.value.status == 401
    monkeypatch.setenv("DUALGAP_API_KEY", "the-key-of-the-tests")
    with Client() as known:
        assert known.solve(X, y, loss="squared").status == "optimal"


@pytest.fixture
def keyed_service(shell):
    """It runs in the folder that has its own `app/`."""
    command = [Path(sys.executable).with_name("dualgap")]
    service = Service(shell.folder, command=command, api_keys="the-key-of-the-tests", workers=1)
    yield service
    service.stop()
