"""POST /separability."""

from dataclasses import replace

from linsep.operations.overflow import convert_overflow_errors
from linsep.points import split_points
from linsep.recipe.dataset import Dataset
from linsep.recipe.expanded_dataset import expand_dataset
from linsep.reporting.separation import build_separability_document
from linsep.runtime.deadline import Deadline
from linsep.schemas.answers import Separability
from linsep.schemas.options import SeparabilityOptions
from linsep.solver import SolveContext
from linsep.training.analysis.separation import analyze_dataset


def analyze_separability(data: Dataset, options: SeparabilityOptions, deadline: Deadline) -> Separability:
    """Return the verdict with its certificate, the kind of separation, and the columns that separate alone."""
    with convert_overflow_errors():
        data = expand_dataset(data, options.degree, options.intercept)
        data = replace(data, points=split_points(data.points))
        separation = analyze_dataset(data, options, SolveContext(deadline))
        return build_separability_document(data, options, separation)
