"""The negative log-likelihood of logistic regression, and its derivatives with respect to the scores."""

import numpy as np

from linsep.numerics.arrays import Matrix, Vector
from linsep.solver.problem import Problem


class LogisticLoss:
    """-sum_i costs_i log p_i, where p_i is the softmax probability of row i's class.

    Scores and derivatives have shape (k, m), for k hyperplanes and m rows. With two classes k is 1, and the negative
    class has an implicit score of 0. Otherwise k is the class count. Derivatives are at the last evaluated scores.
    """

    def __init__(self, problem: Problem) -> None:
        self._costs = problem.costs
        if problem.codes is None:
            self._one_hot_labels = (problem.signs > 0)[None, :]
        else:
            self._one_hot_labels = problem.codes == np.arange(problem.class_count)[:, None]
        self.hyperplane_count = len(self._one_hot_labels)
        self._probabilities: Matrix

    def evaluate_scores(self, scores: Matrix) -> float:
        """Return the loss, and store the probabilities. Subtracting each row's largest score prevents overflow."""
        if self.hyperplane_count == 1:
            max_scores = np.maximum(scores[0], 0)
            # Of the two classes' exponentials, the larger is 1.
            smaller = np.exp(-np.abs(scores[0]))
            exponentials = np.maximum(smaller, scores > 0)
            normalizers = 1 + smaller
        else:
            max_scores = scores.max(axis=0)
            exponentials = np.exp(scores - max_scores)
            normalizers = exponentials.sum(axis=0)
        self._probabilities = exponentials / normalizers
        label_scores = (scores * self._one_hot_labels).sum(axis=0)
        return float(self._costs @ (np.log(normalizers) + (max_scores - label_scores)))

    def compute_gradient(self) -> Matrix:
        """Return costs_i (p_i - y_i) for each row's probabilities p_i and one-hot label y_i."""
        return self._costs * (self._probabilities - self._one_hot_labels)

    def compute_curvatures(self) -> Matrix:
        """Return the diagonal of each row's Hessian H_i = costs_i (diag(p_i) - p_i p_i')."""
        return self._costs * self._probabilities * (1 - self._probabilities)

    def multiply_hessian(self, score_changes: Matrix) -> Matrix:
        """Return H_i score_changes_i for each row."""
        weighted = self._probabilities * score_changes
        product: Matrix = self._costs * (weighted - self._probabilities * weighted.sum(axis=0))
        return product

    def compute_duals(self) -> Vector:
        """Return costs_i times the probability of the classes other than row i's, of shape (m,)."""
        duals: Vector = np.abs(self.compute_gradient()).sum(axis=0) / min(self.hyperplane_count, 2)
        return duals
