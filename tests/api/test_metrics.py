"""/metrics counts predictions by alias and label."""

import uuid

from prometheus_client import REGISTRY
from prometheus_client.parser import text_string_to_metric_families

from linsep.api.observability import MAX_PREDICTION_SERIES, PredictionCounter
from tests.calls import fit, predict


def read_prediction_counts(http, alias):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return {
        sample.labels["label"]: sample.value
        for family in families
        for sample in family.samples
        if sample.name == "linsep_predictions_total" and sample.labels["alias"] == alias
    }


def test_each_classified_row_counts_once_on_every_path(http):
    alias = uuid.uuid4().hex
    odd_label = 'say "hi"\n\\'
    model_id = fit(http, {"points": [[0, 0], [0, 2]], "labels": ["low", odd_label]})
    http.put(f"/aliases/{alias}", json={"model_id": model_id})
    query = {"model_id": alias}
    tensor = {"name": "points", "shape": [2, 2], "datatype": "FP64", "data": [0, 0, 0, 2]}

    assert predict(http, alias).is_success
    assert http.post("/predict", params=query, json={"points": [[0, 2], [0, None]], "unknown": "skip"}).is_success
    assert http.post("/predict", params=query, json={"points": [[0, 0]] * 20_000}).is_success
    assert http.post(
        "/predict", params=query, files={"file": "x1,x2\n0,2\n"}, headers={"Accept": "text/csv"}
    ).is_success
    assert http.post(f"/v2/models/{alias}/infer", json={"inputs": [tensor]}).is_success
    assert http.post("/predict", params=query, json={"points": [[0, 0], [0]]}).is_error
    assert predict(http, model_id).is_success

    assert read_prediction_counts(http, alias) == {"low": 20_002, odd_label: 3}
    assert read_prediction_counts(http, "")["low"] >= 1
    assert model_id not in http.get("/metrics").text


def test_the_number_of_series_is_bounded():
    counter = PredictionCounter()
    for index in range(MAX_PREDICTION_SERIES + 50):
        counter.count_labels(f"bounded-{index // 100}", {index: 2})
    counter.count_labels("bounded-0", {0: 1})
    assert REGISTRY.get_sample_value("linsep_predictions_total", {"alias": "bounded-0", "label": "0"}) == 3
    assert REGISTRY.get_sample_value("linsep_predictions_total", {"alias": "(other)", "label": "(other)"}) == 100
