"""`make openapi`: write the client's options, record examples from a real server, then write the OpenAPI document."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import httpx

from linsep.api.app import create_api
from linsep.config.settings import Settings
from linsep.schemas.bodies import TRAINING_EXAMPLES
from openapi import options
from tests.live import create_client, run_server, wait_until

DOCUMENT = Path(__file__).with_name("openapi.json")
EXAMPLES = Path(__file__).parent.parent / "service/linsep/api/examples.json"

_SEPARABLE_SETS = TRAINING_EXAMPLES["Two sets"]
_INSEPARABLE_SETS = {"H": [[0, 0], [1, 1]], "M": [[0, 1], [1, 0]]}
_HYPERPLANE_BODY = {"hyperplane": {"a": [0, -1], "b": -1}}
# The tables have the columns and classes of the two sets, so that a model of either works with the other's examples.
_TEXT_TABLES = (
    ("text/csv", "CSV", "x1,x2,label\n0,0,H\n1,0,H\n0,2,M\n1,2,M\n"),
    (
        "text/x-arff",
        "ARFF",
        "@relation sets\n@attribute x1 numeric\n@attribute x2 numeric\n@attribute class {H,M}\n@data\n0,0,H\n1,2,M\n",
    ),
    ("text/x-libsvm", "LIBSVM", "+1 1:5 2:1\n+1 1:4 2:2\n-1 1:1 2:5\n-1 1:2 2:4\n"),
)
_MODEL_ID_PLACEHOLDER = "PASTE A MODEL'S ID HERE"
# Patterns of values that differ between runs, and the constants that replace them.
_STABLE_REPLACEMENTS = {
    r"m_[0-9a-f]{24}": "m_8f3a61c07be2d9450a1c7e36",
    r"j_[0-9a-f]{24}": "j_5d02e9b7c41f83a6e07d2b19",
    r"\d{4}-\d\d-\d\dT[\d:.]+Z": "2027-01-02T09:00:00Z",
    r'"seconds": [\d.e-]+': '"seconds": 0.001',
}


def _make_nested_dict() -> defaultdict[str, Any]:
    return defaultdict(_make_nested_dict)


class _Recorder:
    """Sends requests, and stores each request and response as an example of its OpenAPI operation."""

    def __init__(self, http: httpx.Client) -> None:
        self.operations = _make_nested_dict()
        self._http = http

    def send_request(
        self, route: str, title: str, body: object = None, *, url: str = "", headers: dict[str, str] | None = None
    ) -> Any:
        """Return the response body. `route` is "METHOD /path", and `url` replaces a path that has parameters.

        `title` names the example, and must start with "Error" exactly if the request is expected to fail.
        """
        method, path = route.split()
        headers = {"Content-Type": "application/json"} | (headers or {})
        content = body if isinstance(body, str | None) else json.dumps(body)
        response = self._http.request(method, url or path, content=content, headers=headers)
        operation = self.operations[route]
        if response.is_error != title.startswith("Error"):
            raise RuntimeError(f"{route} ({title}) returned status {response.status_code}: {response.text}")
        if body is not None and response.is_success:
            # Readers would send a realistic model_id unchanged. An exported model's id is not looked up, so it stays.
            references_model = isinstance(body, dict) and "model_id" in body and "created_at" not in body
            example = body | {"model_id": _MODEL_ID_PLACEHOLDER} if references_model else body
            operation["requestBody"]["content"][headers["Content-Type"]]["examples"][title]["value"] = example
        if not response.content:
            return None
        media_type = response.headers["content-type"].partition(";")[0]
        response_body = response.json() if media_type.endswith("json") else response.text
        status = "4XX" if response.is_client_error else str(response.status_code)
        operation["responses"][status]["content"][media_type]["examples"][title]["value"] = response_body
        return response_body


def _record_fits(recorder: _Recorder, http: httpx.Client) -> dict[str, Any]:
    """Record /fit, jobs and model retrieval, and return the model that the other examples use."""
    model = recorder.send_request("POST /fit", "Two sets", _SEPARABLE_SETS)
    model_id = model["model_id"]
    recorder.send_request("GET /models", "One model")
    recorder.send_request("GET /models/{model_id}", "Two sets", url=f"/models/{model_id}")
    recorder.send_request("GET /models/{model_id}", "Error: an unknown model", url="/models/nothing")
    recorder.send_request("GET /models/{model_id}/sql", "Two sets", url=f"/models/{model_id}/sql")
    extra_bodies = {"Not separable": _INSEPARABLE_SETS, "Not stored": _SEPARABLE_SETS | {"store": False}}
    for title, body in (TRAINING_EXAMPLES | extra_bodies).items():
        recorder.send_request("POST /fit", title, body)
    recorder.send_request("POST /fit", "Error: ragged rows", {"H": [[0, 0]], "M": [[1]]})
    job = recorder.send_request("POST /fit", "Two sets", _SEPARABLE_SETS, headers={"Prefer": "respond-async"})
    job_url = f"/jobs/{job['job_id']}"
    wait_until(lambda: http.get(job_url).json()["model_id"])
    recorder.send_request("GET /jobs/{job_id}", "Done", url=job_url)
    recorder.send_request("DELETE /jobs/{job_id}", "Too late to cancel", url=job_url)
    return model


def _record_predictions_and_analyses(recorder: _Recorder, model_id: str) -> None:
    model_reference = {"model_id": model_id}
    recorder.send_request("POST /predict", "Lists", model_reference | {"points": [[0.5, 0.25], [3, 4]]})
    recorder.send_request(
        "POST /predict",
        "Objects",
        model_reference | {"points": [{"x2": 0.25, "x1": 0.5}]},
        headers={"Accept": "text/csv"},
    )
    recorder.send_request("POST /predict", "With reasons", model_reference | {"points": [[0.5, 0.25]], "explain": 1})
    recorder.send_request("POST /predict", "Error: too many features", model_reference | {"points": [[1, 2, 3]]})
    recorder.send_request("POST /separability", "Not separable", _INSEPARABLE_SETS)
    recorder.send_request("POST /separability", "Quasi-complete", {"H": [[0], [1]], "M": [[1], [2]]})
    recorder.send_request("POST /evaluate", "A given hyperplane", _SEPARABLE_SETS | _HYPERPLANE_BODY)
    recorder.send_request("POST /evaluate", "A stored model", _INSEPARABLE_SETS | model_reference)
    recorder.send_request("POST /drift", "Lists", model_reference | {"points": [[0.5, 0.25], [300, 4]]})
    recorder.send_request("POST /lp", "Two sets", _SEPARABLE_SETS)
    recorder.send_request("POST /columns", "Two sets", _SEPARABLE_SETS)
    for media_type, title, table in _TEXT_TABLES:
        headers = {"Content-Type": media_type}
        query = "?model_id=" + recorder.send_request("POST /fit", title, table, headers=headers)["model_id"]
        for path in ("/separability", "/lp", "/columns", "/predict" + query, "/evaluate" + query, "/drift" + query):
            recorder.send_request(f"POST {path.partition('?')[0]}", title, table, url=path, headers=headers)


def _record_model_management(recorder: _Recorder, model: dict[str, Any]) -> None:
    model_id = model["model_id"]
    recorder.send_request("POST /models", "A given hyperplane", _HYPERPLANE_BODY)
    recorder.send_request("POST /models", "An exported model", model)
    recorder.send_request("PUT /aliases/{name}", "An alias", {"model_id": model_id}, url="/aliases/production")
    recorder.send_request("GET /aliases", "One alias")
    recorder.send_request("GET /aliases/{name}", "An alias", url="/aliases/production")
    recorder.send_request("GET /aliases/{name}/history", "One move", url="/aliases/production/history")
    recorder.send_request("DELETE /models/{model_id}", "Error: in use", url=f"/models/{model_id}")
    recorder.send_request("GET /health", "Alive")
    recorder.send_request("GET /ready", "Ready")


def _record_inference_protocol(recorder: _Recorder) -> None:
    """Record /v2. Requires the alias "production"."""
    for path in ("", "/health/live", "/health/ready", "/models/{model_id}", "/models/{model_id}/ready"):
        recorder.send_request(f"GET /v2{path}", "Response", url=f"/v2{path}".format(model_id="production"))
    tensor = {"name": "points", "shape": [2, 2], "datatype": "FP64", "data": [0.5, 0.25, 3, 4]}
    for title, overrides in (("Two rows", {}), ("Error: the wrong shape", {"shape": [1, 4]})):
        recorder.send_request(
            "POST /v2/models/{model_id}/infer",
            title,
            {"inputs": [tensor | overrides]},
            url="/v2/models/production/infer",
        )


def record_examples() -> dict[str, Any]:
    with run_server() as server, create_client(server.url) as http:
        recorder = _Recorder(http)
        model = _record_fits(recorder, http)
        _record_predictions_and_analyses(recorder, model["model_id"])
        _record_model_management(recorder, model)
        _record_inference_protocol(recorder)
    text = json.dumps(recorder.operations)
    for pattern, replacement in _STABLE_REPLACEMENTS.items():
        text = re.sub(pattern, replacement, text)
    return dict(json.loads(text))


def main() -> None:
    options.KEYWORDS.write_text(options.render_keywords())
    options.FLAGS.write_text(options.render_flags())
    EXAMPLES.write_text(json.dumps(record_examples(), indent=1) + "\n")
    DOCUMENT.write_text(json.dumps(create_api(Settings()).openapi(), indent=1) + "\n")


if __name__ == "__main__":
    main()
