"""/jobs."""

from fastapi import APIRouter, Request

from linsep.api.backend import get_backend
from linsep.schemas.job import Job
from linsep.schemas.redaction import redact_job
from linsep.store.views import View

router = APIRouter(tags=["Jobs"])


@router.get("/jobs/{job_id}", response_description="The job.")
def get_job(request: Request, job_id: str) -> Job:
    """Follow a fit that was sent with `Prefer: respond-async`. A read key gets only the type of its error."""
    job = get_backend(request).jobs.get_job(job_id)
    return redact_job(job) if request.scope["view"] is View.REDACTED else job


@router.delete("/jobs/{job_id}", response_description="The job, as it ended.")
def cancel_job(request: Request, job_id: str) -> Job:
    """Cancel a job. One that has already ended stays as it is."""
    return get_backend(request).jobs.cancel_job(job_id)
