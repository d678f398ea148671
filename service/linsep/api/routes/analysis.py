"""The routes that read data and store nothing."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from linsep.api.backend import get_backend
from linsep.schemas.answers import Drift, Evaluation, Separability, TableOutline
from linsep.workers import tasks
from linsep.workers.pool import Task

router = APIRouter(tags=["Study the data"])


@router.post(
    "/separability",
    name="separability",
    response_model=Separability,
    response_description="The verdict, with its proof.",
)
async def analyze_separability(request: Request) -> Response:
    """Prove whether the classes are separable, and find the kind of separation."""
    return await _run_task(request, tasks.analyze_separability)


@router.post(
    "/evaluate",
    name="evaluate",
    response_model=Evaluation,
    response_description="The metrics of the model or hyperplane.",
)
async def evaluate_model(request: Request) -> Response:
    """Measure a stored model, or a hyperplane of your own, on labelled points."""
    return await _run_task(request, tasks.evaluate_model)


@router.post("/drift", name="drift", response_model=Drift, response_description="The drift of each column.")
async def measure_drift(request: Request) -> Response:
    """Compare points with the training rows of a stored model."""
    backend = get_backend(request)
    result = await backend.run_task(request, backend.prediction_executor, tasks.measure_drift)
    return backend.bodies.make_response(result)


@router.post("/lp", response_class=PlainTextResponse, response_description="The program, in LP or MPS format.")
async def write_program(request: Request) -> Response:
    """Write the linear program for this data and method, for any other solver."""
    return await _run_task(request, tasks.write_program)


@router.post("/columns", name="columns", response_model=TableOutline, response_description="The table's columns.")
async def list_columns(request: Request) -> Response:
    """List the columns of a table that is meant for /fit, and find the lines of rows that a model names."""
    return await _run_task(request, tasks.list_columns)


async def _run_task(request: Request, task: Task[tasks.SpooledResponse]) -> Response:
    backend = get_backend(request)
    return backend.bodies.make_response(await backend.run_task(request, backend.fit_executor, task))
