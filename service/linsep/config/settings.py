"""The settings. Each is read from the variable `LINSEP_` + its name in capitals."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import BeforeValidator, ByteSize, Field, PositiveFloat, PositiveInt, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from linsep.errors import CannotStart
from linsep.request.limits import Limits
from linsep.runtime import machine
from linsep.runtime.memory_budget import MIB, MIN_BUDGET_BYTES, MemoryBudget

PATH_PREFIX = r"(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*/?"
_BODIES_IN_FLIGHT = 4


def _split_on_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _get_default_database_url() -> str:
    return f"sqlite:///{user_data_path('linsep') / 'linsep.db'}"


def _make_budget_field(default: Callable[[MemoryBudget], int]) -> Any:
    return Field(default_factory=lambda settings: default(MemoryBudget(settings["memory_bytes"])))


def _compute_bytes_in_flight(settings: dict[str, Any]) -> int:
    default_bytes = _BODIES_IN_FLIGHT * min(
        Limits.max_body_bytes, MemoryBudget(settings["memory_bytes"]).max_body_bytes
    )
    return max(default_bytes, int(settings["max_body_bytes"]))


CommaSeparated = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_on_commas)]


class Settings(BaseSettings):
    """docs/deployment.md says what each one means."""

    model_config = SettingsConfigDict(env_prefix="LINSEP_", env_ignore_empty=True, frozen=True, allow_inf_nan=False)

    database_url: str = Field(default_factory=_get_default_database_url, repr=False)

    api_keys: CommaSeparated = Field(default=(), repr=False)
    read_keys: CommaSeparated = Field(default=(), repr=False)
    callers: CommaSeparated = ()
    auth: Literal["on", "off"] = "on"
    allowed_hosts: CommaSeparated = ()
    allowed_origins: CommaSeparated = ()
    root_path: str = Field(default="", pattern=f"^{PATH_PREFIX}$")

    memory_bytes: ByteSize = Field(default_factory=lambda: ByteSize(machine.get_memory_limit()))
    max_body_bytes: PositiveInt = _make_budget_field(lambda budget: min(Limits.max_body_bytes, budget.max_body_bytes))
    max_cells: PositiveInt = _make_budget_field(lambda budget: min(Limits.max_cells, budget.max_cells))
    max_model_bytes: PositiveInt = _make_budget_field(
        lambda budget: min(Limits.max_model_bytes, budget.max_model_bytes)
    )
    max_features: PositiveInt = Limits.max_features
    max_classes: PositiveInt = Limits.max_classes
    max_name_length: PositiveInt = Limits.max_name_length
    max_nesting: PositiveInt = Limits.max_nesting
    max_time_limit: PositiveFloat = Limits.max_time_limit
    max_waiting_fits: int = Field(default=100, ge=0)
    max_bytes_in_flight: PositiveInt = Field(default_factory=_compute_bytes_in_flight)
    cache_bytes: PositiveInt = _make_budget_field(lambda budget: budget.cache_bytes)
    stall_seconds: PositiveFloat = 30

    concurrent_fits: PositiveInt = _make_budget_field(
        lambda budget: min(max(machine.count_cores(), 2), 8, budget.max_concurrent_fits)
    )
    fit_threads: PositiveInt = 1
    concurrent_jobs: PositiveInt = 2
    run_jobs: bool = True
    retention_seconds: PositiveFloat = 7 * 24 * 3600
    takeover_seconds: float = Field(default=6, ge=1)

    shutdown_seconds: PositiveInt = 25
    access_log: bool = True

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.memory_bytes < MIN_BUDGET_BYTES:
            raise ValueError(
                f"each server process needs {MIN_BUDGET_BYTES // MIB} MiB of memory, and would have "
                f"{self.memory_bytes // MIB} (LINSEP_MEMORY_BYTES or the container's limit, divided by --workers)"
            )
        if self.cache_bytes > self.memory_bytes // 2:
            raise ValueError("LINSEP_CACHE_BYTES must be at most half of a server process's LINSEP_MEMORY_BYTES")
        if self.callers and len(self.callers) != len(self.api_keys):
            raise ValueError("LINSEP_CALLERS must have one name for each key of LINSEP_API_KEYS")
        if self.max_bytes_in_flight < self.max_body_bytes:
            raise ValueError("LINSEP_MAX_BYTES_IN_FLIGHT must be at least LINSEP_MAX_BODY_BYTES")
        return self

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            # Without the values, which may be secrets.
            causes = (
                "".join(f"LINSEP_{str(name).upper()}: " for name in cause["loc"]) + cause["msg"]
                for cause in error.errors()
                if cause["type"] != "default_factory_not_called"
            )
            raise CannotStart("; ".join(causes).replace("Value error, ", "")) from None

    @property
    def has_keys(self) -> bool:
        return bool(self.api_keys or self.read_keys)

    @property
    def loopback_only(self) -> bool:
        return not self.has_keys and self.auth == "on"

    @property
    def budget(self) -> MemoryBudget:
        return MemoryBudget(self.memory_bytes)

    @property
    def limits(self) -> Limits:
        return Limits(
            max_body_bytes=self.max_body_bytes,
            max_cells=self.max_cells,
            max_features=self.max_features,
            max_classes=self.max_classes,
            max_nesting=self.max_nesting,
            max_name_length=self.max_name_length,
            max_model_bytes=self.max_model_bytes,
            max_response_bytes=max(self.max_bytes_in_flight, self.max_model_bytes),
            max_time_limit=self.max_time_limit,
        )
