"""The drawing's state across reloads, undo and network failures."""

import re

from playwright.sync_api import expect

from tests.playground.helpers import drag_mouse, get_button, get_metric, get_url, wait_until_idle


def test_the_menus_match_the_verdict_after_back_navigation(page, server):
    page.get_by_label("Example").select_option("Crossed diagonals")
    page.locator("#method").select_option("perceptron")
    page.goto(f"{server}/health")
    page.go_back()
    expect(get_metric(page, "Optimum")).to_have_text("4")
    expect(page.get_by_label("Example")).to_have_value("Crossed diagonals")
    expect(page.locator("#method")).to_have_value("perceptron")
    page.get_by_role("link", name="Models").click()
    page.reload()
    page.get_by_role("link", name="Draw points").click()
    expect(get_metric(page, "Optimum")).to_have_text("4")


def test_a_drawing_is_restored_from_its_url_and_undone_step_by_step(page, open_page):
    points = page.locator("#points button")
    expect(get_button(page, "Undo")).to_be_disabled()
    drag_mouse(page, (5, 5), (10, 4))
    shared = open_page(get_url(page))
    expect(shared.locator("#points button").nth(6)).to_have_accessible_name("Row 6: H at (10, 4)")
    expect(shared.locator("#headline")).to_have_text("Not separable")

    page.get_by_label("Example").select_option("Two rows apart")
    get_button(page, "Clear").click()
    page.reload()
    expect(page.locator("#headline")).to_have_text("Add a point of H and one of M")
    get_button(page, "Undo").click()
    expect(points).to_have_count(4)
    page.keyboard.press("Control+z")
    expect(points.nth(6)).to_have_accessible_name("Row 6: H at (10, 4)")
    page.keyboard.press("Control+z")
    expect(page.get_by_label("Example")).to_have_value("Thirty points")
    get_button(page, "Redo").click()
    expect(page.locator("#headline")).to_have_text("Not separable")


def test_a_stalled_request_is_aborted_and_a_network_error_can_be_retried(page):
    pending_routes = []
    page.route("**/separability", lambda route: pending_routes.append(route), times=1)
    with page.expect_request("**/separability"):
        page.get_by_label("Example").select_option("Crossed diagonals")
    expect(get_button(page, "Retry")).to_be_visible()
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/separability")):
        page.get_by_label("Example").select_option("Thirty-six points")
    expect(get_metric(page, "Optimum")).to_have_text("0.5826")
    pending_routes.pop().abort()

    page.context.set_offline(True)
    page.get_by_label("Example").select_option("Two rows apart")
    expect(page.get_by_role("alert")).to_contain_text("No response from the service")
    expect(page.locator("#shapes .hyperplane")).to_have_count(0)
    page.context.set_offline(False)
    get_button(page, "Try again").click()
    expect(page.locator("#headline")).to_have_text("Separable")


def test_a_stale_response_never_replaces_the_current_state(page):
    pending_routes = []
    page.route("**/separability", lambda route: pending_routes.append(route), times=1)
    with page.expect_request("**/separability"):
        drag_mouse(page, (5, 5), (10, 4))
    drag_mouse(page, (10, 4), (4, 5))
    pending_routes.pop().continue_()
    wait_until_idle(page)
    expect(page.locator("#row-6")).to_contain_text("row6: 4 a1 + 5 a2")

    page.route("**/separability", lambda route: pending_routes.append(route), times=1)
    with page.expect_request("**/separability"):
        page.get_by_label("Example").select_option("Crossed diagonals")
    get_button(page, "Clear").click()
    with page.expect_event("requestfinished", lambda request: request.url.endswith("/separability")):
        pending_routes.pop().continue_()
    page.evaluate("async () => (await fetch('health')).text()")  # The page has now read the stale response.
    expect(page.locator("#headline")).to_have_text(re.compile("^Add a point"))
    expect(page.locator("#shapes .hyperplane")).to_have_count(0)
