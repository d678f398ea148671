"""Generated inputs of many kinds, for tests and benchmarks."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from linsep.numerics.arrays import Indices, Matrix
from linsep.points import make_points
from linsep.recipe import Recipe
from linsep.recipe.dataset import Dataset


@dataclass(frozen=True)
class Input:
    name: str
    points: Matrix | sparse.csr_array
    labels: Indices
    """The class index of each row, from 0."""

    def __str__(self) -> str:
        return f"{self.name} {len(self.labels):,} x {self.points.shape[1]:,}"

    def to_dataset(self) -> Dataset:
        return Dataset(make_points(self.points), Recipe(self.features), list(range(self.labels.max() + 1)), self.labels)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.points, columns=self.features).assign(label=self.labels)

    @property
    def features(self) -> list[str]:
        return [f"x{k + 1}" for k in range(self.points.shape[1])]


def generate_input(kind: str, rows: int, features: int, seed: int = 0) -> Input:
    """Return points labelled by a random hyperplane. `kind` selects the columns, the noise and the class balance."""
    random = np.random.default_rng(seed)
    points = _generate_columns(kind, rows, features, random)
    compressed = np.arcsinh(points) if kind in ("mixed", "heavy-tailed") else points
    scores = compressed @ (random.standard_normal(features) / np.maximum(compressed.std(axis=0), 0.3))
    scores = (scores - scores.mean()) / scores.std()
    noise = {"separable": 0, "embeddings": 0, "barely-inseparable": 0.004}.get(kind, 0.7)
    scores += noise * random.standard_normal(rows)
    labels = scores > np.quantile(scores, 0.995 if kind == "rare-class" else 0.6)
    return Input(kind, points, labels.astype(np.intp))


def generate_text_input(rows: int, words: int, per_row: int = 50, seed: int = 0, noise: float = 0.7) -> Input:
    """Return TF-IDF rows of documents whose words follow Zipf's law, labelled by a random hyperplane plus noise."""
    random = np.random.default_rng(seed)
    frequencies = np.cumsum(1 / (10 + np.arange(words)))
    word_indices = frequencies.searchsorted(frequencies[-1] * random.random(rows * per_row)).astype(np.int32)
    indptr = np.arange(0, len(word_indices) + 1, per_row, dtype=np.int32)
    points = sparse.csr_array((np.ones(len(word_indices)), word_indices, indptr), shape=(rows, words))
    points.sum_duplicates()
    points.data *= 1 + np.log(rows / np.bincount(points.indices)[points.indices])
    points.data /= np.repeat(np.sqrt((points * points).sum(axis=1)), np.diff(points.indptr))
    scores = points @ random.standard_normal(words)
    scores = (scores - scores.mean()) / scores.std() + noise * random.standard_normal(rows)
    return Input("text", points, (scores > 0).astype(np.intp))


def _generate_columns(kind: str, rows: int, features: int, random: np.random.Generator) -> Matrix:
    shape = (rows, features)
    if kind == "heavy-tailed":
        return random.standard_t(1.5, shape)
    if kind == "repeats":
        return random.integers(0, 5, (rows // 20, features)).astype(float)[random.integers(rows // 20, size=rows)]
    if kind == "one-hot":
        frequencies = 1 / np.arange(1, 11) ** 2
        groups = [
            np.eye(10)[random.choice(10, rows, p=frequencies / frequencies.sum())]
            for _ in range(math.ceil(features / 10))
        ]
        return np.ascontiguousarray(np.hstack(groups)[:, :features])
    if kind == "mixed":
        amounts = np.round(random.lognormal(0, 1.5, shape) * 10.0 ** random.integers(0, 4, features), 2)
        counts = random.poisson(random.uniform(0.2, 8, features), shape)
        flags = random.random(shape) < random.uniform(0.01, 0.4, features)
        return np.choose(np.arange(features) % 3, [amounts, counts, flags])
    if kind == "embeddings":
        rotation = np.linalg.qr(random.standard_normal((features, features)))[0]
        points = (random.standard_normal(shape) / np.arange(1, features + 1) ** 0.5) @ rotation
        return points / np.linalg.norm(points, axis=1, keepdims=True)
    if kind == "rectified":
        activations = random.standard_normal((rows, 10)) @ random.standard_normal((10, features))
        return np.maximum(activations + random.normal(0, 3, features), 0).astype(np.float32).astype(float)
    if kind == "pixels":
        return _generate_pixels(rows, math.isqrt(features - 1) + 1, random)[:, :features].copy()
    return random.standard_normal(shape)


def _generate_pixels(rows: int, side: int, random: np.random.Generator) -> Matrix:
    """Return flattened grayscale images of four Gaussian blobs. Pixels near the border are almost always 0."""
    centers = random.uniform(0.35, 0.65, (2, rows, 4, 1))
    horizontal, vertical = np.exp(-(((np.linspace(0, 1, side) - centers) / 0.09) ** 2))
    return np.round(255 * np.minimum(horizontal.swapaxes(1, 2) @ vertical, 1)).reshape(rows, -1)
