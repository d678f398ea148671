"""Reads the rows of a table for an existing model, and encodes them with its recipe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from linsep.errors import InvalidData
from linsep.model.input_schema import InputSchema
from linsep.numerics.arrays import Mask
from linsep.points import Points
from linsep.recipe import EncodedRows, Origin, Recipe
from linsep.recipe.dataset import Dataset
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.recipe.missing_values import ImputedValues
from linsep.recipe.names import NameIndex
from linsep.recipe.notations import BooleanNotation, DateNotation, Notation, NumberNotation, parse_boolean
from linsep.recipe.text_column import TextColumn
from linsep.request.limits import Limits
from linsep.schemas.model import Note
from linsep.schemas.options import PredictOptions
from linsep.schemas.reading import LabelledOptions, Unknown
from linsep.tables.inference.absent_keys import append_absent_columns
from linsep.tables.inference.amounts import check_bare_percentages, match_number_notation
from linsep.tables.inference.cell_reader import CellReader
from linsep.tables.inference.column_lists import exclude_columns
from linsep.tables.inference.column_resolver import ColumnResolver
from linsep.tables.inference.dates import choose_date_format
from linsep.tables.inference.labels import LabelColumn
from linsep.tables.inference.matching import ColumnMatch, match_columns
from linsep.tables.inference.roles import ColumnRoles, assign_roles, make_label_conflict_error, select_feature_columns
from linsep.tables.inference.row_selection import read_row_values, restrict_masks, select_rows
from linsep.tables.inference.unknown_values import apply_unknown_policy
from linsep.tables.table import Table


@dataclass(slots=True)
class Batch:
    """Encoded rows to classify. No row is dropped, so the predictions align with the input."""

    points: Points
    skipped: Mask | None = None
    """The rows that get no prediction."""
    echo: dict[str, list[Any]] | None = None
    """The values of the columns that the option `echo` names."""
    notes: Sequence[Note] = ()
    imputed: ImputedValues | None = None
    """The unknown values that `unknown=average` replaces."""


def read_batch(table: Table, options: PredictOptions, schema: InputSchema, limits: Limits) -> Batch:
    """Encode the rows of `table` for prediction."""
    policy = options.unknown or schema.unknown
    table = append_absent_columns(table, schema, policy, limits)
    resolver = ColumnResolver(table)
    ignored = set(resolver.resolve_all("ignore", options.ignore))
    echoed = resolver.resolve_all("echo", options.echo)
    candidates = select_feature_columns(table, options.features, resolver, ignored)
    match = match_columns(table, schema, candidates, ignored, echoed)

    is_positional = table.names is None and options.features is None
    padding = sorted({*table.padding} - ignored - {*echoed}) if is_positional else []
    categorical = _get_verbatim_columns(match.columns, schema.recipe)
    numeric = exclude_columns(match.columns.indices, categorical)
    cells = CellReader(table, options, numeric, [*categorical, *padding], limits)
    cells.check_padding(padding)

    encoded = _encode_rows(cells, match.columns, schema, limits)
    skipped, unknown_notes = apply_unknown_policy(cells, match.columns, schema.recipe, encoded.unknown, policy)
    cells.faults.raise_if_any()
    return Batch(
        encoded.points,
        skipped=skipped,
        echo=_load_echoed_columns(table, resolver, echoed) if echoed else None,
        notes=[*table.notes, *_describe_decimal_mark(cells), *match.notes, *unknown_notes],
        imputed=encoded.imputed,
    )


def read_evaluation_set(
    table: Table, options: LabelledOptions, schema: InputSchema, policy: Unknown, limits: Limits
) -> Dataset:
    """Encode the labelled rows of `table` for evaluation. They need not cover every class."""
    roles = assign_roles(table, options, schema)
    table = append_absent_columns(table, schema, policy, limits)
    match = _match_labelled_columns(table, schema, roles)
    categorical = _get_verbatim_columns(match.columns, schema.recipe)
    numeric, verbatim = roles.plan_load(match.columns.indices, categorical)
    cells = CellReader(table, options, numeric, verbatim, limits)
    cells.check_padding(roles.padding)
    labels = LabelColumn(cells, roles.label)
    encoded = _encode_rows(cells, match.columns, schema, limits)
    weights = read_row_values(cells, roles, "weights", options.weights)
    selection = select_rows(cells, roles, labels, match.columns.indices, options, weights)

    is_selected = np.ones(cells.row_count, bool)
    if selection.rows is not None:
        is_selected = np.bincount(selection.rows, minlength=cells.row_count) > 0
    unknown = restrict_masks(encoded.unknown, is_selected)
    skipped, unknown_notes = apply_unknown_policy(cells, match.columns, schema.recipe, unknown, policy)
    if skipped is not None:
        if not (is_selected & ~skipped).any():
            detail = f"{unknown_notes[0].message} That leaves none. Try unknown=average."
            raise InvalidData(detail, [{"unknown": "average"}])
        selection = selection.exclude_rows(skipped)
    with cells.faults.collect_errors(prepend=True):
        codes = labels.match_classes(selection.rows, schema.classes, schema.recipe.spelling)
    cells.faults.raise_if_any()

    points = encoded.points
    imputed = encoded.imputed
    if selection.rows is not None:
        points = points.take_rows(selection.rows)
        imputed = None if imputed is None else imputed.take_rows(selection.rows)
    return Dataset(
        points,
        schema.recipe,
        schema.classes,
        codes,
        weights=selection.weights,
        margins=selection.margins,
        row_numbers=selection.rows,
        notes=[*table.notes, *_describe_decimal_mark(cells), *match.notes, *selection.notes, *unknown_notes],
        imputed=imputed,
    )


def _match_labelled_columns(table: Table, schema: InputSchema, roles: ColumnRoles) -> ColumnMatch:
    """Match the model's columns, and check that none of them is the label."""
    excluded = set(roles.reserved)
    if roles.label is not None and table.names and table.names[roles.label] in schema.columns:
        # The label may have a feature's name only if it did in training, where it was recorded by its number.
        if schema.origin.label != roles.label + 1:
            raise make_label_conflict_error(table, roles.label)
        excluded.add(roles.label)
    match = match_columns(table, schema, roles.columns, excluded)
    if roles.label is not None and roles.label in match.columns.indices:
        raise make_label_conflict_error(table, roles.label)
    return match


