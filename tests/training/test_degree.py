"""`degree` fits a polynomial surface, and its verdict is about the exact products."""

import math
import time
from fractions import Fraction

import numpy as np
import pytest
from pydantic import ValidationError

from linsep import operations
from linsep.cli.effects import format_effects
from linsep.errors import InvalidData, TooLarge
from linsep.estimator import LinsepClassifier
from linsep.model import Scorer
from linsep.points import DensePoints
from linsep.recipe import Recipe
from linsep.recipe.monomials import Monomials
from linsep.schemas.options import FitOptions, LpOptions
from tests.calls import assert_problem
from tests.oracles import find_boundary_rows
from tests.qsopt import needs_qsopt, solve_file, solve_robust_exactly
from tests.surface_inputs import (
    FAMILIES,
    compute_exact_monomials,
    generate_parity,
    generate_shell,
    generate_surface_input,
)
from tests.training.fits import analyze_separability, fit, get_note_codes, make_dataset, predict, to_signs
from tests.verification.documents import build_body, create_document, edit_document, verify_document

XOR = generate_parity(2)
# On the unit circle as decimals. As doubles, their squares do not sum to 1.
CIRCLE = np.array([[1, 0], [0.6, 0.8], [-0.28, 0.96], [-1, 0], [-0.6, -0.8], [0.28, -0.96]])
ALTERNATING = np.arange(6) % 2
QUICK_SEED_COUNT = 3 * len(FAMILIES)
SEEDS = [pytest.param(seed, marks=[pytest.mark.slow] if seed >= QUICK_SEED_COUNT else []) for seed in range(500)]


def create_proved_document(body, route="/fit"):
    document = create_document(body, route)
    report = verify_document(document, body)
    assert report.outcome == "proved", report.conclusion
    return document


def test_xor_through_every_route(http):
    body = build_body(XOR.points, XOR.labels)
    linear = http.post("/fit", json=body).json()
    assert (linear["separable"], linear["degree"]) == (False, 1)
    assert "try-degree" in [note["code"] for note in linear["notes"]]

    model = http.post("/fit?degree=2", json=body).json()
    assert (model["separable"], model["degree"], model["products"]) == (True, 2, ["x1:x2"])
    assert {effect["column"]: effect["weight"] for effect in model["effects"]} == {"x1": 2, "x2": 2, "x1:x2": -4}
    assert http.post("/separability?degree=2", json=body).json()["separation"] == "complete"
    assert 'a3: "x1:x2"' in http.post("/lp?degree=2", json=body).text
    query = {"model_id": model["model_id"], "explain": 1}
    prediction = http.post("/predict", params=query, json={"points": [[0.9, 1.1], [0.1, 0.9]]}).json()
    assert prediction["labels"] == [0, 1]
    assert prediction["reasons"][0] == [{"column": "x1:x2", "contribution": pytest.approx(-4 * (0.99 - 0.25))}]
    assert http.post("/evaluate", params={"model_id": model["model_id"]}, json=body).json()["accuracy"] == 1


@pytest.mark.parametrize(("feature_count", "center"), [(2, 0), (3, 1e6), (2, -3e9), (2, 1e12)])
def test_a_shell_is_separable_and_its_model_classifies_new_points(feature_count, center):
    training = generate_shell(200, feature_count, center)
    assert fit(training.points, training.labels).separable is False
    assert create_proved_document(build_body(training.points, training.labels, degree=2))["separable"] is True
    new = generate_shell(1000, feature_count, center, seed=1)
    classifier = LinsepClassifier(degree=2).fit(training.points, training.labels)
    assert classifier.score(new.points, new.labels) == 1


@pytest.mark.parametrize("bit_count", range(2, 7))
def test_parity_needs_the_degree_of_its_bit_count(bit_count):
    case = generate_parity(bit_count)
    for degree in (bit_count - 1, bit_count):
        document = create_proved_document(build_body(case.points, case.labels, degree=degree))
        assert document["separable"] is (degree == bit_count)
    assert len(document["products"]) == 2**bit_count - 1 - bit_count


