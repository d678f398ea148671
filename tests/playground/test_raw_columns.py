"""The report on a model of amounts, dates and free text."""

from playwright.sync_api import expect

from tests.column_cases import generate_tickets
from tests.playground.helpers import get_button, get_metric, get_section
from tests.playground.test_report import open_model


def test_the_report_charts_words_and_months_and_predicts_from_raw_values(open_page, server, http):
    page, _ = open_model(open_page, server, http, generate_tickets().to_csv(index=False), method="auto")
    effects = get_section(page, "Column effects")
    expect(effects.locator("li", has_text="comment")).to_contain_text("refund")
    expect(effects.locator("li", has_text="opened")).to_contain_text("Sunday")
    page.get_by_label("comment", exact=True).fill("I want a refund today")
    page.get_by_label("discount", exact=True).fill("0.5")
    get_button(page, "Predict").click()
    expect(get_metric(page, "Predicted class")).to_have_text("urgent")
    expect(page.get_by_label("Reasons")).to_contain_text("comment: refund")
