"""Logistic regression with a ridge for each column, learned by maximizing the marginal likelihood (the evidence)."""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from linsep.numerics.arrays import Vector
from linsep.solver import EvidenceMaximizer, RidgeGroups, SolveContext
from linsep.training.features.design import DesignMatrix
from linsep.training.methods.logistic.fitting import build_logistic_problem

# The scale of a 0/1 feature. Its standard deviation would give a rare indicator too wide a prior (Gelman 2008).
INDICATOR_SCALE = 0.5


class RidgeFamily(IntEnum):
    """The ridges of the groups in one family have a common prior."""

    LINEAR = 0
    NONLINEAR = 1
    CATEGORICAL = 2


def build_evidence_maximizer(design: DesignMatrix, effective_size: float, context: SolveContext) -> EvidenceMaximizer:
    """`design` must be built with `with_trend`, so that the first feature of each curve is its linear trend."""
    problem = build_logistic_problem(design)
    scales = _adjust_scales(design, problem.get_feature_scales())
    problem = replace(problem, scale=lambda: scales)
    return EvidenceMaximizer(problem, _group_features(design), effective_size, context)


def _list_curve_features(design: DesignMatrix) -> list[tuple[int, slice]]:
    """Return, for each curve, the index in `design.points` of its linear trend, and the slice of its other ramps."""
    curves = []
    start = len(design.ramps.linear_features)
    for _, lower_knots, _ in design.ramps.spans:
        stop = start + len(lower_knots)
        curves.append((start, slice(start + 1, stop)))
        start = stop
    return curves


def _adjust_scales(design: DesignMatrix, feature_scales: Vector) -> Vector:
    """Return `feature_scales` with INDICATOR_SCALE for 0/1 features, and the standard deviation for linear trends."""
    scales = feature_scales.copy()
    minima, maxima = design.data.points.compute_ranges()
    is_indicator = (minima == 0) & (maxima == 1)
    scales[np.flatnonzero(is_indicator[design.ramps.linear_features])] = INDICATOR_SCALE
    for trend, _ in _list_curve_features(design):
        scales[trend] = design.standard_deviations[trend] or 1.0
    return scales


def _group_features(design: DesignMatrix) -> RidgeGroups:
    """One group for each slope, one for the nonlinear part of each curve, and one for each set of categories."""
    recipe = design.data.recipe
    feature_count = design.points.feature_count
    # Each group is identified by its first feature.
    first_features = np.arange(feature_count)
    families = np.full(feature_count, RidgeFamily.LINEAR)
    design_indices = np.full(len(recipe.features), -1)
    design_indices[design.ramps.linear_features] = np.arange(len(design.ramps.linear_features))
    for column, encoder in recipe.encoders.items():
        for offsets in encoder.one_hot_groups:
            features = design_indices[np.take(recipe.feature_indices[column], offsets)]
            features = features[features >= 0]
            if len(features) <= 2:
                continue
            first_features[features] = features[0]
            families[features] = RidgeFamily.CATEGORICAL
    for _, nonlinear in _list_curve_features(design):
        first_features[nonlinear] = nonlinear.start
        families[nonlinear] = RidgeFamily.NONLINEAR
    representatives, group_indices = np.unique(first_features, return_inverse=True)
    return RidgeGroups(group_indices, families[representatives])
