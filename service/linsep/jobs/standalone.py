"""A process that only runs jobs."""

import signal
import threading
from contextlib import closing

from linsep.config.settings import Settings
from linsep.jobs.queue import JobQueue
from linsep.jobs.runner import JobRunner
from linsep.runtime.logs import log, start_logging
from linsep.runtime.spool import check_temporary_files
from linsep.runtime.temporary_directories import remove_orphaned_directories
from linsep.store.database import Database
from linsep.workers.pool import Pool
from linsep.workers.precompilation import precompile_kernels


def run_jobs() -> None:
    """Run jobs until SIGINT or SIGTERM."""
    start_logging()
    settings = Settings.from_environment()
    check_temporary_files()
    remove_orphaned_directories()
    stop_event = threading.Event()
    with (
        closing(Database(settings.database_url)) as database,
        precompile_kernels(),
        closing(Pool(settings.budget, settings.limits, settings.fit_threads)) as pool,
        JobRunner(settings, database, JobQueue(settings, database), pool).run_in_background(),
    ):
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: stop_event.set())
        log.info("Running jobs")
        stop_event.wait()
