"""/evaluate with `against` and `threshold`, against DeLong's test and a paired bootstrap."""

import numpy as np
import pytest
from scipy.stats import norm

from tests.calls import assert_problem, fit

ROW_COUNT = 400


def generate_rows(seed, class_count=2):
    random = np.random.default_rng(seed)
    points = random.standard_normal((ROW_COUNT, 3)).round(1)
    scores = points @ [1, 0.7, 0.4] + random.logistic(size=ROW_COUNT)
    labels = np.searchsorted([0.5] if class_count == 2 else [-0.7, 0.7], scores)
    return {"points": points.tolist(), "labels": labels.tolist(), "columns": ["a", "b", "c"]}


def fit_pair(http, class_count=2):
    training = generate_rows(0, class_count) | {"method": "logistic", "ridge": 0.01}
    return fit(http, training), fit(http, training | {"features": ["a"]})


@pytest.fixture(scope="module")
def models(http):
    return fit_pair(http)


def evaluate(http, rows, model_id, **options):
    response = http.post("/evaluate", json=rows | {"model_id": model_id} | options)
    assert response.status_code == 200, response.text
    return response.json()


def predict(http, rows, model_id):
    return http.post(
        "/predict", json={"model_id": model_id, "points": rows["points"], "columns": rows["columns"]}
    ).json()


