"""Writes the document of a trained model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, cast

import numpy as np

from linsep.model import AdditiveModel, Predictions
from linsep.numerics.arrays import Matrix, Vector
from linsep.numerics.floats import MAX_FLOAT
from linsep.recipe.dataset import Dataset
from linsep.recipe.expanded_dataset import ExpandedDataset
from linsep.reporting.certificates import build_certificate, list_redundant_features
from linsep.reporting.coefficients import build_coefficient_notes, build_coefficients
from linsep.reporting.columns import write_column_fields
from linsep.reporting.distributions import summarize_distributions
from linsep.reporting.effects import write_score_fields
from linsep.reporting.error_counts import build_error_count_fields, build_error_count_notes
from linsep.reporting.evaluation import build_cross_validation
from linsep.reporting.joint import build_omitted_pairs_notes, build_pairwise_notes, write_joint_fields
from linsep.reporting.notes.degree import build_degree_notes
from linsep.reporting.notes.diagnostics import (
    build_leak_notes,
    build_separable_on_all_note,
    build_separation_notes,
    build_sign_notes,
)
from linsep.reporting.notes.generalization import build_generalization_notes
from linsep.reporting.notes.hyperplanes import build_last_digits_notes, build_optimality_notes, build_program_notes
from linsep.reporting.notes.pairs import add_pair_prefix, limit_repeated_notes
from linsep.reporting.notes.predictions import build_unpredicted_notes, build_worst_rows_note, summarize_training_errors
from linsep.reporting.notes.verdict import build_curve_notes, build_verdict_notes
from linsep.reporting.optimum import build_optimum_certificate
from linsep.schemas.compact import MAX_UNABRIDGED_LENGTH
from linsep.schemas.error_bound import ERROR_COUNT_FIELDS
from linsep.schemas.model import FittedMethod, Model, Note, Pair, SolverStep, Training
from linsep.schemas.optimum import OptimumCertificate
from linsep.schemas.options import FitOptions
from linsep.solver import Step
from linsep.training.analysis.diagnostics import FitDiagnostics
from linsep.training.analysis.verdicts import PairVerdict
from linsep.training.fitted import FittedModel, PairFit
from linsep.training.pipeline import TrainingResult


def build_model_document(
    data: Dataset, options: FitOptions, result: TrainingResult, diagnostics: FitDiagnostics, steps: Sequence[Step]
) -> Model:
    """`data` is the training set, and `steps` is the solver's trace. The document has no `model_id`."""
    fitted = result.fitted
    additive_model = fitted.additive_model
    scores = additive_model.compute_scores(data.points)
    predictions = additive_model.classify_scores(scores)
    written_scores = write_score_fields(additive_model, data)

    pairs = []
    pair_notes: list[Note] = []
    for index, pair_verdict in enumerate(result.verdicts):
        writer = _PairWriter(
            data,
            options,
            additive_model,
            index,
            pair_verdict,
            pair_fit=fitted.pair_fits[index] if fitted.pair_fits else None,
            margins=_compute_pair_margins(additive_model, scores, index, pair_verdict),
        )
        pairs.append(writer.build_pair(written_scores.pairs[index]))
        pair_notes += add_pair_prefix(data, pair_verdict.pair, writer.build_notes(diagnostics))
    if result.joint is not None and not pairs:
        pair_notes += build_omitted_pairs_notes(data, result.joint, options.method)

    verdicts = [pair_verdict.verdict for pair_verdict in result.verdicts]
    separable = result.separable
    training = summarize_training_errors(data, predictions)
    cross_validation = build_cross_validation(result.fold_results, options) if result.fold_results else None
    notes = [
        *data.notes,
        *limit_repeated_notes(pair_notes),
        *build_leak_notes(diagnostics.leaking_columns),
        *build_pairwise_notes(len(data.classes), separable, result.joint, options.degree),
        *build_curve_notes(additive_model, separable),
        *build_separation_notes(data, fitted.method, diagnostics.separation),
        *build_coefficient_notes(data, fitted),
        *build_sign_notes(data, additive_model, diagnostics.sign_conflict),
        *_build_error_notes(data, options, fitted, predictions, training, separable),
        *build_optimality_notes(fitted.optimum, options),
        *build_degree_notes(data, options, (pair.problem for pair in result.verdicts if pair.verdict.witness)),
        *build_generalization_notes(data, options, result, scores, training.errors, cross_validation),
    ]
    table = fitted.coefficient_table
    if table is not None:
        options = options.model_copy(update={"reference": list(table.references) or None})
    is_used = np.logical_or.reduce(additive_model.find_used_features())
    return Model(
        model_id=None,
        created_at=datetime.now(UTC),
        method=cast(FittedMethod, fitted.method),
        **write_column_fields(data, options, is_used),
        **written_scores.model,
        distributions=summarize_distributions(data, written_scores.model["effects"], is_used),
        **_build_pair_fields(pairs),
        separable=separable,
        **write_joint_fields(data, result.joint, additive_model),
        objective=fitted.objective,
        redundant=list_redundant_features(data, verdicts) if verdicts else None,
        penalty=fitted.penalty if options.penalty or fitted.penalty else None,
        ridge=fitted.ridge,
        coefficients=None if table is None else build_coefficients(table),
        scaling=fitted.scaling,
        selected=fitted.get_selected_features(data),
        search=_describe_search(fitted),
        cross_validation=cross_validation,
        training=training,
        solver=[SolverStep.model_validate(vars(step) | {"seconds": round(step.seconds, 6)}) for step in steps],
        notes=notes,
    )


