"""From a raw table to predictions, over HTTP."""

import csv
import hashlib
import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.calls import assert_problem
from tests.recipe.tables import encode_with_pandas, generate_raw_table

PLANS = (
    "plan,region,pay,x,label\np,n,card,1,a\nq,s,cash,2,a\np,s,cash,5,b\nq,n,card,6,b\np,n,cash,2.5,a\nq,s,card,7,b\n"
)
BATCH = "id,plan,region,pay,x\n=1,p,n,card,1\nr2,q,s,cash,\nr3,z,s,cash,6\nr4,q,n,card,6\n"


def post_file(http, route, content, filename="data.csv", headers=None, **options):
    return http.post(route, files={"file": (filename, content)}, params=options, headers=headers)


def fit(http, content, **options):
    response = post_file(http, "/fit", content, **options)
    assert response.status_code == 201, response.text
    return response.json()


def predict(http, model, content, **options):
    response = post_file(http, "/predict", content, model_id=model["model_id"], **options)
    assert response.status_code == 200, response.text
    return response.json()


@pytest.fixture(scope="module")
def plans(http):
    return fit(http, PLANS)


@pytest.mark.parametrize(
    ("text", "literal_options"),
    [
        (
            "city,x,label\nLyon,1,a\nLYON,4,a\nOslo,2,a\nLyon,3,b\nOslo,6,b\nLyon,7,b\nOslo,1.5,a\n",
            {"spelling": "exact"},
        ),
        ("id,x,label\n1,5,a\n2,1,a\n3,4,a\n5,2,a\n6,4,b\n7,2,b\n8,5,b\n9,1,b\n", {"identifiers": "keep"}),
    ],
)
def test_a_misspelling_or_an_id_does_not_make_classes_separable(http, text, literal_options):
    assert (fit(http, text)["separable"], fit(http, text, **literal_options)["separable"]) == (False, True)


def test_a_model_says_where_it_came_from(http, plans):
    assert (plans["format_version"], plans["name"], plans["label"]) == (3, "data.csv", "label")
    assert plans["data_sha256"] == hashlib.sha256(PLANS.encode()).hexdigest()
    assert plans["options"].items() >= {"missing": "keep", "categorical": "auto", "method": "robust"}.items()
    body = json.dumps({"H": [[0]], "M": [[1]], "name": "Mine"}).encode() + b" " * 2**21
    model = http.post("/fit", content=body).json()
    assert (model["name"], model["label"], model["data_sha256"]) == ("Mine", None, hashlib.sha256(body).hexdigest())


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (PLANS, {"penalty": 0.01, "cv": 2, "weights": "1,2,1,1,3,1", "unknown": "skip"}),
        ("k;x;y\n3;1.000;u\n4;-9;u\n3;7;v\n4;9;v\n", {"decimal": "comma", "categorical": "k", "missing_values": -9}),
        ("7,u,1.5,4\n8,u,2,1\n3,v,9,5\n", {"label": 2, "features": "4,3", "max_features": 1}),
    ],
)
def test_a_models_options_reproduce_it_and_it_scores_its_training_file(http, text, options):
    model = fit(http, text, **options)
    as_text = {
        name: ",".join(map(str, value)) if isinstance(value, list) else value
        for name, value in model["options"].items()
    }
    refitted = fit(http, text, **as_text)
    assert {name for name in model if model[name] != refitted[name]} <= {"model_id", "created_at", "solver", "notes"}
    evaluation = post_file(http, "/evaluate", text, model_id=model["model_id"], scores=True).json()
    assert (evaluation["rows"], evaluation["accuracy"]) == (model["training"]["rows"], 1)
    assert predict(http, model, text)["labels"] == evaluation["scored"]["labels"]


def test_how_one_file_was_read_does_not_carry_over_to_another(http):
    model = fit(http, "junk,1\nx,label\n1,a\n5,b\n", skip_lines=1)
    assert predict(http, model, "1\n5\n")["labels"] == ["a", "b"]


