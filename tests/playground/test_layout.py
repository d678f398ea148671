"""Layout in short windows and on phones."""

import pytest
from playwright.sync_api import expect

from tests.playground.helpers import (
    LANDSCAPE_PHONE,
    PORTRAIT_PHONE,
    convert_to_pixels,
    drag_mouse,
    drop_file,
    get_button,
    get_metric,
    wait_until_idle,
)


def test_the_plot_does_not_shift_when_the_verdict_text_gets_shorter(open_page, server):
    page = open_page(f"{server}/#draw?method=gap&H=1,1;9,1&M=5,1;5,8", viewport={"width": 1100, "height": 520})
    expect(page.locator("#verdict-details")).to_contain_text("The optimum is a = 0")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    before = page.locator("#plot").bounding_box()
    assert page.evaluate("scrollY") > 0
    drag_mouse(page, (5, 1), (5, 3))
    expect(page.locator("#headline")).to_have_text("Separable")
    wait_until_idle(page)
    assert page.locator("#plot").bounding_box() == before


@pytest.mark.parametrize("phone", [PORTRAIT_PHONE, LANDSCAPE_PHONE], ids=["portrait", "landscape"])
def test_touch_input_edits_points_with_the_plot_and_the_verdict_in_the_viewport(open_page, server, phone):
    page = open_page(server, **phone)
    expect(page.locator("#headline")).to_have_text("Separable")
    page.touchscreen.tap(*convert_to_pixels(page, 12, 9))
    expect(page.locator("#headline")).to_have_text("Not separable")
    for element in (page.locator("#plot"), page.locator("#headline"), page.locator("#verdict-details > p")):
        expect(element).to_be_in_viewport(ratio=0.99)
    cdp_session = page.context.new_cdp_session(page)
    for event_type, position in (("touchStart", (12, 9)), ("touchMove", (12, 5)), ("touchMove", (1, 3))):
        x, y = convert_to_pixels(page, *position)
        cdp_session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": [{"x": x, "y": y}]})
    cdp_session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.locator("#headline")).to_have_text("Separable")
    assert page.evaluate("parseFloat(getComputedStyle(program).fontSize)") >= 12
    assert page.evaluate("document.documentElement.scrollWidth") == phone["viewport"]["width"]


def test_long_names_do_not_overflow_on_a_phone(open_page, server):
    names = [letter * 40 for letter in "WMK"]
    rows = [f"{n},{n % 3},{'Q' * 40 if n > 5 else 'b'}" for n in range(12)]
    page = open_page(f"{server}/#file", **PORTRAIT_PHONE)
    drop_file(page, "\n".join([",".join(names), *rows]), f"{'F' * 60}.csv")
    expect(page.locator("article h2")).to_be_in_viewport()
    get_button(page, "Predict").click()
    expect(get_metric(page, "Predicted class")).to_be_visible()
    labels = page.locator("article form label")
    assert labels.evaluate_all("labels => labels.map(label => label.scrollWidth - label.clientWidth)") == [0, 0]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
