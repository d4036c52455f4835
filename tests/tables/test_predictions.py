"""Predictions apply the job's own encoding; and public tables from file to prediction."""

import io

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import kl_div
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from dualgap.errors import InvalidInput

TABLE = "size,town,years,y\n1,Rome,1,3\n2,Oslo,2,1\n4,7,1,4\n5,Rome,0.5,2\n3,7,3,6\n7,Oslo,1,0\n"
DATA = {"target": "y", "features": ["size", "town"]}


def test_every_form_of_rows_gives_the_same_predictions(run, ingest):
    job = run(TABLE, data=DATA)
    w, b = job.by_name, job.result.intercept
    expected = approx([b + 2 * w["size"] + w["town=Rome"], b + 6 * w["size"]])
    rows = [{"town": " Rome", "size": "2", "other": "x"}, {"size": 6, "town": 7}]
    assert job.predict(rows=rows).predictions == expected
    assert job.predict(X=[[2, 0, 0, 1], [6, 1, 0, 0]]).predictions == expected
    for content, options in [
        ("note;TOWN;size\n2024-01-01;Rome;2\n;7;6\n", {}),
        ("2,Rome,1,0\n6,7,1,0\n", {"header": False}),
        ("2,Rome,1\n6,7,1\n", {"header": False}),
        ("Rome,2\n7,6\n", {"columns": "town,size"}),
    ]:
        assert job.predict(ingest(content, **options)[1]).predictions == expected
    assert job.predict(ingest("town,size\n7,6\n")[1]).predictions == approx([b + 6 * w["size"]])


@pytest.mark.parametrize(
    ("rows", "pointer", "detail"),
    [
        ([{"size": 1, "town": "Rome"}, {"size": 1, "town": "Bern"}], "/rows/1", "'Bern'.*no such"),
        ([{"size": 1}], "/rows", "needs 'town'"),
        ([{"size": 1, "town": None}], "/rows/0", "town is missing"),
        ([{"size": None, "town": "Rome"}], "/rows/0", "size is missing"),
        ([{"size": "big", "town": "Rome"}], "/rows/0", "must be a number"),
        ("size,town\n1,Rome\n2,Bern\n", "/dataset", "'town' is 'Bern' in row 2"),
        ("size,town\n1,Rome\n2,Oslo\noops,Oslo\n", "/dataset", "row 3 has 'oops'"),
        ("sizes,town\n1,Rome\n", "/dataset", "If 'sizes' is 'size', rename it"),
        ([{"size": 1, "towm": "Rome"}], "/rows", "If 'towm' is 'town'"),
        ("width,town\n1,Rome\n", "/dataset", "needs 'size'"),
    ],
)
def test_refusals(run, ingest, rows, pointer, detail):
    job = run(TABLE, data=DATA)
    with pytest.raises(InvalidInput, match=detail) as raised:
        job.predict(ingest(rows)[1]) if isinstance(rows, str) else job.predict(rows=rows)
    assert raised.value.pointer == pointer


def test_a_skipped_row_is_reported_with_the_predictions(run, ingest):
    job = run(TABLE, data=DATA)
    assert job.predict(ingest(TABLE)[1]).warnings is None
    assert "after row 1" in job.predict(ingest("size,town\n1,Rome\n,\n2,Oslo\n")[1]).warnings[0]


def test_gaps_take_the_training_means(run):
    job = run(TABLE + "2,,1,1\n", data=DATA | {"missing": "mean"})
    first, second = job.predict(rows=[{"size": None, "town": ""}, {"size": 24 / 7}]).predictions
    assert first == approx(second)


def test_exposure_is_needed_again(run, ingest):
    job = run(TABLE, "poisson", data=DATA | {"exposure": "years"})
    row = {"size": 2, "town": "Rome"}
    (rate,) = job.predict(rows=[row | {"years": 1}]).predictions
    assert job.predict(rows=[row], exposure=[3]).predictions == approx([3 * rate])
    assert job.predict(rows=[row | {"t": 2}], exposure="t").predictions == approx([2 * rate])
    assert sum(job.predict(ingest(TABLE)[1]).predictions) == approx(16, rel=1e-4)
    with pytest.raises(InvalidInput, match=r"trained with an exposure.*'years'"):
        job.predict(rows=[row])
    with pytest.raises(InvalidInput, match="too large"):
        job.predict(rows=[row | {"size": 1e6 / job.by_name["size"]}], exposure=[1])


@pytest.mark.parametrize("loss", ["logistic", "hinge", "multinomial"])
@pytest.mark.parametrize("labels", [(9, 10), ("10", "9"), (-0.5, 2)])
def test_original_labels_come_back(run, loss, labels):
    low, high = labels
    data = {"X": [[2], [-2], [1], [-1]], "y": [high, low, high, low]}
    job = run(None, loss, data=data, penalty={"l2": 0.1})
    reply = job.predict(X=[[-3], [3]])
    assert repr(reply.predictions) == repr(job.result.classes) == repr([low, high])
    assert (reply.probabilities is None) == (loss == "hinge")
    assert loss == "multinomial" or job.result.coefficients[0] > 0


