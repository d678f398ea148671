"""Locators, user actions and test data for the playground's tests."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import Locator, Page, expect

PORTRAIT_PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
LANDSCAPE_PHONE = PORTRAIT_PHONE | {"viewport": {"width": 640, "height": 320}}


def wait_until_idle(page: Page) -> None:
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def get_metric(page: Page, name: str) -> Locator:
    return page.locator(f"dt:text-is('{name}'):visible + dd")


def get_button(page: Page, name: str) -> Locator:
    return page.get_by_role("button", name=name, exact=True)


def get_section(page: Page, title: str) -> Locator:
    return page.get_by_role("region", name=title, exact=True)


def read_table_cells(page: Page, table_name: str) -> list[list[str]]:
    rows = page.get_by_role("table", name=table_name).locator("tbody tr")
    expect(rows.first).to_be_visible()
    return [row.locator("th, td").all_text_contents() for row in rows.all()]


def run_curl(page: Page, working_directory: Path | None = None, prefix: str = "") -> Any:
    """Run the last curl command on the page in a shell, after `prefix`, and parse its output as JSON."""
    command = prefix + page.get_by_role("region", name="curl command").last.inner_text()
    process = subprocess.run(["sh", "-c", command], cwd=working_directory, capture_output=True, check=True)
    return json.loads(process.stdout)


def convert_to_pixels(page: Page, x: float, y: float) -> tuple[float, float]:
    """Convert data coordinates to page pixels. The wide viewport spans x from -1 to 13, and y from -1 to 11."""
    box = page.locator("#plot").bounding_box()
    assert box
    return box["x"] + box["width"] * (x + 1) / 14, box["y"] + box["height"] * (11 - y) / 12


def drag_mouse(page: Page, start: tuple[float, float], end: tuple[float, float]) -> None:
    page.mouse.move(*convert_to_pixels(page, *start))
    page.mouse.down()
    page.mouse.move(*convert_to_pixels(page, *end), steps=3)
    page.mouse.up()


def drop_file(page: Page, content: str, name: str = "data.csv") -> None:
    data_transfer = page.evaluate_handle(
        """([content, name]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([content], name));
            return dataTransfer;
        }""",
        [content, name],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": data_transfer})


def wait_for_report(page: Page) -> str:
    """Wait until a report is rendered, and return its model's id."""
    wait_until_idle(page)
    return get_section(page, "Model").locator("code").inner_text()


def make_patients_csv(row_count: int = 150) -> str:
    """Return a CSV in which glucose has the highest importance and, because of its unit, the smallest coefficient."""
    rng = np.random.default_rng(0)
    glucose = rng.normal(120, 30, row_count)
    pedigree = rng.normal(0.5, 0.1, row_count)
    is_ill = (glucose - 130) / 10 + (pedigree - 0.5) * 10 + rng.logistic(size=row_count) > 0
    lines = (f"{pedigree[row]:.3f},{glucose[row]:.0f},{'yes' if is_ill[row] else 'no'}" for row in range(row_count))
    return "\n".join(["pedigree,glucose,ill", *lines])


def get_url(page: Page) -> str:
    """Return the current URL. `page.url` is updated asynchronously, and may be stale."""
    return page.evaluate("location.href")
