"""The ramp basis, and unknown values in a curve on every path that scores rows."""

import numpy as np
import pytest

from linsep.model import CurveTerm, Ramps, Scorer, additive
from linsep.model.terms import curves
from linsep.points import DensePoints
from tests.model.models import MODEL_FORMS, compute_contribution, make_case
from tests.tables.files import read_batch


@pytest.mark.parametrize("with_trend", [False, True])
def test_curves_reproduce_the_hyperplane_in_the_ramp_basis(with_trend):
    random = np.random.default_rng(0)
    points = DensePoints(random.normal(size=(50, 4)))
    ramps = Ramps(4, {1: np.array([-1.0, 0, 2]), 3: np.array([-0.5, 0.1, 0.2, 1])}, with_trend)
    expanded = ramps.expand(points)
    coefficients = random.normal(size=(3, expanded.feature_count))
    weights, rises = ramps.split_coefficients(coefficients)
    term = CurveTerm.from_rises(ramps, rises)
    interpolated = sum(curve.evaluate(points.to_array()[:, curve.feature]) for curve in term.curves)
    np.testing.assert_allclose(points @ weights.T + interpolated, expanded @ coefficients.T, atol=1e-12)
    np.testing.assert_allclose(term.compute_scores(points, None), interpolated, atol=1e-12)


@pytest.mark.parametrize("knot", [5e-324, 1.0, 1.7e308])
def test_a_ramp_of_any_width_rises_from_0_to_1(knot):
    ramps = Ramps(1, {0: np.array([-knot, knot])})
    values = np.array([[-1.79e308], [-knot], [0], [knot], [1.79e308]])
    assert ramps.evaluate(values).ravel().tolist() == [0, 0, 0.5, 1, 1]


@pytest.mark.parametrize(("form", "has_curves"), MODEL_FORMS[1::2])
def test_imputed_values_stay_aligned_with_blocks_of_rows(monkeypatch, form, has_curves):
    case = make_case(form, has_curves)
    scorer = Scorer.from_document(case.model)
    rows = [row | {"age": None} if index % 7 == 3 else row for index, row in enumerate(case.rows)]
    encoded = read_batch({"points": rows}, scorer.input_schema, "unknown=average")
    expected = scorer.additive_model.predict(encoded.points, imputed=encoded.imputed)
    monkeypatch.setattr(additive, "_SCORE_BLOCK_SIZE", 100)
    monkeypatch.setattr(curves, "_RAMP_BLOCK_SIZE", 1)
    actual = scorer.additive_model.predict(encoded.points, imputed=encoded.imputed)
    np.testing.assert_allclose(actual.probabilities, expected.probabilities, atol=1e-12)


def test_every_route_gives_an_unknown_value_the_mean_of_its_curve(http):
    rows = [{"x": float(index), "y": float(index**2 % 11)} for index in range(20)]
    document = make_case(rows=rows, unknown="average").document
    model_id = http.post("/models", json=document).json()["model_id"]
    effects = {effect["column"]: effect for effect in document["effects"]}
    score = document["baseline"] + effects["x"]["curve"]["mean"] + compute_contribution(effects["y"], 4)
    assert compute_contribution(effects["x"], 9.5) != pytest.approx(effects["x"]["curve"]["mean"])

    for row_count in (1, 3):
        body = {"model_id": model_id, "points": [{"x": None, "y": 4}] * row_count}
        assert http.post("/predict", json=body).json()["scores"] == pytest.approx([score] * row_count)

    # The first row is dropped for its weight, which shifts the others.
    points = [{"x": 1, "y": 1}, {"x": None, "y": 4}]
    body = {"model_id": model_id, "points": points, "labels": ["no", "yes"], "weights": [0, 1], "scores": True}
    assert http.post("/evaluate", json=body).json()["scored"]["scores"] == pytest.approx([score])

    body = {"inputs": [{"name": "points", "datatype": "BYTES", "shape": [1, 2], "data": ["", "4"]}]}
    outputs = http.post(f"/v2/models/{model_id}/infer", json=body).json()["outputs"]
    assert next(output["data"] for output in outputs if output["name"] == "score") == pytest.approx([score])
