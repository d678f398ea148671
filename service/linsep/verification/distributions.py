"""Checks a model's `distributions`. Many edges and limits are valid, so only the fractions can be confirmed."""

from collections.abc import Iterator

import numpy as np

from linsep.errors.messages import format_value
from linsep.model.distributions import find_value_feature
from linsep.recipe.dataset import Dataset
from linsep.schemas.distributions import MAX_SAMPLE_SIZE
from linsep.schemas.model import Model
from linsep.verification.coverage import FieldCoverage
from linsep.verification.report import require

# The fractions have four decimals.
_ROUNDING = 1e-4


def check_distributions(model: Model, data: Dataset, coverage: FieldCoverage) -> Iterator[str]:
    """Fractions that were counted on a sample of the rows stay unchecked."""
    if model.distributions is None or not model.distributions.columns:
        return
    weights = data.normalize_weights()
    for summary in model.distributions.columns:
        name = format_value(summary.column)
        feature = find_value_feature(data.recipe, summary.column)
        assert feature is not None
        indicator = data.recipe.missing_indicators.get(feature)
        features = [feature] if indicator is None else [feature, indicator]
        values, *indicators = data.points.take_columns(np.array(features)).to_array().T
        require(
            summary.low <= values.min() and values.max() <= summary.high,
            f"In distributions, {name} has training values outside low={summary.low!r} to high={summary.high!r}.",
        )
        is_present = indicators[0] == 0 if indicators else np.ones(len(values), dtype=bool)
        if len(values) > MAX_SAMPLE_SIZE or not is_present.any():
            continue
        totals = np.bincount(np.searchsorted(summary.edges, values), weights * is_present, len(summary.fractions))
        expected = totals / totals.sum()
        require(
            np.abs(expected - summary.fractions).max() <= _ROUNDING,
            f"In distributions, the fractions of {name} are {format_value(summary.fractions)}; "
            f"the data gives {format_value(expected.round(4).tolist())}.",
        )
        coverage.mark(summary, "fractions")
        if summary.edges:
            coverage.mark(summary, "column")
    yield "No training value is outside the limits in distributions."
