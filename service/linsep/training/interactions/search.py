"""Finds the pairs of columns whose joint effect raises the marginal likelihood (the evidence) of a logistic model.

The prior of a table is Gaussian, with the Kronecker product of its two axes' covariances. Near the current fit the log
likelihood is quadratic. So in coordinates that make the prior standard and the Hessian diagonal, with gradient g and
curvature h, a table of prior variance v raises the log evidence by its *gain*

    sum (g^2 v / (1 + h v) - log(1 + h v)) / 2

All pairs are screened by an approximation of that, whatever their columns do alone, so a pure XOR is found. The best
are then accepted one by one, each on the residuals that the earlier ones leave. Shapes use m rows and k scores.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from linsep.model import Axis
from linsep.numerics.arrays import Matrix, Vector
from linsep.runtime.deadline import Deadline
from linsep.solver import AxisPair, Grid

# Along a numeric axis the prior is a random walk over the knots, with a variance of about 1. It also has a linear
# trend, an independent term for each knot, and a term for a missing value, with these standard deviations.
TREND_DEVIATION = 0.45
KNOT_DEVIATION = 0.3
MISSING_DEVIATION = 2.0
# The prior variances of a table's contribution to the log odds, among which the gain is maximized.
VARIANCES = np.geomspace(1e-3, 30, 10)
# Screening uses this many principal components of each axis. It also tries independent cells, with these variances.
SCREENED_COMPONENT_COUNT = 6
CELL_VARIANCES = (0.03, 0.3)
# A basis has the components whose prior variance times curvature exceeds MIN_INFORMATION, within these limits on their
# number. With more than two classes the upper limit is lower.
MIN_INFORMATION = 0.02
MIN_RANK = 8
MAX_RANK = 256
# With p pairs to choose from, the j-th needs a gain of this multiple of log(p / j), the log odds against it under a
# uniform prior on their number (Scott and Berger 2010). It is below 1, since a pair's ridge can still remove it.
THRESHOLD_FACTOR = 0.5
MIN_GAIN = 1.0
# Screening underestimates the gain of correlated columns, so it passes a pair at this fraction of the threshold.
SCREENING_FRACTION = 1 / 3
MAX_CONSECUTIVE_REJECTIONS = 8
# This fraction of each axis's mass is uniform, so that a level whose rows are fitted perfectly stays in its basis.
UNIFORM_MASS = 0.02
MIN_DISPERSION = 0.1
_TINY = 1e-9

type FloatArray = NDArray[np.floating]


@dataclass(frozen=True)
class Proposal:
    pair: AxisPair
    cells: Matrix
    """Shape (cells, r): basis tables whose coefficients are independent under the prior."""
    variance: float
    """The prior variance of those coefficients that maximizes the gain."""
    gain: float
    coefficients: Matrix
    """Shape (r, k): their posterior mean, with the rest of the model fixed."""


@dataclass(frozen=True)
class _Components:
    """The principal components of an axis's prior, in descending order of variance."""

    functions: Matrix
    """Shape (levels, components). They have mean 0 and are orthonormal, for the rows weighted by their curvatures."""
    variances: Vector
    """They sum to 1."""


