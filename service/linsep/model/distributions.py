"""A loaded model's `distributions`, and the note on values that are far outside them."""

from collections.abc import Sequence

import numpy as np

from linsep.errors import require
from linsep.errors.messages import format_count, format_value, format_values
from linsep.points import DensePoints, Points
from linsep.recipe import Recipe
from linsep.schemas.distributions import Distributions
from linsep.schemas.model import Note

# Up to this many dense values, comparing each with its limits is faster than computing the columns' ranges.
_MAX_DIRECTLY_COMPARED_VALUES = 4096


def find_value_feature(recipe: Recipe, column: str) -> int | None:
    """Return the feature that holds the value of `column` as a number, if it has one."""
    encoder = recipe.encoders.get(column)
    offset = 0 if encoder is None else encoder.numeric_offset
    return None if offset is None else recipe.feature_indices[column][offset]


class TrainingDistributions:
    def __init__(self, document: Distributions, recipe: Recipe) -> None:
        """Raise InvalidData if `document` is inconsistent, or does not match `recipe`."""
        features = []
        for summary in document.columns:
            name = format_value(summary.column)
            feature = find_value_feature(recipe, summary.column) if summary.column in recipe.feature_indices else None
            require(feature is not None, f"distributions has {name}, which is not a numeric column.")
            bounds = [summary.low, *summary.edges, summary.high]
            require(bounds == sorted(bounds), f"In distributions, low, edges and high of {name} are not increasing.")
            require(
                len(summary.fractions) == len(summary.edges) + 1 and abs(sum(summary.fractions) - 1) < 0.01,
                f"In distributions, {name} needs one more of fractions than of edges, with a sum of 1.",
            )
            features.append(feature)
        self.sample_size = document.sample_size
        self.summaries = {summary.column: summary for summary in document.columns}
        require(len(self.summaries) == len(features), "distributions has a column twice.")
        self._columns = list(self.summaries)
        self._features = np.array(features, dtype=np.intp)
        self._lows = np.array([[summary.low for summary in document.columns]])
        self._highs = np.array([[summary.high for summary in document.columns]])

    def build_range_notes(self, points: Points) -> Sequence[Note]:
        """Return the note `out-of-range` if `points` has such a value."""
        if type(points) is DensePoints and len(points) * len(self._features) <= _MAX_DIRECTLY_COMPARED_VALUES:
            values = points.to_array().take(self._features, axis=1)
            if not (np.count_nonzero(values < self._lows) or np.count_nonzero(values > self._highs)):
                return ()
        if not self._columns:
            return ()
        selected = points.take_columns(self._features)
        minima, maxima = selected.compute_ranges()
        exceeded = np.flatnonzero((minima < self._lows[0]) | (maxima > self._highs[0])).tolist()
        if not exceeded:
            return ()
        is_outside = np.zeros(len(points), dtype=bool)
        for index in exceeded:
            column = selected.take_columns(np.array([index])).to_array()[:, 0]
            is_outside |= (column < self._lows[0, index]) | (column > self._highs[0, index])
        rows = np.flatnonzero(is_outside).tolist()
        columns = [self._columns[index] for index in exceeded]
        message = (
            f"{format_count(len(rows), 'row')} had a value far outside all training values, in "
            f"{format_values(columns)}. Check its unit, and whether it stands for a missing value."
        )
        return [Note(code="out-of-range", message=message, rows=rows, columns=list(columns))]
