"""Lost responses, full queues, API keys, and an unreachable service."""

import select
import socket
import threading
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
from typer.testing import CliRunner

from linsep.cli import app
from linsep.client import Client, Unreachable
from linsep.client.connection import parse_retry_after
from linsep.errors import Busy, Forbidden, InvalidOption, KeyReused, NotFound, TooLarge, Unauthorized
from tests.calls import (
    ENDLESS,
    MIRRORED,
    SQUARE,
    find_busy_worker,
    list_model_ids,
    make_overlapping_table,
    open_request,
)
from tests.live import find_free_port, run_server


@contextmanager
def drop_first_response(url):
    """Yield a client behind a proxy for two connections, which closes the first when its response arrives."""

    def relay():
        for forwards_response in (False, True):
            with (
                listener.accept()[0] as client_socket,
                socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as server_socket,
            ):
                while True:
                    source = select.select([client_socket, server_socket], [], [])[0][0]
                    if not (chunk := source.recv(2**16)) or (source is server_socket and not forwards_response):
                        break
                    (server_socket if source is client_socket else client_socket).sendall(chunk)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        with Client(f"127.0.0.1:{listener.getsockname()[1]}") as client:
            yield client
        thread.join()


@pytest.mark.parametrize("columns", [None, ["a", "b", "c"]], ids=["npy", "Parquet"])
def test_a_lost_response_creates_no_second_model(server, http, columns):
    before = list_model_ids(http)
    with drop_first_response(server) as client:
        model = client.fit(make_overlapping_table(1000, 2), columns=columns)
    assert list_model_ids(http) == [model.model_id, *before]


def test_a_deletion_whose_response_was_lost_succeeds(server, client):
    model = client.fit(SQUARE)
    with drop_first_response(server) as proxied_client:
        proxied_client.delete_model(model)
    with pytest.raises(NotFound):
        client.get_model(model)


def test_an_explicit_idempotency_key_is_used(client):
    table = make_overlapping_table(1000, 2)
    assert client.fit(table, idempotency_key="mine") == client.fit(table, idempotency_key="mine")
    with pytest.raises(KeyReused):
        client.fit(MIRRORED, idempotency_key="mine")


def test_an_unreachable_service_fails_without_retries():
    with Client(f"http://127.0.0.1:{find_free_port()}", retries=10**6) as client:
        assert not client.is_ready()
        with pytest.raises(Unreachable, match="No answer"):
            client.fit(SQUARE)
    with pytest.raises(InvalidOption, match="URL"):
        Client("ftp://127.0.0.1")


def test_retry_after_is_seconds_or_a_date():
    assert parse_retry_after("7") == 7
    assert (
        parse_retry_after("Fri, 01 Jan 2100 00:00:00 GMT") > 60 > 0 > parse_retry_after("Sat, 01 Jan 2000 00:00:00 GMT")
    )
    assert parse_retry_after("soon") == 0


@pytest.fixture(scope="module")
def limited_server():
    settings = {"concurrent_fits": 1, "max_waiting_fits": 0, "max_body_bytes": 10**5}
    with run_server(api_keys="write", read_keys="read", **settings) as live:
        yield live


def test_a_request_is_retried_while_the_queue_is_full(limited_server):
    models = []
    with (
        Client(limited_server.url, "write") as retrying_client,
        Client(limited_server.url, "write", retries=0) as non_retrying_client,
    ):
        thread = threading.Thread(target=lambda: models.append(retrying_client.fit(SQUARE)))
        with open_request(limited_server.url, ENDLESS, key="write"):
            find_busy_worker(limited_server)
            with pytest.raises(Busy):
                non_retrying_client.fit(SQUARE)
            thread.start()
            limited_server.wait_for_log(r'(?s)("route":"/fit","status":429.*){2}')
        thread.join()
    assert models[0].separable


def test_an_error_response_during_an_upload_is_raised(limited_server):
    with Client(limited_server.url, "write") as client, pytest.raises(TooLarge):
        client.fit(np.zeros((10**6, 2)))


def test_api_keys_are_sent_and_enforced(limited_server, monkeypatch):
    monkeypatch.setenv("LINSEP_URL", limited_server.url)
    monkeypatch.setenv("LINSEP_API_KEY", "read")
    with Client(key="write") as writer, Client() as reader, Client(key="wrong") as unauthorized:
        model = writer.fit(SQUARE)
        assert reader.predict(model, [[0, 0]]).labels == ["H"]
        with pytest.raises(Forbidden):
            reader.fit(SQUARE)
        with pytest.raises(Unauthorized):
            unauthorized.get_model(model)
    result = CliRunner().invoke(app, ["models", "delete", model.model_id])
    assert result.exit_code == 5 and "LINSEP_API_KEY" in result.stderr
