"""Labels in a part of their own, beside a binary file."""

import io

import numpy as np
import pytest


def encode_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


POINTS = encode_npy([[0.0], [1], [5]])


@pytest.mark.parametrize("labels", [encode_npy([1.0, 1, 2]), encode_npy(np.array([1, 1, 2], ">u2")), b" [1, 1, 2]"])
def test_the_labels_part_labels_the_rows(http, labels):
    model = http.post("/fit", files={"file": POINTS, "labels": labels}).json()
    assert (model["classes"], model["label"], model["features"], model["separable"]) == ([1, 2], None, ["x1"], True)


@pytest.mark.parametrize(
    ("file", "labels", "message"),
    [
        (POINTS, b"[1, 2]", "3 rows but 2 labels"),
        (POINTS, encode_npy([1, 2, 1, 2]), "3 rows but 4 labels"),
        (POINTS, encode_npy([[1], [1], [2]]), "flat npy array"),
        (POINTS, encode_npy([1, 1, 2])[:-1], "bytes"),
        (POINTS, encode_npy([1.5, 1, 2]), "1.5"),
        (POINTS, b"1,1,2", "JSON list"),
        (POINTS, b"[1, [1], 2]", "a label is"),
        (b"x,y\n1,a\n2,b\n", b"y", "use label"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_names_the_cause(http, file, labels, message):
    response = http.post("/fit", files={"file": file, "labels": labels})
    assert response.is_client_error and message in response.json()["detail"]
