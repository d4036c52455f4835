"""The commands against a server."""

import csv
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso, QuantileRegressor

from tests.client.samples import fitted_prices, houses
from tests.harness import free_port

PRICE = ["--target", "price", "--loss", "squared"]


def test_solve_prints_the_coefficients_and_the_certificate(remote, table):
    run = remote("solve", table, *PRICE, "--features", "area")
    slope, intercept = np.polyfit(houses()["area"], houses()["price"], 1)
    assert run.exit_code == 0
    assert re.search(rf"^area +{slope:.6g}$", run.stdout, re.M)
    assert re.search(rf"^\(intercept\) +{intercept:.6g}$", run.stdout, re.M)
    for fact in ("status +optimal", "objective +[0-9]", "lower bound +[0-9]", "gap +[0-9]"):
        assert re.search(f"^{fact}", run.stdout, re.M)


def test_options_override_the_spec_and_json_stands_alone(remote, table, tmp_path):
    spec = {"data": {"target": "price", "exclude": ["town"]}, "loss": "squared"}
    spec |= {"penalty": {"l1": 9}, "tolerance": 1e-12}
    (tmp_path / "job.json").write_text(json.dumps(spec), encoding="utf-8-sig")
    run = remote("solve", table, "--spec", tmp_path / "job.json", "--l1", 2, "--json")
    lasso = Lasso(alpha=2, tol=1e-12).fit(houses()[["area", "rooms"]], houses()["price"])
    assert json.loads(run.output)["coefficients"] == pytest.approx(lasso.coef_, abs=1e-4)


def test_filters_and_the_parameters_of_a_loss(remote, table):
    kept = houses().query("area >= 50 and town != 'Bath'")
    expected = QuantileRegressor(quantile=0.8, alpha=0).fit(kept[["area"]], kept["price"])
    options = ["--target", "price", "--loss", "quantile", "--tau", 0.8, "--tolerance", "1e-9"]
    options += ["--exclude", "town, rooms", "--where", "area>=50", "--where", "town != Bath"]
    result = json.loads(remote("solve", table, *options, "--json").stdout)
    assert result["rows"] == len(kept)
    assert result["coefficients"] == pytest.approx(expected.coef_, abs=1e-4)


def test_what_is_not_optimal_exits_with_1(remote, table):
    box = '{"type": "box", "upper": -1}'
    run = remote("solve", table, *PRICE, "--constraint", "nonnegative:area", "--constraint", box)
    assert run.exit_code == 1 and "infeasible" in run.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "prise", "--loss", "squared"], "Did you mean 'price'"),
        (["--target", "price", "--loss", "sqared"], "Did you mean 'squared'"),
        (["--target", "price"], "--loss"),
        (["--loss", "squared"], "--target: Name the column"),
        ([*PRICE, "--l2", "-1"], "--l2: Input should be greater"),
        ([*PRICE, "--l2", "nan"], "--l2: Input should be a finite"),
        ([*PRICE, "--tau", "0.5"], "--tau"),
        ([*PRICE, "--solver", "{oops"], "--solver: not valid JSON"),
        ([*PRICE, "--where", "area"], "--where"),
        ([*PRICE, "--encoding", "klingon"], "encoding"),
        ([*PRICE, "--csv", "/absent/out.csv"], "no folder"),
    ],
)
def test_bad_input_exits_with_2(remote, table, arguments, message):
    run = remote("solve", table, *arguments)
    assert (run.exit_code, run.stdout) == (2, "")
    assert message in run.stderr


@pytest.mark.parametrize(
    "spec", ["[]", '{"data": 1}', '{"penalty": 1}', '{"data": {"X": []}}', '{"constraints": 1}']
)
def test_a_misshapen_spec_exits_with_2(remote, table, tmp_path, spec):
    (tmp_path / "job.json").write_text(spec)
    options = ["--spec", tmp_path / "job.json", "--l1", 1, "--constraint", "nonnegative"]
    run = remote("solve", table, *PRICE, *options)
    assert run.exit_code == 2 and "--spec" in run.stderr


def test_an_absent_server_exits_with_3(shell):
    assert "not available" in shell.run("list", "--server", f"127.0.0.1:{free_port()}", code=3)


def test_the_input_is_never_overwritten(remote, table):
    id = json.loads(remote("solve", table, *PRICE, "--json").stdout)["job"]
    assert remote("solve", table, *PRICE, "--csv", table).exit_code == 2
    assert remote("predict", id, table, "-o", table).exit_code == 2
    pd.testing.assert_frame_equal(pd.read_csv(table), houses())


