"""What a user of openapi-python-client would write."""

import io
import sys
import time

from generated import Client
from generated.api.fit_and_predict import fit, predict
from generated.api.jobs import get_job
from generated.api.models import get_model, import_model, list_models
from generated.api.study_the_data import evaluate, separability, write_program
from generated.models import (
    CommonPoint,
    EvaluateBody,
    FitBody,
    FitFilesBody,
    FitMethod,
    Hyperplane,
    LpBody,
    NamedRow,
    PredictBody,
    SeparabilityBody,
)
from generated.types import File

client = Client(sys.argv[1], raise_on_unexpected_status=True, httpx_args={"trust_env": False})
sets = {"h": [[0, 0], [1, 0]], "m": [[0, 2], [1, 2]]}

model = fit.sync(client=client, body=FitBody(**sets))
assert model.separable is True
assert import_model.sync(client=client, body=model).hyperplane == model.hyperplane
assert model.model_id in [each.model_id for each in list_models.sync(client=client).models]

# An option in the query, which the body must not repeat with its default.
assert fit.sync(client=client, body=FitBody(**sets), method=FitMethod.GAP).method == "gap"

# Rows as objects, and a list as a repeated key.
rows = [{"age": 20 + n, "town": "ab"[n % 2], "note": n % 3, "shift": n % 5} for n in range(20)]
body = FitBody.from_dict({"points": rows, "labels": [row["age"] >= 30 for row in rows]})
model = fit.sync(client=client, body=body, ignore=["note", "shift"], method=FitMethod.AUTO)
assert model.features == ["age", "town=a", "town=b"]
asked = [NamedRow.from_dict({"town": "a", "age": age}) for age in (21, 38)]
answer = predict.sync(client=client, body=PredictBody(model_id=model.model_id, points=asked), explain=1)
assert answer.labels == [False, True]
assert answer.probabilities[0] < 0.5 < answer.probabilities[1]
assert [reasons[0].column for reasons in answer.reasons] == ["age", "age"]

# Three classes, whose scores are lists.
model = fit.sync(client=client, body=FitBody(points=[[0], [1], [2]], labels=["a", "b", "c"]))
answer = predict.sync(client=client, body=PredictBody(model_id=model.model_id, points=[[2]]))
assert (answer.labels, len(answer.scores[0])) == (["c"], 3)

# A file, in a form and by itself.
table = b"x,kind\n0,low\n1,low\n5,high\n6,high\n"
form = FitFilesBody(file=File(io.BytesIO(table), "table.csv"))
assert fit.sync(client=client, body=form).name == "table.csv"
model = fit.sync(client=client, body=File(io.BytesIO(table)))
assert predict.sync(client=client, body=File(io.BytesIO(b"x\n7\n")), model_id=model.model_id).labels == ["high"]

job = fit.sync(client=client, body=FitBody(**sets), prefer="respond-async")
while job.state in ("pending", "running"):
    time.sleep(0.05)
    job = get_job.sync(job.job_id, client=client)
assert get_model.sync(job.model_id, client=client).separable is True

crossed = separability.sync(client=client, body=SeparabilityBody(h=[[0, 0], [1, 1]], m=[[0, 1], [1, 0]]))
assert isinstance(crossed.certificate, CommonPoint)
assert evaluate.sync(client=client, body=EvaluateBody(**sets, hyperplane=Hyperplane([0, -1], -1))).accuracy == 1
assert "minimize" in write_program.sync(client=client, body=LpBody(**sets)).lower()
assert fit.sync(client=client, body=FitBody(h=[[0]])).type_ == "invalid-data"
print("ok")
