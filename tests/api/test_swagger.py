"""/docs, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from tests.calls import SQUARE
from tests.playground.conftest import browser  # noqa: F401

VIEWPORT = {"width": 1280, "height": 800}


@pytest.fixture
def docs(browser, server):  # noqa: F811
    page = browser.new_page(viewport=VIEWPORT, reduced_motion="reduce")
    page.goto(f"{server}/docs")
    page.locator(".opblock").first.wait_for()
    yield page
    page.close()


def open_operation(docs, operation):
    block = docs.locator(f".opblock[id$='-{operation}']")
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    return block


def execute_operation(block):
    with block.page.expect_response(lambda response: response.request.resource_type == "fetch") as response_info:
        block.get_by_role("button", name="Execute").click()
    assert response_info.value.ok, f"{response_info.value.url}: {response_info.value.text()}"
    return response_info.value


def find_field(block, name):
    return block.locator(f"tr[data-param-name='{name}']").locator("input, textarea")


@pytest.mark.clients
def test_the_examples_run_in_order_with_one_edit_at_most(docs, http):
    """The edit is to fill in the one field that is marked as required, or to paste over the words that say so."""
    job = http.post("/fit", json=SQUARE, headers={"Prefer": "respond-async"}).json()
    pasted = {"job_id": job["job_id"]}
    operations = [block.get_attribute("id").rpartition("-")[2] for block in docs.locator(".opblock").all()]
    assert operations[:2] == ["fit", "predict"]
    # Swagger UI keeps a path's operations together, so it lists the history after the deletion that erases it.
    operations.remove("get_alias_history")
    operations.insert(operations.index("delete_alias"), "get_alias_history")
    for operation in operations:
        block = open_operation(docs, operation)
        edits = 0
        for row in block.locator("tr[data-param-name]:has(.required)").all():
            name = row.get_attribute("data-param-name")
            if not find_field(block, name).input_value():
                find_field(block, name).fill(pasted["imported" if operation == "delete_model" else name])
                edits += 1
        for body in block.locator("textarea.body-param__text").all():
            text = body.input_value()
            if "PASTE" in text:
                body.fill(json.dumps(json.loads(text) | {"model_id": pasted["model_id"]}))
                edits += 1
        assert edits <= 1, operation
        response_info = execute_operation(block)
        if operation in ("fit", "import_model"):
            pasted["model_id" if operation == "fit" else "imported"] = response_info.json()["model_id"]
        block.locator(".opblock-summary-control").click()


def test_a_table_keeps_its_example_and_takes_options(docs):
    fit = open_operation(docs, "fit")
    fit.get_by_label("Request content type").select_option("text/csv")
    expect(fit.locator("textarea.body-param__text")).to_have_value("x1,x2,label\n0,0,H\n1,0,H\n0,2,M\n1,2,M\n")
    find_field(fit, "options").fill('{"method": "gap", "features": ["x2", "x1"]}')
    model = execute_operation(fit).json()
    assert (model["method"], model["features"]) == ("gap", ["x2", "x1"])

    predict = open_operation(docs, "predict")
    predict.get_by_label("Request content type").select_option("text/csv")
    find_field(predict, "model_id").fill(model["model_id"])
    assert execute_operation(predict).json()["labels"] == ["H", "H", "M", "M"]


def test_the_execute_button_is_near_the_top_and_the_options_are_documented(docs):
    fit = open_operation(docs, "fit")
    offset_pixels = fit.get_by_role("button", name="Execute").bounding_box()["y"] - fit.bounding_box()["y"]
    assert offset_pixels < 1.5 * VIEWPORT["height"]
    fit.locator("summary").click()
    expect(fit.get_by_text("Report stratified cross-validation")).to_be_visible()
