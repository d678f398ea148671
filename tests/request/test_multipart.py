"""Parts are exact views of the body, wherever the parser's chunks begin and end."""

import random
import tracemalloc

import httpx
import pytest

from linsep.errors import MalformedBody
from linsep.request import multipart
from linsep.request.multipart import parse_form

BOUNDARY = "edge"
FRAGMENTS = [b"-", b"--", b"\r", b"\n", b"\r\n", b"\r\n--", b"\r\n--edg", b"x", b"\xff"]


def encode_form(contents):
    files = [(f"part{index}", ("größe.csv", content, "text/csv")) for index, content in enumerate(contents)]
    headers = {"content-type": f"multipart/form-data; boundary={BOUNDARY}"}
    return httpx.Request("POST", "http://localhost/fit", files=files, headers=headers).read()


@pytest.mark.parametrize("chunk_bytes", [1, 2, 3, 7, 64, 2**20])
def test_content_that_resembles_the_boundary_round_trips(chunk_bytes, monkeypatch):
    monkeypatch.setattr(multipart, "_CHUNK_BYTES", chunk_bytes)
    generator = random.Random(chunk_bytes)
    for _ in range(60):
        contents = [b"".join(generator.choices(FRAGMENTS, k=generator.randrange(5))) for _ in range(3)]
        parts = parse_form(encode_form(contents), BOUNDARY)
        assert [bytes(part.content) for part in parts] == contents
        assert [part.name for part in parts] == ["part0", "part1", "part2"]
        assert {(part.filename, part.content_type) for part in parts} == {("größe.csv", "text/csv")}


def test_a_large_part_is_not_copied():
    content = b"-1,0\r\n" * 4_000_000
    body = encode_form([content])
    tracemalloc.start()
    try:
        [part] = parse_form(body, BOUNDARY)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert part.content == content
    assert peak_bytes < len(content) / 4


def test_every_truncation_is_rejected():
    body = encode_form([b"1,0", b"2,1"]).removesuffix(b"\r\n")
    for size in range(len(body)):
        with pytest.raises(MalformedBody, match="cut short"):
            parse_form(body[:size], BOUNDARY)


def test_the_part_count_is_limited():
    assert len(parse_form(encode_form([b"x"] * 63), BOUNDARY)) == 63
    with pytest.raises(MalformedBody, match="64 parts or more"):
        parse_form(encode_form([b"x"] * 64), BOUNDARY)
