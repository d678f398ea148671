"""Inputs for polynomial surfaces, and their exact monomials, computed independently of linsep."""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations_with_replacement, product

import numpy as np

from tests.inputs import Input

FAMILIES = ("grid", "circle", "full-precision", "offset", "thin-shell", "boolean", "units", "parabola")
# The points of a circle of radius 25^2 that have integer coordinates.
CIRCLE_POINTS = [(x, y) for x in range(-625, 626) for y in {math.isqrt(625**2 - x * x), -math.isqrt(625**2 - x * x)}
                 if x * x + y * y == 625**2]  # fmt: skip


@dataclass(frozen=True)
class SurfaceInput(Input):
    degree: int


def generate_parity(bit_count: int) -> Input:
    points = np.array(list(product((0.0, 1.0), repeat=bit_count)))
    return Input("parity", points, (points.sum(axis=1) % 2).astype(np.intp))


def generate_shell(row_count: int, feature_count: int, center: float = 0, noise: float = 0, seed: int = 0) -> Input:
    """Class 0 has radii from 0.5 to 1, and class 1 from 1.5 to 2. `noise` is added to each radius."""
    random = np.random.default_rng(seed)
    labels = np.arange(row_count) % 2
    directions = random.normal(size=(row_count, feature_count))
    radii = labels + random.uniform(0.5, 1, row_count) + noise * random.normal(size=row_count)
    points = center + directions * (radii / np.linalg.norm(directions, axis=1))[:, None]
    return Input("noisy shell" if noise else "shell", points, labels)


def compute_exact_monomials(points: np.ndarray, degree: int) -> np.ndarray:
    """Return every monomial of degree 1 to `degree` in the shortest decimals, as fractions."""
    rows = [[Fraction(repr(value)) for value in row] for row in points.tolist()]
    orders = range(1, degree + 1)
    return np.array([[*map(math.prod, [*combinations_with_replacement(row, n) for n in orders])] for row in rows])


def generate_surface_input(seed: int) -> SurfaceInput:
    """The row count is near the capacity of the polynomials, so that both verdicts are frequent."""
    random = np.random.default_rng(seed)
    family = FAMILIES[seed % len(FAMILIES)]
    degree = int(random.integers(2, 4))
    feature_count = int(random.integers(1, 4)) if family not in ("circle", "parabola", "thin-shell") else 2
    if family == "boolean":
        feature_count += 2
        degree = 2
    row_count = int(random.uniform(1, 2.6) * math.comb(feature_count + degree, degree)) + 1
    shape = (row_count, feature_count)
    labels = random.permutation(row_count) % 2
    # A coordinate is digits * 10^exponents.
    exponents = np.full(feature_count, -2)
    match family:
        case "full-precision":
            return SurfaceInput(family, random.normal(size=shape) + random.choice([0, 3]), labels, degree)
        case "grid":
            digits = random.integers(-3, 4, shape) * 10
            scores = (digits**2) @ random.integers(-2, 3, feature_count) + digits[:, 0] * digits[:, -1]
            labels = np.where(scores == np.median(scores), labels, scores > np.median(scores))
            labels[: row_count // 4] ^= random.integers(2)
        case "circle":
            digits = random.permutation(CIRCLE_POINTS)[: 4 * degree + 2] * 16 + random.choice([0, 12345, 10**9])
            labels = random.integers(2, size=len(digits))
            exponents -= 2
        case "parabola":
            abscissas = random.choice(np.arange(-30, 30), 4 * degree + 2, replace=False)
            digits = np.column_stack([abscissas, abscissas**2 + 7 * abscissas])
            labels = random.integers(2, size=len(digits))
        case "thin-shell":
            # Each point of a circle moves outward or inward by 1e-9 of the radius. Six labels may be wrong.
            digits = random.permutation(CIRCLE_POINTS)[: 3 * row_count]
            labels = random.integers(2, size=len(digits))
            digits = digits * (10**9 + 2 * labels[:, None] - 1)
            labels[:6] ^= random.integers(2)
            exponents -= 9
        case "boolean":
            digits = np.unique(random.integers(2, size=(3 * row_count, feature_count)), axis=0) * 100
            labels = random.integers(2, size=len(digits))
        case "offset":
            digits = random.integers(-999, 1000, shape) + 10 ** random.integers(4, 12, feature_count)
        case _:
            digits = random.integers(-9999, 10_000, shape)
            exponents = random.integers(-12, 9, feature_count)
    if len(np.unique(labels)) == 1:
        labels[0] = 1 - labels[0]
    points = np.array([[float(f"{d}e{e}") for d, e in zip(row, exponents, strict=True)] for row in digits.tolist()])
    return SurfaceInput(family, points, labels.astype(np.intp), degree)
