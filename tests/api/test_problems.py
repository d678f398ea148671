"""Bad requests get a short problem that names the cause."""

import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linsep import errors
from linsep.errors import BadRequest, Fault, InvalidData, LinsepError
from linsep.schemas.problem import ProblemDetails
from tests.calls import ENDLESS, SQUARE, assert_problem, fit, wait_for_job


@pytest.mark.parametrize(
    ("call", "body", "status", "kind", "message"),
    [
        ("POST /fit", '{"H": [[0, NaN]], "M": [[1, 1]]}', 422, "invalid-data", "Row 0"),
        ("POST /fit", '{"H": [[0, 0]], "M": [[1e999, 1]]}', 422, "invalid-data", "Row 1"),
        ("POST /fit", '{"H": [[0, null]], "M": [[1, 1]]}', 422, "invalid-data", "Row 0"),
        ("POST /fit", '{"H": [[0, 0]], "M": [[1]]}', 422, "invalid-data", "Row 1"),
        ("POST /fit", '{"points": [[0], [1]], "labels": ["a", "a"]}', 422, "invalid-data", "class"),
        ("POST /fit", '{"H": [[0', 400, "malformed-body", "line 1"),
        ("POST /fit", "", 400, "malformed-body", "empty"),
        ("POST /fit?methd=gap", '{"H": [[0]], "M": [[1]]}', 422, "invalid-option", "methd"),
        ("POST /predict", '{"model_id": "m_none", "points": [[1]]}', 404, "not-found", "m_none"),
        ("POST /predict", '{"model_id": "a\\u0000", "points": [[1]]}', 404, "not-found", "GET /models"),
        ("POST /predict", '{"points": [[1]]}', 422, "invalid-option", "model_id"),
        ("POST /evaluate?model_id=m_none", '{"H": [[0]], "M": [[1]]}', 404, "not-found", "m_none"),
        ("POST /models", '{"hyperplane": {"a": [1]}}', 422, "invalid-data", "hyperplane.b"),
        ("POST /models", '{"hyperplane": {"a": [NaN], "b": 0}}', 422, "invalid-data", "hyperplane.a[0]"),
        ("POST /models", "[", 400, "malformed-body", "JSON"),
        ("PUT /aliases/m_1", '{"model_id": "m_1"}', 422, "invalid-option", "m_"),
        ("PUT /aliases/name", '{"model_id": "m_none"}', 404, "not-found", "m_none"),
        ("PUT /aliases/name", '{"model": 1}', 422, "invalid-data", "model_id"),
        ("PUT /aliases/name", "{", 400, "malformed-body", "model_id"),
        ("GET /aliases/%00", "", 404, "not-found", "alias"),
        ("GET /jobs/j_none", "", 404, "not-found", "j_none"),
        ("GET /models?limit=0", "", 422, "invalid-option", "limit"),
        ("GET /models?cursor=x", "", 422, "invalid-option", "cursor"),
        ("GET /models?page=2", "", 422, "invalid-option", "page"),
        ("GET /nowhere", "", 404, "not-found", "/docs"),
        ("GET /predict", "", 405, "method-not-allowed", "GET"),
    ],
)
def test_problem(http, call, body, status, kind, message):
    assert_problem(http.request(*call.split(), content=body), status, kind, message)


@pytest.mark.parametrize("rows", [1, 50_000], ids=["inline", "in a worker"])
def test_wrong_feature_count(http, rows):
    response = http.post("/predict", json={"model_id": fit(http), "points": [[1, 2, 3]] * rows})
    assert_problem(response, 422, "invalid-data", "2")


def test_time_limit(http):
    assert_problem(http.post("/fit", json=ENDLESS | {"time_limit": 0.05}), 422, "time-limit", "0.05")


def test_a_very_large_time_limit_is_accepted(http):
    fit(http, SQUARE | {"time_limit": 1e308})


@pytest.mark.parametrize("character", ["\x01", "\U0001f600", "\ud800"])
def test_a_problem_is_short_whatever_it_quotes(character):
    for size in (1, 30, 100, 10_000):
        text = character * size
        faults = [Fault(text, [{"ignore": [f"{text}{number}"]}], [text]) for number in range(200)]
        for error in (
            InvalidData(text),
            InvalidData.from_faults(faults),
            InvalidData(text, [{"label": text}] * 500, faults),
        ):
            assert len(ProblemDetails.from_error(error).model_dump_json().encode()) < 4096


def test_several_faults_are_one_error_with_one_fix():
    faults = [
        Fault("A is text.", [{"ignore": ["id", "a"]}, {"categorical": ["a"]}], ["a"]),
        Fault("B has missing values.", [{"missing": "drop", "ignore": ["id", "b"]}], ["b"]),
    ]
    serialized = ProblemDetails.from_error(
        pickle.loads(pickle.dumps(InvalidData.from_faults(faults)))
    ).model_dump_json()
    error = ProblemDetails.model_validate_json(serialized).to_error()
    assert (type(error), error.status, error.problems) == (InvalidData, 422, faults)
    assert error.detail == "There are 2 problems. (1) A is text. (2) B has missing values."
    assert error.fixes == [{"ignore": ["id", "a", "b"], "missing": "drop"}]
    assert InvalidData.from_faults([*faults, Fault("C is broken.")]).fixes == []


def test_a_fix_works_when_it_is_sent_back(http):
    ambiguous_upload = {"files": {"file": ("a.csv", "0,1,2\n0.5,1.5,0\n2.5,0.5,1\n")}}
    problem = http.post("/fit", **ambiguous_upload).json()
    assert problem["fixes"] == [{"header": True}, {"header": False}]
    job = http.post("/fit", **ambiguous_upload, headers={"Prefer": "respond-async"}).headers["location"]
    assert wait_for_job(http, job)["error"] == problem
    assert http.post("/fit", params=problem["fixes"][0], **ambiguous_upload).json()["features"] == ["0", "1"]


def test_each_errors_status_matches_whether_the_client_is_at_fault():
    error_types = [kind for kind in vars(errors).values() if isinstance(kind, type) and issubclass(kind, LinsepError)]
    for kind in set(error_types) - {BadRequest}:
        problem = ProblemDetails.from_error(kind("Why."))
        assert type(problem.to_error()) is kind
        assert (problem.status < 429) == issubclass(kind, BadRequest)
        assert (problem.status == 500) == (kind is LinsepError)


_WORDS = ["text/csv", "multipart/form-data", "boundary", "charset", "q", "gzip", "respond-async", "localhost", "http"]
_VALUES = st.lists(st.sampled_from([*_WORDS, *';=,"*[]:/\\% \xff0x', "nan", "::1", "''"]), max_size=8).map("".join)
_NAMES = ["Accept", "Content-Type", "Content-Encoding", "Prefer", "Host", "Origin", "Idempotency-Key", "X-Request-Id"]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(["/predict", "/fit"]), st.dictionaries(st.sampled_from(_NAMES), _VALUES, max_size=2))
def test_fuzzed_headers_give_no_server_error(http, path, headers):
    encoded = {"Idempotency-Key": b"fuzz"} | {name: text.strip().encode("latin-1") for name, text in headers.items()}
    assert 400 <= http.post(path, content=b"{}", headers=encoded).status_code < 500
