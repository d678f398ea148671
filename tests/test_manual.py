"""The docs are true."""

import re

import pytest

from linsep.errors import LinsepError
from linsep.schemas import options
from tests.manual import DOCS, run_shell_examples

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [
        "../README.md",
        "api.md",
        "aliases.md",
        "input-files.md",
        "formats.md",
        "methods.md",
        "reading-a-model.md",
        "interactions.md",
        "fewest-errors.md",
        "odds-ratios.md",
    ],
)
def test_the_examples_print_what_the_page_shows(server, tmp_path, page):
    (tmp_path / "examples").symlink_to(DOCS.parent / "examples")
    run_shell_examples(page, server, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def _iter_subclasses(kind):
    return [descendant for child in kind.__subclasses__() for descendant in (child, *_iter_subclasses(child))]


def test_every_option_error_and_note_is_documented():
    text = "".join((DOCS / page).read_text() for page in ("api.md", "input-files.md", "formats.md"))
    names = {
        name for kind in (options.FitOptions, options.EvaluateOptions, options.LpOptions) for name in kind.model_fields
    }
    names |= {error.type for error in _iter_subclasses(LinsepError) if "type" in vars(error)}
    for source in (DOCS.parent / "service").rglob("*.py"):
        names |= set(re.findall(r'\bcode="([\w-]+)"', source.read_text()))
    assert [name for name in sorted(names) if f"`{name}`" not in text] == []
