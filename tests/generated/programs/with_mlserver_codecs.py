"""What a user of MLServer's codecs would write."""

import sys

import httpx
import numpy as np
import pandas as pd
from mlserver.codecs import NumpyRequestCodec, PandasCodec
from mlserver.types import InferenceResponse

http = httpx.Client(base_url=sys.argv[1], trust_env=False)


def infer(model, request):
    path = f"/v2/models/{model['model_id']}/infer"
    response = http.post(path, content=request.model_dump_json(), headers={"Content-Type": "application/json"})
    assert response.is_success, response.text
    return PandasCodec.decode_response(InferenceResponse.model_validate_json(response.content))


def send(path, frame, **options):
    return http.post(path, params=options, files={"file": ("table.csv", frame.to_csv(index=False))}).json()


random = np.random.default_rng(0)
frame = pd.DataFrame(
    {
        "age": random.integers(20, 60, 60),
        "income": np.where(random.random(60) < 0.2, np.nan, random.normal(size=60)),
        "town": random.choice(["Köln", "Lyon", ""], 60),
        "plan": random.choice(["basic", "plus"], 60),
        "member": random.random(60) < 0.5,
    }
).astype({"town": object, "plan": object})  # The codec knows no other type of text, and no None among it.
labels = np.where(frame.age + 10 * frame.member + 10 * (frame.town == "Lyon") > 48, "stays", "leaves")
model = send("/fit", frame.assign(label=labels), method="logistic")
expected = send("/predict", frame, model_id=model["model_id"])
for columns in (frame, frame[frame.columns[::-1]]):
    for use_bytes in (True, False):
        answer = infer(model, PandasCodec.encode_request(columns, use_bytes=use_bytes))
        assert answer["label"].tolist() == expected["labels"]
        np.testing.assert_allclose(answer["score"], expected["scores"])

model = http.post("/fit", json={"H": [[0, 0], [1, 0]], "M": [[0, 2], [1, 2]]}).json()
assert infer(model, NumpyRequestCodec.encode_request(np.array([[0.0, 0], [1, 3]])))["label"].tolist() == ["H", "M"]
print("ok")
