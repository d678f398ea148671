"""Prediction input is parsed like the training input, and a row's prediction does not depend on its batch."""

import io
import json
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from linsep.schemas.options import FitOptions
from tests.tables.files import make_npy_upload, make_parquet_upload, make_xlsx_upload

CASES = Path(__file__).parents[1] / "cases"
METHODS = get_args(FitOptions.model_fields["method"].annotation)
TSV_TRAINING = (CASES / "decimal-train.tsv").read_text()


def post_file(http, path, content, filename="data.csv", **options):
    return http.post(path, params=options, files={"file": (filename, content)})


def fit_model(http, content, filename="data.csv", **options):
    response = post_file(http, "/fit", content, filename, **options)
    assert response.status_code == 201, response.text
    return response.json()


def predict_rows(http, model, content, filename="data.csv", **options):
    return post_file(http, "/predict", content, filename, model_id=model["model_id"], **options)


def read_values(http, model, content, filename="data.csv", **options):
    """Return the values that a model of one feature read, by inverting its scores."""
    response = predict_rows(http, model, content, filename, **options)
    assert response.status_code == 200, response.text
    hyperplane = model["hyperplane"]
    return pytest.approx([(score + hyperplane["b"]) / hyperplane["a"][0] for score in response.json()["scores"]])


def get_note_codes(response):
    return [note["code"] for note in response.json().get("notes", [])]


def import_as_format_2(http, model):
    recipe = {name: value for name, value in model["recipe"].items() if name not in ("decimal", "delimiter")}
    response = http.post("/models", json=model | {"format_version": 2, "recipe": recipe})
    assert response.status_code == 201, response.text
    return response.json()


@pytest.mark.parametrize("options", [{"decimal": "comma"}, {}])
def test_a_model_stores_its_decimal_comma(http, options):
    model = fit_model(http, TSV_TRAINING, **options)
    batch = (CASES / "decimal-batch.tsv").read_text()
    assert predict_rows(http, model, batch, ignore="note").json()["labels"] == ["high", "high"]
    for content in ("amount\n3.100\n1,250\n", "3.100\n1,250\n", "amount;note\n3.100;q\n1,250;r\n"):
        assert read_values(http, model, content) == [3100, 1.25]
    assert read_values(http, model, "2,1\n") == [2.1]
    assert read_values(http, model, make_xlsx_upload(["amount"], ["3.100"], [2.5]).body) == [3100, 2.5]
    assert read_values(http, model, batch, decimal="point") == [3.1, 2.9]
    assert read_values(http, import_as_format_2(http, model), batch) == [3.1, 2.9]


def test_an_unambiguous_number_overrides_the_decimal_mark_with_a_note(http):
    model = fit_model(http, TSV_TRAINING, decimal="comma")
    content = "amount\tnote\n" + "3.100\tq\n" * 200 + "1100.5\tr\n"
    assert read_values(http, model, content) == [3.1] * 200 + [1100.5]
    assert get_note_codes(predict_rows(http, model, content)) == ["decimal-differs"]
    assert get_note_codes(predict_rows(http, model, TSV_TRAINING)) == []


@pytest.mark.parametrize("delimiter", ["\t", ";"])
def test_a_model_stores_its_decimal_point(http, delimiter):
    model = fit_model(http, "amount|label\n1,100.5|low\n2,500.75|high\n".replace("|", delimiter))
    assert read_values(http, model, "amount|note\n3,100|q\n2.900|r\n".replace("|", delimiter)) == [3100, 2.9]


@pytest.mark.parametrize(
    ("training", "batch"),
    [
        (TSV_TRAINING, "amount,note\n3.100,q\n"),
        ("amount,label\n1100,low\n2500,high\n", "amount;note\n3.100;q\n"),
        ("amount,label\n1.5,low\n2.5,high\n", "amount\tnote\n1,250\tq\n"),
    ],
)
def test_an_inferred_mark_does_not_decide_a_file_of_a_conflicting_dialect(http, training, batch):
    response = predict_rows(http, fit_model(http, training), batch)
    assert (response.status_code, "decimal=comma" in response.text) == (422, True)


