"""Schemathesis finds no 5xx and no reply that breaks the OpenAPI schema.

For a long run: FUZZ_EXAMPLES=500 pytest -s tests/service/test_contract.py
"""

import os
import subprocess
import sys
from pathlib import Path

from tests.service.problems import CSV, SMALL

KEY = "contract-key"
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance,use_after_free,ignored_auth"
)


def test_replies_conform_to_the_schema(start_service, tmp_path):
    service = start_service(api_keys=KEY, workers=2, max_run_seconds=1)
    service.upload("trial.csv", CSV)
    service.solve(SMALL)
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
