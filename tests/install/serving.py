"""What any installation must be able to do."""

from pathlib import Path

from tests.calls import NPY, encode_npy, fit, make_overlapping_table, predict, submit_job, wait_for_job

ROOT = Path(__file__).parents[2]
TABLE = "size,colour,label\n1,red,a\n2,red,a\n5,blue,b\n6,red,b\n9,blue,c\n"


def assert_serves(http):
    for model_id in (fit(http), wait_for_job(http, submit_job(http))["model_id"]):
        assert predict(http, model_id).json()["labels"] == ["H"]
    model = http.post("/fit", files={"file": ("table.csv", TABLE)}).raise_for_status().json()
    answer = http.post("/predict", params={"model_id": model["model_id"]}, files={"file": ("table.csv", TABLE)})
    assert answer.json()["labels"] == list("aabbc")
    for method in ("robust", "auto"):
        response = http.post(
            "/fit", params={"method": method}, content=encode_npy(make_overlapping_table(3000, 4)), headers=NPY
        )
        assert response.raise_for_status().json()["separable"] is False
    table = make_overlapping_table(3000, 4)
    fit(http, {"points": table[:, :-1].tolist(), "labels": (table[:, -1] > 0).tolist()})
    for page in ("/", "/docs", "/openapi.json", "/metrics", "/models"):
        assert http.get(page).status_code == 200
