"""Writes the certificate of a verdict, with the user's row numbers and feature names."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from linsep.errors import NotSeparable
from linsep.errors.messages import format_values
from linsep.numerics.arrays import Vector
from linsep.recipe import Recipe
from linsep.recipe.dataset import Dataset
from linsep.schemas.model import Certificate, CommonPoint, OriginInHull, SeparatingPlane
from linsep.schemas.options import FitOptions
from linsep.separability import Verdict
from linsep.training.features.design import DesignMatrix
from linsep.training.fitted import SeparabilityRequired
from linsep.training.methods.programs.pairs import ClassPair


def build_certificate(
    data: Dataset, pair: ClassPair, verdict: Verdict, model_coefficients: Vector | None = None
) -> Certificate | None:
    """Return None for an undecided `verdict`. A separating hyperplane omits `a` if it equals `model_coefficients`."""
    if verdict.hyperplane is not None:
        if model_coefficients is not None and np.array_equal(model_coefficients, verdict.hyperplane.a):
            return SeparatingPlane(b=verdict.hyperplane.b)
        return SeparatingPlane(a=verdict.hyperplane.a.tolist(), b=verdict.hyperplane.b)
    witness = verdict.witness
    if witness is None:
        return None
    fields: dict[str, Any] = {
        "rows": data.get_input_rows(pair.rows[witness.rows]).tolist(),
        "weights": witness.weights.tolist(),
        "redundant_here": [data.features[feature] for feature in verdict.redundant_here.tolist()] or None,
    }
    if not pair.problem.intercept:
        return OriginInHull(**fields)
    is_positive = pair.problem.signs[witness.rows] > 0
    positive_points = pair.problem.points.take_rows(witness.rows[is_positive])
    # Rounding could put the convex combination outside the range of its points.
    common_point = np.clip(witness.weights[is_positive] @ positive_points, *positive_points.compute_ranges())
    return CommonPoint(**fields, point=common_point.tolist())


def list_redundant_features(data: Dataset, verdicts: Iterable[Verdict]) -> list[str]:
    """Return the names of the features that are redundant in any of `verdicts`."""
    features = {feature for verdict in verdicts for feature in verdict.redundant.tolist()}
    return [data.features[feature] for feature in sorted(features)]


def build_not_separable_error(data: Dataset, options: FitOptions, error: SeparabilityRequired) -> NotSeparable:
    """The error includes the optimum and the certificate, which are the method's result on inseparable classes."""
    if options.has_curves:
        # The verdict is then about the ramps of the curves.
        data = replace(data, recipe=Recipe(DesignMatrix.from_options(data, options).list_feature_names()))
    pair = error.pair
    subject = "classes"
    if len(data.classes) > 2:
        subject += f" {format_values([data.classes[pair.positive], data.classes[pair.negative]])}"
    certificate = build_certificate(data, pair, error.verdict)
    members: dict[str, Any] = {}
    if certificate is None:
        finding = f"The margin between the {subject} is too small for double precision"
    else:
        finding = f"The {subject} are not linearly separable: the optimum is {error.objective:.9g}"
        members = {
            "objective": error.objective,
            "certificate": certificate.model_dump(mode="json"),
            "redundant": list_redundant_features(data, [error.verdict]) or None,
        }
    return NotSeparable(
        f"{finding}, so method={options.method} gives no useful hyperplane. Use method=robust for the hyperplane of "
        "least hinge loss, or POST /separability for the verdict and its proof.",
        fixes=[{"method": "robust"}],
        members=members,
    )
