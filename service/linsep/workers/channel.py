"""Messages between the server and a worker. A spool's file is passed as a descriptor, and is never copied."""

import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any

from linsep.errors import LinsepError
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.spool import Spool


@dataclass(frozen=True)
class RunTask:
    """To a worker. Its last message in reply is the task's result, or the error that the task raised."""

    task: Callable[..., object]
    upload: Upload[Spool]
    limits: Limits
    queue_seconds: float
    request_id: str | None


@dataclass(frozen=True)
class Progress:
    """To the server."""

    fraction: float


@dataclass(frozen=True)
class Activity:
    """To the server: the step that an out-of-memory error should name."""

    description: str


@dataclass(frozen=True)
class KillAfter:
    """To the server: kill the worker and raise `error` unless the task ends within `seconds`."""

    seconds: float
    error: LinsepError


@dataclass(frozen=True)
class ModelQuery:
    """To the server, which replies with a `CacheEntry`, a `LoadModel`, an error, or None for `retained_model_id`."""

    name: str
    retained_model_id: str | None
    """The model that the worker still has in memory."""


@dataclass(frozen=True)
class LoadModel:
    """To a worker, on a cache miss. It parses `document` and replies with the `CacheEntry`."""

    model_id: str
    document: Spool
    max_memory_bytes: int


def send_message(connection: Connection, message: object) -> None:
    buffer = io.BytesIO()
    pickler = _Pickler(buffer)
    pickler.dump(message)
    connection.send_bytes(buffer.getvalue())
    for descriptor in pickler.descriptors:
        send_handle(connection, descriptor, None)


def receive_message(connection: Connection) -> Any:
    return _Unpickler(connection).load()


class _Pickler(pickle.Pickler):
    descriptors: tuple[int, ...] = ()

    def persistent_id(self, value: object) -> str | None:
        if isinstance(value, Spool) and value.file is not None:
            self.descriptors += (value.file.fileno(),)
            return "spool"
        return None


class _Unpickler(pickle.Unpickler):
    def __init__(self, connection: Connection) -> None:
        super().__init__(io.BytesIO(connection.recv_bytes()))
        self._connection = connection

    def persistent_load(self, _id: object) -> Spool:
        return Spool(file=open(recv_handle(self._connection), "rb"))
