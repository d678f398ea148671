"""Deterministic work estimates, from the size of each step alone, so that a fit with a work limit is reproducible.

The coefficients are seconds on one core. `dimension` is the length of a hyperplane's coefficient vector.
"""

from collections.abc import Sequence, Sized

from linsep.points import Points


def estimate_search_round(points: Points) -> float:
    """Count only the passes over all rows in one round of the heuristic."""
    return 1e-3 + 3e-9 * points.stored_count + 1e-7 * len(points)


def estimate_newton_descent(step_count: int, hyperplane_count: int, row_count: int, dimension: int) -> float:
    """Newton steps of the heuristic on a batch of hyperplanes. Each step forms one Hessian for each hyperplane."""
    per_hyperplane = row_count * (1e-8 + 1e-9 * dimension + 4e-11 * dimension**2) + 1e-8 * dimension**2
    per_step = 6e-5 + hyperplane_count * per_hyperplane
    return step_count * per_step + 1e-8 * row_count * dimension


def estimate_line_searches(line_count: int, hyperplane_count: int, row_count: int, dimension: int) -> float:
    """Exact line searches of the heuristic, along `line_count` directions. Two count as one Newton step."""
    return estimate_newton_descent(line_count // 2, hyperplane_count, row_count, dimension)


def estimate_pricing_lp(basis_size: int) -> float:
    """One call of `AlternativePolytope.solve_pricing_lp`, whose LP has `basis_size` constraints."""
    return 2e-3 + 2e-7 * basis_size**3


def estimate_pricing_pivots(pivot_count: int, basis_count: int, basis_size: int) -> float:
    """One call of `AlternativePolytope.price_columns`: `pivot_count` pivots from each of `basis_count` bases."""
    return pivot_count * (8e-5 + basis_count * (1e-6 + 1e-7 * basis_size + 3e-9 * basis_size**2))


def estimate_master_lp(pivots_times_rows: int) -> float:
    """One solve of a packing's master problem. `pivots_times_rows` is its pivot count times its constraint count."""
    return 3e-4 + 1e-7 * pivots_times_rows


def estimate_exact_check(leaf: Sequence[tuple[Sized, float]]) -> float:
    """The check in exact arithmetic of each IIS in `leaf`, a node's certificate."""
    return 1e-3 + 5e-7 * sum(len(iis) ** 2 for iis, _ in leaf)
