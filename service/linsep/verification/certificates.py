"""Checks the certificates of one pair of classes. Each `check_*` function raises `Rejected`, or returns a finding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from linsep import proof
from linsep.errors.messages import format_value, format_values
from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.numerics.residuals import find_balanced_rows
from linsep.points import Points, make_points
from linsep.proof.numbers import UNDERFLOW
from linsep.recipe.dataset import Dataset
from linsep.schemas.model import CommonPoint, Hyperplane, OriginInHull, SeparatingPlane
from linsep.verification.claims import Claim
from linsep.verification.report import Rejected, require

type WitnessCertificate = CommonPoint | OriginInHull

# Two floating-point solutions for the weights agree to this, unless the rows are nearly dependent.
_WEIGHT_TOLERANCE = 1e-9
# The service allows 1. The factor covers the rounding of least squares on another machine.
_MAX_RELATIVE_RESIDUAL = 2
_INITIAL_ROWS_PER_FEATURE = 4
_SAMPLE_GROWTH = 4


@dataclass(frozen=True)
class PairRows:
    """The rows of two classes."""

    points: Points
    signs: Vector
    weights: Vector
    numbers: Indices
    """The rows' indices in the input, in ascending order."""
    selected: Mask
    """The features that the verdict is about."""

    @classmethod
    def from_claim(cls, claim: Claim, data: Dataset, selected: Mask) -> Self:
        is_positive = data.codes == data.classes.index(claim.positive)
        indices = np.flatnonzero(is_positive | (data.codes == data.classes.index(claim.negative)))
        points = data.points if len(indices) == len(data.points) else data.points.take_rows(indices)
        signs = np.where(is_positive[indices], 1.0, -1.0)
        weights = np.ones(len(indices)) if data.weights is None else data.weights[indices]
        return cls(points, signs, weights, data.get_input_rows(indices), selected)


def read_coefficients(hyperplane: Hyperplane | SeparatingPlane, rows: PairRows, name: str) -> Vector:
    """Return `hyperplane.a`, which must have one value for each feature, and 0 for those that are not selected."""
    a = np.array(hyperplane.a)
    require(len(a) == len(rows.selected), f"{name} has {len(a):,} coefficients; expected {len(rows.selected):,}.")
    require(not a[~rows.selected].any(), f"{name} uses a feature that is not in selected.")
    return a


def check_hyperplane(hyperplane: Hyperplane | SeparatingPlane, rows: PairRows, name: str) -> str:
    a = read_coefficients(hyperplane, rows, name)
    index = proof.find_misclassified_row(rows.points, rows.signs, a, hyperplane.b)
    if index is not None:
        raise Rejected(f"row {rows.numbers[index]} is not provably on its own side of {name}.")
    return f"all {len(rows.signs):,} rows lie strictly on their own side of {name}, in exact arithmetic."


def check_margin(hyperplane: Hyperplane, margin: float, rows: PairRows) -> str:
    a = np.array(hyperplane.a)
    g = rows.signs * (rows.points @ a - hyperplane.b)
    error_bounds = proof.compute_rounding_bound(rows.points, a, hyperplane.b)
    # The norm of `a` itself can overflow.
    unit = max(np.abs(a).max(), 1.0)
    norm = np.hypot.reduce(a / unit, initial=0.0)
    lower = np.minimum((g - error_bounds).min() / norm / unit, np.finfo(float).max)
    upper = np.minimum((g + error_bounds).min() / norm / unit, np.finfo(float).max)
    require(
        lower - UNDERFLOW <= margin <= upper + UNDERFLOW,
        f"margin is {margin!r}, but the nearest row is {float(g.min() / norm / unit)!r} from the served hyperplane.",
    )
    return "margin is the distance from the served hyperplane to the nearest row, up to rounding."


def find_features(names: Sequence[str], features: Sequence[str], rows: PairRows, field: str) -> Mask:
    """Return the mask of `names`, which must be distinct selected features."""
    is_named: Mask = np.isin(features, names) & rows.selected
    require(
        is_named.sum() == len(names),
        f"{field} is {format_value(list(names))}; expected distinct features that the verdict is about.",
    )
    return is_named


def check_redundant(names: Sequence[str], features: Sequence[str], rows: PairRows, intercept: bool) -> str:
    selected = np.flatnonzero(rows.selected)
    columns = np.flatnonzero(find_features(names, features, rows, "redundant")[selected])
    require(len(columns) < len(selected), f"redundant names all {len(selected):,} features; expected fewer.")
    residuals = proof.compute_relative_residuals(rows.points.take_columns(selected), columns, intercept)
    max_residuals = np.abs(residuals).max(axis=0)
    worst_feature = features[int(selected[columns[max_residuals.argmax()]])]
    require(
        max_residuals.max() <= _MAX_RELATIVE_RESIDUAL,
        f"{format_value(worst_feature)} is not a combination of the other features up to the rounding of a double.",
    )
    return (
        f"on every row, up to the rounding of a double, these are a combination of the others: {format_values(names)}."
    )


