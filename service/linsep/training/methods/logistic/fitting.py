"""Logistic regression with a given regularization, or along a regularization path.

These functions convert a `DesignMatrix`, whose columns are the features and the ramps of any curves, to the solver's
`Problem`, and its `Solution` to a `FittedModel`. With scale = `design.compute_scales()`, they minimize

    weighted mean of -log p_i  +  ridge sum_k (scale_k a_k)^2  +  penalty sum_k scale_k |a_k|

where p_i is the predicted probability of row i's class.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from linsep.numerics.arrays import Matrix, Vector
from linsep.recipe.dataset import Dataset
from linsep.solver import Loss, Problem, Regularizer, Solution, SolveContext, solve, solve_logistic_path
from linsep.training.features.design import DesignMatrix
from linsep.training.fitted import FittedModel
from linsep.training.methods.programs.pairs import compute_signs, list_class_pairs
from linsep.training.model_selection.candidates import Candidate
from linsep.training.model_selection.folds import Fold
from linsep.training.model_selection.path_search import evaluate_path
from linsep.training.model_selection.regularization_path import Regularization, RegularizationPath
from linsep.training.rows.observations import compute_effective_size


def build_logistic_problem(design: DesignMatrix) -> Problem:
    """Return the problem with the sign constraints of `design`, and no ridge or penalty. Its costs sum to 1.

    With three or more classes the loss is multinomial, and `codes` replaces `signs`.
    """
    data = design.data
    row_count = len(data.codes)
    positive, _ = list_class_pairs(data.classes, design.options.positive)[0]
    problem = Problem(
        design.points,
        signs=compute_signs(data.codes, positive),
        costs=data.normalize_weights(),
        target_margins=np.ones(row_count),
        regularizer=design.build_regularizer(),
        loss=Loss.LOGISTIC,
        scale=design.compute_scales,
        intercept=design.intercept,
    )
    return problem if len(data.classes) == 2 else replace(problem, codes=data.codes, class_count=len(data.classes))


def fit_logistic(design: DesignMatrix, regularization: Regularization, context: SolveContext) -> FittedModel:
    """Return the fit for one `regularization`, to the final tolerance of the step `logistic-newton`."""
    problem = build_logistic_problem(design)
    solution = solve(replace(problem, regularizer=_build_regularizer(problem, regularization)), context)
    return _build_regularized_model(design, solution, regularization)


def fit_logistic_path(
    design: DesignMatrix, steps: Sequence[Regularization], context: SolveContext
) -> Iterator[FittedModel]:
    """Return a lazy iterator of approximate fits, each warm-started from the previous one."""
    problem = build_logistic_problem(design)
    solutions = solve_logistic_path(problem, (_build_regularizer(problem, step) for step in steps), context)
    return (_build_regularized_model(design, solution, step) for solution, step in zip(solutions, steps, strict=True))


def evaluate_logistic_path(
    folds: Sequence[Fold],
    build_design: Callable[[Dataset], DesignMatrix],
    path: RegularizationPath,
    context: SolveContext,
) -> Iterator[Candidate]:
    """Yield the candidates along `path`: each has a step's held-out losses, and a function that refits that step.

    Each fold builds its own design matrix, so that no held-out row affects its knots.
    """

    def fit_step(regularization: Regularization, data: Dataset) -> FittedModel:
        return fit_logistic(build_design(data), regularization, context)

    fold_fits = [fit_logistic_path(build_design(fold.training), path.steps, context) for fold in folds]
    return evaluate_path(path, folds, fold_fits, fit_step)


def fit_weakly_regularized(design: DesignMatrix, context: SolveContext) -> FittedModel:
    """Return an approximate fit under a standard normal prior on each scaled coefficient."""
    # The prior adds w^2 / 2 to the summed loss of N observations, and so w^2 / (2 N) to their mean loss.
    regularization = Regularization(ridge=1 / (2 * compute_effective_size(design.data)), penalty=0.0)
    return next(fit_logistic_path(design, [regularization], context))


def build_logistic_model(design: DesignMatrix, solution: Solution) -> FittedModel:
    hyperplanes = solution.class_hyperplanes or [solution.hyperplane]
    a = np.array([hyperplane.a for hyperplane in hyperplanes])
    b = np.array([hyperplane.b for hyperplane in hyperplanes])
    return build_log_odds_model(design, a, b)


def build_log_odds_model(design: DesignMatrix, a: Matrix, b: Vector) -> FittedModel:
    """Return the model with the scores a x - b: one for two classes, and otherwise one for each class."""
    classes = design.data.classes
    if len(classes) == 2:
        [(positive, negative)] = list_class_pairs(classes, design.options.positive)
        additive_model = design.build_model(a, b, [positive], [negative])
    else:
        additive_model = design.build_model(a, b, range(len(classes)), None)
    # The scores are log odds, so the calibration of each is the identity: slope 1 and offset 0.
    identity = np.tile([1.0, 0.0], (len(b), 1))
    return FittedModel("logistic", replace(additive_model, calibration=identity), scaling=design.scaling)


def _build_regularizer(problem: Problem, regularization: Regularization) -> Regularizer:
    """Return the bounds of `problem`, with the ridge and the penalty converted to unscaled coefficients."""
    regularizer = problem.with_penalty(regularization.penalty).regularizer
    return replace(regularizer, ridge_roots=regularization.ridge**0.5 * problem.get_feature_scales())


def _build_regularized_model(design: DesignMatrix, solution: Solution, regularization: Regularization) -> FittedModel:
    return replace(
        build_logistic_model(design, solution),
        objective=solution.objective,
        optimum=solution,
        penalty=regularization.penalty,
        ridge=regularization.ridge,
    )
