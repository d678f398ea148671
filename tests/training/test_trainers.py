"""What every value of `method` has in common."""

from dataclasses import replace

import numpy as np
import pytest

from linsep import operations
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions
from linsep.training.methods.registry import TRAINERS
from tests.training.fits import get_note_codes, make_dataset


def make_separable_dataset():
    labels = np.arange(24) % 2
    points = np.random.default_rng(0).standard_normal((24, 2)) + 10 * labels[:, None]
    return make_dataset(points, labels)


def test_every_method_has_a_trainer():
    assert set(TRAINERS) == set(FitOptions.model_json_schema()["properties"]["method"]["enum"])


@pytest.mark.parametrize("method", TRAINERS)
def test_every_trainer_fits_each_fold_and_then_all_rows(method):
    fractions = []
    options = FitOptions(method=method, cv=3, repeats=2)
    model = operations.fit_model(make_separable_dataset(), options, Deadline(), fractions.append)
    folds = [(fold.repeat, fold.fold) for fold in model.cross_validation.folds]
    assert folds == [(repeat, fold) for repeat in range(2) for fold in range(3)]
    assert model.cross_validation.accuracy == 1
    assert model.separable
    assert model.training.errors == 0
    assert fractions == sorted(fractions)
    assert all(0 <= fraction <= 1 for fraction in fractions)


def test_fewer_groups_than_folds_is_not_reported_as_a_timeout():
    data = make_separable_dataset()
    data = replace(data, groups=np.arange(24) // 8)
    model = operations.fit_model(data, FitOptions(method="fewest-errors", cv=5), Deadline())
    assert len(model.cross_validation.folds) == 3
    assert "folds-left-out" not in get_note_codes(model)
