"""Limits on the size of a request, of its data and of its result."""

from collections.abc import Iterable
from dataclasses import dataclass

from linsep.errors import InvalidData, TooLarge
from linsep.errors.messages import format_value
from linsep.points import count_stored_cells

_CELLS_PER_CONTAINER = 8
"""An empty list or dict takes as much memory as this many doubles."""
_MIN_CONTAINER_LIMIT = 100_000
"""This many take only a few megabytes, so they are allowed however low `max_cells` is."""
_MAX_NON_FEATURE_COLUMNS = 4
"""A label, a weight, a margin and an index."""


@dataclass(frozen=True)
class Limits:
    max_body_bytes: int = 1 << 30
    """Applies before and after decompression."""
    max_cells: int = 250_000_000
    """The values that are stored, both as sent and after one-hot encoding. Sparse data stores no zeros."""
    max_features: int = 5_000_000
    max_classes: int = 256
    max_nesting: int = 16
    """The maximum depth of a JSON body."""
    max_name_length: int = 2000
    """Characters in a label or a feature's name, which for a category is `column=value`."""
    max_model_bytes: int = 384 << 20
    """Of a model's JSON."""
    max_response_bytes: int = 4 << 30
    max_time_limit: float = 24 * 3600

    def check_bytes(self, size: int) -> None:
        if size > self.max_body_bytes:
            raise TooLarge(
                f"Unpacked, the body is over the limit of {self.max_body_bytes:,} bytes. "
                "Send fewer rows, or raise the service's LINSEP_MAX_BODY_BYTES."
            )

    def check_cells(self, cells: int) -> None:
        if cells > self.max_cells:
            raise TooLarge(
                f"The data has {cells:,} cells, over the limit of {self.max_cells:,}. "
                "Send fewer rows or columns, or raise the service's LINSEP_MAX_CELLS."
            )

    def check_containers(self, count: int) -> None:
        """Check the number of arrays and objects in a JSON text that will be parsed into Python objects."""
        max_containers = max(self.max_cells // _CELLS_PER_CONTAINER, _MIN_CONTAINER_LIMIT)
        if count > max_containers:
            raise TooLarge(
                f"The JSON has {count:,} lists and objects, over the limit of {max_containers:,}. "
                "Send fewer rows or another format, or raise the service's LINSEP_MAX_CELLS."
            )

    def check_features(self, features: int) -> None:
        if features > self.max_features:
            raise InvalidData(
                f"The data has {features:,} features, over the limit of {self.max_features:,}. "
                "Send fewer columns or categories, or raise the service's LINSEP_MAX_FEATURES."
            )

    def check_shape(self, rows: int, columns: int, values: int | None = None) -> None:
        """Check the shape of a table before its columns are encoded.

        `values` is the number of stored values in a sparse format, or None in a dense one.
        """
        self.check_cells(rows * columns if values is None else max(rows, count_stored_cells((rows, columns), values)))
        if columns > self.max_features + _MAX_NON_FEATURE_COLUMNS:
            self.check_cells(columns)
            self.check_features(columns)

    def check_names(self, classes: Iterable[object], features: Iterable[str]) -> None:
        """Check the length of names, which a model and each row of a prediction repeat."""
        for name_type, names in (("label", map(str, classes)), ("feature", features)):
            longest = max(names, key=len, default="")
            if len(longest) > self.max_name_length:
                raise InvalidData(
                    f"The {name_type} {format_value(longest)} has {len(longest):,} characters, over the limit of "
                    f"{self.max_name_length:,}. Shorten it, or raise the service's LINSEP_MAX_NAME_LENGTH."
                )

    def check_model(self, size: int, classes: int, features: int) -> None:
        if size > self.max_model_bytes:
            raise TooLarge(
                f"A model of {classes:,} classes and {features:,} features takes about {size:,} bytes, over the limit "
                f"of {self.max_model_bytes:,}. Send fewer classes or features, or raise the service's "
                "LINSEP_MAX_MODEL_BYTES."
            )

    def check_response(self, size: int) -> None:
        if size > self.max_response_bytes:
            raise TooLarge(
                f"The response is over the limit of {self.max_response_bytes:,} bytes. "
                "Send fewer rows at a time, or raise the service's LINSEP_MAX_BYTES_IN_FLIGHT."
            )
