"""Uploads are spooled whole and in order, while their buffers are written in the background."""

import asyncio
import random
from types import SimpleNamespace

import pytest

from linsep.api.bodies import BodyManager
from linsep.config.settings import Settings
from linsep.errors import Abandoned


def make_request(body, is_complete=True):
    size = 200_000
    messages = [
        {"type": "http.request", "body": body[start : start + size], "more_body": True}
        for start in range(0, len(body), size)
    ]
    messages.append({"type": "http.request", "body": b""} if is_complete else {"type": "http.disconnect"})

    async def receive():
        await asyncio.sleep(0)
        return messages.pop(0)

    return SimpleNamespace(scope={"header_values": {}, "query_string": b""}, receive=receive)


@pytest.mark.parametrize("upload_count", [1, 6])
def test_concurrent_uploads_arrive_intact_beside_an_abandoned_one(upload_count):
    """Six uploads exceed the limit on all buffers together."""
    bodies = [random.Random(seed).randbytes(10_000_001) for seed in range(upload_count)]
    manager = BodyManager(Settings())

    async def receive_all():
        requests = [make_request(bodies[0], is_complete=False), *map(make_request, bodies)]
        return await asyncio.gather(*map(manager.receive_upload, requests), return_exceptions=True)

    error, *uploads = asyncio.run(receive_all())
    assert isinstance(error, Abandoned)
    assert [upload.view_body() == body for upload, body in zip(uploads, bodies, strict=True)] == [True] * upload_count
    assert manager._total_buffer_bytes == 0
    assert manager._bytes_in_flight == sum(map(len, bodies))
