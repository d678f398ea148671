"""A service can be upgraded before its clients."""

import json
import pickle
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from linsep.cli import app
from linsep.client import Client
from linsep.errors import BadRequest, InvalidData
from linsep.schemas.model import Model
from tests.calls import SQUARE

# Their keys are the user's, not fields.
MAPS = {"aliases", "categories", "diverging", "echo", "fills", "fixes", "options"}
RENAMED = ("not-separable", "robust", "common-point", "quasi-complete", "worst-rows", "succeeded")
THREE_CLASSES = {"points": [[0], [1], [1], [2], [3], [4]], "labels": [1, 1, 2, 2, 3, 3]}


def add_unknown_fields(value):
    if isinstance(value, dict):
        return {key: item if key in MAPS else add_unknown_fields(item) for key, item in value.items()} | {"new": [{}]}
    return list(map(add_unknown_fields, value)) if isinstance(value, list) else value


def simulate_newer_response(document):
    text = json.dumps(add_unknown_fields(document))
    for value in RENAMED:
        text = text.replace(f'"{value}"', f'"new-{value}"')
    return text


@pytest.fixture(scope="module")
def proxy_address(http):
    """Yield the address of a proxy that adds a field to every object in a response, and renames some values."""

    class Proxy(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            response = http.request(
                self.command, self.path, content=body, headers={"prefer": self.headers["prefer"] or ""}
            )
            text = simulate_newer_response(response.json())
            self.send_response(response.status_code)
            self.end_headers()
            self.wfile.write(text.encode())

        do_GET = do_POST = do_PUT = relay

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


@pytest.fixture(scope="module")
def newer_client(proxy_address):
    with Client(proxy_address) as client:
        yield client


def test_unknown_fields_and_values_are_kept_at_every_depth(client, newer_client):
    model = newer_client.wait(newer_client.submit(THREE_CLASSES, cv=2))
    assert isinstance(model, Model)
    assert (model.method, model.pairs[0].certificate.kind) == ("new-robust", "new-common-point")
    assert pickle.loads(pickle.dumps(model)) == model
    assert (
        newer_client.set_alias("newer", model)
        == newer_client.aliases()["newer"]
        == next(newer_client.models()).model_id
    )
    for call in (
        lambda service: service.get_model(model),
        lambda service: service.predict(model, [[0]], explain=1),
        lambda service: service.separability(THREE_CLASSES),
        lambda service: service.evaluate(THREE_CLASSES, model_id="newer", scores=True),
    ):
        assert json.loads(call(newer_client).model_dump_json()) == json.loads(
            simulate_newer_response(call(client).model_dump(mode="json"))
        )


def test_the_command_line_shows_and_exports_them(client, proxy_address):
    def linsep(*arguments):
        return CliRunner().invoke(app, arguments, env={"LINSEP_URL": proxy_address}, catch_exceptions=False).stdout

    model = client.fit({"H": [[0], [2]], "M": [[1]]})
    assert "new-robust" in linsep("models", "show", model.model_id)
    exported = linsep("models", "show", model.model_id, "--json")
    assert json.loads(exported) == json.loads(simulate_newer_response(model.model_dump(mode="json")))


def test_errors_may_have_new_fields_and_new_types(newer_client):
    with pytest.raises(InvalidData, match="one class"):
        newer_client.wait(newer_client.submit({"H": SQUARE["H"]}))
    with pytest.raises(BadRequest) as error:
        newer_client.fit({"H": [[0], [2]], "M": [[1]]}, method="gap")
    assert (type(error.value), error.value.status) == (BadRequest, 422)
