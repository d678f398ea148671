"""Turns a candidate hyperplane into one that is proved to separate, with readable coefficients."""

import math

import numpy as np

from linsep import proof
from linsep.numerics.floats import EPSILON, round_up_to_power_of_two
from linsep.solver import Hyperplane, Problem

# Coefficients are snapped to short decimals only for small inputs, whose hyperplanes people read.
MAX_SNAPPED_FEATURES = 50
MAX_SNAPPED_CELLS = 5000
SNAPPED_DIGITS = 9
# Snapping changes no score by more than this fraction of a target margin.
SNAP_TOLERANCE = 1e-12
# If a score's rounding error exceeds this fraction of its target margin, only exact scaling is tried.
MAX_RELATIVE_ERROR = 1e-7
# Exact scaling gives every row at least this multiple of its target margin, which leaves 1 after rounding errors.
SAFETY_FACTOR = 1.4


def is_proved_separating(problem: Problem, hyperplane: Hyperplane) -> bool:
    return proof.find_misclassified_row(problem.points, problem.signs, hyperplane.a, hyperplane.b) is None


def certify_hyperplane(problem: Problem, hyperplane: Hyperplane) -> Hyperplane | None:
    """Return a multiple of `hyperplane` that is proved to separate, or None.

    Where possible, it is scaled so that every row reaches its target margin.
    """
    hyperplane = snap_coefficients(problem, hyperplane)
    margin_ratios = problem.compute_margins(hyperplane) / problem.target_margins
    nearest_row = int(np.argmin(margin_ratios))
    min_ratio = float(margin_ratios[nearest_row])
    if not 0 < min_ratio < math.inf:
        return None
    magnitude = np.abs(problem.points.get_row(nearest_row)) @ np.abs(hyperplane.a) + abs(hyperplane.b)
    relative_error = 4 * EPSILON * magnitude / problem.target_margins[nearest_row]
    # Scaling by a power of two is exact, so it cannot move the hyperplane.
    exactly_scaled = hyperplane.scale_by(float(round_up_to_power_of_two(np.array(SAFETY_FACTOR / min_ratio))))
    if relative_error > MAX_RELATIVE_ERROR:
        candidates = [exactly_scaled, hyperplane]
    elif min_ratio >= 1:
        candidates = [hyperplane]
    else:
        candidates = [hyperplane.scale_by((1 + relative_error) / min_ratio), exactly_scaled, hyperplane]
    return next((candidate for candidate in candidates if is_proved_separating(problem, candidate)), None)


def snap_coefficients(problem: Problem, hyperplane: Hyperplane) -> Hyperplane:
    """Replace each coefficient that is within rounding error of 0 or of a short decimal by that value."""
    coefficients = np.append(hyperplane.a, hyperplane.b)
    if problem.points.stored_count <= MAX_SNAPPED_CELLS and len(hyperplane.a) <= MAX_SNAPPED_FEATURES:
        column_max_abs = np.append(problem.points.compute_column_max_abs(), 1)
        score_scale = min(problem.target_margins.min(), (np.abs(coefficients) * column_max_abs).max())
        tolerances = SNAP_TOLERANCE * score_scale / len(coefficients) / column_max_abs
        decimals = np.array([float(f"{value:.{SNAPPED_DIGITS}g}") for value in coefficients])
        snapped = np.where(np.abs(decimals - coefficients) < tolerances, decimals, coefficients)
        coefficients = np.where(np.abs(coefficients) < tolerances, 0, snapped)
    # Adding 0 turns -0 into 0.
    return Hyperplane(coefficients[:-1] + 0.0, float(coefficients[-1]) + 0.0)
