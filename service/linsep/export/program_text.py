"""Writes a linear program in the user's units, as an LP or MPS file for any other solver."""

import json
import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from itertools import batched, pairwise

import numpy as np

from linsep.errors import IllConditioned, InvalidData, TooLarge
from linsep.numerics.floats import MAX_FLOAT
from linsep.points import Points
from linsep.recipe.dataset import Dataset
from linsep.recipe.expanded_dataset import ExpandedDataset, expand_dataset
from linsep.schemas.options import LpOptions
from linsep.solver import Loss, Problem
from linsep.training.features.design import DesignMatrix
from linsep.training.methods.positive_class import require_positive_class
from linsep.training.methods.programs.formulations import FORMULATIONS
from linsep.training.methods.programs.pairs import build_class_pairs

# About 200 MB of text. No general solver solves a larger program in reasonable time.
MAX_CELLS = 10_000_000
# Exact products are computed for this many rows at a time.
EXACT_BLOCK_ROWS = 1000
# Some readers limit the length of a line.
TERMS_PER_LINE = 5
MAX_NAME_LENGTH = 150
COMMENT_WIDTH = 110
# HiGHS's defaults for small_matrix_value, large_matrix_value, and infinite_cost and infinite_bound.
SMALL_MATRIX_VALUE = 1e-9
LARGE_MATRIX_VALUE = 1e15
SOLVER_INFINITY = 1e20
# A warning lists at most this many variables or constraints.
MAX_LISTED_NAMES = 10

type Term = tuple[float | Decimal, str]
"""A coefficient, which is a `Decimal` if no double represents it, and the name of its variable."""


@dataclass(frozen=True)
class Variable:
    name: str
    cost: float = 0.0
    lower: float = -math.inf
    upper: float = math.inf


@dataclass(frozen=True)
class Constraint:
    """The sum of `terms` is at least `lower`."""

    name: str
    terms: list[Term]
    lower: float


def write_program(data: Dataset, options: LpOptions) -> bytes:
    require_positive_class(data.classes, options)
    if len(data.classes) > 2:
        raise InvalidData(
            f"A linear program requires two classes, and there are {len(data.classes)}. Send one pair at a time."
        )
    data = expand_dataset(data, options.degree, options.intercept)
    design = DesignMatrix.from_options(data, options)
    if design.points.stored_count > MAX_CELLS:
        raise TooLarge(
            f"A program is exported for at most {MAX_CELLS:,} cells, and this has {design.points.stored_count:,}."
        )
    with np.errstate(all="ignore"):
        [pair] = build_class_pairs(design, FORMULATIONS[options.method])
        problem = pair.problem.with_penalty(float(options.penalty))
    if problem.regularizer.penalties.max() >= MAX_FLOAT:
        raise IllConditioned(
            "The penalty times a feature's standard deviation is too large for a double. Use a smaller one."
        )
    row_numbers = data.get_input_rows(pair.rows).tolist()
    variables, constraints = _build_program(problem, row_numbers)
    comments = [
        f"The {options.method} program. Positive class: {_quote_name(data.classes[pair.positive])}",
        *(
            *textwrap.wrap(warning, COMMENT_WIDTH)
            for warning in _describe_extreme_values(problem, variables, row_numbers)
        ),
        *(
            f"{_get_weight_name(index)}: {_quote_name(feature)}"
            for index, feature in enumerate(design.list_feature_names())
        ),
        *_describe_centers(data),
    ]
    format_lines = _format_mps if options.format == "mps" else _format_lp
    return "".join(f"{line}\n" for line in format_lines(comments, variables, constraints)).encode()


def _quote_name(name: object) -> str:
    """As JSON, the user's text stays on one line, and so inside its comment."""
    return json.dumps(name)[:MAX_NAME_LENGTH]


def _describe_centers(data: Dataset) -> Iterator[str]:
    if isinstance(data, ExpandedDataset):
        for column, center in data.monomials.centers.items():
            yield f"In a product, {_quote_name(column)} stands for that column minus {_format_number(center)}."


def _get_weight_name(feature_index: int) -> str:
    return f"a{feature_index + 1}"


def _describe_extreme_values(problem: Problem, variables: list[Variable], row_numbers: list[int]) -> Iterator[str]:
    """Yield a warning for each kind of number that HiGHS, by default, does not read as it is written."""
    matrix = problem.points.to_sparse()
    magnitudes = np.abs(matrix.data)
    small_features = np.unique(matrix.indices[(magnitudes > 0) & (magnitudes <= SMALL_MATRIX_VALUE)])
    if len(small_features):
        names = _join_names(map(_get_weight_name, small_features))
        yield (
            f"Warning: some coefficients of {names} have a magnitude of at "
            f"most {SMALL_MATRIX_VALUE:g}. HiGHS drops them on reading (small_matrix_value), and other solvers may "
            "too, which can change the optimum. Rescale those columns, or use an exact solver."
        )
    large_features = np.unique(matrix.indices[magnitudes >= LARGE_MATRIX_VALUE])
    if len(large_features):
        names = _join_names(map(_get_weight_name, large_features))
        yield (
            f"Warning: some coefficients of {names} have a magnitude of at "
            f"least {LARGE_MATRIX_VALUE:g}. HiGHS refuses them (large_matrix_value), and other solvers may too. "
            "Rescale those columns, or use an exact solver."
        )
    infinite_names = [
        variable.name
        for variable in variables
        if any(SOLVER_INFINITY <= abs(value) < math.inf for value in (variable.cost, variable.lower, variable.upper))
    ]
    infinite_names += [
        f"row{row_numbers[index]}" for index in np.flatnonzero(problem.target_margins >= SOLVER_INFINITY)
    ]
    if infinite_names:
        yield (
            f"Warning: the cost or a bound of {_join_names(infinite_names)} has a magnitude of at least "
            f"{SOLVER_INFINITY:g}. HiGHS reads that as infinite (infinite_cost, infinite_bound), and other solvers "
            "may too. Rescale the columns, weights or margins, or use an exact solver."
        )


def _join_names(names: Iterable[str]) -> str:
    listed = list(names)
    text = ", ".join(listed[:MAX_LISTED_NAMES])
    return text if len(listed) <= MAX_LISTED_NAMES else f"{text} and {len(listed) - MAX_LISTED_NAMES:,} more"


def _build_program(problem: Problem, row_numbers: list[int]) -> tuple[list[Variable], Iterator[Constraint]]:
    """Return the variables, and lazily the constraints.

    Row i gives  s_i a.x_i + (its loss terms) >= margin_i.  A penalized weight a_k adds  size_k >= |a_k|.
    """
    coefficients = problem.regularizer
    weight_names = [_get_weight_name(index) for index in range(problem.points.feature_count)]
    bounds = zip(weight_names, coefficients.lower.tolist(), coefficients.upper.tolist(), strict=True)
    loss_variables, loss_terms = _build_loss_terms(problem, row_numbers)
    penalties = dict(zip(weight_names, coefficients.penalties.tolist(), strict=True))
    penalized_names = [name for name in weight_names if penalties[name]]
    variables = [
        *(Variable(name, lower=lower, upper=upper) for name, lower, upper in bounds),
        *loss_variables,
        *(Variable(f"size_{name}", cost=penalties[name], lower=0.0) for name in penalized_names),
    ]

    def generate_constraints() -> Iterator[Constraint]:
        signed_points = problem.points.to_signed_with_origin(problem.signs).slice_rows(slice(-1))
        for index, entries in enumerate(_list_nonzero_entries(signed_points)):
            terms = [*((value, weight_names[feature]) for feature, value in entries), *loss_terms[index]]
            margin = 0.0 if problem.loss is Loss.GAP else float(problem.target_margins[index])
            yield Constraint(f"row{row_numbers[index]}", terms, margin)
        for name in penalized_names:
            yield Constraint(f"above_{name}", [(1.0, f"size_{name}"), (-1.0, name)], 0.0)
            yield Constraint(f"below_{name}", [(1.0, f"size_{name}"), (1.0, name)], 0.0)

    return variables, generate_constraints()


def _list_nonzero_entries(points: Points) -> Iterator[Iterable[tuple[int, float | Decimal]]]:
    """Yield each row's features and values. A product has all of its digits, so that the program is the exact one."""
    if points.exact is None:
        matrix = points.to_sparse()
        for start, stop in pairwise(matrix.indptr.tolist()):
            yield zip(matrix.indices[start:stop].tolist(), matrix.data[start:stop].tolist(), strict=True)
        return
    for start in range(0, len(points), EXACT_BLOCK_ROWS):
        for row in points.slice_rows(slice(start, start + EXACT_BLOCK_ROWS)).to_fractions().tolist():
            yield [(feature, _to_decimal(int(value.p), int(value.q))) for feature, value in enumerate(row) if value]


def _to_decimal(numerator: int, denominator: int) -> Decimal:
    """`denominator` divides a power of ten, so the quotient is exact."""
    return Context(prec=numerator.bit_length() + denominator.bit_length()).divide(numerator, denominator)


