"""The option `top_k`, against the full answer."""

import io

import numpy as np
import pandas as pd
import pytest

from linsep.client import Client
from tests.calls import assert_problem, fit

CLASSES = list("abcde")
POINTS = np.random.default_rng(0).normal(size=(60, 3)).round(3).tolist()


@pytest.fixture(scope="module", params=["robust", "logistic"])
def model_id(http, request):
    return fit(http, {"points": POINTS, "labels": CLASSES * 12, "method": request.param})


@pytest.mark.parametrize(("row_count", "top_k"), [(1, 2), (60, 1), (6000, 3), (2, 99)])
def test_top_lists_the_best_of_all_scores(http, model_id, row_count, top_k):
    body = {"model_id": model_id, "points": (POINTS * 100)[:row_count]}
    full = http.post("/predict", json=body).json()
    answer = http.post("/predict", json=body | {"top_k": top_k}).json()
    assert answer.keys() == {"model_id", "labels", "top"}
    assert [entries[0]["label"] for entries in answer["top"]] == answer["labels"] == full["labels"]
    for row in range(0, row_count, 7):
        expected = [{"label": label, "score": score} for label, score in zip(CLASSES, full["scores"][row], strict=True)]
        if "probabilities" in full:
            for entry, probability in zip(expected, full["probabilities"][row], strict=True):
                entry["probability"] = probability
        expected.sort(key=lambda entry: -entry["score"])
        assert answer["top"][row] == list(map(pytest.approx, expected[:top_k]))


def test_csv_a_skipped_row_and_the_client(server, model_id):
    rows = {"points": [POINTS[0], [None, 0, 0]]}
    with Client(server) as client:
        answer = client.predict(model_id, rows, top_k=2, unknown="skip")
        table = pd.read_csv(io.StringIO(client.predict_csv(model_id, rows, top_k=2, unknown="skip")))
    assert (answer.scores, answer.top[1]) == (None, None)
    second = answer.top[0][1]
    assert (table["label_2"][0], table["score_2"][0]) == (second.label, pytest.approx(second.score))
    assert ("probability_2" in table) == (second.probability is not None)
    assert table.iloc[1].isna().all()


def test_two_classes_have_no_top(http):
    response = http.post("/predict", json={"model_id": fit(http), "points": [[0, 0]], "top_k": 1})
    assert_problem(response, 422, "invalid-option", "three or more classes")
