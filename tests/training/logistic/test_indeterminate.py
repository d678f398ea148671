"""`indeterminate` of /separability, against one linear program in SciPy for each coefficient and sign."""

import numpy as np
import pytest
from scipy.optimize import linprog

from linsep.training.analysis import indeterminate
from tests.training.fits import analyze_separability
from tests.training.logistic.regression_tables import analyze_csv, generate_table


def find_expected_indices(design, labels):
    signed = design * (2 * labels - 1)[:, None] / np.abs(design).max(axis=0)

    def can_take_sign(index, sign):
        costs = -sign * np.eye(design.shape[1])[index]
        return linprog(costs, -signed, np.zeros(len(signed)), bounds=(-1, 1)).fun < -1e-7

    return [index for index in range(design.shape[1]) if can_take_sign(index, 1) and can_take_sign(index, -1)]


def test_a_slope_within_a_separating_category_has_either_sign():
    content = b"treated,dose,label\n0,0,0\n0,0,1\n0,0,0\n1,1,1\n1,2,1\n1,3,1\n"
    answer = analyze_csv(content)
    assert answer.separation == "quasi-complete"
    assert answer.indeterminate == ["treated", "dose"]


def test_a_category_of_one_class_is_determined_although_its_column_is_redundant():
    answer = analyze_csv(b"age,ward,label\n50,a,0\n60,a,1\n70,a,0\n55,b,1\n65,b,1\n")
    assert (answer.diverging, answer.indeterminate) == ({"ward=b": "+"}, [])


def test_overlap_and_too_many_features_omit_the_field(monkeypatch):
    assert "indeterminate" not in analyze_separability([[0], [1], [2]], [0, 1, 0]).model_dump()
    assert analyze_separability([[-1, 0], [1, 0], [1, 1], [-1, -1]], [0, 1, 1, 0]).indeterminate == [
        "(intercept)",
        "x2",
    ]
    monkeypatch.setattr(indeterminate, "MAX_INDETERMINATE_FEATURES", 1)
    assert analyze_separability([[-1, 0], [1, 0], [1, 1], [-1, -1]], [0, 1, 1, 0]).indeterminate is None


def test_each_quasi_separated_pair_of_classes_has_its_own():
    points = [[0, -1], [0, 1], [-1, 0], [0, -1], [0, 1], [1, 0], [5, 0], [6, 1]]
    answer = analyze_separability(points, [0, 0, 0, 1, 1, 1, 2, 2])
    assert [pair.indeterminate for pair in answer.pairs] == [[], None, None]
    points = [[0, 0], [-1, 0], [-1, 1], [0, 0], [1, 0], [1, 1], [5, 0], [6, 1]]
    answer = analyze_separability(points, [0, 0, 0, 1, 1, 1, 2, 2])
    assert [pair.indeterminate for pair in answer.pairs] == [["x2"], None, None]
    assert answer.indeterminate is None


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 200))])
def test_tables_with_categories_agree_with_linprog(seed):
    table = generate_table(seed, is_separated=True)
    design = table.build_design()
    expected = design.columns[find_expected_indices(design.to_numpy(), table.labels)]
    assert analyze_csv(table.to_csv(), weights="n").indeterminate == list(expected)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("row_count", "feature_count"), [(60, 12), (400, 8)])
def test_complete_separation_agrees_with_linprog(row_count, feature_count, intercept):
    random = np.random.default_rng(row_count)
    points = random.standard_normal((row_count, feature_count))
    labels = (points @ 0.4 ** np.arange(feature_count) > 0).astype(int)
    points *= 10.0 ** random.integers(-6, 7, feature_count)
    design = np.column_stack([np.ones(row_count), points]) if intercept else points
    names = ["(intercept)"] * intercept + [f"x{index + 1}" for index in range(feature_count)]
    expected = [names[index] for index in find_expected_indices(design, labels)]
    assert 0 < len(expected) < len(names)
    assert analyze_separability(points, labels, intercept=intercept).indeterminate == expected
