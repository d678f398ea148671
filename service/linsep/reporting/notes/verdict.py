"""Notes on a separability verdict: its causes, and what it does not cover."""

import math
from collections.abc import Iterator

import numpy as np

from linsep.errors.messages import format_count, format_values
from linsep.model import AdditiveModel
from linsep.recipe.dataset import Dataset
from linsep.schemas.model import Note
from linsep.separability import Verdict
from linsep.solver import Problem
from linsep.training.analysis.verdicts import PairVerdict
from linsep.training.methods.programs.pairs import ClassPair

# The limit on the columns, or the pairs of rows, that a note lists.
MAX_LISTED_COUNT = 10
# Separability is uninformative if at least this fraction of all labellings is separable.
MIN_UNINFORMATIVE_FRACTION = 0.95


def build_verdict_notes(data: Dataset, pair_verdict: PairVerdict, method: str | None = None) -> Iterator[Note]:
    """`method` is the requested method of a fit, or None for /separability."""
    problem = pair_verdict.problem
    verdict = pair_verdict.verdict
    if len(problem.conflicting_rows):
        yield _build_conflict_note(data, pair_verdict.pair, problem)
    yield from _build_redundancy_notes(data, verdict)
    if verdict.undecided == "thin-gap":
        yield Note(
            code="thin-gap",
            message="No verdict. The classes appear to be separable, but by so small a margin that no hyperplane was "
            "found that still separates them after rounding to double precision. objective is that of the best "
            "hyperplane found. If a column has a large offset, subtract it.",
        )
    if verdict.undecided == "time-limit":
        yield Note(
            code="time-limit", message="No verdict: the time limit expired before a proof was found. Raise time_limit."
        )
    if verdict.separable:
        yield from _build_dimension_notes(problem, verdict, method)


def _build_dimension_notes(problem: Problem, verdict: Verdict, method: str | None) -> Iterator[Note]:
    point_count = len(problem.unique_rows)
    # With more points than this, less than half of all labellings are separable.
    if point_count > 2 * problem.points.feature_count + 2:
        return
    dimension = len(problem.points.find_varying_columns()) - len(verdict.redundant)
    affine_dimension = dimension if problem.intercept else dimension - 1
    fraction = compute_separable_fraction(point_count, affine_dimension)
    if fraction < MIN_UNINFORMATIVE_FRACTION:
        return
    if point_count <= affine_dimension + 1:
        labellings = "every labelling"
    else:
        labellings = f"{math.floor(100 * fraction - 1e-9)}% of all labellings"
    suggestion = "" if method == "auto" else " Try method=auto."
    yield Note(
        code="high-dimension",
        message=f"For {point_count:,} distinct points in general position in dimension {dimension:,}, {labellings} "
        f"would be separable (Cover's theorem), so this says little about the classes.{suggestion}",
    )


def compute_separable_fraction(point_count: int, dimension: int) -> float:
    """Return the fraction of the labellings of n points in general position that an affine hyperplane separates.

    That is 2^(1 - n) sum_{k <= dimension} C(n - 1, k) (Cover 1965).
    """
    if point_count <= dimension + 1:
        return 1.0
    log_binomials = np.cumsum(np.log((point_count - 1 - np.arange(dimension)) / np.arange(1, dimension + 1)))
    return float(np.exp(np.append(0, log_binomials) - (point_count - 1) * math.log(2)).sum())


def _build_redundancy_notes(data: Dataset, verdict: Verdict) -> Iterator[Note]:
    if len(verdict.redundant):
        names = [data.features[feature] for feature in verdict.redundant.tolist()]
        yield Note(
            code="redundant-columns",
            message=f"Up to the rounding of a double, {format_count(len(names), 'feature')} can be computed from the "
            f"others: {format_values(names)}. The verdict does not depend on them.",
            columns=list(names[:MAX_LISTED_COUNT]),
        )
    if len(verdict.redundant_here):
        names = [data.features[feature] for feature in verdict.redundant_here.tolist()]
        yield Note(
            code="redundant-columns",
            message=f"The classes touch within the rounding of a double, in the last bits of {format_values(names)}. "
            "No hyperplane in double precision separates them.",
            columns=list(names[:MAX_LISTED_COUNT]),
        )


def _build_conflict_note(data: Dataset, pair: ClassPair, problem: Problem) -> Note:
    """Report rows of opposite classes that are equal on the features of `problem`, which may be a selection."""
    row_pairs = data.get_input_rows(pair.rows[problem.conflicting_rows[:MAX_LISTED_COUNT]])
    first, second = row_pairs[0]
    if problem.points.feature_count < len(data.features):
        message = (
            f"Rows {first} and {second} agree on the selected features, and have different labels. "
            "No classifier on those features can get both right."
        )
    else:
        message = (
            f"Rows {first} and {second} are the same point with different labels. No classifier can get both right."
        )
    if len(problem.conflicting_rows) > 1:
        message += f" The same holds for {format_count(len(problem.conflicting_rows) - 1, 'more pair')} of rows."
    return Note(code="conflicting-duplicates", message=message, rows=row_pairs.ravel().tolist())


def build_curve_notes(additive_model: AdditiveModel, separable: bool | None) -> Iterator[Note]:
    """Say that a false verdict is about the linear features, so the model's curves may still separate the classes."""
    if not additive_model.is_linear and separable is False:
        yield Note(
            code="verdict-ignores-curves",
            message="separable=false is about hyperplanes in the original features, and ignores the curves. "
            "The model uses curves, so it can classify rows that no hyperplane can, and its objective and "
            "training errors include them.",
        )
