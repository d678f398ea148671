"""Writes the fields of a document that describe its training table and options."""

from dataclasses import replace
from typing import Any

import numpy as np

from linsep.numerics.arrays import Mask
from linsep.recipe.dataset import Dataset, find_positive_index
from linsep.recipe.documents import write_recipe_fields
from linsep.recipe.expanded_dataset import ExpandedDataset
from linsep.recipe.names import format_joint_name
from linsep.schemas.compact import MAX_UNABRIDGED_LENGTH
from linsep.schemas.model import MAX_MODEL_NAME_LENGTH
from linsep.schemas.options import FitOptions, TwoClassOptions
from linsep.schemas.recipe import FORMAT_VERSION
from linsep.training.features.tables import resolve_column_pairs

# These do not affect the result, except for the time limit of a search.
_UNRECORDED_OPTIONS = {"store", "time_limit"}


def write_column_fields(data: Dataset, options: TwoClassOptions, used: Mask | None = None) -> dict[str, Any]:
    """Return the fields that a model shares with a response of /separability, and a model's name.

    `used` marks the features that a score depends on. Only their means are needed, so a very wide document stores 0 for
    the others.
    """
    fields: dict[str, Any] = {"degree": options.degree}
    if isinstance(data, ExpandedDataset):
        fields |= {"products": data.monomials.names, "centers": dict(data.monomials.centers) or None}
        data = data.drop_products()
        used = np.ones(len(data.features), bool)
    means = data.compute_means()
    if len(data.features) > MAX_UNABRIDGED_LENGTH:
        means = np.zeros_like(means) if used is None else np.where(used, means, 0.0)
    fields |= write_recipe_fields(replace(data.recipe, means=means), data.origin)
    if isinstance(options, FitOptions):
        fields["name"] = options.name or (data.filename and data.filename[:MAX_MODEL_NAME_LENGTH])
    return fields | {
        "format_version": FORMAT_VERSION,
        "classes": list(data.classes),
        "options": _resolve_options(data, options),
        "data_sha256": data.sha256 and data.sha256.result(),
    }


def _resolve_options(data: Dataset, options: TwoClassOptions) -> dict[str, Any]:
    """Return `options` with the defaults resolved. Nulls are omitted, because a query string cannot carry them."""
    is_binary = len(data.classes) == 2
    resolved: dict[str, Any] = {
        "categorical": "auto" if options.categorical is None else options.categorical,
        "dates": options.column_default if options.dates is None else options.dates,
        "label": data.origin.label,
        "missing": data.origin.missing,
        "text": options.column_default if options.text is None else options.text,
        "index_base": data.origin.index_base,
        "positive": data.classes[find_positive_index(data.classes, options.positive)] if is_binary else None,
    }
    if isinstance(options, FitOptions):
        if options.curves is None:
            resolved["curves"] = "auto" if options.method == "auto" else "none"
        pairs = resolve_column_pairs(data, options.interactions)
        resolved["interactions"] = list(map(format_joint_name, pairs)) or options.resolve_interactions()
        if options.unknown is None:
            resolved["unknown"] = "average" if options.method == "auto" else "error"
        if options.method == "fewest-errors":
            resolved["time_limit"] = options.time_limit
        for name in ("increasing", "decreasing"):
            references = getattr(options, name)
            resolved[name] = references and [data.resolve_column(name, reference) for reference in references]
    given = options.model_dump(exclude=_UNRECORDED_OPTIONS)
    return {
        name: value
        for name, value in sorted((given | resolved | dict(data.implied_options)).items())
        if value is not None
    }
