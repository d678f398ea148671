"""The main flows, in real Firefox. Playwright drives only its own build of it, so this uses Selenium."""

import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.live import wait_until
from tests.playground.helpers import make_patients_csv


class GeckodriverService(webdriver.FirefoxService):
    def send_remote_shutdown_command(self):
        """geckodriver answers /shutdown with a 405, which Selenium leaves unclosed. It is terminated next anyway."""


@pytest.fixture(scope="module")
def firefox():
    driver = shutil.which("geckodriver")
    if not (shutil.which("firefox") and driver):
        pytest.skip("firefox and geckodriver are not both on PATH. conda-forge has them.")
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    with webdriver.Firefox(options, GeckodriverService(driver)) as browser:
        browser.set_window_size(1300, 950)
        browser.implicitly_wait(60)
        yield browser


def find_element(firefox, selector):
    return firefox.find_element(By.CSS_SELECTOR, selector)


def click_text(firefox, text):
    firefox.find_element(By.XPATH, f"//*[self::a or self::button][normalize-space()='{text}']").click()


def wait_for_text(firefox, selector, pattern):
    script = "return document.querySelector(arguments[0])?.textContent ?? ''"
    return wait_until(lambda: re.search(pattern, firefox.execute_script(script, selector)))


def test_point_edits_persist_across_a_reload_and_are_undone(firefox, server):
    firefox.get(server)
    wait_for_text(firefox, "#headline", "^Separable")
    ActionChains(firefox).move_to_element_with_offset(find_element(firefox, "#plot"), 280, -200).click().perform()
    wait_for_text(firefox, "#headline", "^Not separable")
    ActionChains(firefox).drag_and_drop_by_offset(find_element(firefox, "#points :nth-child(14)"), -540, 330).perform()
    wait_for_text(firefox, "#headline", "^Separable")
    Select(find_element(firefox, "#method")).select_by_visible_text("gap")
    firefox.refresh()
    wait_for_text(firefox, "#program", "(?s)beta - gamma.*row30:")
    for _ in ("the method", "the drag"):
        find_element(firefox, "#undo").click()
    wait_for_text(firefox, "#headline", "^Not separable")
    assert find_element(firefox, "#method").get_property("value") == "robust"


def test_a_model_is_fitted_used_for_prediction_listed_and_deleted(firefox, server, http, tmp_path):
    (tmp_path / "firefox.csv").write_text(make_patients_csv())
    firefox.get(f"{server}/#file")
    find_element(firefox, "#file-input").send_keys(str(tmp_path / "firefox.csv"))
    wait_for_text(firefox, "article h2", r"[\d.]+% accuracy on held-out rows")
    assert find_element(firefox, ".effects h4").text == "glucose"
    find_element(firefox, "article [type=range]").send_keys(Keys.HOME)
    wait_for_text(firefox, "article", "probability is above 1%")
    click_text(firefox, "Predict")
    wait_for_text(firefox, ".prediction", "Predicted classyesProbability of “yes”.*glucose = ")

    model_id = find_element(firefox, "article code").text
    click_text(firefox, model_id)
    wait_for_text(firefox, ".models [aria-current=true]", "firefox.csv")
    click_text(firefox, "Delete")
    firefox.switch_to.alert.accept()
    wait_for_text(firefox, "#model", "Choose a model")
    assert http.get(f"/models/{model_id}").status_code == 404
    firefox.back()
    wait_for_text(firefox, "#report", "It may have been deleted")