def test_the_interval_of_the_auc_is_delongs(http, models):
    rows = generate_rows(1)
    is_positive = np.array(rows["labels"]) == 1
    # For each model, whether each positive row outranks each negative row.
    wins = []
    for model_id in models:
        scores = np.array(predict(http, rows, model_id)["scores"])
        wins.append((1 + np.sign(scores[is_positive, None] - scores[~is_positive])) / 2)
    wins = np.array(wins)
    covariance = np.cov(wins.mean(axis=2)) / wins.shape[1] + np.cov(wins.mean(axis=1)) / wins.shape[2]
    estimate = wins[0].mean() - wins[1].mean()
    half_width = norm.ppf(0.975) * np.sqrt([1, -1] @ covariance @ [1, -1])

    answer = evaluate(http, rows, models[0], against=models[1])
    assert (answer["model_id"], answer["against"]) == models
    expected = {"estimate": estimate, "low": estimate - half_width, "high": estimate + half_width}
    assert answer["difference"]["auc"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("class_count", [2, 3])
def test_every_interval_agrees_with_a_paired_bootstrap(http, class_count):
    model_ids = fit_pair(http, class_count)
    rows = generate_rows(2, class_count)
    labels = np.array(rows["labels"])
    counts = np.random.default_rng(0).multinomial(ROW_COUNT, np.full(ROW_COUNT, 1 / ROW_COUNT), size=1000)

    def resample_metrics(model_id):
        prediction = predict(http, rows, model_id)
        probabilities = np.array(prediction["probabilities"])
        if class_count == 2:
            probabilities = np.column_stack([1 - probabilities, probabilities])
        areas = []
        for label in range(class_count):
            is_own = labels == label
            wins = (1 + np.sign(probabilities[is_own, label, None] - probabilities[~is_own, label])) / 2
            own, others = counts[:, is_own], counts[:, ~is_own]
            areas.append(np.vecdot(own @ wins, others) / own.sum(axis=1) / others.sum(axis=1))
        return {
            "auc": np.mean(areas, axis=0),
            "accuracy": counts @ (prediction["labels"] == labels) / ROW_COUNT,
            "log_loss": counts @ -np.log(probabilities[np.arange(ROW_COUNT), labels]) / ROW_COUNT,
        }

    first, second = map(resample_metrics, model_ids)
    alone = [evaluate(http, rows, model_id) for model_id in model_ids]
    difference = evaluate(http, rows, model_ids[0], against=model_ids[1])["difference"]
    assert difference.keys() == first.keys()
    for name, interval in difference.items():
        low, high = np.quantile(first[name] - second[name], [0.025, 0.975])
        assert interval["estimate"] == pytest.approx(alone[0][name] - alone[1][name], abs=1e-12)
        assert [interval["low"], interval["high"]] == pytest.approx([low, high], abs=0.08 * (high - low))


def test_a_count_is_that_many_rows(http, models):
    rows = generate_rows(3)
    counts = 1 + np.arange(ROW_COUNT) % 3
    repeated = rows | {name: np.repeat(rows[name], counts, axis=0).tolist() for name in ("points", "labels")}
    weighted = evaluate(http, rows, models[0], against=models[1], weights=counts.tolist())["difference"]
    for name, interval in evaluate(http, repeated, models[0], against=models[1])["difference"].items():
        assert weighted[name] == pytest.approx(interval)


def test_threshold_applies_to_both_models(http, models):
    rows = generate_rows(4)
    accuracies = [
        np.mean((np.array(predict(http, rows, model_id)["probabilities"]) > 0.2) == rows["labels"])
        for model_id in models
    ]
    answer = evaluate(http, rows, models[0], against=models[1], threshold=0.2)
    assert answer["accuracy"] == pytest.approx(accuracies[0])
    assert answer["difference"]["accuracy"]["estimate"] == pytest.approx(accuracies[0] - accuracies[1])
    assert evaluate(http, rows, models[0])["accuracy"] != pytest.approx(accuracies[0])


def test_aliases_are_resolved_and_the_positive_class_does_not_matter(http, models):
    mirrored = fit(http, generate_rows(0) | {"method": "logistic", "ridge": 0.01, "positive": 0})
    http.put("/aliases/comparison-candidate", json={"model_id": mirrored}).raise_for_status()
    answer = evaluate(http, generate_rows(5), "comparison-candidate", against=models[0])
    assert answer["model_id"] == mirrored
    assert np.abs([list(interval.values()) for interval in answer["difference"].values()]).max() < 1e-6
    response = http.post(
        "/evaluate", json=generate_rows(5) | {"model_id": mirrored, "against": models[0], "threshold": 0.3}
    )
    assert_problem(response, 422, "invalid-option", "positive classes")


def test_rows_that_one_model_skips_are_excluded_from_both(http, models):
    rows = generate_rows(6)
    rows["points"][7][2] = None
    answer = evaluate(http, rows, models[1], against=models[0], unknown="skip")
    assert answer["rows"] == ROW_COUNT - 1
    assert [(note["code"], note["rows"]) for note in answer["notes"]] == [("rows-not-compared", [7])]
    response = http.post("/evaluate", json=rows | {"model_id": models[1], "against": models[0]})
    assert_problem(response, 422, "invalid-data", f"For against={models[0]}")


def test_metrics_and_intervals_that_are_undefined_are_absent(http, models):
    rows = generate_rows(7)
    assert evaluate(http, rows, models[0], against=fit(http, generate_rows(0)))["difference"].keys() == {
        "auc",
        "accuracy",
    }
    one_row = rows | {"points": rows["points"][:1], "labels": rows["labels"][:1]}
    difference = evaluate(http, one_row, models[0], against=models[1])["difference"]
    assert (difference.keys(), difference["log_loss"]["low"]) == ({"accuracy", "log_loss"}, None)


def test_an_invalid_comparison_is_refused(http, models):
    rows = generate_rows(8)

    def post_options(**options):
        return http.post("/evaluate", json=rows | options)

    three_classes = fit(http, generate_rows(0, 3))
    assert_problem(post_options(model_id=models[0], against="absent"), 404, "not-found")
    assert_problem(post_options(model_id=models[0], against=three_classes), 422, "invalid-option", "classes")
    assert_problem(post_options(model_id=fit(http, rows), threshold=0.5), 422, "invalid-option", "no calibration")
    assert_problem(
        post_options(hyperplane={"a": [1, 1, 1], "b": 0}, against=models[0]), 422, "invalid-option", "model_id"
    )
