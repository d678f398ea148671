"""`find_separating_cuts` against a search over all subsets of the classes."""

from itertools import product

import numpy as np
import pytest

from linsep.points import DensePoints, SparsePoints
from linsep.separability import find_separating_cuts


@pytest.mark.parametrize("points_class", [DensePoints, SparsePoints])
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("intercept", [True, False])
def test_finds_exactly_the_features_that_separate_classes(points_class, class_count, intercept):
    random = np.random.default_rng(class_count)
    codes = random.integers(class_count, size=300)
    offsets = random.integers(-2, 3, (class_count, 200))
    # Some columns are constant within a class, or exceed their usual value in only a few rows.
    array = offsets[codes] + 1.5 * (random.random((300, 200)) < random.choice([0, 0.005, 0.5], 200))
    array[:, ::2] = np.floor(array[:, ::2])

    def has_cut(column):
        for is_above in list(product([False, True], repeat=class_count))[1:-1]:
            above = column[np.array(is_above)[codes]]
            below = column[~np.array(is_above)[codes]]
            value = below.max() if intercept else 0
            if below.max() <= value <= above.min() and (column != value).any():
                return True
        return False

    cuts = find_separating_cuts(points_class(array), codes, class_count, intercept)
    assert set(cuts.features.tolist()) == {feature for feature in range(200) if has_cut(array[:, feature])}
    differences = array[:, cuts.features] - cuts.values
    assert (np.where(cuts.above.T[codes], differences, -differences) >= 0).all()
    expected_counts = (differences != 0).T.astype(int) @ np.eye(class_count, dtype=int)[codes]
    np.testing.assert_array_equal(cuts.ranges.count_unequal_rows(cuts.features, cuts.values), expected_counts)
