"""Combines a model's scores into one vote total or probability for each class."""

from collections.abc import Sequence

import numpy as np

from linsep.numerics.arrays import Matrix, Vector

MAX_LOG_ODDS = 700.0
"""`exp` does not overflow up to this magnitude, and beyond it a probability is 0 or 1 to working precision."""
# Far above any real distance, and small enough that the sum over a class's pairs is finite.
_MAX_DISTANCE = 1e300
# Votes are counted in blocks of about this many scores, which fit in the CPU cache.
_VOTE_BLOCK_SIZE = 1 << 16
_MIN_BLOCK_ROWS = 64


class OneVsOne:
    """The voting rule for c classes with one score for each of their k = c (c - 1) / 2 pairs."""

    def __init__(self, positive: Sequence[int], negative: Sequence[int], norms: Vector) -> None:
        """`positive` and `negative` are the class indices of each score, and `norms` (k,) its coefficients' L2 norm."""
        class_count = max(*positive, *negative) + 1
        self.score_indices = np.zeros((class_count, class_count), np.intp)
        """(c, c), symmetric: the index of the score of two classes."""
        self.score_indices[positive, negative] = np.arange(len(positive))
        self.score_indices[negative, positive] = np.arange(len(positive))
        self.signs = np.zeros((class_count, class_count))
        """(c, c): 1 if the first class is the positive one of the pair, and -1 if it is the negative one."""
        self.signs[positive, negative] = 1
        self.signs[negative, positive] = -1
        is_off_diagonal = self.signs != 0
        self._class_score_indices = self.score_indices[is_off_diagonal].reshape(class_count, -1)
        self._class_signs = self.signs[is_off_diagonal].reshape(class_count, -1, 1)
        self._norms = np.where(norms > 0, norms, np.inf)

    def count_votes(self, scores: Matrix) -> Matrix:
        """Return (n, c) for `scores` (n, k): the number of pairs that each class wins, plus a tie-breaker.

        The tie-breaker is the class's sum of signed distances, scaled into [-1/3, 1/3].
        """
        block_size = max(_VOTE_BLOCK_SIZE // scores.shape[1], _MIN_BLOCK_ROWS)
        if len(scores) > block_size:
            starts = range(0, len(scores), block_size)
            return np.vstack([self.count_votes(scores[start : start + block_size]) for start in starts])
        wins = ((scores > 0).T[self._class_score_indices] == (self._class_signs > 0)).sum(axis=1)
        with np.errstate(over="ignore"):
            distances = (scores / self._norms).clip(-_MAX_DISTANCE, _MAX_DISTANCE)
            distance_sums = self._gather_by_class(distances).sum(axis=1)
        # Scaling each row separately preserves the order of its sums under rounding, in any units.
        max_sums = np.abs(distance_sums).max(axis=0)
        votes: Matrix = wins + distance_sums / np.where(max_sums > 0, 3 * max_sums, 1)
        return votes.T

    def couple_probabilities(self, log_odds: Matrix) -> Matrix:
        """Return class probabilities (n, c) from pairwise `log_odds` (n, k).

        1 / p_i = 1 + sum over j != i of p_j / p_i, normalized to sum to 1 (Price and others 1995).
        """
        log_odds_against = self._gather_by_class(-log_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS))
        unnormalized = 1 / (1 + np.exp(log_odds_against).sum(axis=1))
        probabilities: Matrix = unnormalized / unnormalized.sum(axis=0)
        return probabilities.T

    def _gather_by_class(self, values: Matrix) -> Matrix:
        """Return (c, c - 1, n) for `values` (n, k): the values of each class's pairs, signed in its favor."""
        signed: Matrix = values.T[self._class_score_indices]
        signed *= self._class_signs
        return signed


def sigmoid(log_odds: Vector) -> Vector:
    probabilities: Vector = 1 / (1 + np.exp(np.minimum(-log_odds, MAX_LOG_ODDS)))
    return probabilities


def softmax(logits: Matrix) -> Matrix:
    """Return the softmax of each row of `logits` (n, c), which may be infinite."""
    logits = logits.clip(-_MAX_DISTANCE, _MAX_DISTANCE)
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities: Matrix = exponentials / exponentials.sum(axis=1, keepdims=True)
    return probabilities
