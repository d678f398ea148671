"""The "Draw points" view."""

import re

import pytest
from playwright.sync_api import expect

from tests.playground.helpers import (
    convert_to_pixels,
    drag_mouse,
    get_button,
    get_metric,
    get_url,
    run_curl,
    wait_until_idle,
)


def load_example(page, example):
    page.get_by_label("Example").select_option(example)
    wait_until_idle(page)


def read_vertices(page, selector):
    """Return the vertices of an SVG shape, in the data coordinates of the wide viewport."""
    pairs = (pair.split(",") for pair in page.locator(selector).get_attribute("points").split())
    return [(float(column) - 1, 11 - float(row)) for column, row in pairs]


def read_tight_rows(page):
    return [int(re.match(r"row(\d+)", text)[1]) for text in page.locator("#program .tight").all_text_contents()]


def test_the_classic_examples_have_their_verdicts_and_store_nothing(page, http):
    stored = http.get("/models").json()
    for example, headline, optimum in [
        ("Two rows apart", "Separable", "0"),
        ("Crossed diagonals", "Not separable", "2"),
        ("Thirty-six points", "Not separable", "0.5826"),
    ]:
        load_example(page, example)
        expect(page.locator("#headline")).to_have_text(headline)
        expect(get_metric(page, "Optimum")).to_have_text(optimum)
    model = run_curl(page)
    assert model["objective"] == pytest.approx(0.5826, abs=1e-4)
    assert page.locator("#shapes text").all_text_contents() == [str(row) for row in model["certificate"]["rows"]]
    expect(page.locator("#shapes .common-point")).to_be_visible()
    expect(page.locator("#row-6")).to_contain_text("tight, t6 = 0.6087")
    assert http.get("/models").json() == stored


def test_the_plot_and_the_program_show_the_optimal_hyperplane(page):
    for shape, level in ((".hyperplane", 16.5), (".margin-boundary.positive", 15), (".margin-boundary.negative", 18)):
        assert [2 * x + y for x, y in read_vertices(page, shape)] == pytest.approx([level, level])
    assert set(read_vertices(page, ".hull.positive")) == {(0, 5), (2, 2), (3, 1), (5, 5), (2, 10), (0, 9)}
    assert read_tight_rows(page) == [6, 13, 21, 27]


def test_fewest_errors_marks_the_misclassified_points(page):
    page.locator("#method").select_option("fewest-errors")
    load_example(page, "Thirty-six points")
    model = run_curl(page)
    assert model["optimal"]
    expect(get_metric(page, "Optimum")).to_have_text(str(len(model["given_up"])))
    crosses = [cross.bounding_box() for cross in page.locator("#shapes .misclassified").all()]
    for cross, row in zip(crosses, model["given_up"], strict=True):
        point = page.locator("#points button").nth(row).bounding_box()
        for start, size in (("x", "width"), ("y", "height")):
            assert cross[start] + cross[size] / 2 == pytest.approx(point[start] + point[size] / 2, abs=2)
    load_example(page, "Thirty points")
    expect(page.locator("#shapes .misclassified")).to_have_count(0)
    expect(get_metric(page, "Margin")).to_be_visible()


def test_gap_and_artificial_show_their_optimum_on_inseparable_classes(page):
    page.locator("#method").select_option("gap")
    expect(page.locator("#program")).to_contain_text("cost: beta - gamma")
    assert read_tight_rows(page) == [6, 13, 21, 27]
    load_example(page, "Crossed diagonals")
    page.get_by_label("Only highlighted").check()
    for method, optimum in (("gap", "0"), ("artificial", "1")):
        page.locator("#method").select_option(method)
        wait_until_idle(page)
        expect(get_metric(page, "Optimum")).to_have_text(optimum)
        expect(page.locator("#verdict-details")).to_contain_text("The optimum is a = 0")
        expect(page.locator("#verdict-details")).not_to_contain_text(re.compile("POST|method="))
        expect(page.locator("#program .constraint:visible")).to_have_count(4)
    expect(page.locator("#row-0")).to_contain_text("+ t >= 1tight, t = 1")
    expect(page.locator("#shapes .witness")).to_have_count(4)
    expect(page.locator("#shapes .hyperplane")).to_have_count(0)


def test_notes_suggest_only_actions_that_the_view_supports(open_page, server):
    page = open_page(f"{server}/#draw?method=perceptron&H=2,2;8,2;8,8;2,8&M=6,4")
    expect(page.locator("#verdict-details")).to_contain_text("No line is drawn, because a = 0 is optimal.")
    expect(get_metric(page, "Hyperplane")).to_have_text("none")
    get_button(page, "Use the method robust").click()
    expect(page.locator("#shapes .hyperplane")).to_have_count(1)

    page.goto(f"{server}/#draw?H=2,2;nonsense;99,1&M=6,4")
    expect(page.locator("#points button")).to_have_count(2)
    expect(page.locator("#verdict-details")).to_contain_text("Add some more.")
    expect(page.locator("#verdict-details")).not_to_contain_text(re.compile("cv|penalty|auto"))