def test_libsvm_files_need_not_agree_on_width_or_show_index_0(run, ingest):
    job = run(ingest("1 0:1\n2 1:1\n4 2:1\n", "a.svm")[1], intercept=False)
    assert job.predict(ingest("0 1:1\n", "a.svm")[1]).predictions == approx([2])
    assert job.predict(ingest("2:1 9:5\n0:3\n", "a.svm")[1]).predictions == approx([4, 3])


def test_an_array_is_matched_by_position(run, ingest):
    def upload(X):
        buffer = io.BytesIO()
        np.savez(buffer, X=X)
        return ingest(buffer.getvalue(), "a.npz")[1]

    job = run("a,b,y\n1,0,2\n0,1,3\n", data={"target": "y"}, intercept=False)
    assert job.predict(upload([[1, 2]])).predictions == approx([8])
    with pytest.raises(InvalidInput, match="3 columns, but the job has 2"):
        job.predict(upload([[1, 2, 3]]))


@pytest.mark.parametrize("model", ["linear", "polynomial", "kernel", "network"])
@pytest.mark.parametrize("loss", ["poisson", "multinomial"])
def test_predictions_on_the_training_rows_give_the_loss_that_was_minimised(
    run, ingest, model, loss
):
    _, table = ingest(TABLE + ",,2,1\n")
    data = DATA | {"missing": "mean"} | ({"exposure": "years"} if loss == "poisson" else {})
    spec = {"penalty": {"l2": 0.1}, "standardize": True, "tolerance": 1e-4}
    job = run(table, loss, data=data, model=model, **spec)
    reply, y = job.predict(table), table.column("y").values
    if loss == "poisson":
        losses = kl_div(y, reply.predictions)
    else:
        losses = -np.log(reply.probabilities)[np.arange(len(y)), np.searchsorted(reply.classes, y)]
    assert losses.mean() == approx(job.solution.loss)


@pytest.fixture
def public(ingest, shared):
    return lambda name, **options: ingest(shared / "data" / name, **options)[1]


def test_adult_agrees_with_scikit_learn_on_its_headerless_test_file(run, public, shared):
    job = run(
        public("tables/adult.csv"), "logistic", data={"target": "income"}, penalty={"l2": 1e-3}
    )
    train = pd.read_csv(shared / "data/tables/adult.csv", skipinitialspace=True)
    test = pd.read_csv(shared / "data/tables/adult.test", skipinitialspace=True, names=list(train))
    X = pd.get_dummies(train.drop(columns="income"), prefix_sep="=")
    peer = LogisticRegression(C=1e3 / len(X), solver="newton-cholesky", tol=1e-10)
    peer.fit(X, train["income"])
    new = pd.get_dummies(test, prefix_sep="=").reindex(columns=X.columns, fill_value=0)
    reply = job.predict(public("tables/adult.test"))
    assert job.result.status == "optimal"
    assert job.by_name == approx(dict(zip(X, peer.coef_[0], strict=True)), abs=1e-4)
    assert np.allclose(reply.probabilities, peer.predict_proba(new), atol=1e-4)
    assert np.mean(reply.predictions == test["income"].str.rstrip(".")) > 0.85


def test_california_quantile_with_gaps(run, public):
    table = public("tables/california_housing.csv")
    data = {"target": "median_house_value", "missing": "mean"}
    job = run(table, {"type": "quantile", "tau": 0.9}, data=data, tolerance=1e-6)
    below = table.column("median_house_value").values <= job.predict(table).predictions
    assert job.result.status == "optimal"
    assert below.mean() == approx(0.9, abs=2e-3)


def test_car_insurance_with_exposure_and_monotone_age_bands(run, public, shared):
    table = public("tables/car_insurance.csv")
    data = {"target": "numclaims", "exposure": "exposure", "exclude": ["clm", "claimcst0"]}
    data["categorical"] = ["agecat"]
    falling = {"type": "monotone", "on": ["agecat"], "direction": "decreasing"}
    job = run(table, "poisson", data=data, constraints=[falling])
    # Only the two oldest bands are out of order, so the optimum pools them.
    frame = pd.read_csv(shared / "data/tables/car_insurance.csv")
    bands = frame.assign(agecat=frame["agecat"].clip(upper=5).astype(str))
    X = pd.get_dummies(bands[job.task.encoding.columns.given], drop_first=True)
    peer = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
    peer.fit(X, frame["numclaims"] / frame["exposure"], frame["exposure"])
    assert job.result.status == "optimal"
    assert np.allclose(job.predict(table).predictions, peer.predict(X) * frame["exposure"], 1e-3)


def test_letter_is_multinomial(run, public):
    table = public("tables/letter.csv")
    job = run(table, "multinomial", data={"target": "letter"}, penalty={"l2": 1e-3}, tolerance=1e-6)
    letters = table.column("letter")
    assert (job.result.status, np.shape(job.result.coefficients)) == ("optimal", (16, 26))
    assert (
        np.mean(np.array(letters.levels)[letters.values] == job.predict(table).predictions) > 0.77
    )


def test_a9a_predicts_its_narrower_test_file(run, public):
    job = run(public("libsvm/a9a"), "logistic", penalty={"l2": 1e-4}, tolerance=1e-6)
    test = public("libsvm/a9a.t")
    assert np.mean(job.predict(test).predictions == test.column("y").values) == approx(
        0.85, abs=3e-3
    )
