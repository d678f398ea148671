"""Generated classification tables, and the held-out log loss of linsep and of tuned LogisticRegression on them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

from linsep.numerics.arrays import Indices, Matrix, Vector
from tests.training.fits import fit, predict

TEST_ROW_COUNT = 4000
FOLD_COUNT = 5
# LogisticRegression is tuned over two values per decade, and four decades further than its default grid.
ALPHAS = np.logspace(4, -8, 25)
# A method is clearly worse if its excess log loss is above this fraction of the loss of predicting the class
# frequencies, plus this many nats divided by the training row count. The second term allows for the noise of
# tuning on few rows.
RELATIVE_TOLERANCE = 0.03
TUNING_NOISE_NATS = 10.0

type Columns = tuple[Matrix, Matrix]
"""The observed columns, and the latent variables in which the true log odds are linear."""


def generate_independent(random: np.random.Generator, shape: tuple[int, int]) -> Columns:
    points = random.standard_normal(shape)
    return points, points


def generate_equicorrelated(random: np.random.Generator, shape: tuple[int, int]) -> Columns:
    """The label depends on the columns' deviations from their common factor."""
    deviations = random.standard_normal(shape)
    factor = random.choice([1, 3, 10, 30]) * random.standard_normal((shape[0], 1))
    return factor + deviations, deviations - deviations.mean(axis=1, keepdims=True)


def generate_autoregressive(random: np.random.Generator, shape: tuple[int, int]) -> Columns:
    increments = random.standard_normal(shape)
    points = increments.cumsum(axis=1)
    return points, increments if random.random() < 0.5 else points


def generate_differences(random: np.random.Generator, shape: tuple[int, int]) -> Columns:
    """The label depends on the difference of two nearly equal columns, and weakly on one other column."""
    points = random.standard_normal(shape)
    latent = points[:, 1:3] * [1, random.choice([0, 0.3])]
    points[:, 1] = points[:, 0] + 10.0 ** random.uniform(-4, -1) * points[:, 1]
    return points, latent


def generate_decaying_spectrum(random: np.random.Generator, shape: tuple[int, int]) -> Columns:
    """The label depends on three random principal components, whose deviations span up to three decades."""
    components = random.standard_normal(shape)
    rotation = np.linalg.qr(random.standard_normal((shape[1], shape[1])))[0]
    points = components * np.logspace(0, -random.uniform(1, 3), shape[1]) @ rotation
    return points, components[:, random.choice(shape[1], 3, replace=False)]


def generate_noise_columns(random: np.random.Generator, shape: tuple[int, int]) -> Columns:
    points = random.standard_normal(shape)
    return points, points[:, :2]


def generate_skewed(random: np.random.Generator, shape: tuple[int, int]) -> Columns:
    points = random.lognormal(0, random.choice([0.5, 1]), shape)
    return points, points if random.random() < 0.5 else np.log(points)


def generate_indicators(random: np.random.Generator, shape: tuple[int, int]) -> Columns:
    """Flags of varied frequency, and one category with an indicator for each of its three values."""
    points = (random.random(shape) < random.choice([0.03, 0.2, 0.5], shape[1])).astype(float)
    points[:, :3] = np.eye(3)[random.choice(3, shape[0], p=[0.6, 0.3, 0.1])]
    return points, points


def generate_totals(random: np.random.Generator, shape: tuple[int, int]) -> Columns:
    """The last column is the rounded sum of the others."""
    points = random.standard_normal(shape)
    points[:, -1] = points[:, :-1].sum(axis=1).round(random.integers(2, 7))
    return points, points[:, :-1]


GENERATORS: dict[str, Callable[[np.random.Generator, tuple[int, int]], Columns]] = {
    "independent": generate_independent,
    "equicorrelated": generate_equicorrelated,
    "autoregressive": generate_autoregressive,
    "differences": generate_differences,
    "decaying-spectrum": generate_decaying_spectrum,
    "noise-columns": generate_noise_columns,
    "skewed": generate_skewed,
    "indicators": generate_indicators,
    "totals": generate_totals,
}