def test_points_are_added_dragged_and_removed_with_a_mouse(page):
    headline = page.locator("#headline")
    get_button(page, "Clear").click()
    expect(headline).to_have_text("Add a point of H and one of M")
    for position in ((2, 2), (8, 2)):
        page.mouse.click(*convert_to_pixels(page, *position))
    expect(headline).to_have_text("Add a point of M")
    page.get_by_label("Add M").check()
    page.mouse.click(*convert_to_pixels(page, 5, 8))
    expect(get_metric(page, "Margin")).to_have_text("3")
    drag_mouse(page, (5, 8), (5, 2))
    expect(headline).to_have_text("Not separable")
    expect(page.locator("#verdict-details")).to_contain_text("The point (5, 2)")
    page.get_by_label("Remove").check()
    page.mouse.click(*convert_to_pixels(page, 8, 2))
    expect(get_metric(page, "Margin")).to_have_text("1.5")


def test_a_drag_that_moves_no_point_adds_and_removes_nothing(page):
    url = get_url(page)
    drag_mouse(page, (5.5, 5.4), (7, 2))
    page.get_by_label("Remove").check()
    drag_mouse(page, (5, 5), (7, 2))
    assert get_url(page) == url
    page.get_by_label("Add H").check()
    page.get_by_label("Try your own hyperplane").check()
    drag_mouse(page, (6, 5), (7, 5))
    assert get_url(page) == f"{url}&own=5.5,0.5;8.5,9.5&margin=1"


def test_a_custom_hyperplane_is_evaluated_with_the_objective_of_the_selected_method(page):
    page.get_by_label("Try your own hyperplane").check()
    drag_mouse(page, (4.5, 0.5), (5.5, 0.5))
    drag_mouse(page, (7.5, 9.5), (5.5, 9.5))
    # For the hyperplane x = 5.5 with margin 1, H has one slack of 0.5, and M has slacks of 0.5, 1.5 and 1.5.
    # The maximum x of H and the minimum x of M are both 5, so the objective of method=gap is 0.
    expect(page.locator("#shapes .slack")).to_have_count(4)
    objectives = {"robust": f"{0.5 / 13 + 3.5 / 17:.4f}", "perceptron": "4", "artificial": "1.5", "gap": "0"}
    for method, objective in (objectives | {"fewest-errors": "2"}).items():
        page.locator("#method").select_option(method)
        wait_until_idle(page)
        expect(get_metric(page, "Your objective")).to_have_text(objective)
        expect(get_metric(page, "Best possible")).to_have_text(get_metric(page, "Optimum").inner_text())
    get_button(page, "Swap sides").click()
    expect(get_metric(page, "Your errors")).to_have_text("28")


def test_the_witness_is_fully_visible_with_a_custom_hyperplane(open_page, server):
    page = open_page(f"{server}/#draw?H=-0.8,-0.8;12.8,10.8&M=-0.8,10.8;12.8,-0.8&own=1,1;2,9&margin=1")
    expect(page.locator("#shapes .witness")).to_have_count(4)
    expect(page.locator("#shapes .custom-hyperplane")).to_have_count(1)
    expect(page.locator("#shapes .common-point")).to_be_visible()
    border_distances = """labels => labels
        .map(label => label.getBBox())
        .map(box => [box.x, box.y, 14 - box.x - box.width, 12 - box.y - box.height])"""
    assert min(map(min, page.locator("#shapes text").evaluate_all(border_distances))) > 0


def test_points_are_added_moved_and_removed_with_the_keyboard(page):
    focused = page.locator(":focus")
    page.locator("#points button").first.focus()
    for key in ("n", "ArrowRight", "Shift+ArrowUp"):
        page.keyboard.press(key)
    expect(focused).to_have_accessible_name("Row 1: H at (2.5, 2.1)")
    page.keyboard.press("Delete")
    expect(focused).to_have_accessible_name("Row 1: H at (4, 3)")
    page.keyboard.press("Tab")
    for key in ("9", "Tab", "4", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#row-12")).to_contain_text("row12: 9 a1 + 4 a2")
    expect(page.locator("#headline")).to_have_text("Not separable")
    page.get_by_label("Add M").check()
    page.get_by_label("x₂").fill("1")
    page.keyboard.press("Enter")
    expect(page.locator("#points button").last).to_have_accessible_name("Row 30: M at (9, 1)")
