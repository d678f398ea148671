"""A model with probabilities states the probability at which its label changes."""

from dataclasses import replace

import numpy as np
import pytest

from linsep import operations
from linsep.model import AdditiveModel, Scorer
from linsep.points import DensePoints
from linsep.schemas.model import Model
from tests.training.fits import fit, predict


def make_rare_class(row_count=400):
    random = np.random.default_rng(0)
    points = random.standard_normal((row_count, 2))
    return points, points[:, 0] + random.standard_normal(row_count) > 2.2


@pytest.mark.parametrize(
    "options",
    [{"probabilities": True}, {"probabilities": True, "curves": "auto"}, {"method": "logistic"}, {"method": "auto"}],
    ids=str,
)
def test_the_threshold_is_where_the_score_changes_sign(options):
    points, labels = make_rare_class()
    model = fit(points, labels, **options)
    imported = operations.import_model(Model.model_validate_json(model.model_dump_json()))
    assert imported.threshold == model.threshold
    assert model.threshold < 0.2 if "probabilities" in options else model.threshold == 0.5
    for predictions in (predict(model, points), predict(imported, points)):
        assert np.array_equal(predictions.class_indices == 1, predictions.scores > 0)
        assert np.array_equal(predictions.class_indices == 1, predictions.probabilities > model.threshold)
        assert (predictions.class_indices != labels).sum() == model.training.errors


def test_a_given_threshold_is_kept_and_a_model_without_probabilities_has_none():
    assert fit(*make_rare_class(), threshold=0.3).threshold == 0.3
    assert fit(*make_rare_class()).threshold is None


@pytest.mark.parametrize("offset", [-800, -30, -3.7, 0, 0.1, 30, 50])
@pytest.mark.parametrize("slope", [0, 1e-20, 1])
def test_stating_the_threshold_changes_no_label_even_where_probabilities_round_to_it(slope, offset):
    scores = np.array([-1, -1e-300, 0, 1e-300, 1e-17, 1])
    planes = AdditiveModel.from_hyperplanes(np.ones((1, 1)), np.zeros(1), [1], [0])
    planes = replace(planes, calibration=np.array([[slope, offset]], dtype=float))
    planes = replace(planes, threshold=planes.zero_score_probability)
    expected = [0, 0, 0, 1, 1, 1]
    assert planes.predict(DensePoints(scores[:, None])).class_indices.tolist() == expected
    assert [planes.predict_one(DensePoints(np.array([[score]])), None)[0] for score in scores] == expected


def test_an_edited_threshold_moves_the_labels():
    points, labels = make_rare_class()
    edited = operations.import_model(fit(points, labels, probabilities=True).model_copy(update={"threshold": 0.3}))
    predictions = Scorer.from_document(edited).additive_model.predict(DensePoints(points))
    assert np.array_equal(predictions.class_indices == 1, predictions.probabilities > 0.3)
    assert not np.array_equal(predictions.class_indices == 1, predictions.scores > 0)
