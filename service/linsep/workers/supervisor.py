"""Starts and reuses worker processes, and enforces their memory budget."""

import multiprocessing
import threading
import time
from contextlib import suppress
from enum import Enum, auto

import psutil

from linsep.errors import Unavailable
from linsep.runtime.logs import log
from linsep.runtime.machine import measure_private_bytes
from linsep.runtime.memory_budget import SERVING_WORKER_BYTES, WORKER_BYTES, MemoryBudget
from linsep.workers.worker import run_worker

_MONITOR_INTERVAL_SECONDS = 0.01
"""A process grows by at most some tens of megabytes in this time."""
_MAX_RETAINED_FRACTION = 1 / 8
"""Of `max_worker_bytes`. A worker that retains more after its task is replaced, since the next task would lack it."""


class Priority(Enum):
    """How a task competes for memory."""

    TRAINING = auto()
    """Needs the solver. It starts only if that leaves the memory for a small task of another priority."""
    SERVING = auto()
    LOADING = auto()
    """Starts at once, and tasks of other priorities are preempted for it."""

    @property
    def worker_bytes(self) -> int:
        return WORKER_BYTES if self is Priority.TRAINING else SERVING_WORKER_BYTES


class KillReason(Enum):
    MEMORY_LIMIT = auto()
    """The worker alone exceeded `max_worker_bytes`."""
    PREEMPTED = auto()
    """The workers together exceeded the budget."""


