"""Installed outside the checkout, linsep serves, fits and predicts. `make test-install` runs this."""

import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.install.serving import ROOT, assert_serves
from tests.live import create_client, run_server

pytestmark = pytest.mark.slow


def run(directory, *command):
    subprocess.run(command, cwd=directory, check=True)


def install_linsep(directory, *arguments):
    """The command that runs it."""
    run(directory, sys.executable, "-m", "venv", "venv")
    run(directory, "venv/bin/pip", "install", "--quiet", "--no-compile", *arguments)
    return [str(directory / "venv/bin/linsep")]


def test_from_git(tmp_path):
    command = install_linsep(tmp_path, "--constraint", ROOT / "constraints.txt", f"git+{ROOT.as_uri()}")
    with run_server(command=command) as live, create_client(live.url) as http:
        assert_serves(http)


def test_a_wheel_on_the_lowest_versions_allowed(tmp_path, postgres):
    run(tmp_path, sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert all(">=" in requirement for requirement in required)
    lowest = [requirement.replace(">=", "==", 1) for requirement in required]
    command = install_linsep(tmp_path, "--only-binary", ":all:", *tmp_path.glob("*.whl"), *lowest)
    for arguments, settings in ((), {}), (("--workers", "2"), {"database_url": postgres.new_database()}):
        with run_server(*arguments, command=command, **settings) as live, create_client(live.url) as http:
            assert_serves(http)


def test_make_run_installs_only_what_serves(tmp_path):
    shutil.copytree(ROOT / "service", tmp_path / "service", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("Makefile", "pyproject.toml", "constraints.txt", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    make = ["make", "--directory", str(tmp_path)]
    run(tmp_path, *make, ".venv/.serves")
    # live_server adds `serve --port 0`, which the shell takes as its own arguments.
    command = ["sh", "-c", f"exec {' '.join(make)} run ARGS='--port 0'"]
    with run_server(command=command) as live, create_client(live.url) as http:
        assert_serves(http)
    installed = {path.name for path in tmp_path.glob(".venv/lib/*/site-packages/*")}
    assert "highspy" in installed
    assert not installed & {"pytest", "pandas", "sklearn", "playwright", "mypy"}