class PairSearch:
    def __init__(
        self, grid: Grid, axes: Sequence[Axis], residuals: Matrix, curvatures: Matrix, weights: Vector
    ) -> None:
        """`residuals` and `curvatures` (m, k) are the derivatives of the log likelihood, whose rows have `weights`."""
        self._grid = grid
        self._axes = axes
        # A model that nearly separates its rows has residuals far below what its curvatures imply, which would hide
        # every pair. So they are divided by the root of the dispersion, as in a quasi-likelihood.
        dispersion = ((residuals**2).sum(axis=1) / weights).sum() / (curvatures.sum() + _TINY)
        self._residuals = np.ascontiguousarray(
            residuals / math.sqrt(np.clip(dispersion, MIN_DISPERSION, 1)), np.float32
        )
        self._curvatures = np.ascontiguousarray(curvatures, np.float32)
        score_count = residuals.shape[1]
        self._independent_count = max(score_count - 1, 1)
        # Multinomial scores sum to 0, but each is treated as independent.
        self._independent_fraction = self._independent_count / score_count

    def select_pairs(self, existing: Collection[AxisPair], max_count: int, deadline: Deadline) -> Iterator[Proposal]:
        """Yield up to `max_count` pairs other than `existing` whose gain passes the threshold."""
        screened = sorted(self._screen_pairs(deadline), reverse=True)
        accepted_count = 0
        rejection_count = 0
        for screened_gain, pair in screened:
            if pair in existing:
                continue
            log_odds = math.log(len(screened) / (len(existing) + accepted_count + 1))
            threshold = max(THRESHOLD_FACTOR * log_odds, MIN_GAIN)
            if screened_gain < SCREENING_FRACTION * threshold:
                return
            deadline.check_expired()
            proposal = self.propose_table(pair)
            if proposal.gain < threshold:
                rejection_count += 1
            else:
                self._subtract_from_residuals(proposal)
                yield proposal
                accepted_count += 1
                rejection_count = 0
            if accepted_count == max_count or rejection_count > MAX_CONSECUTIVE_REJECTIONS:
                return

    def propose_table(self, pair: AxisPair) -> Proposal:
        """Return the basis and the gain of one pair. Each row's curvature is lumped into its four cells."""
        gradients = self._grid.distribute_values([pair], self._residuals)
        curvatures = self._grid.distribute_values([pair], self._curvatures)
        cells = self._build_basis(pair, gradients, curvatures)
        eigenvalues, eigenvectors = np.linalg.eigh((cells.T * curvatures.T[:, None, :]) @ cells)
        eigenvalues = np.maximum(eigenvalues, 0)
        projections = np.vecmat(gradients.T @ cells, eigenvectors)
        gains = _compute_gains(projections, eigenvalues, VARIANCES[:, None, None]).sum(axis=(1, 2))
        variance = float(VARIANCES[gains.argmax()])
        coefficients = np.matvec(eigenvectors, projections / (eigenvalues + 1 / variance)).T
        gain = float(gains.max()) * self._independent_fraction
        return Proposal(pair, cells, variance, gain, coefficients * self._independent_fraction)

    @cached_property
    def _components(self) -> list[_Components]:
        weights = self._curvatures.sum(axis=1, dtype=float) + _TINY
        return [
            _compute_components(axis, np.bincount(levels, weights, axis.level_count))
            for axis, levels in zip(self._axes, self._grid.nearest_levels, strict=True)
        ]

    def _screen_pairs(self, deadline: Deadline) -> Iterator[tuple[float, AxisPair]]:
        """Yield each pair's gain if rows were at their nearest cells, and the Hessian were diagonal."""
        level_counts = self._grid.level_counts
        functions = np.zeros((len(self._axes), SCREENED_COMPONENT_COUNT, level_counts.max()), np.float32)
        variances = np.zeros((len(self._axes), SCREENED_COMPONENT_COUNT), np.float32)
        for index, components in enumerate(self._components):
            leading = components.functions[:, :SCREENED_COMPONENT_COUNT].T
            functions[index, : len(leading), : level_counts[index]] = leading
            variances[index, : len(leading)] = components.variances[: len(leading)]

        # Each axis is paired at once with all that have fewer levels, whose histograms are padded to one shape.
        order = np.argsort(level_counts, kind="stable")
        derivatives = np.hstack([self._residuals, self._curvatures])
        for position, axis in enumerate(order.tolist()[1:], start=1):
            deadline.check_expired()
            partners = order[:position]
            histograms = self._grid.compute_histograms(partners, axis, derivatives)
            gradients, curvatures = (np.ascontiguousarray(half) for half in np.split(histograms, 2, axis=3))
            first = functions[partners, :, : histograms.shape[1]]
            second = functions[axis, :, : histograms.shape[2]]
            smooth_gradients = _transform_cells(gradients, first, second)
            smooth_curvatures = _transform_cells(curvatures, first**2, second**2)
            priors = (variances[partners, :, None] * variances[axis])[..., None]
            gains = [_compute_gains(smooth_gradients, smooth_curvatures, priors * v) for v in VARIANCES[1::2].tolist()]
            gains += [_compute_gains(gradients, curvatures, variance) for variance in CELL_VARIANCES]
            totals = np.max([gain.sum(axis=(1, 2, 3)) for gain in gains], axis=0) * self._independent_fraction
            for total, partner in zip(totals.tolist(), partners.tolist(), strict=True):
                yield total, (min(partner, axis), max(partner, axis))

    def _build_basis(self, pair: AxisPair, gradients: FloatArray, curvatures: FloatArray) -> Matrix:
        """Return the informative products of the axes' components, scaled by the prior and without their marginals."""
        first, second = (self._components[axis] for axis in pair)
        shape = (1, len(first.functions), len(second.functions), -1)
        product_gradients = _transform_cells(gradients.reshape(shape), first.functions.T, second.functions.T)[0]
        product_curvatures = _transform_cells(curvatures.reshape(shape), first.functions.T**2, second.functions.T**2)[0]
        priors = np.outer(first.variances, second.variances)
        prior_variances = VARIANCES[:, None, None, None] * priors[..., None]
        gains = _compute_gains(product_gradients, product_curvatures, prior_variances).sum(axis=(1, 2, 3))
        information = (VARIANCES[np.argmax(gains)] * priors * product_curvatures.max(axis=2)).ravel()
        rank = min(np.count_nonzero(information > MIN_INFORMATION), int(MAX_RANK / math.sqrt(self._independent_count)))
        rows, columns = np.unravel_index(np.argsort(-information, kind="stable")[: max(rank, MIN_RANK)], priors.shape)
        products = first.functions[:, None, rows] * second.functions[None, :, columns]
        cells: Matrix = products.reshape(len(gradients), -1) * np.sqrt(priors[rows, columns])

        # If the columns are correlated, their own effects can imitate much of a product. That part is removed by a
        # ridge regression, so that the gain and the solver's preconditioner refer to what the pair adds.
        marginals = np.hstack(
            [
                np.repeat(first.functions * np.sqrt(first.variances), len(second.functions), axis=0),
                np.tile(second.functions * np.sqrt(second.variances), (len(first.functions), 1)),
                np.ones((len(cells), 1)),
            ]
        )
        weighted = marginals.T * curvatures.mean(axis=1)
        cells -= marginals @ np.linalg.solve(weighted @ marginals + np.eye(len(weighted)), weighted @ cells)
        return cells

    def _subtract_from_residuals(self, proposal: Proposal) -> None:
        """Update the residuals to first order, so that a pair with the same information as `proposal` has no gain."""
        table = (proposal.cells @ proposal.coefficients).astype(np.float32)
        self._residuals -= self._curvatures * self._grid.interpolate_cells([proposal.pair], table)


