"""The degenerate case of the robust LP: if the class means coincide, the optimum is 2, and a = 0 attains it.

A nonzero optimal hyperplane exists too (Bennett and Mangasarian 1992), and this module constructs one.
"""

import math

import numpy as np

from linsep.numerics.floats import round_up_to_power_of_two
from linsep.solver import Hyperplane, Problem

# An objective of at least this equals 2 within the solver's tolerance.
MIN_EQUAL_MEANS_OBJECTIVE = 2 - 1e-9
# The candidate features are densified, up to this many values.
MAX_DENSE_VALUES = 10_000_000
# Relative differences beyond this many decimals are rounding error.
TIE_DECIMALS = 10


def has_equal_means(problem: Problem, objective: float) -> bool:
    """`objective` is the robust optimum. With a regularizer, or no intercept, it can be 2 for other reasons."""
    return problem.regularizer.is_unconstrained and problem.intercept and objective >= MIN_EQUAL_MEANS_OBJECTIVE


def build_equal_means_hyperplane(problem: Problem) -> Hyperplane | None:
    """Return the axis-aligned optimal hyperplane with the least weighted error, or None if all points are equal.

    Any hyperplane through the common mean with |a.x_i - b| <= 1 for all i has an objective of 2.
    """
    max_feature_count = 1 + MAX_DENSE_VALUES // len(problem.points)
    features = problem.points.find_varying_columns()[:max_feature_count]
    if not len(features):
        return None
    columns = problem.points.take_columns(features).to_array()
    # The robust LP's costs sum to 1 in each class. The clip keeps rounding errors from leaving a column's range.
    mean = np.clip((problem.costs / 2) @ columns, columns.min(axis=0), columns.max(axis=0))
    # Halved, so that the difference cannot overflow.
    half_offsets = columns / 2 - mean / 2
    half_radii = np.abs(half_offsets).max(axis=0)
    # Rounded, so that the order of summation breaks no tie.
    predicted_signs = np.sign((half_offsets / round_up_to_power_of_two(half_radii)).round(TIE_DECIMALS))
    # For each feature: the cost of the rows that a threshold at its mean classifies correctly, minus that of its
    # errors. If that is negative, the opposite direction is better.
    agreements = ((problem.costs * problem.signs) @ predicted_signs).round(TIE_DECIMALS)
    best = int(np.argmax(np.abs(agreements)))
    # |slope| is 1 / (2 half_radius_bound), so that |a.x_i - b| <= 1 holds for every row.
    half_radius_bound = round_up_to_power_of_two(half_radii[best] * (1 + 10.0**-TIE_DECIMALS))
    # Adding 0 turns -0 into 0.
    slope = math.copysign(0.5, agreements[best] + 0.0) / half_radius_bound
    hyperplane = Hyperplane(np.array([slope]), float(slope * mean[best]))
    return hyperplane.expand_columns(features[[best]], problem.points.feature_count)
