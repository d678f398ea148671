"""Realistic inputs on which fixed tolerances fail: computed columns, heavy tails, sentinels."""

from collections.abc import Callable

import numpy as np
from scipy.special import erfc, softmax
from sklearn.datasets import make_classification

from linsep.numerics.arrays import Indices, Matrix
from tests.inputs import Input

Family = Callable[[int, int, np.random.Generator], tuple[Matrix, Matrix]]
"""Returns the points, and the well-scaled latent columns that determine the labels."""


def _generate_totals(row_count: int, feature_count: int, random: np.random.Generator) -> tuple[Matrix, Matrix]:
    parts = random.lognormal(2, 1, (row_count, feature_count)).round(2)
    return np.column_stack([parts, parts.sum(axis=1), parts[:, :2].mean(axis=1) * 1.19]), parts


def _generate_proportions(row_count: int, feature_count: int, random: np.random.Generator) -> tuple[Matrix, Matrix]:
    counts = random.poisson(random.gamma(0.5, 20, (row_count, feature_count))) + (np.arange(feature_count) == 0)
    proportions = counts / counts.sum(axis=1, keepdims=True)
    return proportions, proportions


def _generate_low_rank(row_count: int, feature_count: int, random: np.random.Generator) -> tuple[Matrix, Matrix]:
    latent = random.standard_normal((row_count, max(feature_count // 3, 1)))
    return latent @ random.standard_normal((latent.shape[1], feature_count)), latent


def _generate_float32(row_count: int, feature_count: int, random: np.random.Generator) -> tuple[Matrix, Matrix]:
    points, latent = _generate_low_rank(row_count, feature_count, random)
    return points.astype(np.float32).astype(float), latent


def _generate_float32_as_text(row_count: int, feature_count: int, random: np.random.Generator) -> tuple[Matrix, Matrix]:
    logits = random.standard_normal((row_count, feature_count))
    return softmax(logits.astype(np.float32), axis=1).astype(str).astype(float), logits


def _generate_p_values(row_count: int, feature_count: int, random: np.random.Generator) -> tuple[Matrix, Matrix]:
    z = np.abs(4 * random.standard_normal((row_count, feature_count)))
    return erfc(z), z


def _generate_heavy_tails(row_count: int, feature_count: int, random: np.random.Generator) -> tuple[Matrix, Matrix]:
    z = random.standard_normal((row_count, feature_count))
    return np.exp(6 * z), z


def _generate_sentinels(row_count: int, feature_count: int, random: np.random.Generator) -> tuple[Matrix, Matrix]:
    points = (random.standard_normal((row_count, feature_count)) * 10.0 ** random.integers(-1, 2, feature_count)).round(
        3
    )
    return np.where(random.random(points.shape) < 0.1, random.choice([99999, -9999999, 1e12]), points), points


COMPUTED: dict[str, Family] = {
    "totals": _generate_totals,
    "shares": _generate_proportions,
    "low-rank": _generate_low_rank,
    "float32": _generate_float32,
    "float32-as-text": _generate_float32_as_text,
}
HEAVY_TAILED: dict[str, Family] = {
    "p-values": _generate_p_values,
    "heavy-tails": _generate_heavy_tails,
    "sentinels": _generate_sentinels,
}
FAMILIES = (*COMPUTED, *HEAVY_TAILED, "make_classification")


def make_ordinary_input(seed: int, max_features: int = 20) -> Input:
    """Return two to six rows for each feature, so that one more dimension can change the verdict."""
    random = np.random.default_rng(seed)
    name = FAMILIES[seed % len(FAMILIES)]
    feature_count = int(random.integers(4, max_features + 1))
    row_count = int(random.uniform(2, 6) * feature_count) + 24
    if name == "make_classification":
        informative = int(random.integers(2, feature_count - 1))
        redundant = int(random.integers(1, feature_count - informative + 1))
        points, labels = make_classification(
            row_count, feature_count, n_informative=informative, n_redundant=redundant, random_state=seed
        )
        return Input(name, points, labels)
    points, latent = (COMPUTED | HEAVY_TAILED)[name](row_count, feature_count, random)
    return Input(name, points, _generate_labels(latent, random))


def _generate_labels(latent: Matrix, random: np.random.Generator) -> Indices:
    scores = latent @ (random.standard_normal(latent.shape[1]) / (latent.std(axis=0) + 1e-9))
    scores = scores / scores.std() + random.choice([0.1, 0.5, 1]) * random.standard_normal(len(latent))
    return (scores > np.median(scores)).astype(np.intp)
