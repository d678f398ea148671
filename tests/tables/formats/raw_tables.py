"""Opens a file as a `Table`, without type inference or a recipe."""

import math

from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.schemas.options import FitOptions, PredictOptions
from linsep.tables import formats
from linsep.tables.compression import decompress_body
from linsep.tables.formats import json_body
from linsep.tables.reading import detect_format, extract_file
from linsep.tables.table import ParseContext


def open_raw_table(content, filename="data", *, limits=None, labelled=True, index_base=None, **option_values):
    limits = limits or Limits()
    file = extract_file(Upload(content.encode() if isinstance(content, str) else content, filename=filename), limits)
    options = FitOptions(**option_values) if labelled else PredictOptions(model_id="m", **option_values)
    context = ParseContext(options, limits, None, None, options.missing_values, index_base)
    data = decompress_body(file.body, limits)
    if detect_format(file) == "json":
        return json_body.open_table(json_body.parse_fields(data, None, limits)[0], context)
    return formats.open_table(detect_format(file), data, context)


def load_numbers(table, *columns):
    """Return the rows of the numeric `columns`, with None for a missing value."""
    cells = table.load(columns, ())
    assert not cells.raw_columns
    return [[None if math.isnan(number) else number for number in row] for row in cells.numbers.tolist()]


def load_values(table, column):
    raw_column = table.load_column(column)
    return [raw_column.values[code] for code in raw_column.codes]


def load_rows(table):
    """Return the unconverted cells of every row."""
    raw_columns = table.load((), range(table.width)).raw_columns
    columns = (
        [raw_columns[column].values[code] for code in raw_columns[column].codes] for column in range(table.width)
    )
    return list(map(list, zip(*columns, strict=True)))
