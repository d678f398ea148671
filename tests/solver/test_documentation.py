"""docs/solver.md agrees with the source."""

import ast
import re
from pathlib import Path

import linsep
from linsep.separability.stages import STAGES
from linsep.solver import Outcome

PACKAGE = Path(linsep.__file__).parent
PAGE = (Path(__file__).parents[2] / "docs" / "solver.md").read_text()
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text() for path in PACKAGE.rglob("*.py")}


def find_step_names():
    """Return the names that are passed to `record_step` or `try_step`, which must be literals or keys of STAGES."""
    names = set(STAGES)
    for path, source in SOURCES.items():
        for argument in re.findall(r"\.(?:record|try)_step\(\s*([^)]*?)\s*\)", source):
            if argument.startswith('"'):
                names.add(ast.literal_eval(argument))
            else:
                assert path in ("solver/context.py", "separability/stages.py"), f"{path} computes a step name"
    return names


def test_every_step_is_documented():
    names = find_step_names()
    assert {"highs-working-set", "logistic-newton", "proof-from-incumbent", "row-exchange"} <= names
    assert sorted(name for name in names if f"`{name}`" not in PAGE) == []


def test_every_documented_step_exists():
    assert set(re.findall(r"^\| `([a-z]+(?:-[a-z]+)+)` \|", PAGE, re.MULTILINE)) <= find_step_names()


def test_every_outcome_is_documented():
    assert [outcome for outcome in Outcome if f"| `{outcome.name}` | {outcome.value} |" not in PAGE] == []


def test_no_outcome_is_free_text():
    pattern = re.compile(r"""(?:step\.outcome = |NumericalFailure\(\s*)f?["']""")
    assert [path for path, source in SOURCES.items() if pattern.search(source)] == []


def test_every_solver_file_is_documented():
    modules = [path.removeprefix("solver/") for path in SOURCES if path.startswith("solver/")]
    assert [module for module in modules if not module.endswith("__init__.py") and f"`{module}`" not in PAGE] == []


def test_every_documented_file_exists():
    paths = [*SOURCES, *(f"tests/solver/{path.name}" for path in Path(__file__).parent.glob("*.py"))]
    mentioned = re.findall(r"`([\w/]+\.py)`", PAGE)
    assert [name for name in mentioned if not any(f"/{path}".endswith(f"/{name}") for path in paths)] == []


def test_every_documented_threshold_is_in_the_source():
    assignments = re.findall(r"`([A-Z_]+ = [^`]+)`", PAGE)
    lines = {line for source in SOURCES.values() for line in source.splitlines()}
    assert len(assignments) > 40
    assert [assignment for assignment in assignments if assignment not in lines] == []
