"""Converts a training table to a `Dataset`, and learns its recipe."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from linsep.errors import InvalidData
from linsep.errors.messages import format_value, format_values
from linsep.numerics.arrays import to_indices
from linsep.recipe import Origin, RawColumns, Recipe
from linsep.recipe.dataset import Dataset
from linsep.recipe.names import NameIndex
from linsep.request.limits import Limits
from linsep.schemas.base import Label
from linsep.schemas.model import Note
from linsep.schemas.numbered import NumberedNames
from linsep.schemas.reading import LabelledOptions
from linsep.schemas.recipe import Positions
from linsep.tables.inference.cell_reader import CellReader
from linsep.tables.inference.column_lists import filter_columns
from linsep.tables.inference.free_text import build_text_column
from linsep.tables.inference.frequencies import RowFrequencies
from linsep.tables.inference.groups import describe_groups, find_group_column
from linsep.tables.inference.label_guess import LabelGuess, find_label_like_columns
from linsep.tables.inference.labels import LabelColumn
from linsep.tables.inference.roles import ColumnRoles, assign_roles
from linsep.tables.inference.row_selection import read_groups, read_row_values, select_rows
from linsep.tables.inference.suspicious_classes import describe_suspicious_classes
from linsep.tables.inference.totals import reject_total_rows
from linsep.tables.inference.type_inference import TypeInference
from linsep.tables.number_format import get_mark_name
from linsep.tables.table import Table

_MAX_LISTED_SPELLINGS = 5


def read_training_set(table: Table, options: LabelledOptions, limits: Limits) -> Dataset:
    """Return the encoded training set. The faults of steps 2 to 4 are collected and raised as one error."""
    # 1. Assign the roles, and load the columns.
    implied_options = {
        name: value for name, value in table.implied_options.items() if name not in options.model_fields_set
    }
    if implied_options:
        options = options.model_copy(update=implied_options)
    roles = assign_roles(table, options)
    label_like_columns = find_label_like_columns(table, roles, options)
    declared = {*roles.declared_categorical, *filter_columns(roles.columns, table.strings)}.difference(roles.dates)
    numeric, verbatim = roles.plan_load(roles.columns, {*roles.categorical, *roles.texts, *declared})
    verbatim |= set(label_like_columns).difference(filter_columns(numeric, label_like_columns))
    cells = CellReader(table, options, numeric, verbatim, limits)

    # 2. Validate the label column.
    labels = LabelColumn(cells, roles.label)
    notes = list(table.notes)
    reject_total_rows(cells, roles.label)
    with cells.faults.collect_errors():
        if roles.is_label_guessed:
            notes += LabelGuess(cells, roles, labels, label_like_columns).validate_column()
        labels.reject_ambiguous_na()
    is_label_valid = not cells.faults

    # 3. Infer the column types.
    cells.check_padding(roles.padding)
    weights = read_row_values(cells, roles, "weights", options.weights)
    frequencies = RowFrequencies(cells, roles, labels.raw_column, weights)
    types = TypeInference(cells, roles, labels, options, frequencies).infer_types()
    named_columns = _assign_names(cells, types.columns)

    # 4. Select the rows, and learn the classes.
    selection = select_rows(cells, roles, labels, types.columns, options, weights)
    if is_label_valid:
        with cells.faults.collect_errors(prepend=True):
            classes, codes, merged_labels = labels.learn_classes(selection.rows, options.spelling, selection.weights)
            _check_class_count(classes, labels, limits, [] if cells.faults else selection.notes)
    cells.faults.raise_if_any()
    notes += describe_suspicious_classes(classes, codes, selection.weights, selection.rows)

    # 5. Learn the recipe, and encode the selected rows.
    texts = {column: build_text_column(cells.replace_markers(cells.raw_columns[column])) for column in types.texts}
    if texts and options.text is None and not roles.infers_texts:
        implied_options["text"] = [cells.resolver.get_reference(column) for column in texts]
    all_rows = cells.build_recipe_input(named_columns, types.notations, texts)
    selected_rows = all_rows if selection.rows is None else all_rows.take_rows(selection.rows)
    recipe = Recipe.learn(selected_rows, options.spelling, selection.weights)
    limits.check_features(len(recipe.features))
    limits.check_cells(recipe.count_encoded_cells(selected_rows))
    merged = {labels.description: merged_labels} | _find_merged_categories(recipe, selected_rows)
    notes += [*types.notes, *selection.notes, *_describe_missing_values(recipe), *_describe_merged_spellings(merged)]
    group_column = roles.groups
    if options.groups is None and options.identifiers == "skip":
        group_column = find_group_column(cells, roles, types.columns, frequencies)
        if group_column is not None:
            implied_options["groups"] = cells.resolver.get_reference(group_column)
            notes.append(describe_groups(implied_options["groups"]))
    return Dataset(
        recipe.encode(selected_rows).points,
        recipe,
        classes,
        codes,
        weights=selection.weights,
        margins=selection.margins,
        groups=read_groups(cells, group_column, options.groups, selection),
        column_indices=types.columns,
        row_numbers=selection.rows,
        notes=notes,
        columns=None if recipe.is_identity else all_rows,
        origin=_build_origin(cells, roles, options, types.columns),
        implied_options=implied_options,
    )


def _build_origin(cells: CellReader, roles: ColumnRoles, options: LabelledOptions, columns: Sequence[int]) -> Origin:
    table = cells.table
    return Origin(
        label=None if roles.label is None else cells.resolver.get_reference(roles.label),
        missing=roles.missing,
        missing_values=options.missing_values,
        positions=_get_positions(table, columns),
        index_base=table.index_base,
        decimal=options.decimal or (get_mark_name(cells.decimal_mark) if table.number_format else None),
        delimiter=table.number_format.delimiter if table.number_format else None,
    )


def _assign_names(cells: CellReader, columns: Sequence[int]) -> NameIndex:
    """Name `columns` from the header. The k-th feature column is named `xk` if it has no name."""
    header = cells.table.names
    if not header:
        return NameIndex(NumberedNames(range(len(columns))), columns)
    names = [header[column] or f"x{number}" for number, column in enumerate(columns, 1)]
    if len(set(names)) < len(names):
        duplicate, _ = Counter(names).most_common(1)[0]
        with cells.faults.collect_errors():
            # This raises if the header itself has the duplicate.
            cells.resolver.find_by_name(duplicate)
            raise InvalidData(
                f"A column with no name would be called {format_value(duplicate)}, as another is. Give it a name."
            )
    return NameIndex(names, columns)


def _get_positions(table: Table, columns: Sequence[int]) -> Positions | None:
    """Return the positions of `columns`, unless the table has names or the model uses all its columns in order."""
    if table.names is not None or (len(columns) == table.width and (np.diff(to_indices(columns)) == 1).all()):
        return None
    return Positions(width=table.width, columns=[column + 1 for column in columns])


def _check_class_count(classes: Sequence[Label], labels: LabelColumn, limits: Limits, notes: Sequence[Note]) -> None:
    """`notes` describe the dropped rows, which may explain why only one class remains."""
    if len(classes) < 2:
        explanation = "".join(f"{note.message} " for note in notes)
        raise InvalidData(
            f"There is only one class, {format_value(classes[0])}, in {labels.description}. "
            f"{explanation}Send rows of two or more.{labels.advice}"
        )
    if len(classes) > limits.max_classes:
        raise InvalidData(
            f"There are {len(classes):,} different values in {labels.description}, over the limit of "
            f"{limits.max_classes} classes. Merge some.{labels.advice}"
        )


def _describe_missing_values(recipe: Recipe) -> list[Note]:
    names = [encoder.name for encoder in recipe.encoders.values() if encoder.fill is not None]
    if not names:
        return []
    message = (
        f"Missing values in {format_values(names)} were kept, and are marked by a feature COLUMN=missing. "
        "To leave those rows out use missing=drop."
    )
    return [Note(code="missing-kept", message=message, columns=[*names])]


def _find_merged_categories(recipe: Recipe, columns: RawColumns) -> dict[str, list[tuple[str, str]]]:
    """Return the (variant, canonical) spellings that were merged, by the description of their column."""
    if recipe.spelling != "loose":
        return {}
    merged = {}
    for name, encoder in recipe.categories.items():
        spellings_by_index = defaultdict(list)
        for value, row_count in columns.categorical[name].count_values():
            index = encoder.find_category_index(value) if isinstance(value, str) else None
            if index is not None:
                is_canonical = value == encoder.values[index]
                spellings_by_index[index].append((is_canonical, row_count, value))
        pairs = []
        for spellings in spellings_by_index.values():
            canonical, *variants = (value for _, _, value in sorted(spellings, reverse=True))
            pairs += [(variant, canonical) for variant in variants]
        merged[f"column {format_value(name)}"] = pairs
    return merged


def _describe_merged_spellings(merged: Mapping[str, Sequence[tuple[str, str]]]) -> list[Note]:
    descriptions = [
        f"{format_value(variant)} as {format_value(canonical)} in {column}"
        for column, pairs in merged.items()
        for variant, canonical in pairs
    ]
    if not descriptions:
        return []
    listed = ", ".join(descriptions[:_MAX_LISTED_SPELLINGS])
    if len(descriptions) > _MAX_LISTED_SPELLINGS:
        listed += f", and {len(descriptions) - _MAX_LISTED_SPELLINGS:,} more"
    return [Note(code="spellings-merged", message=f"Read {listed}. To keep them apart use spelling=exact.")]
