"""Columns that were computed from others are left out of the optimum, and nothing else is."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from linsep import proof
from linsep.points import DensePoints
from tests.inputs import generate_input
from tests.oracles import assert_proved, solve_primal
from tests.ordinary_inputs import FAMILIES, HEAVY_TAILED, make_ordinary_input
from tests.training.fits import analyze_separability, compute_robust_objective, fit, get_note_codes, to_signs

FLOAT64_FAMILIES = ["totals", "shares", "low-rank", "make_classification"]
SEEDS = [seed for seed in range(45) if FAMILIES[seed % len(FAMILIES)] in FLOAT64_FAMILIES]


def find_kept_columns(answer):
    return ~np.isin(answer.features, answer.redundant)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_optimum_is_that_of_the_other_columns(seed):
    case = make_ordinary_input(seed)
    model = fit(case.points, case.labels)
    answer = analyze_separability(case.points, case.labels)
    kept = find_kept_columns(model)
    signs = to_signs(case.labels)
    standardized = (case.points - case.points.mean(axis=0)) / case.points.std(axis=0)
    assert kept.sum() == np.linalg.matrix_rank(standardized, tol=1e-4) < len(kept)
    assert (answer.redundant, answer.separable) == (model.redundant, model.separable)
    assert "redundant-columns" in get_note_codes(model)
    assert not np.array(model.hyperplane.a)[~kept].any()
    assert model.objective == pytest.approx(solve_primal(case.points[:, kept], signs), abs=1e-7)
    is_exact = ~np.isin(model.features, getattr(model.certificate, "redundant_here", None) or [])
    assert_proved(model.certificate, case.points[:, is_exact], signs, model.separable)


@pytest.mark.parametrize("seed", SEEDS[:18])
def test_the_choice_of_redundant_columns_is_invariant_under_permutation(seed):
    case = make_ordinary_input(seed)
    random = np.random.default_rng(seed)
    rows, columns = (random.permutation(size) for size in case.points.shape)
    first = fit(case.points, case.labels)
    second = fit(case.points[rows][:, columns], case.labels[rows])
    np.testing.assert_allclose(second.hyperplane.a, np.array(first.hyperplane.a)[columns], rtol=1e-6)


@pytest.mark.parametrize("rows", [12, 5000])
@pytest.mark.parametrize("digits", [15, 17])
def test_the_total_is_redundant_and_its_parts_are_kept(rows, digits):
    case = generate_input("gaussian", rows, 3)
    parts = np.exp(case.points / 4)
    points = np.char.mod(f"%.{digits}g", np.column_stack([parts.sum(axis=1), parts])).astype(float)
    assert fit(points, case.labels).redundant == ["x1"]


def test_principal_components_of_fewer_dimensions():
    pixels, digits = load_digits(return_X_y=True)
    rotated = fit(PCA(svd_solver="covariance_eigh").fit_transform(pixels), digits == 9)
    assert rotated.separable is False
    assert set(rotated.redundant) <= {"x62", "x63", "x64"}
    assert rotated.objective == pytest.approx(fit(pixels, digits == 9).objective, abs=1e-7)


def test_exact_combinations_are_kept():
    case = generate_input("gaussian", 300, 3)
    one_hot = np.eye(3)[np.arange(300) % 3]
    points = np.column_stack(
        [case.points, case.points[:, 0], (one_hot - one_hot.mean(axis=0)) / one_hot.std(axis=0), one_hot]
    )
    model = fit(points, case.labels)
    assert model.redundant == []
    assert model.hyperplane.a[0] == pytest.approx(model.hyperplane.a[3])


@pytest.mark.parametrize(("rows", "features"), [(4, 2), (12, 3), (60, 2), (300, 25)])
@pytest.mark.parametrize("margin", [1e-7, 1e-12])
@pytest.mark.parametrize("seed", range(3))
def test_a_small_margin_in_nearly_coplanar_data_is_not_rounding(rows, features, margin, seed):
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % 2
    unrotated = np.column_stack([random.uniform(-1, 1, (rows, features - 1)), margin * (labels - 0.5)])
    model = fit(unrotated @ np.linalg.qr(random.standard_normal((features, features)))[0], labels)
    assert (model.separable, model.redundant) == (True, [])


def test_a_last_bit_that_follows_the_labels_is_not_rounding():
    column = np.random.default_rng(0).uniform(1, 2, 200).astype(np.float32)
    labels = np.arange(200) % 2
    model = fit(np.column_stack([column, np.nextafter(column, 3 * labels.astype(np.float32))]), labels)
    assert (model.separable, model.redundant) == (True, [])
    assert "last-digits" in get_note_codes(model)


@pytest.mark.parametrize(("sentinel", "dtype"), [(9999999, np.float32), (-3.4028235e38, np.float32), (1e30, float)])
@pytest.mark.parametrize("second_column", ["missing", "present", "another"])
def test_values_that_are_small_beside_a_sentinel_are_not_rounding(sentinel, dtype, second_column):
    random = np.random.default_rng(0)
    points = random.standard_normal((120, 6)).astype(dtype).astype(float)
    is_missing = np.arange(120) % 5 < 3
    labels = points[:, 2:].sum(axis=1) + ~is_missing * points[:, 0] > 0
    points[is_missing, 0] = sentinel
    points[:, 1] = {
        "missing": is_missing,
        "present": ~is_missing,
        "another": np.where(is_missing, sentinel, points[:, 1]),
    }[second_column]
    model = fit(points, labels)
    assert model.redundant == []
    assert model.separable is not False


@pytest.mark.parametrize("step", [4096, 0.5])
@pytest.mark.parametrize("seed", range(4))
def test_a_small_difference_of_float32_values_separates_a_rare_class(step, seed):
    random = np.random.default_rng(seed)
    before = random.integers(9_000_000, 12_000_000, 300)
    growth = random.integers(20, size=300)
    model = fit(step * np.column_stack([before, before + growth]), growth == 19)
    assert (model.separable, model.redundant) == (True, [])


def test_margins_of_a_few_float32_ulps_separate_three_classes():
    column = np.random.default_rng(0).uniform(1.1, 1.9, 90).astype(np.float32)
    labels = np.arange(90) % 3
    answer = analyze_separability(np.column_stack([column, column + np.array([0, -3, 3])[labels] * 2.0**-23]), labels)
    assert (answer.separable, answer.separation) == (True, "complete")


@pytest.mark.parametrize("name", FLOAT64_FAMILIES)
def test_a_penalized_optimum_is_over_all_columns(name):
    case = make_ordinary_input(FAMILIES.index(name))
    model = fit(case.points, case.labels, penalty=0.01, cv=2)
    assert model.redundant
    assert model.objective == pytest.approx(solve_primal(case.points, to_signs(case.labels), penalty=0.01), abs=1e-7)


def test_low_rank_columns_rounded_to_a_few_decimals_get_a_note():
    random = np.random.default_rng(0)
    points = random.standard_normal((80, 5)) @ random.standard_normal((5, 60))
    labels = np.arange(80) % 2
    for answer in (fit(points.round(5), labels), analyze_separability(points.round(5), labels)):
        assert (answer.separable, answer.redundant) == (True, [])
        assert "last-digits" in get_note_codes(answer)
    assert "last-digits" not in get_note_codes(fit(random.standard_normal((80, 60)).round(2), labels))


def test_correlated_measurements_get_no_last_digits_note():
    random = np.random.default_rng(0)
    size = random.normal(150, 30, (400, 1))
    shape = random.normal(0, 3, (400, 8))
    labels = shape[:, 0] - shape[:, 1] + random.normal(0, 4, 400) > 0
    assert "last-digits" not in get_note_codes(fit(np.rint(size + shape), labels))


def test_each_pair_of_classes_has_its_own_redundant_columns():
    case = generate_input("gaussian", 150, 3)
    labels = np.arange(150) % 3
    points = np.column_stack([case.points, np.where(labels == 2, 1, case.points.sum(axis=1) * 1.7)])
    model = fit(points, labels)
    assert [pair.redundant for pair in model.pairs] == [["x4"], None, None]
    assert model.redundant == ["x4"]


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (lambda x: x, True),
        (lambda x: np.char.mod("%.15g", x), True),
        *((lambda x, digits=digits: np.char.mod(f"%.{digits}g", x), False) for digits in (3, 7, 9, 12)),
        (lambda x: np.rint(x * 1024) / 1024, False),
        (lambda x: np.rint(x * 100) + 1e15, False),
        (lambda x: np.sign(x) / 3, False),
    ],
)
def test_only_long_decimals_count_as_rounded(transform, expected):
    assert proof.is_rounded(transform(np.random.default_rng(0).standard_normal(60)).astype(float)) is expected


def test_cancelling_terms_do_not_widen_the_tolerance():
    random = np.random.default_rng(0)
    base = random.standard_normal(100)
    single = random.standard_normal(100).astype(np.float32)
    points = np.column_stack([base, base + 1e-9 * (single + 0.3 * random.standard_normal(100)), single])
    assert np.abs(proof.compute_relative_residuals(DensePoints(points), np.array([2]), True)).max() > 1


@pytest.mark.parametrize("seed", [seed for seed in range(36) if FAMILIES[seed % len(FAMILIES)] in HEAVY_TAILED])
def test_heavy_tails_need_no_rational_arithmetic(seed):
    case = make_ordinary_input(seed)
    model = fit(case.points, case.labels)
    assert_proved(model.certificate, case.points, to_signs(case.labels), model.separable)
    assert compute_robust_objective(model, case.points, case.labels) == pytest.approx(model.objective, abs=1e-7)
    assert "rational-simplex" not in {step.name for step in model.solver}


def test_an_ill_conditioned_optimum_gets_the_not_optimal_note():
    random = np.random.default_rng(0)
    positions = random.standard_normal((900, 1))
    points = np.exp(-((positions - np.linspace(-2, 2, 60)) ** 2))
    labels = positions[:, 0] + random.standard_normal(900) > 0
    model = fit(points, labels)
    assert (model.separable, "not-optimal" in get_note_codes(model)) == (False, True)
    assert model.objective == pytest.approx(compute_robust_objective(model, points, labels), abs=1e-4)
    assert model.objective < fit(points[:, ::6], labels).objective
