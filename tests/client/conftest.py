import pytest

from linsep.client import Client


@pytest.fixture(scope="session")
def client(server):
    with Client(server) as client:
        yield client
