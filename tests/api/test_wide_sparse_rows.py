"""Sparse rows with a huge index cost their stored values, not their width."""

from tests.live import create_client, run_server

BODY = {
    "points": [{"indices": [0], "values": [1]}, {"indices": [4_999_999], "values": [1]}],
    "labels": ["a", "b"],
}


def test_zeros_do_not_count_as_cells_under_a_small_memory_budget():
    with run_server(memory_bytes=512 << 20) as service, create_client(service.url) as http:
        response = http.post("/fit", json=BODY)
        assert response.status_code == 201, response.text
        prediction = http.post("/predict", json={"model_id": response.json()["model_id"], "points": BODY["points"]})
        assert prediction.json()["labels"] == BODY["labels"]


def test_columns_gives_only_their_count(http):
    assert http.post("/columns", json=BODY).json()["columns"] == {"count": 5_000_000}
