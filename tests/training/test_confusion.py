"""The counts of held-out rows that a model reports."""

import numpy as np
import pytest

from tests.training.fits import fit


def generate_overlapping(class_count):
    labels = np.arange(120) % class_count
    return np.random.default_rng(0).normal(labels[:, None], 1, (120, 2)), labels


@pytest.mark.parametrize("method", ["robust", "logistic"])
def test_the_histogram_gives_the_confusion_of_a_fit_with_any_threshold(method):
    options = {"method": method, "cv": 3, "repeats": 2, "probabilities": True} | (
        {"ridge": 0.01} if method == "logistic" else {}
    )
    histogram = np.array(fit(*generate_overlapping(2), **options).cross_validation.histogram)
    assert histogram.sum(axis=1).tolist() == [120, 120]
    for percent in (20, 65):
        expected = fit(*generate_overlapping(2), **options, threshold=percent / 100).cross_validation.confusion
        assert [[counts[:percent].sum(), counts[percent:].sum()] for counts in histogram] == expected


@pytest.mark.parametrize("class_count", [2, 3])
def test_the_confusion_agrees_with_the_accuracy(class_count):
    validation = fit(*generate_overlapping(class_count), cv=3).cross_validation
    assert np.sum(validation.confusion, axis=1).tolist() == [120 // class_count] * class_count
    assert np.trace(validation.confusion) / 120 == pytest.approx(validation.accuracy)
    assert validation.histogram is None
