"""Compares `method=fewest-errors` with the big-M mixed-integer program (MIP), and measures its held-out error."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import highspy
import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

from benchmarks import peers
from benchmarks.data import SEED, InputSource
from benchmarks.exact_peers import build_signed_matrix
from benchmarks.in_process import fit_model
from benchmarks.timing import format_duration, format_ratio, print_table, time_call
from tests.inputs import Input

TABLE_NAMES = ("banknote", "wisconsin_original", "ionosphere", "cleveland", "pima", "spambase", "magic_gamma")
HELD_OUT_TABLE_NAMES = ("wisconsin_original", "ionosphere", "cleveland", "pima")
GENERATED_INPUTS = (("overlapping", 70, 4), ("overlapping", 100, 3))
TIME_LIMIT_SECONDS = 5
"""For each solver on each input."""
MIN_MARGIN = 1e-4
"""The margin at which the MIP counts a row as correct: 100 times the integrality tolerance of HiGHS."""
FOLD_COUNT = 5


@dataclass(frozen=True)
class SearchResult:
    error_count: int
    lower_bound: int

    @property
    def is_optimal(self) -> bool:
        return self.error_count == self.lower_bound

    def __str__(self) -> str:
        return f"{self.error_count:,}, {self.lower_bound:,}"


def compare_with_mip(source: InputSource) -> None:
    title = f"Errors and their lower bound, in at most {TIME_LIMIT_SECONDS} s"
    header = ("input", "`robust`", "default limits", "time", "linsep", "time", "big-M MIP", "time", "speedup")
    print_table(title, header, map(_measure_solvers, _iter_inputs(source)))


def compare_error_rates(source: InputSource) -> None:
    header = ("input", "`fewest-errors`", "`robust`", "LogisticRegression")
    rows = map(_measure_error_rates, source.load_inputs(*HELD_OUT_TABLE_NAMES))
    print_table("Errors on training rows and on held-out rows, %", header, rows)


def _iter_inputs(source: InputSource) -> Iterator[Input]:
    for iris in source.load_inputs("iris"):
        for class_index, name in ((2, "virginica"), (1, "versicolor")):
            yield Input(f"iris, {name}", iris.points, (iris.labels == class_index).astype(np.intp))
    yield from source.generate_inputs(*GENERATED_INPUTS)
    yield from source.load_inputs(*TABLE_NAMES)


def _measure_solvers(case: Input) -> list[object]:
    robust_error_count = fit_model(case).training.errors
    default_result, default_seconds = time_call(partial(_solve_with_linsep, case))
    linsep_result, linsep_seconds = time_call(partial(_solve_with_linsep, case, time_limit=TIME_LIMIT_SECONDS))
    mip_result, mip_seconds = time_call(partial(_solve_big_m, case))
    are_both_optimal = linsep_result.is_optimal and mip_result.is_optimal
    return [
        case,
        f"{robust_error_count:,}",
        default_result,
        format_duration(default_seconds),
        linsep_result,
        format_duration(linsep_seconds),
        mip_result,
        format_duration(mip_seconds),
        format_ratio(mip_seconds / linsep_seconds) if are_both_optimal else "",
    ]


def _solve_with_linsep(case: Input, **options: object) -> SearchResult:
    model = fit_model(case, method="fewest-errors", **options)
    return SearchResult(_count_errors(case, model.hyperplane.a, model.hyperplane.b), round(model.lower_bound))


def _solve_big_m(case: Input) -> SearchResult:
    """Minimize sum(z) subject to y_i (a.x_i - b) + M_i z_i >= MIN_MARGIN, with binary z and |a_k| <= 1.

    The columns are standardized, and each M_i is the smallest valid value. The lower bound holds only for hyperplanes
    that classify their correct rows with a margin of at least MIN_MARGIN.
    """
    case = replace(case, points=StandardScaler().fit_transform(case.points))
    row_count, feature_count = case.points.shape
    row_norms = np.abs(case.points).sum(axis=1)
    max_intercept = row_norms.max() + MIN_MARGIN
    hyperplane_bounds = np.append(np.ones(feature_count), max_intercept)
    big_m = sparse.diags_array(row_norms + max_intercept + MIN_MARGIN)
    constraints = sparse.hstack([build_signed_matrix(case.points, case.labels), big_m], format="csr")
    variable_count = constraints.shape[1]
    indicator_indices = np.arange(feature_count + 1, variable_count, dtype=np.int32)

    highs = highspy.Highs()
    for name, value in {"output_flag": False, "time_limit": float(TIME_LIMIT_SECONDS), "mip_rel_gap": 0.0}.items():
        highs.setOptionValue(name, value)
    lower_bounds = np.append(-hyperplane_bounds, np.zeros(row_count))
    upper_bounds = np.append(hyperplane_bounds, np.ones(row_count))
    highs.addVars(variable_count, lower_bounds, upper_bounds)
    highs.changeColsCost(row_count, indicator_indices, np.ones(row_count))
    highs.changeColsIntegrality(row_count, indicator_indices, np.ones(row_count, dtype=np.uint8))
    nonzeros = (constraints.nnz, constraints.indptr[:-1], constraints.indices, constraints.data)
    highs.addRows(row_count, np.full(row_count, MIN_MARGIN), np.full(row_count, np.inf), *nonzeros)
    highs.run()

    solution = np.array(highs.getSolution().col_value)
    lower_bound = math.ceil(max(highs.getInfo().mip_dual_bound, 0) - 1e-6)
    return SearchResult(_count_errors(case, solution[:feature_count], solution[feature_count]), lower_bound)


def _count_errors(case: Input, coefficients: np.ndarray, intercept: float) -> int:
    """Count the misclassified rows independently of the count that the solver reports."""
    return np.count_nonzero((case.points @ coefficients - intercept > 0) != case.labels)


def _measure_error_rates(case: Input) -> list[object]:
    """Return a table row with each classifier's mean training and held-out error rates."""

    def predict_with_linsep(method: str, training: Input) -> np.ndarray:
        hyperplane = fit_model(training, method=method).hyperplane
        return case.points @ hyperplane.a - hyperplane.b > 0

    def predict_with_logistic(training: Input) -> np.ndarray:
        estimator = peers.add_scaler(LogisticRegression(max_iter=1000))
        return peers.fit_estimator(estimator, training).predict(case.points)

    predictors = (
        partial(predict_with_linsep, "fewest-errors"),
        partial(predict_with_linsep, "robust"),
        predict_with_logistic,
    )
    folds = list(StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=SEED).split(case.points, case.labels))
    row: list[object] = [case]
    for predict in predictors:
        error_rates = []
        for training_rows, held_out_rows in folds:
            training = Input(case.name, case.points[training_rows], case.labels[training_rows])
            is_error = predict(training) != case.labels
            error_rates.append((is_error[training_rows].mean(), is_error[held_out_rows].mean()))
        training_percent, held_out_percent = 100 * np.mean(error_rates, axis=0)
        row.append(f"{training_percent:.1f}, {held_out_percent:.1f}")
    return row
