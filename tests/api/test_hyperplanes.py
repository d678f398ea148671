"""/evaluate, imports, and incompatible options."""

import pytest

from tests.calls import SQUARE, assert_problem

THREE_CLASSES = {"points": [[0], [1], [5], [6], [9], [10]], "labels": [3, 3, 1, 1, 2, 2]}


def test_the_hinge_loss_of_a_given_hyperplane(http):
    body = {"H": [[0], [3]], "M": [[2], [-1], [-4]], "hyperplane": {"a": [1], "b": 1}, "weights": [3, 1, 1, 1, 2]}
    result = http.post("/evaluate", json=body).json()
    assert result["objective"] == pytest.approx(3 * 2 / 4 + 2 / 4)
    assert (result["confusion"], result["accuracy"]) == ([[1, 1], [1, 2]], (1 + 1 + 2) / 8)
    assert result["balanced_accuracy"] == pytest.approx((1 / 4 + 3 / 4) / 2)


def test_evaluate_returns_the_models_objective_and_original_row_indices(http):
    table = {"content": "x,label\n0,a\n,a\n3,a\n2,b\n5,b\n", "headers": {"Content-Type": "text/csv"}}
    model = http.post("/fit?missing=drop", **table).json()
    result = http.post(f"/evaluate?missing=drop&scores=true&model_id={model['model_id']}", **table).json()
    [a], b = model["hyperplane"].values()
    assert result["objective"] == pytest.approx(model["objective"])
    assert result["scored"] == {
        "rows": [0, 2, 3, 4],
        "labels": list("aabb"),
        "scores": pytest.approx([a * x - b for x in (0, 3, 2, 5)]),
    }


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        ([1, 2], "1"),
        ([False, True], "false"),
        (["a", "b"], "a"),
        ([-1, 1], "-1"),
        (["1.0", "2.0"], "1"),
        (["False", "True"], "false"),
    ],
)
def test_positive_in_a_query_names_a_label_of_any_type(http, labels, positive):
    model = http.post("/fit", params={"positive": positive}, json={"points": [[0], [1]], "labels": labels}).json()
    assert (model["positive"], model["hyperplane"]["a"]) == (labels[0], [-2])


def test_an_import_of_many_classes_predicts_alike_and_claims_nothing(http):
    exported = http.post("/fit", json=THREE_CLASSES).json()
    imported = http.post("/models", json=exported).json()
    for part in (imported, *imported["pairs"]):
        assert [part[name] for name in ("separable", "objective", "margin", "certificate")] == [None] * 4
    results = [
        http.post("/predict", json={"model_id": model["model_id"], "points": THREE_CLASSES["points"]}).json()
        for model in (exported, imported)
    ]
    assert results[0]["labels"] == results[1]["labels"] == THREE_CLASSES["labels"]
    assert results[0]["scores"] == results[1]["scores"]


@pytest.mark.parametrize(
    ("body", "change", "message"),
    [
        (SQUARE, {"features": ["x1"]}, "2 weights"),
        (SQUARE, {"features": ["x", "x"]}, "twice"),
        (SQUARE, {"positive": "Z"}, "positive"),
        (SQUARE, {"classes": ["H", 1]}, "one type"),
        (SQUARE, {"selected": ["x1"]}, "not in selected"),
        (SQUARE, {"categories": {"c": ["v"]}}, "c=v"),
        (THREE_CLASSES, {"classes": [1, 2, 4]}, "each pair"),
    ],
)
def test_an_import_that_contradicts_itself_is_refused(http, body, change, message):
    exported = http.post("/fit", json=body).json()
    assert_problem(http.post("/models", json=exported | change), 422, "invalid-data", message)


@pytest.mark.parametrize(
    ("route", "body", "message"),
    [
        ("/fit", SQUARE | {"margins": [1, 1, 1, 1]}, "no margins"),
        ("/fit?method=gap&penalty=0.1", SQUARE, "no penalty"),
        ("/fit?method=gap&max_features=1", SQUARE, "use robust"),
        ("/fit?penalty=auto&max_features=1", SQUARE, "both choose features"),
        ("/fit?repeats=3", SQUARE, "give cv"),
        ("/fit?positive=1", THREE_CLASSES, "two classes"),
        ("/fit?positive=X", SQUARE, "'H', 'M'"),
        ("/lp?penalty=auto", SQUARE, "many programs"),
        ("/evaluate", SQUARE, "model_id or hyperplane"),
    ],
)
def test_incompatible_options(http, route, body, message):
    assert_problem(http.post(route, json=body), 422, "invalid-option", message)
