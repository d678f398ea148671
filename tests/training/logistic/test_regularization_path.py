"""The automatic choice of regularization, against tuned LogisticRegression and known models."""

import numpy as np
import pytest
from scipy import sparse

from linsep import operations
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions
from linsep.training.features.design import DesignMatrix
from linsep.training.methods.logistic.fitting import build_logistic_problem
from linsep.training.model_selection.regularization_path import compute_logistic_lambda_max
from tests.inputs import Input
from tests.training.fits import fit, make_dataset
from tests.training.logistic.case_files import post_case
from tests.training.logistic.generated_tables import (
    GENERATORS,
    generate_table,
    measure_linsep_loss,
    measure_reference_loss,
)


def generate_paired_measurements(relative_difference, row_count=400):
    """Return two nearly equal columns and one of noise. The sign of the difference predicts about 87% of labels."""
    random = np.random.default_rng(0)
    before, change, noise = random.standard_normal((3, row_count))
    labels = (4 * change + random.logistic(size=row_count) > 0).astype(np.intp)
    return np.column_stack([before, before + relative_difference * change, noise]), labels


def assert_not_clearly_worse(table):
    max_loss = measure_reference_loss(table) + table.compute_tolerance()
    assert measure_linsep_loss(table, "logistic") <= max_loss, table
    assert measure_linsep_loss(table, "auto") <= max_loss, table


@pytest.mark.parametrize("method", ["auto", "logistic"])
def test_before_and_after_get_the_errors_of_logistic_regression(http, method):
    assert post_case(http, "before-after.csv", method=method).json()["training"]["errors"] == pytest.approx(52, abs=3)


@pytest.mark.parametrize("options", [{}, {"penalty": "auto"}, {"standardize": False}, {"intercept": False}], ids=str)
@pytest.mark.parametrize("relative_difference", [1e-2, 1e-4, 1e-6])
def test_the_path_reaches_a_direction_of_low_variance(relative_difference, options):
    points, labels = generate_paired_measurements(relative_difference)
    assert fit(points, labels, method="logistic", **options).training.errors < 0.16 * len(labels)


def test_the_path_reaches_it_beside_sparse_indicators():
    points, labels = generate_paired_measurements(1e-3, row_count=3000)
    indicators = sparse.csr_array((np.ones(3000), (np.arange(3000), np.arange(3000) % 200)))
    data = Input("", sparse.hstack([sparse.csr_array(points), indicators], format="csr"), labels).to_dataset()
    assert data.points.is_sparse
    assert operations.fit_model(data, FitOptions(method="logistic"), Deadline()).cross_validation.accuracy > 0.8


def test_a_rounded_total_does_not_get_large_coefficients():
    large_count = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        parts = random.standard_normal((200, 2))
        labels = 0.5 * parts[:, 0] + random.logistic(size=200) > 0
        model = fit(np.column_stack([parts, parts.sum(axis=1).round(4)]), labels, method="logistic")
        large_count += int(np.abs(model.hyperplane.a).max() > 10)
    assert large_count <= 1


@pytest.mark.parametrize("kind", GENERATORS)
def test_a_sample_of_tables_is_not_clearly_worse_than_tuned_logistic_regression(kind):
    tables = (generate_table(kind, seed, max_rows=300) for seed in range(100))
    assert_not_clearly_worse(next(table for table in tables if table.points.shape[1] <= 6))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("class_count", [2, 3])
def test_lambda_max_is_the_least_penalty_that_gives_zero_coefficients(class_count, intercept):
    random = np.random.default_rng(0)
    labels = np.minimum(random.geometric(0.7, 200) - 1, class_count - 1)
    points = 3 + random.normal(size=(200, 3)) + 0.5 * labels[:, None]
    design = DesignMatrix.without_curves(make_dataset(points, labels), FitOptions(intercept=intercept))
    lambda_max = compute_logistic_lambda_max(build_logistic_problem(design))

    def has_nonzero_coefficient(penalty):
        model = fit(points, labels, method="logistic", ridge=1e-6, penalty=penalty, intercept=intercept)
        return any(np.any(score.hyperplane.a) for score in model.class_scores or [model])

    assert not has_nonzero_coefficient(1.01 * lambda_max)
    assert has_nonzero_coefficient(0.99 * lambda_max)