@dataclass(frozen=True)
class Table:
    kind: str
    seed: int
    points: Matrix
    labels: Indices
    test_points: Matrix
    test_labels: Indices

    def __str__(self) -> str:
        row_count, column_count = self.points.shape
        class_sizes = np.bincount(self.labels)
        return (
            f"{self.kind} seed {self.seed}: {row_count} x {column_count}, "
            f"{len(class_sizes)} classes, the smallest of {class_sizes.min()}"
        )

    def compute_tolerance(self) -> float:
        """Return the excess mean log loss above which a method is clearly worse."""
        frequencies = np.bincount(self.labels) / len(self.labels)
        null_loss = -float(frequencies @ np.log(frequencies))
        return RELATIVE_TOLERANCE * null_loss + TUNING_NOISE_NATS / len(self.labels)


def generate_table(kind: str, seed: int, max_rows: int | None = None) -> Table:
    """Draw the size, the class count and balance, the signal strength and the columns' units at random."""
    random = np.random.default_rng([seed, *kind.encode()])
    row_count = min(int(random.choice([100, 300, 1000, 3000])), max_rows or np.iinfo(int).max)
    column_count = int(random.choice([3, 6, 15, 40, 120], p=[0.25, 0.25, 0.25, 0.17, 0.08]))
    class_count = int(random.choice([2, 3, 8], p=[0.7, 0.2, 0.1]))
    points, latent = GENERATORS[kind](random, (row_count + TEST_ROW_COUNT, column_count))
    scores = (latent - latent.mean(axis=0)) @ random.standard_normal((latent.shape[1], class_count))
    scores -= scores.mean(axis=1, keepdims=True)
    scores *= random.choice([0.3, 1, 2, 6]) / scores.std()
    scores += random.gumbel(size=scores.shape)
    # Shift the last class's score until it has the drawn frequency.
    frequency = max(random.choice([1, 1, 0.3, 0.05]) / class_count, 12 / row_count)
    scores[:, -1] += np.quantile(scores[:, :-1].max(axis=1) - scores[:, -1], frequency)
    labels = scores.argmax(axis=1)
    if random.random() < 0.5:
        points = (points + random.choice([0, 100], column_count)) * 10.0 ** random.integers(-3, 5, column_count)
    # A class with too few training rows for stratified folds is merged into the largest.
    class_sizes = np.bincount(labels[:row_count], minlength=class_count)
    labels = np.where(class_sizes[labels] < FOLD_COUNT, class_sizes.argmax(), labels)
    labels = np.unique(labels, return_inverse=True)[1]
    return Table(kind, seed, points[:row_count], labels[:row_count], points[row_count:], labels[row_count:])


def measure_linsep_loss(table: Table, method: str) -> float:
    probabilities = predict(fit(table.points, table.labels, method=method), table.test_points).probabilities
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    own_probabilities = probabilities[np.arange(len(probabilities)), table.test_labels]
    return -float(np.log(np.maximum(own_probabilities, np.finfo(float).eps)).mean())


def measure_reference_loss(table: Table, seed: int = 0) -> float:
    """Return the test loss of LogisticRegression on standardized columns, tuned by cross-validated log loss."""
    scaler = StandardScaler().fit(table.points)
    folds = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=seed)
    reference = LogisticRegressionCV(alphas=ALPHAS, cv=folds, scoring="neg_log_loss", solver="newton-cholesky")
    with warnings.catch_warnings():
        # The weakest penalties are ill-conditioned on collinear or separable folds.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", RuntimeWarning)
        reference.fit(scaler.transform(table.points), table.labels)
    scores: Matrix | Vector = reference.decision_function(scaler.transform(table.test_points))
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    return float((logsumexp(scores, axis=1) - scores[np.arange(len(scores)), table.test_labels]).mean())
