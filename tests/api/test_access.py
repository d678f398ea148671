"""Hosts, origins and keys. The server with keys also shows that metrics and logs are right with two processes."""

import json
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from linsep.api.access import AccessControl, check_address
from linsep.config.settings import Settings
from linsep.errors import CannotStart, Forbidden
from tests.calls import SQUARE, assert_problem, fit, predict
from tests.live import LINSEP, build_environment, create_client, run_server, wait_until

WRITE_KEY = "write-secret"
READ_KEY = "read-secret"
ALLOWED_ORIGIN = "https://friend.example"


@pytest.fixture(scope="module")
def keyed_server():
    keys = {"api_keys": f"old-secret, {WRITE_KEY}", "read_keys": READ_KEY}
    with run_server("--workers", "2", allowed_origins=ALLOWED_ORIGIN, run_jobs=False, **keys) as service:
        yield service


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:8000"])
def test_loopback_hosts_are_served(http, host):
    assert http.get("/models", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("host", ["site.example", "localhost.site.example", "127.0.0.1.site.example:80", "[::1"])
def test_foreign_hosts_are_refused_with_no_keys(http, host):
    assert_problem(http.get("/models", headers={"Host": host}), 403, "forbidden", "Host")


def test_allowed_hosts_hold_even_with_auth_off():
    access = AccessControl(Settings(auth="off", allowed_hosts="Linsep"))
    access.authorize_request("GET", "/models", {b"host": b"linsep:8000"})
    access.authorize_request("GET", "/ready", {b"host": b"pod.example"})
    with pytest.raises(Forbidden):
        access.authorize_request("GET", "/models", {b"host": b"pod.example"})


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://site.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Origin": "https://site.example", "Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
    ],
)
def test_other_origins_are_refused(http, headers):
    for method, path in (("POST", "/fit"), ("POST", "/predict"), ("GET", "/models"), ("OPTIONS", "/fit")):
        assert_problem(http.request(method, path, headers=headers), 403, "forbidden", "LINSEP_ALLOWED_ORIGINS")


def test_own_pages_and_links_from_others_work(http, server):
    for headers in ({"Origin": server}, {"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}):
        assert http.post("/fit", json=SQUARE, headers=headers).status_code == 201
    assert http.get("/docs", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}).status_code == 200


def test_an_allowed_origin_can_read_error_responses(keyed_server):
    preflight_headers = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    with create_client(keyed_server.url) as http:
        results = [
            http.options("/fit", headers={"Origin": ALLOWED_ORIGIN} | preflight_headers),
            http.post("/fit", headers={"Origin": ALLOWED_ORIGIN}),
        ]
    assert [result.status_code for result in results] == [200, 401]
    assert [result.headers["access-control-allow-origin"] for result in results] == [ALLOWED_ORIGIN, ALLOWED_ORIGIN]


@pytest.mark.parametrize("key", [None, "wrong", WRITE_KEY[:-1], WRITE_KEY + "x"])
def test_without_a_key_only_probes_and_pages_answer(keyed_server, key):
    with create_client(keyed_server.url, key) as http:
        for path in ("/health", "/ready", "/docs", "/openapi.json"):
            assert http.get(path).status_code == 200
        for response in (http.get("/models"), http.get("/metrics"), http.post("/fit"), predict(http, "m_1")):
            assert_problem(response, 401, "unauthorized", "Bearer")
            assert response.headers["www-authenticate"] == "Bearer"
        assert list(http.get("/v2/models/m_1").json()) == ["error"]


def test_a_read_key_reads_and_predicts_only(keyed_server):
    with create_client(keyed_server.url, WRITE_KEY) as writer, create_client(keyed_server.url, READ_KEY) as reader:
        model_id = fit(writer)
        assert reader.get(f"/models/{model_id}", headers={"Host": "any.example"}).status_code == 200
        assert predict(reader, model_id).status_code == 200
        for call in ("POST /fit", "POST /models", "POST /lp", f"DELETE /models/{model_id}", "PUT /aliases/a"):
            assert_problem(reader.request(*call.split(), json=SQUARE), 403, "forbidden", "read key")


def test_metrics_count_the_requests_of_every_process(keyed_server):
    def count_requests():
        with create_client(keyed_server.url, READ_KEY) as http:
            families = text_string_to_metric_families(http.get("/metrics").text)
        labels = {"method": "GET", "route": "/jobs/{job_id}", "status": "404"}
        return sum(sample.value for family in families for sample in family.samples if sample.labels == labels)

    for number in range(40):
        with create_client(keyed_server.url, READ_KEY) as http:  # A new connection, which either process may take.
            http.get(f"/jobs/j_{number}")
    wait_until(lambda: count_requests() == 40)
    assert {count_requests() for _ in range(6)} == {40}


def test_logs_and_metrics_hold_no_keys_and_no_data(keyed_server):
    with create_client(keyed_server.url, WRITE_KEY) as http:
        fit(http, {"points": [[0], [1]], "labels": ["secret-a", "secret-b"], "columns": ["secret-column"]})
        http.post("/fit?label=secret-label", json={"H": [["secret-cell"]], "M": [[1]]})
        http.get("/secret-path")
        http.get("/aliases/secret-alias", headers={"X-Request-Id": "last-one"})
        metrics = http.get("/metrics").text
    keyed_server.wait_for_log("last-one")
    assert "secret" not in keyed_server.read_log() + metrics
    [entry] = [
        entry
        for entry in map(json.loads, keyed_server.read_log().splitlines())
        if entry.get("request_id") == "last-one"
    ]
    assert (entry["route"], entry["status"]) == ("/aliases/{name}", 404)


def test_another_address_needs_keys_or_auth_off():
    for host in ("0.0.0.0", "::", "", "server.example"):
        with pytest.raises(CannotStart, match="LINSEP_API_KEYS"):
            check_address(host, Settings(api_keys=" , "))
        check_address(host, Settings(api_keys="key"))
        check_address(host, Settings(auth="off"))


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [(["--host", "0.0.0.0"], {}, "LINSEP_AUTH=off"), ([], {"auth": "secret"}, "LINSEP_AUTH: Input should be")],
)
def test_a_startup_error_is_one_plain_message(arguments, settings, message):
    command = [*LINSEP, "serve", "--port", "0", *arguments]
    process = subprocess.run(command, env=build_environment(**settings), capture_output=True, text=True, timeout=60)
    assert process.returncode == 1
    assert message in process.stderr
    assert "Traceback" not in process.stderr
    assert "secret" not in process.stderr
