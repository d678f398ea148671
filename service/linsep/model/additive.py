"""Maps points to scores, labels and probabilities. Shapes use n rows, d features and k scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from linsep.errors import InvalidData
from linsep.model.multiclass import MAX_LOG_ODDS, OneVsOne, sigmoid, softmax
from linsep.model.terms import ColumnEffect, Curve, CurveTerm, JointTerm, LinearTerm, Table, TableTerm, Term
from linsep.model.terms.joint import JointEffect
from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.points import DensePoints, Points
from linsep.recipe import Recipe
from linsep.recipe.missing_values import ImputedValues

# Limits each array of pairwise scores to a few megabytes.
_SCORE_BLOCK_SIZE = 1 << 18


@dataclass(frozen=True)
class Predictions:
    class_indices: Indices
    """(n,): each point's predicted class."""
    scores: Vector | Matrix
    """(n,) with two classes, and otherwise (n, class count)."""
    probabilities: Vector | Matrix | None
    """(n,), of the positive class, with two classes, and otherwise (n, class count)."""


@dataclass(frozen=True)
class AdditiveModel:
    """k scores, each an intercept plus the sum of the terms, and the rule that maps them to a class."""

    intercepts: Vector
    """(k,)."""
    terms: Sequence[Term]
    """The terms of single columns. The first is the `LinearTerm`."""
    positive: Sequence[int]
    """For each score, the index of the class that it favors."""
    negative: Sequence[int] | None
    """For each score, the index of the opposing class. None if three or more classes have one score each."""
    calibration: Matrix | None = None
    """(k, 2): the slope and the offset that map each score to log odds."""
    threshold: float | None = None
    """With two classes, the probability above which the label is positive. If None, a score above 0 is positive."""
    joint_terms: Sequence[JointTerm] = ()
    """The terms whose effects depend on several columns."""

    @classmethod
    def from_hyperplanes(cls, a: Matrix, b: Vector, positive: Sequence[int], negative: Sequence[int] | None) -> Self:
        """Build the linear model with the scores a @ x - b, for `a` (k, d) and `b` (k,)."""
        return cls(-b, [LinearTerm(a)], positive, negative)

    @property
    def a(self) -> Matrix:
        """(k, d): the weights of the linear term."""
        return self.terms[0].coefficients

    @cached_property
    def b(self) -> Vector:
        """(k,): the offsets, in the convention a @ x - b of a `Hyperplane`."""
        return -self.intercepts

    @property
    def score_count(self) -> int:
        return len(self.intercepts)

    @property
    def is_linear(self) -> bool:
        """Whether each score is described by a hyperplane."""
        return len(self.all_terms) == 1

    @cached_property
    def all_terms(self) -> Sequence[Term | JointTerm]:
        return [*self.terms, *self.joint_terms]

    @cached_property
    def joint_effects(self) -> Sequence[JointEffect]:
        """The effects of all the joint terms. In a list of effects or reasons, they follow the recipe's columns."""
        return [JointEffect(term, index) for term in self.joint_terms for index in range(len(term.effect_columns))]

    @cached_property
    def curves(self) -> Sequence[Curve]:
        """For the verifier, which checks them independently of the term's own methods."""
        return [curve for term in self.terms if isinstance(term, CurveTerm) for curve in term.curves]

    @cached_property
    def tables(self) -> Sequence[Table]:
        return [table for term in self.joint_terms if isinstance(term, TableTerm) for table in term.tables]

    @cached_property
    def one_vs_one(self) -> OneVsOne | None:
        """The voting rule, if there are three or more classes and a score for each pair of them."""
        if self.negative is None or self.score_count == 1:
            return None
        normals = self.a if self.is_linear else np.hstack([term.coefficients for term in self.all_terms])
        return OneVsOne(self.positive, self.negative, np.asarray(np.hypot.reduce(normals, axis=1, initial=0.0)))

    @cached_property
    def zero_score_probability(self) -> float | None:
        """The probability at a score of 0. None unless there is one score, whose probability rises with it."""
        if self.calibration is None or self.score_count > 1 or not self.calibration.item(0) > 0:
            return None
        probability = sigmoid(self.calibration[:, 1]).item()
        return probability if probability < 1 else None

    def count_parameters(self) -> int:
        """Return the number of fitted coefficients in the largest score, without the intercept."""
        return sum(term.count_parameters() for term in self.all_terms)

    def find_used_features(self) -> Mask:
        """Return (k, d): whether each score depends on each feature."""
        is_used = self.terms[0].find_used_features()
        for term in self.all_terms[1:]:
            is_used |= term.find_used_features()
        return is_used

    def write_effects(self, effects: Sequence[ColumnEffect], recipe: Recipe, score_index: int) -> None:
        """Write into each of `effects` the fields that describe its column's contribution to one score."""
        for term in self.terms:
            term.write_effects(effects, recipe, score_index)

    def compute_scores(self, points: Points, first_row: int = 0, imputed: ImputedValues | None = None) -> Matrix:
        """Return the scores (n, k). `first_row` is the input row number of the first point, for error messages."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self.terms[0].compute_scores(points, imputed)
            scores += self.intercepts
            for term in self.all_terms[1:]:
                scores += term.compute_scores(points, imputed)
        if not np.isfinite(scores).all():
            row = first_row + int(np.argwhere(~np.isfinite(scores))[0, 0])
            raise InvalidData(f"Row {row} is so far from the hyperplane that its score overflows. Check its values.")
        return scores

    def classify_scores(self, scores: Matrix, threshold: float | None = None) -> Predictions:
        """Return the predictions for `scores` (n, k). A `threshold` overrides the model's."""
        log_odds = None
        if self.calibration is not None:
            with np.errstate(over="ignore"):
                log_odds = scores * self.calibration[:, 0] + self.calibration[:, 1]
        if self.negative is None:
            return Predictions(scores.argmax(axis=1), scores, None if log_odds is None else softmax(log_odds))
        if self.one_vs_one is not None:
            votes = self.one_vs_one.count_votes(scores)
            probabilities = None if log_odds is None else self.one_vs_one.couple_probabilities(log_odds)
            return Predictions(votes.argmax(axis=1), votes, probabilities)
        probabilities = None if log_odds is None else sigmoid(log_odds[:, 0])
        threshold = self._resolve_threshold(threshold)
        is_positive = scores[:, 0] > 0 if probabilities is None or threshold is None else probabilities > threshold
        # A lookup by the mask's bytes is faster than `np.where`.
        class_indices = np.array([self.negative[0], self.positive[0]]).take(is_positive.view(np.int8))
        return Predictions(class_indices, scores[:, 0], probabilities)

    def predict(
        self, points: Points, threshold: float | None = None, first_row: int = 0, imputed: ImputedValues | None = None
    ) -> Predictions:
        """Score and classify `points`. Pairwise scores are computed in blocks of rows, to bound their memory."""
        block_size = max(1, _SCORE_BLOCK_SIZE // self.score_count)
        if self.one_vs_one is None or len(points) <= block_size:
            return self.classify_scores(self.compute_scores(points, first_row, imputed), threshold)
        blocks = []
        for start in range(0, len(points), block_size):
            rows = np.arange(start, min(start + block_size, len(points)))
            block_imputed = None if imputed is None else imputed.take_rows(rows)
            blocks.append(
                self.classify_scores(self.compute_scores(points.take_rows(rows), first_row + start, block_imputed))
            )
        probabilities = [block.probabilities for block in blocks if block.probabilities is not None]
        return Predictions(
            np.concatenate([block.class_indices for block in blocks]),
            np.concatenate([block.scores for block in blocks]),
            np.concatenate(probabilities) if probabilities else None,
        )

    def predict_one(
        self, points: Points, threshold: float | None, imputed: ImputedValues | None = None
    ) -> tuple[int, float, float | None] | None:
        """Return the class index, score and probability of one dense row with two classes, or else None.

        This is a fast path: NumPy's overhead in `predict` would be a quarter of such a request.
        """
        if self.negative is None or not points.shape[0] == len(self.intercepts) == 1 or type(points) is not DensePoints:
            return None
        point = points.to_array()
        score = self.intercepts.item()
        for term in self.all_terms:
            score += term.score_row(point, imputed)
        if not math.isfinite(score):
            return None
        is_positive = score > 0
        probability = None
        if self.calibration is not None:
            log_odds = score * self.calibration.item(0) + self.calibration.item(1)
            probability = 1 / (1 + math.exp(min(-log_odds, MAX_LOG_ODDS)))
            threshold = self._resolve_threshold(threshold)
            if threshold is not None:
                is_positive = probability > threshold
        return self.positive[0] if is_positive else self.negative[0], score, probability

    def _resolve_threshold(self, override: float | None) -> float | None:
        """Return the probability above which the label is positive, or None if the sign of the score decides.

        At `zero_score_probability` the two rules are equivalent, and only the sign is free of rounding.
        """
        threshold = self.threshold if override is None else override
        if threshold is None or self.zero_score_probability is None:
            return threshold
        # `exp` differs in the last bits between platforms.
        return None if math.isclose(threshold, self.zero_score_probability, rel_tol=1e-15) else threshold
