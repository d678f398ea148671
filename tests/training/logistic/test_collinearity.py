"""ridge=0 with a singular or ill-conditioned Hessian, against statsmodels on a full-rank design."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import sparse
from scipy.special import expit, softmax

from linsep.points import DensePoints, SparsePoints
from linsep.runtime.deadline import Deadline
from linsep.solver import Loss, Problem, Regularizer, SolveContext, Status, solve
from linsep.solver.logistic import whitening
from tests.training.fits import fit, predict
from tests.training.logistic.case_files import post_case


def generate_table(seed, class_count):
    """Return full-rank points, the same with dependent columns appended, and labels that overlap."""
    random = np.random.default_rng(seed)
    row_count = class_count * int(random.choice([60, 150, 600]))
    numbers = random.standard_normal((row_count, 3))
    indicators = np.eye(3)[np.arange(row_count) % 3]
    scores = np.column_stack([numbers, indicators]) @ random.normal(0, 0.3, (6, class_count))
    labels = np.argmax(scores + random.gumbel(size=scores.shape), axis=1)
    numbers = (numbers + random.choice([0, 50, 5000], 3)).round(2) * 10.0 ** random.integers(-3, 4, 3)
    points = np.column_stack([numbers, indicators[:, 1:]])
    dependent_columns = np.column_stack(
        [
            numbers[:, 0],
            12 * numbers[:, 1],
            numbers[:, 2] / 3,
            np.full(row_count, random.choice([0.1, 3.0, 1e12 / 7])),
            indicators[:, 0],
        ]
    )
    chosen = random.choice(5, random.integers(1, 6), replace=False)
    return points, np.column_stack([points, dependent_columns[:, chosen]]), labels


def standardize(points):
    return (points - points.mean(axis=0)) / points.std(axis=0)


def compute_expected_probabilities(points, labels):
    result = sm.MNLogit(labels, sm.add_constant(standardize(points))).fit(disp=False, tol=1e-12)
    return result.predict()


def build_problem(points, labels, class_count):
    row_count, feature_count = points.shape
    costs = np.full(row_count, 1 / row_count)
    free = Regularizer.unconstrained(feature_count)
    problem = Problem(points, 2.0 * (labels > 0) - 1, costs, np.ones(row_count), free, Loss.LOGISTIC)
    return problem if class_count == 2 else replace(problem, codes=labels, class_count=class_count)


def test_a_constant_column_gets_a_zero_coefficient(http):
    assert post_case(http, "constant-column.json").json()["hyperplane"]["a"][0] == 0


def test_one_hot_columns_give_the_objective_of_statsmodels(http):
    model = post_case(http, "one-hot.csv", method="logistic", ridge=0).json()
    assert model["objective"] == pytest.approx(0.617879, abs=1e-6)
    _, female, male = model["hyperplane"]["a"]
    assert sorted([female, male], key=abs) == [0, model["coefficients"][-1]["estimate"]]


def test_a_multiple_of_a_column_is_aliased(http):
    monthly, annual = post_case(http, "collinear.csv", method="logistic", ridge=0).json()["hyperplane"]["a"]
    assert monthly == pytest.approx(-0.0038, abs=5e-5)
    assert annual == 0


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("seed", range(12))
def test_a_duplicated_rescaled_or_constant_column_changes_no_probability(seed, class_count):
    points, extended, labels = generate_table(seed, class_count)
    expected = compute_expected_probabilities(points, labels)
    actual = predict(fit(extended, labels, method="logistic", ridge=0.0), extended).probabilities
    np.testing.assert_allclose(actual, expected[:, 1] if class_count == 2 else expected, atol=1e-7)


@pytest.mark.parametrize("is_factorized", [True, False])
@pytest.mark.parametrize("storage", [DensePoints, SparsePoints])
@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("seed", range(5))
def test_the_solver_converges_on_a_singular_hessian(seed, class_count, storage, is_factorized, monkeypatch):
    if not is_factorized:
        monkeypatch.setattr(whitening, "MAX_FACTORIZED_COLUMNS", 0)
    points, extended, labels = generate_table(seed, class_count)
    solution = solve(build_problem(storage(extended), labels, class_count), SolveContext(Deadline()))
    assert solution.status is Status.OPTIMAL
    hyperplanes = solution.class_hyperplanes or [solution.hyperplane.scale_by(0), solution.hyperplane]
    scores = np.column_stack([extended @ a - b for a, b in hyperplanes])
    np.testing.assert_allclose(softmax(scores, axis=1), compute_expected_probabilities(points, labels), atol=1e-6)
    assert max(np.abs(a * extended.std(axis=0)).max() for a, _ in hyperplanes) < 5


def test_a_large_sparse_one_hot_design_reproduces_its_category_rates():
    """With one indicator per category, the maximum-likelihood probabilities are the categories' positive rates."""
    random = np.random.default_rng(0)
    categories = np.repeat(np.arange(2500), 8)
    labels = (np.tile(np.arange(8), 2500) < random.integers(1, 8, 2500)[categories]).astype(np.intp)
    indicators = sparse.csr_array((np.ones(len(labels)), (np.arange(len(labels)), categories)))
    points = SparsePoints(sparse.hstack([indicators, 3 * indicators[:, :100]]))
    a, b = solve(build_problem(points, labels, 2), SolveContext(Deadline())).hyperplane
    np.testing.assert_allclose(expit(points @ a - b), (np.bincount(categories, labels) / 8)[categories], atol=1e-7)
    assert np.abs(a).max() < 5


