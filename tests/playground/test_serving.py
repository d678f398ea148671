"""The page's security headers, and a service that requires an API key and runs under a path prefix."""

from playwright.sync_api import expect

from tests.calls import assert_problem
from tests.live import run_server
from tests.playground.helpers import drop_file, get_button, make_patients_csv, run_curl


def test_the_page_may_load_only_its_own_files(http):
    policy = http.get("/").headers["content-security-policy"]
    assert policy.startswith("default-src 'none';")
    assert {source for rule in policy.split("; ") for source in rule.split()[1:]} == {"'none'", "'self'", "'script'"}
    assert_problem(http.get("/static/absent.js"), 404, "not-found", "absent.js")


def test_an_api_key_is_requested_stored_and_never_displayed_under_a_path_prefix(open_page):
    def submit_key(key):
        page.get_by_label("API key").fill(key)
        get_button(page, "Use key").click()

    with run_server(api_keys="write-secret", read_keys="read-secret", run_jobs=False, root_path="/tools/ml") as server:
        page = open_page("about:blank")
        urls = []
        page.on("request", lambda request: urls.append(request.url))
        page.goto(f"{server.url}/tools/ml")
        dialog = page.get_by_role("dialog")
        expect(dialog).to_be_visible()
        expect(dialog.get_by_role("alert")).to_have_count(0)
        submit_key("guess")
        expect(dialog.get_by_role("alert")).to_have_text("That key is invalid.")
        get_button(page, "Cancel").click()
        expect(page.get_by_role("alert")).to_contain_text("requires an API key")
        get_button(page, "Enter a key").click()
        submit_key("read-secret")
        expect(page.get_by_role("alert")).to_contain_text("This key is read-only")
        get_button(page, "Key").click()
        submit_key("write-secret")
        expect(page.locator("#headline")).to_have_text("Separable")
        page.reload()
        expect(page.locator("#headline")).to_have_text("Separable")
        assert "secret" not in page.content()
        assert run_curl(page, prefix="LINSEP_API_KEY=write-secret; ")["separable"] is True

        drop_file(page, make_patients_csv())
        expect(page.locator("#report")).to_contain_text("Queued")
        page.get_by_role("link", name="Models").click()
        expect(page.locator("#model-list")).to_contain_text("No models are stored.")
        assert [url for url in urls[1:] if not url.startswith(f"{server.url}/tools/ml/")] == []

        get_button(page, "Key").click()
        get_button(page, "Forget the key").click()
        expect(page.get_by_role("alert")).to_contain_text("requires an API key")
        assert "secret" not in page.evaluate("JSON.stringify(sessionStorage)")
