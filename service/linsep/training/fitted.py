"""The results of one fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from linsep import proof
from linsep.model import AdditiveModel
from linsep.numerics.arrays import Indices, Vector
from linsep.recipe.dataset import Dataset
from linsep.schemas.base import Scaling
from linsep.separability import Verdict
from linsep.solver import Hyperplane, Inference, Problem, Solution
from linsep.training.features.design import DesignMatrix
from linsep.training.methods.programs.pairs import ClassPair

type BoundCertificate = Sequence[int | proof.Packing]
"""A branch-and-bound tree in preorder: a row index for each branching, and a packing for each leaf."""


@dataclass(frozen=True)
class ErrorCount:
    """The result of `method=fewest-errors` for one pair of classes. Row indices are relative to the pair."""

    errors: Fraction
    """The total weight of `misclassified_rows`."""
    misclassified_rows: Indices
    lower_bound: Fraction
    certificate: BoundCertificate
    """The proof of `lower_bound`."""
    is_max_margin: bool
    timed_out: bool = False
    """Whether the deadline passed before the default work limit was reached, so that a rerun may differ."""
    alternative_rows: Indices | None = None
    """Other rows, of the same total weight as `misclassified_rows`, that another hyperplane misclassifies."""


@dataclass(frozen=True)
class PairFit:
    """The optimum of one pair's linear program, on the features of its design matrix."""

    pair: ClassPair
    problem: Problem
    """As it was solved: with its penalty, and on the selected features. `hyperplane` and `verdict` have them all."""
    hyperplane: Hyperplane
    objective: float
    penalty: float
    has_equal_means: bool
    """Whether the class means coincide, so that a = 0 is optimal for the robust LP (`programs/equal_means.py`)."""
    verdict: Verdict | None
    """None if none was requested, as in a cross-validation fold."""
    error_count: ErrorCount | None = None
    optimum: Solution | None = None
    """The solver's result, if a linear program was solved."""


@dataclass(frozen=True)
class FeatureSelection:
    """The result of `max_features`. `columns` holds the indices of the selected features."""

    columns: Indices
    is_exact: bool
    """Whether every subset was either solved or excluded by a bound."""


@dataclass(frozen=True)
class CoefficientTable:
    """The vectors have an entry for any intercept, and then for each of `features`. It is NaN for an aliased one."""

    has_intercept: bool
    features: Sequence[str]
    estimates: Vector
    inference: Inference
    references: Sequence[str]
    """The features of the reference categories, which `features` omits."""


@dataclass
class SeparabilityRequired(Exception):
    """The method needs linearly separable classes, and `pair` was not proved to be."""

    pair: ClassPair
    objective: float
    verdict: Verdict


@dataclass(frozen=True)
class FittedModel:
    """The predictor, and what the model document reports about how it was fitted."""

    method: str
    additive_model: AdditiveModel
    """The predictor. Each score is an intercept plus a linear term or a curve for each feature."""
    pair_fits: Sequence[PairFit] = ()
    """Empty for logistic regression."""
    objective: float | None = None
    """None if there are several pairs of classes, or if the ridges were learned by evidence maximization."""
    penalty: float | None = None
    """None if the pairs of classes have different penalties."""
    ridge: float | None = None
    feature_selection: FeatureSelection | None = None
    optimum: Solution | None = None
    """The solver's result for logistic regression with a single ridge and penalty."""
    scaling: Scaling | None = None
    """None unless `method=auto` selected a column scaling other than standardization."""
    sampled_row_count: int | None = None
    """None unless the model was fitted on a sample of the rows."""
    coefficient_table: CoefficientTable | None = None
    missing_table_reason: str | None = None
    """For a maximum-likelihood fit with no `coefficient_table`, the requirement that it does not meet."""

    @classmethod
    def from_pair_fits(
        cls,
        method: str,
        design: DesignMatrix,
        pair_fits: Sequence[PairFit],
        feature_selection: FeatureSelection | None = None,
    ) -> FittedModel:
        """Return the one-versus-one model, with one score for each of `pair_fits`."""
        additive_model = design.build_model(
            np.array([fit.hyperplane.a for fit in pair_fits]),
            np.array([fit.hyperplane.b for fit in pair_fits]),
            [fit.pair.positive for fit in pair_fits],
            [fit.pair.negative for fit in pair_fits],
        )
        penalties = {fit.penalty for fit in pair_fits}
        return cls(
            method,
            additive_model,
            pair_fits,
            objective=pair_fits[0].objective if len(pair_fits) == 1 else None,
            penalty=penalties.pop() if len(penalties) == 1 else None,
            feature_selection=feature_selection,
        )

    def get_selected_features(self, data: Dataset) -> list[str] | None:
        if self.feature_selection is None:
            return None
        return [data.features[column] for column in self.feature_selection.columns]