class Worker:
    def __init__(self, thread_count: int, priority: Priority) -> None:
        self.priority = priority
        """Of its current or last task."""
        self.has_solver = priority is Priority.TRAINING
        self.initial_bytes = priority.worker_bytes
        self.reserved_bytes = self.initial_bytes
        self.resident_bytes = self.initial_bytes
        """As of the last `measure_memory`."""
        self.kill_reason: KillReason | None = None
        context = multiprocessing.get_context("spawn")
        try:
            self.connection, child_connection = context.Pipe()
            with child_connection:
                self.process = context.Process(
                    target=run_worker, args=(child_connection, thread_count, self.has_solver)
                )
                self.process.start()
            self._process_info = psutil.Process(self.process.pid)
        except (OSError, psutil.Error) as error:
            log.error("A worker process cannot be started: %s", error)
            raise Unavailable("The service cannot start a process for this request. Try again shortly.") from error

    @property
    def claimed_bytes(self) -> int:
        return max(self.reserved_bytes, self.resident_bytes)

    def measure_memory(self) -> int:
        with suppress(psutil.Error, OSError):
            self.resident_bytes = measure_private_bytes(self._process_info)
        return self.resident_bytes

    def kill_process(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()


class WorkerSupervisor:
    """Provides warm workers while memory is available, and monitors their resident memory.

    A worker that exceeds `max_worker_bytes` is killed. If the workers together exceed the budget, idle ones are killed
    first. Then the second largest is preempted, and its task restarts later. So the largest task always completes,
    unless the memory is needed to load a model.

    Resident memory is monitored, rather than address space limited, because libraries reserve gigabytes that they never
    touch, and abort or hang when the reservation fails.
    """

    def __init__(self, budget: MemoryBudget, thread_count: int) -> None:
        self._budget = budget
        self._thread_count = thread_count
        self._server_process = psutil.Process()
        self._condition = threading.Condition()
        self._idle_workers = [Worker(thread_count, Priority.TRAINING)]
        self._busy_workers: set[Worker] = set()
        self._is_closed = False
        threading.Thread(target=self._watch_memory, daemon=True).start()

    def acquire_worker(self, priority: Priority, reserved_bytes: int, timeout: float) -> Worker | None:
        """Return None if `reserved_bytes` cannot be reserved within `timeout` seconds."""
        required_bytes = reserved_bytes + (SERVING_WORKER_BYTES if priority is Priority.TRAINING else 0)

        def can_start() -> bool:
            if priority is Priority.LOADING or not self._busy_workers:
                return True
            if priority is Priority.TRAINING and self._is_only_serving_small_tasks():
                return True
            return required_bytes <= self._measure_unreserved_bytes()

        with self._condition:
            if not self._condition.wait_for(can_start, timeout):
                return None
            if self._is_closed:
                raise Unavailable("The service is stopping. Try again shortly.")
            worker = self._take_worker(priority)
            worker.priority = priority
            worker.reserved_bytes = reserved_bytes
            self._busy_workers.add(worker)
            self._condition.notify_all()
            self._start_spare_worker()
            return worker

    def release_worker(self, worker: Worker, is_reusable: bool) -> None:
        with self._condition:
            max_idle_bytes = worker.initial_bytes + self._budget.max_worker_bytes * _MAX_RETAINED_FRACTION
            if is_reusable and worker.kill_reason is None and worker.measure_memory() <= max_idle_bytes:
                self._busy_workers.remove(worker)
                self._idle_workers.append(worker)
                self._condition.notify_all()
                return
        worker.kill_process()
        with self._condition:
            self._busy_workers.remove(worker)
            self._condition.notify_all()

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            for worker in (*self._idle_workers, *self._busy_workers):
                worker.process.kill()
            self._condition.notify_all()

    def _take_worker(self, priority: Priority) -> Worker:
        """Return the most recently used idle worker that suits `priority`, or else a new one."""
        self._idle_workers = [worker for worker in self._idle_workers if worker.process.is_alive()]
        needs_solver = priority is Priority.TRAINING
        suitable = [worker for worker in self._idle_workers if worker.has_solver == needs_solver]
        if not (suitable or needs_solver):
            suitable = self._idle_workers
        if not suitable:
            return Worker(self._thread_count, priority)
        worker = suitable[-1]
        self._idle_workers.remove(worker)
        return worker

    def _start_spare_worker(self) -> None:
        """Start the largest kind of worker for which there is memory, so that the next task need not wait for one."""
        if self._idle_workers:
            return
        free_bytes = self._measure_unreserved_bytes() - self._budget.idle_margin_bytes
        for priority in (Priority.TRAINING, Priority.SERVING):
            if not self._idle_workers and free_bytes >= priority.worker_bytes:
                with suppress(Unavailable):
                    self._idle_workers.append(Worker(self._thread_count, priority))

    def _is_only_serving_small_tasks(self) -> bool:
        """Return whether the busy workers fit in the memory that training always leaves to them."""
        return sum(worker.claimed_bytes for worker in self._busy_workers) < WORKER_BYTES

    def _measure_capacity(self) -> int:
        """Return the bytes that the server process leaves for all workers."""
        return self._budget.max_resident_bytes - measure_private_bytes(self._server_process)

    def _measure_unreserved_bytes(self) -> int:
        return self._measure_capacity() - sum(worker.claimed_bytes for worker in self._busy_workers)

    def _watch_memory(self) -> None:
        while not self._is_closed:
            with self._condition, suppress(OSError):  # Skip this check if no file descriptor is available.
                self._condition.wait_for(lambda: self._busy_workers or self._is_closed)
                self._enforce_budget()
            time.sleep(_MONITOR_INTERVAL_SECONDS)

    def _enforce_budget(self) -> None:
        for worker in self._busy_workers:
            if worker.kill_reason is None and worker.measure_memory() > self._budget.max_worker_bytes:
                worker.kill_reason = KillReason.MEMORY_LIMIT
                worker.process.kill()
        running_workers = [worker for worker in self._busy_workers if worker.kill_reason is None]
        running_workers.sort(key=lambda worker: (worker.priority is Priority.LOADING, worker.resident_bytes))
        running_bytes = sum(worker.resident_bytes for worker in running_workers)
        idle_bytes = sum(worker.measure_memory() for worker in self._idle_workers)
        excess_bytes = running_bytes + idle_bytes - self._measure_capacity()
        while excess_bytes + self._budget.idle_margin_bytes > 0 and self._idle_workers:
            worker = self._idle_workers.pop(0)
            worker.process.kill()
            excess_bytes -= worker.resident_bytes
        while excess_bytes > 0 and len(running_workers) > 1:
            *candidates, _protected = running_workers
            worker = max(
                candidates, key=lambda worker: (worker.priority is not Priority.LOADING, worker.resident_bytes)
            )
            running_workers.remove(worker)
            worker.kill_reason = KillReason.PREEMPTED
            worker.process.kill()
            excess_bytes -= worker.resident_bytes
