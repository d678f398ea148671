"""Generated inputs with three or more classes, for tests and benchmarks."""

import numpy as np
from scipy import sparse

from tests.inputs import Input


def generate_clusters(rows: int, features: int, class_count: int, spread: float = 1.0, seed: int = 0) -> Input:
    """Return Gaussian clusters of unit variance, whose centers have the standard deviation `spread`."""
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % class_count
    centers = spread * random.standard_normal((class_count, features))
    return Input(f"{class_count} clusters", centers[labels] + random.standard_normal((rows, features)), labels)


def generate_linear_machine(rows: int, features: int, class_count: int, seed: int = 0) -> Input:
    """Return points labelled by the highest of `class_count` random linear scores, so they are jointly separable."""
    random = np.random.default_rng(seed)
    points = random.standard_normal((rows, features))
    normals = random.standard_normal((features, class_count))
    scores = points @ (normals / np.linalg.norm(normals, axis=0))
    return Input(f"{class_count} linear scores", points, np.unique(scores.argmax(axis=1), return_inverse=True)[1])


def generate_pinwheel(rows: int, features: int, class_count: int, seed: int = 0) -> Input:
    """Return the blades of a pinwheel in the first two features: disjoint segments, so each pair is separable.

    The blades overlap in angle, so with enough rows no linear machine classifies them all.
    """
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % class_count
    corners = np.exp(2j * np.pi * np.arange(class_count + 1) / class_count)
    # A blade is one side of a regular polygon. It starts just after one corner, and extends far beyond the next.
    positions = corners[labels] + random.uniform(0.1, 4, rows) * np.diff(corners)[labels]
    points = random.standard_normal((rows, features))
    points[:, :2] = np.column_stack([positions.real, positions.imag]) + random.uniform(-0.01, 0.01, (rows, 2))
    return Input(f"{class_count} blades", points, labels)


def generate_topics(rows: int, class_count: int, words: int = 3000, per_row: int = 12, seed: int = 0) -> Input:
    """Return word counts scaled to unit norm. Most words follow Zipf's law, and the others depend on the class."""
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % class_count
    frequencies = 1 / (5 + np.arange(words))
    word_indices = random.choice(words, (rows, per_row), p=frequencies / frequencies.sum())
    topic_words = random.integers(words // 10, size=(class_count, 30))
    is_topical = random.random((rows, per_row)) < 0.3
    word_indices[is_topical] = topic_words[labels[:, None], random.integers(30, size=(rows, per_row))][is_topical]
    indptr = np.arange(0, rows * per_row + 1, per_row, dtype=np.int32)
    points = sparse.csr_array((np.ones(rows * per_row), word_indices.ravel().astype(np.int32), indptr), (rows, words))
    points.sum_duplicates()
    points.data /= np.repeat(np.sqrt((points * points).sum(axis=1)), np.diff(points.indptr))
    return Input(f"{class_count} topics", points, labels)


def generate_joint_input(seed: int) -> Input:
    """Return a small input on a decimal grid, near the boundary between the pairwise and the joint verdicts."""
    random = np.random.default_rng(seed)
    class_count = int(random.choice([3, 3, 4, 5]))
    features = int(random.choice([2, 2, 3, 5]))
    rows = class_count * int(random.choice([3, 6, 15]))
    kind = ("machine", "flipped", "pinwheel", "pinwheel", "random")[seed % 5]
    if kind == "pinwheel":
        case = generate_pinwheel(2 * rows, min(features, 3), class_count, seed)
    elif kind == "random":
        case = generate_clusters(class_count * features, features, class_count, 0.7, seed)
    else:
        case = generate_linear_machine(3 * rows, features, class_count + 1, seed)
    labels = case.labels.copy()
    if kind == "flipped":
        labels[0] = labels[1]
    labels[-3:] = np.where(len(set(labels)) < 3, [0, 1, 2], labels[-3:])
    # A coarse grid gives ties. Integers keep the offsets and the dependent column exact.
    grid = np.rint(case.points * random.choice([3, 10, 1000]))
    if random.random() < 0.25:
        grid = np.column_stack([grid, grid[:, 0] - 2 * grid[:, 1], np.full(len(grid), 7)])
    if random.random() < 0.25:
        grid += random.choice([0, 24_590_000], grid.shape[1])
    exponents = random.integers(-12, 12, grid.shape[1]) * (random.random() < 0.4) - 1
    points = [
        [float(f"{value:.0f}e{exponent}") for value, exponent in zip(row, exponents, strict=True)] for row in grid
    ]
    return Input(kind, np.array(points), np.unique(labels, return_inverse=True)[1])
