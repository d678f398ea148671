"""The hinge loss in the standard form that every step in `hinge` works on.

In scaled coordinates z, let w = (a, -b), G_i = s_i (z_i, 1), and let the slack be t_i = target_i - G_i.w. Then

    primal   minimize  sum_i max(lower_i t_i, upper_i t_i)
    dual     maximize  sum_i target_i u_i   subject to   sum_i u_i G_i = 0,   lower <= u <= upper

A training row has lower = 0 and upper = its cost. The training rows are followed by the regularizer rows, one for each
penalty or bound, whose G_i lies along one axis. So later steps need no special case for penalties or bounds.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.floats import round_up_to_power_of_two
from linsep.numerics.matrices import AnyMatrix, compute_column_max_abs, scale_columns, stack_columns, to_dense
from linsep.solver.problem import Hyperplane, Problem
from linsep.solver.scaling.scaled_points import ScaledPoints
from linsep.solver.scaling.scaler import RobustScaler
lazy from linsep.kernels.split_matrix import SplitMatrix

# The norm of a regularizer row. Weights are smaller than slacks, and this lets one smoothing parameter suit both.
REGULARIZER_ROW_NORM = 8.0
# Gathering a row takes about five times as long as multiplying by it. So the aggregate is updated incrementally only if
# at most this fraction of the multipliers have changed.
MAX_INCREMENTAL_FRACTION = 0.1
# An aggregate with less than this fraction of the total multiplier is rounding error.
MIN_AGGREGATE_FRACTION = 1e-12


@dataclass(frozen=True)
class Block[Storage = AnyMatrix]:
    """Some rows of a standard form, as an explicit matrix. With a leading axis, it is a batch of programs."""

    G: Storage
    """Shape (dimension, rows), so that G_i is column i."""
    target: Vector
    lower: Vector
    upper: Vector

    def compute_row_scales(self: Block) -> Vector:
        """Return the infinity norm of each G_i, rounded up to a power of two."""
        return round_up_to_power_of_two(compute_column_max_abs(self.G))

    def build_equilibrated_matrix(self: Block) -> AnyMatrix:
        """Return `G` with each G_i divided by its scale, so that no outlier dominates."""
        return scale_columns(self.G, 1 / self.compute_row_scales())


class StandardForm:
    """The whole program. G is implicit: it is accessed by matrix-vector products, and by building a `Block`.

    `len(form)` counts all rows, and `training_count` only the training rows. `dimension` is the length of w.
    """

    def __init__(self, problem: Problem, scaler: RobustScaler) -> None:
        self.scaler = scaler
        self.signs = np.asarray(problem.signs, dtype=float)
        self.training_count = len(problem.points)
        self.dimension = problem.points.feature_count + 1
        self.is_sparse = problem.points.is_sparse
        self.is_regularized = not problem.regularizer.is_unconstrained
        self.target = np.ascontiguousarray(problem.target_margins, dtype=float)
        self.lower = np.zeros(self.training_count)
        self.upper = np.ascontiguousarray(problem.costs, dtype=float)
        self._regularizer = problem.regularizer
        self.points = ScaledPoints(problem.points, scaler)
        self._regularizer_axes = np.empty(0, dtype=np.intp)
        """For each regularizer row, the index of its weight in w."""
        if self.is_regularized:
            rows = problem.regularizer_rows
            scale = scaler.scale[rows.columns]
            self._regularizer_axes = rows.columns
            self.target = np.append(self.target, rows.target * scale * REGULARIZER_ROW_NORM)
            self.lower = np.append(self.lower, rows.lower / scale / REGULARIZER_ROW_NORM)
            self.upper = np.append(self.upper, rows.upper / scale / REGULARIZER_ROW_NORM)
        self._cached_multipliers = np.zeros(len(self))
        self._cached_aggregate = np.zeros(self.dimension)
        self._last_misclassified_row = 0

    def __len__(self) -> int:
        return len(self.target)

    def scale_hyperplane(self, hyperplane: Hyperplane) -> Vector:
        """Return the w of `hyperplane`, which is in the original units."""
        return np.append(hyperplane.a * self.scaler.scale, hyperplane.a @ self.scaler.center - hyperplane.b)

    def unscale_hyperplane(self, w: Vector) -> Hyperplane:
        """Return the hyperplane of `w` in the original units, with its weights clipped to their bounds."""
        a = np.clip(w[:-1] / self.scaler.scale, self._regularizer.lower, self._regularizer.upper)
        return Hyperplane(a, float(a @ self.scaler.center - w[-1]))

    def compute_margins(self, w: Vector) -> Vector:
        """Return G_i.w for every row. `w` may have a leading batch axis."""
        margins = self.points.compute_scores(w)
        margins *= self.signs
        if not self.is_regularized:
            return margins
        return np.concatenate([margins, REGULARIZER_ROW_NORM * w[..., self._regularizer_axes]], axis=-1)

    def compute_slacks(self, w: Vector) -> Vector:
        margins = self.compute_margins(w)
        np.subtract(self.target, margins, out=margins)
        return margins

    def compute_objective(self, slacks: Vector) -> float:
        """Return the primal objective. Only regularizer rows have a loss at a negative slack."""
        start = self.training_count
        return float(self.upper @ np.maximum(slacks, 0)) + float(self.lower[start:] @ np.minimum(slacks[start:], 0))

    def is_separating(self, slacks: Vector) -> bool:
        """Return whether some multiple of the hyperplane has objective 0."""
        # The row that was misclassified in the last call usually still is, which saves a pass over all rows.
        row = self._last_misclassified_row
        if self.is_regularized or not slacks[row] < self.target[row]:
            return False
        row = int((slacks < self.target).argmin())
        self._last_misclassified_row = row
        return bool(slacks[row] < self.target[row])

    @cached_property
    def row_norms(self) -> Vector:
        """The norm of each row in standardized features. It is large for outliers and for rare categories.

        A regularizer row gets the norm of a typical training row.
        """
        if not self.is_regularized:
            return self.points.row_norms
        return np.append(self.points.row_norms, np.full(len(self._regularizer_axes), np.sqrt(self.dimension)))

    def combine_rows(self, u: Vector) -> Vector:
        """Return sum_i u_i G_i."""
        total = self.points.combine_rows(u[: self.training_count] * self.signs)
        if self.is_regularized:
            np.add.at(total, self._regularizer_axes, REGULARIZER_ROW_NORM * u[self.training_count :])
        return total

    def snap_to_breakpoints(self, w: Vector, tight_rows: Indices) -> None:
        """For each regularizer row in `tight_rows`, set its weight in `w` exactly to its breakpoint: 0 or a bound."""
        rows = tight_rows[tight_rows >= self.training_count]
        w[self._regularizer_axes[rows - self.training_count]] = self.target[rows] / REGULARIZER_ROW_NORM

    def build_block(self, rows: Indices, multipliers: Vector | None = None) -> Block:
        """Return the block of `rows`, which must be sorted. G is a SciPy array if the points are sparse.

        If `multipliers` is given, one aggregate row is appended: the mean of all other rows, weighted by them. Its
        multiplier ranges from 0 to their total, so a dual solution of the block extends to one of the whole program.
        """
        if multipliers is None:
            return self._attach_bounds(self._build_matrix(rows, np.empty(0)), rows)
        multipliers = multipliers.copy()
        multipliers[rows] = 0
        total = self._sum_magnitudes(multipliers) or 1.0
        G = self._build_matrix(rows, self._update_aggregate(multipliers) / total)
        return self._attach_bounds(G, rows, (float(self.target @ multipliers) / total, total))

    def gather_block(self, rows: Indices, multipliers: Vector | None = None) -> Block[SplitMatrix]:
        """Return the same as `build_block`, for the kernels. `multipliers` must not be modified afterwards.

        The aggregate is the sum of all rows minus that of `rows`. That saves a pass, and suffices for an estimate.
        """
        if multipliers is None:
            return self._attach_bounds(self._gather_matrix(rows, np.empty(0)), rows)
        u = multipliers[rows]
        whole_total = self._sum_magnitudes(multipliers)
        total = whole_total - self._sum_magnitudes(u)
        if total <= MIN_AGGREGATE_FRACTION * whole_total:
            return self.gather_block(rows)
        G = self._gather_matrix(rows, np.zeros(self.dimension))
        G.values[-self.dimension :] = (self._update_aggregate(multipliers) - G @ np.append(u, 0.0)) / total
        return self._attach_bounds(G, rows, (float(self.target @ multipliers - self.target[rows] @ u) / total, total))

    def build_dense_matrix(self) -> Matrix:
        """Return the whole G with each G_i contiguous, so that a subset of rows is copied quickly."""
        rows = np.zeros((len(self), self.dimension))
        self.points.write_signed_rows(self.signs, rows[: self.training_count])
        rows[np.arange(self.training_count, len(self)), self._regularizer_axes] = REGULARIZER_ROW_NORM
        return rows.T

    @cached_property
    def training_block(self) -> Block:
        return self.build_block(np.arange(self.training_count))

    def build_subset_batch(self, subsets: Indices) -> Block[Matrix]:
        """Return a batch with one program for each row of `subsets`, which has shape (programs, features in each).

        Regularizer rows with a nonzero breakpoint are omitted, so each program is a relaxation.
        """
        program_count, size = subsets.shape
        row_count = self.training_count
        whole = self.training_block
        coordinates = np.column_stack([subsets, np.full(program_count, self.dimension - 1)])
        G = np.ascontiguousarray(to_dense(whole.G[coordinates.ravel()]).reshape(program_count, size + 1, row_count))
        lower = np.zeros((program_count, row_count))
        upper = np.tile(whole.upper, (program_count, 1))
        if not self.is_regularized:
            return Block(G, whole.target, lower, upper)
        at_zero = np.flatnonzero(self.target[row_count:] == 0)
        lower_slopes = np.zeros(self.dimension)
        upper_slopes = np.zeros(self.dimension)
        lower_slopes[self._regularizer_axes[at_zero]] = self.lower[row_count + at_zero]
        upper_slopes[self._regularizer_axes[at_zero]] = self.upper[row_count + at_zero]
        axes = np.broadcast_to(REGULARIZER_ROW_NORM * np.eye(size + 1, size), (program_count, size + 1, size))
        return Block(
            G=np.concatenate([G, axes], axis=2),
            target=np.append(whole.target, np.zeros(size)),
            lower=np.hstack([lower, lower_slopes[subsets]]),
            upper=np.hstack([upper, upper_slopes[subsets]]),
        )

    def _sum_magnitudes(self, multipliers: Vector) -> float:
        return float((np.abs(multipliers) if self.is_regularized else multipliers).sum())

    def _attach_bounds[Storage](
        self, G: Storage, rows: Indices, aggregate: tuple[float, float] | None = None
    ) -> Block[Storage]:
        """`aggregate` is the target and the upper bound of the aggregate row, if `G` ends with one."""
        if aggregate is None:
            return Block(G, self.target[rows], self.lower[rows], self.upper[rows])
        vectors = np.empty((3, len(rows) + 1))
        for vector, source in zip(vectors, (self.target, self.lower, self.upper), strict=True):
            vector[:-1] = source[rows]
        vectors[:, -1] = aggregate[0], 0, aggregate[1]
        return Block(G, vectors[0], vectors[1], vectors[2])

    def _update_aggregate(self, u: Vector) -> Vector:
        """Return `combine_rows(u)`, reading only the rows whose multipliers changed since the last call if few did."""
        has_changed = u != self._cached_multipliers
        changed_count = np.count_nonzero(has_changed)
        if not changed_count:
            return self._cached_aggregate
        # If most of the nonzero multipliers change, an update would lose digits to cancellation.
        if changed_count > MAX_INCREMENTAL_FRACTION * len(u) or 2 * changed_count > np.count_nonzero(u != 0):
            aggregate = self.combine_rows(u)
        else:
            rows = np.flatnonzero(has_changed)
            changes = u[rows] - self._cached_multipliers[rows]
            aggregate = self._cached_aggregate + self._gather_matrix(rows, np.empty(0)) @ changes
        self._cached_multipliers = u
        self._cached_aggregate = aggregate
        return aggregate

    def _partition_rows(self, rows: Indices) -> tuple[Indices, Indices]:
        """Return the training rows among the sorted `rows`, and the axes of the regularizer rows."""
        if not self.is_regularized:
            return rows, self._regularizer_axes
        split = rows.searchsorted(self.training_count)
        return rows[:split], self._regularizer_axes[rows[split:] - self.training_count]

    def _gather_matrix(self, rows: Indices, last_row: Vector) -> SplitMatrix:
        """Return the columns G_i for the sorted `rows`, followed by `last_row` unless it is empty."""
        rows, axes = self._partition_rows(rows)
        return self.points.gather_rows(rows, self.signs[rows], axes, REGULARIZER_ROW_NORM, last_row)

    def _build_matrix(self, rows: Indices, last_row: Vector) -> AnyMatrix:
        if not self.is_sparse:
            return self._gather_matrix(rows, last_row).to_array()
        rows, axes = self._partition_rows(rows)
        signed = scale_columns(self.points.build_sparse_rows(rows), self.signs[rows])
        values = np.full(len(axes), REGULARIZER_ROW_NORM)
        regularizer = sparse.csc_array((values, (axes, np.arange(len(axes)))), (self.dimension, len(axes)))
        return stack_columns(signed, regularizer, last_row.reshape(-1, self.dimension).T)