def _compute_gains(gradients: FloatArray, curvatures: FloatArray, variances: FloatArray | float) -> FloatArray:
    information = curvatures * variances
    gains: FloatArray = (gradients * gradients * variances / (1 + information) - np.log1p(information)) / 2
    return gains


def _transform_cells(cells: FloatArray, first: FloatArray, second: FloatArray) -> FloatArray:
    """Map `cells` (tables, p, q, k) to (tables, r, s, k), by `first` (r, p) or (tables, r, p), and `second` (s, q)."""
    table_count, first_count, second_count, score_count = cells.shape
    transformed = first @ cells.reshape(table_count, first_count, -1)
    return second @ transformed.reshape(table_count, -1, second_count, score_count)


def _compute_components(axis: Axis, level_weights: Vector) -> _Components:
    masses = (1 - UNIFORM_MASS) * level_weights / level_weights.sum() + UNIFORM_MASS / axis.level_count
    factor = _build_prior_factor(axis, masses)
    factor -= masses @ factor
    left_vectors, singular_values, _ = np.linalg.svd(np.sqrt(masses)[:, None] * factor, full_matrices=False)
    # Centering removes one dimension.
    variances = singular_values[: axis.level_count - 1] ** 2
    return _Components(left_vectors[:, : len(variances)] / np.sqrt(masses)[:, None], variances / variances.sum())


def _build_prior_factor(axis: Axis, masses: Vector) -> Matrix:
    """Return F, with a row for each level, such that the prior covariance of the levels is F F'."""
    independent = np.eye(axis.level_count)
    if not axis.knots:
        return independent
    knot_count = len(axis.knots)
    knot_masses = masses[:knot_count] / masses[:knot_count].sum()
    # A walk of variance 6 over the axis has a variance of 1 about its mean.
    walk = np.tri(knot_count, knot_count - 1, -1) * math.sqrt(6 / (knot_count - 1))
    # Scaled first, so that no square overflows.
    trend = np.array(axis.knots) / np.abs(axis.knots).max()
    trend -= knot_masses @ trend
    trend *= TREND_DEVIATION / (math.sqrt(knot_masses @ trend**2) or 1.0)
    smooth = np.column_stack([walk, trend])
    smooth -= knot_masses @ smooth
    deviations = np.where(np.arange(axis.level_count) < knot_count, KNOT_DEVIATION, MISSING_DEVIATION)
    return np.hstack([independent[:, :knot_count] @ smooth, independent * deviations])
