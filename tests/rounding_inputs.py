"""Inputs on which a rule about rounding can change the verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from linsep.numerics.arrays import Indices, Matrix
from linsep.schemas.answers import Separability
from linsep.schemas.model import Model
from tests.inputs import Input
from tests.qsopt import boxes_overlap

TRANSFORMS: dict[str, Callable[[Matrix, np.random.Generator], Matrix]] = {
    "standardized": lambda points, _: StandardScaler().fit_transform(points),
    "rotated": lambda points, random: points @ np.linalg.qr(random.standard_normal((points.shape[1],) * 2))[0],
    "pca": lambda points, _: PCA(svd_solver="full").fit_transform(points),
    "whitened": lambda points, _: PCA(whiten=True, svd_solver="full").fit_transform(points),
}
FAMILIES = ("small-differences", "exact-in-float32", *TRANSFORMS)


@dataclass(frozen=True)
class RoundingInput(Input):
    original: Matrix
    """The points before a transform rounded them."""


def generate_rounding_input(seed: int) -> RoundingInput:
    random = np.random.default_rng(seed)
    family = FAMILIES[seed % len(FAMILIES)]
    if family in TRANSFORMS:
        original, labels = generate_quasi_separated(random)
        return RoundingInput(family, TRANSFORMS[family](original, random), labels, original)
    points, labels = _generate_differences(random, fits_float32=family == "exact-in-float32")
    return RoundingInput(family, points, labels, points)


def generate_quasi_separated(random: np.random.Generator) -> tuple[Matrix, Indices]:
    """Return integers around an oblique hyperplane. On it, a positive row is the midpoint of two negative ones."""
    feature_count = int(random.integers(2, 9))
    tied_count = int(random.choice([3, feature_count + 3, 6 * feature_count]))
    clear_count = int(random.integers(feature_count + 2, 10 * feature_count))
    free = random.integers(-10, 11, (tied_count + clear_count, feature_count - 1))
    free[1] = free[0] + random.integers(1, 4, feature_count - 1)
    free[2] = 2 * free[1] - free[0]
    heights = np.append(np.zeros(tied_count), random.choice([-1, 1], clear_count) * random.integers(1, 9, clear_count))
    labels = np.where(heights == 0, random.integers(2, size=len(heights)), heights > 0)
    labels[:3] = [0, 1, 0]
    last = heights - free @ random.choice([-1, 1], feature_count - 1)
    return np.column_stack([free, last]) + random.integers(20, size=feature_count), labels


def _generate_differences(random: np.random.Generator, fits_float32: bool) -> tuple[Matrix, Indices]:
    """The labels depend on the difference of two large columns. In half of the inputs some labels are flipped."""
    row_count = int(random.choice([6, 10, 30, 120]))
    labels = np.arange(row_count) % 2
    if fits_float32:
        step = 2.0 ** random.integers(-12, 6)
        start = step * random.integers(2**22, 2**23, row_count)
    else:
        step = random.choice([1, 0.5, 0.1, 1 / 3])
        magnitude = 10 ** int(random.integers(5, 14))
        start = step * random.integers(magnitude, 2 * magnitude, row_count)
    end = start + step * labels * random.integers(1, 3, row_count)
    unrelated = random.standard_normal((row_count, random.integers(3))).round(2)
    if random.random() < 0.5:
        flipped = random.choice(row_count, 2 + row_count // 10, replace=False)
        labels[flipped] = 1 - labels[flipped]
    return np.column_stack([start, end, unrelated]), labels


def judge_verdict(case: Input, answer: Model | Separability, exact_optimum: Fraction) -> str:
    """Return "right", "null" or "wrong", from the exact optimum on all columns.

    A witness that holds only within a rounding is right if there is no exact one, and QSopt_ex confirms its claim.
    """
    if answer.separable is None:
        return "null"
    if answer.separable or not answer.certificate.redundant_here:
        return "right" if answer.separable == (exact_optimum == 0) else "wrong"
    rows = answer.certificate.rows
    return "right" if exact_optimum == 0 and boxes_overlap(case.points[rows], case.labels[rows]) else "wrong"
