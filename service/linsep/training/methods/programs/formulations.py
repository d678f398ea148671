"""Each linear program, as a function from labelled points to a `Problem`, which both the solver and /lp take.

Below, g_i = signs_i (a.x_i - b) is the functional margin of row i.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from linsep.numerics.arrays import Vector
from linsep.points import Points
from linsep.solver import Loss, Problem, Regularizer


@dataclass(frozen=True)
class BinaryData:
    points: Points
    signs: Vector
    """Shape (rows,): +1 for the positive class, and -1 for the negative class."""
    weights: Vector | None = None
    """Shape (rows,). By default 1."""
    margins: Vector | None = None
    """The target of each g_i, shape (rows,). By default 1."""
    scale: Callable[[], Vector] | None = None
    """Returns the scale of each feature, shape (features,)."""
    regularizer: Regularizer | None = None
    """The bounds on the coefficients. By default there are none."""
    intercept: bool = True


def formulate_perceptron(data: BinaryData) -> Problem:
    """Minimize  sum_i weights_i t_i  subject to  g_i + t_i >= margins_i,  t_i >= 0."""
    row_count = len(data.signs)
    costs = np.ones(row_count) if data.weights is None else data.weights
    margins = np.ones(row_count) if data.margins is None else data.margins
    regularizer = data.regularizer or Regularizer.unconstrained(data.points.feature_count)
    return Problem(data.points, data.signs, costs, margins, regularizer, scale=data.scale, intercept=data.intercept)


def formulate_robust(data: BinaryData) -> Problem:
    """Minimize the sum over both classes of the weighted mean of t_i, subject to  g_i + t_i >= 1,  t_i >= 0.

    This is the robust LP of Bennett and Mangasarian (1992).
    """
    class_indices = (data.signs > 0).astype(np.intp)
    if data.weights is None:
        positive_count = np.count_nonzero(class_indices)
        class_sizes = np.maximum([len(class_indices) - positive_count, positive_count], 1)
        costs = (1 / class_sizes).take(class_indices)
    else:
        # Divide by each class's largest weight first, so that the sums cannot overflow.
        class_maxima = np.array([data.weights.max(initial=0, where=class_indices == index) for index in (0, 1)])
        weights = data.weights / class_maxima[class_indices]
        costs = weights / np.bincount(class_indices, weights)[class_indices]
    return formulate_perceptron(replace(data, weights=costs))


def formulate_artificial(data: BinaryData) -> Problem:
    """Minimize t  subject to  g_i + t >= margins_i,  t >= 0."""
    return replace(formulate_perceptron(data), loss=Loss.MINIMAX)


def formulate_gap(data: BinaryData) -> Problem:
    """Minimize  beta - gamma  subject to  a.x >= gamma on one class,  a.x <= beta on the other,  |a_k| scale_k <= 1."""
    problem = formulate_robust(data)
    bounds = 1 / problem.get_feature_scales()
    return replace(problem, loss=Loss.GAP, regularizer=replace(problem.regularizer, lower=-bounds, upper=bounds))


type Formulation = Callable[[BinaryData], Problem]
FORMULATIONS: Mapping[str, Formulation] = {
    "robust": formulate_robust,
    "perceptron": formulate_perceptron,
    "artificial": formulate_artificial,
    "gap": formulate_gap,
}
