"""Several callers, and a proxy in front."""

import re

import pytest

from tests.calls import ASYNC, MIRRORED, SQUARE, assert_problem
from tests.live import create_client, run_server


def post_idempotently(service, key, idempotency_key, body=SQUARE, path="/fit", **headers):
    with create_client(service.url, key) as http:
        return http.post(path, json=body, headers={"Idempotency-Key": idempotency_key, **headers})


def get_model_id(response):
    return response.raise_for_status().json()["model_id"]


def test_an_idempotency_key_belongs_to_its_caller_also_while_its_key_changes(tmp_path):
    url = f"sqlite:///{tmp_path}/linsep.db"
    with run_server(database_url=url, api_keys="old,other") as service:
        first = get_model_id(post_idempotently(service, "old", "1"))
        assert (
            get_model_id(post_idempotently(service, "other", "1"))
            != first
            == get_model_id(post_idempotently(service, "old", "1"))
        )
        assert (
            post_idempotently(service, "old", "2", **ASYNC).json()
            != post_idempotently(service, "other", "2", MIRRORED, **ASYNC).json()
        )
        assert post_idempotently(service, "other", "2", MIRRORED, **ASYNC).status_code == 202
    with run_server(database_url=url, api_keys="other,new,old", callers="lab,shop,shop") as service:
        assert (
            get_model_id(post_idempotently(service, "new", "1"))
            == get_model_id(post_idempotently(service, "old", "1"))
            == first
            != get_model_id(post_idempotently(service, "other", "1"))
        )
        second = get_model_id(post_idempotently(service, "old", "3"))
    with (
        run_server(database_url=url, api_keys="new", callers="shop") as service,
        create_client(service.url, "new") as http,
    ):
        assert get_model_id(post_idempotently(service, "new", "3")) == second
        http.delete(f"/models/{second}")
        assert_problem(
            post_idempotently(service, "new", "3"),
            422,
            "idempotency-key-reused",
            f"{second}, which has since been deleted",
        )


def assert_urls_have_prefix(prefix, http, sent_prefix):
    assert http.post(f"{sent_prefix}/fit", json=SQUARE).headers["location"].startswith(f"{prefix}/models/m_")
    job = http.post(f"{sent_prefix}/fit", json=SQUARE, headers=ASYNC).headers["location"]
    paths = re.findall(r"""["'](/[^"']*)["']""", http.get(f"{sent_prefix}/docs").text)
    assert len(paths) >= 3
    for path in (job, *paths):
        assert path.startswith(f"{prefix}/")
        assert http.get(sent_prefix + path.removeprefix(prefix)).status_code == 200
    assert http.get(f"{sent_prefix}/openapi.json").json()["servers"] == [{"url": prefix}]
    assert http.get(f"{sent_prefix}/").status_code == 200
    assert list(http.get(f"{sent_prefix}/v2/nothing").json()) == ["error"]


def test_a_path_prefix_from_the_settings():
    with run_server(root_path="/ml/linsep/", api_keys="key") as service, create_client(service.url, "key") as http:
        for sent_prefix in ("", "/ml/linsep"):
            assert_urls_have_prefix("/ml/linsep", http, sent_prefix)
        with create_client(service.url) as anonymous_client:
            assert [anonymous_client.get(f"/ml/linsep/{path}").status_code for path in ("ready", "models")] == [
                200,
                401,
            ]


def test_a_path_prefix_from_the_proxy(server):
    with create_client(server) as http:
        http.headers["X-Forwarded-Prefix"] = "/linsep"
        assert_urls_have_prefix("/linsep", http, "")


@pytest.mark.parametrize("prefix", ["//example.org", "/a'</script>", "https://example.org", "/.."])
def test_a_prefix_that_is_no_plain_path_is_ignored(http, prefix):
    assert http.post("/fit", json=SQUARE, headers={"X-Forwarded-Prefix": prefix}).headers["location"][:8] == "/models/"
