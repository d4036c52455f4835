"""What gets shipped. `.ci/check-install` goes further, and installs it in a new environment."""

import subprocess
import sys
import tomllib
import zipfile

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from dualgap.settings import Settings
from tests.harness import ROOT

PACKAGES = ("app", "dualgap", "solvers", "worker")


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    files = [path for package in PACKAGES for path in (ROOT / package).rglob("*") if path.is_file()]
    wanted = {str(path.relative_to(ROOT)) for path in files if "__pycache__" not in path.parts}
    assert wanted <= set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())


def test_every_dependency_is_pinned_within_its_range():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split(" ;")[0].split("==") for line in lines)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            assert pins[canonicalize_name(requirement.name)] in requirement.specifier


def test_compose_publishes_on_loopback_only_and_names_real_settings():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert [port for each in services.values() for port in each.get("ports", ())] == [
        "127.0.0.1:8000:8000"
    ]
    assert all("healthcheck" in each for each in services.values())
    known = {f"DUALGAP_{name.upper()}" for name in Settings.model_fields}
    assert set(services["api"]["environment"]) <= known
