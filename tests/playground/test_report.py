"""The report on a model."""

import re
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import linsep
from tests.paired_tables import generate_patients, to_csv
from tests.playground.helpers import (
    drop_file,
    get_button,
    get_metric,
    get_section,
    make_patients_csv,
    read_table_cells,
    wait_for_report,
)


def format_percent(fraction):
    return f"{round(100 * fraction, 1):g}%"


def open_model(open_page, server, http, text, **options):
    model = http.post("/fit", params=options, files={"file": ("table.csv", text)}).raise_for_status().json()
    return open_page(f"{server}/#models/{model['model_id']}"), model


def predict_file(page, text):
    with page.expect_file_chooser() as chooser:
        get_button(page, "Predict a file…").click()
    chooser.value.set_files({"name": "new.csv", "mimeType": "text/csv", "buffer": text.encode()})


def download_labels(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    return re.findall(r"^\w+", download.value.path().read_text(), re.MULTILINE)[1:]


def test_the_report_shows_accuracy_verdict_effects_and_threshold_in_order(file_page, http):
    page = file_page
    drop_file(page, make_patients_csv())
    model = http.get(f"/models/{wait_for_report(page)}").json()
    validation = model["cross_validation"]
    assert model["options"]["method"] == "auto"
    headings = page.locator("article :is(h2, h3)").all_text_contents()
    assert [heading for heading in headings if heading != "Notes"][:4] == [
        f"{format_percent(validation['accuracy'])} accuracy on held-out rows",
        "Not separable",
        "Column effects",
        "Decision threshold",
    ]
    expect(page.locator(".effects h4")).to_have_text(["glucose", "pedigree"])
    assert [list(map(int, row[1:])) for row in read_table_cells(page, "Confusion matrix")] == validation["confusion"]

    row = {"pedigree": 0.5, "glucose": 122}
    prediction = http.post("/predict", json={"model_id": model["model_id"], "points": [row], "explain": 2}).json()
    assert 0.1 < prediction["probabilities"][0] < 0.5
    for column, value in row.items():
        get_section(page, "Prediction").get_by_label(column).fill(str(value))
    get_button(page, "Predict").click()
    expect(get_metric(page, "Predicted class")).to_have_text("no")
    expect(get_metric(page, "Probability of “yes”")).to_have_text(format_percent(prediction["probabilities"][0]))
    reasons = [f"{reason['column']} = {row[reason['column']]}" for reason in prediction["reasons"][0]]
    expect(page.get_by_role("list", name="Reasons").locator("span")).to_have_text(reasons)

    page.get_by_role("slider", name="Threshold").fill("10")
    expect(get_metric(page, "Predicted class")).to_have_count(0)
    get_button(page, "Predict").click()
    expect(get_metric(page, "Predicted class")).to_have_text("yes")
    get_section(page, "Prediction").get_by_label("glucose").fill("80")
    expect(get_metric(page, "Predicted class")).to_have_count(0)
    page.reload()
    refitted = http.post(
        "/fit?method=auto&threshold=0.1&store=false", files={"file": ("a.csv", make_patients_csv())}
    ).json()
    assert [list(map(int, row[1:])) for row in read_table_cells(page, "Confusion matrix")] == refitted[
        "cross_validation"
    ]["confusion"]


def test_a_plotted_curve_matches_the_knots_and_values_of_the_model(open_page, server, http):
    page, model = open_model(
        open_page, server, http, make_patients_csv(), method="logistic", ridge=0.01, curves="glucose"
    )
    curve = model["effects"][0]["curve"]
    drawn = page.locator(".effects polyline").get_attribute("points")
    xs, ys = np.array([pair.split(",") for pair in drawn.split()], float).T
    knots = np.array(curve["knots"])
    centered_values = np.array(curve["values"]) - curve["mean"]
    assert xs == pytest.approx(100 * (knots - knots[0]) / np.ptp(knots))
    assert -ys == pytest.approx(centered_values / np.abs(centered_values).max())
    expect(page.locator(".effects > li").last).to_contain_text(
        f"Each unit increase adds {model['effects'][1]['weight']:.4g}"
    )


def test_max_features_reports_only_the_selected_features(file_page, http):
    points = np.random.default_rng(1).normal(size=(24, 6)).round(2)
    rows = [",".join([*map(str, point), "b" if point.sum() > 0 else "a"]) for point in points]
    file_page.get_by_text("More options").click()
    file_page.get_by_label("Max features").fill("2")
    drop_file(file_page, "\n".join(["p,q,r,s,t,u,label", *rows]))
    model = http.get(f"/models/{wait_for_report(file_page)}").json()
    expect(get_metric(file_page, "Features")).to_have_text("2 of 6")
    expect(get_section(file_page, "Not separable")).to_contain_text(
        "using only “{}” and “{}”".format(*model["selected"])
    )
    expect(get_section(file_page, "Not separable")).to_contain_text("proved to be the optimal subset")
    assert sorted(file_page.locator(".effects h4").all_text_contents()) == model["selected"]

    file_page.route(f"**/models/{model['model_id']}", lambda route: route.fulfill(json=model | {"search": "heuristic"}))
    file_page.reload()
    expect(get_section(file_page, "Not separable")).to_contain_text("come from a heuristic search")


def test_rows_are_listed_by_line_number_and_fixes_require_the_file(file_page):
    rows = [f"{n * n},{'b' if n > 8 else 'a'}" for n in range(18)]
    lines = ["# Exported on Monday", "size,label", *rows[:3], "", *rows[3:], "400,a", *[",b"] * 25]
    drop_file(file_page, "\n".join(lines))
    get_button(file_page, "Drop rows with missing values").click()
    dropped = get_section(file_page, "Notes").locator("li", has_text="Dropped 25 rows")
    first_missing_line = lines.index(",b") + 1
    expect(dropped.get_by_role("listitem")).to_have_text([f"Line {first_missing_line + n}" for n in range(20)])
    worst = get_section(file_page, "Rows to inspect").get_by_role("listitem").first
    expect(worst).to_have_text(f"Line {lines.index('400,a') + 1}")

    get_section(file_page, "Model").get_by_role("link").click()
    expect(file_page.locator("#model")).to_contain_text("Some rows were dropped")
    expect(get_section(file_page, "Notes").get_by_role("button")).to_have_count(0)


def test_every_note_code_of_a_fit_has_an_entry_in_the_playground():
    package = Path(linsep.__file__).parent
    codes = {code for path in package.rglob("*.py") for code in re.findall(r'code="([a-z-]+)"', path.read_text())}
    script = (package / "api/playground/static/report/notes.js").read_text()
    handled_codes = set(re.findall(r'^  "?([a-z-]+)"?: ', script, re.M))
    codes_of_other_routes = {
        "/predict": {"columns-absent", "decimal-differs", "no-average", "out-of-range", "unknown-values"},
        "/separability": {"separation-unknown"},
        "/evaluate": {"rows-not-compared"},
        "/drift": {"drift", "few-rows"},
        "/aliases": {"not-compared", "other-classes", "other-columns"},
    }
    assert codes - handled_codes == set().union(*codes_of_other_routes.values())


def test_a_headerless_file_with_missing_values_is_parsed_for_prediction_as_for_training(open_page, server, http):
    table = "".join(
        f"{n * n if n % 5 else '?'},{'uv'[n % 2]},{n % 3 == 0},{'b' if n > 6 else 'a'}\n" for n in range(1, 15)
    )
    page, model = open_model(open_page, server, http, table, method="auto", unknown="error")
    predict_file(page, table)
    expected = http.post("/predict", params={"model_id": model["model_id"]}, files={"file": ("a.csv", table)})
    assert download_labels(page) == expected.json()["labels"]
    predict_file(page, table.replace("v", "w"))
    get_button(page, "Use the average for those values").click()
    assert len(download_labels(page)) == 14

    page.locator("article").get_by_label("x1").fill("")
    get_button(page, "Predict").click()
    expect(page.get_by_role("list", name="Reasons")).to_contain_text("x1 = missing")


@pytest.mark.parametrize("method", ["robust", "logistic"])
def test_a_multiclass_report_has_pairs_a_confusion_matrix_and_selectable_scores(open_page, server, http, method):
    table = "x,label\n" + "".join(
        f"{x + step},{label}\n" for step in (0, 1, 2) for x, label in ((0, "a"), (9, "b"), (18, "c"))
    )
    page, _ = open_model(open_page, server, http, table, method=method, cv=3)
    assert [row[1] for row in read_table_cells(page, "Pairs")] == ["Separable"] * 3
    assert [row[1:] for row in read_table_cells(page, "Confusion matrix")] == [
        ["3", "0", "0"],
        ["0", "3", "0"],
        ["0", "0", "3"],
    ]
    page.get_by_label("The score of").select_option(index=2)
    expect(get_section(page, "Column effects")).to_contain_text(re.compile(r"favour “c”.*Each unit increase adds \d"))
    page.get_by_label("x", exact=True).fill("10.5")
    get_button(page, "Predict").click()
    expect(get_metric(page, "Predicted class")).to_have_text("b")


def test_a_model_with_pairs_of_columns(open_page, server, http):
    text = to_csv(generate_patients(0, 300).drop(columns="town"))
    page, model = open_model(open_page, server, http, text, method="auto", interactions="dose:ward")
    expect(page.locator(".effects h4")).to_have_text([effect["column"] for effect in model["effects"]])
    expect(page.locator(".effects .card", has_text="dose:ward")).to_contain_text("Together they add")
    get_button(page, "Predict").click()
    expect(page.get_by_role("list", name="Reasons").get_by_text("dose:ward", exact=True)).to_be_visible()
