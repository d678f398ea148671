"""Checks the fields that only an answer of /separability has."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from linsep.errors.messages import format_value
from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.recipe.dataset import Dataset
from linsep.schemas.answers import Separability, SeparatingColumn, Separation
from linsep.schemas.model import INTERCEPT, Hyperplane
from linsep.verification.claims import Claim, has_intercept, prefix_rejection
from linsep.verification.coverage import RELATIVE_TOLERANCE, FieldCoverage
from linsep.verification.report import Rejected, require


def check_separations(
    answer: Separability, claims: list[Claim], data: Dataset, coverage: FieldCoverage
) -> Iterator[str]:
    if answer.pairs:
        require(
            answer.objective is None, f"objective is {answer.objective!r}; expected null, since pairs have their own."
        )
        coverage.mark(answer, "objective")
    for claim in claims:
        part = claim.part
        assert isinstance(part, Separation)
        with prefix_rejection(claim):
            if part.separable:
                require(
                    part.objective in (0, None), f"objective is {part.objective!r}; expected 0 for separable classes."
                )
                coverage.mark(part, "separation")
            if part.separable and part.objective == 0:
                coverage.mark(part, "objective")
            if part.direction is None:
                continue
            require(has_intercept(answer) or not part.direction.b, "intercept is false, but direction.b is not 0.")
            _check_diverging(part, part.direction, data, coverage)
            if _check_direction(claim, part, part.direction, data):
                coverage.mark(part, "separation", "boundary_rows")
                coverage.mark(part.direction, "a", "b")
                yield f"{claim}: up to rounding, direction passes through boundary_rows and separates all other rows."


def _check_diverging(part: Separation, direction: Hyperplane, data: Dataset, coverage: FieldCoverage) -> None:
    require(
        len(direction.a) == len(data.features),
        f"direction.a has {len(direction.a):,} coefficients; expected {len(data.features):,}.",
    )
    coefficients = {INTERCEPT: -direction.b} | {data.features[k]: a for k, a in enumerate(direction.a) if a}
    expected = {name: "+" if value > 0 else "-" for name, value in coefficients.items() if value}
    require(
        part.diverging == expected,
        f"diverging is {format_value(part.diverging)}; direction gives {format_value(expected)}.",
    )
    coverage.mark(part, "diverging")


def _check_direction(claim: Claim, part: Separation, direction: Hyperplane, data: Dataset) -> bool:
    """Return whether every row is clearly where the document says. `direction` is rounded, so that may be open."""
    require(
        part.separation == "quasi-complete" and part.separable is False,
        f"There is a direction, but separation is {format_value(part.separation)}; expected 'quasi-complete'.",
    )
    positive_code = data.classes.index(claim.positive)
    rows = np.flatnonzero(np.isin(data.codes, [positive_code, data.classes.index(claim.negative)]))
    row_numbers = data.get_input_rows(rows)
    is_boundary = np.isin(row_numbers, part.boundary_rows or [])
    require(
        row_numbers[is_boundary].tolist() == part.boundary_rows and not is_boundary.all(),
        "boundary_rows is not a sorted, proper subset of the rows of these classes.",
    )
    points = data.points.take_rows(rows)
    a = np.array(direction.a)
    signs = np.where(data.codes[rows] == positive_code, 1, -1)
    g = signs * (points @ a - direction.b)
    tolerances = RELATIVE_TOLERANCE * (points.to_absolute() @ np.abs(a) + abs(direction.b) + np.median(g[~is_boundary]))
    is_violated = np.where(is_boundary, np.abs(g) > tolerances, g < -tolerances)
    row = int(is_violated.argmax())
    expected = "0" if is_boundary[row] else "a positive value"
    require(
        not is_violated.any(),
        f"direction gives row {row_numbers[row]} a signed score of {g.item(row)!r}; expected {expected}.",
    )
    return bool((g > tolerances)[~is_boundary].all())


def check_separating_columns(answer: Separability, data: Dataset, coverage: FieldCoverage) -> Iterator[str]:
    for entry in answer.separating_columns or ():
        with prefix_rejection(f"In separating_columns, {format_value(entry.column)}"):
            require(entry.column in data.recipe.feature_indices, "there is no such column.")
            require((entry.cut is None) != (entry.category is None), "expected either a cut or a category.")
            if entry.cut is None:
                is_decided, is_complete = _check_category(entry, data)
            else:
                require(has_intercept(answer) or not entry.cut, f"intercept is false, but cut is {entry.cut!r}.")
                is_decided, is_complete = _check_cut(entry, entry.cut, data, has_intercept(answer))
            require(entry.rows == is_decided.sum(), f"rows is {entry.rows:,}; the data gives {is_decided.sum():,}.")
        coverage.mark(entry, "column", "category", "cut", "classes", "rows")
        if is_complete == (entry.separation == "complete"):
            coverage.mark(entry, "separation")
    if answer.separating_columns:
        yield "Each of separating_columns separates the classes that it names."


def _check_category(entry: SeparatingColumn, data: Dataset) -> tuple[Mask, bool]:
    """Return the rows that have the category, and whether the column determines the class of every row."""
    features = data.recipe.feature_indices[entry.column]
    indicators = data.recipe.get_indicator_features(entry.column)
    if entry.category is None or entry.category not in indicators:
        raise Rejected(f"there is no category {format_value(entry.category)}.")
    has_category = _get_values(data, indicators[entry.category]) != 0
    expected = [data.classes[code] for code in np.unique(data.codes[has_category]).tolist()]
    require(
        entry.classes == expected and len(expected) < len(data.classes),
        f"classes is {format_value(entry.classes)}; the category occurs in {format_value(expected)}.",
    )
    if entry.column not in data.recipe.categories or len(expected) > 1:
        return has_category, False
    rows, categories = data.points.take_columns(np.array(features)).to_sparse().nonzero()
    combinations = np.unique(categories * len(data.classes) + data.codes[rows])
    return has_category, len(combinations) == len(np.unique(categories))


def _check_cut(entry: SeparatingColumn, cut: float, data: Dataset, intercept: bool) -> tuple[Mask, bool]:
    """Return the rows that are off the cut, and whether the column determines the class of every row."""
    require(entry.column not in data.recipe.categories, "a categorical column has no cut.")
    feature = data.recipe.feature_indices[entry.column][0]
    values = _get_values(data, feature)
    if feature in data.recipe.missing_indicators:
        values = np.where(_get_values(data, data.recipe.missing_indicators[feature]) != 0, cut, values)
    codes_above = [code for code, label in enumerate(data.classes) if label in entry.classes]
    require(
        len(codes_above) == len(entry.classes) and 0 < len(codes_above) < len(data.classes),
        f"classes is {format_value(entry.classes)}; expected some of the classes, but not all.",
    )
    is_violated = np.where(np.isin(data.codes, codes_above), values < cut, values > cut)
    violating_rows = data.get_input_rows(np.flatnonzero(is_violated)).tolist()
    require(not violating_rows, f"the rows {format_value(violating_rows)} are on the wrong side of cut={cut!r}.")
    is_decided = values != cut
    can_be_complete = is_decided.all() and (intercept or len(data.classes) == 2)
    return is_decided, bool(can_be_complete) and _are_ranges_disjoint(values, data.codes)


def _are_ranges_disjoint(values: Vector, codes: Indices) -> bool:
    ranges = sorted((values[codes == code].min(), values[codes == code].max()) for code in np.unique(codes))
    return all(first[1] < second[0] for first, second in pairwise(ranges))


def _get_values(data: Dataset, feature: int) -> Vector:
    values: Vector = data.points.take_columns(np.array([feature])).to_array()[:, 0]
    return values
