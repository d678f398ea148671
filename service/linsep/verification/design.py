"""The columns in which a document's scores are linear: its features, the segments of its curves, and its products."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from linsep.errors.messages import format_value
from linsep.model import AdditiveModel, Curve, PolynomialTerm
from linsep.numerics import rationals
from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.numerics.floats import EPSILON
from linsep.points import DensePoints, ExactValues, IntegerColumn, Points
from linsep.recipe.dataset import Dataset
from linsep.recipe.expanded_dataset import append_products
from linsep.recipe.monomials import Monomials
from linsep.schemas.model import Model
from linsep.verification.claims import Document, has_intercept
from linsep.verification.coverage import FieldCoverage
from linsep.verification.moments import compute_standard_deviations
from linsep.verification.report import require


@dataclass(frozen=True)
class Design:
    """Score j is points @ a[j] - b[j]. The vectors have one entry for each column of `points`."""

    points: Points
    names: Sequence[str]
    """The names of the first columns. Those of the segments follow, and have none."""
    a: Matrix
    b: Vector
    scales: Vector
    """The unit in which each coefficient is regularized."""
    directions: Vector
    """+1 or -1 where the options constrain the sign of a coefficient, and otherwise 0."""
    is_variable: Mask
    """False where the fit fixed the coefficient at 0."""
    curve_features: Sequence[int] = ()
    """The features whose linear term is replaced by segments."""


def append_document_products(document: Document, data: Dataset, coverage: FieldCoverage) -> Dataset:
    """Return `data` with the products that the verdict is about, after checking that they span its `degree`."""
    expected_degree = (document.options or {}).get("degree", 1)
    require(document.degree == expected_degree, f"degree is {document.degree}; options gives {expected_degree}.")
    coverage.mark(document, "degree", "products", "centers")
    if document.degree == 1:
        return data
    intercept = has_intercept(document)
    require(intercept or not document.centers, "intercept is false, but there are centers.")
    monomials = Monomials.learn(data.points, data.recipe, document.degree, intercept)
    require(
        monomials.names == (document.products or []),
        f"products is {format_value(document.products)}; "
        f"degree={document.degree} gives {format_value(monomials.names)}.",
    )
    # Other centers would enlarge the products' rounding errors, within which `redundant_here` lets the classes touch.
    require(
        monomials.centers == (document.centers or {}),
        f"centers is {format_value(document.centers)}; the data gives {format_value(monomials.centers)}.",
    )
    monomials.check_magnitudes(data.points)
    return append_products(data, monomials, document.degree, intercept)


def build_design(model: Model, additive_model: AdditiveModel, expanded: Dataset) -> Design | None:
    """Return None if the model has a term of another kind, or has curves and too many cells to densify.

    `expanded` is the data with the model's products. The column of a segment is its ramp times its width: the
    feature clipped to the segment, minus its lower end.
    """
    if not all(isinstance(term, PolynomialTerm) for term in additive_model.joint_terms):
        return None
    curves = additive_model.curves
    if curves and not expanded.points.can_densify:
        return None
    options: dict[str, Any] = model.options or {}
    points = expanded.points
    a = list_coefficients(additive_model)
    b = additive_model.b
    weights = None if expanded.weights is None else expanded.normalize_weights()
    scales = compute_feature_scales(model, points, weights)
    directions = np.zeros(points.feature_count)
    for option, sign in (("increasing", 1), ("decreasing", -1)):
        directions[[expanded.recipe.feature_indices[column][0] for column in options.get(option) or ()]] = sign
    is_variable = np.isin(expanded.features, model.selected) if model.selected else np.ones(len(scales), bool)
    # A curve that is 0 is not stored, so its knots are unknown.
    is_variable &= a.any(axis=0) | ~_find_curve_candidates(options, expanded)

    for curve in curves:
        widths = np.diff(curve.knots)
        a = np.hstack([a, np.diff(curve.heights) / widths])
        b = b - curve.heights[:, 0]
        scales = np.append(scales, widths)
        directions = np.append(directions, np.full(len(widths), directions[curve.feature]))
        is_variable = np.append(is_variable, np.ones(len(widths), bool))
    if curves:
        points = _append_segments(points, curves)
    return Design(points, expanded.features, a, b, scales, directions, is_variable, [curve.feature for curve in curves])


def _append_segments(points: Points, curves: Sequence[Curve]) -> Points:
    values = points.to_array()
    clipped = [np.clip(values[:, [curve.feature]], curve.knots[:-1], curve.knots[1:]) for curve in curves]
    shifts = np.concatenate([np.zeros(points.feature_count), *(curve.knots[:-1] for curve in curves)])
    source = _ShiftedColumns(np.hstack([values, *clipped]), shifts)
    return DensePoints(source.values - shifts, ExactValues.from_source(source, source.values.shape))


@dataclass(frozen=True)
class _ShiftedColumns:
    """The `ExactSource` of `values` - `shifts`."""

    values: Matrix
    shifts: Vector

    def scale_to_integers(self, rows: Indices, columns: Indices) -> list[IntegerColumn]:
        return [
            rationals.scale_differences(self.values[rows, column], self.shifts[column]) for column in columns.tolist()
        ]

    def compute_error_bounds(self, rows: Indices, columns: Indices) -> Matrix:
        bounds: Matrix = 2 * EPSILON * (np.abs(self.values[np.ix_(rows, columns)]) + np.abs(self.shifts[columns]))
        return bounds


def list_coefficients(additive_model: AdditiveModel) -> Matrix:
    """Return the weights of the features and then of the products, shape (scores, features + products)."""
    polynomials = [term for term in additive_model.joint_terms if isinstance(term, PolynomialTerm)]
    return np.hstack([additive_model.a, *(term.coefficients for term in polynomials)])


def compute_feature_scales(model: Model, points: Points, weights: Vector | None) -> Vector:
    """Return d_k for each column of `points`: the standard deviation, its square root with `scaling=pareto`, or 1."""
    options = model.options or {}
    if options.get("standardize") is False or model.scaling == "none":
        return np.ones(points.feature_count)
    deviations = compute_standard_deviations(points, weights)
    deviations = np.where(deviations > 0, deviations, 1.0)
    return np.sqrt(deviations) if model.scaling == "pareto" else deviations


def _find_curve_candidates(options: dict[str, Any], data: Dataset) -> Mask:
    """Return the features that the option `curves` may select: all numeric ones, unless it lists exact names."""
    is_candidate = np.zeros(len(data.features), bool)
    curves = options.get("curves")
    feature_indices = data.recipe.feature_indices
    if options.get("interactions", "none") != "none":
        # A numeric column of a pair gets a curve, even if its pair is dropped for a constant column.
        curves = "auto"
    if isinstance(curves, list) and all(name in feature_indices for name in curves):
        is_candidate[[feature_indices[name][0] for name in curves]] = True
    elif curves not in (None, "none"):
        is_candidate[data.recipe.find_numeric_features()] = True
    return is_candidate