@pytest.mark.parametrize("route", ["/fit", "/separability"])
@pytest.mark.parametrize("center", [0, 1000.1, 1e9])
def test_six_alternating_points_on_a_circle_have_an_exact_witness(center, route):
    points = (CIRCLE + center).round(2)
    document = create_proved_document(build_body(points, ALTERNATING, degree=2), route)
    assert document["separable"] is False
    assert sorted(document["certificate"]["rows"]) == list(range(6))
    assert "redundant_here" not in document["certificate"]
    assert create_proved_document(build_body(points, ALTERNATING, degree=3), route)["separable"] is True


@pytest.mark.parametrize(("radius", "center", "phase"), [(1, 0, 0), (3.7, 0, 0.3), (2, 5, 1), (1, 1e6, 0.1)])
def test_six_points_on_a_circle_up_to_rounding_are_inseparable(radius, center, phase):
    angles = phase + np.arange(6) * math.pi / 3
    points = center + radius * np.column_stack([np.cos(angles), np.sin(angles)])
    assert create_proved_document(build_body(points, ALTERNATING, degree=2))["separable"] is False


@pytest.mark.parametrize("center", [0, 1000.1])
def test_the_joint_verdict_is_about_the_exact_products(center):
    points = (CIRCLE + center).round(2)
    document = create_proved_document(build_body(points, [0, 1, 0, 1, 2, 2], degree=2), "/separability")
    assert (document["separable"], document["jointly_separable"]) == (True, True)
    points = np.vstack([points, [[center, center]]])
    document = create_proved_document(build_body(points, [*ALTERNATING, 2], degree=2), "/separability")
    assert (document["separable"], document["jointly_separable"]) == (False, False)


@needs_qsopt
@pytest.mark.parametrize("seed", SEEDS)
def test_the_verdict_agrees_with_an_exact_solver(seed):
    case = generate_surface_input(seed)
    monomials = compute_exact_monomials(case.points, case.degree)
    optimum = solve_robust_exactly(monomials, case.labels)
    for route in ("/fit", "/separability"):
        document = create_proved_document(build_body(case.points, case.labels, degree=case.degree), route)
        assert document["separable"] is (optimum == 0)
        assert "redundant_here" not in document["certificate"]
        assert document["objective"] == pytest.approx(optimum, rel=1e-5)
    if case.name in ("grid", "boolean") and optimum > 0:
        integers = compute_exact_monomials((case.points * 10).round(), case.degree).astype(float)
        boundary_rows = find_boundary_rows(integers, to_signs(case.labels))
        assert document.get("boundary_rows", list(range(len(case.labels)))) == boundary_rows


@needs_qsopt
@pytest.mark.parametrize("file_format", ["lp", "mps"])
def test_the_exported_program_has_the_exact_products(tmp_path, file_format):
    points = (CIRCLE * 1.234567891 + 1000).round(11)
    options = LpOptions(degree=2, method="perceptron", format=file_format)
    path = tmp_path / f"program.{file_format}"
    path.write_bytes(operations.write_program(make_dataset(points, ALTERNATING), options))
    # Each class has three rows, so this is three times the robust optimum. Rounded products would give 0.
    assert solve_file(path) == Fraction(16, 3)


@pytest.mark.parametrize("seed", range(6))
def test_the_error_bounds_hold_for_the_exact_products(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(12, 3)) * 10.0 ** random.integers(-9, 9, 3) + random.choice([0, 1e5], 3)
    values[0] = [1e-200, 0, 5e-324]
    monomials = Monomials.learn(DensePoints(values), Recipe(["a", "b", "c"]), 4, intercept=True)
    points = monomials.expand_points(DensePoints(values))
    bounds = points.compute_error_bounds()[:, 3:]
    for row, exact_row, double_row, bound_row in zip(
        values.tolist(), points.to_fractions()[:, 3:], points.to_array()[:, 3:], bounds, strict=True
    ):
        centers = (Fraction(repr(monomials.centers.get(name, 0))) for name in "abc")
        factors = {name: Fraction(repr(x)) - center for name, x, center in zip("abc", row, centers, strict=True)}
        for product, exact, double, bound in zip(monomials.products, exact_row, double_row, bound_row, strict=True):
            expected = math.prod(factors[name] for name in product)
            assert Fraction(str(exact)) == expected
            assert abs(Fraction(double) - expected) <= bound


