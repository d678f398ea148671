"""The parts of Newton's method for an objective that is a sum over rows: Hessian, linear solve and line search.

G has shape (d, m), with one column G_i for each row of the data. The functions also accept a leading batch axis.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from linsep.numerics.arrays import Matrix, Vector
from linsep.numerics.matrices import AnyMatrix, compute_weighted_gram
lazy from linsep.kernels.split_matrix import SplitMatrix, compute_gram

# These fractions of the diagonal are added to a Hessian, so that it is invertible even if features are collinear.
RIDGE = 1e-11
SINGLE_PRECISION_RIDGE = 2e-6

# The line search multiplies the step length by this factor until the objective does not increase.
BACKTRACKING_FACTOR = 0.4
MAX_BACKTRACKING_STEPS = 12
# The relative rounding error of an objective value.
OBJECTIVE_ROUNDING = 1e-14

# Truncation and single precision save time only from this dimension d on.
LARGE_DIMENSION = 150
# A row is omitted from a truncated Hessian if its curvature is below this fraction of the d-th largest curvature.
INITIAL_TRUNCATION_THRESHOLD = 1e-2
# The Hessian is truncated only if that omits more than this fraction of the rows.
MIN_OMITTED_FRACTION = 0.1
# The largest accepted relative error of an approximate Hessian's curvature along a step.
CURVATURE_TOLERANCE = 0.1
# If the error is larger, the truncation threshold is multiplied by this factor.
THRESHOLD_REDUCTION = 1e-2
# A step length below this disables truncation.
SHORT_STEP_LENGTH = 0.1

# Rows are homogeneous if no leverage exceeds the median by this factor, so that no direction depends on a few rows.
MAX_LEVERAGE_RATIO = 3.0
# Then only this many are summed for each dimension, above this threshold, and their mean replaces the others.
HOMOGENEOUS_ROWS_PER_DIMENSION = 4
HOMOGENEOUS_THRESHOLD = 0.1
HOMOGENEOUS_CURVATURE_TOLERANCE = 0.3
# That ends after this many short steps or larger errors. A few early steps are short even with the exact Hessian.
HOMOGENEOUS_MAX_FAILURES = 4

# The first Cholesky factorization adds this many machine epsilons of the diagonal. Each retry adds a larger ridge.
RIDGE_EPSILONS = 8
MAX_FACTORIZATION_ATTEMPTS = 4
RIDGE_GROWTH = 1e3


def compute_hessian(G: AnyMatrix, curvatures: Vector, damping: Vector) -> Matrix:
    """Return G diag(curvatures) G' + diag(damping) plus a small ridge, of shape (d, d), summed in G's precision."""
    hessian = compute_weighted_gram(G, curvatures, G.dtype)
    ridge = RIDGE if G.dtype == float else SINGLE_PRECISION_RIDGE
    diagonal = np.einsum("...ii->...i", hessian)
    diagonal += ridge * diagonal + damping
    return hessian


def solve_newton_system(hessian: Matrix, negative_gradient: Vector) -> Vector:
    """Return the Newton step hessian^-1 negative_gradient.

    It uses a Cholesky factorization, or LU for a batch or if rounding has made `hessian` indefinite.
    """
    if hessian.ndim == 2:
        _, step, info = lapack.dposv(hessian.T, negative_gradient, lower=True)
        if info == 0:
            return np.asarray(step)
    return np.asarray(np.linalg.solve(hessian, negative_gradient[..., None])[..., 0], dtype=float)


def search_step_length(compute_increase: Callable[[Vector], Vector], objective: Vector) -> Vector:
    """Return a step length in (0, 1] for each objective of a batch, by backtracking line search.

    A length is accepted if `compute_increase(length)` is at most the rounding error of `objective`. The last call of
    `compute_increase` is with the returned length, so the caller can keep the state that it computed. After
    MAX_BACKTRACKING_STEPS rejections the next length is returned, even if it increases the objective.
    """
    length = np.ones(objective.shape)
    max_increase = OBJECTIVE_ROUNDING * objective
    for _ in range(MAX_BACKTRACKING_STEPS):
        is_accepted = compute_increase(length) <= max_increase
        if np.count_nonzero(is_accepted) == length.size:
            return length
        length = np.where(is_accepted, length, BACKTRACKING_FACTOR * length)
    compute_increase(length)
    return length


def _are_rows_homogeneous(G: NDArray[np.floating], gram: Matrix) -> bool:
    """Estimate each row's leverage by its squared norm in coordinates that give `gram` a unit diagonal."""
    diagonal = gram.diagonal()
    weights = np.divide(diagonal.max(), diagonal, out=np.zeros(len(G)), where=diagonal > 0).astype(G.dtype)
    leverages = np.einsum("ji,ji,j->i", G, G, weights)
    return bool(leverages.max() <= MAX_LEVERAGE_RATIO * np.median(leverages))


