"""Every route, the types of the options, and what importing the client loads."""

import subprocess
import sys

import pytest

from linsep.client import JobCancelled, options
from linsep.errors import InUse, InvalidOption, NotFound, NotSeparable
from linsep.schemas import options as schemas
from tests.calls import ENDLESS, SQUARE
from tests.manual import run_python_examples


def test_models_and_aliases(client, tmp_path):
    first = client.fit(SQUARE)
    second = client.import_model({"hyperplane": {"a": [1], "b": 0}})
    listed = client.models(page_size=1)
    assert [next(listed).model_id, next(listed).model_id] == [second.model_id, first.model_id]
    assert client.set_alias("client.alias", first) == client.get_alias("client.alias") == first.model_id
    assert client.get_model("client.alias") == first
    with pytest.raises(InUse):
        client.delete_model(first)
    client.delete_alias("client.alias")
    client.delete_model(first)
    for name in (first, "..", "a/b?c"):
        with pytest.raises(NotFound):
            client.delete_model(name)
    path = tmp_path / "model.json"
    path.write_text(first.model_dump_json())
    assert client.import_model(path).hyperplane == client.import_model(first).hyperplane == first.hyperplane


def test_the_routes_that_store_nothing(client):
    model = client.fit(SQUARE, store=False)
    with pytest.raises(InvalidOption, match="no id"):
        client.predict(model, [[0, 0]])
    assert client.evaluate(b"x,y,label\n0,0,H\n0,0,M\n", hyperplane=model.hyperplane).accuracy == 0.5
    assert client.separability(SQUARE).separation == "complete"
    assert "ENDATA" in client.lp(SQUARE, format="mps")
    assert client.predict_csv(client.fit(SQUARE), [[0, 0]]) == "label,score\nH,1.0\n"
    assert client.is_live() and client.is_ready() and "linsep_requests" in client.metrics()


def test_a_job_that_fails_raises_its_error(client):
    with pytest.raises(NotSeparable):
        client.wait(client.submit({"H": [[0], [2]], "M": [[1]]}, method="gap"))


def test_a_job_keeps_running_after_a_timeout_and_can_be_cancelled(client):
    job = client.submit(ENDLESS)
    updates = []
    with pytest.raises(TimeoutError):
        client.wait(job, timeout=0.1, on_progress=updates.append)
    assert {update.job_id for update in updates} == {job.job_id}
    assert client.cancel_job(job).state == "cancelled"
    with pytest.raises(JobCancelled):
        client.wait(job.job_id)


@pytest.mark.parametrize("name", ["Predict", "Evaluate", "Separability", "Lp", "Fit"])
def test_the_keywords_are_the_options_of_the_service(name):
    keywords = getattr(options, f"{name}Options")
    fields = getattr(schemas, f"{name}Options").model_fields
    assert keywords.__optional_keys__ == {name for name, field in fields.items() if not field.is_required()}


def test_a_small_fit_loads_neither_the_solver_nor_the_server(server):
    code = f"import sys; from linsep.client import Client; Client({server!r}).fit({SQUARE}); print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    subpackages = {name.split(".")[1] for name in loaded if name.startswith("linsep.")}
    assert subpackages == {"client", "errors", "schemas"}
    assert loaded.isdisjoint({"highspy", "fastapi", "sqlalchemy", "numpy", "pyarrow"})


def test_the_examples_in_the_docs(server):
    run_python_examples("python-client.md", server)
