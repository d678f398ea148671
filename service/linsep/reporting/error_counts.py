"""The fields and notes of `method=fewest-errors`, for one pair of classes."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from linsep import proof
from linsep.recipe.dataset import Dataset
from linsep.schemas.error_bound import Packing, WitnessTree
from linsep.schemas.model import Note
from linsep.schemas.options import FitOptions
from linsep.training.fitted import ErrorCount, PairFit


def build_error_count_fields(data: Dataset, fit: PairFit | None) -> dict[str, Any]:
    """Return the `ErrorCount` fields, with the user's row numbers. Other methods have none."""
    if fit is None or fit.error_count is None:
        return {}
    row_numbers = data.get_input_rows(fit.pair.rows)
    # An index past the last row stands for the sign constraint of a feature.
    member_names: list[int | str] = [*row_numbers.tolist(), *data.features]

    def serialize_node(node: int | proof.Packing) -> int | Packing:
        if isinstance(node, int):
            return int(row_numbers[node])
        witnesses = [[member_names[member] for member in witness] for witness, _ in node]
        return Packing(witnesses=witnesses, shares=[value for _, value in node])

    return {
        "lower_bound": float(fit.error_count.lower_bound),
        "optimal": fit.error_count.lower_bound >= fit.error_count.errors,
        "given_up": row_numbers[fit.error_count.misclassified_rows].tolist(),
        "bound_certificate": WitnessTree(tree=[serialize_node(node) for node in fit.error_count.certificate]),
    }


def build_error_count_notes(data: Dataset, options: FitOptions, fit: PairFit, count: ErrorCount) -> Iterator[Note]:
    if count.errors:
        yield _build_bound_note(data, options, fit, count)
    if count.alternative_rows is not None:
        shared_count = len(np.intersect1d(count.alternative_rows, count.misclassified_rows))
        yield Note(
            code="given-up-not-unique",
            message="Another set of rows is as good as given_up: a hyperplane that misclassifies this note's rows "
            f"instead makes as many errors. That set has {shared_count:,} of the {len(count.misclassified_rows):,} in "
            "given_up. So given_up does not identify wrong labels.",
            rows=data.get_input_rows(fit.pair.rows[count.alternative_rows]).tolist(),
        )
    if count.timed_out:
        yield Note(
            code="cut-short",
            message="The time limit expired before the default work limit was reached, so a rerun may differ.",
        )
    if not fit.hyperplane.a.any():
        yield Note(
            code="zero-plane",
            message="No hyperplane was found that beats giving every point one label, so a = 0. "
            "Give the rarer class more weight, or try method=robust, which weighs the classes equally.",
        )
    if not count.is_max_margin:
        yield Note(
            code="not-widest",
            message="A hyperplane with a larger margin may get the same rows right: the maximum-margin one could not "
            "be found in time, or does not survive rounding.",
        )


def _build_bound_note(data: Dataset, options: FitOptions, fit: PairFit, count: ErrorCount) -> Note:
    """State the errors and the lower bound, and which hyperplanes the bound covers."""
    errors = _format_errors(count.errors, is_weighted=data.weights is not None)
    competitor = "hyperplane"
    if options.increasing or options.decreasing:
        competitor += " with the required signs"
    if fit.verdict and len(fit.verdict.redundant):
        competitor += " that omits the redundant columns"
    if count.lower_bound < count.errors:
        suggestion = "A time_limit, or a job," if options.time_limit is None else "A longer time_limit"
        return Note(
            code="bound-open",
            message=f"The hyperplane makes {errors}, and it is proved that every {competitor} makes at least "
            f"{float(count.lower_bound):,.12g}. A better set of rows than given_up may exist. "
            f"{suggestion} may narrow the gap.",
        )
    message = (
        f"The hyperplane is optimal: it makes {errors}, and it is proved that no {competitor} does better. "
        "Without the rows in given_up the classes are separable."
    )
    if count.alternative_rows is None:
        message += " A limited search found no other optimal set of rows, but one may exist."
    return Note(code="optimal", message=message)


def _format_errors(errors: Fraction, is_weighted: bool) -> str:
    if is_weighted:
        return f"errors that weigh {float(errors):,.12g}"
    return "1 error" if errors == 1 else f"{int(errors):,} errors"
