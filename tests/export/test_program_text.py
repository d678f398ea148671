"""Other solvers read what /lp writes, and find the same optimum."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import highspy
import numpy as np
import pytest

from linsep import operations
from linsep.recipe import Recipe
from linsep.schemas.options import LpOptions
from tests.qsopt import solve_file, solve_robust_exactly
from tests.training.fits import fit, make_dataset

PROGRAMS = [
    {"intercept": False},
    {"method": "gap", "intercept": False},
    {},
    {"penalty": 0.05},
    {"penalty": 0.05, "standardize": False, "weights": True},
    {"method": "perceptron", "weights": True, "margins": True, "penalty": 0.5},
    {"increasing": [2, 5, 8], "decreasing": [1, 6]},
    {"curves": [1, 2], "decreasing": [1], "penalty": 0.01},
    {"method": "artificial", "margins": True},
    {"method": "gap"},
    {"method": "gap", "standardize": False},
]


def solve_with_highs(path):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    highs.run()
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return highs.getObjectiveValue()


@pytest.fixture(params=["highs", "qsopt"])
def solver(request):
    return solve_with_highs if request.param == "highs" else request.getfixturevalue("qsopt") and solve_file


@pytest.mark.parametrize("form", ["lp", "mps"])
@pytest.mark.parametrize("program", PROGRAMS, ids=str)
def test_another_solver_finds_the_same_optimum(solver, tmp_path, form, program):
    random = np.random.default_rng(0)
    points = np.column_stack([random.standard_normal((40, 7)) * [1, 1e-5, 300, 1, 1, 1, 1], np.zeros(40)])
    noise = 0 if program.get("method") in ("gap", "artificial") else 2
    labels = points[:, 0] + points[:, 3] + noise * random.standard_normal(40) > 0
    options = {name: value for name, value in program.items() if name not in ("weights", "margins")}
    per_row = {name: random.uniform(0.5, 2, 40) for name in ("weights", "margins") if name in program}
    data = replace(make_dataset(points, labels, **per_row), recipe=Recipe(["a b", "End\nEnd", "größe", *"vwxyz"]))
    path = tmp_path / f"program.{form}"
    path.write_bytes(operations.write_program(data, LpOptions(format=form, **options)))
    assert float(Fraction(solver(path))) == pytest.approx(fit(points, labels, **per_row, **options).objective, abs=1e-7)


@pytest.mark.parametrize("seed", range(20))
def test_penalised_optima_among_sentinels(qsopt, tmp_path, seed):
    random = np.random.default_rng(seed)
    points = np.where(random.random((12, 4)) < 0.12, 1e12, random.standard_normal((12, 4)).round(2))
    labels, options = np.arange(12) % 2, {"penalty": 0.01, "standardize": False}
    (path := tmp_path / "program.lp").write_bytes(
        operations.write_program(make_dataset(points, labels), LpOptions(**options))
    )
    assert fit(points, labels, **options).objective == pytest.approx(float(solve_file(path)), abs=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_optima_among_probabilities_down_to_1e_100(qsopt, seed):
    random = np.random.default_rng(seed)
    logits = random.standard_normal((60, 4))
    points, labels = np.exp(-((10 * logits) ** 2) / 4), (logits[:, 0] ** 2 + random.standard_normal(60) > 1).astype(int)
    model = fit(points, labels)
    assert model.objective == pytest.approx(float(solve_robust_exactly(points, labels)), abs=1e-7)
    assert "rational-simplex" not in {step.name for step in model.solver}


def read_with_highs(path):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    return highs, highs.readModel(str(path))


@pytest.mark.parametrize("form", ["lp", "mps"])
@pytest.mark.parametrize("value", [-1e-300, 1e-10, 1e-9, 1.1e-9, 2.0, 9e14, 1e15, -1e30])
def test_a_comment_names_exactly_the_coefficients_that_highs_drops_or_refuses(tmp_path, form, value):
    data = make_dataset([[1, 3], [2, value], [3, 5], [4, 0]], [0, 0, 1, 1])
    path = tmp_path / f"program.{form}"
    path.write_bytes(operations.write_program(data, LpOptions(format=form)))
    comments = " ".join(line[2:] for line in path.read_text().splitlines() if line[0] in "\\*")
    highs, status = read_with_highs(path)
    is_refused = status == highspy.HighsStatus.kError
    # Seven nonzero feature values, and an intercept and a slack in each of four rows.
    is_dropped = not is_refused and highs.getNumNz() < 7 + 2 * 4
    assert ("HiGHS drops" in comments) == is_dropped == (abs(value) <= 1e-9)
    assert ("HiGHS refuses" in comments) == is_refused == (abs(value) >= 1e15)
    assert ("coefficients of a2 have" in comments) == (is_dropped or is_refused)


@pytest.mark.parametrize("form", ["lp", "mps"])
def test_a_comment_names_the_bounds_that_highs_reads_as_infinite(tmp_path, form):
    data = make_dataset([[1, 0], [2, 1e-25], [3, 0], [4, 0]], [0, 0, 1, 1])
    path = tmp_path / f"program.{form}"
    path.write_bytes(operations.write_program(data, LpOptions(method="gap", format=form)))
    program = read_with_highs(path)[0].getLp()
    assert program.col_upper_[program.col_names_.index("a2")] == np.inf
    assert "a bound of a2 has" in path.read_text()


def test_the_route_warns_of_tiny_values(http):
    table = (Path(__file__).parents[1] / "cases" / "tiny-values.csv").read_bytes()
    assert "\\ Warning: some coefficients of a1" in http.post("/lp", files={"file": table}).text
