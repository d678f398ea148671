"""A PostgreSQL server for the tests, in a temporary directory and on a free loopback port."""

import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import psycopg

from tests.live import find_free_port


def find_postgres() -> Path | None:
    """Return the directory of its executables. Debian keeps them off the PATH."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(initdb).resolve().parent if initdb else None


@dataclass
class Postgres:
    bin_directory: Path
    directory: Path
    port: int

    def new_database(self, clauses: str = "") -> str:
        """Create an empty database, and return its URL."""
        name = f"test_{secrets.token_hex(4)}"
        address = f"postgresql://linsep@127.0.0.1:{self.port}"
        with psycopg.connect(f"{address}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {clauses}")
        return f"{address}/{name}"

    def start(self) -> None:
        # Written data survives a kill without fsync, and with it each recovery would take seconds.
        options = f"-p {self.port} -c fsync=off -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self.run_program("pg_ctl", "start", "--wait", "--log", "log", "--options", options)

    def stop_immediately(self) -> None:
        """Stop with no checkpoint, as a crash would."""
        self.run_program("pg_ctl", "stop", "--wait", "--mode", "immediate")

    @contextmanager
    def simulate_outage(self) -> Iterator[None]:
        self.stop_immediately()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def suspend_processes(self) -> Iterator[None]:
        """Leave the sockets open, with no process responding."""
        postmaster = psutil.Process(int((self.directory / "data/postmaster.pid").read_text().split()[0]))
        postmaster.suspend()
        processes = postmaster.children()
        try:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in (*processes, postmaster):
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def run_program(self, program: str, *arguments: str) -> None:
        command = [self.bin_directory / program, "--pgdata", self.directory / "data", *arguments]
        subprocess.run(command, cwd=self.directory, user=_get_user(), stdout=subprocess.DEVNULL, check=True)


def _get_user() -> str | None:
    return "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.


@contextmanager
def run_postgres(bin_directory: Path) -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(prefix="linsep-postgres-") as directory:
        if owner := _get_user():
            shutil.chown(directory, owner)
        postgres = Postgres(bin_directory, Path(directory), find_free_port())
        postgres.run_program("initdb", "--username", "linsep", "--auth", "trust", "--encoding", "UTF8", "--no-sync")
        postgres.start()
        try:
            yield postgres
        finally:
            postgres.stop_immediately()
