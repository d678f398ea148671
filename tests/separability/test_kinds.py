"""The separation check: with no intercept, with many classes, and column by column."""

import numpy as np
import pytest

from linsep.points import DensePoints
from linsep.runtime.deadline import Deadline
from linsep.separability import analyze_class_separation
from linsep.solver import SolveContext
from tests.oracles import find_multinomial_separation, find_zero_margin_rows, solve_primal, to_decimal_fraction
from tests.training.fits import analyze_separability, compute_margins, fit, get_note_codes, to_signs


def make_small_input(seed, classes):
    random = np.random.default_rng(seed)
    rows = int(random.choice([3, 5, 15])) * classes
    features = int(random.integers(1, 4))
    labels = np.arange(rows) % classes
    centers = random.integers(-2, 3, (classes, features)) * random.choice([0, 1, 3])
    points = centers[labels] + random.integers(-1, 2, (rows, features)) * random.integers(3, size=(classes, 1))[labels]
    if seed % 4 == 0:
        points = np.column_stack([points, np.eye(2)[random.integers(2, size=rows)]])
    return points.astype(float), labels


@pytest.mark.parametrize("seed", range(60))
def test_hyperplanes_through_the_origin(seed):
    points, labels = make_small_input(seed, 2)
    signs = to_signs(labels)
    answer = analyze_separability(points, labels, intercept=False)
    model = fit(points, labels, intercept=False)
    expected = find_zero_margin_rows(points * signs[:, None])
    assert answer.separation == {0: "complete", len(points): "overlap"}.get(len(expected), "quasi-complete")
    assert model.separable is answer.separable is (not expected)
    assert model.hyperplane.b == 0
    optimum = solve_primal(points, signs, intercept=False)
    assert [model.objective, answer.objective] == pytest.approx([optimum] * 2, abs=1e-7)
    certificate = answer.certificate
    if answer.separable:
        assert certificate.b == 0
        for sign, point in zip(signs, points, strict=True):
            products = (
                to_decimal_fraction(a) * to_decimal_fraction(x) for a, x in zip(certificate.a, point, strict=True)
            )
            assert sign * sum(products) > 0
    else:
        assert (certificate.kind, sum(certificate.weights)) == ("origin-in-hull", pytest.approx(1))
        np.testing.assert_allclose(
            (certificate.weights * signs[certificate.rows]) @ points[certificate.rows], 0, atol=1e-9
        )
    if answer.separation == "quasi-complete":
        assert (answer.boundary_rows, answer.direction.b) == (expected, 0)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("method", ["perceptron", "artificial", "gap"])
def test_every_program_with_no_intercept(method, seed):
    random = np.random.default_rng(seed)
    points = random.standard_normal(([20, 900][seed % 2], 4)) + np.array([0, 1, 3, 0])
    noise_scale = 1 if method == "perceptron" else 0
    labels = points @ [1, -1, 0.3, 0] + noise_scale * random.standard_normal(len(points)) > 0
    options = {} if method == "gap" else {"margins": random.uniform(0.5, 2, len(points))}
    options |= {"penalty": 0.5 * (seed % 3)} if method == "perceptron" else {}
    model = fit(points, labels, method=method, intercept=False, **options)
    optimum = solve_primal(points, to_signs(labels), method, intercept=False, **options)
    assert (model.objective, model.hyperplane.b) == (pytest.approx(optimum, rel=1e-7, abs=1e-7), 0)
    assert method == "perceptron" or compute_margins(model, points, labels).min() > 0


@pytest.mark.parametrize("options", [{"penalty": "auto"}, {"max_features": 2}, {"method": "logistic"}], ids=str)
def test_model_selection_keeps_the_hyperplane_through_the_origin(options):
    random = np.random.default_rng(0)
    points = random.standard_normal((200, 4)) + 1
    labels = points[:, 0] - points[:, 1] + 0.5 * random.standard_normal(200) > 0.4
    model = fit(points, labels, intercept=False, cv=2, **options)
    assert model.hyperplane.b == 0
    assert model.cross_validation.accuracy > 0.75


@pytest.mark.parametrize("seed", range(90))
def test_the_kind_is_that_of_multinomial_regression(seed):
    points, labels = make_small_input(seed, 3 + seed % 3)
    intercept = seed % 5 > 0
    expected = find_multinomial_separation(points, labels, intercept)
    assert analyze_separability(points, labels, intercept=intercept).separation == expected
    with np.errstate(all="ignore"):
        found = analyze_class_separation(DensePoints(points), labels, SolveContext(Deadline()), intercept)
    assert (found.kind, len(found.diverging) > 0) == (expected, expected != "overlap")


def test_a_class_that_overlaps_two_separable_ones_keeps_the_estimates_finite():
    answer = analyze_separability(np.array([0, 1, 2, 4, 5, 6, *range(7)])[:, None], [0] * 3 + [1] * 3 + [2] * 7)
    assert (answer.separation, answer.pairs[0].separation) == ("overlap", "complete")


def test_a_category_of_one_class_is_reported_as_diverging(http):
    table = "smoker,age,ill\n" + "no,3,0\nno,5,0\nnever,4,0\nyes,3,0\nyes,5,0\nyes,4,1\nyes,4.5,1\n" * 2
    answer = http.post("/separability", content=table, headers={"Content-Type": "text/csv"}).json()
    assert answer["diverging"] == {"smoker=never": "-", "smoker=no": "-"}
    assert answer["separating_columns"] == [
        {"column": "smoker", "separation": "quasi-complete", "category": name, "classes": [0], "rows": rows}
        for name, rows in (("no", 4), ("never", 2))
    ]


def test_the_intercept_diverges_with_a_nonzero_cut():
    answer = analyze_separability([[1], [2], [2], [3]], [0, 0, 1, 1])
    assert answer.diverging == {"(intercept)": "-", "x1": "+"}
    [column] = answer.separating_columns
    assert (column.column, column.separation, column.cut, column.classes, column.rows) == (
        "x1",
        "quasi-complete",
        2,
        [1],
        2,
    )


def test_a_column_with_missing_values_separates_the_other_rows(http):
    table = "dose,ill\n1,0\n2,0\n3,0\n8,1\n,0\n,1\n"
    [column] = http.post("/separability", content=table, headers={"Content-Type": "text/csv"}).json()[
        "separating_columns"
    ]
    assert column == {"column": "dose", "separation": "quasi-complete", "cut": 5.5, "classes": [1], "rows": 4}


@pytest.mark.parametrize("seed", range(30))
def test_a_column_is_named_if_it_separates_when_sent_alone(seed):
    points, labels = make_small_input(seed, 2 + seed % 2)
    intercept = seed % 3 > 0
    points = np.tile(points, (40, 1))
    labels = np.tile(labels, 40)
    kinds = {
        entry.column: entry.separation
        for entry in analyze_separability(points, labels, intercept=intercept).separating_columns
    }
    for index, column in enumerate(points[: len(points) // 40].T):
        kind = find_multinomial_separation(column[:, None], labels[: len(column)], intercept)
        assert kinds.get(f"x{index + 1}", "overlap") == kind


def test_fit_notes_a_leaked_label():
    random = np.random.default_rng(0)
    points = random.standard_normal((4000, 3))
    labels = random.integers(2, size=4000)
    assert "separating-columns" not in get_note_codes(fit(points, labels))
    refund = labels * (random.random(4000) < 0.8) * random.integers(1, 99, 4000)
    notes = {note.code: note for note in fit(np.column_stack([points, refund]), labels).notes}
    assert notes["separating-columns"].columns == ["x4"]
