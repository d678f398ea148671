"""The "Fit a file" view: its form, its errors and its jobs."""

import json
import re

from playwright.sync_api import expect

from tests.playground.helpers import (
    drop_file,
    get_button,
    get_metric,
    get_section,
    get_url,
    make_patients_csv,
    run_curl,
    wait_for_report,
)


def test_the_selected_label_persists_for_a_file_with_the_same_columns(file_page, http):
    page = file_page
    label = page.get_by_label("Column to predict")
    table = "\n".join(["kind,size,shop", *(f"{'b' if n > 5 else 'a'},{n * n},{'xy'[n % 2]}" for n in range(12))])
    drop_file(page, table, "first.csv")
    first = wait_for_report(page)
    expect(label.locator("option")).to_have_text(["shop (inferred)", "kind", "size", "shop"])
    label.select_option("kind")
    page.get_by_label("Method").last.select_option("logistic")
    drop_file(page, table, "second.csv")
    expect(page.locator(".subject")).to_have_text("second.csv · Predicts “kind”: “a” or “b”")
    model = http.get(f"/models/{wait_for_report(page)}").json()
    assert (model["label"], model["options"]["method"]) == ("kind", "logistic")

    page.go_back()
    expect(page.locator(".subject")).to_contain_text("first.csv")
    page.reload()
    assert wait_for_report(page) == first
    expect(label).to_have_value("kind")
    drop_file(page, make_patients_csv(30), "other.csv")
    expect(page.locator(".subject")).to_contain_text("other.csv · Predicts “ill”")


def test_each_fix_of_an_error_is_a_button_even_if_a_column_name_has_a_comma(file_page, http):
    names = ["City, State", "Own or rent", "Reason for the visit"]
    header = ",".join(f'"{name}"' for name in [*names, "age", "label"])
    mixed_units = [f"{n}{'%$'[n % 2]}" for n in range(12)]
    rows = [f"{cell},{cell},{cell},{n * n},{'y' if n > 5 else 'x'}" for n, cell in enumerate(mixed_units)]
    drop_file(file_page, "\n".join([header, *rows]))
    expect(file_page.get_by_role("alert").get_by_role("listitem")).to_have_count(3)
    get_button(file_page, "Ignore “City, State”").click()
    expect(file_page.get_by_role("alert").get_by_role("listitem")).to_have_count(2)
    expect(file_page.get_by_role("checkbox", name="City, State")).not_to_be_checked()
    get_button(file_page, "Fix them all").click()
    model = http.get(f"/models/{wait_for_report(file_page)}").json()
    assert (model["options"]["ignore"], model["features"]) == (names, ["age"])


def test_weights_in_the_last_column_and_options_in_a_json_file_give_a_report(file_page, http):
    file_page.get_by_text("More options").click()
    file_page.get_by_label("Other options").fill("weights=w")
    drop_file(file_page, "\n".join(["x,kind,w", *(f"{n * n},{'b' if n > 5 else 'a'},{1 + n % 3}" for n in range(12))]))
    expect(get_section(file_page, "Model")).to_contain_text("Options: weights=w.")
    expect(get_section(file_page, "Decision threshold")).to_be_visible()

    body = {"H": [[0], [1], [2], [6]], "M": [[5], [7], [8], [9]], "cv": 3, "method": "perceptron"}
    drop_file(file_page, json.dumps(body), "sets.json")
    expect(get_section(file_page, "Model")).to_contain_text("Method: perceptron. Options: cv=3")
    expect(file_page.locator("article h2")).to_contain_text("accuracy on held-out rows")
    expect(file_page.get_by_role("alert")).to_have_count(0)


def test_a_double_click_creates_one_model_and_the_list_distinguishes_fits(file_page, http):
    page = file_page
    drop_file(page, make_patients_csv(40), "twice.csv")
    first = http.get(f"/models/{wait_for_report(page)}").json()
    page.get_by_label("Method").last.select_option("robust")
    page.get_by_text("More options").click()
    page.get_by_role("checkbox", name="pedigree").uncheck()
    get_button(page, "Fit again").dblclick()
    wait_for_report(page)
    expect(get_button(page, "Fit again")).to_be_disabled()
    page.get_by_role("link", name="Models").click()
    entries = page.locator(".models a", has_text="twice.csv")
    expect(entries).to_have_count(2)
    expect(entries.first).to_contain_text("ill: no and yesrobust · ignore=pedigree · probabilities=trueNot separable")
    accuracy = f"{round(100 * first['cross_validation']['accuracy'], 1):g}% accuracy"
    expect(entries.last).to_contain_text(f"twice.csv{accuracy}ill: no and yesauto (logistic)Not separable")


def test_a_long_fit_shows_its_progress_persists_across_a_reload_and_is_cancelled(file_page, http):
    page = file_page
    stored = http.get("/models").json()
    page.get_by_text("More options").click()
    page.get_by_label("Other options").fill("method=robust&cv=40&repeats=1000")
    drop_file(page, make_patients_csv())
    expect(page.locator("#report")).to_contain_text(re.compile(r"\d+% done"))
    job_id = get_url(page).rpartition("/")[2]
    page.reload()
    expect(page.get_by_role("progressbar")).to_have_attribute("value", re.compile("."))
    get_button(page, "Cancel").click()
    expect(page.locator("#report[aria-busy=false]")).to_contain_text("no model was stored")
    assert http.get(f"/jobs/{job_id}").json()["state"] == "cancelled"
    assert http.get("/models").json() == stored


def test_html_and_shell_syntax_in_names_is_escaped(file_page, tmp_path):
    page = file_page
    column = "<b>it's $(echo x)</b>"
    label = "<img src=x>`echo y`"
    name = """it's "a"; $HOME,b.csv"""
    (tmp_path / name).write_text(f"{column},label\n1,plain\n2,plain\n8,{label}\n9,{label}\n")
    page.locator("#file-input").set_input_files(tmp_path / name)
    expect(page.locator(".effects h4")).to_have_text(column)
    expect(page.locator("figcaption")).to_have_text([f"Actual {label}", "Actual plain"])
    assert run_curl(page, tmp_path)["features"] == [column]

    page.locator("article").get_by_label(column).fill("8.5")
    get_button(page, "Predict").click()
    expect(get_metric(page, "Predicted class")).to_have_text(label)
    assert run_curl(page)["labels"] == [label]
    page.get_by_role("link", name="Models").click()
    expect(page.locator(".models a").first).to_contain_text(label)
    expect(page.locator("main img")).to_have_count(0)
