"""POST /fit."""

from dataclasses import replace

from linsep.operations.overflow import convert_overflow_errors
from linsep.points import split_points
from linsep.recipe.dataset import Dataset
from linsep.recipe.expanded_dataset import expand_dataset
from linsep.reporting.certificates import build_not_separable_error
from linsep.reporting.models import build_model_document
from linsep.runtime.deadline import Deadline
from linsep.schemas.model import Model
from linsep.schemas.options import FitOptions
from linsep.solver import SolveContext
from linsep.training.analysis.diagnostics import compute_diagnostics
from linsep.training.fitted import SeparabilityRequired
from linsep.training.methods.trainer import ProgressCallback, ignore_progress
from linsep.training.model_selection.text_schemes import select_text_scheme
from linsep.training.pipeline import train_model


def fit_model(
    data: Dataset, options: FitOptions, deadline: Deadline, report_progress: ProgressCallback = ignore_progress
) -> Model:
    """Return the model's document. It has no `model_id` until it is stored."""
    context = SolveContext(deadline)
    if options.degree > 1:
        # The products take the place of the curves and the pairs that `method=auto` would add.
        options = options.model_copy(update={"curves": "none"})
    with convert_overflow_errors():
        data = select_text_scheme(data, options, context)
        data = expand_dataset(data, options.degree, options.intercept)
        data = replace(data, points=split_points(data.points))
        try:
            result = train_model(data, options, context, report_progress)
        except SeparabilityRequired as error:
            raise build_not_separable_error(data, options, error) from None
        diagnostics = compute_diagnostics(data, options, result, context)
        return build_model_document(data, options, result, diagnostics, context.trace.get_steps())