def test_without_an_intercept_the_surface_passes_through_the_origin():
    points = [[1], [2], [3]]
    assert fit(points, [0, 1, 0], degree=2).separable is True
    assert fit(points, [0, 1, 0], degree=2, intercept=False).separable is False
    model = fit(points, [0, 1, 0], degree=3, intercept=False)
    assert (model.separable, model.centers, predict(model, [[0]]).scores[0]) == (True, None, 0)
    assert fit([[1], [2]], [0, 1], degree=2, intercept=False).separable is True


@pytest.mark.parametrize(
    "options",
    [
        {"method": "perceptron", "penalty": 0.1},
        {"method": "gap"},
        {"method": "artificial"},
        {"method": "logistic", "ridge": 0.01},
        {"method": "auto"},
        {"penalty": "auto", "probabilities": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("class_count", [2, 3])
def test_each_method_fits_rings(options, class_count):
    case = generate_shell(90, 2)
    labels = np.arange(90) % class_count
    points = 50 + case.points / np.linalg.norm(case.points, axis=1, keepdims=True) * (1 + labels[:, None])
    document = create_proved_document(build_body(points.round(3), labels, degree=2, **options))
    assert (document["separable"], document["training"]["errors"]) == (True, 0)


def test_categories_stay_linear_and_each_fold_learns_its_own_products():
    case = generate_shell(60, 2, center=100)
    colors = ["red", "blue", "blue"] * 20
    rows = [{"x": x, "y": y, "color": color} for (x, y), color in zip(case.points.tolist(), colors, strict=True)]
    rows[0]["color"] = "green"
    rows[1]["y"] = None
    body = {"points": rows, "labels": case.labels.tolist(), "categorical": "auto", "missing": "keep"}
    document = create_proved_document(body | {"degree": 2, "cv": 3})
    assert document["products"] == ["x:x", "x:y", "y:y"]
    assert document["cross_validation"]["accuracy"] > 0.9
    assert "linear in the features that are not numeric" in verify_document(document, body).conclusion


def test_words_are_not_multiplied():
    case = generate_shell(40, 1)
    texts = [f"the {['red', 'blue', 'green'][row % 3]} parcel number {row % 7} was late" for row in range(40)]
    rows = [{"x": x, "remark": text} for (x,), text in zip(case.points.tolist(), texts, strict=True)]
    document = create_proved_document({"points": rows, "labels": case.labels.tolist(), "text": ["remark"], "degree": 2})
    assert (document["products"], document["separable"]) == (["x:x"], True)


def test_the_command_line_writes_each_product_as_a_formula():
    case = generate_shell(40, 1, center=-500)
    model = fit(case.points, case.labels, degree=3)
    assert abs(model.centers["x1"] + 500) <= 1
    [line] = [line for line in format_effects(model) if line.startswith("x1:x1 ")]
    assert line.endswith(f" * (x1 + {-model.centers['x1']:g})^2")


def test_the_model_depends_on_neither_row_order_nor_the_form_of_weights():
    case = generate_shell(40, 2, center=7, noise=0.4)
    counts = np.arange(40) % 3 + 1
    weighted = fit(case.points, case.labels, counts.astype(float), degree=2, penalty=0.02)
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(40), counts))
    repeated = fit(case.points[rows], case.labels[rows], degree=2, penalty=0.02)
    np.testing.assert_allclose(predict(repeated, case.points).scores, predict(weighted, case.points).scores, atol=1e-9)


def test_a_score_is_the_baseline_plus_the_effects():
    case = generate_shell(80, 3, center=20, noise=0.3)
    model = fit(case.points, case.labels, degree=3)
    columns = dict(zip(model.features, case.points.T, strict=True))
    expected = model.baseline
    for effect in model.effects:
        factors = [columns[name] - model.centers[name] for name in effect.columns or ()] or [columns[effect.column]]
        expected += effect.weight * math.prod(factors)
    np.testing.assert_allclose(predict(model, case.points).scores, expected, atol=1e-9)
    [single_score] = Scorer.from_document(model).predict(DensePoints(case.points[:1]))["scores"]
    assert single_score == pytest.approx(expected[0])


def test_too_many_terms_are_refused_quickly_with_their_count(http):
    body = build_body(np.random.default_rng(0).normal(size=(40, 30)), np.arange(40) % 2)
    for route in ("/fit", "/separability", "/lp"):
        response = http.post(route, params={"degree": 5}, json=body)
        assert_problem(response, 413, "too-large", f"gives {math.comb(35, 5) - 1:,} terms, over the limit of 10,000")
    start = time.thread_time()
    with pytest.raises(TooLarge, match=f"{math.comb(5030, 30) - 1:,} terms"):
        fit(np.random.default_rng(0).normal(size=(40, 5000)), np.arange(40) % 2, degree=30)
    assert time.thread_time() - start < 1


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_products_out_of_range_are_refused(scale):
    with pytest.raises(InvalidData, match=r"'x1:x2' reaches about 1e-?400"):
        fit(XOR.points * scale, XOR.labels, degree=2)


def test_a_column_named_like_a_product_is_refused():
    with pytest.raises(InvalidData, match="gives the name 'a:a' twice"):
        create_document({"points": [{"a": n, "a:a": n % 2} for n in range(4)], "labels": [0, 1, 1, 0], "degree": 2})


@pytest.mark.parametrize(
    "options", [{"curves": "auto"}, {"increasing": ["x"]}, {"method": "fewest-errors"}, {"max_features": 1}]
)
def test_options_that_need_single_columns_are_refused(options):
    with pytest.raises(ValidationError, match="degree=2 cannot be combined with"):
        FitOptions(degree=2, **options)


def test_the_note_suggests_degree_only_where_it_can_help():
    assert "try-degree" in get_note_codes(analyze_separability(XOR.points, XOR.labels))
    assert "try-degree" not in get_note_codes(fit([[0], [1], [1]], [0, 0, 1]))
    assert "try-degree" not in get_note_codes(fit([[0], [1]], [0, 1]))
    large = generate_shell(2000, 2)
    assert "try-degree" not in get_note_codes(fit(large.points, large.labels))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"degree": 3}, "degree is 3; options gives 2"),
        ({"degree": 3, "options.degree": 3}, "degree=3 gives"),
        ({"products": lambda names: names[:-1]}, "degree=2 gives"),
        ({"centers": {"x1": 5.0}}, "centers is"),
    ],
)
def test_a_verdict_cannot_be_passed_off_for_another_surface(changes, message):
    body = build_body(CIRCLE, ALTERNATING, degree=2)
    report = verify_document(edit_document(create_document(body, "/separability"), changes), body)
    assert report.outcome == "rejected"
    assert message in report.conclusion


def test_a_surface_that_separates_only_the_rounded_products_is_rejected():
    """1000.28 - 1000 is 0.28 as a decimal, but not as a double. Those errors alone put each point on its side."""
    points = (CIRCLE[[1, 2]] + 1000).round(2)
    residuals = ((points - 1000) ** 2).sum(axis=1) - 1
    assert abs(residuals[0] - residuals[1]) > 1e-14
    points = np.vstack([points, [[1000, 1000], [1003, 1003], [990, 990], [980, 980]]])
    labels = [int(residuals[0] > residuals[1]), int(residuals[1] > residuals[0]), 0, 1, 1, 1]
    body = build_body(points, labels, degree=2)
    forged = {"kind": "separating-plane", "a": [0.0, 0.0, 1.0, 0.0, 1.0], "b": 1 + float(residuals.mean())}
    changes = {"certificate": forged, "centers": {"x1": 1000.0, "x2": 1000.0}}
    report = verify_document(edit_document(create_document(body, "/separability"), changes), body)
    assert "is not provably on its own side" in report.conclusion
