"""Runs the compiled Newton method of `kernels/smoothed_hinge.py`, and checks the deadline between its calls."""

import numpy as np

from linsep.numerics.arrays import Vector
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.scaling.standard_form import Block
lazy import linsep.kernels.smoothed_hinge as kernel
lazy from linsep.kernels.split_matrix import SplitMatrix

# The iteration has converged when the Newton decrement is below this fraction of the smoothing error.
DECREMENT_TOLERANCE = 0.2
STRICT_DECREMENT_TOLERANCE = 0.02
# One call of the kernel does at most this many multiplications, which take about 50 ms, or else one step.
MAX_MULTIPLICATIONS_PER_CALL = 1e9


class SmoothedHinge:
    """The iterate on one block. `state` has its arrays, which each step overwrites."""

    def __init__(
        self, block: Block[SplitMatrix], w: Vector, mu: float, min_single_precision_mu: float = np.inf
    ) -> None:
        self.state = kernel.start_newton(block.G, block.target, block.lower, block.upper, w, mu)
        self.step_count = 0
        self.has_converged = False
        self.is_separated = False
        self._min_single_precision_mu = min_single_precision_mu
        dimension, row_count = block.G.shape
        self._steps_per_call = 1 + int(MAX_MULTIPLICATIONS_PER_CALL / ((row_count + dimension) * (dimension + 20) ** 2))

    @property
    def mu(self) -> float:
        return float(self.state.scalars[kernel.MU])

    @mu.setter
    def mu(self, value: float) -> None:
        self.state.scalars[kernel.MU] = value

    @property
    def smoothing_error(self) -> float:
        return float(self.state.scalars[kernel.SMOOTHING_ERROR])

    def take_steps(
        self,
        target_mu: float,
        max_steps: int,
        context: SolveContext,
        *,
        tolerance: float = DECREMENT_TOLERANCE,
        max_extra_steps: int = 0,
        stop_if_separated: bool = False,
        stop_if_diverging: bool = False,
    ) -> None:
        """Take steps until convergence at `target_mu`, or up to `max_steps`. `StoppingRule` describes the options."""
        step_limit = self.step_count + max_steps
        while self.step_count < step_limit:
            call_steps = min(self._steps_per_call, step_limit - self.step_count)
            rule = kernel.StoppingRule(target_mu, tolerance, call_steps, max_extra_steps, stop_if_separated)
            reason, step_count = kernel.run_newton(self.state, rule, self._min_single_precision_mu)
            self.step_count += step_count
            context.count_iteration(step_count)
            if reason == kernel.SINGULAR:
                raise NumericalFailure(Outcome.SINGULAR_MATRIX)
            self.has_converged = reason == kernel.CONVERGED
            self.is_separated = reason == kernel.SEPARATED
            if self.has_converged or self.is_separated or (stop_if_diverging and reason == kernel.DIVERGING):
                return

    def compute_multipliers(self) -> Vector:
        """Return the estimates of the last step. They satisfy G u = 0, but may violate their bounds."""
        return self.state.midpoint + self.state.half_range * self.state.unclipped_p