@pytest.mark.parametrize("options", [{"ridge": 1e-25}, {"ridge": 0.0, "penalty": 1e-12}], ids=str)
@pytest.mark.parametrize("seed", range(6))
def test_negligible_regularization_gives_the_maximum_likelihood_probabilities(seed, options):
    points, extended, labels = generate_table(seed, 2)
    actual = predict(fit(extended, labels, method="logistic", **options), extended).probabilities
    np.testing.assert_allclose(actual, compute_expected_probabilities(points, labels)[:, 1], atol=1e-6)


@pytest.mark.parametrize("option", ["increasing", "decreasing"])
@pytest.mark.parametrize("seed", range(4))
def test_an_unconstrained_duplicate_cancels_a_sign_constraint(seed, option):
    points, extended, labels = generate_table(seed, 2)
    extended = np.column_stack([extended, points[:, 0]])
    model = fit(extended, labels, method="logistic", ridge=0.0, **{option: ["x1"]})
    expected = compute_expected_probabilities(points, labels)[:, 1]
    np.testing.assert_allclose(predict(model, extended).probabilities, expected, atol=1e-6)


@pytest.mark.parametrize("degree", [3, 4])
def test_powers_of_a_year_keep_their_full_rank(degree):
    random = np.random.default_rng(0)
    years = random.integers(1980, 2021, 600).astype(float)
    centered = (years - 2000) / 20
    labels = random.random(600) < expit(2 * centered**degree - centered)
    powers = np.arange(1, degree + 1)
    points = years[:, None] ** powers
    expected = compute_expected_probabilities(centered[:, None] ** powers, labels.astype(int))[:, 1]
    actual = predict(fit(points, labels, method="logistic", ridge=0.0), points).probabilities
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("options", [{"ridge": 0.0}, {"ridge": 0.01}, {}], ids=str)
def test_columns_that_are_constant_up_to_rounding_give_the_base_rate(options):
    labels = np.arange(40) % 4 == 0
    points = np.column_stack([np.full(40, 7.0), np.where(np.arange(40) % 3, 0.3, 0.1 + 0.2)])
    model = fit(points, labels, method="logistic", **options)
    assert list(model.hyperplane.a) == [0, 0]
    np.testing.assert_allclose(predict(model, points).probabilities, 0.25)
