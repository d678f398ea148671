"""Moving an alias, and moving it back."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from linsep.client import Client
from linsep.errors import PreconditionFailed
from tests.calls import SQUARE, assert_problem, fit

RECORDS = {"points": [{"a": 0, "b": 0}, {"a": 1, "b": 1}], "labels": ["no", "yes"], "method": "logistic"}


@pytest.fixture
def alias():
    return uuid.uuid4().hex


@pytest.fixture(scope="module")
def model_ids(http):
    return [fit(http) for _ in range(3)]


@pytest.fixture
def move_alias(http, alias):
    def move_alias(model_id, if_match=None):
        headers = {} if if_match is None else {"If-Match": if_match}
        return http.put(f"/aliases/{alias}", json={"model_id": model_id}, headers=headers)

    return move_alias


def test_the_history_lists_each_move_and_outlives_its_models(http, alias, move_alias, model_ids):
    first, second = fit(http), model_ids[0]
    start_time = datetime.now(UTC)
    assert move_alias(first).json() == {"model_id": first, "previous_model_id": None, "notes": []}
    assert move_alias(second).json() == {"model_id": second, "previous_model_id": first, "notes": []}
    assert move_alias(second).json()["previous_model_id"] == second
    assert http.delete(f"/models/{first}").status_code == 204
    history = http.get(f"/aliases/{alias}/history").json()["history"]
    assert [entry["model_id"] for entry in history] == [second, first]
    times = [datetime.fromisoformat(entry["created_at"]) for entry in history]
    assert datetime.now(UTC) >= times[0] >= times[1] >= start_time
    http.delete(f"/aliases/{alias}")
    assert_problem(http.get(f"/aliases/{alias}/history"), 404, "not-found")
    move_alias(second)
    assert len(http.get(f"/aliases/{alias}/history").json()["history"]) == 1


def test_a_stale_etag_changes_nothing(http, alias, move_alias, model_ids):
    first, second, third = model_ids
    assert_problem(move_alias(first, "*"), 412, "precondition-failed", "does not exist")
    move_alias(first)
    etag = http.get(f"/aliases/{alias}").headers["etag"]
    new_etag = move_alias(second, f'"other", {etag}').headers["etag"]
    for stale in (etag, f"W/{new_etag}", ""):
        assert_problem(move_alias(third, stale), 412, "precondition-failed", second)
    assert_problem(http.delete(f"/aliases/{alias}", headers={"If-Match": etag}), 412, "precondition-failed")
    assert http.get(f"/aliases/{alias}").headers["etag"] == new_etag
    assert move_alias(third, "*").status_code == 200


def test_only_one_of_several_conditional_moves_succeeds(move_alias, model_ids):
    etag = move_alias(model_ids[0]).headers["etag"]
    with ThreadPoolExecutor(6) as executor:
        responses = list(executor.map(lambda model_id: move_alias(model_id, etag), model_ids[1:] * 3))
    assert sorted(response.status_code for response in responses) == [200] + [412] * 5


@pytest.mark.parametrize(
    ("changes", "code", "message"),
    [
        (
            {"points": [{"a": 0, "c": 0}, {"a": 1, "c": 1}]},
            "other-columns",
            "1 column that the previous one did not: 'c'",
        ),
        ({"points": [{"b": 0, "a": 0}, {"b": 1, "a": 1}]}, "other-columns", "in this order: 'b', 'a'"),
        ({"categorical": ["b"]}, "other-columns", "another type of value in 'b'"),
        ({"labels": ["no", "maybe"]}, "other-classes", "'maybe'"),
        ({"positive": "no"}, "other-classes", "positive class is 'no'"),
    ],
)
def test_a_move_says_what_changes_for_callers(http, move_alias, changes, code, message):
    move_alias(fit(http, RECORDS))
    [note] = move_alias(fit(http, RECORDS | changes)).json()["notes"]
    assert note["code"] == code
    assert message in note["message"]


def test_wide_models_are_compared_too(http, move_alias):
    for width in (2000, 2500):
        model_id = http.post("/models", json={"hyperplane": {"a": [1] * width, "b": 0}}).json()["model_id"]
        notes = move_alias(model_id).json()["notes"]
    assert "500 columns" in notes[0]["message"]
    assert notes[0]["columns"] == [f"x{number}" for number in range(2001, 2101)]


def test_the_python_client_moves_an_alias_conditionally(server, alias):
    with Client(server) as client:
        first, second = client.fit(SQUARE), client.fit(RECORDS)
        client.set_alias(alias, first)
        move = client.move_alias(alias, second, if_match=first)
        assert [note.code for note in move.notes] == ["other-columns", "other-classes"]
        with pytest.raises(PreconditionFailed):
            client.set_alias(alias, first, if_match=first)
        assert [entry.model_id for entry in client.alias_history(alias)] == [second.model_id, first.model_id]
