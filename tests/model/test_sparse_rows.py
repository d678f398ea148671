from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

from linsep.model import Curve, Scorer
from linsep.model.input_schema import InputSchema
from linsep.points import DensePoints, SparsePoints
from linsep.recipe import Recipe
from linsep.schemas.numbered import NumberedNames
from tests.model.models import build_model


@pytest.mark.parametrize("explain", [0, 1, 7, 500])
@pytest.mark.parametrize("has_means", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_sparse_rows_get_the_predictions_and_reasons_of_dense_ones(classes, has_means, explain):
    """Small integers make ties common, and the sums exact."""
    random = np.random.default_rng(0)
    features = 200
    positive, negative = zip(*combinations(range(classes), 2), strict=True)
    a = random.integers(-3, 4, (len(positive), features)).astype(float)
    a[:, 9] = 0
    curve = Curve(9, np.array([-1.0, 1]), np.tile([8.0, 0], (len(a), 1)), np.ones(len(a)))
    recipe = Recipe(NumberedNames(range(features)), means=random.integers(3, size=features) / 2 if has_means else None)
    scorer = Scorer(
        InputSchema(recipe, list(range(classes))), build_model(a, np.ones(len(a)), positive, negative, [curve])
    )
    rows = np.ceil(3 * sparse.random_array((6, features), density=0.02, rng=0).toarray())
    assert scorer.predict(SparsePoints(rows), explain=explain) == scorer.predict(DensePoints(rows), explain=explain)