def test_exact_spelling_distinguishes_numeric_texts(http):
    model = fit_model(http, "version,label\n1.1,a\n1.2,b\n", categorical="version", spelling="exact")
    for content, filename in (("version\n1.10\n", "data.csv"), ('[{"version": "1.10"}]', "data.json")):
        assert "a category that the model has not seen" in predict_rows(http, model, content, filename).text
        assert predict_rows(http, import_as_format_2(http, model), content, filename).json()["labels"] == ["a"]
    assert predict_rows(http, model, '[{"version": 1.1}, {"version": "1.2"}]', "data.json").json()["labels"] == list(
        "ab"
    )


def test_an_undetermined_index_base_is_rejected(http):
    model = fit_model(http, json.dumps({"H": [[1, 5, 1], [2, 6, 3]], "M": [[5, 1, 2], [7, 2, 1]]}), "data.json")

    def compute_scores(content, filename="data.svm", **options):
        return predict_rows(http, model, content, filename, **options).json()["scores"]

    response = predict_rows(http, model, "0 1:4 2:3\n", "data.svm")
    assert (response.status_code, "index_base=0" in response.text) == (422, True)
    assert compute_scores("0 1:4 2:3\n", index_base=0) == compute_scores("0,4,3\n", "data.csv")
    assert compute_scores("0 1:4 2:3\n", index_base=1) == compute_scores("4,3,0\n", "data.csv")
    assert compute_scores("0 0:4 1:3\n") == compute_scores("4,3,0\n", "data.csv")
    assert compute_scores("0 2:4 3:3\n") == compute_scores("0,4,3\n", "data.csv")
    assert predict_rows(http, import_as_format_2(http, model), "0 1:4 2:3\n", "data.svm").status_code == 200


def test_an_absent_key_is_a_missing_value(http):
    model = fit_model(http, (CASES / "missing-column.csv").read_text())
    alone = predict_rows(http, model, '[{"age": 30}]', "data.json", unknown="average")
    batch = predict_rows(http, model, '[{"age": 30}, {"age": 50, "plan": "a"}]', "data.json", unknown="average")
    assert alone.json()["scores"] == pytest.approx(batch.json()["scores"][:1])
    assert get_note_codes(alone) == ["columns-absent", "unknown-values"]
    assert predict_rows(http, model, '[{"age": 30}]', "data.json", unknown="skip").json()["labels"] == [None]
    detail = predict_rows(http, model, '[{"age": 30}]', "data.json").json()["detail"]
    assert "unknown=average" in detail and "null" not in detail
    assert predict_rows(http, model, '[{"other": 30}]', "data.json", unknown="average").status_code == 422


def generate_frame(random, row_count):
    """Return columns whose cells are ambiguous in isolation: `3.100`, numeric categories and missing values."""
    return pd.DataFrame(
        {
            "doors": random.choice(["2", "4", "5more", "None", "two door"], row_count),
            "amount": np.where(random.random(row_count) < 0.5, 1000, 0.25) * random.integers(1, 9, row_count),
            "age": np.where(random.random(row_count) < 0.25, np.nan, random.integers(18, 80, row_count)),
            "member": random.random(row_count) < 0.5,
        }
    )


def write_german_csv(frame, *, header):
    def format_number(number):
        return f"{number:,.3f}".removesuffix(".000").translate(str.maketrans(",.", ".,"))

    return frame.to_csv(sep="\t", index=False, header=header, float_format=format_number)


def write_objects(frame):
    """Omit the keys of missing values, and capitalize those of some rows."""
    rows = [
        {key.title() if index % 2 else key: value for key, value in row.items() if value is not None}
        for index, row in zip(frame.index, json.loads(frame.to_json(orient="records")), strict=True)
    ]
    return json.dumps({"points": rows})


def write_feather(frame):
    frame.reset_index(drop=True).to_feather(buffer := io.BytesIO())
    return buffer.getvalue()


def write_arff(frame):
    types = {"doors": "string", "amount": "real", "age": "real", "member": "{True,False}"}
    header = "".join(f"@attribute {name} {types[name]}\n" for name in frame)
    return f"@relation r\n{header}@data\n" + frame.to_csv(index=False, header=False, na_rep="?", quotechar="'")


def list_rows(frame):
    return json.loads(frame.to_json(orient="values"))


