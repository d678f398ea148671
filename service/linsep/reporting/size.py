"""Estimates the size of a model before it is fitted."""

import math

from linsep.recipe.dataset import Dataset
from linsep.schemas.numbered import NumberedNames
from linsep.schemas.options import FitOptions

# The length of a number in JSON, including its comma.
_ZERO_BYTES = 4
_WEIGHT_BYTES = 18


def estimate_min_model_bytes(data: Dataset, options: FitOptions) -> int:
    """Estimate a lower bound on the size of the JSON document, counting only the feature names and the weights."""
    name_bytes = 0 if isinstance(data.features, NumberedNames) else sum(map(len, data.features))
    class_count = len(data.classes)
    score_count = (
        class_count if class_count > 2 and options.method in ("logistic", "auto") else math.comb(class_count, 2)
    )
    # A pair has weights only for the features that its own rows have values for.
    weight_count = min(score_count * len(data.features), data.points.stored_count * (class_count - 1))
    # On wide data with three or more classes, method=auto rounds the weights to a few decimals.
    may_be_short = options.penalty or options.max_features or (class_count > 2 and options.method == "auto")
    return name_bytes + weight_count * (_ZERO_BYTES if may_be_short else _WEIGHT_BYTES)
