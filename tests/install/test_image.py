"""The Dockerfile, really run. buildah needs no daemon, and debootstrap makes a base with no image registry."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.install.serving import ROOT, assert_serves
from tests.live import create_client, run_server

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        os.geteuid() != 0 or not (shutil.which("buildah") and shutil.which("debootstrap")),
        reason="needs root, buildah and debootstrap",
    ),
]


def make_base(directory):
    """Debian 12 with a copy of the running Python in /usr/local, and this machine's certificates and pip index."""
    # Debian's own Python brings the shared libraries that the standard library links to.
    packages = "--include=python3,ca-certificates"
    subprocess.run(["debootstrap", "--variant=minbase", packages, "bookworm", directory], check=True)
    shutil.rmtree(directory / "var/cache/apt")
    skipped = shutil.ignore_patterns("site-packages")
    shutil.copytree(sys.base_prefix, directory / "usr/local", symlinks=True, ignore=skipped, dirs_exist_ok=True)
    subprocess.run(["chroot", directory, "ldconfig"], check=True)
    shutil.copy(CERTIFICATES, f"{directory}{CERTIFICATES}")
    index = f"index-url = {os.environ['PIP_INDEX_URL']}\n" if "PIP_INDEX_URL" in os.environ else ""
    (directory / "etc/pip.conf").write_text(f"[global]\ncert = {CERTIFICATES}\n{index}")


def test_the_image_builds_and_serves(tmp_path, request):
    request.addfinalizer(lambda: shutil.rmtree(tmp_path))  # Gigabytes, since vfs copies every layer.
    command = ["buildah", "--root", f"{tmp_path}/images", "--runroot", f"{tmp_path}/run", "--storage-driver", "vfs"]

    def buildah(*arguments):
        return subprocess.run([*command, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    make_base(tmp_path / "base")
    [name] = set(re.findall(r"^FROM (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE))
    base = buildah("from", "scratch")
    buildah("copy", base, tmp_path / "base", "/")
    buildah("config", "--env", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", base)
    buildah("commit", "--rm", base, name)
    buildah("build", "--isolation", "chroot", "--format", "docker", "--pull-never", "--tag", "linsep", ROOT)

    image = json.loads(buildah("inspect", "--type", "image", "linsep"))["Docker"]["config"]
    assert (image["Entrypoint"], image["Cmd"][0]) == (["linsep"], "serve")
    inside = ["run", "--isolation", "chroot", buildah("from", "--pull-never", "linsep"), "--"]
    assert buildah(*inside, "id", "-u") == "10001"
    with run_server(command=[*command, *inside, *image["Entrypoint"]]) as live, create_client(live.url) as http:
        assert_serves(http)
        assert "linsep.db" in buildah(*inside, "ls", "/data").split()
