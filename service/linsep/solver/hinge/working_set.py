"""Solves the dual of the hinge loss in HiGHS: whole, or on a working set of rows with the others aggregated into one.

The optimum of the restricted dual is a lower bound, and the objective of its hyperplane on all rows is an upper bound.
The working set grows until the duality gap closes, so the estimate affects the running time and never the optimum.
The notation is that of `scaling/standard_form.py`.
"""

from dataclasses import dataclass

import numpy as np

from linsep.numerics.arrays import Indices, Vector
from linsep.numerics.floats import compute_median, find_smallest, merge_indices, round_up_to_power_of_two
from linsep.numerics.matrices import scale_columns
from linsep.runtime.deadline import Deadline
from linsep.solver import highs
from linsep.solver.context import Outcome, SolveContext
from linsep.solver.generation import solve_on_working_set
from linsep.solver.hinge.basis import select_basic_rows
from linsep.solver.hinge.estimate import Estimate
from linsep.solver.hinge.preconditioning import BasisPreconditioner
from linsep.solver.scaling.standard_form import Block, StandardForm
from linsep.solver.solution import DUALITY_GAP_TOLERANCE, ZERO_TOLERANCE

# The relative duality gap to aim for. It leaves room for rounding the hyperplane to the original units.
TARGET_DUALITY_GAP = DUALITY_GAP_TOLERANCE / 100
# The dual bound is valid only if the residual of sum_i u_i G_i = 0 is below this fraction of sum_i |u_i|.
DUAL_RESIDUAL_TOLERANCE = 1e-8
# If the duality gap comes from rows in the working set, more rows cannot help, but iterative refinement may.
MAX_REFINEMENTS = 2
# Rows added in a round beyond the number of dimensions, so that small programs take few rounds.
EXTRA_ROW_COUNT = 20
# A multiplier within this fraction of the median row cost from a bound counts as at that bound.
BOUND_TOLERANCE = 1e-7
# In a degenerate program, a row whose slack is below this fraction of its margin ties with the tight rows.
TIE_TOLERANCE = 1e-5
# A separating estimate has no natural scale. It is scaled so that the row of this rank, from 0, lies on the margin.
TIGHT_ROW_RANK = 2


@dataclass(frozen=True)
class PrimalDualPair:
    """A hyperplane `w` with its `objective`, and multipliers with the `lower_bound` that they prove."""

    w: Vector
    objective: float
    multipliers: Vector
    lower_bound: float
    duality_gap: float
    """Relative. It is infinite if the multipliers are infeasible."""
    is_unique: bool = False
    """Whether the basis is full and nondegenerate, so that `w` is the unique optimum."""

    @property
    def is_optimal(self) -> bool:
        return self.duality_gap <= DUALITY_GAP_TOLERANCE


@dataclass(frozen=True)
class _WarmStart:
    w: Vector
    multipliers: Vector
    """One for each row. Rows outside the working set keep these values, up to one common factor."""
    working_rows: Indices
    basic_rows: Indices | None
    """None for a cold start."""


def solve_from_estimate(form: StandardForm, estimate: Estimate | None, context: SolveContext) -> PrimalDualPair:
    """Solve in HiGHS from `estimate`. Without one, or if that fails, pass HiGHS the whole dual."""
    if estimate is not None:
        is_separating = form.is_separating(estimate.slacks)
        with context.try_step("highs-working-set") as step:
            start = _start_from_separating(form, estimate) if is_separating else _start_from_tight_rows(form, estimate)
            result = _RowGeneration(form, start, context).solve()
            if result.is_optimal:
                return result
            step.outcome = Outcome.DUALITY_GAP
        if is_separating:
            # The margin is below the tolerances of HiGHS, but a separating hyperplane is optimal once scaled.
            with context.record_step("rescale-estimate"):
                return _scale_to_zero_loss(form, estimate.w, estimate.slacks)
    cold_start = _WarmStart(np.zeros(form.dimension), np.zeros(len(form)), np.arange(len(form)), None)
    generation = _RowGeneration(form, cold_start, context)
    with context.try_step("highs-whole-lp") as step:
        if not generation.solve().is_optimal:
            step.outcome = Outcome.DUALITY_GAP
    return generation.incumbent


def _scale_to_zero_loss(form: StandardForm, w: Vector, slacks: Vector) -> PrimalDualPair:
    """Scale the separating hyperplane `w` by a power of two, until every row reaches its margin.

    1 - slacks_i / target_i is G_i.w / target_i, the fraction of its target margin that row i reaches.
    """
    min_ratio = (1 - slacks / form.target).min()
    scaled = w if min_ratio >= 1 else w * round_up_to_power_of_two(1 / min_ratio)
    return PrimalDualPair(scaled, 0.0, np.zeros(len(form)), 0.0, 0.0)


