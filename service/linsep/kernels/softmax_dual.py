"""One epoch of stochastic dual coordinate ascent for the multinomial loss (Shalev-Shwartz and Zhang 2013).

`solver/logistic/dual_ascent.py` states the problem. All k classes of a row are updated together, and the weights are
stored as (features, k), so every inner loop is contiguous.
"""

import numpy as np

from linsep.kernels.arrays import Indices, Indices32, OutputMatrix32, Vector32
from linsep.kernels.compilation import compile_kernel, compile_subroutine

# Log odds are clipped to this magnitude, which avoids overflow and subnormal numbers.
MAX_LOG_ODDS = np.float32(25)
# A row whose residuals would change by less than this in total is not updated.
MIN_RESIDUAL_CHANGE = np.float32(1e-6)
ONE = np.float32(1)
ZERO = np.float32(0)


@compile_subroutine(fastmath=True)
def approximate_exponential(exponent: np.float32) -> np.float32:
    """Return exp of the clipped `exponent`, to two digits at worst and five near 0. Unlike `np.exp`, it vectorizes."""
    x = min(max(exponent, -MAX_LOG_ODDS), MAX_LOG_ODDS) * np.float32(1 / 32)
    series = np.float32(1 / 24) + x * (np.float32(1 / 120) + x * np.float32(1 / 720))
    power = ONE + x * (ONE + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * series)))
    for _ in range(5):
        power *= power
    return power


@compile_kernel(fastmath=True)
def run_dual_epoch(
    indptr: Indices,
    indices: Indices32,
    values: Vector32,
    order: Indices,
    codes: Indices,
    costs: Vector32,
    offsets: Vector32,
    weights: OutputMatrix32,
    residuals: OutputMatrix32,
    workspace: OutputMatrix32,
) -> tuple[float, float]:
    """Update the rows in `order` of a CSR matrix. Return estimates of their total loss and their duality gap.

    The scores are `offsets` + x `weights`. `residuals` (rows, k) holds each row's dual probabilities minus its one-hot
    label, and `weights` = -sum_i costs_i x_i residuals_i' before and after the call. `workspace` has shape (3, k).
    """
    class_count = weights.shape[1]
    probabilities = workspace[0]
    changes = workspace[1]
    curvatures = workspace[2]
    loss = 0.0
    duality_gap = 0.0
    for row in order:
        # 1. The softmax of the row's scores.
        for code in range(class_count):
            probabilities[code] = offsets[code]
        squared_norm = ZERO
        for entry in range(indptr[row], indptr[row + 1]):
            feature = np.uint32(indices[entry])
            value = values[entry]
            squared_norm += value * value
            for code in range(class_count):
                probabilities[code] += value * weights[feature, code]
        label = codes[row]
        label_score = probabilities[label]
        total = ZERO
        for code in range(class_count):
            probabilities[code] = approximate_exponential(probabilities[code] - label_score)
            total += probabilities[code]
        loss += costs[row] * np.log(total)

        # 2. One Newton step on the row's dual. The larger of the two probabilities makes the step conservative.
        stiffness = costs[row] * squared_norm
        residuals[row, label] += ONE
        change_total = ZERO
        curvature_total = ZERO
        divergence = ZERO
        for code in range(class_count):
            probability = probabilities[code] / total
            difference = probability - residuals[row, code]
            curvature = max(probability, abs(residuals[row, code]))
            divergence += difference * difference / curvature
            damping = ONE / (ONE + stiffness * curvature)
            changes[code] = damping * difference
            curvatures[code] = damping * curvature
            change_total += changes[code]
            curvature_total += curvatures[code]
        residuals[row, label] -= ONE
        duality_gap += costs[row] * divergence / 2

        # 3. The multiplier keeps the sum of the dual probabilities at 1.
        multiplier = change_total / curvature_total
        change_norm = ZERO
        for code in range(class_count):
            changes[code] -= multiplier * curvatures[code]
            change_norm += abs(changes[code])
        if change_norm < MIN_RESIDUAL_CHANGE:
            continue
        for code in range(class_count):
            residuals[row, code] += changes[code]
        for entry in range(indptr[row], indptr[row + 1]):
            feature = np.uint32(indices[entry])
            value = costs[row] * values[entry]
            for code in range(class_count):
                weights[feature, code] -= value * changes[code]
    return loss, duality_gap
