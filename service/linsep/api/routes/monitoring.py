"""The routes for probes and monitoring."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from linsep.api.backend import get_backend
from linsep.api.observability import render_metrics, request_recorder
from linsep.schemas.base import Document

router = APIRouter(tags=["Operation"])


class Health(Document):
    status: Literal["ok"]


@router.get("/health", name="health", response_description="The process is alive.")
async def check_health() -> Health:
    """Liveness. Needs no key."""
    return Health(status="ok")


@router.get("/ready", name="ready", response_description="The database is available.")
def check_readiness(request: Request) -> Health:
    """Readiness: a 503 while the database cannot be reached or written. Needs no key."""
    get_backend(request).check_ready()
    return Health(status="ok")


@router.get(
    "/metrics", name="metrics", response_class=PlainTextResponse, response_description="Prometheus' text format."
)
async def get_metrics(request: Request) -> Response:
    """Metrics, summed over this server's processes."""
    request_recorder.flush_records()
    return Response(
        await run_in_threadpool(render_metrics, get_backend(request).jobs), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )
