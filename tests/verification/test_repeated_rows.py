"""Certificates are found on aggregated rows, and must hold for the rows as they were sent."""

import numpy as np
import pytest

from tests.verification.documents import PROVED


@pytest.mark.parametrize("weight_values", [[1], [1, 2, 3], [0.1, 0.7, 2]], ids=str)
@pytest.mark.parametrize(
    ("class_count", "options"),
    [
        (3, {"max_features": 1}),
        (2, {"intercept": False}),
        (3, {"method": "fewest-errors"}),
        (2, {"method": "fewest-errors", "increasing": [1], "groups": [row % 7 for row in range(40)]}),
    ],
    ids=["max-features", "no-intercept", "fewest-errors", "signs-and-groups"],
)
def test_a_model_of_repeated_rows_is_proved(post_data, run_verify, class_count, options, weight_values):
    random = np.random.default_rng(class_count)
    sources = random.integers(20, size=40)
    labels = sources % class_count
    labels[0] = (labels[0] + 1) % class_count
    body = options | {
        "points": random.integers(-9, 10, size=(20, 2))[sources].tolist(),
        "labels": labels.tolist(),
        "weights": random.choice(weight_values, 40).tolist(),
    }
    run_verify(post_data(body), body, PROVED)
