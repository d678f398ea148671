"""One-versus-one decomposition: splits labelled points into the two-class problems that the solver takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from linsep.errors import InvalidOption
from linsep.errors.messages import format_value
from linsep.numerics.arrays import Indices, Vector
from linsep.recipe.dataset import find_positive_index
from linsep.schemas.base import Label
from linsep.solver import Problem
from linsep.training.features.design import DesignMatrix
from linsep.training.methods.programs.formulations import BinaryData, Formulation


@dataclass(frozen=True)
class ClassPair:
    positive: int
    """An index into the data set's classes, as is `negative`."""
    negative: int
    rows: Indices
    """The index in the data set of each row of `problem`."""
    problem: Problem


def build_class_pairs(
    design: DesignMatrix, formulate: Formulation, class_pairs: Sequence[tuple[int, int]] | None = None
) -> list[ClassPair]:
    """`class_pairs` are some of those of `list_class_pairs`, by default all."""
    data = design.data
    if class_pairs is None:
        class_pairs = list_class_pairs(data.classes, design.options.positive)
    regularizer = design.build_regularizer()
    pairs = []
    for positive, negative in class_pairs:
        points = design.points
        codes = data.codes
        weights = data.weights
        margins = data.margins
        if len(data.classes) == 2:
            rows = np.arange(len(codes))
        else:
            rows = np.flatnonzero((codes == positive) | (codes == negative))
            points = points.take_subset(rows)
            codes = codes[rows]
            weights = None if weights is None else weights[rows]
            margins = None if margins is None else margins[rows]
        signs = compute_signs(codes, positive)
        problem = formulate(
            BinaryData(points, signs, weights, margins, design.compute_scales, regularizer, design.intercept)
        )
        pairs.append(ClassPair(positive, negative, rows, problem))
    return pairs


def list_class_pairs(classes: Sequence[Label], positive: Label | None) -> list[tuple[int, int]]:
    """Return the indices in `classes` of each pair's positive and negative class."""
    if len(classes) == 2:
        positive_index = find_positive_index(classes, positive)
        return [(positive_index, 1 - positive_index)]
    if positive is not None:
        raise InvalidOption(
            f"positive={format_value(positive)} requires two classes; the data has {len(classes)}. Omit positive."
        )
    return [(later, earlier) for earlier, later in combinations(range(len(classes)), 2)]


def compute_signs(codes: Indices, positive: int) -> Vector:
    """Return +1 where `codes` equals `positive`, and -1 elsewhere."""
    # On shuffled labels, arithmetic is several times faster than np.where.
    signs: Vector = (codes == positive).astype(float)
    signs *= 2
    signs -= 1
    return signs
