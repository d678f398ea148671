"""Importance sampling of rows, and the standard error of each slack under a hyperplane that is fitted on some rows."""

import numpy as np

from linsep.numerics.arrays import Indices, Vector
from linsep.solver.hinge.smoothed import SmoothedHinge
from linsep.solver.scaling.standard_form import StandardForm
lazy from linsep.kernels.band import PERTURBATION_COUNT, draw_sample, estimate_slack_errors, simulate_score_changes

# A simulated variance is noisy, so it is shrunk by this weight toward what the row's norm predicts.
SHRINKAGE = 0.5
# Noise added to the gradient, as a fraction of the mean row cost, for directions that no sampled row constrains.
UNSAMPLED_ROW_NOISE = 0.3
# Medians are taken over about this many rows.
MEDIAN_SAMPLE_SIZE = 50


class SlackErrorEstimator:
    """Tells `newton-band` how far each slack may still move, which determines the band.

    `sample_size` is the expected size of a sample, before probabilities are clipped to 1. `margin` is the mean target
    margin.
    """

    def __init__(self, form: StandardForm, sample_size: int, margin: float) -> None:
        self._form = form
        self._sample_size = sample_size
        self._margin = margin
        self._gradient_error = UNSAMPLED_ROW_NOISE * float(form.upper[: form.training_count].mean())

    def draw_sample(self) -> tuple[Indices, Vector]:
        """Return the indices of all regularizer rows and a sample of training rows, and their inclusion probabilities.

        A row adds cost * norm to the gradient and cost * norm^2 to the Hessian. Half of the sample is drawn in
        proportion to each, so outliers and rare categories are almost certain to be in it.
        """
        form = self._form
        costs = form.upper[: form.training_count]
        rows = np.empty(2 * self._sample_size, dtype=np.intp)
        probabilities = np.empty(len(rows))
        count = draw_sample(costs / costs.max(), form.points.row_norms, self._sample_size, rows, probabilities)
        regularizer_rows = np.arange(form.training_count, len(form))
        return (
            np.concatenate([rows[:count], regularizer_rows]),
            np.concatenate([probabilities[:count], np.ones(len(regularizer_rows))]),
        )

    def estimate_errors(
        self, slacks: Vector, newton: SmoothedHinge, rows: Indices, multiplier_errors: Vector
    ) -> Vector:
        """Return the standard error of every slack, given those of the multipliers of `newton`, fitted on `rows`.

        For `rows` it is simulated. For the other rows it is taken as proportional to their norms. `slacks` and the
        result have shape (len(form),), and `multiplier_errors` has one entry for each row of `newton`.
        """
        changes = np.empty((len(multiplier_errors), PERTURBATION_COUNT))
        simulate_score_changes(newton.state.G, newton.state.factor, multiplier_errors, self._gradient_error, changes)
        stride = 1 + len(rows) // MEDIAN_SAMPLE_SIZE
        errors = np.empty(len(slacks))
        target = newton.state.target
        norms = self._form.row_norms
        estimate_slack_errors(changes, rows, slacks, target, norms, self._margin, stride, SHRINKAGE, errors)
        return errors
