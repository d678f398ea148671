"""Checks what `method=fewest-errors` claims about one pair of classes."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from linsep import proof
from linsep.errors.messages import format_count, format_value, format_values
from linsep.numerics.arrays import Mask, Vector
from linsep.schemas.error_bound import ERROR_COUNT_FIELDS, ErrorCount, Packing
from linsep.schemas.model import Hyperplane, Model, Pair
from linsep.schemas.options import FitOptions
from linsep.verification.certificates import PairRows, read_coefficients
from linsep.verification.claims import Document
from linsep.verification.report import Rejected, require


def has_error_bound(part: object) -> bool:
    return isinstance(part, ErrorCount) and any(getattr(part, name) is not None for name in ERROR_COUNT_FIELDS)


def check_error_bound(document: Document, part: Model | Pair, rows: PairRows) -> Iterator[str]:
    if part.hyperplane is None or part.lower_bound is None or part.bound_certificate is None or part.given_up is None:
        raise Rejected("hyperplane, lower_bound, given_up and bound_certificate must all be set, but one is null.")
    directions = _read_directions(document)
    is_misclassified = _check_given_up(part.hyperplane, part.given_up, directions, rows)

    points = rows.points
    excluded = np.flatnonzero(~rows.selected)
    if len(excluded):
        points = points.replace_columns(excluded, np.zeros((len(points), len(excluded))))
    checker = proof.ErrorBounds(points, rows.signs, rows.weights, directions)
    errors = checker.sum_weights(is_misclassified)
    require(part.objective == float(errors), f"objective is {part.objective!r}, but given_up weighs {float(errors)!r}.")
    row_count = format_count(len(part.given_up), "row")
    yield f"the served hyperplane misclassifies exactly the {row_count} in given_up, whose weight is objective."

    bound = _compute_proved_bound(checker, part.bound_certificate.tree, [*rows.numbers.tolist(), *document.features])
    require(
        part.lower_bound <= float(bound),
        f"lower_bound is {part.lower_bound!r}, but bound_certificate proves only {float(bound)!r}.",
    )
    require(
        part.optimal is (bound >= errors),
        f"optimal is {format_value(part.optimal)}, which does not follow from the bound {float(bound)!r}.",
    )
    subject = "no hyperplane"
    if len(excluded):
        subject += " on the other features"
    if directions.any():
        subject += " with those signs"
    conclusion = ", so the served hyperplane is optimal" if part.optimal else ""
    yield f"{subject} has errors below {float(bound):,.12g}, in exact arithmetic{conclusion}."


def _read_directions(document: Document) -> Vector:
    """Return shape (features,): +1 for a feature in the option `increasing`, -1 for one in `decreasing`, or 0."""
    options = FitOptions.model_validate(document.options or {})
    increasing = set(options.increasing or ())
    decreasing = set(options.decreasing or ())
    directions = np.array([1.0 if name in increasing else 0.0 for name in document.features])
    directions[[name in decreasing for name in document.features]] -= 1
    return directions


def _check_given_up(hyperplane: Hyperplane, given_up: list[int], directions: Vector, rows: PairRows) -> Mask:
    """Check that `hyperplane` is feasible and misclassifies exactly `given_up`. Return the mask of those rows."""
    a = read_coefficients(hyperplane, rows, "the served hyperplane")
    require((a * directions >= 0).all(), "the served hyperplane violates increasing or decreasing.")
    is_given_up: Mask = np.isin(rows.numbers, given_up)
    require(
        rows.numbers[is_given_up].tolist() == given_up, "given_up is not an ascending list of rows of these classes."
    )
    index = proof.find_misclassified_row(rows.points, np.where(is_given_up, -rows.signs, rows.signs), a, hyperplane.b)
    if index is None:
        return is_given_up
    if is_given_up[index]:
        raise Rejected(f"row {rows.numbers[index]} is in given_up, but not provably misclassified.")
    raise Rejected(f"row {rows.numbers[index]} is neither provably correct nor in given_up.")


def _compute_proved_bound(
    checker: proof.ErrorBounds, tree: Sequence[int | Packing], names: list[int | str]
) -> Fraction:
    """`names` has the row numbers and then the features, in the order in which `checker` indexes them."""
    indices = {name: index for index, name in enumerate(names)}
    try:
        return checker.compute_proved_bound(_read_node(node, indices) for node in tree)
    except KeyError as error:
        name = format_value(error.args[0])
        raise Rejected(f"bound_certificate names {name}, which is not a row or feature of these classes.") from None
    except proof.InvalidBound as error:
        witness = f": {format_values([names[member] for member in error.witness])}" if error.witness else ""
        raise Rejected(f"in bound_certificate, {error}{witness}.") from None


def _read_node(node: int | Packing, indices: dict[int | str, int]) -> int | proof.Packing:
    if isinstance(node, int):
        return indices[node]
    require(
        len(node.witnesses) == len(node.shares),
        f"a leaf of bound_certificate has {len(node.shares):,} shares; expected {len(node.witnesses):,}, "
        "one for each witness.",
    )
    witnesses = [[indices[name] for name in names] for names in node.witnesses]
    return list(zip(witnesses, node.shares, strict=True))
