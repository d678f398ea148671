"""Searches for a second optimum: other rows, of the same total weight, that a hyperplane can misclassify instead."""

from dataclasses import replace

import numpy as np

from linsep import proof
from linsep.numerics.arrays import Indices, Mask
from linsep.solver import Hyperplane, Problem, SearchLimits, SolveContext, minimize_errors
from linsep.training.methods.fewest_errors.budget import compute_followup_work
from linsep.training.methods.fewest_errors.max_margin import find_correct_rows

# A smaller relative change of the costs would be lost in the search's floating-point sums.
MIN_PERTURBATION = 1e-9


def find_alternative_optimum(
    problem: Problem,
    optimum: Hyperplane,
    misclassified: Mask,
    bounds: proof.ErrorBounds,
    limits: SearchLimits,
    context: SolveContext,
) -> Indices | None:
    """Return the rows that another optimal hyperplane misclassifies. None does not prove that `optimum` is unique.

    Lexicographic perturbation: the rows outside `misclassified` get slightly lower costs, so any other optimum becomes
    an improvement on `optimum`, while one with an additional error does not. The result is checked exactly.
    """
    errors = bounds.sum_weights(misclassified)
    perturbation = max(problem.costs.min() / 4 / float(errors), MIN_PERTURBATION)
    # With one significant digit, the solver's integer weights stay small.
    factor = 1 - float(f"{perturbation:.0e}")
    perturbed = replace(problem, costs=np.where(misclassified, problem.costs, factor * problem.costs))
    limits = replace(
        limits,
        max_work=compute_followup_work(limits),
        report_work=lambda work: None,
        stop_at_first_improvement=True,
    )
    # No bound is reported, so no subsystem needs the exact check.
    result = minimize_errors(perturbed, optimum, limits, lambda iis, flipped_rows: True, context)
    alternative = ~find_correct_rows(problem, result.hyperplane)
    return np.flatnonzero(alternative) if is_alternative(alternative, misclassified, bounds) else None


def is_alternative(rows: Mask, misclassified: Mask, bounds: proof.ErrorBounds) -> bool:
    """Whether `rows` differs from `misclassified`, and has exactly the same total weight."""
    return bounds.sum_weights(rows) == bounds.sum_weights(misclassified) and not np.array_equal(rows, misclassified)
