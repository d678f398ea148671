"""An exception that a route does not expect is answered in the service's own error format."""

import asyncio

import httpx
import pytest

from linsep.api.app import create_api
from linsep.config.settings import Settings


@pytest.mark.parametrize(("path", "field"), [("/failing", "detail"), ("/v2/failing", "error")])
def test_an_unexpected_exception_gives_json_without_its_message(path, field):
    api = create_api(Settings())

    @api.get(path)
    def raise_error():
        raise ZeroDivisionError("a cell of the table")

    async def send_request():
        transport = httpx.ASGITransport(api, raise_app_exceptions=False)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.get(path)

    response = asyncio.run(send_request())
    assert response.status_code == 500
    assert "bug in linsep" in response.json()[field]
    assert "a cell" not in response.text