def check_witness(certificate: WitnessCertificate, rows: PairRows) -> str:
    """Check it in exact arithmetic, on the selected features."""
    indices = find_row_indices(certificate.rows, rows)
    points, signs = _select_rows(indices, rows, intercept=isinstance(certificate, CommonPoint))
    expected = prove_common_point(points, signs)
    check_weights(_read_weights(certificate), expected, points, signs)
    if isinstance(certificate, OriginInHull):
        return f"the certificate's {len(indices):,} signed rows have the origin in their hull, in exact arithmetic."
    _check_point(certificate, indices, rows)
    return (
        f"the convex hulls of the certificate's {len(indices):,} rows meet, in exact arithmetic, "
        "and its weights and point are correct up to rounding."
    )


def is_valid_within_rounding(certificate: WitnessCertificate, rows: PairRows) -> bool:
    """Return whether the hulls meet on all selected features if each value moves by at most one rounding."""
    indices = find_row_indices(certificate.rows, rows)
    points, signs = _select_rows(indices, rows, intercept=isinstance(certificate, CommonPoint))
    return proof.hulls_meet_within_rounding(points, signs, _read_weights(certificate))


def search_witness(certificate: WitnessCertificate, rows: PairRows) -> bool:
    """Return whether the certificate's rows and a growing sample contain a witness on all selected features."""
    indices = find_row_indices(certificate.rows, rows)
    shuffled = np.random.default_rng(0).permutation(len(rows.signs))
    size = _INITIAL_ROWS_PER_FEATURE * int(rows.selected.sum())
    while True:
        sample = np.union1d(indices, shuffled[:size])
        points, signs = _select_rows(sample, rows, intercept=isinstance(certificate, CommonPoint))
        found = find_balanced_rows(points.to_array(), signs, np.arange(len(signs)))
        if found is not None and proof.find_common_point_weights(points.take_rows(found), signs[found]) is not None:
            return True
        found = find_balanced_rows(points.to_array(), signs, None)
        if found is not None and proof.find_near_common_point(points.take_rows(found), signs[found]):
            return True
        if size >= len(shuffled):
            return False
        size *= _SAMPLE_GROWTH


def find_row_indices(numbers: list[int], rows: PairRows, name: str = "the certificate") -> Indices:
    require(numbers and len(set(numbers)) == len(numbers), f"{name} has no rows, or names one twice.")
    unknown_rows = set(numbers).difference(rows.numbers.tolist())
    if unknown_rows:
        raise Rejected(f"{name} names row {min(unknown_rows)}, which is not a row of these two classes.")
    return rows.numbers.searchsorted(numbers)


def _select_rows(indices: Indices, rows: PairRows, intercept: bool) -> tuple[Points, Vector]:
    """Return points and signs. With no intercept, each signs_i x_i is positive, and a last row of zeros negative."""
    points = rows.points.take_rows(indices).take_columns(np.flatnonzero(rows.selected))
    if intercept:
        return points, rows.signs[indices]
    return points.to_signed_with_origin(rows.signs[indices]), np.append(np.ones(len(indices)), -1)


def _read_weights(certificate: WitnessCertificate) -> Vector:
    """Return one weight for each row of `_select_rows`."""
    require(
        len(certificate.weights) == len(certificate.rows),
        f"the certificate has {len(certificate.weights):,} weights; expected one weight for each of its "
        f"{len(certificate.rows):,} rows.",
    )
    return np.array(certificate.weights if isinstance(certificate, CommonPoint) else [*certificate.weights, 1])


def prove_common_point(points: Points, signs: Vector) -> Vector:
    """Prove that the hulls of the two classes of `points` meet, and return the weights of the common point."""
    expected = proof.find_common_point_weights(points, signs)
    if expected is None:
        raise Rejected("the certificate's rows do not determine a common point of the two convex hulls.")
    return expected


def check_weights(weights: Vector, expected: Vector, points: Points, signs: Vector) -> None:
    """`expected` is the result of `prove_common_point`."""
    # If the rows are nearly dependent, two solutions can be far apart although both have residuals within rounding.
    equations = make_points(sparse.vstack([points.to_sparse().T * signs, sparse.csr_array([signs > 0, signs < 0])]))
    totals = np.append(np.zeros(len(equations) - 2), [1, 1])
    error_bounds = proof.compute_rounding_bound(equations, weights)
    is_solution = np.isfinite(error_bounds).all() and (np.abs(equations @ weights - totals) <= error_bounds).all()
    require(
        (weights >= 0).all() and (is_solution or np.abs(weights - expected).max() <= _WEIGHT_TOLERANCE),
        "the certificate's weights are not those that its rows determine.",
    )


def _check_point(certificate: CommonPoint, indices: Indices, rows: PairRows) -> None:
    is_positive = rows.signs[indices] > 0
    points = rows.points.take_rows(indices[is_positive])
    weights = np.array(certificate.weights)[is_positive]
    # An average lies within the range of its values, although the rounded weights may not sum to 1.
    expected = np.clip(weights @ points, *points.compute_ranges())
    error_bounds = proof.compute_rounding_bound(make_points(points.to_sparse().T), weights)
    require(
        len(certificate.point) == len(expected) and (np.abs(certificate.point - expected) <= error_bounds).all(),
        "the certificate's point is not the weighted average of its rows.",
    )
