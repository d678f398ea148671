"""Parses JSON text to Python values, within the limits on size and nesting."""

import gc
import re
import uuid
from contextlib import suppress
from functools import partial
from typing import Any

import jiter
import numpy as np

from linsep.errors import InvalidData, MalformedBody
from linsep.errors.messages import truncate_text
from linsep.request.limits import Limits
from linsep.tables.formats.json_body.matrices import NumberRows
from linsep.tables.table import Bytes
from linsep.tables.text import decode_to_utf8

MATRIX_FIELDS = ("H", "M", "points", "data")
_MATRIX_START = re.compile(rf'"({"|".join(MATRIX_FIELDS)})"\s*+:\s*+\[(?=\s*+\[)'.encode())
_SMALL_BODY_BYTES = 1 << 15
"""Up to this size, the general parser is as fast as `NumberRows`."""
_NON_STRUCTURAL_BYTES = bytes(set(range(256)) - set(b'[]{},"'))
_DEPTH_STEPS = np.zeros(256, np.int8)
_DEPTH_STEPS[list(b"[{")] = 1
_DEPTH_STEPS[list(b"]}")] = -1
_JSON_LINES_START = re.compile(rb"\s*+\{[^\r\n]*+(?<=\})\s++\{")
_TABLE_ADVICE = "To send a table, use curl -F file=@data.csv, or -H 'Content-Type: text/csv' --data-binary @data.csv."

# NaN and infinity are accepted here, and handled later, where their row and column are known.
_from_json = partial(jiter.from_json, allow_inf_nan=True, catch_duplicate_keys=True, cache_mode="keys")


def parse_body(data: Bytes, charset: str | None, limits: Limits) -> Any:
    """Parse a request body. In a large body, the `MATRIX_FIELDS` become `NumberRows` if all are numeric matrices."""
    if len(data) > _SMALL_BODY_BYTES:
        # The general parser reports syntax errors, since only it has the original line numbers.
        with suppress(MalformedBody):
            if body := _try_parse_with_matrices(memoryview(data), charset, limits):
                return body
    return parse_json(decode_within_limits(data, charset, limits))


def _try_parse_with_matrices(text: memoryview, charset: str | None, limits: Limits) -> dict[str, Any] | None:
    """Parse the matrices with `NumberRows`, and the remainder with a placeholder for each. Return None on failure.

    The placeholders verify that each matrix is the value of a top-level field.
    """
    matrices: dict[str, NumberRows] = {}
    remainder: list[Bytes] = []
    placeholder = uuid.uuid4().hex
    start = 0
    while field := _MATRIX_START.search(text, start):
        name = field[1].decode()
        result = None if name in matrices else NumberRows.parse(text, field.end(), limits)
        if result is None:
            return None
        remainder += [text[start : field.end() - 1], f'"{placeholder}"'.encode()]
        matrices[name], start = result
    if len({matrix.width for matrix in matrices.values()}) != 1:
        return None
    body = parse_json(decode_within_limits(b"".join([*remainder, text[start:]]), charset, limits))
    fields = {name: body[name] for name in MATRIX_FIELDS if name in body} if isinstance(body, dict) else {}
    return body | matrices if fields == dict.fromkeys(matrices, placeholder) else None


def decode_within_limits(data: Bytes, charset: str | None, limits: Limits) -> bytes:
    """Decode `data` to UTF-8, and check `limits` before parsing, which needs many times the memory of the text."""
    text = bytes(decode_to_utf8(data, charset))
    punctuation = (re.sub(rb"\\.", b"", text) if b"\\" in text else text).translate(None, _NON_STRUCTURAL_BYTES)
    # These counts include the contents of strings, so they are upper bounds.
    if len(punctuation) <= limits.max_cells and punctuation.count(b"[") + punctuation.count(b"{") <= limits.max_nesting:
        return text
    punctuation = re.sub(rb'"[^"]*"', b"", punctuation.replace(b'""', b""))
    limits.check_cells(punctuation.count(b",") + punctuation.count(b"}{") + 1)
    limits.check_containers(punctuation.count(b"[") + punctuation.count(b"{"))
    brackets = np.frombuffer(punctuation.translate(None, b","), np.uint8)
    if _DEPTH_STEPS[brackets].cumsum(dtype=np.int32).max(initial=0) > limits.max_nesting:
        raise InvalidData(f"The JSON is nested more than {limits.max_nesting} deep. A point is a flat list or object.")
    return text


def parse_json(text: bytes) -> Any:
    """Parse one JSON value. JSON Lines, which many tools save as .json, is parsed as a list."""
    try:
        return _parse_without_gc(text)
    except ValueError as error:
        if _JSON_LINES_START.match(text) and "trailing characters" in str(error):
            return parse_json_lines(text)
        reason, _, location = str(error).rpartition(" at line ")
        advice = "Correct it there." if re.match(rb"\s*[\[{]", text) else _TABLE_ADVICE
        raise MalformedBody(
            f"The body is not valid JSON: {truncate_text(reason, 100)} at line {location}. {advice}"
        ) from None


def parse_json_lines(text: bytes) -> list[Any]:
    values = []
    for line_number, line in enumerate(text.splitlines(), 1):
        try:
            if line.strip():
                values.append(_parse_without_gc(line))
        except ValueError as error:
            reason = truncate_text(str(error).replace(" at line 1 column ", " at column "), 100)
            raise MalformedBody(
                f"Line {line_number} is not valid JSON: {reason}. Write one object on each line."
            ) from None
    return values


def _parse_without_gc(text: bytes) -> Any:
    # The garbage collector would repeatedly traverse the growing result, which has no cycles.
    gc.disable()
    try:
        return _from_json(text)
    finally:
        gc.enable()
