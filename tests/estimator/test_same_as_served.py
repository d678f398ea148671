"""In process, the same data gives the same model and the same answers as through the service."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from linsep.client import Client
from linsep.errors import InvalidData
from linsep.estimator import LinsepClassifier, separability
from tests.manual import run_python_examples

RANDOM = np.random.default_rng(0)
NUMBERS = RANDOM.normal(size=(90, 4)) * (RANDOM.random((90, 4)) < 0.6)
FRAME = pd.DataFrame(
    {
        "id": [f"customer {row}" for row in range(90)],
        "age": NUMBERS[:, 0],
        "income": np.where(RANDOM.random(90) < 0.2, np.nan, NUMBERS[:, 1]),
        "town": RANDOM.choice(["Köln", "Lyon", None], 90),
        "plan": pd.Categorical(RANDOM.choice([1, 2, 3], 90)),
        "member": pd.array(RANDOM.choice([True, False, None], 90), "boolean"),
    }
)
LABELS = np.where(NUMBERS[:, 0] + (FRAME.town == "Lyon") + RANDOM.normal(size=90) > 0.3, "stays", "leaves")


@pytest.fixture(scope="module")
def client(server):
    with Client(server) as client:
        yield client


@pytest.mark.parametrize("method", ["robust", "auto"])
@pytest.mark.parametrize(
    "data",
    [NUMBERS, NUMBERS.astype(np.float32), sparse.csc_array(NUMBERS), FRAME, pa.table(FRAME)],
    ids=["array", "float32", "sparse", "pandas", "arrow"],
)
def test_the_model_is_the_services_and_predicts_the_same_there(http, client, data, method):
    weights = np.arange(90) % 4
    classifier = LinsepClassifier(method=method).fit(data, LABELS, sample_weight=weights)
    posted = http.post("/models", json=classifier.model_)
    assert posted.status_code == 201, posted.text
    served = client.fit(data, LABELS, method=method, weights=weights)
    assert classifier.model_["features"] == served.features
    for model in (posted.json()["model_id"], served):
        answer = client.predict(model, data)
        assert classifier.predict(data).tolist() == answer.labels
        np.testing.assert_allclose(classifier.decision_function(data), answer.scores, atol=1e-6)
        if method == "auto":
            np.testing.assert_allclose(classifier.predict_proba(data)[:, 1], answer.probabilities, atol=1e-6)


def test_separability_answers_as_the_route_does(http):
    body = {"points": NUMBERS.tolist(), "labels": LABELS.tolist(), "standardize": False}
    expected = http.post("/separability", json=body).json()
    assert separability(NUMBERS, LABELS, standardize=False) == expected | {"data_sha256": None}


def test_rows_of_objects_are_read_as_the_frame_is():
    frame = FRAME[["age", "income", "town"]]
    classifier = LinsepClassifier(missing="keep").fit(frame, LABELS)
    expected = classifier.decision_function(frame)
    rows = frame.to_numpy().tolist()
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_allclose(classifier.decision_function(rows), expected)
    np.testing.assert_allclose(classifier.fit(rows, LABELS).decision_function(rows), expected)


def test_invalid_input_raises_a_value_error_that_names_the_fix():
    with_missing = FRAME[["age", "income"]].to_numpy()
    with pytest.raises(ValueError, match=r"missing=keep.*NaN") as raised:
        LinsepClassifier(missing="error").fit(with_missing, LABELS)
    assert isinstance(raised.value.__cause__, InvalidData)
    assert "x2=missing" in LinsepClassifier().fit(with_missing, LABELS).model_["features"]

    classifier = LinsepClassifier().fit(FRAME, LABELS)
    unseen_town = FRAME.assign(town="Oslo")
    with pytest.raises(ValueError, match=r"Oslo.*unknown=average"):
        classifier.predict(unseen_town)
    assert len(classifier.set_params(unknown="average").predict(unseen_town)) == 90


def test_an_unknown_value_gets_the_mean_of_its_curve():
    doses = np.linspace(-3, 3, 200)[:, None]
    classifier = LinsepClassifier(method="logistic", ridge=0.001, curves="auto", unknown="average")
    classifier.fit(doses, np.abs(doses[:, 0]) > 1.5)
    mean_score = classifier.decision_function(doses).mean()
    assert classifier.decision_function([[np.nan]]) == pytest.approx([mean_score])
    assert abs(classifier.decision_function([[0.0]])[0] - mean_score) > 1


def test_an_array_is_neither_changed_nor_copied():
    marked = np.where(NUMBERS == 0, -999, NUMBERS)
    before = marked.copy()
    LinsepClassifier(missing="keep", missing_values=[-999]).fit(marked, LABELS).predict(marked)
    assert (marked == before).all()

    wide = RANDOM.normal(size=(20_000, 50))
    classifier = LinsepClassifier().fit(wide[:200], wide[:200, 0] > 0)
    tracemalloc.start()
    classifier.predict(wide)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < wide.nbytes / 4


def test_a_sparse_matrix_is_read_as_sparse():
    words = sparse.random_array((2000, 10_000), density=1e-3, format="csr", rng=RANDOM)
    before = words.copy()
    labels = np.arange(2000) % 2
    classifier = LinsepClassifier().fit(words[:20], labels[:20])
    tracemalloc.start()
    predicted = classifier.predict(words)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 10_000 * 8 / 10
    assert (predicted[:20] == labels[:20]).all() and (words != before).nnz == 0


def test_the_examples_in_the_docs(server):
    run_python_examples("scikit-learn.md", server)
