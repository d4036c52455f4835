"""The installed command by itself, in a folder that has its own `app/`."""

import io
import json
import os
import pty
import re
import signal
import subprocess
import sys

import pandas as pd
import pytest

from tests.client.samples import fitted_prices, houses

PRICE = ["--target", "price", "--loss", "squared"]
ENDLESS = ["--target", "price", "--loss", "absolute", "--solver", "subgradient"]
ENDLESS += ["--tolerance", "1e-14", "--max-iterations", 10**12, "--time-limit", 60]
PROGRESS = re.compile(r"job ([0-9a-f]+)  iteration [0-9,]+  gap \S+  [0-9.]+ s")


def await_progress(stream):
    """The job's id, from the first report of an iteration."""
    seen = ""
    while not (report := PROGRESS.search(seen)):
        more = os.read(stream, 4096).decode()
        assert more, seen
        seen += more
    return report[1]


def test_what_was_solved_can_be_listed_shown_and_predicted(shell, table):
    assert "no jobs" in shell.run("list", code=2)
    result = json.loads(shell.run("solve", table, *PRICE, "--json"))
    assert result["job"] in shell.run("list")
    assert json.loads(shell.run("show", result["job"], "--json")) == result
    predicted = pd.read_csv(io.StringIO(shell.run("predict", result["job"], table)))
    assert predicted["prediction"].tolist() == pytest.approx(fitted_prices(houses()))
    assert "Did you mean 'town'" in shell.run("solve", table, *PRICE, "--exclude", "twon", code=2)
    assert not list(shell.folder.glob("dualgap-data/datasets/*"))


def test_a_study_equals_that_of_a_server(shell, remote, table):
    study = ["study", table, *PRICE, "--path", "l2", "--values", "1,0.1", "--folds", 3, "--json"]
    alone, served = json.loads(shell.run(*study)), json.loads(remote(*study).stdout)
    assert alone["best"]["validation_loss"] == pytest.approx(served["best"]["validation_loss"])


@pytest.mark.parametrize("has_server", [False, True])
def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_best_point(
    shell, table, service, has_server
):
    place = ["--server", service.url] if has_server else []
    screen, terminal = pty.openpty()
    solving = shell.start("solve", table, *ENDLESS, *place, "--json", stderr=terminal)
    os.close(terminal)
    id = await_progress(screen)
    solving.send_signal(signal.SIGINT)
    result = json.loads(solving.communicate()[0])
    os.close(screen)
    assert (solving.returncode, result["status"], result["job"]) == (130, "cancelled", id)
    assert len(result["coefficients"]) == 5


def test_another_command_cancels_a_running_one(shell, table):
    solving = shell.start("solve", table, *ENDLESS)
    assert "(cancelled)" in shell.run("cancel", await_progress(solving.stderr.fileno()))
    assert "town=Bath" in solving.communicate()[0]
    assert solving.returncode == 1


def test_the_job_of_a_killed_command_can_be_taken_up(shell, table):
    shell.env["DUALGAP_LEASE_SECONDS"] = "1"
    solving = shell.start("solve", table, *ENDLESS, "--time-limit", 2)
    id = await_progress(solving.stderr.fileno())
    solving.kill()
    solving.communicate()
    assert "time_limit" in shell.run("show", id, "--wait", code=1)


def test_ctrl_c_need_not_wait_for_the_first_compilation(shell, table, tmp_path):
    shell.env["NUMBA_CACHE_DIR"] = str(tmp_path / "empty")
    solving = shell.start("solve", table, *PRICE)
    assert "compiling" in solving.stderr.readline()
    solving.send_signal(signal.SIGINT)
    assert "(cancelled)" in solving.communicate()[0]
    assert solving.returncode == 130


def test_help_loads_nothing_heavy():
    script = "import sys, app.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pydantic", "httpx", "rich", "sqlalchemy"} & set(modules)
