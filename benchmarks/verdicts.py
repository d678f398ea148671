"""Counts the correct separability verdicts of linsep and its peers, with QSopt_ex's exact optimum as the oracle."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from sklearn.preprocessing import StandardScaler

from benchmarks import peers
from benchmarks.data import InputSource
from benchmarks.exact_peers import SMALL_PRIMAL_IN_LINPROG, SolverFailed
from benchmarks.in_process import check_separability, fit_model
from benchmarks.timing import print_table
from linsep.schemas.model import Model
from tests.hard_inputs import FAMILIES as HARD_FAMILIES
from tests.hard_inputs import make_hard_input
from tests.inputs import Input
from tests.ordinary_inputs import FAMILIES as ORDINARY_FAMILIES
from tests.ordinary_inputs import make_ordinary_input
from tests.qsopt import solve_robust_exactly
from tests.rounding_inputs import FAMILIES as ROUNDING_FAMILIES
from tests.rounding_inputs import TRANSFORMS, generate_rounding_input, judge_verdict

FIRST_SEED = 1_000_000
"""Outside the range of seeds that the tests use."""
HARD_INPUT_COUNT = 2016
ORDINARY_INPUT_COUNT = 450
ROUNDING_INPUT_COUNT = 600
LINPROG_ZERO_TOLERANCE = 1e-7
"""A linprog objective below this counts as the verdict "separable"."""
SVC_MAX_ITERATIONS = 200_000


@dataclass(frozen=True)
class Evaluation:
    family: str
    outcomes: list[str]
    """The columns of the printed table in which this input counts. The verdict is checked on all features."""
    objective_error: float
    """The absolute error of linsep's objective, without the redundant features. It is 0 for a tie or a null verdict.

    On a transformed table, the exact optimum can exploit a rounding error that linsep treats as a tie.
    """


def compare_verdicts(source: InputSource) -> None:
    for title, evaluate, families, input_count in (
        ("Verdicts on hard inputs", _evaluate_hard_input, HARD_FAMILIES, HARD_INPUT_COUNT),
        ("Verdicts on ordinary inputs", _evaluate_ordinary_input, ORDINARY_FAMILIES, ORDINARY_INPUT_COUNT),
        ("Verdicts on rounding-sensitive inputs", _evaluate_rounding_input, ROUNDING_FAMILIES, ROUNDING_INPUT_COUNT),
    ):
        _report_outcomes(title, evaluate, families, source.limit_rows(input_count))


def _evaluate_hard_input(seed: int) -> Evaluation:
    hard_input = make_hard_input(seed)
    exact_objective = solve_robust_exactly(hard_input.points, hard_input.labels)
    if (exact_objective == 0) != hard_input.separable:
        raise AssertionError(
            f"seed={seed}: QSopt_ex finds the objective {exact_objective}; expected separable={hard_input.separable}"
        )
    case = Input(hard_input.family, hard_input.points, hard_input.labels)
    return _evaluate_model(case, fit_model(case), exact_objective)


def _evaluate_ordinary_input(seed: int) -> Evaluation:
    return _evaluate_input(make_ordinary_input(seed))


def _evaluate_rounding_input(seed: int) -> Evaluation:
    case = generate_rounding_input(seed)
    if case.name in TRANSFORMS and check_separability(case).separation == "overlap":
        raise AssertionError(f"seed={seed}: linsep reports separation=overlap for a quasi-separated table")
    return _evaluate_input(case)


def _evaluate_input(case: Input) -> Evaluation:
    return _evaluate_model(case, fit_model(case), solve_robust_exactly(case.points, case.labels))


def _evaluate_model(case: Input, model: Model, exact_objective: Fraction) -> Evaluation:
    outcome = judge_verdict(case, model, exact_objective)
    outcomes = ["inputs", f"linsep {outcome}"]
    # In a tie, the classes touch within rounding error, and the peers' expected verdict is also "not separable".
    is_tie = outcome == "right" and exact_objective == 0 and not model.separable
    if is_tie:
        outcomes.append("of which ties")
    outcomes += _list_correct_peers(case, is_separable=exact_objective == 0 and not is_tie)
    if is_tie or outcome == "null":
        return Evaluation(case.name, outcomes, 0.0)
    if model.redundant and not model.separable:
        is_redundant = np.isin(model.features, model.redundant)
        exact_objective = solve_robust_exactly(case.points[:, ~is_redundant], case.labels)
    return Evaluation(case.name, outcomes, abs(model.objective - float(exact_objective)))


def _list_correct_peers(case: Input, is_separable: bool) -> list[str]:
    """Return the table column of each peer whose verdict equals `is_separable`."""
    columns = []
    standardized = Input("", StandardScaler().fit_transform(case.points), case.labels)
    for configuration in SMALL_PRIMAL_IN_LINPROG:
        with suppress(SolverFailed):
            if (configuration.run(standardized) < LINPROG_ZERO_TOLERANCE) == is_separable:
                columns.append(f"linprog right ({configuration.name})")
    # SVC raises ValueError when it diverges.
    with suppress(ValueError):
        svc = peers.fit_estimator(peers.make_hard_margin_svc(SVC_MAX_ITERATIONS), case)
        if (svc.score(case.points, case.labels) == 1) == is_separable:
            columns.append("SVC right")
    return columns


def _report_outcomes(
    title: str, evaluate: Callable[[int], Evaluation], families: Sequence[str], input_count: int
) -> None:
    """Print the outcome counts by family, and exit with an error if one of linsep's verdicts is wrong or missing."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    max_errors: dict[str, float] = defaultdict(float)
    for evaluation in map(evaluate, range(FIRST_SEED, FIRST_SEED + input_count)):
        for name in (evaluation.family, "all"):
            counts[name].update(evaluation.outcomes)
            max_errors[name] = max(max_errors[name], evaluation.objective_error)

    linprog_columns = (f"linprog right ({configuration.name})" for configuration in SMALL_PRIMAL_IN_LINPROG)
    best_linprog = max(linprog_columns, key=lambda column: counts["all"][column])
    columns = ["inputs", "linsep right", "of which ties", "linsep null", "linsep wrong", best_linprog, "SVC right"]
    rows = [
        (name, *(counts[name][column] for column in columns), f"{max_errors[name]:.0e}") for name in (*families, "all")
    ]
    print_table(title, ("family", *columns, "linsep's worst error in the objective"), rows)

    wrong_count = counts["all"]["linsep wrong"]
    # A transform's rounding error can leave a margin that is too large for a tie and too small for a float hyperplane.
    null_count = sum(counts[name]["linsep null"] for name in families if name not in TRANSFORMS)
    if wrong_count or null_count:
        raise SystemExit(f"linsep gave {wrong_count} wrong and {null_count} null verdicts; expected none.")
