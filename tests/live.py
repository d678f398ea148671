"""Real linsep processes on free loopback ports, for tests, benchmarks and examples."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

LINSEP = (sys.executable, "-m", "linsep")
STARTUP_TIMEOUT = 300
"""In seconds. The first start of an installation compiles the kernels."""


@dataclass
class LiveProcess:
    process: subprocess.Popen[bytes]
    log_path: Path
    url: str = ""
    """Such as `http://127.0.0.1:41234`. Empty for a worker."""

    def read_log(self) -> str:
        return self.log_path.read_text()

    def wait_for_log(self, pattern: str) -> re.Match[str]:
        def search_log() -> re.Match[str] | None:
            if self.process.poll() is not None:
                raise RuntimeError(f"linsep has exited:\n{self.read_log()}")
            return re.search(pattern, self.read_log())

        return wait_until(search_log, STARTUP_TIMEOUT)

    def list_workers(self) -> list[psutil.Process]:
        """Return the worker processes of its pool."""
        workers = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if "--multiprocessing-fork" in child.cmdline():
                    workers.append(child)
        return workers

    def kill(self) -> None:
        """Send SIGKILL to the process and all its descendants."""
        if self.process.poll() is None:
            descendants = psutil.Process(self.process.pid).children(recursive=True)
            os.killpg(self.process.pid, signal.SIGKILL)
            for process in descendants:  # A container's processes have their own group.
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()


def create_client(url: str, key: str | None = None) -> httpx.Client:
    headers = {"Authorization": f"Bearer {key}"} if key else None
    # verify=False skips the slow loading of certificates, which plain HTTP does not need.
    return httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False, verify=False)


def find_free_port() -> int:
    """For servers that cannot pick their own."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until[T](check: Callable[[], T | None], seconds: float = 60) -> T:
    """Poll `check` until it returns a true value, and return that. Raise `TimeoutError` after `seconds`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{check} was still false after {seconds} seconds")
        time.sleep(0.02)
    return value


@contextmanager
def run_server(*arguments: str, command: Sequence[str] = LINSEP, **settings: object) -> Iterator[LiveProcess]:
    """Start `linsep serve`, and wait until it is ready. `run_server(api_keys="k")` sets LINSEP_API_KEYS.

    Unless `database_url` is given, it has an empty database of its own.
    """
    with _start_process([*command, "serve", "--port", "0", *arguments], settings) as service:
        service.url = service.wait_for_log(r"Listening on (\S+)")[1]
        try:
            with create_client(service.url) as http:
                http.get("/ready").raise_for_status()
        except httpx.HTTPError as error:
            raise RuntimeError(f"linsep did not become ready:\n{service.read_log()}") from error
        yield service


@contextmanager
def run_worker(**settings: object) -> Iterator[LiveProcess]:
    """Start `linsep worker`, and wait until it is ready."""
    with _start_process([*LINSEP, "worker"], settings) as service:
        service.wait_for_log("Running jobs")
        yield service


def build_environment(**settings: object) -> dict[str, str]:
    """Return this process's environment, with its LINSEP_* variables replaced by `settings`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LINSEP_")}
    return inherited | {f"LINSEP_{name.upper()}": str(value) for name, value in settings.items()}


@contextmanager
def _start_process(command: list[str], settings: dict[str, object]) -> Iterator[LiveProcess]:
    with tempfile.TemporaryDirectory(prefix="linsep-live-") as directory:
        log_path = Path(directory, "log")
        variables = build_environment(**{"database_url": f"sqlite:///{directory}/linsep.db", **settings})
        with log_path.open("ab") as log:
            process = subprocess.Popen(command, cwd=directory, env=variables, stdout=log, stderr=log, process_group=0)
        service = LiveProcess(process, log_path)
        try:
            yield service
        finally:
            service.kill()
