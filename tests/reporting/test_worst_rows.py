"""`training.worst_rows` ranks the misclassified rows by how far their own class's score is below the highest."""

import numpy as np
import pytest

from linsep.model import Predictions
from linsep.reporting.notes.predictions import summarize_training_errors
from tests.training.fits import make_dataset


def summarize_scores(scores, labels):
    predictions = Predictions(scores.argmax(axis=1), scores, None)
    return summarize_training_errors(make_dataset(np.zeros((len(labels), 1)), labels), predictions)


def test_a_row_whose_class_scores_are_all_negative_is_ranked_by_their_difference():
    scores = np.array([[-50.0, -51, -60], [5, 0, 1], [3, 0, 0]])
    assert summarize_scores(scores, [1, 2, 0]).worst_rows == [1, 0]


@pytest.mark.parametrize("seed", range(3))
def test_adding_a_constant_to_a_rows_scores_does_not_change_the_ranking(seed):
    random = np.random.default_rng(seed)
    scores = random.standard_normal((40, 4))
    labels = np.arange(40) % 4
    deficits = [max(row) - row[label] for row, label in zip(scores, labels, strict=True)]
    expected = sorted(range(40), key=lambda row: -deficits[row])[:10]
    assert summarize_scores(scores + random.uniform(-100, 100, (40, 1)), labels).worst_rows == expected


def test_a_model_with_no_errors_has_no_worst_rows():
    training = summarize_scores(np.eye(3), [0, 1, 2])
    assert (training.rows, training.errors, training.worst_rows) == (3, 0, [])
