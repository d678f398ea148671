"""The OpenAPI document is current, and the service conforms to it."""

import json
import subprocess
import sys

import pytest

from openapi import options
from openapi.generate import DOCUMENT, EXAMPLES, record_examples
from tests.live import run_server


def parse_rounded(text):
    """The last digits of a solution depend on the processor."""
    return json.loads(text, parse_float=lambda number: round(float(number), 6))


def test_the_document_has_not_drifted(http):
    assert http.get("/openapi.json").json() == json.loads(DOCUMENT.read_text()), "Run make openapi."


def test_the_clients_options_have_not_drifted():
    written = options.KEYWORDS.read_text(), options.FLAGS.read_text()
    assert (options.render_keywords(), options.render_flags()) == written, "Run make openapi."


def test_the_examples_are_what_the_service_answers():
    assert parse_rounded(json.dumps(record_examples())) == parse_rounded(EXAMPLES.read_text()), "Run make openapi."


def test_every_text_body_has_an_example():
    missing_examples = []
    for path, operations in json.loads(DOCUMENT.read_text())["paths"].items():
        for operation in operations.values():
            successes = [response for status, response in operation["responses"].items() if status.startswith("2")]
            for body in (operation.get("requestBody", {}), *successes):
                for media_type, content in body.get("content", {}).items():
                    if media_type.startswith(("text/", "application/json")) and not content.get("examples"):
                        missing_examples.append((path, media_type))
    assert missing_examples == [("/metrics", "text/plain")]


@pytest.mark.parametrize("examples", [3, pytest.param(300, marks=pytest.mark.slow)])
def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(examples, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    phases = "examples,fuzzing" if examples < 10 else "examples,coverage,fuzzing,stateful"
    with run_server() as service:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json", "--seed", "0"]
        command += ["--checks", checks, "--phases", phases, "--max-examples", str(examples)]
        command += ["--suppress-health-check", "all", "--request-timeout", "120"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
