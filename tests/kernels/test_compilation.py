"""Kernels are compiled once, before any request, and only the processes that fit load Numba."""

import io
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest

from linsep.runtime import kernel_cache
from tests.calls import SQUARE, fit
from tests.live import create_client, run_server

COMPILING = "Compiling the solver"
SUBROUTINE = """
from linsep.kernels.compilation import compile_subroutine

@compile_subroutine()
def get_offset() -> float:
    return {offset}
"""
KERNEL = """
from linsep.kernels.arrays import Vector
from linsep.kernels.compilation import compile_kernel
from linsep.kernels.offset import get_offset

@compile_kernel()
def add_offset(values: Vector) -> float:
    return values[0] + get_offset()
"""
CALL = "import numpy; from linsep.kernels.probe import add_offset; print(add_offset(numpy.ones(1{dtype})))"


@pytest.fixture
def package_copy(tmp_path):
    """A copy of the package whose only kernel is `add_offset`, which compiles quickly."""
    package = tmp_path / "linsep"
    shutil.copytree(kernel_cache.SOURCE_DIRECTORY.parent, package, ignore=shutil.ignore_patterns("kernels"))
    (package / "kernels").mkdir()
    for name in ("__init__.py", "arrays.py", "compilation.py"):
        shutil.copy(kernel_cache.SOURCE_DIRECTORY / name, package / "kernels")
    (package / "kernels/probe.py").write_text(KERNEL)
    (package / "kernels/offset.py").write_text(SUBROUTINE.format(offset=1.0))
    return package


def run_python(package, code, cache_directory):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(cache_directory), "PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def test_a_kernel_is_compiled_again_only_after_its_subroutine_changes(package_copy, tmp_path):
    def call_kernel():
        process = run_python(package_copy, CALL.format(dtype=""), tmp_path / "cache")
        return process.stdout.strip(), process.stderr.count(COMPILING)

    assert call_kernel() == ("2.0", 1)
    assert call_kernel() == ("2.0", 0)
    (package_copy / "kernels/offset.py").write_text(SUBROUTINE.format(offset=10.0))
    assert call_kernel() == ("11.0", 1)


def test_another_argument_type_is_an_error_and_not_a_compilation(package_copy, tmp_path):
    process = run_python(package_copy, CALL.format(dtype=", 'float32'"), tmp_path / "cache")
    assert "TypeError: No matching definition" in process.stderr


def test_workers_find_compiled_kernels_when_the_cache_is_not_writable(package_copy, tmp_path):
    (tmp_path / "file").touch()
    code = f"""
import subprocess, sys
from linsep.workers.precompilation import precompile_kernels
with precompile_kernels():
    print("started", file=sys.stderr)
    subprocess.run([sys.executable, "-c", {CALL.format(dtype="")!r}], check=True)
"""
    process = run_python(package_copy, code, tmp_path / "file/cache")
    before_start, after_start = process.stderr.split("started")
    assert (process.stdout.strip(), before_start.count(COMPILING), after_start.strip()) == ("2.0", 1, "")


def has_loaded_numba(process):
    return any("llvmlite" in mapping.path for mapping in process.memory_maps())


def make_mixed_csv():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.normal(size=(3000, 3)).round(3), columns=["a", "b", "c"])
    frame["region"] = [f"r{code}" for code in generator.integers(40, size=len(frame))]
    frame["label"] = np.where(frame["a"] * frame["b"] + frame["c"] + generator.normal(size=len(frame)) > 0, "x", "y")
    return frame.to_csv(index=False)


def test_only_workers_load_numba(tmp_path):
    table = make_mixed_csv()
    (tmp_path / "table.csv").write_text(table)
    row = pd.read_csv(io.StringIO(table), nrows=1).drop(columns="label").to_dict("records")
    verify = "import sys; sys.modules['numba'] = None; from linsep.cli import main; main()"
    with run_server() as service, create_client(service.url) as http:
        fit(http, SQUARE)
        for query in ("method=robust", "method=auto"):
            model = http.post(f"/fit?{query}", content=table, headers={"Content-Type": "text/csv"})
            (tmp_path / "model.json").write_bytes(model.content)
            for explain in (0, 0, 2):  # The first request loads the model into the server's cache.
                body = {"model_id": model.json()["model_id"], "points": row} | ({"explain": explain} if explain else {})
                assert http.post("/predict", json=body).status_code == 200
            subprocess.run(
                [sys.executable, "-c", verify, "verify", "model.json", "table.csv"], cwd=tmp_path, check=True
            )
        assert not has_loaded_numba(psutil.Process(service.process.pid))
        assert any(map(has_loaded_numba, service.list_workers()))
        assert COMPILING not in service.read_log().partition("Listening on")[2]
