"""The two fits that report `coefficients`: maximum likelihood, which is `ridge=0`, and `method=firth`."""

from dataclasses import replace

import numpy as np

from linsep.errors import Fix, IllConditioned, InvalidData, InvalidOption, TooLarge
from linsep.numerics.arrays import Vector
from linsep.recipe.dataset import Dataset
from linsep.schemas.options import FitOptions
from linsep.solver import (
    Hyperplane,
    Inference,
    NumericalFailure,
    SolveContext,
    compute_wald_inference,
    solve,
    solve_firth,
)
from linsep.training.features.design import DesignMatrix
from linsep.training.fitted import CoefficientTable, FittedModel
from linsep.training.methods.logistic.fitting import build_log_odds_model, build_logistic_model, build_logistic_problem
from linsep.training.methods.logistic.reference_coding import MAX_CODED_FEATURES, ReferenceCoding, can_code_features
from linsep.training.methods.trainer import ProgressCallback, Trainer, TrainerResult
from linsep.training.rows.observations import get_weights


class FirthTrainer(Trainer):
    def fit(self, data: Dataset, report_progress: ProgressCallback, *, is_final: bool) -> TrainerResult:
        design = DesignMatrix.from_options(data, self.options)
        if not can_code_features(design.points):
            raise TooLarge(
                f"method=firth takes at most {MAX_CODED_FEATURES:,} features; the data has "
                f"{design.points.feature_count:,}. Use fewer columns, or method=logistic.",
                fixes=[{"method": "logistic", **build_ridge_fix(self.options)}],
            )
        problem = build_logistic_problem(design)
        # No score depends on the references, and a fold may lack the requested ones.
        coding = ReferenceCoding.from_design(design, problem, self.options.references if is_final else (), self.context)
        if not coding.basis.dimension:
            raise InvalidData("With intercept=false and every feature 0 in all rows, there is nothing to estimate.")
        try:
            fit = solve_firth(problem, coding.basis, get_weights(data), self.context, with_inference=is_final)
        except NumericalFailure as failure:
            raise IllConditioned(
                f"method=firth did not converge: {failure.outcome}. Check the columns and the weights for extreme "
                "values, or use method=logistic."
            ) from failure
        fitted = build_log_odds_model(design, fit.hyperplane.a[None, :], np.array([fit.hyperplane.b]))
        table = fit.inference and _build_table(design, coding, fit.hyperplane, fit.inference)
        return TrainerResult(replace(fitted, method="firth", objective=fit.objective, coefficient_table=table))


def fit_maximum_likelihood(design: DesignMatrix, options: FitOptions, context: SolveContext) -> FittedModel:
    """The estimates must be finite, and `explain_missing_table` must give no reason."""
    problem = build_logistic_problem(design)
    coding = ReferenceCoding.from_design(design, problem, options.references, context)
    # The solver needs at least one column, and gives a constant one weight 0.
    columns = coding.basis.columns if len(coding.basis.columns) else np.arange(1)
    solution = solve(problem.take_columns(columns), context).expand_columns(columns, design.points.feature_count)
    inference = compute_wald_inference(problem, coding.basis, get_weights(design.data), solution.hyperplane, context)
    return replace(
        build_logistic_model(design, solution),
        objective=solution.objective,
        optimum=solution,
        penalty=0.0,
        ridge=0.0,
        coefficient_table=_build_table(design, coding, solution.hyperplane, inference),
    )


def explain_missing_table(design: DesignMatrix) -> str | None:
    """Return what a table of coefficients needs and `design` lacks, or None."""
    if len(design.data.classes) > 2:
        return f"two classes; the data has {len(design.data.classes)}"
    if design.directions is not None:
        return "a fit without increasing and decreasing"
    if design.tables:
        return "a fit without interactions"
    if not can_code_features(design.points):
        return f"at most {MAX_CODED_FEATURES:,} features; the data has {design.points.feature_count:,}"
    return None


def build_ridge_fix(options: FitOptions) -> Fix:
    """Return the options that turn a fit with `coefficients` into one with a ridge."""
    return {"ridge": "auto", "reference": []} if options.reference else {"ridge": "auto"}


def require_two_classes(data: Dataset, options: FitOptions) -> None:
    if options.method == "firth" and len(data.classes) > 2:
        raise InvalidOption(
            f"method=firth requires two classes; the data has {len(data.classes)}. Fit one class against the rest, or "
            "use method=logistic.",
            fixes=[{"method": "logistic", **build_ridge_fix(options)}],
        )


def _build_table(
    design: DesignMatrix, coding: ReferenceCoding, hyperplane: Hyperplane, inference: Inference
) -> CoefficientTable:
    basis = coding.basis
    names = design.list_feature_names()
    features = np.sort(np.append(basis.columns, coding.aliased))
    # The intercept is first in the table, and last in the basis.
    first_row = int(basis.intercept)
    rows = np.append(first_row + features.searchsorted(basis.columns), np.arange(first_row))

    def reorder_values(values: Vector) -> Vector:
        column = np.full(first_row + len(features), np.nan)
        column[rows] = values
        return column

    return CoefficientTable(
        has_intercept=basis.intercept,
        features=[names[index] for index in features.tolist()],
        estimates=reorder_values(basis.extract_coefficients(hyperplane)),
        inference=Inference(*map(reorder_values, inference)),
        references=[names[index] for index in coding.references.tolist()],
    )
