"""Inputs that defeat tolerances, built from integers so that the correct answer is known.

Every coordinate is an integer of at most 15 digits times a power of ten, so it is exactly the shortest decimal of
its double.
"""

from dataclasses import dataclass, replace

import numpy as np

from linsep.numerics.arrays import Indices, Matrix

KINDS = ("complete", "quasi-complete", "overlap")
FAMILIES = ("oblique", "slab", "units", "offset", "sentinel", "rank-deficient", "boolean", "all-at-once")


@dataclass(frozen=True)
class HardInput:
    family: str
    digits: Indices
    exponents: Indices
    """A coordinate is digits * 10^exponents."""
    labels: Indices
    separable: bool
    separation: str | None
    """None where the construction does not determine it."""
    normal: Indices
    """The signs of the generating hyperplane's coefficients."""

    @property
    def points(self) -> Matrix:
        rows = zip(self.digits.tolist(), self.exponents.tolist(), strict=True)
        return np.array([[float(f"{d}e{e}") for d, e in zip(*row, strict=True)] for row in rows])


def make_hard_input(seed: int, max_features: int = 20) -> HardInput:
    random = np.random.default_rng(seed)
    family = FAMILIES[seed % len(FAMILIES)]
    kind = KINDS[seed // len(FAMILIES) % len(KINDS)]
    if family == "boolean":
        return _shuffle_rows(_generate_comparator(int(random.integers(3, 36)), kind, random), random)
    feature_count = int(np.exp(random.uniform(0.7, np.log(max_features + 1))))
    # The data is 10^size wide and the margin or the overlap is about 1.
    size = int(
        random.integers(2, 9) if family in ("offset", "all-at-once") else random.choice([3, 6, 8, 9, 10, 11, 12])
    )
    case = replace(_generate_near_hyperplane(feature_count, size, kind, family == "slab", random), family=family)
    for name, transform in (
        ("rank-deficient", _add_dependent_columns),
        ("offset", _add_offsets),
        ("sentinel", _add_sentinels),
        ("units", _rescale_columns),
    ):
        if family in (name, "all-at-once"):
            case = transform(case, random)
    return _shuffle_rows(case, random)


def _generate_near_hyperplane(
    feature_count: int, size: int, kind: str, slab: bool, random: np.random.Generator
) -> HardInput:
    """Return rows at chosen heights above an oblique hyperplane. Those at height 0 or 1 determine it."""
    normal = random.choice([-1, 1], feature_count - 1)
    max_coordinate = max(10**size // (2 * feature_count * (feature_count + 1)), 10)

    def generate_rows(heights: Indices) -> Indices:
        free = random.integers(-max_coordinate, max_coordinate, (len(heights), feature_count - 1)) * (feature_count + 1)
        return np.column_stack([free, heights - free @ normal])

    def compute_centroid(rows: Indices) -> Indices:
        return rows.sum(axis=0, keepdims=True) // len(rows)

    near_count = 2 * feature_count + 2
    far_heights = random.integers(1, 50 if slab else 10**size // 2, (2, int(random.integers(2, 6 * feature_count + 4))))
    lowest = 0 if kind == "quasi-complete" else 1
    upper = [generate_rows(np.full(near_count, lowest)), generate_rows(far_heights[0])]
    lower = [generate_rows(np.full(near_count, -1)), generate_rows(-far_heights[1])]
    if kind == "quasi-complete":
        lower.append(compute_centroid(upper[0][: feature_count + 1]))
    if kind == "overlap":
        # A flat simplex of the upper class, with a row of the lower class at its centroid.
        upper.append(generate_rows(np.append(np.ones(feature_count, dtype=int), feature_count + 2)))
        lower.append(compute_centroid(upper[-1]))
    digits = np.vstack(upper + lower)
    labels = (np.arange(len(digits)) < sum(map(len, upper))).astype(np.intp)
    return HardInput("", digits, np.full(digits.shape, -size), labels, kind == "complete", kind, np.append(normal, 1))


def _generate_comparator(bits: int, kind: str, random: np.random.Generator) -> HardInput:
    """Return the problem of whether x > y, given their bits. Its coefficients double with each bit."""
    pairs = [(0, 0)]
    for bit in range(bits):
        pairs += [(2**bit, 2**bit - 1), (2**bit - 1, 2**bit), (2**bit, 2**bit), (2**bit, 0), (0, 2**bit)]
    pairs = sorted({*pairs, *map(tuple, random.integers(2**bits, size=(bits, 2)).tolist())})
    labels = [int(x > y) for x, y in pairs]
    if kind != "complete":
        # The hulls now meet, since (top, top - 1) + (top - 1, top) = (all, all) + (0, 0).
        top = 2 ** (bits - 1)
        labels[pairs.index((top - 1, top))] = 1
        pairs.append((2 * top - 1, 2 * top - 1))
        labels.append(0)
    digits = np.array([[(value >> bit) & 1 for value in pair for bit in range(bits)] for pair in pairs])
    separable = kind == "complete"
    return HardInput(
        "boolean",
        digits,
        0 * digits,
        np.array(labels),
        separable,
        kind if separable else None,
        np.repeat([1, -1], bits),
    )


def _add_dependent_columns(case: HardInput, random: np.random.Generator) -> HardInput:
    first = case.digits[:, 0]
    second = case.digits[:, -1]
    digits = np.column_stack([case.digits, first, first - 2 * second + 7, np.full(len(first), random.integers(100))])
    return replace(
        case,
        digits=digits,
        exponents=np.full(digits.shape, case.exponents[0, 0]),
        normal=np.append(case.normal, [0, 0, 0]),
    )


def _add_offsets(case: HardInput, random: np.random.Generator) -> HardInput:
    feature_count = case.digits.shape[1]
    return replace(
        case,
        digits=case.digits + random.integers(-(10**12), 10**12, feature_count) * (random.random(feature_count) < 0.7),
    )


def _rescale_columns(case: HardInput, random: np.random.Generator) -> HardInput:
    return replace(case, exponents=case.exponents + random.integers(-40, 40, case.digits.shape[1]))


def _add_sentinels(case: HardInput, random: np.random.Generator) -> HardInput:
    """Append duplicates of some rows, with a sentinel for one value.

    Inseparable data stays inseparable. Separable data stays separable, since the generating hyperplane labels them.
    """
    rows = random.integers(len(case.labels), size=random.integers(1, 4))
    column = int(random.integers(case.digits.shape[1]))
    sign = int(random.choice([-1, 1]))
    digits = case.digits[rows]
    exponents = case.exponents[rows]
    labels = case.labels[rows]
    digits[:, column] = sign
    exponents[:, column] = random.choice([15, 20, 30, 38])
    if case.separable and case.normal[column]:
        labels = np.full(len(rows), int(sign * case.normal[column] > 0))
    return replace(
        case,
        digits=np.vstack([case.digits, digits]),
        exponents=np.vstack([case.exponents, exponents]),
        labels=np.append(case.labels, labels),
        separation=case.separation if case.separable else None,
    )


def _shuffle_rows(case: HardInput, random: np.random.Generator) -> HardInput:
    order = random.permutation(len(case.labels))
    return replace(case, digits=case.digits[order], exponents=case.exponents[order], labels=case.labels[order])