def _start_from_separating(form: StandardForm, estimate: Estimate) -> _WarmStart:
    """Take the rows nearest to a separating estimate as the working set. The optimal multipliers are all 0."""
    # Each row's margin, as a fraction of its target.
    ratios = 1 - estimate.slacks / form.target
    nearest_rows = find_smallest(ratios, EXTRA_ROW_COUNT)
    nearest_rows = nearest_rows[np.argsort(ratios[nearest_rows])]
    tight_row = nearest_rows[min(TIGHT_ROW_RANK, len(nearest_rows) - 1)]
    w = estimate.w / ratios[tight_row]
    return _WarmStart(w, np.zeros(len(form)), np.sort(nearest_rows), np.array([tight_row]))


def _start_from_tight_rows(form: StandardForm, estimate: Estimate) -> _WarmStart:
    """Take independent tight rows as the basis, and add the nearest other rows to the working set.

    Tight rows beyond the basis stay in the aggregate, at their estimated multipliers.
    """
    basic_rows = select_basic_rows(form, estimate)
    distances = np.abs(estimate.slacks)
    distances[estimate.tight] = np.inf
    if len(estimate.tight) > form.dimension:
        # The program is degenerate, so rows that tie with the tight ones stay in the aggregate too.
        distances[distances < TIE_TOLERANCE * form.target[0]] = np.inf
    nearest_rows = find_smallest(distances, (form.dimension + EXTRA_ROW_COUNT) // 2)
    return _WarmStart(estimate.w, estimate.multipliers, merge_indices(basic_rows, nearest_rows), basic_rows)


class _RowGeneration:
    """Solves the dual on a working set, and adds the rows that violate complementary slackness."""

    def __init__(self, form: StandardForm, start: _WarmStart, context: SolveContext) -> None:
        self.incumbent = PrimalDualPair(start.w, np.inf, form.upper, -np.inf, np.inf)
        """The latest solution. Before the first, it is the starting hyperplane with no bounds on the optimum."""
        self._form = form
        self._start = start
        self._context = context
        self._basic_rows = start.basic_rows
        self._slacks = form.target
        """The slacks of all rows in the latest solution."""
        self._batch_size = form.dimension + EXTRA_ROW_COUNT
        self._refinement_count = 0

    def solve(self) -> PrimalDualPair:
        return solve_on_working_set(
            self._start.working_rows, self._solve_restricted, self._find_violated_rows, self._context
        )

    def _solve_restricted(self, working_rows: Indices) -> PrimalDualPair:
        """Solve the dual on the sorted `working_rows` and the aggregate row, from the previous basis."""
        form = self._form
        block = form.build_block(working_rows, self._start.multipliers)
        basic_indices = None if self._basic_rows is None else np.sort(working_rows.searchsorted(self._basic_rows))
        solution = _solve_block(block, self.incumbent.w, basic_indices, self._context.deadline)
        # The last variable is the aggregate.
        self._basic_rows = working_rows[solution.basic_indices[solution.basic_indices < len(working_rows)]]
        form.snap_to_breakpoints(solution.w, self._basic_rows)
        self._slacks = form.compute_slacks(solution.w)
        if form.is_separating(self._slacks):
            self.incumbent = _scale_to_zero_loss(form, solution.w, self._slacks)
        else:
            is_full_basis = len(self._basic_rows) == form.dimension
            self.incumbent = self._evaluate_solution(solution, block, working_rows, is_full_basis)
        return self.incumbent

    def _evaluate_solution(
        self, solution: _BlockSolution, block: Block, working_rows: Indices, is_full_basis: bool
    ) -> PrimalDualPair:
        """Extend the multipliers of `solution` to all rows, and compute the duality gap."""
        form = self._form
        w = solution.w
        u = solution.multipliers
        # The aggregated rows share the aggregate's multiplier u[-1], in proportion to their starting multipliers.
        multipliers = self._start.multipliers * (u[-1] / block.upper[-1])
        multipliers[working_rows] = u[:-1]
        objective = form.compute_objective(self._slacks)
        if np.abs(block.G @ u).max() > DUAL_RESIDUAL_TOLERANCE * np.abs(u).sum():
            return PrimalDualPair(w, objective, multipliers, -np.inf, np.inf)
        lower_bound = float(block.target @ u)
        objective_at_zero = float(form.upper[: form.training_count] @ form.target[: form.training_count])
        # The gap is relative to the bound, but at least to 1, or to the loss of w = 0 if small costs make that less.
        duality_gap = abs(objective - lower_bound) / max(lower_bound, min(1.0, objective_at_zero))
        # A tiny nonzero weight may be 0 at the exact optimum. Then uniqueness is not claimed, and tie-breaking runs.
        has_rounding_residue = (np.abs(w[w != 0]) < ZERO_TOLERANCE * form.target[0]).any()
        is_unique = is_full_basis and solution.is_nondegenerate and not has_rounding_residue
        return PrimalDualPair(w, objective, multipliers, lower_bound, duality_gap, is_unique)

    def _find_violated_rows(self, result: PrimalDualPair, working_rows: Indices) -> Indices | None:
        """Return the rows that add most to the duality gap and those nearest to the margin, or None to stop."""
        if result.duality_gap <= TARGET_DUALITY_GAP:
            return None
        form = self._form
        slacks = self._slacks
        losses = np.maximum(form.upper * slacks, form.lower * slacks)
        # Since sum_i u_i G_i = 0, the duality gap is the sum over all rows of loss_i - u_i t_i, each at least 0.
        gaps = losses - result.multipliers * slacks
        # If half of it is in the working set, which HiGHS has solved, then it comes from rounding errors.
        if len(working_rows) == len(form) or not gaps[working_rows].sum() < gaps.sum() / 2:
            self._refinement_count += 1
        if self._refinement_count > MAX_REFINEMENTS:
            return None
        # Rank the other rows by their gaps at their starting multipliers, without the aggregate's common factor.
        start_gaps = losses - self._start.multipliers * slacks
        start_gaps[working_rows] = -np.inf
        # The distance to the margin of the latest hyperplane or of the starting one, whichever is less.
        distances = np.minimum(np.abs(slacks), np.abs(form.compute_slacks(self._start.w)))
        distances[working_rows] = np.inf
        rows = np.append(find_smallest(-start_gaps, self._batch_size), find_smallest(distances, self._batch_size))
        self._batch_size *= 2
        return rows


@dataclass(frozen=True)
class _BlockSolution:
    """`multipliers` has one entry for each row of the block, and `basic_indices` holds indices of those rows."""

    w: Vector
    multipliers: Vector
    basic_indices: Indices
    is_nondegenerate: bool
    """Whether every basic multiplier is strictly between its bounds."""


def _solve_block(block: Block, w: Vector, basic_indices: Indices | None, deadline: Deadline) -> _BlockSolution:
    """Solve  max slacks.u  subject to  G u = 0,  lower <= u <= upper,  where slacks = target - w G.

    The duals of G u = 0 are the step from `w` to the optimal hyperplane, so a second call refines the first.
    """
    # The variables of HiGHS are u * variable_scales, so that each G_i and a typical bound have a magnitude near 1.
    row_scales = block.compute_row_scales()
    variable_scales = row_scales / compute_median(np.maximum(block.upper, -block.lower))
    slacks = block.target - w @ block.G
    zeros = np.zeros(len(w))
    program = highs.LinearProgram(
        costs=-slacks / row_scales,
        lower=block.lower * variable_scales,
        upper=block.upper * variable_scales,
        columns=scale_columns(block.G, 1 / row_scales).T,
        row_lower=zeros,
        row_upper=zeros,
    )
    vertex = _solve_program(program, basic_indices, deadline)
    bound_distances = np.minimum(vertex.x - program.lower, program.upper - vertex.x)[vertex.basic]
    multipliers = np.clip(vertex.x / variable_scales, block.lower, block.upper)
    return _BlockSolution(w - vertex.duals, multipliers, vertex.basic, bool((bound_distances > BOUND_TOLERANCE).all()))


def _solve_program(program: highs.LinearProgram, basic_indices: Indices | None, deadline: Deadline) -> highs.Vertex:
    """Solve in HiGHS from the basis `basic_indices`, preconditioned if possible, or from a cold start if None."""
    if basic_indices is None:
        return highs.solve_lp(program, deadline)
    preconditioner = BasisPreconditioner.factorize(program, basic_indices)
    if preconditioner is None:
        return highs.solve_lp(program, deadline, highs.Basis(basic_indices))
    vertex = highs.solve_lp(preconditioner.transform_program(program), deadline, preconditioner.get_basis())
    return highs.Vertex(vertex.x, preconditioner.recover_duals(vertex.duals), vertex.basic)
