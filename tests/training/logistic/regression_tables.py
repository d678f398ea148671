"""Seeded tables with categories, counts and separation, and their treatment-coded design matrices."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from linsep import operations
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.deadline import Deadline
from linsep.schemas.model import Model
from linsep.schemas.options import FitOptions, SeparabilityOptions
from linsep.tables.reading import open_upload

NUMERIC_FIELDS = ["estimate", "standard_error", "p_value", "low", "high"]


def read_csv(content: bytes, options_type, options):
    query = [(name, str(value).lower() if isinstance(value, bool) else str(value)) for name, value in options.items()]
    reader = open_upload(Upload(content, filename="-", query=query), options_type, Limits(10**8, 10**8, 10**8, 10**8))
    return reader.read_dataset(), reader.options


def fit_csv(content: bytes, **options) -> Model:
    return operations.fit_model(*read_csv(content, FitOptions, options), Deadline())


def analyze_csv(content: bytes, **options):
    return operations.analyze_separability(*read_csv(content, SeparabilityOptions, options), Deadline())


def get_table(model: Model) -> pd.DataFrame:
    return pd.DataFrame([row.model_dump() for row in model.coefficients]).set_index("feature").astype(float)


@dataclass(frozen=True)
class RegressionTable:
    frame: pd.DataFrame
    """The covariates, the counts `n`, and the outcome `label`."""

    @property
    def counts(self):
        return self.frame["n"].to_numpy(float)

    @property
    def labels(self):
        return self.frame["label"].to_numpy()

    def to_csv(self) -> bytes:
        return self.frame.to_csv(index=False).encode()

    def build_design(self) -> pd.DataFrame:
        """Return the intercept and the features, without each column's most frequent category."""
        parts = [pd.Series(1.0, self.frame.index, name="(intercept)")]
        for name, column in self.frame.drop(columns=["n", "label"]).items():
            if pd.api.types.is_numeric_dtype(column):
                parts.append(column)
            else:
                reference = self.frame["n"].groupby(column).sum().idxmax()
                parts.append(pd.get_dummies(column).drop(columns=reference).add_prefix(f"{name}="))
        return pd.concat(parts, axis=1).astype(float)


def generate_table(seed: int, is_separated: bool) -> RegressionTable:
    """Half of the tables have counts. With `is_separated`, one category or one cut determines the class of its rows."""
    random = np.random.default_rng(seed)
    row_count = int(random.choice([30, 60, 150] if is_separated else [150, 400]))
    frame = pd.DataFrame(index=range(row_count))
    scores = np.full(row_count, random.normal(scale=0.5))
    for index in range(random.integers(1, 4)):
        values = random.standard_normal(row_count)
        scores += random.normal(scale=0.7) * values
        frame[f"x{index}"] = (values * random.choice([1, 10]) + random.choice([0, 5])).round(3)
    for index in range(random.integers(1, 3)):
        level_count = random.integers(2, 5)
        levels = random.permutation(
            np.append(np.arange(2 * level_count) // 2, random.integers(level_count, size=row_count))[:row_count]
        )
        scores += random.normal(scale=0.7, size=level_count)[levels]
        frame[f"c{index}"] = np.array(["north", "east", "south", "west"])[levels]
    frame["n"] = random.integers(1, 6, row_count) if seed % 2 else 1
    frame["label"] = (random.random(row_count) < expit(scores)).astype(int)
    if is_separated and seed % 5 == 0:
        frame["label"] = (frame["x0"] > frame["x0"].median()).astype(int)
    elif is_separated:
        frame.loc[frame["c0"] == "east", "label"] = int(frame["label"].mean() < 0.5)
    return RegressionTable(frame)
