"""Writes the constraints of a linear program in the coordinates of its starting basis.

HiGHS factorizes a basis with a sparse LU, which takes 0.5 s for a dense basis of 600 columns. After this change of
coordinates the starting basis is the identity. The feasible set, the objective and the optimal solutions are unchanged.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import lapack

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.matrices import to_dense
from linsep.numerics.spans import LAPACK_BLOCK_SIZE, NEAR_NULL_TOLERANCE
from linsep.solver.highs import Basis, LinearProgram

# HiGHS factorizes a smaller basis faster than the constraints can be transformed.
MIN_BASIS_SIZE = 48
# The transformed constraint matrix is dense. This limits its number of entries.
MAX_ENTRY_COUNT = 15_000_000


@dataclass(frozen=True)
class BasisPreconditioner:
    """T = diag(R^-1, I) Q', from the QR factorization B = Q [R; 0] of the k basic columns of A, so that T B = [I; 0].

    A has shape (m, n). The constraints A x = 0 are equivalent to T A x = 0.
    """

    basic_variables: Indices
    reflectors: Matrix
    """Q as Householder vectors, in the format of LAPACK's dgeqrf, with shape (m, k)."""
    reflector_scales: Vector
    R: Matrix

    @classmethod
    def factorize(cls, program: LinearProgram, basic_variables: Indices) -> Self | None:
        """Return None if the basis is small or ill-conditioned, or if `program` is too large to densify."""
        variable_count, constraint_count = program.columns.shape
        size = len(basic_variables)
        if not MIN_BASIS_SIZE <= size <= constraint_count or variable_count * constraint_count > MAX_ENTRY_COUNT:
            return None
        B = to_dense(program.columns[basic_variables]).T
        reflectors, reflector_scales, *_ = lapack.dgeqrf(B, lwork=LAPACK_BLOCK_SIZE * size)
        R = np.asfortranarray(reflectors[:size])
        reciprocal_condition = lapack.dtrcon(R)[0]
        if not reciprocal_condition > NEAR_NULL_TOLERANCE / size:
            return None
        return cls(basic_variables, reflectors, reflector_scales, R)

    def transform_program(self, program: LinearProgram) -> LinearProgram:
        """Return `program`, whose constraints are A x = 0, with T A in place of A."""
        size = len(self.basic_variables)
        nonbasic_variables = np.delete(np.arange(len(program.costs)), self.basic_variables)
        nonbasic_columns = self._multiply_by_q(to_dense(program.columns[nonbasic_variables]).T, transpose=True)
        nonbasic_columns[:size] = lapack.dtrtrs(self.R, nonbasic_columns[:size])[0]
        columns = np.zeros(program.columns.shape)
        columns[nonbasic_variables] = nonbasic_columns.T
        columns[self.basic_variables, np.arange(size)] = 1
        return replace(program, columns=columns)

    def get_basis(self) -> Basis:
        """Return the starting basis of the transformed program, completed by the slacks of the last m - k rows."""
        return Basis(self.basic_variables, np.arange(len(self.basic_variables), len(self.reflectors)))

    def recover_duals(self, duals: Vector) -> Vector:
        """Return T' duals: the duals of the original constraints, given those of the transformed ones."""
        size = len(self.basic_variables)
        rotated = np.append(lapack.dtrtrs(self.R, duals[:size], trans=1)[0], duals[size:])
        return self._multiply_by_q(rotated[:, None], transpose=False)[:, 0]

    def _multiply_by_q(self, matrix: Matrix, *, transpose: bool) -> Matrix:
        # dormqr blocks its products only if the workspace also holds a triangular factor of 65 x 64 entries.
        workspace_size = LAPACK_BLOCK_SIZE * matrix.shape[1] + 65 * 64
        operation = "T" if transpose else "N"
        product: Matrix
        product, _, _ = lapack.dormqr("L", operation, self.reflectors, self.reflector_scales, matrix, workspace_size)
        return product
