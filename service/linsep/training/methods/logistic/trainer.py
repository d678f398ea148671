"""Fits logistic regression, and selects its ridge or penalty on held-out rows if either is `auto`."""

from dataclasses import replace
from functools import partial

from linsep.errors import InvalidOption
from linsep.recipe.dataset import Dataset
from linsep.training.features.design import DesignMatrix
from linsep.training.fitted import FittedModel
from linsep.training.methods.logistic.coefficients import build_ridge_fix, explain_missing_table, fit_maximum_likelihood
from linsep.training.methods.logistic.finite_estimates import require_finite_estimates
from linsep.training.methods.logistic.fitting import build_logistic_problem, evaluate_logistic_path, fit_logistic
from linsep.training.methods.trainer import ProgressCallback, Trainer, TrainerResult
from linsep.training.model_selection.candidates import generate_selection_folds, select_candidate
from linsep.training.model_selection.regularization_path import Regularization, compute_logistic_path


class LogisticTrainer(Trainer):
    def fit(self, data: Dataset, report_progress: ProgressCallback, *, is_final: bool) -> TrainerResult:
        build_design = partial(DesignMatrix.from_options, options=self.options)
        design = build_design(data)
        ridge = self.options.ridge
        penalty = self.options.penalty
        if is_final and self.options.is_maximum_likelihood:
            return TrainerResult(self._fit_unregularized(design))
        if ridge != "auto" and penalty != "auto":
            return TrainerResult(fit_logistic(design, Regularization(ridge, penalty), self.context))

        path = compute_logistic_path(build_logistic_problem(design), design, ridge, penalty)
        folds = generate_selection_folds(data, self.options.seed)
        candidates = list(evaluate_logistic_path(folds, build_design, path, self.context))
        best, selection_results = select_candidate(candidates)
        return TrainerResult(best.fit(data), selection_results)

    def _fit_unregularized(self, design: DesignMatrix) -> FittedModel:
        reason = explain_missing_table(design)
        if reason is None:
            require_finite_estimates(design, [{"method": "firth"}, build_ridge_fix(self.options)], self.context)
            return fit_maximum_likelihood(design, self.options, self.context)
        if self.options.reference:
            raise InvalidOption(f"reference requires {reason}. Leave it out.", fixes=[{"reference": []}])
        require_finite_estimates(design, [build_ridge_fix(self.options)], self.context)
        return replace(fit_logistic(design, Regularization(0.0, 0.0), self.context), missing_table_reason=reason)
