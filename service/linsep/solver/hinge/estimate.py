"""An approximate solution of a `StandardForm`, from which HiGHS gets its working set and its starting basis."""

from dataclasses import dataclass, field

import numpy as np

from linsep.numerics.arrays import Indices, Vector


@dataclass(frozen=True)
class Estimate:
    w: Vector
    slacks: Vector
    multipliers: Vector
    tight: Indices = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    """The sorted indices of the rows whose slack is estimated to be 0 at the optimum."""
    curvatures: Vector = field(default_factory=lambda: np.empty(0))
    """The weight of each of those rows in the Hessian."""
