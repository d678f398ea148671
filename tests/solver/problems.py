"""Builds and solves a `Problem` directly, with no training code."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from linsep.points import DensePoints, SparsePoints
from linsep.runtime.deadline import Deadline
from linsep.solver import Problem, Regularizer, RobustScaler, SolveContext, solve
from linsep.solver.scaling.standard_form import StandardForm


def build_problem(values, labels, **fields):
    """Return the hinge loss of the `robust` method, with standardized tie-breaking. `fields` override its fields."""
    labels = np.asarray(labels, dtype=np.intp)
    points = SparsePoints(values) if sparse.issparse(values) else DensePoints(np.asarray(values, dtype=float))
    problem = Problem(
        points,
        signs=2.0 * labels - 1,
        costs=1 / np.bincount(labels)[labels],
        target_margins=np.ones(len(labels)),
        regularizer=Regularizer.unconstrained(points.feature_count),
        scale=lambda: points.column_scales,
    )
    return replace(problem, **fields)


def add_bounds(problem, lower, upper):
    return replace(problem, regularizer=replace(problem.regularizer, lower=lower, upper=upper))


def build_form(problem):
    return StandardForm(problem, RobustScaler.fit(problem.points))


def create_context():
    return SolveContext(Deadline())


def solve_problem(problem, **options):
    with np.errstate(all="ignore"):
        return solve(problem, create_context(), **options)


def get_outcomes(steps):
    return {step.name: step.outcome for step in steps}
