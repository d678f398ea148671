"""Chooses how `method=auto` turns free text into features, by the held-out log loss of a quick ridge regression.

Words suit topics, subwords suit short texts and inflected languages, and the rates of frequent words suit authorship.
The choice determines the points, so it precedes the verdict and the selection of a model.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
from scipy.special import log_softmax

from linsep.recipe.dataset import Dataset
from linsep.schemas.options import FitOptions
from linsep.schemas.recipe import TextScheme
from linsep.solver import SolveContext
from linsep.training.features.design import DesignMatrix
from linsep.training.methods.logistic.tempered import fit_ridge_path
from linsep.training.model_selection.calibration import fit_softmax_slope
from linsep.training.model_selection.candidates import generate_selection_folds
from linsep.training.model_selection.folds import Fold
from linsep.training.rows.aggregation import aggregate_rows
from linsep.training.rows.observations import compute_effective_size, get_weights

# The prior variance of a typical row's score. The fitted slope makes the loss insensitive to it.
PRIOR_VARIANCE = 16
# Subwords take several times the memory of words, so they are not tried on a corpus with more words than this.
MAX_WORDS_FOR_SUBWORDS = 1_000_000
# Another scheme replaces the default one only if it lowers the loss by this fraction.
MIN_RELATIVE_GAIN = 0.01


def select_text_scheme(data: Dataset, options: FitOptions, context: SolveContext) -> Dataset:
    """Return `data` encoded with the scheme of least loss, in all its columns of text."""
    if options.method != "auto" or data.columns is None or not data.columns.texts:
        return data
    texts = data.columns.texts.values()
    current = {column.scheme for column in texts}
    word_count = sum(column.corpus.words.counts.sum(axis=1)[column.codes].sum() for column in texts)
    alternatives = [
        scheme
        for scheme in get_args(TextScheme)
        if {scheme} != current and (scheme != "subwords" or word_count <= MAX_WORDS_FOR_SUBWORDS)
    ]
    # Each fold learns its own recipe from `columns`, so the same canonical rows give the same folds for every scheme.
    canonical = aggregate_rows(data).canonical
    best_scheme = None
    best_loss = (1 - MIN_RELATIVE_GAIN) * _compute_loss(
        generate_selection_folds(canonical, options.seed), options, context
    )
    for scheme in alternatives:
        candidate = replace(canonical, columns=data.columns.with_text_scheme(scheme))
        loss = _compute_loss(generate_selection_folds(candidate, options.seed), options, context)
        if loss < best_loss:
            best_scheme = scheme
            best_loss = loss
    return data if best_scheme is None else data.reencode_columns(data.columns.with_text_scheme(best_scheme))


def _compute_loss(folds: Sequence[Fold], options: FitOptions, context: SolveContext) -> float:
    """Return the weighted sum of the log loss over the held-out rows, at the best slope of the scores."""
    scores = []
    for fold in folds:
        has_rates = any(encoder.scheme == "rates" for encoder in fold.training.recipe.texts.values())
        design = replace(DesignMatrix.without_curves(fold.training, options), scaling=None if has_rates else "none")
        [fit] = fit_ridge_path(design, [PRIOR_VARIANCE], context)
        scores.append(fold.held_out.points @ fit.a.T - fit.b - fit.log_priors)
    deviations = np.vstack(scores)
    codes = np.concatenate([fold.held_out.codes for fold in folds])
    weights = np.concatenate([get_weights(fold.held_out) for fold in folds])
    sample_size = sum(compute_effective_size(fold.held_out) for fold in folds)
    slope = fit_softmax_slope(deviations, fit.log_priors, codes, weights, sample_size)
    log_probabilities = log_softmax(slope * deviations + fit.log_priors, axis=1)
    return -float(weights @ log_probabilities[np.arange(len(codes)), codes])