@pytest.mark.parametrize("seed", range(4))
def test_a_row_has_one_score_however_it_arrives(http, seed):
    frame = generate_raw_table(seed, 40)
    model = fit(http, frame.to_csv(index=False))
    name = model["model_id"]
    rows = frame.drop(columns="label")
    matrix = encode_with_pandas(rows, np.nan).fillna(model["recipe"]["fills"])[model["features"]].to_numpy()
    expected = matrix @ model["hyperplane"]["a"] - model["hyperplane"]["b"]
    objects = json.loads(rows.to_json(orient="records"))
    lists = [list(row.values()) for row in objects]

    def predict_json(points):
        return http.post("/predict", json={"model_id": name, "points": points}).json()["scores"]

    def predict_v2(*inputs):
        return http.post(f"/v2/models/{name}/infer", json={"inputs": inputs}).json()["outputs"][1]["data"]

    texts = ["" if cell is None else str(cell) for row in lists for cell in row]
    types = {"plan": "BYTES", "region": "BYTES", "member": "BOOL"}
    by_column = [
        {
            "name": column,
            "shape": [40, 1],
            "datatype": types.get(column, "FP64"),
            "data": [row[column] for row in objects],
        }
        for column in reversed(rows.columns)
    ]
    for scores in (
        predict_json(objects),
        predict_json(lists),
        [predict_json([row])[0] for row in objects],
        predict_json([{column.upper(): cell for column, cell in row.items()} for row in objects]),
        predict(http, model, frame.to_csv(index=False))["scores"],
        predict(http, model, rows.iloc[:, ::-1].to_parquet(), filename="rows.parquet")["scores"],
        predict_v2({"name": "points", "shape": [40, 6], "datatype": "BYTES", "data": texts}),
        predict_v2(*by_column),
    ):
        np.testing.assert_allclose(scores, expected, rtol=1e-9, atol=1e-9)


def test_unknown_values_are_all_refused_at_once(http, plans):
    response = post_file(http, "/predict", BATCH, model_id=plans["model_id"])
    assert_problem(response, 422, "invalid-data", "Line 3, column 'x' is missing")
    problem = response.json()
    assert "Line 4, column 'plan' is 'z'" in problem["detail"] and "unknown=skip" in problem["detail"]
    assert len(predict(http, plans, BATCH, **problem["fixes"][0])["labels"]) == 4


def test_average_gives_a_column_its_mean_contribution_to_the_score(http):
    weights = [1, 2, 1, 1, 3, 1]
    model = fit(http, PLANS, weights=",".join(map(str, weights)), unknown="average")
    result = predict(http, model, BATCH)
    training = list(csv.DictReader(io.StringIO(PLANS)))
    for row, rest, column in ((1, {"plan": "q"}, "x"), (2, {"x": "6"}, "plan")):
        cells = [{"region": "s", "pay": "cash", column: other[column]} | rest for other in training]
        text = "plan,region,pay,x\n" + "".join("{plan},{region},{pay},{x}\n".format(**cell_row) for cell_row in cells)
        assert result["scores"][row] == pytest.approx(np.average(predict(http, model, text)["scores"], weights=weights))
    assert [(note["code"], note["rows"]) for note in result["notes"]] == [("unknown-values", [1, 2])]


def test_skip_preserves_row_alignment_and_echo_identifies_rows(http, plans):
    result = predict(http, plans, BATCH, unknown="skip", echo="id")
    assert (result["labels"], result["scores"][1:3]) == (["a", None, None, "b"], [None, None])
    assert result["echo"] == {"id": ["=1", "r2", "r3", "r4"]}
    options = {"model_id": plans["model_id"], "unknown": "skip", "echo": "id"}
    table = post_file(http, "/predict", BATCH, headers={"Accept": "text/csv"}, **options)
    rows = list(csv.reader(io.StringIO(table.text)))
    assert [row[:2] for row in rows] == [["id", "label"], ["'=1", "a"], ["r2", ""], ["r3", ""], ["r4", "b"]]
    assert table.headers["linsep-notes"] == "unknown-values"


def test_evaluate_and_v2_treat_unknown_values_as_predict_does(http, plans):
    text = PLANS + "z,s,cash,6,b\n"
    name = plans["model_id"]
    assert_problem(post_file(http, "/evaluate", text, model_id=name), 422, "invalid-data", "'z'")
    results = [
        post_file(http, "/evaluate", text, model_id=name, unknown=policy).json() for policy in ("skip", "average")
    ]
    assert [(result["rows"], result["notes"][0]["rows"]) for result in results] == [(6, [6]), (7, [6])]
    body = {"inputs": [{"name": "p", "shape": [4], "datatype": "BYTES", "data": ["z", "s", "cash", "6"]}]}
    assert http.post(f"/v2/models/{name}/infer", json=body).status_code == 422
    result = http.post(f"/v2/models/{name}/infer", json=body | {"parameters": {"unknown": "average"}}).json()
    assert result["outputs"][1]["data"] == pytest.approx(predict(http, plans, text, unknown="average")["scores"][6:])
    assert "has not seen" in result["parameters"]["notes"]


