"""The logistic models whose ridges are learned by evidence maximization: without pairs, and with them.

A table with too many columns for that is reduced to its *main columns*: those that matter most in a linear model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from linsep.model import AdditiveModel
from linsep.model.feature_groups import FeatureGroups
from linsep.numerics.arrays import Indices
from linsep.recipe.dataset import Dataset
from linsep.schemas.options import FitOptions
from linsep.solver import SolveContext
from linsep.training.features.design import DesignMatrix, choose_segment_count, find_all_curve_features
from linsep.training.features.tables import can_be_paired, resolve_column_pairs
from linsep.training.fitted import FittedModel
from linsep.training.interactions.fitting import EvidenceFitter
from linsep.training.model_selection.candidates import Candidate
from linsep.training.model_selection.cross_validation import FoldResult
from linsep.training.model_selection.folds import Fold
from linsep.training.model_selection.sampling import sample_rows
from linsep.training.rows.observations import compute_effective_size, find_observations, get_weights

# Evidence maximization inverts the Hessian, so it is limited to this many features, including those of curves.
MAX_EVIDENCE_FEATURES = 1200
# It uses a sample of about this many values (rows x features), which is ample for that many coefficients.
MAX_EVIDENCE_VALUES = 30_000_000
MAIN_COLUMN_COUNT = 64
# Of the main columns' indicators, only this many of the most frequent are used.
MAX_MAIN_INDICATORS = 600
# The main columns must have this fraction of the linear model's variance. In an embedding or a text they do not.
MIN_MAIN_FRACTION = 2 / 3


@dataclass(frozen=True)
class EvidenceModels:
    options: FitOptions
    context: SolveContext
    width: int
    """An estimate of the number of features, including those of curves."""
    columns: Sequence[str] | None = None
    """The main columns, or None for all."""

    def iter_fits(self, data: Dataset) -> Iterator[FittedModel]:
        """Yield the model with the pairs that `interactions` lists. For `auto`, yield one without pairs before it."""
        sample, sample_size = self._draw_sample(data)
        features = None if self.columns is None else _list_main_features(sample, self.columns)
        design = DesignMatrix.from_column_options(sample, self.options, with_trend=True, features=features)
        fitter = EvidenceFitter(design, sample_size, self.context)
        sampled_row_count = None if sample is data else len(sample.codes)
        if self.options.interactions == "auto":
            yield replace(fitter.build_model(), sampled_row_count=sampled_row_count)
            fitter.search_pairs()
        elif self.options.has_interactions:
            fitter.add_named_pairs(resolve_column_pairs(sample, self.options.interactions))
        yield replace(fitter.build_model(), sampled_row_count=sampled_row_count)

    def fit(self, index: int, data: Dataset) -> FittedModel:
        """Return the model at `index` of `iter_fits`."""
        return next(islice(self.iter_fits(data), index, None))

    def _draw_sample(self, data: Dataset) -> tuple[Dataset, float]:
        """Return `data`, or a stratified sample if it exceeds MAX_EVIDENCE_VALUES, and its effective size."""
        max_rows = MAX_EVIDENCE_VALUES // self.width
        if len(data.codes) <= max_rows:
            return data, compute_effective_size(data)
        rows, weights = sample_rows(data.codes, get_weights(data), max_rows, np.random.default_rng(self.options.seed))
        sample_size = find_observations(data).select_rows(rows).compute_effective_size(weights)
        return replace(data.take_rows(rows), weights=weights), sample_size


def evaluate_evidence_models(fold_models: Sequence[EvidenceModels], folds: Sequence[Fold]) -> Iterator[Candidate]:
    """Yield a candidate for each model of `iter_fits`. Each fold has its own search, and its own main columns."""
    fold_results = [
        [FoldResult.from_fit(fold, fitted) for fitted in models.iter_fits(fold.training)]
        for models, fold in zip(fold_models, folds, strict=True)
    ]
    simplest, *with_pairs = (
        Candidate.from_results(partial(fold_models[0].fit, index), results)
        for index, results in enumerate(zip(*fold_results, strict=True))
    )
    yield simplest
    # On few rows, a lower held-out loss is often noise, and the pairs then cost accuracy on new rows.
    yield from (candidate for candidate in with_pairs if candidate.is_non_inferior(simplest))


def estimate_design_width(data: Dataset, options: FitOptions) -> int:
    """Estimate the design matrix's column count, without choosing knots: the features plus one ramp per segment."""
    curve_count = len(find_all_curve_features(data, options))
    return data.points.feature_count + curve_count * choose_segment_count(data, curve_count)


def choose_main_columns(data: Dataset, linear_model: AdditiveModel) -> tuple[list[str], float]:
    """Return the main columns of `linear_model`, which was fitted on `data`, and their fraction of its variance."""
    variances = ((linear_model.a * data.compute_standard_deviations(data.points)) ** 2).sum(axis=0, keepdims=True)
    [column_variances] = FeatureGroups(data.recipe).sum_by_column(variances)
    names = data.recipe.columns
    ranking = np.argsort(-column_variances, kind="stable")[:MAIN_COLUMN_COUNT].tolist()
    main = [index for index in ranking if can_be_paired(data.recipe, names[index])]
    return [names[index] for index in main], float(column_variances[main].sum() / (column_variances.sum() or 1.0))


def _list_main_features(data: Dataset, columns: Sequence[str]) -> Indices:
    recipe = data.recipe
    features = np.array([*recipe.feature_indices[column] for column in columns], np.intp)
    indicators = np.array(
        [*recipe.feature_indices[column] for column in columns if column in recipe.categories], np.intp
    )
    by_frequency = indicators[np.argsort(-data.compute_means()[indicators], kind="stable")]
    return np.setdiff1d(features, by_frequency[MAX_MAIN_INDICATORS:])