def test_a_detached_job_is_listed_shown_cancelled_and_deleted(remote, table):
    endless = ["--solver", "subgradient", "--tolerance", "1e-14", "--max-iterations", 10**12]
    id = remote("solve", table, *PRICE, *endless, "--time-limit", 60, "--detach").stdout.strip()
    assert remote("show", id).exit_code == 1
    assert remote("list", "--limit", 1).stdout.splitlines()[2].startswith(id)
    assert "(cancelled)" in remote("cancel", id).stdout
    assert json.loads(remote("list", "--state", "cancelled", "--json").stdout)[0]["id"] == id
    assert remote("delete", id).exit_code == 0
    assert remote("show", id).exit_code == 2
    upload, _, _, name, *_ = remote("list", "--datasets").stdout.splitlines()[2].split()
    assert name == table.name and remote("delete", upload).exit_code == 0
    assert upload not in remote("list", "--datasets").stdout


def test_describe_shows_the_columns_and_keeps_nothing(remote, table):
    frame = houses().assign(sold=pd.date_range("2020-01-01", periods=80))
    frame.loc[:2, "area"] = None
    frame.to_csv(table, index=False, sep=";")
    before, shown = remote("list", "--datasets").stdout, remote("describe", table).stdout
    assert re.search(r"^area +number .* 3$", shown, re.M)
    assert re.search(r"^town +category +Ayr, Bath, Crewe +0$", shown, re.M)
    assert re.search(r"^note +Column 'sold' holds dates", shown, re.M)
    assert remote("list", "--datasets").stdout == before


def test_predict_writes_csv(remote, table, tmp_path):
    id = json.loads(remote("solve", table, *PRICE, "--json").stdout)["job"]
    printed = remote("predict", id, table).stdout
    assert pd.read_csv(io.StringIO(printed))["prediction"].tolist() == pytest.approx(
        fitted_prices(houses())
    )
    remote("predict", id, table, "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == printed
    houses().replace("Bath", "Leeds").to_csv(table, index=False)
    run = remote("predict", id, table)
    assert run.exit_code == 2 and "Leeds" in run.stderr


def test_users_text_stays_text(remote, tmp_path):
    names = ["[bold]x[/bold]", "[/oops]", ":smile:", "=1+1", "a\x1b[31mb", '@cmd, "quoted"']
    labels = ["=SUM(A1)", "-2+3", "[red]no"]
    frame = pd.DataFrame(np.eye(6), columns=names).assign(label=labels * 2)
    frame.to_parquet(tmp_path / "odd.parquet")
    job = ["--target", "label", "--loss", "multinomial", "--l2", 0.01]
    shown = remote("solve", tmp_path / "odd.parquet", *job, "--csv", tmp_path / "w.csv").stdout
    assert "\x1b" not in shown
    for text in [*names, *labels]:
        assert text.replace("\x1b", r"\x1b") in shown
    written = [row[0] for row in csv.reader(io.StringIO((tmp_path / "w.csv").read_text()))]
    assert written[2:] == [f"'{name}" if name[0] in "=@" else name for name in names]

    id = re.search("^job +([0-9a-f]+)", shown, re.M)[1]
    rows = list(csv.reader(io.StringIO(remote("predict", id, tmp_path / "odd.parquet").stdout)))
    assert [row[0] for row in rows[1:4]] == ["'=SUM(A1)", "'-2+3", "[red]no"]
    assert rows[0] == ["prediction", "p(-2+3)", "p(=SUM(A1))", "p([red]no)"]
    exact = json.loads(remote("predict", id, tmp_path / "odd.parquet", "--json").stdout)
    assert exact["predictions"] == labels * 2


def test_of_many_coefficients_the_largest_are_shown(remote, tmp_path):
    X = np.random.default_rng(0).normal(size=(50, 400))
    np.savez(tmp_path / "wide.npz", X=X, y=X[:, 7] - 3 * X[:, 300])
    shown = remote("solve", tmp_path / "wide.npz", "--loss", "squared", "--l1", 0.1).stdout
    assert re.findall(r"^x\d+", shown, re.M)[:2] == ["x300", "x7"]
    assert "of 400 coefficients" in shown


def test_study_shows_a_path_its_choices_and_a_comparison(remote, table, tmp_path):
    options = ["--path", "l1", "--count", 8, "--folds", 4, "--csv", tmp_path / "path.csv"]
    run = remote("study", table, *PRICE, *options)
    assert run.exit_code == 0 and run.stdout.count("optimal") == 8
    assert pd.read_csv(tmp_path / "path.csv", index_col=0).shape == (6, 8)
    study, refit = (re.search(f"^{n} +(\\w+)", run.stdout, re.M)[1] for n in ("study", "refit"))
    assert remote("predict", study, table).stdout == remote("predict", refit, table).stdout
    assert study in remote("list", "--studies").stdout

    solvers = ["--compare", "auto,newton", "--compare", '{"type": "gd", "step": 1e9}']
    run = remote("study", table, *PRICE, "--l2", 1, *solvers)
    assert run.exit_code == 1
    rows = [line.split()[:2] for line in run.stdout.splitlines()[2:5]]
    assert rows == [["auto", "optimal"], ["newton", "optimal"], ["gd", "diverged"]]
    assert "Give either path or compare" in remote("study", table, *PRICE).stderr
