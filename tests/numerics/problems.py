"""Builds solver problems from arrays, and solves the maximum-margin problem with SciPy."""

from dataclasses import replace

import numpy as np
from scipy.optimize import LinearConstraint, minimize

from linsep.points import DensePoints, Points
from linsep.runtime.deadline import Deadline
from linsep.solver import Problem, Regularizer, SolveContext


def make_problem(points, signs, loss, **fields):
    """Return a problem with equal costs that sum to 1, unit margins and no regularizer, unless `fields` sets them."""
    if not isinstance(points, Points):
        points = DensePoints(np.asarray(points, dtype=float))
    row_count, feature_count = points.shape
    costs = np.full(row_count, 1 / row_count)
    regularizer = Regularizer.unconstrained(feature_count)
    return replace(Problem(points, np.asarray(signs, float), costs, np.ones(row_count), regularizer, loss), **fields)


def make_context():
    return SolveContext(Deadline())


def run_method(method, problem, start=None):
    """Return the solution of `method`, and the outcome of each step by name."""
    context = make_context()
    solution = method(problem, context, start)
    return solution, {step.name: step.outcome for step in context.trace.get_steps()}


def generate_separable(row_count, feature_count, seed=0):
    """Return Gaussian points and their signs, with a margin of at least 0.1 around a random hyperplane."""
    random = np.random.default_rng(seed)
    points = random.standard_normal((row_count, feature_count))
    normal = random.standard_normal(feature_count)
    normal /= np.linalg.norm(normal)
    signs = np.where(points @ normal > np.median(points @ normal), 1.0, -1.0)
    return points + 0.1 * np.outer(signs, normal), signs


def solve_hard_margin_svm(points, signs, margins=1.0):
    """Return (a, b) of the maximum-margin hyperplane as one vector, by SLSQP."""
    G = np.column_stack([points, -np.ones(len(points))]) * signs[:, None]
    result = minimize(
        lambda w: (w[:-1] @ w[:-1] / 2, np.append(w[:-1], 0)),
        np.zeros(G.shape[1]),
        jac=True,
        constraints=LinearConstraint(G, margins),
        method="SLSQP",
        options={"ftol": 1e-11, "maxiter": 500},
    )
    assert result.success, result.message
    return result.x