WRITERS = frozendict(
    {
        "named.tsv": lambda frame: write_german_csv(frame, header=True),
        "unnamed.tsv": lambda frame: write_german_csv(frame, header=False),
        "objects.json": write_objects,
        "lists.json": lambda frame: json.dumps({"points": list_rows(frame)}),
        "data.jsonl": lambda frame: frame.to_json(orient="records", lines=True),
        "named.xlsx": lambda frame: make_xlsx_upload(list(frame), *list_rows(frame)).body,
        "unnamed.xlsx": lambda frame: make_xlsx_upload(*list_rows(frame)).body,
        "data.parquet": lambda frame: make_parquet_upload(frame.reset_index(drop=True)).body,
        "data.feather": write_feather,
        "data.arff": write_arff,
    }
)


def assert_independent_of_batch(http, model, frame, writers, random):
    """Compare single rows and shuffled subsets in each format with the whole frame as JSON lists."""

    def request_predictions(rows, filename, write):
        response = predict_rows(http, model, write(frame.iloc[rows]), filename, unknown="average")
        assert response.status_code == 200, (filename, rows, response.text)
        return response.json()

    expected = request_predictions(np.arange(len(frame)), "lists.json", WRITERS["lists.json"])
    for filename, write in writers.items():
        for size in (1, 1, 3, len(frame)):
            rows = random.permutation(len(frame))[:size]
            actual = request_predictions(rows, filename, write)
            assert actual["labels"] == [expected["labels"][row] for row in rows], (filename, rows)
            for field in expected.keys() & {"scores", "probabilities"}:
                assert actual[field] == pytest.approx([expected[field][row] for row in rows]), (filename, rows)


def compute_labels(frame, random):
    scores = frame["amount"] / 3000 + frame["age"].fillna(20) / 20 + frame["member"] + frame["doors"].str.len() / 4
    return scores + random.normal(size=len(frame)) / 2 > scores.median()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_a_prediction_does_not_depend_on_its_batch(http, method, seed):
    random = np.random.default_rng([seed, METHODS.index(method)])
    training = generate_frame(random, 30)
    training["label"] = (
        training["amount"] > 500 if method in ("perceptron", "artificial", "gap") else compute_labels(training, random)
    )
    model = fit_model(http, write_german_csv(training, header=True), method=method, categorical="doors")
    frame = generate_frame(random, 12)
    frame.loc[0, "doors"] = "unseen"
    assert_independent_of_batch(http, model, frame, WRITERS, random)


def write_libsvm(frame):
    rows = (" ".join(f"{index}:{value}" for index, value in enumerate(row) if value) for row in frame.to_numpy())
    return "".join(f"{label % 2} {row}\n" for label, row in zip(frame.index, rows, strict=True))


def write_sparse_json(frame):
    rows = [{"indices": row.nonzero()[0].tolist(), "values": row[row != 0].tolist()} for row in frame.to_numpy()]
    return json.dumps({"points": rows})


@pytest.mark.parametrize("method", METHODS)
def test_a_prediction_of_numeric_rows_does_not_depend_on_its_batch(http, method):
    random = np.random.default_rng(METHODS.index(method))
    frame = pd.DataFrame(random.normal(size=(20, 4)).round(3) * (random.random((20, 4)) < 0.6))
    frame.loc[1::2, 1] += 9
    model = fit_model(http, write_libsvm(frame), "data.svm", method=method)
    writers = {
        "data.svm": write_libsvm,
        "sparse.json": write_sparse_json,
        "data.npy": lambda rows: make_npy_upload(rows.to_numpy()).body,
        "data.csv": lambda rows: rows.to_csv(index=False, header=False),
    }
    assert_independent_of_batch(http, model, frame, writers, random)


@pytest.mark.parametrize("first_row", ["red,,", ",2,3", "new,1,", "5more,NA,4"])
def test_the_first_row_without_a_header_is_never_dropped(http, first_row):
    model = fit_model(http, "colour,x,z,label\nred,1,,a\n4,,2,a\n5more,7,8,b\n,9,9,b\n")
    alone = predict_rows(http, model, f"{first_row}\n", unknown="average").json()["scores"]
    batch = predict_rows(http, model, f"{first_row}\n" + "4,1,2\n" * 5, unknown="average").json()["scores"]
    assert (len(batch), batch[:1]) == (6, pytest.approx(alone))
