"""All calls to linsep's internal functions. The other modules use only its public interfaces."""

from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks.timing import time_call
from linsep import operations, verification
from linsep.reporting import models, optimum
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.deadline import Deadline
from linsep.schemas.answers import Separability
from linsep.schemas.model import Model
from linsep.schemas.options import FitOptions, SeparabilityOptions
from linsep.separability import decide_separability
from linsep.solver import SolveContext
from linsep.tables.reading import open_upload
from linsep.training.features.design import DesignMatrix
from linsep.training.methods.programs.formulations import formulate_robust
from linsep.training.methods.programs.pairs import build_class_pairs
from tests.inputs import Input

TIME_LIMIT_SECONDS = 60


def fit_model(case: Input, **options: object) -> Model:
    fit_options = FitOptions.model_validate(options)
    return operations.fit_model(case.to_dataset(), fit_options, Deadline(fit_options.time_limit or TIME_LIMIT_SECONDS))


def require_proof(model_json: bytes, body: bytes, media_type: str) -> None:
    """Exit unless `linsep verify` proves the model's verdict on the file `body`."""
    report = verification.verify(model_json, Upload(body, media_type))
    if report.outcome != "proved":
        raise SystemExit(f"The verification's outcome is {report.outcome}; expected proved. {report.conclusion}")


def time_optimum_certificate(case: Input) -> tuple[float, float]:
    """Return the seconds of one default fit, and the part of them that it spends on `optimum_certificate`."""
    durations = []

    def build_and_time(*arguments: object) -> object:
        certificate, seconds = time_call(partial(optimum.build_optimum_certificate, *arguments))
        durations.append(seconds)
        return certificate

    with patch.object(models, "build_optimum_certificate", build_and_time):
        model, fit_seconds = time_call(partial(fit_model, case))
    if model.optimum_certificate is None:
        raise SystemExit(f"The model of {case} has no optimum_certificate; expected one.")
    return fit_seconds, sum(durations)


def check_separability(case: Input) -> Separability:
    return operations.analyze_separability(case.to_dataset(), SeparabilityOptions(), Deadline(TIME_LIMIT_SECONDS))


def compute_verdict(case: Input) -> bool | None:
    """Decide whether two classes are separable, without the rest of the /separability document."""
    [pair] = build_class_pairs(DesignMatrix.without_curves(case.to_dataset(), FitOptions()), formulate_robust)
    return decide_separability(pair.problem, SolveContext(Deadline(TIME_LIMIT_SECONDS))).separable


def read_points(body: bytes, media_type: str) -> np.ndarray:
    return open_upload(Upload(body, media_type), FitOptions, Limits()).read_dataset().points.to_array()
