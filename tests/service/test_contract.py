"""Schemathesis finds no 5xx and no reply that breaks the OpenAPI schema.

For a long run: FUZZ_EXAMPLES=350 pytest -s tests/service/test_contract.py
"""

import os
import subprocess
import sys
from pathlib import Path

from tests.service.problems import CSV, SMALL

KEY = "contract-key"
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance,ignored_auth"
)
# Random ids alone would get nothing but 404.
REAL_ID = """
[[operations]]
include-path-regex = "^/v1/{kind}/"
exclude-method = "DELETE"
parameters = {{ "path.id" = "{id}" }}
"""


def test_replies_conform_to_the_schema(start_service, tmp_path):
    service = start_service(api_keys=KEY, workers=2, max_run_seconds=1)
    study = {"job": SMALL, "path": {"penalty": "l1", "count": 3}, "folds": 2}
    ids = {
        "datasets": service.upload("trial.csv", CSV)["id"],
        "jobs": service.solve(SMALL)["id"],
        "studies": service.http.post("/v1/studies", json=study).json()["id"],
    }
    config = "".join(REAL_ID.format(kind=kind, id=id) for kind, id in ids.items())
    (tmp_path / "schemathesis.toml").write_text(config)
    examples = os.environ.get("FUZZ_EXAMPLES")
    phases = "examples,coverage,fuzzing,stateful" if examples else "examples,fuzzing"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {KEY}", "--checks", CHECKS, "--seed", "1"]
    command += ["--phases", phases, "--max-examples", examples or "10", "--no-shrink"]
    command += ["--suppress-health-check", "all", "--generation-database", "none"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert [line for line in service.log.splitlines() if '"level":"ERROR"' in line] == []
