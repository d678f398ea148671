"""Checks each `optimum_certificate`: that no hyperplane has a lower objective than the document gives.

A certificate whose multipliers fail in floating point is rejected. If they pass, but `proof` finds no exact ones near
them, the optimum is reported as not proved. So it is if no feasible hyperplane is proved to attain the objective.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context
from functools import cached_property

import numpy as np
from flint import fmpq

from linsep import proof
from linsep.errors.messages import format_values
from linsep.numerics import rationals
from linsep.numerics.arrays import Indices, Mask, ObjectArray, Vector
from linsep.numerics.floats import EPSILON
from linsep.proof.numbers import UNDERFLOW
from linsep.recipe.dataset import Dataset
from linsep.schemas.answers import Separation
from linsep.schemas.model import Model, Pair
from linsep.schemas.optimum import OptimumCertificate
from linsep.verification.certificates import PairRows, find_row_indices
from linsep.verification.claims import Claim, Document, has_intercept, prefix_rejection
from linsep.verification.coverage import RELATIVE_TOLERANCE, FieldCoverage
from linsep.verification.design import Design
from linsep.verification.report import require

# An objective within this fraction of a proved lower bound is optimal. The solver aims at a tenth of it.
_OPTIMALITY_TOLERANCE = 1e-6
# Before the exact correction, a constraint of the dual may be violated by this fraction of the magnitude of its terms.
_FEASIBILITY_TOLERANCE = 1e-7
# In that magnitude each multiplier counts for at least this fraction of its upper bound.
_MIN_COST_FRACTION = 0.01
# As a fraction of the sum of all multipliers.
_NEGLIGIBLE_MULTIPLIER = 1e-8
# The optimum is computed as a fraction for up to this many values, if its denominator has up to this many digits. A
# larger program is first tried in floating point with error bounds.
_MAX_FRACTION_CELLS = 1_000_000
_MAX_FRACTION_DIGITS = 60


@dataclass(frozen=True)
class OptimumResult:
    claim: Claim
    is_proved: bool
    finding: str
    fraction: str | None = None
    """The exact optimum, if it was computed."""
    restriction: str = ""
    """A phrase with a leading space, if the program is not that of all hyperplanes."""


def check_optima(
    document: Document, claims: Sequence[Claim], data: Dataset, design: Design | None, coverage: FieldCoverage
) -> Iterator[OptimumResult]:
    """Yield a result for each claim that has a certificate. `data` has the products, and a model needs a `design`."""
    require(
        len(document.classes) == 2 or document.optimum_certificate is None,
        "With three or more classes, only pairs may have an optimum_certificate.",
    )
    has_class_scores = isinstance(document, Model) and bool(document.class_scores)
    method = document.method if isinstance(document, Model) else "robust"
    for index, claim in enumerate(claims):
        part = claim.part
        certificate = part.optimum_certificate
        if certificate is None:
            continue
        with prefix_rejection(claim):
            require(
                method in ("robust", "perceptron", "gap") and part.objective is not None and not has_class_scores,
                "there is an optimum_certificate, but no objective of method=robust, perceptron or gap.",
            )
            require(
                (certificate.a is None, certificate.b is None) == (isinstance(document, Model),) * 2,
                "optimum_certificate must have a and b in an answer of /separability, and neither in a model.",
            )
            if isinstance(part, Separation):
                checker = _OptimumChecker(document, claim, data, _read_design(certificate, document, data), 0)
                checker.check_attainment(coverage)
            elif design is not None:
                checker = _OptimumChecker(document, claim, data, design, index)
            else:
                continue
            result = checker.check_gap_program() if method == "gap" else checker.check_hinge_program()
        if result.is_proved:
            coverage.mark(certificate, "kind", "rows", "multipliers", "tolerance", "a", "b")
        yield result


def _read_design(certificate: OptimumCertificate, document: Document, data: Dataset) -> Design:
    """Return the design of an answer of /separability, whose hyperplane is in the certificate."""
    a = np.array([certificate.a])
    count = len(data.features)
    require(a.size == count, f"optimum_certificate.a has {a.size:,} coefficients; expected {count:,}.")
    require(has_intercept(document) or not certificate.b, "intercept is false, but optimum_certificate.b is not 0.")
    b = np.array([certificate.b])
    return Design(data.points, data.features, a, b, np.ones(count), np.zeros(count), np.ones(count, bool))


class _OptimumChecker:
    """Checks the certificate of one pair of classes, whose score is `score_index` of `design`."""

    def __init__(self, document: Document, claim: Claim, data: Dataset, design: Design, score_index: int) -> None:
        part = claim.part
        assert part.optimum_certificate is not None
        assert part.objective is not None
        self._claim = claim
        self._certificate = part.optimum_certificate
        self._objective = part.objective
        self._intercept = has_intercept(document)
        self._is_robust = not isinstance(document, Model) or document.method == "robust"
        self._penalty = (part.penalty if isinstance(part, Model | Pair) else None) or 0.0
        self._design = design
        self._rows = PairRows.from_claim(claim, replace(data, points=design.points), design.is_variable)
        self._targets = np.ones(len(self._rows.signs))
        if data.margins is not None:
            row_numbers = data.get_input_rows(np.arange(len(data.codes)))
            self._targets = data.margins[row_numbers.searchsorted(self._rows.numbers)]
        self._a = design.a[score_index]
        self._b = design.b.item(score_index)
        require(self._intercept or self._b == 0, "intercept is false, but the score has a constant term.")
        require((design.directions * self._a >= 0).all(), "a coefficient violates increasing or decreasing.")
        self._margins = self._rows.signs * (self._rows.points @ self._a - self._b)
        self._margin_errors = proof.compute_rounding_bound(self._rows.points, self._a, self._b)
        self._slacks = self._targets - self._margins

    def check_attainment(self, coverage: FieldCoverage) -> None:
        """Check that the certificate's own hyperplane has the objective."""
        loss = float(self._costs @ np.maximum(self._slacks, 0))
        rounding = float(self._costs @ self._margin_errors)
        coverage.check_number(self._claim.part, "objective", loss, rounding + _OPTIMALITY_TOLERANCE * loss)

    def check_gap_program(self) -> OptimumResult:
        scales = self._design.scales
        require((np.abs(self._a) * scales <= 1 + RELATIVE_TOLERANCE).all(), "a coefficient exceeds its bound.")
        indices, multipliers = self._read_multipliers()
        signs = self._rows.signs[indices]
        totals = np.bincount(signs > 0, multipliers, 2) if self._intercept else multipliers.sum() / 2
        require(
            np.allclose(totals, 1, atol=_FEASIBILITY_TOLERANCE) and self._certificate.tolerance == 0,
            "with method=gap, optimum_certificate must have a tolerance of 0, and multipliers that sum to 1 per class.",
        )
        columns = np.flatnonzero(self._design.is_variable)
        points = self._rows.points.take_rows(indices).take_columns(columns)
        bound = float(proof.prove_gap_bound(points, signs, multipliers, scales[columns], self._intercept))
        rounding = float((points.to_absolute().compute_column_max_abs() / scales[columns]).sum()) * RELATIVE_TOLERANCE
        self._require_close(bound, rounding)
        is_attained = any(self._is_upper_bound(self._compute_gap(margins)) for margins in self._iter_margin_bounds())
        return self._describe_bound(bound, self._design.is_variable, is_attained)

    def check_hinge_program(self) -> OptimumResult:
        is_variable = self._design.is_variable
        is_redundant = np.zeros(len(is_variable), bool)
        is_redundant[: len(self._design.names)] = np.isin(self._design.names, self._claim.part.redundant or [])
        # In exact arithmetic, large coefficients on a redundant feature could fit its rounding errors.
        if not self._penalty:
            is_variable = is_variable & ~is_redundant
        columns = np.flatnonzero(is_variable)
        program = proof.HingeProgram(
            self._rows.points.take_columns(columns),
            self._rows.signs,
            self._exact_costs,
            rationals.to_decimal_fractions(self._targets),
            rationals.to_decimal_fractions(self._design.scales[columns])
            * rationals.to_decimal_fractions(np.array([self._penalty])),
            self._design.directions[columns],
            self._intercept,
        )
        fractions = self._compute_cost_fractions(program)
        self._check_feasibility(fractions * self._costs)
        self._require_close(float((fractions * self._costs) @ self._targets), 0)
        # At an exact optimum a row beyond its margin has no multiplier. The solver may leave it a negligible one.
        is_negligible = fractions * self._costs < _NEGLIGIBLE_MULTIPLIER * (fractions @ self._costs)
        fractions[is_negligible & (self._slacks < -self._certificate.tolerance)] = 0
        is_small = len(fractions) * len(columns) <= _MAX_FRACTION_CELLS
        is_attained = any(map(self._is_upper_bound, self._iter_hinge_objectives(program, columns, is_small)))
        enclosed_bound = None if is_small else proof.enclose_hinge_bound(program, fractions, self._a[columns], self._b)
        if enclosed_bound is not None and self._is_optimal(enclosed_bound):
            return self._describe_bound(enclosed_bound, is_variable, is_attained)
        bound = proof.prove_hinge_bound(program, fractions, self._a[columns])
        result = self._describe_bound(float(bound), is_variable, is_attained)
        if result.is_proved and is_small and self._is_exact_optimum(program, bound, columns):
            fraction = str(bound)
            return replace(result, finding=f"{result.finding} The optimum is exactly {fraction}.", fraction=fraction)
        return result

    @cached_property
    def _exact_costs(self) -> ObjectArray:
        costs = rationals.to_decimal_fractions(self._rows.weights)
        if self._is_robust:
            for is_in_class in (self._rows.signs > 0, self._rows.signs < 0):
                costs[is_in_class] /= costs[is_in_class].sum()
        return costs

    @cached_property
    def _costs(self) -> Vector:
        return rationals.round_to_floats(self._exact_costs)

    def _read_multipliers(self) -> tuple[Indices, Vector]:
        certificate = self._certificate
        require(
            len(certificate.multipliers) == len(certificate.rows),
            f"optimum_certificate has {len(certificate.multipliers):,} multipliers; expected one for each of its "
            f"{len(certificate.rows):,} rows.",
        )
        if not certificate.rows:
            return np.empty(0, np.intp), np.empty(0)
        return find_row_indices(certificate.rows, self._rows, "optimum_certificate"), np.array(certificate.multipliers)

    def _compute_cost_fractions(self, program: proof.HingeProgram) -> Vector:
        """Return each row's multiplier as a fraction of its cost. Duplicate rows get equal fractions."""
        indices, multipliers = self._read_multipliers()
        signs = program.signs
        # Without an intercept, x in one class is a duplicate of -x in the other.
        points = program.points if self._intercept else program.points.to_signed_with_origin(signs)
        first_rows = proof.find_first_occurrences(points)
        point_keys = 2 * first_rows[: len(signs)] + (self._intercept & (signs > 0))
        target_keys = np.unique(self._targets, return_inverse=True)[1]
        groups = np.unique(point_keys * len(signs) + target_keys, return_inverse=True)[1]
        group_costs = np.bincount(groups, self._costs)
        listed_fractions = (np.bincount(groups[indices], multipliers, len(group_costs)) / group_costs)[groups]
        fractions: Vector = np.where(listed_fractions > 0, listed_fractions, self._slacks > self._certificate.tolerance)
        row = int(fractions.argmax())
        require(
            fractions[row] <= 1 + _OPTIMALITY_TOLERANCE,
            f"the multiplier of row {self._rows.numbers[row]} exceeds that row's weight in the objective.",
        )
        fractions[fractions > 1 - RELATIVE_TOLERANCE] = 1
        return fractions

    def _check_feasibility(self, multipliers: Vector) -> None:
        """Check the constraints of the dual in floating point, on the redundant features too."""
        design = self._design
        points = self._rows.points
        signed = multipliers * self._rows.signs
        tolerances = _FEASIBILITY_TOLERANCE * np.maximum(multipliers, _MIN_COST_FRACTION * self._costs)
        require(
            not self._intercept or abs(signed.sum()) <= tolerances.sum(),
            f"optimum_certificate does not prove the hyperplane optimal: the multipliers of the two classes differ by "
            f"{abs(signed.sum()):.3g}; expected equal sums.",
        )
        sums = signed @ points
        underflow = len(signed) * UNDERFLOW
        limits = self._penalty * design.scales + tolerances @ points.to_absolute()
        is_violated = np.where(design.directions == 0, np.abs(sums), design.directions * sums) > limits + underflow
        require(
            not is_violated[design.is_variable].any(),
            "optimum_certificate does not prove the hyperplane optimal: its multipliers do not balance the features.",
        )

    def _require_close(self, dual_objective: float, rounding: float) -> None:
        require(
            abs(self._objective - dual_objective) <= _OPTIMALITY_TOLERANCE * abs(self._objective) + rounding,
            f"objective is {self._objective!r}, but the multipliers of optimum_certificate give {dual_objective!r}.",
        )

    def _is_exact_optimum(self, program: proof.HingeProgram, bound: fmpq, columns: Indices) -> bool:
        """Return whether a hyperplane was found whose exact objective is `bound`. A standard deviation is not exact."""
        has_rounded_penalties = bool(self._penalty) and (self._design.scales[columns] != 1).any()
        if has_rounded_penalties or bound.q >= 10**_MAX_FRACTION_DIGITS:
            return False
        return bool(self._compute_vertex_objective(program, columns) == bound)

    def _compute_vertex_objective(self, program: proof.HingeProgram, columns: Indices) -> fmpq | None:
        tight_rows = np.flatnonzero(np.abs(self._slacks) <= self._certificate.tolerance)
        return proof.compute_vertex_objective(program, self._a[columns], self._b, tight_rows)

    def _iter_margin_bounds(self) -> Iterator[ObjectArray]:
        """Yield lower bounds on the exact g_i of the hyperplane: first in floating point, and then g_i itself."""
        lower_bounds = self._margins - self._margin_errors
        if np.isfinite(lower_bounds).all():
            yield lower_bounds
        if np.isfinite(self._a).all():
            yield proof.compute_exact_margins(self._rows.points, self._rows.signs, self._a, self._b)

    def _compute_gap(self, margins: ObjectArray) -> float | fmpq:
        is_positive = self._rows.signs > 0
        gap: float | fmpq = margins[is_positive].min() + margins[~is_positive].min()
        return -(gap if self._intercept else 2 * margins.min())

    def _iter_hinge_objectives(
        self, program: proof.HingeProgram, columns: Indices, is_small: bool
    ) -> Iterator[float | fmpq]:
        """Yield upper bounds on the optimum, the cheapest first. Each has a relative error of a few roundings."""
        penalty_term = float((self._penalty * np.abs(self._a * self._design.scales)).sum()) if self._penalty else 0.0
        for margins in self._iter_margin_bounds() if math.isfinite(penalty_term) else ():
            if margins.dtype == object:
                loss = program.costs @ np.maximum(program.targets - margins, 0)
                yield loss + fmpq(*penalty_term.as_integer_ratio())
            else:
                yield float(self._costs @ np.maximum(self._targets * (1 + 2 * EPSILON) - margins, 0)) + penalty_term
        # Rounding the coefficients to doubles can raise the objective.
        if is_small and np.isfinite(self._a).all():
            objective = self._compute_vertex_objective(program, columns)
            if objective is not None:
                yield objective

    def _is_upper_bound(self, attained: float | fmpq) -> bool:
        """Return whether `objective` is at least `attained`, within the tolerance."""
        limit = min(self._objective + _OPTIMALITY_TOLERANCE * abs(self._objective), sys.float_info.max)
        if isinstance(attained, fmpq):
            return bool(attained <= fmpq(*limit.as_integer_ratio()))
        return bool(attained <= limit)

    def _is_optimal(self, bound: float) -> bool:
        return abs(self._objective - bound) <= _OPTIMALITY_TOLERANCE * abs(self._objective)

    def _describe_bound(self, bound: float, is_variable: Mask, is_attained: bool) -> OptimumResult:
        if not is_attained:
            finding = "it is not proved that objective is the minimum: no hyperplane was found to attain it exactly."
            return OptimumResult(self._claim, False, finding)
        if not self._is_optimal(bound):
            finding = (
                "it is not proved that objective is the minimum. optimum_certificate holds in floating point, but "
                f"exact arithmetic gives only the lower bound {bound:.9g}: the program is too large or ill-conditioned."
            )
            return OptimumResult(self._claim, False, finding)
        names = self._design.names
        has_segments = bool(self._design.curve_features)
        restriction = " with the model's knots" if has_segments else ""
        fixed_features = np.flatnonzero(~is_variable).tolist()
        fixed = [names[index] for index in fixed_features if index not in self._design.curve_features]
        if fixed:
            restriction += f"{' and' if has_segments else ''} without a term in {format_values(fixed)}"
        subject = f"no {'score' if has_segments else 'hyperplane'}{restriction}"
        finding = f"objective is the minimum: it is proved that {subject} has an objective below {_round_down(bound)}."
        return OptimumResult(self._claim, True, finding, restriction=restriction)


def _round_down(bound: float) -> str:
    """Return 12 digits that are below every number that rounds to `bound`."""
    return f"{Context(prec=12, rounding=ROUND_FLOOR).create_decimal_from_float(math.nextafter(bound, -math.inf)):g}"
