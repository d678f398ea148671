"""Fits a linear program to each pair of classes."""

from linsep.recipe.dataset import Dataset
from linsep.schemas.options import FitOptions
from linsep.separability import snap_coefficients
from linsep.solver import Loss, SolveContext
from linsep.training.features.design import DesignMatrix
from linsep.training.fitted import FeatureSelection, FittedModel, PairFit, SeparabilityRequired
from linsep.training.methods.programs.equal_means import build_equal_means_hyperplane, has_equal_means
from linsep.training.methods.programs.feature_selection import select_features
from linsep.training.methods.programs.formulations import FORMULATIONS
from linsep.training.methods.programs.pairs import ClassPair, build_class_pairs
from linsep.training.methods.programs.solving import PairSolution, find_optimum, solve_and_decide, solve_pairs_together
from linsep.training.methods.trainer import ProgressCallback, Trainer, TrainerResult
from linsep.training.model_selection.path_search import select_hinge_penalty
from linsep.training.rows.observations import find_observations


class LinearProgramTrainer(Trainer):
    def fit(self, data: Dataset, report_progress: ProgressCallback, *, is_final: bool) -> TrainerResult:
        return TrainerResult(fit_linear_programs(data, self.options, self.context, report_progress, prove=is_final))


def fit_linear_programs(
    data: Dataset, options: FitOptions, context: SolveContext, report_progress: ProgressCallback, *, prove: bool
) -> FittedModel:
    """With `prove`, each pair also gets a verdict."""
    design = DesignMatrix.from_options(data, options)
    pairs = build_class_pairs(design, FORMULATIONS[options.method])
    if options.is_nonlinear and pairs[0].problem.loss is Loss.HINGE:
        # A verdict on the curves' features is not reported. Only the methods that require separability need it.
        prove = False

    selection = None
    observations = None
    if options.penalty == "auto":
        observations = find_observations(data).merge_groups(data.groups)
    elif options.max_features is not None:
        selection = select_features([pair.problem for pair in pairs], options.max_features, options.penalty, context)

    is_plain = not (options.penalty or selection)
    batch_results = solve_pairs_together(design.points, pairs, context, prove) if is_plain else [None] * len(pairs)
    pair_fits = []
    for pair, batch_result in zip(pairs, batch_results, strict=True):
        if observations is None:
            penalty = float(options.penalty)
        else:
            penalty = select_hinge_penalty(pair.problem, observations.select_rows(pair.rows), options.seed, context)
        pair_fits.append(_fit_pair(pair, options.method, penalty, selection, context, prove, batch_result))
        report_progress(len(pair_fits) / len(pairs))
    return FittedModel.from_pair_fits(options.method, design, pair_fits, selection)


def _fit_pair(
    pair: ClassPair,
    method: str,
    penalty: float,
    selection: FeatureSelection | None,
    context: SolveContext,
    prove: bool,
    batch_result: PairSolution | None,
) -> PairFit:
    problem = pair.problem.take_columns(selection.columns) if selection else pair.problem
    problem = problem.with_penalty(penalty)
    verdict = None
    if batch_result:
        solution, verdict = batch_result
    elif prove:
        solution, verdict = solve_and_decide(problem, context)
    else:
        solution = find_optimum(problem, context)
    if verdict and problem.loss is not Loss.HINGE and not verdict.separable:
        if verdict.undecided == "time-limit":
            raise context.deadline.make_error()
        raise SeparabilityRequired(pair, solution.objective, verdict)

    hyperplane = solution.hyperplane
    objective = solution.objective
    is_degenerate = method == "robust" and has_equal_means(problem, objective)
    if is_degenerate:
        hyperplane = build_equal_means_hyperplane(problem) or hyperplane
        objective = min(objective, 2.0)
    # Rounding the coefficients of a certificate would invalidate its proof.
    if verdict is None or hyperplane is not verdict.hyperplane:
        hyperplane = snap_coefficients(problem, hyperplane)
    if selection:
        feature_count = pair.problem.points.feature_count
        hyperplane = hyperplane.expand_columns(selection.columns, feature_count)
        if verdict:
            verdict = verdict.expand_columns(selection.columns, feature_count)
    return PairFit(pair, problem, hyperplane, objective, penalty, is_degenerate, verdict, optimum=solution)
