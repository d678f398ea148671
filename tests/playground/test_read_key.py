from playwright.sync_api import expect

from tests.calls import fit
from tests.live import create_client, run_server


def test_a_read_key_gets_the_report_of_a_redacted_model(open_page):
    body = {"H": [[0], [4], [6]], "M": [[4], [-2]], "weights": [1, 2, 1, 1, 1], "method": "fewest-errors"}
    with (
        run_server(api_keys="write", read_keys="read", run_jobs=False) as server,
        create_client(server.url, "write") as http,
    ):
        page = open_page(f"{server.url}/#models/{fit(http, body)}")
        page.locator("#key").fill("read")
        page.keyboard.press("Enter")
        expect(page.get_by_text("training data is withheld from")).to_be_visible()
        expect(page.get_by_text("Rows to inspect")).to_have_count(0)