def _describe_decimal_mark(cells: CellReader) -> list[Note]:
    number_format = cells.table.number_format
    return number_format.describe_override(cells.decimal_mark) if number_format else []


def _get_verbatim_columns(columns: NameIndex, recipe: Recipe) -> set[int]:
    return {columns[name] for name in (*recipe.categories, *recipe.texts) if name in columns}


def _encode_rows(cells: CellReader, columns: NameIndex, schema: InputSchema, limits: Limits) -> EncodedRows:
    recipe = schema.recipe
    # Plain numeric columns that loaded without failures need no per-column work.
    if cells.raw_columns or recipe.encoders:
        for name, column in zip(columns, columns.indices, strict=True):
            _prepare_column(cells, column, recipe.get_encoder(name).notation, schema.origin)
    cells.check_representable(columns.indices)
    texts = {
        columns[name]: TextColumn.from_raw_column(
            cells.replace_markers(cells.raw_columns[columns[name]]), encoder.scheme
        )
        for name, encoder in recipe.texts.items()
        if name in columns
    }
    recipe_input = cells.build_recipe_input(columns, {}, texts)
    limits.check_cells(recipe.count_encoded_cells(recipe_input))
    return recipe.encode(recipe_input)


def _prepare_column(cells: CellReader, column: int, trained: Notation | None, origin: Origin) -> None:
    """Parse `column` in the model's notation `trained`, which is None if it has none, and report mismatches."""
    if trained is None:
        cells.check_scalars(column)
        return
    if isinstance(trained, DateNotation) and column not in cells.raw_columns:
        cells.restore_raw_column(column)
    if isinstance(trained, NumberNotation) and trained.unit == "%":
        check_bare_percentages(cells, column)
    if column in cells.raw_columns:
        failures = cells.parse_column(column, lambda: _match_notation(cells, column, trained, origin))
        if failures:
            cells.report_fault(column, f"{failures.detail} The model needs a {trained.name} there.")


def _match_notation(cells: CellReader, column: int, trained: Notation, origin: Origin) -> Notation:
    """In an untyped format, a column of only true and false is also accepted as the numbers 1 and 0."""
    if isinstance(trained, DateNotation):
        return DateNotation(choose_date_format(cells, column, trained))
    if isinstance(trained, BooleanNotation):
        return BooleanNotation(match_number_notation(cells, column, NumberNotation(), origin).decimal_mark)
    values = (value for value in cells.raw_columns[column].values if not cells.markers.is_missing_number(value))
    if cells.table.is_untyped and all(parse_boolean(value) is not None for value in values):
        return BooleanNotation()
    return match_number_notation(cells, column, trained, origin)


def _load_echoed_columns(table: Table, resolver: ColumnResolver, columns: Sequence[int]) -> dict[str, list[Any]]:
    raw_columns = table.load((), sorted(set(columns))).raw_columns
    return {str(resolver.get_reference(column)): _to_json_list(raw_columns[column]) for column in columns}


def _to_json_list(column: DictionaryColumn) -> list[Any]:
    values = list(map(_to_json_value, column.values))
    return list(map(values.__getitem__, column.codes.tolist()))


def _to_json_value(value: object) -> object:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int | list | dict) else str(value)
