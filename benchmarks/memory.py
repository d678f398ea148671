"""Peak memory of a fit over HTTP, as a multiple of the table's size in float64."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.feather
import scipy.sparse

from benchmarks.data import InputSource
from benchmarks.formats import MEDIA_TYPES, encode_table, iter_chunks, require_success
from benchmarks.timing import print_table
from tests.calls import fit, has_ended, make_overlapping_table
from tests.live import LiveProcess, create_client, run_server, wait_until

CELL_COUNTS = (1_000_000, 10_000_000)
FEATURE_COUNTS = (1, 100)
XLSX_MAX_CELLS = 1_000_000
"""A larger workbook takes minutes to write."""
ALL_MEDIA_TYPES = MEDIA_TYPES | {
    "Feather": "application/vnd.apache.arrow.file",
    "JSON Lines": "application/x-ndjson",
    "ARFF": "text/x-arff",
    "LIBSVM": "text/x-libsvm",
    "npz": "application/x-npz",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def measure_formats(source: InputSource) -> None:
    def measure_ratio(file_format: str, feature_count: int, cell_count: int) -> str:
        if file_format == "xlsx" and cell_count > XLSX_MAX_CELLS:
            return "-"
        row_count = source.limit_rows(cell_count // (feature_count + 1))
        columns = [*(f"x{index}" for index in range(feature_count)), "label"]
        table = pd.DataFrame(make_overlapping_table(row_count, feature_count).round(6), columns=columns)
        table["label"] = table["label"].astype(np.int64)
        peak_bytes = _measure_peak_bytes(server, _encode_body(table, file_format), file_format)
        return f"{peak_bytes / (8 * table.size):.1f}"

    def iter_rows() -> Iterator[tuple[str, ...]]:
        for file_format in filter(source.is_selected, ALL_MEDIA_TYPES):
            yield file_format, *(measure_ratio(file_format, *size) for size in sizes)

    sizes = [(feature_count, cell_count) for feature_count in FEATURE_COUNTS for cell_count in CELL_COUNTS]
    shapes = [f"{cell_count // (feature_count + 1):,} x {feature_count}" for feature_count, cell_count in sizes]
    # With this memory budget, no worker is restarted before its peak is read.
    with run_server(memory_bytes="1TiB", run_jobs=False) as server:
        print_table("Peak memory as a multiple of the table's size in float64", ("format", *shapes), iter_rows())


def _encode_body(table: pd.DataFrame, file_format: str) -> bytes:
    """Encode `table`, whose last column is `label`. `file_format` is a key of ALL_MEDIA_TYPES."""
    if file_format in MEDIA_TYPES:
        return encode_table(table, file_format)
    buffer = io.BytesIO()
    match file_format:
        case "Feather":
            pyarrow.feather.write_feather(table, buffer)
        case "JSON Lines":
            table.to_json(buffer, orient="records", lines=True)
        case "ARFF":
            attributes = "".join(f"@attribute {name} numeric\n" for name in table.columns)
            buffer.write(f"@relation r\n{attributes}@data\n".encode())
            buffer.write(encode_table(table, "CSV").partition(b"\n")[2])
        case "LIBSVM":
            template = "%d " + " ".join(f"{index}:%r" for index in range(1, table.shape[1])) + "\n"
            buffer.writelines((template % (row[-1], *row[:-1])).encode() for row in table.to_numpy().tolist())
        case "npz":
            matrix = scipy.sparse.csr_array(table.iloc[:, :-1].to_numpy())
            arrays = {name: getattr(matrix, name) for name in ("format", "shape", "data", "indices", "indptr")}
            np.savez(buffer, labels=table["label"].to_numpy(), **arrays)
        case "xlsx":
            workbook = openpyxl.Workbook(write_only=True)
            sheet = workbook.create_sheet()
            for row in [list(table.columns), *table.to_numpy().tolist()]:
                sheet.append(row)
            workbook.save(buffer)
    return buffer.getvalue()


def read_memory_bytes(pid: int, field: str) -> int:
    """Read a field of /proc/PID/status, such as VmRSS (resident memory) or VmHWM (its peak)."""
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", status)[1])


def _measure_peak_bytes(server: LiveProcess, body: bytes, file_format: str) -> int:
    """Return the growth of a new worker's peak resident memory during a fit, including the memory-mapped body."""
    [worker] = server.list_workers()
    with create_client(server.url) as http:
        fit(http)
        initial_bytes = read_memory_bytes(worker.pid, "VmRSS")
        route = "/fit?store=false&time_limit=600"
        headers = {"Content-Type": ALL_MEDIA_TYPES[file_format]}
        require_success(http.post(route, content=iter_chunks(body), headers=headers, timeout=None))
    growth_bytes = read_memory_bytes(worker.pid, "VmHWM") - initial_bytes
    # The next measurement needs a new worker.
    worker.kill()
    wait_until(lambda: has_ended(worker) and worker.num_threads() == 1)
    return growth_bytes
