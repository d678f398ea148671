"""A fit that runs in the background."""

from typing import Literal

from linsep.schemas.base import Document
from linsep.schemas.problem import ProblemDetails

JobState = Literal["pending", "running", "succeeded", "failed", "cancelled"]


class Job(Document):
    job_id: str
    state: JobState
    progress: float
    """From 0 to 1."""
    model_id: str | None
    """Set once the job has succeeded."""
    error: ProblemDetails | None
    """Set once the job has failed: the error that a synchronous fit would have given."""
