"""The note that suggests a polynomial surface where no hyperplane separates the classes."""

from collections.abc import Iterable, Iterator

from linsep.recipe.dataset import Dataset
from linsep.schemas.model import Note
from linsep.schemas.options import FitOptions, TwoClassOptions
from linsep.solver import Problem

# A larger table is rarely separable at a low degree, and with more columns the products soon outnumber the rows.
MAX_ROW_COUNT = 1000
MAX_FEATURE_COUNT = 10


def build_degree_notes(
    data: Dataset, options: TwoClassOptions, inseparable_problems: Iterable[Problem]
) -> Iterator[Note]:
    """Yield nothing if some point has two labels, since then no surface separates the classes."""
    if options.degree > 1 or len(data.codes) > MAX_ROW_COUNT or len(data.features) > MAX_FEATURE_COUNT:
        return
    if isinstance(options, FitOptions) and not _is_plain_program(options):
        return
    conflict_counts = [len(problem.conflicting_rows) for problem in inseparable_problems]
    if conflict_counts and not any(conflict_counts) and len(data.recipe.find_numeric_features()):
        yield Note(
            code="try-degree",
            message="separable=false is about hyperplanes. A curved surface may separate the classes: try degree=2.",
        )


def _is_plain_program(options: FitOptions) -> bool:
    """Return whether the fit is a hinge loss with no option that excludes `degree`."""
    has_other_options = options.has_curves or options.max_features or options.increasing or options.decreasing
    return options.method in ("robust", "perceptron") and not has_other_options
