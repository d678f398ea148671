"""HTTP as stock clients and raw sockets speak it."""

import json
import shutil
import socket
import subprocess
import time
from http.client import HTTPResponse
from pathlib import Path

import httpx
import pytest

from tests.calls import SQUARE, assert_problem, fit, predict

UPGRADE = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA\r\n"


@pytest.fixture
def connection(server):
    with socket.create_connection(("127.0.0.1", httpx.URL(server).port), timeout=60) as opened:
        yield opened


@pytest.fixture(scope="module")
def prediction_body(http):
    """For a model that is cached."""
    model_id = fit(http)
    predict(http, model_id)
    return json.dumps({"model_id": model_id, "points": [[0.5, 0.2]]})


def encode_post(path, body, headers="", version="1.1"):
    head = f"POST {path} HTTP/{version}\r\nHost: localhost\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


def read_response(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return httpx.Response(response.status, headers=response.getheaders(), content=response.read())


def read_until_closed(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


@pytest.mark.skipif(not shutil.which("javac"), reason="No JDK is installed")
def test_the_default_http_client_of_java(server):
    command = ["java", "-XX:TieredStopAtLevel=1", Path(__file__).with_name("PostModel.java"), server]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    statuses, bodies = zip(*(line.split(" ", 1) for line in lines), strict=True)
    assert statuses == ("201", "200", "200")
    assert json.loads(bodies[0])["separable"] is True
    assert json.loads(bodies[2])["labels"] == ["H"]


def test_curl_offering_http2(server):
    command = ["curl", "-fsS", "--noproxy", "*", "--http2", f"{server}/fit", "-d", json.dumps(SQUARE)]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["separable"] is True


def test_an_upgrade_is_ignored_whatever_the_framing_of_the_body(connection, prediction_body):
    request = encode_post("/predict", prediction_body, UPGRADE)
    chunked = f"POST /predict HTTP/1.1\r\nHost: localhost\r\n{UPGRADE}Transfer-Encoding: chunked\r\n\r\n"
    chunked += f"{len(prediction_body):x}\r\n{prediction_body}\r\n0\r\n\r\n"
    for parts in ([request], [request[:-20], request[-20:]], [request[:60], request[60:]], [chunked.encode()]):
        for part in parts:
            connection.sendall(part)
            time.sleep(0.02)
        assert read_response(connection).json()["labels"] == ["H"]


@pytest.mark.parametrize("path", ["/predict", "/fit"])
def test_a_client_that_closes_its_sending_side_gets_the_response(connection, prediction_body, path):
    connection.sendall(encode_post(path, prediction_body if path == "/predict" else json.dumps(SQUARE)))
    connection.shutdown(socket.SHUT_WR)
    assert read_response(connection).json()["model_id"]
    assert connection.recv(1) == b""


def test_pipelined_requests_are_answered_in_order_after_a_half_close(connection, prediction_body):
    prediction = encode_post("/predict", prediction_body)
    connection.sendall(prediction + encode_post("/fit", json.dumps(SQUARE)) + prediction + encode_post("/fit", "{"))
    connection.shutdown(socket.SHUT_WR)
    responses = read_until_closed(connection).split(b"HTTP/1.1 ")[1:]
    assert [int(response[:3]) for response in responses] == [200, 201, 200, 400]


@pytest.mark.parametrize(("headers", "version"), [("Connection: close\r\n", "1.1"), ("", "1.0")])
def test_a_prediction_closes_a_connection_that_is_not_persistent(connection, prediction_body, headers, version):
    connection.sendall(encode_post("/predict", prediction_body, headers, version))
    response = read_response(connection)
    assert (response.json()["labels"], response.headers["connection"]) == (["H"], "close")
    assert connection.recv(1) == b""


def test_a_direct_prediction_equals_one_through_asgi(http, prediction_body):
    for headers in ({}, {"Accept": "text/csv"}):
        headers["X-Request-Id"] = "same"
        direct = http.post("/predict", content=prediction_body, headers=headers)
        chunked = http.post("/predict", content=iter([prediction_body.encode()]), headers=headers)
        assert direct.content == chunked.content
        assert dict(direct.headers) | {"date": ""} == dict(chunked.headers) | {"date": ""}


@pytest.mark.parametrize(
    ("request_bytes", "message"),
    [
        (encode_post("/fit?label=größe", "{}"), "percent-encoded"),
        (encode_post("/models/größe", "{}"), "percent-encoded"),
        (encode_post("/predict?echo=größe", "{}"), "percent-encoded"),
        (b"hello\r\n\r\n", "not valid HTTP"),
        (encode_post("/predict", "{}", "Host: other\r\n"), "not valid HTTP"),
        (b"CONNECT localhost:1 HTTP/1.1\r\nHost: localhost\r\n\r\n", "CONNECT"),
    ],
)
def test_a_request_that_cannot_be_parsed_gets_problem_details(connection, request_bytes, message):
    connection.sendall(request_bytes)
    assert_problem(read_response(connection), 400, "malformed-body", message)


@pytest.mark.parametrize("path", ["GET /health", "POST /fit"])
@pytest.mark.parametrize(
    ("start", "repeated"),
    [(b"0\r\n", b"X-More: " + b"x" * 50_000 + b"\r\n"), (b"0\r\nX-One: ", b"x" * 50_000), (b"1;", b"x" * 50_000)],
    ids=["many trailers", "one trailer", "a chunk extension"],
)
def test_the_header_limit_applies_after_the_headers(connection, path, start, repeated):
    connection.sendall(f"{path} HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n".encode() + start)
    with pytest.raises(ConnectionError):
        for _ in range(1000):
            connection.sendall(repeated)


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        ("text/csv;q=0.1, */*", "application/json"),
        ("text/*", "text/csv"),
        ("text/csv, */*", "text/csv"),
        ("*/*", "application/json"),
        ("text/csv, application/json", "application/json"),
        ("application/json;q=0, */*", "text/csv"),
        ("text/*, text/csv;q=0", "application/json"),
        ("text/csv;q=0.9;header=present, application/*;q=0.5", "text/csv"),
        ("text/html,application/xml;q=0.9,*/*;q=0.8", "application/json"),
    ],
)
def test_accept_is_matched_by_quality_and_specificity(http, prediction_body, accept, media_type):
    response = http.post("/predict", content=prediction_body, headers={"Accept": accept})
    assert response.headers["content-type"].partition(";")[0] == media_type


@pytest.mark.parametrize(
    ("path", "methods"),
    [
        ("/models/any", "GET, HEAD, DELETE"),
        ("/models", "GET, HEAD, POST"),
        ("/aliases/any", "GET, HEAD, PUT, DELETE"),
        ("/jobs/any", "GET, HEAD, DELETE"),
        ("/predict", "POST"),
        ("/docs-assets/swagger-ui.css", "GET, HEAD"),
    ],
)
def test_allow_lists_every_method_of_the_path(http, path, methods):
    response = http.patch(path)
    assert_problem(response, 405, "method-not-allowed")
    assert response.headers["allow"] == methods


def test_the_inference_protocols_root_takes_a_trailing_slash(http):
    assert http.get("/v2/").json() == http.get("/v2").json()