def _compute_homogeneous_gram(
    G: NDArray[np.floating], curvatures: Vector, first_curvatures: Vector, first_gram: Matrix
) -> Matrix:
    """Approximate G diag(curvatures) G' by a multiple of `first_gram`, plus the excess of the largest curvatures."""
    ratios = curvatures / first_curvatures
    descending = np.sort(ratios)[::-1]
    cutoff = max(HOMOGENEOUS_THRESHOLD * descending[len(G) - 1], descending[HOMOGENEOUS_ROWS_PER_DIMENSION * len(G)])
    is_omitted = ratios <= cutoff
    mean_ratio = curvatures[is_omitted].sum() / first_curvatures[is_omitted].sum()
    rows = np.flatnonzero(~is_omitted)
    gram = compute_weighted_gram(G[:, rows], np.maximum(ratios[rows] - mean_ratio, 0) * first_curvatures[rows], G.dtype)
    gram += mean_ratio * first_gram
    return gram


class TruncatedHessian:
    """A Cholesky factorization of G diag(curvatures) G' + diag(damping), for the interior point method.

    Most curvatures tend to 0 as that method converges, so those rows are omitted from the sum (constraint reduction).
    Among homogeneous rows far more can be omitted, since their sum is close to a multiple of the first Hessian.
    The first solve after each update checks the approximation, and refactorizes with more rows or precision if needed.
    """

    def __init__(self, G: Matrix | SplitMatrix) -> None:
        dimension, row_count = G.shape
        self._G = G
        # Neither approximation saves time on the sparse block of a `SplitMatrix`.
        self._is_large = dimension >= LARGE_DIMENSION and isinstance(G, np.ndarray)
        self._threshold = INITIAL_TRUNCATION_THRESHOLD if self._is_large and row_count > dimension else 0.0
        self._is_first_update = True
        self._failure_count = 0
        self._first_sum: tuple[Vector, Matrix] | None = None
        """The curvatures of the first update and their Gram matrix, if the rows are homogeneous."""

    def update(self, curvatures: Vector, damping: Vector, allow_single_precision: bool) -> None:
        """Factorize the Hessian for new `curvatures`. Single precision halves the time of the sum and of products."""
        self._curvatures = curvatures
        self._damping = damping
        self._is_verified = False
        self._is_single_precision = allow_single_precision and self._is_large
        self._uses_mean = self._first_sum is not None and self._failure_count <= HOMOGENEOUS_MAX_FAILURES
        self._factorize_hessian()

    def combine_rows(self, u: Vector) -> Vector:
        """Return G u, in the precision of the Hessian."""
        return (
            (self._single_precision_G @ u.astype(np.float32)).astype(float)
            if self._is_single_precision
            else self._G @ u
        )

    def solve(self, right_hand_side: Vector) -> tuple[Vector, Vector]:
        """Return the step H^-1 right_hand_side, of shape (d,), and step @ G, of shape (m,)."""
        while True:
            step = lapack.dpotrs(self._factor, right_hand_side, lower=True)[0]
            score_changes = self._compute_scores(step)
            if self._is_verified or not (self._is_truncated or self._is_single_precision):
                return step, score_changes
            exact_curvature = self._curvatures @ score_changes**2 + self._damping @ step**2
            approximate_curvature = step @ right_hand_side
            tolerance = HOMOGENEOUS_CURVATURE_TOLERANCE if self._uses_mean else CURVATURE_TOLERANCE
            if abs(exact_curvature - approximate_curvature) <= tolerance * approximate_curvature:
                self._is_verified = True
                return step, score_changes
            # Plain truncation can only underestimate the curvature. Any other error is due to the precision.
            if self._uses_mean:
                self._uses_mean = False
                self._failure_count += 1
            elif self._is_truncated and exact_curvature > approximate_curvature:
                self._threshold *= THRESHOLD_REDUCTION
            elif self._is_single_precision:
                self._is_single_precision = False
            else:
                self._threshold = 0.0
            self._factorize_hessian()

    def record_step_length(self, length: float) -> None:
        """Disable truncation after a short step: omitted rows can block a step without adding much curvature."""
        if length >= SHORT_STEP_LENGTH or not self._is_truncated:
            return
        if self._uses_mean:
            self._failure_count += 1
        else:
            self._threshold = 0.0

    @cached_property
    def _single_precision_G(self) -> NDArray[np.float32]:
        return np.asarray(self._G, dtype=np.float32)

    def _compute_scores(self, step: Vector) -> Vector:
        """Return step @ G. The product that checks the approximation is in double precision."""
        if self._is_single_precision and self._is_verified:
            return (step.astype(np.float32) @ self._single_precision_G).astype(float)
        return step @ self._G

    def _compute_gram(self) -> Matrix:
        """Return a matrix with the upper triangle of G diag(curvatures) G', and set `_is_truncated`."""
        curvatures = self._curvatures
        dimension, row_count = self._G.shape
        self._is_truncated = False
        if not isinstance(self._G, np.ndarray):
            gram = np.empty((dimension, dimension))
            compute_gram(self._G, curvatures, False, gram)
            return gram
        G = self._single_precision_G if self._is_single_precision else self._G
        if self._uses_mean and self._first_sum is not None:
            self._is_truncated = True
            return _compute_homogeneous_gram(G, curvatures, *self._first_sum)
        is_first_update, self._is_first_update = self._is_first_update, False
        if self._threshold:
            rows = np.flatnonzero(curvatures > self._threshold * np.partition(curvatures, -dimension)[-dimension])
            if len(rows) < (1 - MIN_OMITTED_FRACTION) * row_count:
                self._is_truncated = True
                return compute_weighted_gram(G[:, rows], curvatures[rows], G.dtype)
        gram = compute_weighted_gram(G, curvatures, G.dtype)
        is_tall = row_count > HOMOGENEOUS_ROWS_PER_DIMENSION * dimension
        if is_first_update and self._threshold and is_tall and _are_rows_homogeneous(G, gram):
            self._first_sum = (curvatures, gram.copy())
        return gram

    def _factorize_hessian(self) -> None:
        precision = np.float32 if self._is_single_precision else np.float64
        hessian = self._compute_gram()
        diagonal = np.einsum("ii->i", hessian)
        diagonal += self._damping + RIDGE_EPSILONS * np.finfo(precision).eps * diagonal
        ridge = RIDGE * diagonal
        for _ in range(MAX_FACTORIZATION_ATTEMPTS):
            self._factor, info = lapack.dpotrf(hessian.T, lower=True, clean=False)
            if info == 0:
                return
            diagonal += ridge
            ridge *= RIDGE_GROWTH
        raise np.linalg.LinAlgError(f"the Hessian is not positive definite after {MAX_FACTORIZATION_ATTEMPTS} attempts")
