"""Checks certificates. It shares no code with the solver, so a bug there cannot also affect the check.

A verdict is about the numbers as written: each double represents its shortest decimal. Floating point with a rigorous
error bound decides where it can, and rational arithmetic decides the rest.
"""

from linsep.proof.balance import prove_rows_balance
from linsep.proof.class_scores import find_balancing_weights, find_outscored_row
from linsep.proof.combination import TOLERANCE, compute_relative_residuals
from linsep.proof.common_point import find_common_point_weights
from linsep.proof.duplicates import find_first_occurrences
from linsep.proof.enclosure import find_positive_solution
from linsep.proof.error_bound import ErrorBounds, InvalidBound, Packing
from linsep.proof.hyperplane import compute_rounding_bound, find_misclassified_row
from linsep.proof.near_common_point import find_near_common_point, hulls_meet_within_rounding
from linsep.proof.numbers import UNIT_ROUNDOFF
from linsep.proof.optimum import (
    HingeProgram,
    compute_exact_margins,
    compute_vertex_objective,
    prove_gap_bound,
    prove_hinge_bound,
)
from linsep.proof.optimum_enclosure import enclose_hinge_bound
from linsep.proof.precision import estimate_resolution, is_rounded

__all__ = [
    "TOLERANCE",
    "UNIT_ROUNDOFF",
    "ErrorBounds",
    "HingeProgram",
    "InvalidBound",
    "Packing",
    "compute_exact_margins",
    "compute_relative_residuals",
    "compute_rounding_bound",
    "compute_vertex_objective",
    "enclose_hinge_bound",
    "estimate_resolution",
    "find_balancing_weights",
    "find_common_point_weights",
    "find_first_occurrences",
    "find_misclassified_row",
    "find_near_common_point",
    "find_outscored_row",
    "find_positive_solution",
    "hulls_meet_within_rounding",
    "is_rounded",
    "prove_gap_bound",
    "prove_hinge_bound",
    "prove_rows_balance",
]
