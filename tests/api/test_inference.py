"""The Open Inference Protocol, through Triton's client and with raw requests."""

import gzip
import json
import zlib

import numpy as np
import pytest
import tritonclient.http as triton
from hypothesis import given, settings
from hypothesis import strategies as st
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.calls import MIRRORED, SQUARE, fit
from tests.live import create_client, run_server
from tests.manual import run_python_examples, run_shell_examples

POINTS = np.array([[1, 0], [3, 4], [0, 1]])
TENSOR = {"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [0.5, 0.25]}
LENGTH_HEADER = "Inference-Header-Content-Length"


@pytest.fixture(scope="module")
def triton_client(server):
    with triton.InferenceServerClient(server.removeprefix("http://")) as client:
        yield client


@pytest.fixture(scope="module")
def square_model_id(http):
    return fit(http)


def make_inputs(array, binary=True):
    tensor = triton.InferInput("anything", list(array.shape), np_to_triton_dtype(array.dtype))
    return [tensor.set_data_from_numpy(array, binary_data=binary)]


def make_binary_request(binary_data, **changes):
    tensor = {**TENSOR, "data": None, "parameters": {"binary_data_size": len(binary_data)}, **changes}
    json_header = json.dumps({"inputs": [tensor]}).encode()
    return {"content": json_header + binary_data, "headers": {LENGTH_HEADER: str(len(json_header))}}


def make_json_request(**changes):
    return {"content": json.dumps({"inputs": [TENSOR | changes]})}


def assert_error(response, status, message=""):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/json"), response.text
    assert list(response.json()) == ["error"]
    assert message in response.json()["error"]


def test_metadata_and_readiness(triton_client, square_model_id):
    assert triton_client.is_server_live() and triton_client.is_server_ready()
    assert triton_client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert triton_client.is_model_ready(square_model_id) and triton_client.is_model_ready(square_model_id, "1")
    assert not triton_client.is_model_ready(square_model_id, "2") and not triton_client.is_model_ready("nothing")
    assert triton_client.get_model_metadata(square_model_id, "1")["inputs"] == [
        {"name": "points", "datatype": "FP64", "shape": [-1, 2]}
    ]
    with pytest.raises(InferenceServerException, match="no model or alias 'nothing'"):
        triton_client.infer("nothing", make_inputs(POINTS))


@pytest.mark.parametrize("dtype", "?BHILbhilefd")
def test_every_numeric_datatype_scores_as_predict_does(triton_client, http, square_model_id, dtype):
    points = (POINTS if np.dtype(dtype).kind in "bu" else POINTS - [0, 2]).astype(dtype)
    expected = http.post("/predict", json={"model_id": square_model_id, "points": points.astype(float).tolist()}).json()
    for binary in (True, False):
        result = triton_client.infer(square_model_id, make_inputs(points, binary), model_version="1")
        assert result.as_numpy("score").tolist() == expected["scores"]
        assert result.as_numpy("label").tolist() == [label.encode() for label in expected["labels"]]


def test_bfloat16_scores_as_predict_does(triton_client, http, square_model_id):
    # The client takes float32 values, and sends the upper half of each. These have no bits in the lower half.
    points = (POINTS - [0, 2]).astype(np.float32)
    tensor = triton.InferInput("anything", list(points.shape), "BF16").set_data_from_numpy(points)
    expected = http.post("/predict", json={"model_id": square_model_id, "points": points.tolist()}).json()
    result = triton_client.infer(square_model_id, [tensor])
    assert result.as_numpy("score").tolist() == expected["scores"]
    assert result.as_numpy("label").tolist() == [label.encode() for label in expected["labels"]]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("classes", [["é\0", "猫"], [-1, 2**40], [False, True], [1, 2**70], [3, 4, 5]], ids=ascii)
def test_labels_keep_their_type_and_agree_with_the_metadata(triton_client, http, classes, binary):
    points = np.arange(len(classes))[:, None]
    model = fit(http, {"points": points.tolist(), "labels": classes})
    outputs = [triton.InferRequestedOutput(name, binary_data=binary) for name in ("score", "label")]
    result = triton_client.infer(model, make_inputs(points), outputs=outputs)
    for metadata in triton_client.get_model_metadata(model)["outputs"]:
        output = result.get_output(metadata["name"])
        assert (output["datatype"], [-1, *output["shape"][1:]]) == (metadata["datatype"], metadata["shape"])
        assert ("data" not in output) == binary
    if result.get_output("label")["datatype"] == "BYTES":
        classes = [str(label).encode() if binary else str(label) for label in classes]
    assert repr(result.as_numpy("label").tolist()) == repr(classes)
    scores = http.post("/predict", json={"model_id": model, "points": points.tolist()}).json()["scores"]
    assert result.as_numpy("score").tolist() == scores


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_a_large_batch(triton_client, square_model_id, compression):
    points = np.random.default_rng(0).integers(9, size=(30_000, 2)).astype(float)
    result = triton_client.infer(
        square_model_id, make_inputs(points), request_id="r7", request_compression_algorithm=compression
    )
    assert result.get_response()["id"] == "r7"
    assert (result.as_numpy("score") == 1 - points[:, 1]).all()
    assert (result.as_numpy("label") == np.where(points[:, 1] < 1, b"H", b"M")).all()


@pytest.mark.parametrize("binary", [True, False])
def test_categories_go_as_text(triton_client, http, binary):
    body = {"points": [["red", 1], ["blue", 2], ["blue", 1], ["red", 2]], "labels": [1, 0, 0, 1], "categorical": [1]}
    rows = np.array([["red", "1.500"], ["blue", "1.5"]], object)
    assert triton_client.infer(fit(http, body), make_inputs(rows, binary)).as_numpy("label").tolist() == [1, 0]


def test_an_alias_follows_its_model(triton_client, http):
    for body, label in ((SQUARE, b"H"), (MIRRORED, b"M")):
        model = fit(http, body)
        http.put("/aliases/v2-alias", json={"model_id": model})
        result = triton_client.infer("v2-alias", make_inputs(POINTS), outputs=[triton.InferRequestedOutput("label")])
        assert (result.as_numpy("label")[0], result.as_numpy("score")) == (label, None)
        assert result.get_response()["parameters"] == {"model_id": model}


@pytest.mark.parametrize(
    ("changes", "scores"),
    [({"shape": [2]}, [0.75]), ({"data": [[0.5, 0.25]]}, [0.75]), ({"shape": [0, 2], "data": []}, [])],
)
def test_other_shapes(http, square_model_id, changes, scores):
    response = http.post(
        f"/v2/models/{square_model_id}/infer", json={"inputs": [TENSOR | changes], "model_name": square_model_id}
    )
    assert response.json()["outputs"][1]["data"] == scores


@pytest.mark.parametrize(
    ("request_arguments", "status", "message"),
    [
        ({"content": b""}, 400, "empty"),
        ({"content": b"{"}, 400, "JSON"),
        ({"json": {"inputs": [TENSOR, TENSOR]}}, 422, "inputs"),
        ({"json": {"inputs": [TENSOR], "outputs": [{"name": "odds"}]}}, 422, "'label', 'score' or 'probability'"),
        (make_json_request(shape=[1, 3]), 422, "expects [rows, 2]"),
        (make_json_request(shape=[2, 2]), 422, "4 cells"),
        (make_json_request(shape=[2**62, 2]), 413, "cells"),
        (make_json_request(shape=[2, 2], data=[[1], [2, 3, 4]]), 422, "nested"),
        (make_json_request(datatype="FP8"), 422, "datatype"),
        (make_json_request(data=None), 422, "binary_data_size"),
        (make_json_request(data=[1, "2"]), 422, "Row 0, column 2"),
        (make_json_request(data=[1, float("nan")]), 422, "missing"),
        (make_binary_request(np.array([1, np.inf]).tobytes()), 422, "infinite"),
        (make_binary_request(np.array([1, 2**53 + 1]).tobytes(), datatype="INT64"), 422, "offset"),
        (make_binary_request(b"123"), 400, "FP64"),
        (make_binary_request(b"\xff\0\0\0a", datatype="BYTES"), 400, "cut short"),
        (make_binary_request(bytes(16), parameters={"binary_data_size": 8}), 400, "16 bytes follow"),
        (make_json_request() | {"headers": {LENGTH_HEADER: "999"}}, 400, LENGTH_HEADER),
        (make_json_request() | {"headers": {LENGTH_HEADER: "many"}}, 422, LENGTH_HEADER),
        (make_json_request() | {"headers": {"Content-Encoding": "deflate"}}, 400, "zlib"),
        (make_json_request() | {"headers": {"Content-Encoding": "br"}}, 415, "br"),
    ],
)
def test_bad_requests(http, square_model_id, request_arguments, status, message):
    assert_error(http.post(f"/v2/models/{square_model_id}/infer", **request_arguments), status, message)


def test_wrong_routes(http, square_model_id):
    assert_error(http.post("/v2/repository/index"), 404)
    assert_error(http.get(f"/v2/models/{square_model_id}/infer"), 405)


CELLS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.just([{}]) | st.just(10**400)
DATATYPES = st.sampled_from(["BOOL", "UINT8", "INT64", "FP16", "BF16", "FP32", "FP64", "BYTES"])
SHAPES = st.sampled_from([[2], [1, 2], [2, 2], [0, 2], [0], []])


def test_no_tensor_gives_a_server_error(http, square_model_id):
    categorical = fit(http, {"points": [[0, 1], [1, 2]], "labels": [0, 1], "categorical": [1]})
    as_json = st.builds(
        make_json_request, data=st.lists(CELLS, min_size=2, max_size=2), shape=SHAPES, datatype=DATATYPES
    )
    binary_payloads = st.sampled_from([2, 4, 8, 16]).flatmap(lambda size: st.binary(min_size=size, max_size=size))

    @settings(max_examples=60, deadline=None, derandomize=True, database=None)
    @given(
        st.sampled_from([0, 1]),
        as_json | st.builds(make_binary_request, binary_payloads, shape=SHAPES, datatype=DATATYPES),
    )
    def check_status(model_index, request_arguments):
        assert http.post(
            f"/v2/models/{(square_model_id, categorical)[model_index]}/infer", **request_arguments
        ).status_code in (200, 400, 422)

    check_status()


def test_keys_and_limits():
    with (
        run_server(api_keys="write", read_keys="read", max_body_bytes=1000) as service,
        create_client(service.url) as http,
    ):
        model = http.post("/fit", json=SQUARE, headers={"Authorization": "Bearer write"}).json()["model_id"]
        assert http.get("/v2/health/ready").json() == {"ready": True}
        for path in (f"/v2/models/{model}/infer", f"/v2/models/{model}/versions/1/infer"):
            assert_error(http.post(path, **make_json_request()), 401)
            assert http.post(path, **make_json_request(), headers={"Authorization": "Bearer read"}).status_code == 200
        for encoding, compress in (("gzip", gzip.compress), ("deflate", zlib.compress)):
            headers = {"Authorization": "Bearer read", "Content-Encoding": encoding}
            assert_error(http.post(path, content=compress(b" " * 5000), headers=headers), 413)


def test_the_examples_in_the_docs(server, tmp_path):
    run_shell_examples("inference-protocol.md", server, tmp_path)
    run_python_examples("inference-protocol.md", server)
