"""Decides separability for callers that have no solution and need no optimum."""

from dataclasses import replace

import numpy as np

from linsep.numerics.arrays import Mask
from linsep.points import Points
from linsep.separability.redundancy import ReducedProblem
from linsep.separability.stages import certify_conflicting_rows, find_certificate
from linsep.separability.verdict import Verdict
from linsep.solver import Loss, Problem, Regularizer, SolveContext, solve


def build_robust_problem(points: Points, is_positive: Mask, intercept: bool) -> Problem:
    """Return the robust linear program, with no tie-breaking among its optima."""
    costs = 1 / np.bincount(is_positive)[is_positive.astype(np.intp)]
    signs = np.where(is_positive, 1.0, -1.0)
    regularizer = Regularizer.unconstrained(points.feature_count)
    return Problem(points, signs, costs, np.ones(len(costs)), regularizer, intercept=intercept)


def decide_separability(problem: Problem, context: SolveContext) -> Verdict:
    """Return a proved verdict. Its hyperplane need not have the maximum margin."""
    if verdict := certify_conflicting_rows(problem):
        return verdict
    reduced = ReducedProblem.from_problem(problem, context)
    reduced = replace(reduced, problem=reduced.problem.drop_tie_breaking())
    return find_certificate(reduced, context, solve(reduced.problem, context))


def is_separable(problem: Problem, context: SolveContext) -> bool:
    """Return whether the classes are proved separable. False is not proved, which saves the search for a witness."""
    regularizer = Regularizer.unconstrained(problem.points.feature_count)
    unconstrained = replace(problem, loss=Loss.HINGE, regularizer=regularizer, scale=None)
    reduced = ReducedProblem.from_problem(unconstrained, context)
    solution = solve(reduced.problem, context)
    return solution.objective == 0 and bool(find_certificate(reduced, context, solution).separable)