def _build_loss_terms(problem: Problem, row_numbers: list[int]) -> tuple[list[Variable], list[list[Term]]]:
    """Return the intercept and slack variables of the loss, and their terms in each row's constraint."""
    signs = problem.signs.tolist()
    if problem.loss is Loss.GAP and not problem.intercept:
        # The hyperplane is halfway between beta and gamma, so beta = -gamma.
        return [Variable("gamma", cost=-2.0)], [[(-1.0, "gamma")]] * len(signs)
    if problem.loss is Loss.GAP:
        variables = [Variable("beta", cost=1.0), Variable("gamma", cost=-1.0)]
        return variables, [[(-1.0, "gamma") if sign > 0 else (1.0, "beta")] for sign in signs]
    intercept = Variable("b") if problem.intercept else Variable("b", lower=0.0, upper=0.0)
    if problem.loss is Loss.MINIMAX:
        return [intercept, Variable("t", cost=1.0, lower=0.0)], [[(-sign, "b"), (1.0, "t")] for sign in signs]
    costs = zip(row_numbers, problem.costs.tolist(), strict=True)
    slacks = [Variable(f"t{row_number}", cost=cost, lower=0.0) for row_number, cost in costs]
    return [intercept, *slacks], [[(-sign, "b"), (1.0, slack.name)] for sign, slack in zip(signs, slacks, strict=True)]


def _format_number(value: float | Decimal) -> str:
    return str(value).lower().removesuffix(".0")


def _format_term(coefficient: float | Decimal, name: str) -> str:
    sign = "-" if coefficient < 0 else "+"
    magnitude = _format_number(coefficient).removeprefix("-")
    return f"{sign} {name}" if magnitude == "1" else f"{sign} {magnitude} {name}"


def _format_sum(terms: Sequence[Term]) -> str:
    formatted = (_format_term(coefficient, name) for coefficient, name in terms)
    lines = (" ".join(batch) for batch in batched(formatted, TERMS_PER_LINE, strict=False))
    return "\n   ".join(lines).removeprefix("+ ")


def _format_lp(comments: list[str], variables: list[Variable], constraints: Iterator[Constraint]) -> Iterator[str]:
    """Yield the lines of a file in CPLEX LP format."""
    constraint_lines = []
    constrained_names: set[str] = set()
    for constraint in constraints:
        expression = _format_sum(constraint.terms)
        constraint_lines.append(f" {constraint.name}: {expression} >= {_format_number(constraint.lower)}")
        constrained_names.update(name for _, name in constraint.terms)
    # A variable must appear before its bounds do, even if all its coefficients are 0.
    objective = [
        (variable.cost, variable.name)
        for variable in variables
        if variable.cost or variable.name not in constrained_names
    ]
    yield from (f"\\ {comment}" for comment in comments)
    yield from ("Minimize", f" cost: {_format_sum(objective)}")
    yield from ("Subject To", *constraint_lines)
    yield "Bounds"
    for variable in variables:
        # The default bounds are [0, inf).
        if variable.upper < math.inf:
            yield f" {_format_number(variable.lower)} <= {variable.name} <= {_format_number(variable.upper)}"
        elif variable.lower == -math.inf:
            yield f" {variable.name} free"
        elif variable.lower != 0:
            yield f" {variable.name} >= {_format_number(variable.lower)}"
    yield "End"


def _format_mps(comments: list[str], variables: list[Variable], constraints: Iterator[Constraint]) -> Iterator[str]:
    """Yield the lines of a file in free MPS format. Fixed MPS fields are too narrow for 17 digits."""
    column_lines = {variable.name: [f" {variable.name} cost {_format_number(variable.cost)}"] for variable in variables}
    rhs_lines = []
    yield from (f"* {comment}" for comment in comments)
    yield from ("NAME linsep", "ROWS", " N cost")
    for constraint in constraints:
        yield f" G {constraint.name}"
        rhs_lines.append(f" rhs {constraint.name} {_format_number(constraint.lower)}")
        for coefficient, name in constraint.terms:
            column_lines[name].append(f" {name} {constraint.name} {_format_number(coefficient)}")
    yield "COLUMNS"
    yield from (*lines for lines in column_lines.values())
    yield from ("RHS", *rhs_lines)
    yield "BOUNDS"
    for variable in variables:
        if variable.lower == -math.inf:
            bound_type = "FR" if variable.upper == math.inf else "MI"
            yield f" {bound_type} bounds {variable.name}"
        elif variable.lower != 0:
            yield f" LO bounds {variable.name} {_format_number(variable.lower)}"
        if variable.upper < math.inf:
            yield f" UP bounds {variable.name} {_format_number(variable.upper)}"
    yield "ENDATA"
