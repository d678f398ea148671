"""Fixtures for all the tests."""

import os
import signal
from collections.abc import Callable, Iterator

import httpx
import pytest
from threadpoolctl import threadpool_limits

from tests.live import create_client, run_server
from tests.postgres import Postgres, find_postgres, run_postgres


@pytest.fixture(scope="session", autouse=True)
def limit_blas_threads() -> Iterator[None]:
    """As in the service. On a busy machine, threads that wait for each other make small products very slow."""
    with threadpool_limits(1, user_api="blas"):
        yield


@pytest.fixture(scope="session", autouse=True)
def restore_sigint_handler() -> None:
    """A shell starts a background job with SIGINT ignored, and the commands under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def server() -> Iterator[str]:
    """The base URL of a real server with the default settings. All tests share it, and its models."""
    with run_server() as service:
        yield service.url


@pytest.fixture(scope="session")
def http(server: str) -> Iterator[httpx.Client]:
    with create_client(server) as client:
        yield client


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    bin_directory = find_postgres()
    if bin_directory is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with run_postgres(bin_directory) as running:
        yield running


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_database(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Callable[[], str]:
    """A function that creates an empty database and returns its URL. Tests run on both SQLite and PostgreSQL."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('store')}/linsep.db"
