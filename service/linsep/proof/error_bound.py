"""Proves a lower bound on the total weight of the rows that any hyperplane misclassifies.

A hyperplane that is shifted slightly towards its positive side labels every row as before, and has none on it. So each
point is strictly on one side, and a misclassified row would be classified correctly if it had the other label.

Duplicate rows get one prediction, so the lighter of a point's two labels is a constant error. The first row with the
heavier label represents the point, and has the difference as its net weight c_i. The other rows have c_i = 0.

The certificate is a branch-and-bound tree. A branch fixes one row as correct or as misclassified. A leaf has witnesses
W, which are infeasible subsystems, so each has a misclassified free row. With multipliers y_W >= 0, and load_i the sum
of y_W over the witnesses that contain row i, weak LP duality bounds the net weight of the misclassified free rows by

    sum_W y_W - sum_i max(0, load_i - c_i).
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction

import numpy as np
from flint import fmpq, fmpz_mat

from linsep.numerics.arrays import Indices, Mask, Matrix, ObjectArray, Vector
from linsep.points import Points
from linsep.proof.common_point import find_common_point_weights
from linsep.proof.duplicates import find_first_occurrences
from linsep.proof.numbers import to_decimal_fraction

type Packing = Sequence[tuple[Sequence[int], float]]
"""A leaf of the tree: witnesses, each with its multiplier."""

# Up to this many members, a witness is checked quickest on cached integer rows.
MAX_SMALL_WITNESS_SIZE = 14


class InvalidBound(Exception):
    """The certificate is invalid. `witness` is the invalid witness, if that is the cause."""

    def __init__(self, reason: str, witness: Sequence[int] = ()) -> None:
        super().__init__(reason)
        self.witness = witness


class ErrorBounds:
    """Checks certificates for one data set, in exact arithmetic.

    `directions`, shape (features,), is +1 where a coefficient must be >= 0, -1 where it must be <= 0, and otherwise 0.
    A witness lists row indices. The member len(points) + k is the sign constraint of feature k.
    """

    def __init__(self, points: Points, signs: Vector, weights: Vector, directions: Vector) -> None:
        self._points = points
        self._signs = signs
        self._directions = directions
        distinct, inverse = np.unique(weights, return_inverse=True)
        numerators, self._denominator = _to_common_denominator([to_decimal_fraction(w) for w in distinct.tolist()])
        # All weights are integers, in units of 1 / self._denominator.
        self._weights: ObjectArray = np.array(numerators, dtype=object)[inverse]
        first_occurrences = find_first_occurrences(points)
        has_duplicates = (first_occurrences != np.arange(len(points))).any()
        self._net_weights = self._compute_net_weights(first_occurrences) if has_duplicates else self._weights
        self._weight_gcd = math.gcd(*self._net_weights.tolist()) or 1
        self._constant_error = (self._weights.sum() - self._net_weights.sum()) // 2
        self._integer_vectors: dict[int, list[int]] = {}
        self._infeasibility_cache: dict[tuple[int, ...], bool] = {}

    def sum_weights(self, rows: Mask) -> Fraction:
        return Fraction(self._weights[rows].sum(), self._denominator)

    def compute_proved_bound(self, tree: Iterable[int | Packing]) -> Fraction:
        """Return the least bound of the leaves, or raise InvalidBound.

        `tree` is in preorder: a row, the subtree in which it is correct, and the subtree in which it is misclassified.
        """
        stack: list[tuple[frozenset[int], frozenset[int]]] = [(frozenset(), frozenset())]
        leaf_bounds = []
        for node in tree:
            if not stack:
                raise InvalidBound("tree has a node after its last leaf")
            fixed, misclassified = stack.pop()
            if not isinstance(node, int):
                leaf_bounds.append(self._compute_leaf_bound(node, fixed, misclassified))
            elif node in fixed or not 0 <= node < len(self._signs):
                raise InvalidBound("tree branches on a row that is already fixed or does not exist")
            else:
                stack.append((fixed | {node}, misclassified | {node}))
                stack.append((fixed | {node}, misclassified))
        if stack:
            raise InvalidBound("tree ends before every branch has a leaf")
        # Any sum of net weights is a multiple of their greatest common divisor.
        net_bound = int((min(leaf_bounds) / self._weight_gcd).ceil()) * self._weight_gcd
        return Fraction(self._constant_error + net_bound, self._denominator)

    def is_infeasible(self, witness: Sequence[int], misclassified: Collection[int]) -> bool:
        """Return whether no hyperplane satisfies all of `witness`, with the labels of `misclassified` flipped.

        That holds if sum_i u_i s_i (x_i, 1) + sum_k v_k directions_k e_k = 0 for some u, v >= 0 that are not all 0.
        """
        key = tuple(2 * member + 1 if member in misclassified else 2 * member for member in witness)
        if key not in self._infeasibility_cache:
            is_infeasible = self._is_well_formed(witness) and self._has_nonnegative_dependence(witness, misclassified)
            self._infeasibility_cache[key] = is_infeasible
        return self._infeasibility_cache[key]

    def _compute_net_weights(self, first_occurrences: Indices) -> ObjectArray:
        is_positive = self._signs > 0
        signed_totals = np.zeros(len(is_positive), dtype=object)
        np.add.at(signed_totals, first_occurrences, np.where(is_positive, self._weights, -self._weights))
        point_totals = signed_totals[first_occurrences]
        heavier_rows = np.flatnonzero(np.where(is_positive, point_totals > 0, point_totals < 0))
        representatives = heavier_rows[np.unique(first_occurrences[heavier_rows], return_index=True)[1]]
        net_weights = np.zeros(len(is_positive), dtype=object)
        net_weights[representatives] = np.abs(point_totals[representatives])
        return net_weights

    def _compute_leaf_bound(self, packing: Packing, fixed: Collection[int], misclassified: Collection[int]) -> fmpq:
        multipliers, denominator = _to_common_denominator(
            [to_decimal_fraction(multiplier) * self._denominator for _, multiplier in packing]
        )
        loads: defaultdict[int, int] = defaultdict(int)
        for (witness, _), multiplier in zip(packing, multipliers, strict=True):
            if multiplier < 0:
                raise InvalidBound("shares has a negative value")
            if not self.is_infeasible(witness, misclassified):
                raise InvalidBound("a witness is not proved infeasible", witness)
            for member in witness:
                loads[member] += multiplier
        net_weights = self._net_weights
        free_rows = (member for member in loads if member < len(net_weights) and member not in fixed)
        excess = sum(max(loads[row] - net_weights[row] * denominator, 0) for row in free_rows)
        return sum(net_weights[row] for row in misclassified) + fmpq(max(sum(multipliers) - excess, 0), denominator)

    def _is_well_formed(self, witness: Sequence[int]) -> bool:
        row_count, feature_count = self._points.shape
        if not 0 < len(set(witness)) == len(witness) <= feature_count + 2 or min(witness) < 0:
            return False
        features = [member - row_count for member in witness if member >= row_count]
        return all(feature < feature_count and self._directions[feature] for feature in features)

    def _has_nonnegative_dependence(self, witness: Sequence[int], misclassified: Collection[int]) -> bool:
        signs = [self._get_sign(member, misclassified) for member in witness]
        if len(witness) > MAX_SMALL_WITNESS_SIZE and max(witness) < len(self._signs):
            points = self._points.take_rows(np.array(witness))
            return find_common_point_weights(points, np.array(signs, dtype=float)) is not None
        uncached = [member for member in witness if member not in self._integer_vectors]
        if uncached:
            for member, vector in zip(uncached, self._build_vectors(uncached).tolist(), strict=True):
                fractions = [to_decimal_fraction(value) if value else 0 for value in vector]
                self._integer_vectors[member] = _to_common_denominator(fractions)[0]
        null_space, nullity = fmpz_mat([self._integer_vectors[member] for member in witness]).transpose().nullspace()
        u = [null_space[index, 0] * sign for index, sign in enumerate(signs)]
        return nullity > 0 and not min(u) < 0 < max(u)

    def _get_sign(self, member: int, misclassified: Collection[int]) -> int:
        row_count = len(self._signs)
        if member >= row_count:
            return int(self._directions[member - row_count])
        sign = int(self._signs[member])
        return -sign if member in misclassified else sign

    def _build_vectors(self, members: Sequence[int]) -> Matrix:
        """Return shape (len(members), features + 1): (x_i, 1) for a row, and e_k for a sign constraint."""
        indices = np.array(members)
        row_count, feature_count = self._points.shape
        is_row = indices < row_count
        vectors = np.zeros((len(indices), feature_count + 1))
        vectors[is_row, :-1] = self._points.take_rows(indices[is_row]).to_array()
        vectors[is_row, -1] = 1
        vectors[~is_row, indices[~is_row] - row_count] = 1
        return vectors


def _to_common_denominator(fractions: Sequence[Fraction | int]) -> tuple[list[int], int]:
    """Return the numerators over the least common denominator, and that denominator."""
    denominator = math.lcm(*(fraction.denominator for fraction in fractions))
    return [fraction.numerator * (denominator // fraction.denominator) for fraction in fractions], denominator
