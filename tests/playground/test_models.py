"""The "Models" view."""

import re

from playwright.sync_api import expect

from tests.playground.helpers import get_button, get_metric, wait_for_report


def import_hyperplane(http, name):
    return http.post("/models", json={"hyperplane": {"a": [2, -1], "b": 1}, "name": name}).json()["model_id"]


def test_a_model_on_the_second_page_stays_selected_after_a_reload(open_page, server, http):
    oldest, *_ = [import_hyperplane(http, f"hyperplane {index}") for index in range(21)]
    page = open_page(f"{server}/#models")
    get_button(page, "Older models").click()
    page.locator(f".models a[href$='{oldest}']").click()
    for _ in ("after selection", "after a reload"):
        assert wait_for_report(page) == oldest
        expect(page.locator(".models [aria-current=true]")).to_contain_text("hyperplane 0")
        page.reload()


def test_an_alias_blocks_deletion_and_a_deleted_model_is_not_found_after_back_navigation(open_page, server, http):
    model_id = import_hyperplane(http, "to delete")
    http.put("/aliases/on-the-page", json={"model_id": model_id})
    page = open_page(f"{server}/#models/on-the-page")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_label("x1").fill("3")
    page.get_by_label("x2").fill("1")
    get_button(page, "Predict").click()
    expect(get_metric(page, "Score")).to_have_text("4")
    get_button(page, "Delete").click()
    expect(page.get_by_role("alert")).to_contain_text("it was not deleted")

    http.delete("/aliases/on-the-page")
    entry = page.locator(f".models a[href$='{model_id}']")
    entry.click()
    expect(page.get_by_role("alert")).to_have_count(0)
    get_button(page, "Delete").click()
    expect(page).to_have_url(re.compile("#models$"))
    expect(entry).to_have_count(0)
    assert http.get(f"/models/{model_id}").status_code == 404
    page.go_back()
    expect(page.get_by_role("alert")).to_contain_text("It may have been deleted.")
    expect(page.locator("article")).to_have_count(0)
