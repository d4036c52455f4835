import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from app.cli import commands
from dualgap import Client
from tests.client.samples import houses


@pytest.fixture(autouse=True)
def ctrl_c_is_heard():
    """A shell that runs the tests in the background has them, and their children, ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def client(service):
    with Client(service.url) as client:
        yield client


@pytest.fixture
def table(tmp_path):
    houses().to_csv(tmp_path / "houses.csv", index=False)
    return tmp_path / "houses.csv"


@pytest.fixture
def remote(service):
    """Run a command against the shared server, in this process."""

    def run(*arguments):
        arguments = [*map(str, arguments), "--server", service.url]
        return CliRunner().invoke(commands, arguments, catch_exceptions=False)

    return run


class Shell:
    """The installed command, with no server, in a folder that has packages named like ours."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {name: text for name, text in os.environ.items() if "DUALGAP_" not in name}
        for package in ("app", "worker", "solvers"):
            (folder / package).mkdir()
            (folder / package / "__init__.py").write_text("raise SystemExit('the wrong package')")

    def start(self, *arguments, **streams):
        command = [Path(sys.executable).with_name("dualgap"), *map(str, arguments)]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        return subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **streams)

    def run(self, *arguments, code=0):
        process = self.start(*arguments)
        out, err = process.communicate()
        assert process.returncode == code, err + out
        return out if code < 2 else err


@pytest.fixture
def shell(tmp_path, service):  # the service has compiled the kernels
    return Shell(tmp_path)
