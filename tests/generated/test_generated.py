"""Other people's generators and clients, against a real server. `make test-clients` installs them, and runs these."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.clients

HERE = Path(__file__).parent
TOOLS = HERE.parent.parent / "build/clients"
PATH = os.pathsep.join([str(TOOLS / "venv/bin"), str(TOOLS / "node_modules/.bin"), os.environ["PATH"]])


@pytest.fixture
def run(tmp_path, http):
    """Runs a command in a folder that has the programs of this one, and the server's document."""
    shutil.copytree(HERE / "programs", tmp_path, dirs_exist_ok=True)
    shutil.copy(HERE / "package.json", tmp_path)
    (tmp_path / "node_modules").symlink_to(TOOLS / "node_modules")
    (tmp_path / "openapi.json").write_bytes(http.get("/openapi.json").content)

    def run(command):
        done = subprocess.run(
            command.split(), cwd=tmp_path, env=os.environ | {"PATH": PATH}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_openapi_python_client(run, server):
    run("openapi-python-client generate --path openapi.json --meta none --output-path generated --fail-on-warning")
    assert run(f"python with_generated_client.py {server}") == "ok\n"


def test_openapi_typescript_with_openapi_fetch(run, server):
    assert "⚠" not in run("openapi-typescript openapi.json --output generated.d.ts")
    run("tsc --strict --noEmit --target esnext --module nodenext --skipLibCheck with-generated-types.ts")
    assert run(f"node with-generated-types.ts {server}") == "ok\n"


def test_mlservers_pandas_codec(run, server):
    assert run(f"{TOOLS}/mlserver/bin/python -W ignore with_mlserver_codecs.py {server}") == "ok\n"
