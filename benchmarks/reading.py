"""Time from the bytes of a file to a training set, against a parser that does no validation."""

import io
from collections.abc import Callable, Iterator
from functools import partial

import jiter
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.data import InputSource
from benchmarks.formats import MEDIA_TYPES, encode_table
from benchmarks.in_process import read_points
from benchmarks.runner import THREAD_COUNTS, Configuration, Peer, measure_peer
from benchmarks.timing import format_duration, format_megabytes, measure_call, print_table


def _make_arrow_peer(name: str, read_table: Callable[[pa.BufferReader], pa.Table]) -> Peer:
    def parse_body(thread_count: int, body: bytes) -> pa.Table:
        pa.set_cpu_count(thread_count)
        return read_table(pa.BufferReader(body))

    return [Configuration(name, partial(parse_body, count), count) for count in reversed(THREAD_COUNTS)]


PEER_PARSERS: dict[str, tuple[int, Peer]] = {
    "CSV": (300_000, _make_arrow_peer("pyarrow.csv", pyarrow.csv.read_csv)),
    "Parquet": (300_000, _make_arrow_peer("pyarrow.parquet", pyarrow.parquet.read_table)),
    "npy": (300_000, [Configuration("np.load", lambda body: np.load(io.BytesIO(body)))]),
    "JSON": (100_000, [Configuration("jiter and np.array", lambda body: np.array(jiter.from_json(body)["points"]))]),
}
"""The row count and the peer for each file format."""


def measure_parsing(source: InputSource) -> None:
    print_table("Reading", ("input", "format", "size", "linsep", "parser only"), _iter_rows(source))


def _iter_rows(source: InputSource) -> Iterator[tuple[object, ...]]:
    for file_format, (row_count, parser) in PEER_PARSERS.items():
        for case in source.generate_inputs(("gaussian", row_count, 30)):
            body = encode_table(case.to_frame(), file_format)
            points, seconds = measure_call(partial(read_points, body, MEDIA_TYPES[file_format]))
            if not np.array_equal(points, case.points):
                raise SystemExit(f"The points read from {file_format} differ from those of {case}.")
            peer_cell = measure_peer(parser, body).format_cell(seconds)
            yield case, file_format, format_megabytes(len(body)), format_duration(seconds), peer_cell
