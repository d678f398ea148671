"""POST /separability as a function of X and y."""

from typing import Any, Unpack

from linsep import operations
from linsep.client import options as keywords
from linsep.estimator.arguments import parse_options, read_training_data, start_deadline, validate_labels
from linsep.estimator.blas import limit_blas_threads
from linsep.estimator.tables import convert_request_errors, validate_features
from linsep.schemas.options import SeparabilityOptions


def separability(X: Any, y: Any, **options: Unpack[keywords.SeparabilityOptions]) -> dict[str, Any]:
    """Return the response of POST /separability: the verdict, its certificate and the kind of separation."""
    X = validate_features(X)
    with convert_request_errors(X), limit_blas_threads():
        parsed_options = parse_options(SeparabilityOptions, options)
        _, data = read_training_data(X, validate_labels(X, y), parsed_options)
        document = operations.analyze_separability(data, parsed_options, start_deadline(parsed_options))
    return document.model_dump(mode="json")
