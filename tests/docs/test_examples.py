"""Every `sh` and `python` block of the README and docs runs, in order within its page.

A page begins in an empty folder, with a service that holds nothing. Variables last from block to
block. Only the commands that install or start the service are left out.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dualgap import Client
from tests.harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
RUNNABLE, SHOWN_ONLY = {"sh", "python"}, {"text", "console", "json", "yaml", "csv", "math"}
SETUP = re.compile(
    r"^(\w+=\S+ +)*(make|git clone|docker|\S*pip install|\S*dualgap (serve|worker))\b(.*\\\n)*.*",
    re.MULTILINE,
)
ADDRESS = re.compile(r"(127\.0\.0\.1|localhost):8000")
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")


def blocks(text):
    """Each block's line number, language and code."""
    for block in BLOCK.finditer(text):
        code = re.sub(f"(?m)^{block[1]}", "", block[3])
        yield text.count("\n", 0, block.start()) + 1, block[2], code


class Reader:
    """Someone at a terminal, with a Python session beside it."""

    def __init__(self, url, home):
        self.url, self.saved, self.names = url, home / "variables", {"__name__": "__main__"}
        (home / ".curlrc").write_text("fail\nshow-error\n")  # an HTTP error fails the block
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.variables = {**os.environ, "PATH": path, "CURL_HOME": str(home)}

    def follow(self, name, text):
        for line, language, code in blocks(text):
            if language in RUNNABLE:
                code = ADDRESS.sub(self.url.removeprefix("http://"), code)
                code = SETUP.sub("", code) if language == "sh" else code
                elsewhere = re.findall(r"https?://[^/\s'\")]+", code.replace(self.url, ""))
                assert not elsewhere, f"{name}:{line} needs {elsewhere}"
                getattr(self, language)(name, "\n" * line + code)

    def python(self, name, code):
        exec(compile(code, name, "exec"), self.names)

    def sh(self, name, code):
        code = code.replace("--fail-with-body", "--fail")  # curl refuses the two together
        script = f"{code}\nenv -0 > '{self.saved}'"
        command = ["bash", "-a", "-e", "-u", "-o", "pipefail", "-c", script, name]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        run = subprocess.run(command, env=self.variables, timeout=300, **options)
        assert run.returncode == 0, f"{name}:\n{code.strip()}\n{run.stdout[-2000:]}\n{run.stderr}"
        self.variables = dict(v.split("=", 1) for v in self.saved.read_text().split("\0")[:-1])


@pytest.fixture(scope="module")
def client(launch):
    service = launch(workers=2)
    with Client(service.url) as client:
        client.url = service.url
        yield client
    service.stop()


@pytest.fixture
def reader(client, tmp_path, tmp_path_factory, monkeypatch):
    for kind in (client.studies, client.jobs, client.datasets):
        for item in list(kind()):
            client.delete(item)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DUALGAP_SERVER", client.url)
    (tmp_path / ".venv").symlink_to(sys.prefix)  # as `make` leaves it
    return Reader(client.url, tmp_path_factory.mktemp("home"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, reader, client):
    text = page.read_text()
    assert {language for _, language, _ in blocks(text)} <= RUNNABLE | SHOWN_ONLY
    reader.follow(str(page), text)
    assert not [*client.jobs("failed"), *client.studies("failed")]


@pytest.mark.parametrize(
    "example",
    [
        "```sh\nmake run\ncurl -s http://127.0.0.1:8000/v1/jobs --json '{}' | cat\ntrue\n```",
        "1. Indented:\n\n   ```python\n   assert False\n   ```",
    ],
)
def test_a_broken_example_is_noticed(example, reader):
    with pytest.raises(AssertionError):
        reader.follow("example", example)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in LINK.findall(BLOCK.sub("", page.read_text())):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], name