@dataclass(frozen=True)
class _PairWriter:
    """Writes the fields and the notes of the pair of classes at `index`."""

    data: Dataset
    options: FitOptions
    additive_model: AdditiveModel
    index: int
    pair_verdict: PairVerdict
    pair_fit: PairFit | None
    """None for logistic regression."""
    margins: Vector | None
    """The functional margins of the pair's rows. None if the model has a score for each class, not for each pair."""

    @property
    def coefficients(self) -> Vector | None:
        """The normal of the pair's hyperplane, if its score is linear."""
        if self.margins is None or not self.additive_model.is_linear or isinstance(self.data, ExpandedDataset):
            return None
        coefficients: Vector = self.additive_model.a[self.index]
        return coefficients

    def build_pair(self, written_score: dict[str, Any]) -> Pair:
        pair = self.pair_verdict.pair
        verdict = self.pair_verdict.verdict
        # A large model does not repeat its coefficients in the certificate.
        is_abridged = self.additive_model.a.size > MAX_UNABRIDGED_LENGTH
        return Pair(
            positive=self.data.classes[pair.positive],
            negative=self.data.classes[pair.negative],
            separable=verdict.separable,
            objective=self.pair_fit.objective if self.pair_fit else None,
            margin=self._compute_geometric_margin() if verdict.separable else None,
            certificate=build_certificate(self.data, pair, verdict, self.coefficients if is_abridged else None),
            optimum_certificate=self._build_optimum_certificate(),
            redundant=list_redundant_features(self.data, [verdict]) or None,
            penalty=self.pair_fit.penalty if self.pair_fit and self.options.penalty else None,
            **written_score,
            **build_error_count_fields(self.data, self.pair_fit),
        )

    def build_notes(self, diagnostics: FitDiagnostics) -> Iterator[Note]:
        pair_fit = self.pair_fit
        yield from build_verdict_notes(self.data, self.pair_verdict, self.options.method)
        if self.index in diagnostics.separable_on_all_features:
            yield build_separable_on_all_note()
        if self.margins is None:
            return
        if pair_fit and pair_fit.error_count:
            yield from build_error_count_notes(self.data, self.options, pair_fit, pair_fit.error_count)
        elif pair_fit:
            yield from build_program_notes(pair_fit, self.margins, self.options)
        if self.coefficients is not None:
            points = self.pair_verdict.pair.problem.points
            yield from build_last_digits_notes(
                self.data.features, points, self.coefficients, self.margins, self.options
            )

    def _build_optimum_certificate(self) -> OptimumCertificate | None:
        fit = self.pair_fit
        if fit is None or fit.optimum is None or fit.error_count or self.margins is None:
            return None
        if self.additive_model.tables:
            # The document does not have the basis in which the tables were fitted.
            return None
        return build_optimum_certificate(self.data, fit.pair, fit.optimum, self.margins)

    def _compute_geometric_margin(self) -> float | None:
        """Return min_i g_i / ||a||, or None unless the pair's score is a hyperplane that separates its rows."""
        coefficients = self.coefficients
        if coefficients is None or self.margins is None or not self.margins.min() > 0:
            return None
        # Scaled, so that the norm cannot overflow.
        scale = np.abs(coefficients).max()
        return min(float(self.margins.min() / np.linalg.norm(coefficients / scale) / scale), MAX_FLOAT)


def _compute_pair_margins(
    additive_model: AdditiveModel, scores: Matrix, index: int, pair_verdict: PairVerdict
) -> Vector | None:
    if additive_model.negative is None:
        return None
    pair = pair_verdict.pair
    pair_scores = scores[:, 0] if scores.shape[1] == 1 else scores[pair.rows, index]
    return pair.problem.signs * pair_scores


def _build_pair_fields(pairs: list[Pair]) -> dict[str, Any]:
    """With two classes, the fields of the only pair are at the top level of the document."""
    if len(pairs) != 1:
        return {"pairs": pairs or None, "positive": None, "margin": None, "certificate": None}
    names = ("positive", "margin", "certificate", "optimum_certificate", *ERROR_COUNT_FIELDS)
    return {"pairs": None} | {name: getattr(pairs[0], name) for name in names}


def _build_error_notes(
    data: Dataset,
    options: FitOptions,
    fitted: FittedModel,
    predictions: Predictions,
    training: Training,
    separable: bool | None,
) -> list[Note]:
    notes = list(build_unpredicted_notes(data, options, fitted.additive_model, predictions))
    if training.worst_rows:
        is_constrained = options.increasing or options.decreasing or fitted.feature_selection
        has_other_cause = bool(separable or notes or is_constrained or options.threshold is not None)
        notes.append(build_worst_rows_note(training.worst_rows, training.errors, training.rows, has_other_cause))
    return notes


def _describe_search(fitted: FittedModel) -> Literal["exact", "heuristic"] | None:
    if fitted.feature_selection is None:
        return None
    return "exact" if fitted.feature_selection.is_exact else "heuristic"
