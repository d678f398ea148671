"""/drift, the note `out-of-range`, and the summaries that both use."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from linsep.cli import app
from linsep.client import Client
from tests.calls import assert_problem, fit

CSV = {"Content-Type": "text/csv"}
FIXTURES = Path(__file__).parents[1] / "fixtures"


def generate_frame(seed, row_count):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "weight": random.normal(75, 12, row_count),
            "income": random.lognormal(10, 1, row_count),
            "balance": random.normal(0, 1, row_count),
            "gain": random.lognormal(5, 1, row_count) * (random.random(row_count) < 0.08),
            "visits": random.poisson(2, row_count),
            "rare": (random.random(row_count) < 0.004).astype(int),
            "age": np.where(random.random(row_count) < 0.1, np.nan, random.uniform(20, 80, row_count)),
            "town": random.choice(list("abcdefghijkl"), row_count, p=np.arange(1, 13) / 78),
        }
    )
    scores = (
        (frame["weight"] - 75) / 12 + frame["balance"] ** 2 + (frame["town"] == "l") + random.logistic(size=row_count)
    )
    return frame.assign(label=np.where(scores > 1, "yes", "no"))


def post_frame(http, path, frame, **options):
    response = http.post(path, params=options, content=frame.to_csv(index=False), headers=CSV)
    assert response.is_success, response.text
    return response.json()


def get_notes(answer):
    return {note["code"]: note for note in answer.get("notes", ())}


TRAINING = generate_frame(0, 5000)


@pytest.fixture(scope="module")
def model(http):
    return post_frame(http, "/fit", TRAINING, method="logistic", ridge=0.001, curves="balance")


@pytest.mark.parametrize("row_count", [60, 200, 3000])
def test_it_is_quiet_on_held_out_rows(http, model, row_count):
    for seed in range(1, 4):
        answer = post_frame(http, "/drift", generate_frame(seed, row_count), model_id=model["model_id"])
        assert (answer["rows"], len(answer["columns"])) == (row_count, 8)
        assert "drift" not in get_notes(answer)
        assert answer["columns"][0]["psi"] < {60: 0.4, 200: 0.12, 3000: 0.03}[row_count]


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("weight", lambda values: values * 2.2),
        ("income", lambda values: values / 1000),
        ("balance", lambda values: values * 2.54),
        ("visits", lambda values: values * 7),
        ("rare", lambda values: np.arange(len(values)) % 2),
        ("age", lambda values: values.where(values < 45)),
        ("town", lambda values: values.replace("l", "new")),
    ],
)
def test_it_names_the_column_that_changed(http, model, column, change):
    frame = generate_frame(1, 600).drop(columns="label")
    answer = post_frame(http, "/drift", frame.assign(**{column: change(frame[column])}), model_id=model["model_id"])
    psi = [entry["psi"] for entry in answer["columns"]]
    assert psi == sorted(psi, reverse=True)
    assert get_notes(answer)["drift"]["columns"] == [answer["columns"][0]["column"]] == [column]


def test_a_changed_unit_of_a_mostly_zero_column_is_ranked_first_and_out_of_range(http, model):
    frame = generate_frame(1, 600)
    answer = post_frame(http, "/drift", frame.assign(gain=frame["gain"] * 100), model_id=model["model_id"])
    assert get_notes(answer)["out-of-range"]["columns"] == [answer["columns"][0]["column"]] == ["gain"]
    assert answer["columns"][0]["psi"] > 0.1


def test_the_psi_is_that_of_the_training_deciles(http, model):
    frame = generate_frame(2, 5000)
    frame["weight"] += 6
    edges = np.quantile(TRAINING["weight"], np.arange(1, 10) / 10)
    actual = np.bincount(edges.searchsorted(frame["weight"])) / len(frame)
    first = post_frame(http, "/drift", frame, model_id=model["model_id"])["columns"][0]
    assert (first["column"], first["psi"]) == ("weight", pytest.approx((actual - 0.1) @ np.log(actual / 0.1), rel=0.2))


@pytest.mark.parametrize("options", [{"curves": "balance"}, {"degree": 2, "features": "weight,balance,town"}], ids=str)
def test_the_score_shifts_sum_to_the_change_of_the_mean_score(http, options):
    training = TRAINING[:1000]
    model_id = post_frame(http, "/fit", training, method="logistic", ridge=0.001, **options)["model_id"]
    frame = generate_frame(3, 300)
    frame["balance"] += 1
    mean_scores = [
        np.mean(post_frame(http, "/predict", rows, model_id=model_id)["scores"]) for rows in (training, frame)
    ]
    shifts = [entry["score_shift"] for entry in post_frame(http, "/drift", frame, model_id=model_id)["columns"]]
    assert sum(shifts) == pytest.approx(mean_scores[1] - mean_scores[0])


@pytest.mark.parametrize("method", ["robust", "logistic"])
def test_unnamed_rows_of_three_classes_may_have_labels(http, method):
    points = np.random.default_rng(0).standard_normal((300, 2))
    body = {"points": points.tolist(), "labels": np.digitize(points.sum(axis=1), [-1, 1]).tolist()}
    model_id = fit(http, body | {"method": method})
    assert http.post("/drift", json=body | {"model_id": model_id}).json()["notes"] == []
    shifted = np.column_stack([np.zeros(300), points + np.array([0, 2])]).tolist()
    first, second = http.post("/drift", json={"model_id": model_id, "points": shifted, "label": 1}).json()["columns"]
    assert (first["column"], second["score_shift"]) == ("x2", pytest.approx(0, abs=1e-9))
    assert first["score_shift"] > 0


def test_the_summaries_hold_no_value_of_a_row(http):
    for row_count in (6, 40, 3000):
        frame = TRAINING[["weight", "income", "balance", "label"]][:row_count]
        summaries = post_frame(http, "/fit", frame, store=False)["distributions"]["columns"]
        assert len(summaries) == 3
        for summary in summaries:
            numbers = np.array([summary["low"], *summary["edges"], summary["high"]])
            assert not np.isclose(frame[summary["column"]].to_numpy()[:, None], numbers, rtol=1e-7).any()
            assert min(summary["fractions"]) * row_count > 4.99
            assert all(float(f"{number:.5g}") == number for number in summary["edges"])


def test_a_prediction_notes_values_far_outside_the_training_range(http, model):
    model_id = model["model_id"]
    assert get_notes(post_frame(http, "/predict", TRAINING, model_id=model_id)) == {}
    frame = generate_frame(4, 1000)
    frame.loc[[3, 700], "weight"] = [75_000, -999]
    frame.loc[5, "age"] = 480
    for rows, expected_rows in ((frame, [3, 5, 700]), (frame[:6], [3, 5])):
        note = get_notes(post_frame(http, "/predict", rows, model_id=model_id))["out-of-range"]
        assert (note["rows"], note["columns"]) == (expected_rows, ["weight", "age"])
    for index, expected in ((2, {}), (3, {"out-of-range"})):
        row = json.loads(frame[index : index + 1].to_json(orient="records"))
        assert get_notes(http.post("/predict", json={"model_id": model_id, "points": row}).json()).keys() == set(
            expected
        )


def test_sparse_rows_are_checked_too(http):
    points = [{"indices": [row % 7, 200_000], "values": [1, row % 2]} for row in range(40)]
    model_id = fit(http, {"points": points, "labels": [row % 2 for row in range(40)]})
    body = {"model_id": model_id, "points": [points[0], {"indices": [200_000], "values": [50]}]}
    for path in ("/predict", "/drift"):
        note = get_notes(http.post(path, json=body).json())["out-of-range"]
        assert (note["rows"], note["columns"]) == ([1], ["x200001"])


def test_an_exported_model_keeps_its_summaries_unless_they_are_inconsistent(http, model):
    imported = http.post("/models", json=model).json()["model_id"]
    frame = generate_frame(5, 100)
    answers = [post_frame(http, "/drift", frame, model_id=name) for name in (model["model_id"], imported)]
    assert answers[0]["columns"] == answers[1]["columns"]
    first = model["distributions"]["columns"][0]
    for change in ({"column": "town"}, {"column": "absent"}, {"edges": first["edges"][::-1]}, {"fractions": [1]}):
        distributions = model["distributions"] | {"columns": [first | change]}
        assert_problem(http.post("/models", json=model | {"distributions": distributions}), 422, "invalid-data")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_model_of_an_older_format_says_that_it_has_no_summaries(http, release):
    documents = (json.loads(path.read_text()) for path in sorted((FIXTURES / release).rglob("*.json")))
    document = next(document for document in documents if isinstance(document, dict) and "hyperplane" in document)
    model_id = http.post("/models", json=document).json()["model_id"]
    response = http.post("/drift", json={"model_id": model_id, "points": [[0]]})
    assert_problem(response, 422, "invalid-option", "no summaries")


def test_the_client_and_the_command_line(server, model, tmp_path):
    frame = generate_frame(6, 300)
    changed = frame.assign(weight=frame["weight"] * 2.2)
    with Client(server) as client:
        assert client.drift(model["model_id"], changed).columns[0].column == "weight"

    def run_command(command, rows, *flags):
        arguments = [command, model["model_id"], "-", *flags]
        return CliRunner().invoke(app, arguments, rows.to_csv(index=False), env={"LINSEP_URL": server})

    assert run_command("drift", frame).exit_code == 0
    result = run_command("drift", changed)
    assert (result.exit_code, result.output.splitlines()[4].split()[0]) == (1, "weight")
    result = run_command("evaluate", frame, "--against", model["model_id"], "--threshold", "0.3")
    assert result.exit_code == 0
    assert result.output.count("+0.0000 to +0.0000") == 3
