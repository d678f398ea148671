"""Learns a ridge penalty for each group of coefficients by evidence maximization (MacKay 1992).

A ridge is a zero-mean normal prior. Under the Laplace approximation, the prior variance that maximizes the marginal
likelihood satisfies

    variance = sum_k w_k^2 / sum_k gamma_k,   gamma_k = 1 - posterior_variance_k / variance

over the group's coefficients, where sum_k gamma_k is the effective number of parameters. One such fixed-point update
follows each Newton step.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.floats import EPSILON
from linsep.solver.context import SolveContext
from linsep.solver.logistic.grid import Grid
from linsep.solver.logistic.newton_cg import NewtonCG
from linsep.solver.logistic.tables import TableFeatures
from linsep.solver.problem import Problem
from linsep.solver.solution import Solution

# Prior variances, of the change in log odds for one unit of a feature.
INITIAL_VARIANCE = 0.1
MIN_VARIANCE = 1e-6
MAX_VARIANCE = 1e3
# A group's variance is shrunk toward its family's, which has the weight of this many effective parameters.
FAMILY_WEIGHT = 1.0
# This fraction of the family's variance is added to the group's estimate, so that 0 is not a fixed point.
VARIANCE_FLOOR_FRACTION = 0.02
# The updates stop when the effective number of parameters changes by less than this fraction.
UPDATE_TOLERANCE = 0.05
MAX_UPDATES = 10
# After tables are added, the other groups' variances are already close. Their Hessian is recomputed at most once.
MAX_RESUMED_UPDATES = 5
# The next three are thresholds on a Newton step's predicted decrease, as a fraction of the objective.
# Above this one, the coefficients are too far from their optimum for an update.
MAX_DECREASE_FOR_UPDATE = 0.3
# Up to this one, the next step reuses the Hessian.
MAX_DECREASE_FOR_HESSIAN_REUSE = 0.05
# Below this one, the fit with the final variances has converged.
FIT_TOLERANCE = 1e-3


@dataclass(frozen=True)
class RidgeGroups:
    """A two-level hierarchy: the features of a group share a variance, and the groups of a family have similar ones."""

    feature_groups: Indices
    """The group index of each feature."""
    group_families: Indices
    """The family index of each group."""


class EvidenceMaximizer:
    """Learns the ridges of `problem`, whose `costs` sum to 1 and represent `sample_size` rows.

    The prior is on w_k = a_k scale_k. It adds w_k^2 / (2 variance) to the summed loss, so the ridge on w_k in the mean
    loss is 1 / (2 sample_size variance). After `add_tables`, `solve` resumes from the previous solution.
    """

    def __init__(self, problem: Problem, groups: RidgeGroups, sample_size: float, context: SolveContext) -> None:
        self._problem = problem
        self._sample_size = sample_size
        self._context = context
        self._feature_scales = problem.get_feature_scales()
        self._feature_groups = groups.feature_groups
        self._table_groups = np.empty(0, np.intp)
        """The group of each coefficient of the tables."""
        self._group_families = groups.group_families
        self._table_family = groups.group_families.max() + 1
        self._variances = np.full(len(groups.group_families), INITIAL_VARIANCE)

    @cached_property
    def _solver(self) -> NewtonCG:
        return NewtonCG(self._problem, self._context)

    def solve(self) -> Solution:
        """Return the solution for the learned ridges. The coefficients of the tables follow those of the features."""
        with self._context.record_step("logistic-evidence"):
            solver = self._solver
            previous_parameter_count = np.inf
            # A resumed iteration starts with the Hessian of the previous solution.
            is_resumed = len(self._table_groups) > 0
            is_hessian_stale = not is_resumed
            for update in range(MAX_RESUMED_UPDATES if is_resumed else MAX_UPDATES):
                self._apply_variances()
                solver.take_step(recompute_hessian=is_hessian_stale)
                objective = solver.compute_objective()
                is_hessian_stale = solver.predicted_decrease > MAX_DECREASE_FOR_HESSIAN_REUSE * objective
                if is_resumed and update > 0:
                    is_hessian_stale = False
                if solver.predicted_decrease > MAX_DECREASE_FOR_UPDATE * objective:
                    continue
                squared_norms, parameter_counts = self._compute_group_statistics()
                parameter_count = parameter_counts.sum()
                if abs(parameter_count - previous_parameter_count) < UPDATE_TOLERANCE * (1 + parameter_count):
                    break
                self._variances = _estimate_variances(squared_norms, parameter_counts, self._group_families)
                previous_parameter_count = parameter_count
            solver.run_to_convergence(FIT_TOLERANCE)
            return solver.build_solution()

    def add_tables(self, grid: Grid, tables: Sequence[TableFeatures], variances: Sequence[float]) -> None:
        """Add each of `tables` as a group, with an initial prior variance. All the tables are one family."""
        self._solver.append_tables(grid, tables)
        groups = len(self._variances) + np.arange(len(tables))
        self._table_groups = np.append(self._table_groups, groups.repeat([table.basis.shape[1] for table in tables]))
        self._group_families = np.append(self._group_families, np.full(len(tables), self._table_family))
        self._variances = np.append(self._variances, variances)

    def compute_row_derivatives(self) -> tuple[Matrix, Matrix]:
        """Return the log likelihood's derivative by each score, and its curvature, each of shape (rows, scores)."""
        gradients, curvatures = self._solver.compute_loss_derivatives()
        return -self._sample_size * gradients.T, self._sample_size * curvatures.T

    def _apply_variances(self) -> None:
        ridges = 1 / (2 * self._sample_size * self._variances)
        ridge_roots = self._feature_scales * np.sqrt(ridges[self._feature_groups])
        regularizer = replace(self._problem.regularizer, ridge_roots=ridge_roots)
        self._solver.set_regularizer(regularizer, ridges[self._table_groups])

    def _compute_group_statistics(self) -> tuple[Vector, Vector]:
        """Return sum_k w_k^2 and the effective number of parameters sum_k gamma_k, each of shape (groups,).

        For the Hessian H of the objective, posterior_variance_k / variance = 2 ridge_k (H^-1)_kk. The solver's
        preconditioner approximates H.
        """
        solver = self._solver
        groups = np.append(self._feature_groups[solver.columns], self._table_groups)
        # The intercept is in no group.
        coordinates = np.delete(np.arange(solver.w.shape[1]), len(solver.columns))
        inverse_diagonal = solver.preconditioner.compute_inverse_diagonal()[:, coordinates]
        gammas = np.maximum(1 - 2 * solver.ridges[coordinates] * inverse_diagonal, 0)
        # A coefficient that is fixed at a bound has 0 in the inverse, and is no parameter.
        gammas[~(inverse_diagonal > 0)] = 0.0
        # The k hyperplanes of a multinomial model sum to 0, so only k - 1 are independent.
        independent_fraction = max(len(solver.w) - 1, 1) / len(solver.w)
        parameter_counts = np.bincount(groups, gammas.sum(axis=0), len(self._variances)) * independent_fraction
        # Convert from the solver's standardized columns to the units of the prior.
        coefficients = solver.w[:, coordinates]
        coefficients[:, : len(solver.columns)] *= self._feature_scales[solver.columns] / solver.scales
        squared_norms = np.bincount(groups, (coefficients**2).sum(axis=0), len(self._variances)).astype(float)
        return squared_norms, parameter_counts


def _estimate_variances(squared_norms: Vector, parameter_counts: Vector, group_families: Indices) -> Vector:
    """Return the weighted geometric mean of MacKay's update for each group and for its whole family.

    The weights are the group's effective number of parameters and FAMILY_WEIGHT. The arguments and the result have
    shape (groups,).
    """
    family_norms = np.bincount(group_families, squared_norms) + EPSILON
    family_counts = np.bincount(group_families, parameter_counts) + EPSILON
    family_variances = (family_norms / family_counts)[group_families]
    group_variances = (squared_norms + EPSILON) / (parameter_counts + EPSILON)
    group_variances += VARIANCE_FLOOR_FRACTION * family_variances
    weighted_logs = parameter_counts * np.log(group_variances) + FAMILY_WEIGHT * np.log(family_variances)
    variances: Vector = np.exp(weighted_logs / (parameter_counts + FAMILY_WEIGHT))
    return variances.clip(MIN_VARIANCE, MAX_VARIANCE)
