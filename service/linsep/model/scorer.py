"""A loaded model: its input schema and its scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from linsep.errors import InvalidOption
from linsep.model.additive import AdditiveModel
from linsep.model.distributions import TrainingDistributions
from linsep.model.documents import read_additive_model
from linsep.model.feature_groups import FeatureGroups
from linsep.model.input_schema import InputSchema
from linsep.model.reasons import Reasons, find_reason_words, find_reasons
from linsep.points import Points
from linsep.recipe.missing_values import ImputedValues
from linsep.recipe.names import find_longest_name
from linsep.schemas.model import Model, Note

type Answers = dict[str, list[Any]]
"""The fields of a `Prediction` that have an entry for each row."""

_NO_AVERAGE_NOTE = Note(
    code="no-average",
    message="This model has no means of its training rows, so its reasons are measured against a row of zeros. "
    "Fit it again to measure them against the average row.",
)

# Approximate costs in nanoseconds. Only their order of magnitude matters.
_PRODUCT_COST = 0.5
_CHARACTER_COST = 8
_FEATURE_COST = 4
_DERIVED_FEATURE_COST = 10
_SCORE_COST = 40
_SORTED_VALUE_COST = 100
_OUTPUT_NUMBER_COST = 100
_REASON_COST = 600
_TEXT_BYTE_COST = 1000
# A single row is scored from its nonzero features, which for a short text are at most about this fraction.
_SINGLE_TEXT_DENSITY = 0.05
# The candidates for a sparse row's reasons include the nonzero features of its whole block, of about this many rows.
_SPARSE_BLOCK_ROWS = 100


@dataclass(frozen=True)
class Scorer:
    input_schema: InputSchema
    additive_model: AdditiveModel
    distributions: TrainingDistributions | None = None

    @classmethod
    def from_document(cls, document: Model) -> Self:
        schema = InputSchema.from_document(document)
        model = read_additive_model(document, schema.recipe)
        summaries = document.distributions
        distributions = None if summaries is None else TrainingDistributions(summaries, schema.recipe)
        return cls(replace(schema, used=model.find_used_features().any(axis=0)), model, distributions)

    def check_threshold(self) -> None:
        """Raise `InvalidOption` unless the model accepts the option `threshold`."""
        class_count = len(self.input_schema.classes)
        if class_count > 2:
            raise InvalidOption(f"threshold requires two classes, and this model has {class_count}. Leave it out.")
        if self.additive_model.calibration is None:
            raise InvalidOption(
                "threshold is a probability, and this model has no calibration. "
                "Leave it out, or fit the model again with probabilities=true or method=auto."
            )

    def get_reason_notes(self) -> list[Note]:
        return [_NO_AVERAGE_NOTE] if self.input_schema.recipe.means is None else []

    def predict(
        self,
        points: Points,
        threshold: float | None = None,
        explain: int = 0,
        first_row: int = 0,
        imputed: ImputedValues | None = None,
    ) -> Answers:
        """Predict one block of rows, with `explain` reasons each. `first_row` is the input row number of the first."""
        classes = self.input_schema.classes
        single = None if explain else self.additive_model.predict_one(points, threshold, imputed)
        if single is not None:
            class_index, score, probability = single
            answers: Answers = {"labels": [classes[class_index]], "scores": [score]}
            if probability is not None:
                answers["probabilities"] = [probability]
            return answers

        predictions = self.additive_model.predict(points, threshold, first_row, imputed)
        answers = {
            "labels": list(map(classes.__getitem__, predictions.class_indices.tolist())),
            "scores": predictions.scores.tolist(),
        }
        if predictions.probabilities is not None:
            answers["probabilities"] = predictions.probabilities.tolist()
        if explain:
            means = self.input_schema.recipe.means
            reasons = find_reasons(
                self.additive_model, self._feature_groups, means, points, imputed, predictions, explain
            )
            names = self._effect_names
            answers["reasons"] = [
                [{"column": names[index], "contribution": value} for index, value in zip(*row, strict=True)]
                for row in zip(reasons.effect_indices.tolist(), reasons.contributions.tolist(), strict=True)
            ]
            self._add_reason_words(answers["reasons"], points, reasons)
            if reasons.rivals is not None:
                answers["rivals"] = list(map(classes.__getitem__, reasons.rivals.tolist()))
        return answers

    def _add_reason_words(self, documents: list[list[dict[str, Any]]], points: Points, reasons: Reasons) -> None:
        """Add `words` to each of the `Reason` `documents` whose column is free text."""
        recipe = self.input_schema.recipe
        for column in recipe.texts:
            words_by_row = find_reason_words(self.additive_model, recipe, column, points, reasons)
            for row_documents, words in zip(documents, words_by_row, strict=True):
                for document in row_documents:
                    if document["column"] == column:
                        document["words"] = words

    def estimate_request_cost(self, row_count: int, explain: int, byte_count: int) -> float:
        """Estimate the nanoseconds to predict `row_count` rows from a body of `byte_count` bytes of JSON."""
        recipe = self.input_schema.recipe
        if not recipe.texts:
            return row_count * self.estimate_row_cost(explain)
        stored_count = len(recipe.features) * _SINGLE_TEXT_DENSITY if row_count == 1 else None
        return row_count * self.estimate_row_cost(explain, stored_count) + _TEXT_BYTE_COST * byte_count

    def estimate_row_cost(self, explain: int = 0, stored_count: float | None = None) -> float:
        """Estimate the nanoseconds to compute and serialize one row's prediction. It also bounds the row's memory.

        `stored_count` is the mean number of stored values in a sparse row.
        """
        score_count, feature_count = self.additive_model.a.shape
        if stored_count is None:
            stored_count = feature_count
        scoring_cost: float = self._fixed_cost + (score_count * _PRODUCT_COST + _FEATURE_COST) * stored_count
        if not explain:
            return scoring_cost
        reason_count = min(explain, len(self._effect_names))
        output_cost = reason_count * (_REASON_COST + _CHARACTER_COST * self._max_name_length)
        sorted_count = int(feature_count)
        if self.input_schema.recipe.is_identity:
            sorted_count = min(sorted_count, int(_SPARSE_BLOCK_ROWS * (stored_count + 1 + score_count * explain)))
        sorted_count += len(self.additive_model.joint_effects)
        return 2 * scoring_cost + _SORTED_VALUE_COST * sorted_count + output_cost

    @cached_property
    def _fixed_cost(self) -> float:
        model = self.additive_model
        classes = self.input_schema.classes
        derived_count = sum(term.derived_feature_count for term in model.all_terms)
        output_count = 1 if model.score_count == 1 else len(classes)
        if model.calibration is not None:
            output_count *= 2
        return (
            model.score_count * (_PRODUCT_COST * derived_count + _SCORE_COST)
            + _CHARACTER_COST * max(len(str(label)) for label in classes)
            + _DERIVED_FEATURE_COST * derived_count
            + _OUTPUT_NUMBER_COST * output_count
        )

    @cached_property
    def _max_name_length(self) -> int:
        return len(find_longest_name(self._effect_names))

    @cached_property
    def _effect_names(self) -> Sequence[str]:
        joint_names = [effect.name for effect in self.additive_model.joint_effects]
        return [*self.input_schema.columns, *joint_names] if joint_names else self.input_schema.columns

    @cached_property
    def _feature_groups(self) -> FeatureGroups:
        return FeatureGroups(self.input_schema.recipe)
