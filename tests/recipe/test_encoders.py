"""The contract of `ColumnEncoder`, for each column type."""

import numpy as np
import pytest

from linsep.recipe.encoders import BooleanEncoder, CategoricalEncoder, DateEncoder, NumericEncoder
from linsep.schemas.effects import Effect

CASES = [
    (NumericEncoder("c"), 2.5, {"c": 2.5}),
    (NumericEncoder("c", 7.0), 2.5, {"c": 2.5, "c=missing": 0}),
    (NumericEncoder("c", 7.0), None, {"c": 7, "c=missing": 1}),
    (BooleanEncoder("c"), "TRUE", {"c": 1}),
    (BooleanEncoder("c", 0.0), None, {"c": 0, "c=missing": 1}),
    (DateEncoder("c"), "1970-01-11T12:00:00", {"c": 10.5}),
    (CategoricalEncoder("c", ["a", "b"], "loose"), "b", {"c=a": 0, "c=b": 1}),
    (CategoricalEncoder("c", ["a", "missing"], "loose", "missing"), None, {"c=a": 0, "c=missing": 1}),
]
ENCODERS = [encoder for encoder, _, _ in CASES]


@pytest.mark.parametrize(("encoder", "value", "expected"), CASES)
def test_one_value_is_encoded_as_the_named_features(encoder, value, expected):
    point = [0.0] * len(encoder.features)
    assert encoder.encode_one(value, point, range(len(point)))
    assert dict(zip(encoder.features, point, strict=True)) == expected


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_missing_value_is_unknown_without_a_fill(encoder):
    point = [0.0] * len(encoder.features)
    assert encoder.encode_one(None, point, range(len(point))) == (encoder.fill is not None)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_an_effect_round_trips_the_weights(encoder):
    weights = np.random.default_rng(0).normal(size=len(encoder.features)).tolist()
    effect = Effect(column="c", importance=None, **encoder.build_effect(weights))
    assert encoder.extract_weights(effect) == pytest.approx(weights)
