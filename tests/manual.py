"""Runs the examples of a page of docs/, and compares what they print with what the page shows."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.live import build_environment

DOCS = Path(__file__).parent.parent / "docs"
SHOWN_ID = "m_8f3a61c07be2d9450a1c7e36"
"""Stands for the last model id that a command printed."""
_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def _extract_code_blocks(page: str, language: str, url: str) -> str:
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)
    assert blocks
    return (
        "\n".join(blocks)
        .replace("localhost:8000", "127.0.0.1:8000")
        .replace("127.0.0.1:8000", url.removeprefix("http://"))
    )


def run_python_examples(page: str, url: str) -> None:
    examples = doctest.DocTestParser().get_doctest(_extract_code_blocks(page, "pycon", url), {}, page, page, 0)
    assert not doctest.DocTestRunner(optionflags=_FLAGS).run(examples).failed


def run_shell_examples(page: str, url: str, directory: Path) -> None:
    """A command starts with `$ `, and goes on in the lines that start with `> `."""
    variables = build_environment(url=url) | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    model_id = SHOWN_ID
    for example in re.split(r"^\$ ", _extract_code_blocks(page, "console", url), flags=re.M)[1:]:
        command, shown = re.fullmatch(r"(.*\n(?:> .*\n)*)((?s:.*))", example).groups()
        command = command.replace("\n> ", "\n").replace(SHOWN_ID, model_id)
        run = subprocess.run(command, shell=True, cwd=directory, env=variables, capture_output=True, text=True)
        printed = run.stdout + run.stderr
        model_id = next(iter(re.findall(r"m_[0-9a-f]{24}", printed)), model_id)
        # JSON may be shown on several lines.
        shown = re.sub(r',\n +"', ',"', shown).replace(SHOWN_ID, model_id).strip()
        assert doctest.OutputChecker().check_output(shown, printed.strip(), _FLAGS), f"$ {command}{printed}"