def test_a_column_with_no_weight_is_not_needed(http):
    model = fit(http, "x,c,label\n1,p,a\n1,q,a\n5,p,b\n5,q,b\n", penalty=0.01)
    assert (
        predict(http, model, "x\n0\n9\n")["labels"] == predict(http, model, "c,x\nnew,0\n,9\n")["labels"] == ["a", "b"]
    )


def test_a_hyperplane_with_no_training_rows_has_no_average(http):
    imported = http.post("/models", json={"hyperplane": {"a": [1], "b": 0}}).json()
    body = {"model_id": imported["model_id"], "points": [[None], [1]]}
    assert_problem(http.post("/predict", json=body | {"unknown": "average"}), 422, "invalid-data", "no means")
    assert http.post("/predict", json=body | {"unknown": "skip"}).json()["labels"] == [None, "H"]


def test_an_export_keeps_its_recipe(http):
    text = generate_raw_table(0).to_csv(index=False)
    model = fit(http, text, unknown="average")
    imported = http.post("/models", json=model).json()
    new_rows = text.replace("basic", "new")
    assert predict(http, imported, new_rows)["scores"] == predict(http, model, new_rows)["scores"]


@pytest.mark.parametrize(
    ("change", "recipe", "message"),
    [
        ({"format_version": 4}, {}, "Upgrade"),
        ({"format_version": 1}, {}, "has a recipe"),
        ({"options": {"unknown": "guess"}}, {}, "In options, unknown"),
        ({}, {"fills": {"x": 1.0}}, "c=missing"),
        ({}, {"fills": {"plan": "z"}}, "recipe.fills"),
        ({}, {"fills": {"plan": 1.0}}, "recipe.fills"),
        ({}, {"fills": {"x": "p"}}, "recipe.fills"),
        ({}, {"dates": ["plan"]}, "only one of"),
        ({}, {"booleans": ["z"]}, "does not agree"),
        ({}, {"dates": ["plan=p"]}, "does not agree"),
        ({}, {"means": [0.0]}, "recipe.means"),
        ({}, {"positions": {"width": 5, "columns": [1, 2, 3, 9]}}, "recipe.positions"),
    ],
)
def test_a_recipe_that_contradicts_its_model_is_refused(http, plans, change, recipe, message):
    document = plans | change | {"recipe": plans["recipe"] | recipe}
    assert_problem(http.post("/models", json=document), 422, "invalid-data", message)


def test_a_model_of_version_1_keeps_its_own_reading_of_rows(http):
    """It knew categories that differ only in case, named a float32 by all its digits, and had no missing values."""
    categories = {"city": ["LYON", "Lyon", "missing"], "dose": ["0.10000000149011612"]}
    old = dict.fromkeys(("model_id", "method", "separable", "objective", "margin", "certificate", "training")) | {
        "created_at": "2027-01-01T00:00:00Z",
        "features": [f"{column}={value}" for column, values in categories.items() for value in values],
        "categories": categories,
        "classes": ["10.0", "2.0"],
        "positive": "2.0",
        "hyperplane": {"a": [1, 2, 4, 8], "b": 0},
        "notes": [],
    }
    model = http.post("/models", json=old).json()
    rows = pd.DataFrame({"city": ["LYON", "Lyon", "lyon", None], "dose": np.float32(0.1)})
    result = predict(http, model, rows.to_parquet(), filename="rows.parquet", unknown="skip")
    assert (result["scores"], result["labels"][0]) == ([9, 10, None, None], "2.0")


def test_later_libsvm_rows_are_read_with_the_models_base(http):
    model = fit(http, "0 0:1 2:2\n0 0:2 1:1\n1 1:5 2:1\n1 0:1 1:6\n", filename="rows.svm")
    expected = http.post("/predict", json={"model_id": model["model_id"], "points": [[0, 5, 1]]}).json()
    assert predict(http, model, "1 1:5 2:1\n", filename="rows.svm")["scores"] == pytest.approx(expected["scores"])
