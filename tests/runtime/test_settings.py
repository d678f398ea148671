import re
from pathlib import Path

import pytest

from linsep.config.settings import Settings
from linsep.errors import CannotStart
from linsep.runtime import machine
from linsep.runtime.memory_budget import MIB

DOCS = Path(__file__).parents[2] / "docs/deployment.md"


def test_every_setting_is_documented_with_its_default():
    documented = dict(re.findall(r"^\| `LINSEP_(\w+)` \|([^|]*)\|", DOCS.read_text(), re.MULTILINE))
    assert set(documented) == {name.upper() for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        if field.default_factory is None:  # The others depend on the machine.
            assert documented[name.upper()].strip(" `") == ("" if field.default == () else str(field.default).lower())


def test_the_default_database_does_not_depend_on_the_directory(monkeypatch, tmp_path):
    monkeypatch.delenv("LINSEP_DATABASE_URL", raising=False)
    here = Settings().database_url
    monkeypatch.chdir(tmp_path)
    assert Settings().database_url == here
    assert here.startswith("sqlite:////")


def test_one_body_must_fit_in_flight(monkeypatch):
    monkeypatch.setenv("LINSEP_MAX_BYTES_IN_FLIGHT", "1000")
    with pytest.raises(CannotStart, match="LINSEP_MAX_BODY_BYTES"):
        Settings.from_environment()


def test_the_table_of_budgets_is_what_the_settings_give(monkeypatch):
    monkeypatch.setattr(machine, "count_cores", lambda: 64)
    rows = re.findall(r"^\| (\d+) MiB \|(.*)", DOCS.read_text(), re.MULTILINE)
    assert rows
    for budget, rest in rows:
        settings = Settings(memory_bytes=f"{budget}MiB")
        sizes = (
            settings.budget.max_worker_bytes,
            settings.max_body_bytes,
            settings.max_model_bytes,
            settings.cache_bytes,
        )
        share, body, model, cache = (size // MIB for size in sizes)
        cells, concurrent_fits = settings.max_cells // 10**6, settings.concurrent_fits
        expected = [share, body, cells, model, cache, concurrent_fits, settings.budget.max_connections]
        assert list(map(int, re.findall(r"\d+", rest))) == expected


@pytest.mark.parametrize(
    ("groups", "files", "memory", "cores"),
    [
        ("0::/", {"memory.max": "600000000", "cpu.max": "50000 100000"}, 600_000_000, 1),
        ("0::/a/b", {"a/memory.max": "700000000", "a/b/memory.max": "max", "a/b/cpu.max": "max 100000"}, 7e8, None),
        ("0::/a", {"a/memory.max": "max", "a/memory.high": "800000000"}, 800_000_000, None),
        ("0::/a", {"a/memory.max": "900000000", "a/memory.high": "800000000"}, 800_000_000, None),
        (
            "4:memory:/docker/c\n2:cpu,cpuacct:/docker/c",
            {
                "memory/memory.limit_in_bytes": "500000000",
                "cpu,cpuacct/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
            500_000_000,
            1,
        ),
        (
            "4:memory:/\n1:cpu:/",
            {"memory/memory.limit_in_bytes": str(2**63), "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"},
            None,
            None,
        ),
    ],
    ids=["version 2", "a limit further up", "only memory.high", "both limits", "version 1 in a container", "no limits"],
)
def test_a_containers_limits_are_found(tmp_path, groups, files, memory, cores):
    unlimited = machine.get_memory_limit(tmp_path), machine.count_cores(tmp_path)
    for name, text in {"../../../proc/self/cgroup": groups, **files}.items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    assert (machine.get_memory_limit(tmp_path), machine.count_cores(tmp_path)) == (
        memory or unlimited[0],
        cores or unlimited[1],
    )
