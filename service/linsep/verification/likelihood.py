"""The log-likelihood of a two-class logistic regression, with or without Firth's penalty, independent of `solver`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from linsep.numerics.arrays import Matrix, Vector

_MAX_ITERATIONS = 500
_MAX_HALVINGS = 30
# The ascent ends when the squared Newton decrement is below this.
_ASCENT_TOLERANCE = 1e-11


class LikelihoodPoint(NamedTuple):
    value: float
    gradient: Vector
    information: Matrix
    """With the penalty, that of the data in which each row's count is increased by its leverage."""


@dataclass(frozen=True)
class Likelihood:
    signed_rows: Matrix
    """Shape (rows, coefficients). The rows of the negative class are negated."""
    counts: Vector
    is_penalized: bool

    def evaluate_point(self, coefficients: Vector) -> LikelihoodPoint:
        rows = self.signed_rows
        margins = rows @ coefficients
        probabilities = expit(margins)
        complements = expit(-margins)
        variances = probabilities * complements
        value = -float(self.counts @ np.logaddexp(0, -margins))
        residuals = self.counts * complements
        counts = self.counts
        if self.is_penalized:
            Q, R = np.linalg.qr(rows * np.sqrt(counts * variances)[:, None])
            leverages = np.vecdot(Q, Q)
            value += float(np.log(np.abs(R.diagonal())).sum())
            residuals += leverages * (0.5 - probabilities)
            counts = counts + leverages
        return LikelihoodPoint(value, residuals @ rows, (rows.T * (counts * variances)) @ rows)

    def maximize_at_position(self, start: Vector, contrast: Vector) -> float:
        """Return the value of a local maximum among the points at which `contrast` has the same value as at `start`."""
        free_directions = np.linalg.svd(contrast[None, :])[2][1:]
        coefficients = start
        point = self.evaluate_point(start)
        for _ in range(_MAX_ITERATIONS):
            gradient = free_directions @ point.gradient
            step = np.linalg.lstsq(free_directions @ point.information @ free_directions.T, gradient)[0]
            if not gradient @ step > _ASCENT_TOLERANCE:
                break
            for halving in range(_MAX_HALVINGS):
                candidate = coefficients + step @ free_directions / 2**halving
                candidate_point = self.evaluate_point(candidate)
                if candidate_point.value > point.value:
                    break
            else:
                break
            coefficients = candidate
            point = candidate_point
        return point.value
