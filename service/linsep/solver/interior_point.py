"""Mehrotra's (1992) predictor-corrector interior point method, for the hinge loss and for the maximum margin.

With G of shape (d, m), slacks t = target - w G and a diagonal matrix D >= 0, it solves

    primal   minimize  w'Dw / 2 + sum_i max(lower_i t_i, upper_i t_i)
    dual     G u = D w,   lower <= u <= upper

The hinge loss has D = 0. The maximum margin has no upper bounds, which makes t <= 0 a hard constraint.
"""

from dataclasses import dataclass

import numpy as np

from linsep.numerics.arrays import Matrix, Vector
from linsep.solver.newton import TruncatedHessian
lazy from linsep.kernels.split_matrix import SplitMatrix

# A step covers at most this fraction of the distance to the boundary.
BOUNDARY_FRACTION = 0.995
# Gondzio's (1996) centrality correctors reuse the factorization. They are tried while a step is shorter than this.
ACCEPTABLE_STEP_LENGTH = 0.8
# A corrector aims at a step that is longer by this much.
STEP_LENGTH_INCREASE = 0.3
# It moves the complementarity products to within this factor of their target.
CENTRALITY_FACTOR = 10.0
# The derivatives of u - lower and of upper - u with respect to u.
_BOUND_SIGNS = np.array([[1.0], [-1.0]])


@dataclass(frozen=True)
class _Direction:
    w: Vector
    distances: Matrix
    bound_duals: Matrix
    distance_step_length: float
    weight_step_length: float
    """The step length for `w` and for `bound_duals`."""


class InteriorPointMethod:
    """The iterate, from w = 0. The caller runs `step` until its own stopping criterion holds.

    `distances` holds u - lower and, if there are upper bounds, upper - u, so its shape is (1, m) or (2, m).
    `bound_duals` holds the duals of those bounds. The products of the two converge to 0.
    """

    def __init__(
        self,
        G: Matrix | SplitMatrix,
        target: Vector,
        lower: Vector,
        distances: Matrix,
        bound_duals: Matrix,
        quadratic_diagonal: Vector | None = None,
    ) -> None:
        self.w = np.zeros(G.shape[0])
        self.slacks = target
        self.distances = distances
        self.bound_duals = bound_duals
        self._G = G
        self._target = target
        self._lower = lower
        self._is_quadratic = quadratic_diagonal is not None
        self._diagonal = np.zeros(G.shape[0]) if quadratic_diagonal is None else quadratic_diagonal
        self._signs = _BOUND_SIGNS[: len(distances)]
        self._hessian = TruncatedHessian(G)

    def compute_multipliers(self) -> Vector:
        multipliers: Vector = self._lower + self.distances[0]
        return multipliers

    def compute_duality_gap(self) -> float:
        return float(np.vdot(self.distances, self.bound_duals))

    def compute_curvatures(self) -> Vector:
        """Return the weight of each column of G in the Newton matrix  D + G diag(curvatures) G'."""
        curvatures: Vector = 1 / (self.bound_duals / self.distances).sum(axis=0)
        return curvatures

    def step(self, *, single_precision: bool, damping: float = 0.0, max_correctors: int = 0) -> None:
        """Take one step on one factorization. `damping` is added to the diagonal of the Newton matrix."""
        curvatures = self.compute_curvatures()
        self._hessian.update(curvatures, self._diagonal + damping, single_precision)
        predictor = self._solve_newton_system(curvatures, None)
        gap = self.compute_duality_gap()
        gap_ratio = min(float(self._predict_products(predictor).sum()) / gap, 1)
        second_order_term = predictor.distances * predictor.bound_duals
        if self._is_quadratic:
            # From a start far from feasible, the predictor is cut short and its full second-order term overshoots.
            second_order_term *= predictor.weight_step_length
        target_product = gap / self.distances.size * gap_ratio ** (3 if self._is_quadratic else 2)
        targets = target_product - second_order_term
        direction = self._solve_newton_system(curvatures, targets)
        for _ in range(max_correctors):
            if min(direction.distance_step_length, direction.weight_step_length) > ACCEPTABLE_STEP_LENGTH:
                break
            targets = targets + self._compute_centrality_correction(direction, target_product)
            corrected = self._solve_newton_system(curvatures, targets)
            total_length = direction.distance_step_length + direction.weight_step_length
            if corrected.distance_step_length + corrected.weight_step_length <= total_length:
                break
            direction = corrected
        self._apply_direction(direction)

    def _solve_newton_system(self, curvatures: Vector, targets: Matrix | None) -> _Direction:
        """Return the direction after which G u = D w and, to first order, the products equal `targets`, or else 0."""
        slacks = self.slacks
        dual_shifts = -self.bound_duals
        if targets is not None:
            target_duals = targets / self.distances
            slacks = slacks + self._signs[:, 0] @ target_duals
            dual_shifts += target_duals
        multiplier_shifts = curvatures * slacks
        residual = self._hessian.combine_rows(self.compute_multipliers() + multiplier_shifts) - self._diagonal * self.w
        weight_changes, score_changes = self._hessian.solve(residual)
        distance_changes = self._signs * (multiplier_shifts - curvatures * score_changes)
        relative_changes = distance_changes / self.distances
        dual_changes = dual_shifts - self.bound_duals * relative_changes
        distance_length = _compute_step_length(relative_changes)
        weight_length = _compute_step_length(dual_changes / self.bound_duals)
        if self._is_quadratic:
            # G u = D w couples u and w, so they need one step length.
            distance_length = weight_length = min(distance_length, weight_length)
        return _Direction(weight_changes, distance_changes, dual_changes, distance_length, weight_length)

    def _predict_products(self, direction: _Direction, extra_length: float = 0.0) -> Matrix:
        distances = self.distances + min(1, direction.distance_step_length + extra_length) * direction.distances
        bound_duals = self.bound_duals + min(1, direction.weight_step_length + extra_length) * direction.bound_duals
        products: Matrix = distances * bound_duals
        return products

    def _compute_centrality_correction(self, direction: _Direction, target_product: float) -> Matrix:
        products = self._predict_products(direction, STEP_LENGTH_INCREASE)
        max_product = target_product * CENTRALITY_FACTOR
        clipped = np.clip(products, target_product / CENTRALITY_FACTOR, max_product)
        correction: Matrix = np.maximum(clipped - products, -max_product)
        return correction

    def _apply_direction(self, direction: _Direction) -> None:
        self._hessian.record_step_length(min(direction.distance_step_length, direction.weight_step_length))
        self.distances = self.distances + direction.distance_step_length * direction.distances
        self.bound_duals = self.bound_duals + direction.weight_step_length * direction.bound_duals
        self.w = self.w + direction.weight_step_length * direction.w
        self.slacks = self._target - self.w @ self._G


def _compute_step_length(relative_changes: Matrix) -> float:
    """Return the longest step, up to 1, that keeps positive values clear of 0."""
    return 1 / max(1.0, -float(relative_changes.min()) / BOUNDARY_FRACTION)
