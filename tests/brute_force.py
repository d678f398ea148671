"""The minimum weighted error count of any hyperplane, by exact enumeration of the cells of the arrangement."""

import math
from functools import cache
from itertools import combinations

import numpy as np
from flint import fmpz_mat

from tests.oracles import to_decimal_fraction


def find_fewest_errors(points, signs, weights, directions=()):
    """A row is correct if its signed vector has a positive product with w. A direction is a row of infinite cost."""
    vectors = [
        [to_decimal_fraction(value) * int(sign) for value in (*point, 1)]
        for point, sign in zip(points, signs, strict=True)
    ]
    costs = [to_decimal_fraction(weight) for weight in weights]
    for feature in np.flatnonzero(directions):
        vector = [0] * (points.shape[1] + 1)
        vector[feature] = int(directions[feature])
        vectors.append(vector)
        costs.append(math.inf)
    denominator = math.lcm(*(value.denominator for vector in vectors for value in vector))
    vectors = [[int(value * denominator) for value in vector] for vector in vectors]

    @cache
    def find_min_cost(rows):
        """Enumerate the cells' extreme rays, where rank - 1 rows have product 0, and recurse on the zero rows."""
        if not rows:
            return 0
        echelon, _, rank = fmpz_mat([vectors[row] for row in rows]).rref()
        columns = [
            next(index for index, value in enumerate(echelon_row) if value) for echelon_row in echelon.tolist()[:rank]
        ]
        reduced = {row: [vectors[row][column] for column in columns] for row in rows}
        min_cost = math.inf
        for edge in combinations(rows, rank - 1):
            determinants = {row: fmpz_mat([reduced[member] for member in (*edge, row)]).det() for row in rows}
            if any(determinants.values()):
                error_cost = min(
                    sum(costs[row] for row in rows if determinants[row] * orientation < 0) for orientation in (1, -1)
                )
                min_cost = min(
                    min_cost, error_cost + find_min_cost(tuple(row for row in rows if determinants[row] == 0))
                )
        return min_cost

    return find_min_cost(tuple(range(len(vectors))))


def make_small_input(seed):
    """Return a few points in one to three dimensions, with ties and duplicates, and their signs and weights."""
    random = np.random.default_rng(seed)
    feature_count = 1 + seed % 3
    row_count = int(random.integers(5, 15))
    points = random.integers(0, random.choice([2, 3, 5, 30]), (row_count, feature_count)) / random.choice([1, 10])
    points = np.vstack([points, points[random.integers(row_count, size=random.integers(4))]])
    signs = np.append([1.0, -1.0], random.choice([1.0, -1.0], len(points) - 2))
    weights = [
        np.ones(len(points)),
        random.integers(1, 6, len(points)) / random.choice([1, 3, 10]),
        random.lognormal(0, random.choice([0.5, 8]), len(points)),
    ][seed // 3 % 3]
    return points, signs, weights
